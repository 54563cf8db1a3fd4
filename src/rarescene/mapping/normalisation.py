"""Relative normalisation: making one year's series resemble another's, by their unchanged pixels.

Each step of the reference year is regressed on all steps of the new year, band by band, so a date
that the new year lacks is estimated from those that it has. Every pixel is compared with itself, so
the result does not rest on two scenes having the same class mix. A series that is unlike every
class of the unchanged pixels is left as it is, since the regression knows nothing of it.

Series here are (pixels, bands, steps), in deviations from each band's usual value.
"""

import hashlib
from dataclasses import dataclass
from typing import Self

import numpy as np

from rarescene.mapping.unchanged_pixels import class_means

# The weight with which differences among all the reference year's pixels are held as they are.
_KEPT, _RIDGE = 1.0, 0.01
_CORE_SHARE, _CORE_ROUNDS, _CORE_RIDGE = 0.6, 5, 0.5  # a class is described by its typical pixels
_LEAST_VARIANCE = 0.01
# In multiples of a class's median squared distance. The correction fades from here to twice this.
_REACH = 2.0
# Values and weights are rounded to multiples of 1 / these. Their products then add up exactly in
# float32, in any order, so a pixel's result does not depend on its window.
_VALUE_LEVELS, _WEIGHT_LEVELS, _DISTANCE_LEVELS = 64, 512, 4
_MOST_DEVIATIONS = 8
_PIXELS_AT_ONCE = 512  # few enough to stay in the processor's cache


@dataclass(frozen=True, eq=False, repr=False)
class Normalisation:
    """Converts (bands, ...) values in the order and units of a series' chips."""

    centre: np.ndarray  # (bands,)
    scale: np.ndarray  # (bands,)
    # (bands, 2 × steps, steps), for a rounded series. The first rows give its correction, less the
    # `offsets`, and the others its coordinates, in which the `means` lie.
    weights: np.ndarray
    offsets: np.ndarray  # (bands, steps)
    means: np.ndarray  # (classes, bands × steps)
    reaches: np.ndarray  # (classes,) squared distances

    @classmethod
    def of(
        cls,
        before: np.ndarray,
        now: np.ndarray,
        labels: np.ndarray,
        reference: np.ndarray,
        units: tuple[np.ndarray, np.ndarray],
    ) -> Self:
        """Fit to unchanged pixels, whose classes are `labels`. `reference` has all known series of
        the earlier year, and `units` are each band's centre and scale."""
        own = np.unique(labels, return_inverse=True)[1]
        whitening, means, distances = _describe_classes(now, now - before, own)
        reaches = _REACH * _quantiles(distances, own, 0.5).clip(1)
        near = distances <= 1.5 * reaches[own]
        weights, offsets = _regress(before[near], now[near], reference)
        whitening, means = _DISTANCE_LEVELS * whitening, _DISTANCE_LEVELS * means
        both = np.rint(np.concatenate([weights, whitening], axis=1) * _WEIGHT_LEVELS)
        both /= _WEIGHT_LEVELS * _VALUE_LEVELS
        arrays = *units, both, offsets, np.rint(means), reaches * _DISTANCE_LEVELS**2
        return cls(*(each.astype(np.float32) for each in arrays))

    def __repr__(self) -> str:
        """Equal for equal normalisations, since the key of a resumed map includes it."""
        return hashlib.sha256(b"".join(each.tobytes() for each in vars(self).values())).hexdigest()

    def __call__(self, values: np.ndarray) -> np.ndarray:
        bands, steps = self.offsets.shape
        result = np.array(values, np.float32, order="C")
        series = result[: steps * bands].reshape(steps, bands, -1).swapaxes(0, 1)
        centre, scale = self.centre[:, None, None], self.scale[:, None, None]
        most = _MOST_DEVIATIONS * _VALUE_LEVELS
        for start in range(0, series.shape[2], _PIXELS_AT_ONCE):
            some = series[..., start : start + _PIXELS_AT_ONCE]
            levels = np.subtract(some, centre, order="C")
            levels *= _VALUE_LEVELS / scale
            products = self.weights @ np.rint(levels, out=levels).clip(-most, most, out=levels)
            corrections = products[:, :steps] + self.offsets[..., None]
            corrections *= scale
            corrections *= self._likeness(np.rint(products[:, steps:]).reshape(bands * steps, -1))
            some += corrections
        return result

    def _likeness(self, coordinates: np.ndarray) -> np.ndarray:
        """For each column: 1 within the reach of any class, and 0 beyond twice that. The
        coordinates are whole numbers, so that their sums are exact."""
        means = self.means
        squares = np.einsum("ij,ij->j", coordinates, coordinates) - 2 * means @ coordinates
        squares += (means**2).sum(axis=1, keepdims=True)
        nearest = (squares / self.reaches[:, None]).min(axis=0)
        return np.asarray((2 - nearest).clip(0, 1), np.float32)


def _describe_classes(
    now: np.ndarray, differences: np.ndarray, own: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A (bands, steps, steps) whitening, the whitened class means, and each pixel's squared
    distance from its own. Only a class's typical pixels count, so that changes which were not found
    do not widen it."""
    medians = np.array([np.median(differences[own == each], axis=0) for each in np.unique(own)])
    distances = ((differences - medians[own]) ** 2).sum(axis=(1, 2))
    for _ in range(_CORE_ROUNDS):
        core = distances <= _quantiles(distances, own, _CORE_SHARE)[own]
        means = class_means(now[core], own[core])
        residuals = now - means[own]
        variances, axes = np.linalg.eigh(_covariance(residuals[core], residuals[core]))
        variances += _CORE_RIDGE * variances.mean(axis=1, keepdims=True) + _LEAST_VARIANCE
        whitening = (axes / np.sqrt(variances)[:, None]).swapaxes(1, 2)
        distances = ((whitening @ residuals.transpose(1, 2, 0)) ** 2).sum(axis=(0, 1))
    return whitening, (whitening @ means[..., None]).reshape(len(means), -1), distances


def _quantiles(values: np.ndarray, own: np.ndarray, share: float) -> np.ndarray:
    return np.array([np.quantile(values[own == each], share) for each in np.unique(own)])


def _regress(
    before: np.ndarray, now: np.ndarray, reference: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The (bands, steps, steps) weights and (bands, steps) offsets of the correction, by a ridge
    regression that is drawn towards none."""
    count, _, steps = now.shape
    spread = _covariance(reference, reference)
    variance = np.trace(spread, axis1=1, axis2=2)[:, None, None] / steps + 1e-6
    penalty = _KEPT * spread + (_RIDGE + steps / count) * variance * np.eye(steps)
    weights = np.linalg.solve(_covariance(now, now) + penalty, _covariance(now, before - now))
    weights = weights.swapaxes(1, 2)
    return weights, (before - now).mean(axis=0) - (weights @ now.mean(axis=0)[..., None])[..., 0]


def _covariance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(bands, steps of the first, steps of the second), over the pixels."""
    first, second = (each - each.mean(axis=0, dtype=np.float64) for each in (first, second))
    return np.asarray(first.transpose(1, 2, 0) @ second.swapaxes(0, 1) / len(first))
