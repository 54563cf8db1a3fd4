"""A raster source over a NumPy array: all that a new kind of input has to write."""

import numpy as np

from rarescene.imagery import Band, valid_pixels
from rarescene.io.source import RasterSource


class ArraySource(RasterSource):
    def __init__(self, values, grid, bands=None):
        super().__init__("the array", grid, bands or [Band()] * len(values), values.dtype.name)
        self._values = values

    def read(self, row, column, height, width):
        pixels = np.full((len(self.bands), height, width), np.nan, np.float32)
        top, left = max(row, 0), max(column, 0)
        part = self._values[:, top : max(row + height, 0), left : max(column + width, 0)]
        pixels[:, top - row :, left - column :][:, : part.shape[1], : part.shape[2]] = part
        pixels[:, ~valid_pixels(pixels)] = np.nan
        return pixels
