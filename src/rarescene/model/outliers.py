"""Limits beyond which a feature's value is an outlier, such as that of one wild pixel."""

from typing import Self

import numpy as np

from rarescene.model.part import Floats, Part

_REACH = 3  # how far the fences lie beyond the usual range, in widths of that range
_FEWEST_TRIMMED, _TRIMMED_SHARE = 3, 0.02  # at each end of a class, up to a quarter of it
_LARGEST = float(np.finfo(np.float32).max)


class Fences(Part):
    """Replaces a value that is under `below` with `lowest`, and one over `above` with `highest`."""

    below: Floats  # (width,) each
    lowest: Floats
    highest: Floats
    above: Floats

    @classmethod
    def of(cls, features: np.ndarray, targets: np.ndarray | None = None) -> Self:
        """Fit to (n, width) features, of which the first rows have the (rows, classes) `targets`.

        The usual range spans every class, less a few extreme samples of each. So fire or ships are
        no outliers if they are a class. An outlier becomes the most extreme other value. Without
        targets it may be a rare class, and only comes as far in as the fence.
        """
        groups = [features]
        if targets is not None:
            features = features[: len(targets)]
            groups = [features[rows] for rows in (*targets.T, ~targets.any(axis=1)) if rows.any()]
        ranges = np.array([_trimmed_range(group) for group in groups], np.float64)
        low, high = ranges[:, 0].min(axis=0), ranges[:, 1].max(axis=0)
        has_range = high - low > 1e-5 * np.abs(high)
        reach = np.where(has_range, _REACH * (high - low), np.inf)
        below, above = (low - reach).clip(-_LARGEST), (high + reach).clip(None, _LARGEST)
        if targets is None:
            return cls(below=below, lowest=below, highest=above, above=above)
        lowest = np.where(features >= below, features, _LARGEST).min(axis=0)
        highest = np.where(features <= above, features, -_LARGEST).max(axis=0)
        return cls(below=below, lowest=lowest, highest=highest, above=above)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """The (n, width) features with outliers replaced. They are copied only if there are any."""
        if not len(features):
            return features
        outside = (features.min(axis=0) < self.below) | (features.max(axis=0) > self.above)
        if outside.any():
            features = features.copy(order="K")
            for index in np.flatnonzero(outside):
                column = features[:, index]
                column[column < self.below[index]] = self.lowest[index]
                column[column > self.above[index]] = self.highest[index]
        return features

    def wild_rows(self, features: np.ndarray) -> int:
        """How many rows have a value that lies beyond a fence by more than the fences' distance.
        Clean features with long tails often pass a fence, but not as far. Those that are zero in
        most rows do, such as a network's rare activations, so they are not counted."""
        below, above = self.below.astype(np.float64), self.above.astype(np.float64)
        is_wild = (features < 2 * below - above) | (features > 2 * above - below)
        is_dense = np.count_nonzero(features, axis=0) > len(features) / 2
        return int(is_wild[:, is_dense].any(axis=1).sum())


def _trimmed_range(features: np.ndarray) -> np.ndarray:
    """The (2, width) lowest and highest values, after a few at each end are left out."""
    count = len(features)
    trimmed = min(max(_FEWEST_TRIMMED, int(_TRIMMED_SHARE * count)), (count + 2) // 4)
    return np.sort(features, axis=0)[[trimmed, -1 - trimmed]]
