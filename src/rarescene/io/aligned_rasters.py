"""Reading another raster, such as labels, on the grid of the imagery."""

import math
from collections.abc import Callable

import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window

from rarescene.io.rasters.georeferencing import laid_over, read_georeferencing
from rarescene.io.rasters.tiles import placements
from rarescene.io.rasters.warping import warp
from rarescene.io.source import RasterSource
from rarescene.io.sources.converted import ConvertedSource
from rarescene.io.sources.files import FileSource

_ROUNDING = 1e-4  # pixels


class AlignedRaster:
    """A one-band raster on any grid, which is read on the imagery's by nearest neighbour.

    `rows` and `columns` are those of the imagery that it may cover. One is empty if they do not
    meet.
    """

    def __init__(self, dataset: DatasetReader, name: str, raster: RasterSource) -> None:
        files = raster.source if isinstance(raster, ConvertedSource) else raster
        tiles = files.tiles if isinstance(files, FileSource) else ()
        own = read_georeferencing(dataset, name)
        self._placed = laid_over(own, name, placements(tiles, raster.grid), raster.name)
        self._imagery = raster.grid
        self.grid, self.notices = self._placed.grid, self._placed.notices
        left, top, right, bottom = self.grid.overlap_in(raster.grid)
        self.rows, self.columns = _span(top, bottom), _span(left, right)

    def read(self, window: Window, read_own: Callable[[Window], np.ndarray]) -> np.ndarray:
        """A window of the imagery as float64 (height, width), with NaN where there is no value.

        `read_own` gives a window of the raster itself in the same form.
        """
        target = self._imagery.part(window.row_off, window.col_off, window.height, window.width)
        codes = np.full((1, window.height, window.width), np.nan)
        warp(lambda part, _: read_own(part)[None], self._placed, target, codes, "codes")
        return codes[0]


def _span(low: float, high: float) -> range:
    return range(math.floor(low + _ROUNDING), math.ceil(high - _ROUNDING) if high > low else 0)
