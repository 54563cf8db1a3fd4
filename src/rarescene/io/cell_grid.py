"""The cells of a map: where they lie on the ground, and which pixels make up their chips."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from affine import Affine
from numpy.lib.stride_tricks import sliding_window_view
from rasterio.crs import CRS
from rasterio.windows import Window


class CellSelection(Protocol):
    """Some of a map's cells, such as those in an area of interest or in zones."""

    name: str  # for messages

    def covers(self, window: Window) -> np.ndarray:
        """Return the (rows, columns) mask of the selected cells in a window."""


@dataclass(frozen=True)
class CellGrid:
    """A grid of cells of stride × stride pixels, aligned with the raster's origin. Each cell is
    classified from the chip that is centred on it.

    Windows are counted in cells, from the map's upper left one.
    """

    crs: CRS | None
    pixel_transform: Affine  # the raster's
    stride: int
    chip_size: int
    rows: int
    columns: int
    top: int = 0  # whole cells of the raster above the map, when it is cropped
    left: int = 0

    @property
    def transform(self) -> Affine:
        """The affine transform from the map's (column, row) to coordinates on the ground."""
        in_pixels = Affine.scale(self.stride) @ Affine.translation(self.left, self.top)
        return self.pixel_transform @ in_pixels

    @property
    def wkt(self) -> str | None:
        """The coordinate system as WKT, if there is one."""
        return self.crs.to_wkt() if self.crs else None

    @property
    def margin(self) -> int:
        """The pixels by which a chip starts before its cell; negative if the cell is larger."""
        return (self.chip_size - self.stride) // 2

    def span(self, cells: int) -> int:
        """Return the width in pixels that the chips of this many adjoining cells cover."""
        return (cells - 1) * self.stride + self.chip_size

    def pixel_box(self, window: Window) -> tuple[int, int, int, int]:
        """Return the row, column, height and width of the pixels in a window's chips."""
        row = (self.top + window.row_off) * self.stride - self.margin
        column = (self.left + window.col_off) * self.stride - self.margin
        return row, column, self.span(window.height), self.span(window.width)

    def valid_cells(self, valid: np.ndarray) -> np.ndarray:
        """Return the mask of a window's cells that hold a valid pixel of their own chip.

        `valid` is the mask of the valid pixels in the window's `pixel_box`.
        """
        start, size = max(self.margin, 0), min(self.stride, self.chip_size)
        if size == 1:
            ends = [side - self.chip_size + start + 1 for side in valid.shape]
            return valid[start : ends[0] : self.stride, start : ends[1] : self.stride]
        chips = sliding_window_view(valid, (self.chip_size,) * 2)
        own = slice(start, start + size)
        return np.asarray(chips[:: self.stride, :: self.stride, own, own].any(axis=(2, 3)))

    def windows(self, height: int, width: int) -> Iterator[Window]:
        """Yield windows of at most this size that cover each cell once, row by row."""
        for row in range(0, self.rows, height):
            for column in range(0, self.columns, width):
                yield Window(
                    column, row, min(width, self.columns - column), min(height, self.rows - row)
                )
