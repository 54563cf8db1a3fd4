"""Augmentation of time series: copies as another year might have shown the same ground."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import Field

from rarescene.alignment import align
from rarescene.augmentation import Augmenter
from rarescene.errors import RecipeError
from rarescene.imagery import Imagery
from rarescene.method import Context
from rarescene.samples import Chip, Samples, read_chips


class OtherYears(Augmenter):
    """Adds copies of each series that lack some dates, come earlier or later, and are rescaled."""

    several_labels: ClassVar[bool] = True
    for_series: ClassVar[bool] = True

    copies: int = Field(default=3, ge=1, le=50)  # of each sample
    missing: float = Field(default=0.25, ge=0, le=0.8)  # the share of steps that a copy lacks
    shift_days: float = Field(default=10, ge=0, le=90)  # a deviation, as is `gain`
    gain: float = Field(default=0.04, ge=0, le=0.5)

    def augment(self, samples: Samples, context: Context) -> Samples:
        if not samples.imagery.season:
            raise RecipeError(
                "augment: other-years is for time series, and this data has no dates. "
                "Use --set augment=class-aware."
            )
        rows = np.repeat(np.arange(len(samples)), self.copies)
        parents, settings = [samples.chips[row] for row in rows], f"{self!r} {context.seed}"
        keys = [
            hashlib.sha256(f"{settings} {parent.key} {at % self.copies}".encode()).hexdigest()
            for at, parent in enumerate(parents)
        ]
        source = _Copies(self, parents, keys, samples.imagery)
        return samples.plus([Chip(source, at, key) for at, key in enumerate(keys)], rows)


@dataclass(frozen=True, eq=False)
class _Copies:
    """A `ChipSource`. A copy depends on nothing but its parent's pixels and its own key."""

    settings: OtherYears
    parents: Sequence[Chip]
    keys: Sequence[str]
    imagery: Imagery

    def read(self, indices: Sequence[int]) -> np.ndarray:
        season, settings = self.imagery.season, self.settings
        assert season
        chips = read_chips([self.parents[index] for index in indices], self.imagery)
        days, gains = np.empty((season.steps, len(chips))), np.empty(len(chips))
        for place, index in enumerate(indices):
            rng = np.random.default_rng(int(self.keys[index], 16))
            own = np.arange(season.steps) * season.step_days + rng.normal(0, settings.shift_days)
            own[rng.random(season.steps) < settings.missing] = np.nan
            days[:, place], gains[place] = own, rng.lognormal(0, settings.gain)
        dated = np.moveaxis(chips[:, : season.steps * len(self.imagery.dated_bands)], 0, 1)
        series = dated.reshape(season.steps, -1, *dated.shape[1:])
        days = np.broadcast_to(days[:, :, None, None], series[:, 0].shape)
        aligned = align(season, series, days)
        # A copy that is left with too few dates keeps all of its parent's.
        values = np.where(aligned.valid, aligned.values, series).reshape(dated.shape)
        dated[:] = values * gains[:, None, None]
        return chips

    def name(self, index: int) -> str:
        return f"copy {index % self.settings.copies + 1} of {self.parents[index].name}"
