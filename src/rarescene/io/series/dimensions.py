"""Refusing a netCDF or Zarr cube whose dimensions GDAL would read wrongly."""

import re
from collections.abc import Sequence
from contextlib import suppress

from rarescene.errors import InputError
from rarescene.io.gdal import GDAL_ERRORS, open_unchecked
from rarescene.io.rasters.raster_file import RasterFile
from rarescene.io.rasters.variable_files import VARIABLE_SUFFIXES
from rarescene.io.series.dating import file_path
from rarescene.urls import suffix_of

_X_NAMES = ("x", "lon", "longitude", "X")
_SPACE_AS_BANDS = re.compile(
    r"(NETCDF_)?DIM_([xy]|lat(itude)?|lon(gitude)?)(_INDEX)?", re.IGNORECASE
)


def check_dimensions(files: Sequence[RasterFile]) -> None:
    """Refuse cubes that do not end in y and x, or whose times or bands cannot be read."""
    cubes = {file_path(file): file for file in files if file.count > 1}
    for path, file in cubes.items():
        if suffix_of(path) not in VARIABLE_SUFFIXES or not file.files:
            continue
        with open_unchecked(file.path) as dataset:
            tags, shared, driver = dataset.tags(1), dataset.tags(), dataset.driver
        if any(map(_SPACE_AS_BANDS.fullmatch, tags)) or _has_x_as_rows(path, driver, file):
            raise InputError(
                f"The dimensions of {path} do not end in y and x, so it would be misplaced. Save "
                'it again after transpose("time", "y", "x").'
            )
        # GDAL gives no value for a Zarr dimension whose coordinates are text, or absent.
        indexed = [key.removesuffix("_INDEX") for key in tags if key.endswith("_INDEX")]
        unnamed = [key.removeprefix("DIM_") for key in indexed if f"{key}_VALUE" not in tags]
        if unnamed and 1 < len({band.date for band in file.all_bands}) < file.count:
            raise InputError(
                f"The names along the dimension '{unnamed[0]}' of {path} cannot be read. Save it "
                f'again after to_dataset("{unnamed[0]}"), or as netCDF.'
            )
        units = [shared.get(f"{key.removeprefix('NETCDF_DIM_')}#units", "") for key in tags]
        unread = [text for text in (*units, *tags.values()) if " since " in text]
        if unread and not all(band.date for band in file.all_bands):
            raise InputError(
                f"The times of {path} ({unread[0]}) cannot be read. Save it again with "
                'encoding={"time": {"units": "seconds since 1970-01-01", "dtype": "float64"}}.'
            )


def _has_x_as_rows(path: str, driver: str, file: RasterFile) -> bool:
    """Whether the middle of the cube's x coordinates is the middle y of its grid."""
    x, y = file.grid.transform @ (file.width / 2, file.height / 2)
    for name in _X_NAMES:
        variable = f'ZARR:"{path}":/{name}' if driver == "Zarr" else f'NETCDF:"{path}":{name}'
        with suppress(InputError, *GDAL_ERRORS), open_unchecked(variable) as dataset:
            if dataset.height == 1:
                middle = dataset.read(1).mean(dtype=float)
                return bool(100 * abs(middle - y) < abs(middle - x))
    return False
