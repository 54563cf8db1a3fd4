description: The most accurate for scenes, and far slower than auto. Two large networks.
encode: {method: auto, large: true}
fuse: {method: average, members: each-and-joined}
