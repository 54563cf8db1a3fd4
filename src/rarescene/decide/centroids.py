"""Centroids of small groups of similar samples, which stand in for them in a model.

Whoever has the imagery could find the pixel of any single feature vector that a model holds. The
grouping follows the microaggregation method MDAV (maximum distance to average vector).
"""

import numpy as np

GROUP_SIZE = 5


def group_centroids(points: np.ndarray, size: int = GROUP_SIZE) -> np.ndarray:
    """Split (n, width) points into groups of near neighbours, and return each group's mean. A group
    has `size` points or more, unless there are fewer in all."""
    centroids = []
    while len(points) >= 2 * size:
        outermost = points[_squared_distances(points, points.mean(axis=0)).argmax()]
        order = np.argsort(_squared_distances(points, outermost), kind="stable")
        centroids.append(points[order[:size]].mean(axis=0))
        points = points[order[size:]]
    return np.stack([*centroids, points.mean(axis=0)])


def _squared_distances(points: np.ndarray, point: np.ndarray) -> np.ndarray:
    return np.square(points - point).sum(axis=1)
