"""The cloud or quality raster that a user gives as `--mask`."""

from collections.abc import Sequence

import numpy as np
from rasterio.windows import Window

from rarescene.errors import InputError
from rarescene.io.rasters.georeferencing import Georeferencing, laid_over
from rarescene.io.rasters.raster_file import RasterFile, read_bands
from rarescene.outputs import PathLike


class MaskFile(RasterFile):
    """A mask raster, read as 1 wherever it is not 0, whatever nodata value it declares."""

    def read(self, numbers: Sequence[int], window: Window, shape: tuple[int, int]) -> np.ndarray:
        with self._reading():
            values = read_bands(self._open(), numbers, window, shape)
        return (values != 0).astype(np.float32)


def open_mask(path: PathLike, imagery: Sequence[Georeferencing], imagery_name: str) -> MaskFile:
    """Read a mask's header, and lay the mask over imagery that is placed in these ways."""
    mask = MaskFile(path)
    mask.close()
    if mask.count != 1:
        raise InputError(f"The mask {mask.path} has {mask.count} bands. Give a raster with one.")
    placed = laid_over(mask.georeferencing, f"The mask {mask.path}", imagery, imagery_name)
    mask.georeferencing, mask.grid, mask.control_points = placed, placed.grid, placed.control_points
    left, top, right, bottom = mask.grid.overlap_in(imagery[-1].grid)
    if right <= left or bottom <= top:
        raise InputError(
            f"The mask {mask.path} does not overlap the imagery. Give that scene's mask."
        )
    return mask
