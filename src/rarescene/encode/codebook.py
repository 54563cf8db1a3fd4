"""Fitting a dense encoder's codebook: k-means on cells from all over the raster, without labels."""

import warnings

import numpy as np

from rarescene.linalg import principal_axes
from rarescene.model.codebook import Codebook

_CODES, _MOST_CELLS, _ROUNDS = 64, 6000, 15
_COLOURS, _COLOUR_WEIGHT = 3, 3  # the first descriptors, which the many others would outweigh
_SHARPNESS = 14  # of the softmax, per mean squared distance from the centre
# Descriptors repeat each other. The main axes among them are shortened, but not to equal length.
_LONG_AXIS, _SHORTENING = 3, 0.25


def fit_codebook(descriptors: np.ndarray, seed: int) -> Codebook:
    """Fit to the (descriptors, cells) of `DenseNetwork.descriptors`."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from threadpoolctl import threadpool_limits

    cells = np.random.default_rng(seed).permutation(descriptors.T)[:_MOST_CELLS].astype(np.float64)
    centre, scale = cells.mean(axis=0), np.maximum(cells.std(axis=0), 1e-3)
    scale[:_COLOURS] /= _COLOUR_WEIGHT
    axes, spread = principal_axes((cells - centre) / scale)
    if not len(spread):  # every cell is the same
        return Codebook(weights=np.zeros((1, len(centre))), biases=np.zeros(1))
    variances = spread / len(cells)
    factors = (1 + variances / _LONG_AXIS) ** -_SHORTENING
    projection = axes * factors / np.sqrt(variances @ factors**2) / scale[:, None]
    means = KMeans(_CODES, n_init=1, max_iter=_ROUNDS, random_state=seed)
    # On one thread, the sums have one order. Fewer distinct cells than codes only repeat a code.
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        codes = means.fit((cells - centre) @ projection).cluster_centers_
    weights = _SHARPNESS / 2 * codes @ projection.T
    biases = -_SHARPNESS / 4 * np.square(codes).sum(axis=1) - weights @ centre
    return Codebook(weights=weights, biases=biases)
