"""Fitting a codebook: k-means on pixels or cells from all over a raster, without labels."""

import warnings

import numpy as np
from threadpoolctl import threadpool_limits

from rarescene.model.codebook import Codebook

_ROUNDS = 15


def fit_codebook(
    values: np.ndarray, projection: np.ndarray, codes: int, sharpness: float, seed: int
) -> Codebook:
    """Fit to (channels, n) values. Distances are taken after the (axes, channels) `projection`.
    `sharpness` is that of the softmax, per mean squared distance from the values' centre."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    centre = values.mean(axis=1)
    points = (values.T - centre) @ projection.T
    if not (spread := points.var(axis=0).sum()):  # all are the same
        return Codebook(weights=np.zeros((1, len(centre))), biases=np.zeros(1))
    means = KMeans(min(codes, len(points)), n_init=1, max_iter=_ROUNDS, random_state=seed)
    # On one thread, the sums have one order. Fewer distinct points than codes only repeat a code.
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        found = means.fit(points).cluster_centers_
    factor = sharpness / spread / 2
    weights = factor * found @ projection
    biases = -factor * np.square(found).sum(axis=1) / 2 - weights @ centre
    return Codebook(weights=weights, biases=biases)
