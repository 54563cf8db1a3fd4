"""Relative normalisation: making one year's series resemble another's, by their unchanged pixels.

Each step of the reference year is regressed on all steps of the new year, band by band, so a date
that the new year lacks is estimated from those that it has. Every pixel is compared with itself, so
the result does not rest on two scenes having the same class mix.

Series here are (pixels, bands, steps), in deviations from each band's usual value.
"""

import hashlib
from dataclasses import dataclass

import numpy as np

FEWEST_PIXELS = 150
_LEAST_UNCHANGED = 0.5  # of the shared pixels
_LEAST_CORRELATION = 0.25  # between the years, below which they do not show the same things
# A pixel has changed if its own earlier series is this many times as far, in mean squares, as the
# nearest few of other ground, or as the typical pixel's.
_TIMES_NEAREST, _TIMES_TYPICAL = 6, 9
_NEAREST_SHARE, _MOST_COMPARED = 0.005, 1024
_NEGLIGIBLE = 0.05  # a mean square
# The weight with which differences among all the reference year's pixels are held as they are.
# It preserves the classes that the unchanged pixels lack.
_KEPT, _RIDGE = 0.2, 0.01
# Values and weights are rounded to multiples of 1 / these. Their products then add up exactly in
# float32, in any order, so a pixel's result does not depend on its window.
_VALUE_LEVELS, _WEIGHT_LEVELS = 64, 1024
_MOST_DEVIATIONS = 8
_PIXELS_AT_ONCE = 2048  # few enough to stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Regression:
    """The correction that is added to a series: `weights` × series + `offsets`."""

    weights: np.ndarray  # (bands, steps, steps)
    offsets: np.ndarray  # (bands, steps)

    def __call__(self, series: np.ndarray) -> np.ndarray:
        corrections = (self.weights @ series.transpose(1, 2, 0)).transpose(2, 0, 1)
        return np.asarray(series + corrections + self.offsets)


class Normalisation:
    """Applies a regression to (bands, ...) values in the order and units of a series' chips."""

    def __init__(self, regression: Regression, centre: np.ndarray, scale: np.ndarray) -> None:
        self._centre, self._scale = centre[:, None, None], scale[:, None, None]
        weights = np.rint(regression.weights * _WEIGHT_LEVELS)
        self._weights = (weights / (_WEIGHT_LEVELS * _VALUE_LEVELS)).astype(np.float32)
        self._offsets = regression.offsets[..., None].astype(np.float32)

    def __repr__(self) -> str:
        """Equal for equal normalisations, since the key of a resumed map includes it."""
        arrays = self._centre, self._scale, self._weights, self._offsets
        return hashlib.sha256(b"".join(each.tobytes() for each in arrays)).hexdigest()

    def __call__(self, values: np.ndarray) -> np.ndarray:
        bands, steps, _ = self._weights.shape
        result = np.array(values, np.float32, order="C")
        series = result[: steps * bands].reshape(steps, bands, -1).swapaxes(0, 1)
        most = _MOST_DEVIATIONS * _VALUE_LEVELS
        for start in range(0, series.shape[2], _PIXELS_AT_ONCE):
            some = series[..., start : start + _PIXELS_AT_ONCE]
            levels = (some - self._centre) * (_VALUE_LEVELS / self._scale)
            corrections = self._weights @ np.rint(levels, out=levels).clip(-most, most, out=levels)
            corrections += self._offsets
            corrections *= self._scale
            some += corrections
        return result


def fit_regression(
    before: np.ndarray, now: np.ndarray, reference: np.ndarray
) -> tuple[Regression, np.ndarray] | None:
    """The regression from the series of some pixels `now` to theirs `before`, and the mask of the
    unchanged pixels that it rests on. None if too few are unchanged.

    `reference` has all known series of the earlier year, on shared ground or not.
    """
    others = reference[:: -(-len(reference) // _MOST_COMPARED)]
    fewest = max(FEWEST_PIXELS, _LEAST_UNCHANGED * len(now))
    unchanged = _are_unchanged(before, now, others)
    if unchanged.sum() < fewest:
        return None
    if _correlation(before[unchanged], now[unchanged]) < _LEAST_CORRELATION:
        return None
    # Changes are sought again as the years come closer, first by an offset that cannot hide them.
    closer = now + np.median((before - now)[unchanged], axis=0)
    for _ in range(3):
        unchanged &= _are_unchanged(before, closer, others)
        if unchanged.sum() < fewest:
            return None
        regression = _regress(before[unchanged], now[unchanged], reference)
        closer = regression(now)
    return regression, unchanged


def _are_unchanged(before: np.ndarray, now: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Mask of the pixels that neither look much more like `others` than like themselves before,
    nor differ from themselves far more than most do."""
    before, now, others = (each.reshape(len(each), -1) for each in (before, now, others))
    own = np.mean((now - before) ** 2, axis=1)
    squares = (now**2).sum(axis=1)[:, None] - 2 * now @ others.T + (others**2).sum(axis=1)
    rank = int(_NEAREST_SHARE * len(others))
    nearest = np.partition(squares, rank, axis=1)[:, rank] / now.shape[1]
    limits = np.minimum(_TIMES_NEAREST * nearest, _TIMES_TYPICAL * np.median(own))
    return np.asarray(own <= limits + _NEGLIGIBLE)


def _correlation(before: np.ndarray, now: np.ndarray) -> float:
    """Over the pixels, pooled for all bands and steps."""
    before, now = before - before.mean(axis=0), now - now.mean(axis=0)
    return float((before * now).sum() / max(np.linalg.norm(before) * np.linalg.norm(now), 1e-9))


def _regress(before: np.ndarray, now: np.ndarray, reference: np.ndarray) -> Regression:
    """Ridge regression that is drawn towards no correction."""
    count, _, steps = now.shape
    spread = _covariance(reference, reference)
    variance = np.trace(spread, axis1=1, axis2=2)[:, None, None] / steps + 1e-6
    penalty = _KEPT * spread + (_RIDGE + steps / count) * variance * np.eye(steps)
    weights = np.linalg.solve(_covariance(now, now) + penalty, _covariance(now, before - now))
    weights = weights.swapaxes(1, 2).astype(np.float32)
    offsets = (before - now).mean(axis=0) - (weights @ now.mean(axis=0)[..., None])[..., 0]
    return Regression(weights, offsets)


def _covariance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(bands, steps of the first, steps of the second), over the pixels."""
    first, second = (each - each.mean(axis=0, dtype=np.float64) for each in (first, second))
    return np.asarray(first.transpose(1, 2, 0) @ second.swapaxes(0, 1) / len(first))
