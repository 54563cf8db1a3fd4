"""The CRS of a netCDF or Zarr variable that has lost its link to it.

After `where` or arithmetic, xarray writes no `grid_mapping`. The variable `spatial_ref` is still in
the file, and is listed among the coordinates, but GDAL does not look there.
"""

import json
import re
from contextlib import suppress
from pathlib import Path

import rasterio
from rasterio.crs import CRS
from rasterio.errors import CRSError
from rasterio.io import DatasetReader

from rarescene.io.gdal import GDAL_ERRORS
from rarescene.io.remote.dataset import no_georeferencing_warning

_SUBDATASET = re.compile(r'(?:netcdf|zarr):"?(.+?)"?:[^:]+', re.IGNORECASE)


def unlinked_crs(dataset: DatasetReader) -> CRS | None:
    """The CRS of any `spatial_ref` beside a local variable that has coordinates."""
    if dataset.driver not in ("netCDF", "Zarr") or dataset.transform.is_identity:
        return None
    named = _SUBDATASET.fullmatch(dataset.name)
    path = Path(named[1] if named else dataset.name)
    with suppress(OSError, KeyError, ValueError, CRSError, *GDAL_ERRORS):
        if path.is_dir():
            return CRS.from_wkt(json.loads((path / "spatial_ref/.zattrs").read_bytes())["crs_wkt"])
        if path.is_file():
            with no_georeferencing_warning(), rasterio.open(path, driver="HDF5") as file:
                return CRS.from_wkt(file.tags()["spatial_ref_crs_wkt"])
    return None
