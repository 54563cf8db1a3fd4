"""The rows of a table of features, as chips of one pixel with a band for each column."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from rasterio.crs import CRS

from rarescene.imagery import Band, Imagery
from rarescene.io.scaling import fit_scaling
from rarescene.samples import digest_of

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

    def keys(self, indices: np.ndarray) -> list[str]:
        """The keys of some rows, which a raster's chips of the same values have too."""
        chips = self.values[indices, :, None, None]
        return list(map(digest_of, np.where(np.isfinite(chips), chips, np.float32(np.nan))))


def describe_rows(bands: tuple[Band, ...], values: np.ndarray) -> Imagery:
    """The imagery of the (n, bands) values of training. Its scaling serves to notice shifted
    values, and has no part in the features."""
    values = values[:: values.size // _MOST_VALUES + 1].T.copy()
    for column in values:
        missing = ~np.isfinite(column)
        column[missing] = np.resize(column[~missing], missing.sum())  # keeps the distribution
    return Imagery(
        bands=bands,
        unit="pixel",
        dtype="float32",
        rgb=(0, 0, 0),
        scaling=fit_scaling(values, "float32"),
        chip_size=1,
        tabular=True,
    )
