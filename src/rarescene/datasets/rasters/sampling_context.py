"""The settings that every way of sampling chips from a raster shares."""

from dataclasses import dataclass

import numpy as np

from rarescene.datasets.rasters.label_years import LabelYears
from rarescene.datasets.rasters.quotas import chip_budget
from rarescene.imagery import Imagery
from rarescene.io.source import RasterSource


@dataclass(frozen=True)
class SamplingContext:
    """The raster to sample chips from, with their description, the seed and their purpose."""

    raster: RasterSource
    imagery: Imagery
    seed: int
    evaluating: bool  # the samples will score a model, not train one
    codes: tuple[int, ...] = ()  # of that model's classes
    years: LabelYears | None = None  # of a layer's labels, if they have dates that matter

    @property
    def rasters(self) -> list[RasterSource]:
        """The raster in each year that has labels."""
        return self.years.rasters if self.years else [self.raster]

    def years_of(self, rows: np.ndarray) -> np.ndarray:
        """For rows of the layer: an index into `rasters`, or a negative one if there is none."""
        return self.years.of_rows[rows] if self.years else np.zeros(len(rows), int)

    @property
    def budget(self) -> int:
        """About how many chips to take from labels that cover much ground."""
        return chip_budget(self.imagery, self.evaluating)
