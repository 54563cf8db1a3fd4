"""The novelty score, which says how unlike the training chips a chip is."""

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from rarescene.model.decision import Standardiser
from rarescene.model.part import Floats, Part

_VALUES_AT_ONCE = 2**18  # few enough to stay in the processor's cache


class Novelty(Part):
    """The distance to the nearest centroid of some training chips, in units of the distance that
    few held-out training chips exceed. Above 1 is unfamiliar.

    Distances are taken along the main axes of the features, plus all of what lies off those axes.
    """

    standardiser: Standardiser
    axes: Floats  # (width, axes), orthonormal
    examples: Floats  # (centroids, axes), projected
    unit: PositiveFloat
    every: PositiveInt = 1  # it reads only every so many features, where the others say the same

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return self.of_chosen(features[:, :: self.every])

    @np.errstate(over="ignore", invalid="ignore")  # the square of a wild value
    def of_chosen(self, features: np.ndarray) -> np.ndarray:
        """The scores of chips, from only those of their features that `every` chooses."""
        # One product of these rows with (along, 1) gives 2 along·example − |example|².
        targets = np.column_stack([2 * self.examples, -_squares(self.examples)])
        step = max(1, _VALUES_AT_ONCE // max(len(self.examples), len(self.axes)))
        squared = np.empty(len(features), np.float32)
        for start in range(0, len(features), step):
            standard = self.standardiser(features[start : start + step])
            along = np.ones((targets.shape[1], len(standard)), standard.dtype)
            along[:-1] = (standard @ self.axes).T
            squared[start : start + step] = _squares(standard) - (targets @ along).max(axis=0)
        squared[~np.isfinite(squared)] = np.finfo(np.float32).max
        return np.sqrt(np.maximum(squared, 0)) / self.unit


def _squares(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows)
