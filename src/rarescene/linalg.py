"""Linear algebra that several stages need."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

_WHITENING_FLOOR = 0.03  # of the largest variance


@contextmanager
def single_threaded() -> Iterator[None]:
    """Limit BLAS to one thread, for loops that alternate between NumPy and SciPy. Each ships a BLAS
    of its own, whose idle threads spin on the cores that the other one needs."""
    with _libraries().limit(limits=1, user_api="blas"):
        yield


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (a controller knows only the libraries loaded before it)

    return ThreadpoolController()


@single_threaded()
def principal_axes(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Orthonormal axes (width, rank) that span the rows, and the sum of squares along each,
    largest first. Works on the smaller side of the matrix, several times quicker than an SVD."""
    from scipy.linalg import eigh

    wide = centred.shape[1] > centred.shape[0]
    gram = centred @ centred.T if wide else centred.T @ centred
    spread, vectors = eigh(gram, driver="evd", overwrite_a=True, check_finite=False)
    kept = np.flatnonzero(spread > max(spread[-1] * 1e-6, 1e-12))[::-1]
    spread, vectors = spread[kept], vectors[:, kept]
    return (centred.T @ vectors / np.sqrt(spread) if wide else vectors), spread


def whitening(values: np.ndarray) -> np.ndarray:
    """The symmetric matrix that gives (channels, n) values unit variance and no correlation.
    Axes with next to no variance hold mostly noise, and are raised less."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(values, bias=True)))
    floor = max(_WHITENING_FLOOR * variances.max(), 1e-6)
    return axes / np.sqrt(variances + floor) @ axes.T
