"""Sampling the pixels of a data set, and fitting its one scaling from them."""

import math

import numpy as np

from rarescene.imagery import Scaling, is_8_bit_rgb, valid_pixels

_MOST_PIXELS, _MOST_VALUES = 2**18, 2**22


class PixelSample:
    """A uniform sample, of bounded size and always the same, of the pixels that have every band."""

    def __init__(self, band_count: int) -> None:
        self.seen = 0  # pixels added, valid or not
        self.missing = 0
        self._capacity = min(_MOST_PIXELS, _MOST_VALUES // band_count)
        self._parts = [np.empty((band_count, 0), np.float32)]
        self._count = 0
        self._rate = 1.0
        self._random = np.random.default_rng(0)

    def add(self, pixels: np.ndarray) -> None:
        """Add (bands, height, width) pixels to those that are sampled."""
        columns = pixels.reshape(len(pixels), -1)
        valid = np.flatnonzero(valid_pixels(pixels))
        self.seen += columns.shape[1]
        self.missing += columns.shape[1] - len(valid)
        if self._rate < 1:
            valid = self._random.choice(valid, math.ceil(len(valid) * self._rate))
        self._parts.append(columns[:, valid])
        self._count += len(valid)
        while self._count > self._capacity:
            self._rate /= 2
            kept = self._random.permutation(self._count)[: self._count // 2]
            self._parts, self._count = [self.values[:, kept]], len(kept)

    @property
    def values(self) -> np.ndarray:
        """The sampled values, (bands, pixels)."""
        return np.concatenate(self._parts, axis=1)


def fit_scaling(values: np.ndarray, dtype: str) -> Scaling:
    """Fit each band's scaling to valid pixels, (bands, pixels), that were stored as `dtype`."""
    low, median, high = np.percentile(values.astype(np.float64), [2, 50, 98], axis=1)
    spread = high - low
    if is_8_bit_rgb(len(values), dtype):
        low, high = np.zeros(3), np.full(3, 255.0)
    return Scaling(
        low=low.tolist(),
        high=high.tolist(),
        median=median.tolist(),
        spread=spread.tolist(),
        correlation=_correlations(values.clip(low[:, None], high[:, None])).tolist(),
    )


def _correlations(values: np.ndarray) -> np.ndarray:
    """Each band's correlation with the one before it. 0 for the first, and for a constant one."""
    centred = values - values.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(centred, axis=1)
    products = np.einsum("ij,ij->i", centred[1:], centred[:-1])
    return np.append(0, products / np.maximum(lengths[1:] * lengths[:-1], 1e-300)).round(3)
