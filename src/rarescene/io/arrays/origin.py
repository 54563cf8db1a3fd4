"""The file that rioxarray read an array from.

Its name and header tell what rioxarray leaves out or lets go stale: colour tags, category names,
wavelengths, and the names of a subset's bands.
"""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, fromstring

import numpy as np
from rasterio.enums import MaskFlags
from rasterio.io import DatasetReader
from rasterio.windows import Window

from rarescene.errors import InputError
from rarescene.io.bands.code_names import as_vrt
from rarescene.io.bands.file_names import band_in_file_name, identified_by_file_name
from rarescene.io.bands.names import FileBand
from rarescene.io.gdal import GDAL_ERRORS, open_dataset
from rarescene.io.grid import Grid
from rarescene.io.memory.chunks import ChunkedArray

_PROBE = 16  # pixels a side
_ALIKE = 0.7  # the share of pixels that must agree: a reprojection moves some


@dataclass(frozen=True)
class Origin:
    """What a file says of the bands that an array has."""

    path: Path
    bands: list[Element]  # of its header, for each of the array's bands
    descriptions: tuple[str | None, ...]  # of all its bands
    dtype: str
    has_mask: bool

    @property
    def band_in_file_name(self) -> str | None:
        """The band that the file's name tells, such as "B4" or "ndvi"."""
        name = self.path.name
        return band_in_file_name(name) or identified_by_file_name(FileBand(1), name).common_name


def band_numbers(array: Any) -> list[int]:
    """The numbers that the array's bands had in their file, if it has kept them."""
    if "band" not in array.coords or array["band"].dtype.kind not in "iu":
        return []
    numbers = array["band"].values.ravel().tolist()
    return numbers if min(numbers) > 0 and len(set(numbers)) == len(numbers) else []


def origin_of(array: Any, pixels: ChunkedArray, count: int, grid: Grid) -> Origin | None:
    """The local file that an array's `count` bands come from, if there is one."""
    source = array.encoding.get("source")
    if "rasterio_dtype" not in array.encoding or not isinstance(source, str):
        return None
    with suppress(InputError, OSError, *GDAL_ERRORS):
        if not Path(source).is_file():
            return None
        with open_dataset(source) as file:
            numbers = band_numbers(array) or ([1] if file.count == 1 else [])
            if len(numbers) != count or max(numbers) > file.count:
                return None
            # Joined arrays, and any part of them, all name the first one's file.
            if file.count == 1 and not _has_values_of(file, pixels, grid):
                return None
            bands = fromstring(as_vrt(file)).findall("VRTRasterBand")
            has_mask = MaskFlags.all_valid not in file.mask_flag_enums[0]
            own = [bands[number - 1] for number in numbers]
            return Origin(Path(source), own, file.descriptions, file.dtypes[0], has_mask)
    return None


def _has_values_of(file: DatasetReader, pixels: ChunkedArray, grid: Grid) -> bool:
    """Whether pixels in the middle of the array's first band are those of a file of one band."""
    rows, columns = (
        np.unique(np.linspace(0, min(side, size - size // 2) - 1, _PROBE).astype(int)) + size // 2
        for size, side in zip(pixels.shape[-2:], pixels.chunk_shape, strict=True)
    )
    values = pixels.read([(0,) * (len(pixels.shape) - 2)], rows, columns).ravel()
    across, down = (each.ravel() + 0.5 for each in np.meshgrid(columns, rows))
    own = Grid(file.crs, file.transform, file.width, file.height)
    x, y = own.pixels_at(*grid.coordinates(across, down, own.crs))
    inside = (x >= 0) & (x < own.width) & (y >= 0) & (y < own.height) & ~np.isnan(values)
    places = zip(x[inside].astype(int).tolist(), y[inside].astype(int).tolist(), strict=True)
    stored = np.array([file.read(1, window=Window(*place, 1, 1)).item() for place in places])
    scaled = stored * file.scales[0] + file.offsets[0]
    alike = (values[inside] == stored) | np.isclose(values[inside], scaled, rtol=1e-6, atol=0)
    return bool(alike.sum() >= _ALIKE * len(alike))
