description: The default. Picks its encoder from the data, and tunes the rest by cross-validation.
views: auto
encode: auto
classify: {method: auto, loss: logit-adjusted}
fuse: weighted
decide: auto
cascade: auto
