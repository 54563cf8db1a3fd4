"""The rows of a table of features, as chips of one pixel with a band for each column."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from rasterio.crs import CRS

from rarescene.imagery import Band, Imagery
from rarescene.io.scaling import fit_scaling

_MOST_VALUES = 2**21  # from which the scaling is fitted


@dataclass(frozen=True, eq=False)
class FeatureRows:
    """The `ChipSource` of rows of variables."""

    bands: tuple[Band, ...]
    values: np.ndarray  # (n, bands) float32. A category is its code, and a missing value NaN
    row_name: Callable[[int], str]  # by which a user can find a row
    coordinates: np.ndarray | None = None  # (n, 2) x and y, NaN where a row has none
    crs: CRS | None = None  # of the coordinates, if the table says
    in_degrees: bool = False  # the coordinates are longitude and latitude

    def __len__(self) -> int:
        return len(self.values)

    def read(self, indices: Sequence[int]) -> np.ndarray:
        return self.values[np.asarray(indices, int), :, None, None]

    def name(self, index: int) -> str:
        return self.row_name(index)


def describe_rows(rows: FeatureRows) -> Imagery:
    """The imagery of these rows. Its scaling serves to notice shifted values, not the features."""
    values = rows.values[:: rows.values.size // _MOST_VALUES + 1].T.copy()
    for column in values:
        missing = ~np.isfinite(column)
        column[missing] = np.resize(column[~missing], missing.sum())  # keeps the distribution
    return Imagery(
        bands=rows.bands,
        unit="pixel",
        dtype="float32",
        rgb=(0, 0, 0),
        scaling=fit_scaling(values, "float32"),
        chip_size=1,
        tabular=True,
    )
