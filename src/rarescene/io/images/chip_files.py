"""Writing a chip as a file that reads back with the same bands, values and missing pixels."""

import warnings
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image
from rasterio.enums import ColorInterp
from rasterio.errors import NotGeoreferencedWarning

from rarescene.imagery import Imagery, valid_pixels
from rarescene.io.bands.names import RGB


def write_chip(pixels: np.ndarray, imagery: Imagery, stem: Path) -> Path:
    """Write (bands, height, width) as PNG if it is 8-bit RGB, or else as TIFF. Returns the path."""
    valid = valid_pixels(pixels)
    if np.issubdtype(imagery.dtype, np.integer):
        pixels = np.rint(np.nan_to_num(pixels), dtype=np.float64)
        limits = np.iinfo(imagery.dtype)  # resizing overshoots at edges, and a cast would wrap
        pixels = pixels.clip(limits.min, limits.max)
    values, mask = pixels.astype(imagery.dtype), valid.astype(np.uint8) * 255
    if imagery.dtype == "uint8" and len(values) == 3 and imagery.rgb == (0, 1, 2):
        planes = [*values] if valid.all() else [*values, mask]
        Image.fromarray(np.dstack(planes)).save(path := stem.with_suffix(".png"))
    else:
        (path := stem.with_suffix(".tif")).write_bytes(_as_tiff(values, mask, imagery))
    return path


def _as_tiff(values: np.ndarray, mask: np.ndarray, imagery: Imagery) -> bytes:
    """The bytes of a TIFF. Python writes them, because GDAL may only log that the disk is full."""
    count, height, width = values.shape
    tags = [ColorInterp.undefined] * count
    if len(set(imagery.rgb)) == 3:
        for band, colour in zip(imagery.rgb, RGB, strict=True):
            tags[band] = ColorInterp[colour]
    shape = {"count": count, "height": height, "width": width, "dtype": imagery.dtype}
    with (
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True),
        rasterio.MemoryFile() as memory,
    ):
        # By default a fourth 8-bit band would be declared alpha.
        with memory.open("GTiff", **shape, photometric="MINISBLACK", compress="deflate") as file:
            file.colorinterp = tags
            file.descriptions = imagery.band_names
            file.write(values)
            if not mask.all():
                file.write_mask(mask)
        return bytes(memory.read())
