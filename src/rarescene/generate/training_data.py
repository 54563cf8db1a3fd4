"""The training chips as a generator sees them: at its resolution, and standardised by class.

A class's mean colour and contrast are taken off beforehand and put back afterwards. That leaves a
small network only the patterns to learn, and makes it indifferent to the imagery's units.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from rarescene.caching import cache_key
from rarescene.model.band_ranges import possible_range
from rarescene.model.resizing import resize_with_holes
from rarescene.samples import Samples
from rarescene.training.training_set import TrainingSet

MAX_DEVIATIONS = 4.0  # standard deviations from a class's mean that a generator can draw
TURNS = 8  # four quarter turns, each also mirrored
_CHIPS_FOR_STATISTICS = 64  # of each class


@dataclass(frozen=True, eq=False)
class BandStatistics:
    """One class's statistics in each band, as (bands, 1, 1) arrays in the imagery's units."""

    mean: np.ndarray
    deviation: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, chips: np.ndarray) -> Self:
        """Measure the statistics of some chips, leaving out missing values."""
        bands = (np.ma.masked_invalid(chips[:, band]) for band in range(chips.shape[1]))
        rows = [
            [values.mean(), values.std() or 1, values.min(), values.max()]
            if len(values := band.compressed().astype(float))
            else [np.nan] * 4
            for band in bands
        ]
        return cls(*np.array(rows, np.float32).T[:, :, None, None])

    def standardise(self, chips: np.ndarray) -> np.ndarray:
        """Scale chips to mean 0 and deviation 1 in each band."""
        return (chips - self.mean) / self.deviation

    def restore(self, values: np.ndarray) -> np.ndarray:
        """Undo `standardise`, and clip to the range that the class really has."""
        return (values * self.deviation + self.mean).clip(self.low, self.high)


@dataclass(frozen=True, eq=False)
class ClassChips:
    """The chips of one class."""

    label: int
    rows: np.ndarray  # in the samples
    statistics: BandStatistics
    values: np.ndarray  # (rows, bands, side, side), standardised; NaN where missing

    @classmethod
    def read(cls, samples: Samples, rows: np.ndarray, side: int) -> Self:
        """Read these rows of the samples, which share a class, at `side` pixels a side."""
        own = samples.take(rows)
        limits = [possible_range(samples.imagery, at) for at in range(len(samples.imagery.bands))]
        lowest, highest = np.transpose(limits)[..., None, None]
        # One wild pixel would set the whole class's deviation and range.
        batches = (
            np.where((each < lowest) | (each > highest), np.nan, each) for each in own.batches()
        )
        chips = np.concatenate([resize_with_holes(batch, side) for batch in batches])
        statistics = BandStatistics.of(chips)
        return cls(int(own.labels[0]), rows, statistics, statistics.standardise(chips))

    def subsample(self) -> np.ndarray:
        """Enough of the chips to take statistics from. Missing pixels get the mean."""
        return np.nan_to_num(self.values[:_CHIPS_FOR_STATISTICS])


@dataclass(frozen=True, eq=False)
class GeneratorData:
    """The training data of one generator, which numbers classes by their index in `classes`."""

    classes: Sequence[ClassChips]
    turns: int  # 1, or TURNS to show each chip every way round
    title: str  # for the progress bar

    @property
    def side(self) -> int:
        return self.classes[0].values.shape[-1]

    def training_set(self) -> TrainingSet:
        """The training set, with a row for each rotation and flip of each chip."""
        chips = [chip for class_chips in self.classes for chip in class_chips.values]
        sizes = [len(class_chips.values) * self.turns for class_chips in self.classes]
        key = cache_key(self.turns, *(class_chips.values for class_chips in self.classes))

        def read(rows: np.ndarray) -> np.ndarray:
            turned = [turn(chips[row // self.turns], row % self.turns) for row in rows]
            return np.stack(turned).clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)

        return TrainingSet(read, np.repeat(np.arange(len(sizes)), sizes), key)

    def band_mixing(self) -> np.ndarray:
        """A (bands, bands) matrix that gives independent noise the correlation of the bands."""
        bands = self.classes[0].values.shape[1]
        products = np.zeros((bands, bands))
        for class_chips in self.classes:
            pixels = class_chips.subsample().swapaxes(0, 1).reshape(bands, -1)
            products += pixels @ pixels.T / pixels.shape[1]
        return matrix_root(products / len(self.classes))


def turn(chips: np.ndarray, number: int) -> np.ndarray:
    """Apply one of the `TURNS` rotations and flips to (..., side, side). Number 0 changes
    nothing."""
    return np.rot90(chips[..., ::-1] if number >= 4 else chips, number % 4, axes=(-2, -1))


def matrix_root(covariance: np.ndarray) -> np.ndarray:
    """The symmetric square root. Unlike Cholesky's, it exists for a singular matrix too."""
    variances, axes = np.linalg.eigh(covariance)
    return ((axes * np.sqrt(variances.clip(0))) @ axes.T).astype(np.float32)
