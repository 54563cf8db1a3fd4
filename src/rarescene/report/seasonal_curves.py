"""Seasonal curves: a sample's values through the season, and what is usual for each class."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from rarescene.imagery import Imagery, valid_pixels
from rarescene.samples import Samples

_PERCENTILES = (10, 25, 50, 75, 90)
_PER_CLASS, _ALL_CLASSES = 200, 3000  # samples to read


def is_drawn_as_curve(imagery: Imagery) -> bool:
    """Whether a sample is one pixel's series, of which a picture would show nothing."""
    return imagery.season is not None and imagery.unit == "pixel"


def labelled_values(chips: np.ndarray, imagery: Imagery) -> np.ndarray:
    """The (n, bands) values that the chips' labels describe: those of the centre pixel or, for a
    scene, the mean of the valid pixels."""
    if imagery.unit == "pixel":
        centre = (chips.shape[-1] - 1) // 2
        return chips[:, :, centre, centre]
    valid = valid_pixels(chips)[:, None]
    return np.where(valid, chips, 0).sum(axis=(2, 3)) / np.maximum(valid.sum(axis=(2, 3)), 1)


def dated_band_names(imagery: Imagery) -> list[str]:
    """A name for each band that a series has at every step."""
    return [band.name or f"band {at}" for at, band in enumerate(imagery.dated_bands, 1)]


def day_and_month(date: datetime.date) -> str:
    """A date without its year, since a model serves other years too."""
    return f"{date.day} {date:%b}"


class CurveBands:
    """The bands of a series that are drawn. NDVI comes first: the data's own, or else one that is
    computed from red and near infrared."""

    def __init__(self, imagery: Imagery) -> None:
        assert imagery.season
        self.season, self._scaling = imagery.season, imagery.scaling
        common, names = (
            [band.common_name for band in imagery.dated_bands],
            dated_band_names(imagery),
        )
        self._order = sorted(range(len(names)), key=lambda at: common[at] != "ndvi")
        self.names = [names[at] for at in self._order]
        self._nir_and_red = None
        nir = "nir" if "nir" in common else "nir08"
        if "ndvi" not in common and {nir, "red"} <= set(common):
            self._nir_and_red = [common.index(nir), common.index("red")]
            self.names.insert(0, "NDVI")

    def curves(self, values: np.ndarray) -> np.ndarray:
        """Turn (n, bands of the imagery) values into (n, bands drawn, steps)."""
        shape = self.season.steps, len(self._order)
        dated = values[:, : shape[0] * shape[1]].reshape(len(values), *shape).swapaxes(1, 2)
        if not self._nir_and_red:
            return dated[:, self._order]
        nir, red = dated[:, self._nir_and_red].swapaxes(0, 1).clip(min=0)
        ndvi = (nir - red) / np.where(nir + red == 0, 1, nir + red)
        return np.concatenate([ndvi[:, None], dated[:, self._order]], axis=1)

    @property
    def usual_range(self) -> tuple[float, float]:
        """The values between which nearly all of the first band lies."""
        if self._nir_and_red:
            return 0, 1
        low, high = self.curves(np.array([self._scaling.low, self._scaling.high]))[:, 0]
        return float(low.min()), float(high.max())


@dataclass(frozen=True, eq=False)
class ClassCurves:
    """The usual course of each class through the season."""

    bands: CurveBands
    # By class, (5, bands drawn, steps): the 10th, 25th, 50th, 75th and 90th percentile.
    percentiles: dict[str, np.ndarray]

    @classmethod
    def of(
        cls, imagery: Imagery, values: np.ndarray, targets: np.ndarray, names: Sequence[str]
    ) -> Self:
        """From `labelled_values` and their (n, classes) mask. A class without rows is left out."""
        bands = CurveBands(imagery)
        curves = bands.curves(values)
        percentiles = {
            name: np.percentile(curves[rows], _PERCENTILES, axis=0)
            for name, rows in zip(names, targets.T.astype(bool), strict=True)
            if rows.any()
        }
        return cls(bands, percentiles)

    @classmethod
    def of_samples(cls, samples: Samples) -> Self:
        """From a fixed random choice of each class's samples."""
        imagery, most = samples.imagery, min(_PER_CLASS * len(samples.classes), _ALL_CLASSES)
        chosen = samples.take(np.sort(samples.in_turns(0)[:most]))
        values = np.concatenate([labelled_values(chips, imagery) for chips in chosen.batches()])
        return cls.of(imagery, values, chosen.targets, samples.classes.names)

    def median(self, name: str) -> np.ndarray:
        """A class's (bands drawn, steps) medians."""
        return self.percentiles[name][_PERCENTILES.index(50)]

    def only(self, names: Sequence[str]) -> Self:
        """The curves of these classes, in this order."""
        kept = {name: self.percentiles[name] for name in names if name in self.percentiles}
        return type(self)(self.bands, kept)
