"""The ranges of new values, side by side with those of training."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rarescene.formatting import listed
from rarescene.imagery import Band, Imagery, is_8_bit_rgb
from rarescene.io.bands.common_names import POLARISATIONS
from rarescene.io.values.conversion import Conversion, Step

CLOSE = 0.15  # a misfit this small is seldom chance
_LONGEST_REFLECTED_NM = 3000


def is_reflectance_or_index(common_name: str | None, wavelength_nm: float | None) -> bool:
    """Whether a band is known to be one of these, whose values lie between about −1 and 1."""
    if wavelength_nm:
        return wavelength_nm < _LONGEST_REFLECTED_NM
    return bool(common_name and common_name not in POLARISATIONS and "lwir" not in common_name)


@dataclass(frozen=True, eq=False)
class Ranges:
    """The 2nd, 50th and 98th percentiles of some bands, as found in an input and as in training."""

    like: Imagery
    source: str  # the input's name in messages
    positions: tuple[int, ...]  # among the model's bands
    bands: tuple[Band, ...]  # the input's own records of them
    found: np.ndarray  # (bands, 3)
    trained: np.ndarray  # (bands, 3)
    whole: np.ndarray  # (bands,) whether the values found are whole numbers

    @classmethod
    def of(cls, values: np.ndarray, bands: Sequence[Band], like: Imagery, source: str) -> Self:
        """From (bands, samples) values, for the bands that hold amounts and are not all NaN."""
        rows = {
            at: finite
            for at, band in enumerate(like.bands)
            if band.categories is None and len(finite := values[at][np.isfinite(values[at])])
        }
        scaling = like.scaling
        trained = np.column_stack([scaling.low, scaling.median, scaling.high])
        return cls(
            like,
            source,
            tuple(rows),
            tuple(bands[at] for at in rows),
            np.array([_percentiles(row) for row in rows.values()], np.float64).reshape(-1, 3),
            trained[list(rows)],
            np.array([(row == np.rint(row)).all() for row in rows.values()], bool),
        )

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, rows: Sequence[int]) -> Self:
        """Only some of these bands."""
        rows = list(rows)
        return replace(
            self,
            positions=tuple(self.positions[row] for row in rows),
            bands=tuple(self.bands[row] for row in rows),
            found=self.found[rows],
            trained=self.trained[rows],
            whole=self.whole[rows],
        )

    def grouped(self, key: Callable[[Self], Hashable]) -> list[Self]:
        """Split the bands into groups. `key` is given each band alone."""
        rows: dict[Hashable, list[int]] = {}
        for row in range(len(self)):
            rows.setdefault(key(self.take([row])), []).append(row)
        return [self.take(each) for each in rows.values()]

    def over_season(self) -> Self:
        """With one row for all steps of each band of a series: its extremes, and its mean median.

        A single step says little, since another mix of crops moves it far.
        """
        count = len(self.like.dated_bands)
        dated = len(self.like.bands) - len(self.like.undated_bands)
        rows: dict[int, list[int]] = {}
        for row, at in enumerate(self.positions):
            rows.setdefault(at % count if at < dated else at, []).append(row)

        def pooled(ranges: np.ndarray) -> np.ndarray:
            own = [ranges[each].T for each in rows.values()]
            return np.reshape([(a.min(), b.mean(), c.max()) for a, b, c in own], (-1, 3))

        firsts = self.take([each[0] for each in rows.values()])
        return replace(firsts, found=pooled(self.found), trained=pooled(self.trained))

    def after(self, step: Step) -> Self:
        """The ranges once a step has converted the values."""
        return replace(self, found=np.sort(step(self.found)))

    def conversion(self, step: Step, notice: str) -> Conversion:
        """The conversion of just these bands."""
        return Conversion(((self.positions, step),), (notice,))

    @property
    def trained_bands(self) -> list[Band]:
        """The model's records of the bands."""
        return [self.like.bands[at] for at in self.positions]

    @property
    def names(self) -> str:
        """The bands' names for a message."""
        names = (self.like.bands[at].name or f"band {at + 1}" for at in self.positions)
        return listed(dict.fromkeys(names))

    @property
    def common_names(self) -> list[str | None]:
        """Each band's common name, from the model or else from the input."""
        pairs = zip(self.trained_bands, self.bands, strict=True)
        return [trained.common_name or own.common_name for trained, own in pairs]

    @property
    def are_reflectance_or_indices(self) -> bool:
        """Whether every band is known to be of a kind that lies between about −1 and 1."""
        triples = zip(self.common_names, self.trained_bands, self.bands, strict=True)
        return all(
            is_reflectance_or_index(name, trained.wavelength_nm or own.wavelength_nm)
            for name, trained, own in triples
        )

    @property
    def found_sizes(self) -> np.ndarray:
        """How far from 0 each band's values reach."""
        return np.abs(self.found).max(axis=1)

    @property
    def trained_sizes(self) -> np.ndarray:
        """How far from 0 each band's values reached in training."""
        return np.abs(self.trained).max(axis=1)

    @property
    def spreads(self) -> np.ndarray:
        """Each band's spread in training, or a stand-in for a band that was constant."""
        spreads = self.trained[:, 2] - self.trained[:, 0]
        if is_8_bit_rgb(len(self.like.bands), self.like.dtype):
            spreads = np.array(self.like.scaling.spread)[list(self.positions)]
        return np.where(spreads > 0, spreads, np.maximum(np.abs(self.trained[:, 1]), 1))

    @property
    def misfits(self) -> np.ndarray:
        """How far each band's percentiles lie from training's on average, in its spreads."""
        gaps = np.abs(self.found - self.trained)
        if is_8_bit_rgb(len(self.like.bands), self.like.dtype):
            gaps = gaps[:, 1:2]  # its low and high are 0 and 255, and no percentiles
        return gaps.mean(axis=1) / self.spreads

    @property
    def misfit(self) -> float:
        """The mean of `misfits`."""
        return float(self.misfits.mean())


def _percentiles(values: np.ndarray) -> np.ndarray:
    """The values at 2, 50 and 98%. This runs for each band of each image, and is several times
    quicker than `np.percentile`."""
    return np.sort(values)[[round(share * (len(values) - 1)) for share in (0.02, 0.5, 0.98)]]
