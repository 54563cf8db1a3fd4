"""Making the stand-in of a DataArray, which is read as a raster file, or of a Dataset, which is
read as a netCDF file of variables."""

import math
import re
from collections.abc import Callable, Hashable, Sequence
from pathlib import PurePosixPath
from typing import Any

import xarray

from rarescene.errors import InputError
from rarescene.formatting import listing
from rarescene.io.arrays.grid import crs_of, no_grid_error, placed, spatial_dims
from rarescene.io.arrays.header import (
    as_header,
    date_of,
    describe_bands,
    own_name,
    time_dim,
)
from rarescene.io.arrays.origin import Origin, origin_of
from rarescene.io.grid import Grid
from rarescene.io.memory.array_dataset import ArrayRaster
from rarescene.io.memory.chunks import ChunkCache, ChunkedArray
from rarescene.io.memory.stand_ins import ARRAY_SUFFIX, VARIABLES_SUFFIX, StandIn
from rarescene.limits import MAX_BANDS

_NOT_IN_NAMES = re.compile(r'[\x00-\x1f/\\:"*?<>|]')
_LONGEST_STEM = 60


def array_stand_in(
    given: Any, description: str, stem: str, new_path: Callable[[str], str]
) -> StandIn:
    """The stand-in of a DataArray or Dataset. `new_path` makes its file, from a relative path.

    That path has what the name of a file would tell: the array's name and date, or else `stem`.
    """
    if (dims := spatial_dims(given)) is None:
        raise no_grid_error(given, description)
    arrays = _variables(given, dims, description) if isinstance(given, xarray.Dataset) else [given]
    crs = next(filter(None, (crs_of(each, description) for each in (given, *arrays))), None)
    first, cache = arrays[0], ChunkCache()
    date = date_of(first)
    if len(arrays) == 1 or not any(map(own_name, arrays)):  # such as band_1, band_2 and so on
        raster, origin = _raster(arrays, dims, crs, cache, description)
        label = _band_label(first) or own_name(first)
        if origin and len(arrays) == 1 and not label:
            folder = origin.path.absolute().parent.name
            stem = f"{folder or 'root'}/{origin.path.stem}"
        elif label:
            stem = _NOT_IN_NAMES.sub(" ", label)[:_LONGEST_STEM]
        return StandIn(new_path(_dated(stem, date) + ARRAY_SUFFIX), description, raster=raster)

    path = new_path(_dated(stem, date) + VARIABLES_SUFFIX)
    variables = []
    for array in arrays:
        own = f"the variable {array.name} of {description}"
        subdataset = f'NETCDF:"{path}":{_NOT_IN_NAMES.sub("_", str(array.name))}'
        variables.append(
            StandIn(subdataset, own, raster=_raster([array], dims, crs, cache, own)[0])
        )
    return StandIn(path, description, variables=variables)


def _variables(dataset: Any, dims: tuple[Hashable, Hashable], name: str) -> list[Any]:
    """The variables that lie on the grid, with the attributes that they share."""
    # Without decode_coords="all", the coordinate system is a variable like any other.
    mappings = [
        key
        for key, own in dataset.items()
        if {"crs_wkt", "spatial_ref", "grid_mapping_name"} & own.attrs.keys()
        and not set(dims) & set(own.dims)
    ]
    dataset = dataset.set_coords(mappings)
    on_grid = [own for own in dataset.values() if set(dims) <= set(own.dims)]
    if not on_grid:
        raise InputError(
            f"{name} has no variable along {dims[0]} and {dims[1]}. It has: "
            f"{listing(map(str, dataset), 8) or 'none'}."
        )
    return [own.assign_attrs(dataset.attrs | own.attrs) for own in on_grid]


def _raster(
    arrays: Sequence[Any], dims: tuple[Hashable, Hashable], crs: Any, cache: ChunkCache, name: str
) -> tuple[ArrayRaster, Origin | None]:
    """One raster with the bands of all the arrays, which share their coordinates, and the file
    that the last one was read from."""
    bands, headers = [], []
    for array in arrays:
        array = _without_single_steps(array, dims, name)
        array, transform = placed(array, dims, name)
        others = [dim for dim in array.dims if dim not in dims]
        others = others[::-1] if time_dim(array, others) in others[1:] else others
        pixels = ChunkedArray(array.variable, [*others, *dims], cache)
        layers = [array.sizes[dim] for dim in others if dim != time_dim(array, others)]
        origin = origin_of(
            array, pixels, math.prod(layers), Grid(crs, transform, *pixels.shape[:-3:-1])
        )
        own_bands, own_headers, tags = describe_bands(array, pixels, others, origin, name)
        bands += own_bands
        headers += own_headers
    shape = [array.sizes[dim] for dim in dims]
    axes = {dim: arrays[0][dim].values for dim in dims if dim in array.coords}
    return ArrayRaster(as_header(shape, crs, transform, headers, tags), bands, axes), origin


def _without_single_steps(array: Any, dims: tuple[Hashable, Hashable], name: str) -> Any:
    """The array without its dimensions of length 1. Any that cannot be read is refused."""
    if empty := [str(dim) for dim, size in array.sizes.items() if not size]:
        raise InputError(
            f"There are no pixels in {name}: its dimension {empty[0]} is empty. Check the "
            "selection. A slice of descending coordinates goes from high to low."
        )
    array = array.squeeze(
        [dim for dim, size in array.sizes.items() if size == 1 and dim not in dims]
    )
    others = [dim for dim in array.dims if dim not in dims]
    if len(others) - (time_dim(array, others) is not None) > 1:
        raise InputError(
            f"Beside y and x, {name} has the dimensions {listing(map(str, others))}. It may have "
            "one of bands and one of time. Select or reduce the others."
        )
    if (count := array.size // (array.sizes[dims[0]] * array.sizes[dims[1]])) > MAX_BANDS:
        raise InputError(
            f"There are {count:,} bands in {name}, counting each date's, and the limit is "
            f"{MAX_BANDS:,}. Select fewer, or give a Dataset with a variable for each band."
        )
    return array


def _band_label(array: Any) -> str | None:
    """The name of a band that was selected from others."""
    band = array.coords.get("band")
    return band.item() if band is not None and band.size == 1 and band.dtype.kind == "U" else None


def _dated(stem: str, date: str | None) -> str:
    digits = re.sub(r"\D", "", PurePosixPath(stem).name)
    return stem if date is None or date.replace("-", "") in digits else f"{stem}_{date}"
