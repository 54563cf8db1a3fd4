"""Opening files through GDAL, with bounded memory and errors that a user can act on."""

import atexit
import math
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TypeVar

import numpy as np
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.env import get_gdal_config, getenv, hasenv, set_gdal_config
from rasterio.errors import RasterioError
from rasterio.io import DatasetReader

from rarescene.errors import InputError, root_cause
from rarescene.io.memory.stand_ins import frame_at, stand_in_at
from rarescene.io.proj_data import ignore_incompatible_proj_data
from rarescene.io.remote.dataset import (
    STRICT_READING,
    RemoteDataset,
    no_georeferencing_warning,
    open_remote,
)
from rarescene.io.remote.retries import is_on_server, set_timeouts
from rarescene.limits import MAX_BANDS, MAX_IMAGE_PIXELS
from rarescene.progress import progress
from rarescene.urls import name_of

R = TypeVar("R")

GDAL_ERRORS = (RasterioError, CPLE_BaseError)

_CACHE_BYTES = 2**28  # GDAL's own default is a twentieth of the machine's memory
_KEPT_WHOLE_BYTES = _CACHE_BYTES // 4
_LARGE_BLOCK_BYTES = 2**25
_MAX_BLOCK_BYTES = 2**30
_USUAL_BLOCK = 512
_VECTOR_SUFFIXES = (".gpkg", ".shp", ".geojson", ".kml", ".fgb")
_PHOTO_DRIVERS = ("PNG", "JPEG", "GIF", "BIGGIF", "WEBP", "BMP")

ignore_incompatible_proj_data()


def is_remote(path: str) -> bool:
    """Whether this is a URL or another of GDAL's virtual paths."""
    return "://" in path or path.startswith("/vsi")


def open_dataset(path: str) -> DatasetReader:
    """Open a raster, and refuse it from its header if it is past a limit."""
    dataset = open_unchecked(path)
    if reason := _why_unusable(dataset):
        dataset.close()
        raise InputError(f"{path} {reason}")
    return dataset


def open_unchecked(path: str) -> DatasetReader:
    """Open a raster with its sidecars. Reads from a server get a timeout and retries."""
    limit_cache()
    if (stand_in := stand_in_at(path)) and stand_in.raster:
        from rarescene.io.memory.array_dataset import ArrayDataset

        return ArrayDataset(stand_in)
    if not is_on_server(path):
        dataset = _open_local(path)
        if dataset.driver != "VRT" or not any(map(is_on_server, files_of(dataset))):
            return dataset
        dataset.close()
    return open_remote(path)


def limit_cache() -> None:
    """Bound the memory that GDAL keeps blocks in, unless the user has set it."""
    if "GDAL_CACHEMAX" not in os.environ and get_gdal_config("GDAL_CACHEMAX") > _CACHE_BYTES:
        set_gdal_config("GDAL_CACHEMAX", _CACHE_BYTES)


def _open_local(path: str) -> DatasetReader:
    try:
        # Listing a folder of chips for each chip is quadratic. GDAL asks for sidecars by name.
        with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="TRUE"), no_georeferencing_warning():
            set_timeouts()  # for a file that only points to a server
            dataset = rasterio.open(path)
            if dataset.driver != "netCDF" or not _has_unmarked_axes(dataset):
                return dataset
            dataset.close()
            with rasterio.Env(GDAL_NETCDF_IGNORE_XY_AXIS_NAME_CHECKS="YES"):
                return rasterio.open(path)
    except GDAL_ERRORS as error:
        raise unreadable(path, error) from None


def _has_unmarked_axes(dataset: DatasetReader) -> bool:
    """Whether x and y have a CRS, as odc-stac writes them, but GDAL took them for no axes."""
    return dataset.transform.is_identity and {"x#crs", "y#crs"} <= set(dataset.tags())


@contextmanager
def cache_within(size: int) -> Iterator[None]:
    """Within the block, GDAL caches at most `size` bytes, unless the user has set its cache."""
    before = get_gdal_config("GDAL_CACHEMAX")
    if "GDAL_CACHEMAX" not in os.environ:
        set_gdal_config("GDAL_CACHEMAX", min(before, size))
    try:
        yield
    finally:
        set_gdal_config("GDAL_CACHEMAX", before)


def with_retries(dataset: DatasetReader, work: Callable[[DatasetReader], R]) -> R:
    """Call `work(dataset)`, with a timeout and retries if the dataset is on a server.

    It is for work that gets at the pixels in another way than by `dataset.read`.
    """
    return dataset.use(work) if isinstance(dataset, RemoteDataset) else work(dataset)


@contextmanager
def reading(path: str) -> Iterator[None]:
    """Turn GDAL's failures into an error that names the file."""
    is_strict = hasenv() and STRICT_READING.items() <= getenv().items()
    try:
        with nullcontext() if is_strict else rasterio.Env(**STRICT_READING):
            yield
    except GDAL_ERRORS as error:
        raise unreadable(path, error) from None


def unreadable(path: str, error: BaseException) -> InputError:
    """The error that says why a file could not be opened or decoded, and what to do."""
    cause = str(root_cause(error)).strip().rstrip(".")
    if "Unsupported codec" in cause:
        return InputError(
            f"{path} is in version 3 of Zarr, which GDAL {rasterio.__gdal_version__} cannot read "
            f"({cause}). Save it with to_zarr(..., zarr_format=2), or as netCDF."
        )
    if frame_at(path) is not None:
        return InputError(f"{path} holds no pixels. Give a raster here.")
    if is_remote(path):
        return InputError(f"{path} cannot be read ({cause}). Check the address.")
    if not Path(path).exists():
        return InputError(f"{path} does not exist. Check the path.")
    if Path(path).is_file() and not Path(path).stat().st_size:
        return InputError(f"{path} is empty. Copy or export it again.")
    if Path(path).suffix.lower() in _VECTOR_SUFFIXES:
        return InputError(
            f"{path} holds no pixels that can be read. Give a raster here: points and polygons go "
            "with --labels or --aoi."
        )
    return InputError(
        f"{path} cannot be read as an image ({cause}). If it is damaged or cut short, copy or "
        "export it again."
    )


def check_photo_size(path: str, width: int, height: int) -> None:
    """Refuse an image that is too large to be decoded whole."""
    if width * height > MAX_IMAGE_PIXELS:
        raise InputError(f"{path} {_too_many_pixels(width, height)}")


def files_of(dataset: DatasetReader) -> list[str]:
    """The names of a dataset's file, its sidecars and, to any depth, the sources of a VRT."""
    found = list(dataset.files)
    seen = {Path(dataset.name).resolve()}
    for name in found:  # grows as nested VRTs are opened
        is_nested = name.lower().endswith(".vrt") and not is_remote(name)
        if is_nested and Path(name).resolve() not in seen:
            seen.add(Path(name).resolve())
            with _open_local(name) as nested:
                found.extend(nested.files)
    return list(dict.fromkeys(found))


def block_height(dataset: DatasetReader) -> int:
    """The number of rows in a block of a tiled file, or 1 for a file in strips."""
    if dataset.driver == "VRT":
        return block_shape(dataset)[0]
    height, width = dataset.block_shapes[0]
    return height if width < dataset.width else 1


def block_shape(dataset: DatasetReader) -> tuple[int, int]:
    """The rows and columns of a file's blocks, or of an array's chunks.

    A VRT does not tell the blocks of its sources, so it gets a multiple of the usual sides.
    """
    is_unknown = dataset.driver == "VRT" and not stand_in_at(dataset.name)
    return (_USUAL_BLOCK, _USUAL_BLOCK) if is_unknown else dataset.block_shapes[0]


def resists_windows(dataset: DatasetReader) -> bool:
    """Whether reading in windows would decode the file many times over.

    That is so if it is too large for GDAL's cache, and is in compressed strips or huge blocks.
    """
    total = dataset.width * dataset.height * dataset.count * _value_bytes(dataset)
    if total <= _KEPT_WHOLE_BYTES or stand_in_at(dataset.name):  # an array keeps its own chunks
        return False
    in_rows = dataset.block_shapes[0][1] >= dataset.width
    compressed = dataset.compression is not None or dataset.driver in _PHOTO_DRIVERS
    return (in_rows and compressed) or _block_bytes(dataset) > _LARGE_BLOCK_BYTES


def tiled_copy(dataset: DatasetReader) -> DatasetReader:
    """Decode a raster once, into a scratch file whose windows are cheap."""
    handle, scratch = tempfile.mkstemp(prefix="rarescene-", suffix=".tif")
    os.close(handle)
    layout = {"tiled": True, "compress": "zstd", "zstd_level": 1, "bigtiff": "if_safer"}

    def decode(source: DatasetReader) -> None:
        with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True, GDAL_PAM_ENABLED=False):
            rasterio.shutil.copy(source, scratch, driver="GTiff", **layout)

    try:
        with progress(f"Decoding {name_of(dataset.name)}", 1):
            with_retries(dataset, decode)
        return open_dataset(scratch)
    except GDAL_ERRORS as error:
        raise InputError(
            f"{dataset.name} could not be decoded into {Path(scratch).parent} ({error}). Copy it "
            "again if it is damaged, or point TMPDIR to a disk with more room."
        ) from None
    finally:
        # An open file lives on without a name, so even a killed run leaves nothing behind.
        try:
            Path(scratch).unlink(missing_ok=True)
        except PermissionError:  # Windows
            atexit.register(_remove, Path(scratch))


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _why_unusable(dataset: DatasetReader) -> str | None:
    """Why a dataset cannot be used, as the rest of a sentence that starts with its path."""
    if not dataset.count:
        parts = ", ".join(dataset.subdatasets[:8]) or "none"
        return f"has no bands of its own. Give one of its subdatasets: {parts}."
    if dataset.count > MAX_BANDS:
        return (
            f"has {dataset.count:,} bands, and the limit is {MAX_BANDS:,}. "
            "Keep fewer with gdal_translate -b."
        )
    if any("complex" in dtype for dtype in dataset.dtypes):
        return "holds complex numbers. Convert them to amplitude or intensity first."
    is_photo = dataset.driver in _PHOTO_DRIVERS and dataset.transform.is_identity
    if is_photo and dataset.width * dataset.height > MAX_IMAGE_PIXELS:
        return _too_many_pixels(dataset.width, dataset.height)
    if _block_bytes(dataset) > _MAX_BLOCK_BYTES:
        return (
            f"is stored in blocks of {_block_bytes(dataset) / 1e9:.1f} GB, which can only be "
            "decoded whole. Rewrite it with gdal_translate -co TILED=YES."
        )
    return None


def _too_many_pixels(width: int, height: int) -> str:
    return (
        f"has {width:,} × {height:,} pixels, and the limit for one image is {MAX_IMAGE_PIXELS:,}. "
        "Shrink it, or convert it to a tiled GeoTIFF and use that as a raster."
    )


def _block_bytes(dataset: DatasetReader) -> int:
    return math.prod(dataset.block_shapes[0]) * dataset.count * _value_bytes(dataset)


def _value_bytes(dataset: DatasetReader) -> int:
    return np.dtype(dataset.dtypes[0]).itemsize
