description: auto without its cascade, and without the covariance borrowed from other classes.
classify: {borrow: 0}
