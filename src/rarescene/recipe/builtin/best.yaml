description: The most accurate for scenes, and some twenty times slower than auto. Two large networks.
encode: {method: auto, large: true}
fuse: {method: average, members: each-and-joined}
