"""Copying a Zarr store of version 3 to version 2.

xarray writes version 3 with zstd, which the GDAL in rasterio's wheels cannot read.
"""

import base64
import shutil
import struct
from itertools import product
from pathlib import Path
from typing import Any

from rarescene.errors import InputError
from rarescene.limits import MAX_ARCHIVE_BYTES
from rarescene.progress import track

_CHUNK_SIDE = 512  # pixels


def is_zarr_3(path: Path) -> bool:
    """Whether the path is a Zarr store of version 3."""
    return path.suffix.lower() == ".zarr" and (path / "zarr.json").is_file()


def copy_as_zarr_2(store: Path, folder: Path) -> None:
    """Write the store's arrays of numbers into an empty folder, a chunk at a time."""
    import zarr

    try:
        source = zarr.open_group(store, mode="r", use_consolidated=False)
        arrays = {name: array for name, array in source.arrays() if array.dtype.kind in "biuf"}
        _check_size(store, sum(array.nbytes for array in arrays.values()), folder)
        copy = zarr.create_group(folder, zarr_format=2, attributes=dict(source.attrs))
        for name in track(sorted(arrays), f"Copying {store.name}"):
            _copy_array(arrays[name], copy, name)
    except (OSError, ValueError, TypeError, KeyError, RuntimeError, struct.error) as error:
        raise InputError(
            f"{store} cannot be read as a Zarr store of variables ({error}). If it is damaged, "
            "copy it again. Otherwise save it as netCDF."
        ) from None


def _check_size(store: Path, size: int, folder: Path) -> None:
    if size > min(MAX_ARCHIVE_BYTES, shutil.disk_usage(folder).free):
        raise InputError(
            f"{store} is in version 3 of Zarr, which is read from a copy, and its "
            f"{size / 1e9:,.1f} GB are over {MAX_ARCHIVE_BYTES / 1e9:,.0f} GB or the room in "
            "TMPDIR. Save it with to_zarr(..., zarr_format=2), which is read in place."
        )


def _copy_array(array: Any, group: Any, name: str) -> None:
    attributes = dict(array.attrs)
    # Version 2 has the dimensions' names as an attribute, and nodata as the array's fill value.
    if names := array.metadata.dimension_names:
        attributes["_ARRAY_DIMENSIONS"] = list(names)
    nodata = attributes.pop("_FillValue", array.fill_value or None)
    if isinstance(nodata, str):  # as xarray stores a float
        (nodata,) = struct.unpack("<d", base64.b64decode(nodata))
    # A chunk for each date, since dates are read one at a time.
    chunks = [1] * (array.ndim - 2) + [min(side, _CHUNK_SIDE) for side in array.chunks[-2:]]
    copy = group.create_array(
        name,
        shape=array.shape,
        dtype=array.dtype,
        chunks=tuple(chunks),
        compressors={"id": "blosc", "cname": "lz4"},
        fill_value=nodata,
        attributes=attributes,
        config={"write_empty_chunks": True},
    )
    for block in product(*map(range, array.cdata_shape)):
        part = tuple(
            slice(at * side, (at + 1) * side) for at, side in zip(block, array.chunks, strict=True)
        )
        copy[part] = array[part]
