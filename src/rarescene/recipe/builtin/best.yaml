description: The most accurate for scenes, and far slower than auto. Two or three large networks.
encode: {method: auto, large: true}
fuse: {method: average, members: each-and-joined}
