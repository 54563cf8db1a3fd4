"""The tiles of any number of label rasters, read as one."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
from rasterio.windows import Window

from rarescene.datasets.rasters.label_tile import LabelTile

DISPUTED = np.inf  # in place of a class, where the tiles disagree
_MOST_OPEN = 64  # files

Decoder = Callable[[np.ndarray], np.ndarray]


class LabelOverlay:
    """Tiles that are read as one raster of class indices, on the imagery's grid."""

    def __init__(self, tiles: Sequence[LabelTile], decoders: Sequence[Decoder]) -> None:
        """Each tile's decoder turns the values that it reads into class indices or NaN."""
        self._tiles, self._decoders = tiles, decoders
        self._starts = np.array([(tile.rows.start, tile.columns.start) for tile in tiles])
        self._stops = np.array([(tile.rows.stop, tile.columns.stop) for tile in tiles])
        self._open: dict[int, LabelTile] = {}  # in the order of their last use

    def corners(self, side: int) -> list[tuple[int, int]]:
        """The row and column of each square of this side that a tile reaches, row by row."""
        origin = self._starts.min(axis=0)
        firsts = origin + (self._starts - origin) // side * side
        found: set[tuple[int, int]] = set()
        for (top, left), (bottom, right) in zip(firsts.tolist(), self._stops.tolist(), strict=True):
            found.update(product(range(top, bottom, side), range(left, right, side)))
        return sorted(found)

    def read(self, row: int, column: int, height: int, width: int) -> np.ndarray:
        """A window of class indices, NaN where no tile has a class and DISPUTED where they differ.
        It may reach off the imagery."""
        joined = np.full((height, width), np.nan)
        starts = np.maximum(self._starts, (row, column))
        stops = np.minimum(self._stops, (row + height, column + width))
        for index in np.flatnonzero((starts < stops).all(axis=1)).tolist():
            (top, left), (bottom, right) = starts[index].tolist(), stops[index].tolist()
            values = self._use(index).read(Window(left, top, right - left, bottom - top))
            own = self._decoders[index](values)
            before = joined[top - row : bottom - row, left - column : right - column]
            differ = np.isfinite(own) & ~np.isnan(before) & (before != own)
            before[:] = np.where(differ, DISPUTED, np.fmax(before, own))
        return joined

    def _use(self, index: int) -> LabelTile:
        self._open[index] = self._open.pop(index, self._tiles[index])
        if len(self._open) > _MOST_OPEN:
            self._open.pop(next(iter(self._open))).close()
        return self._tiles[index]
