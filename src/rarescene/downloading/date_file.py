"""Writing the GeoTIFF of one date, whole or not at all."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import rasterio
from rasterio.enums import ColorInterp
from rasterio.io import DatasetWriter
from rasterio.windows import Window

from rarescene.downloading.layout import BLOCK
from rarescene.errors import OutputError
from rarescene.io.bands.names import RGB
from rarescene.io.grid import Grid
from rarescene.io.output_files import checksums
from rarescene.io.output_files.drafts import WriteError
from rarescene.io.output_files.geotiff import as_write_errors
from rarescene.io.products.product import ProductBand
from rarescene.outputs import new_files

# One scale for every provider, so that scenes with different offsets can share a file.
_SCALE, _NODATA, _HIGHEST = 0.0001, -32768, 32767

Block = tuple[int, Window, np.ndarray]  # a band's number, a window, and its values or NaN


def stored_type(bands: Iterable[ProductBand]) -> np.dtype:
    """Scaled integers if all bands are reflectance, and otherwise floats."""
    is_reflectance = all("reflectance" in (band.units or "") for band in bands)
    return np.dtype("int16" if is_reflectance else "float32")


def write_date(
    path: Path,
    grid: Grid,
    bands: Mapping[str, ProductBand],
    tags: Mapping[str, str],
    blocks: Iterable[Block],
) -> None:
    """Write a draft with these bands, by their names, check it, and move it to `path`."""
    written = {}
    with new_files([path], overwrite=True) as (draft,):
        try:
            with as_write_errors(), rasterio.Env():
                with _create(draft, grid, len(bands), stored_type(bands.values())) as file:
                    _describe(file, list(bands), list(bands.values()))
                    file.update_tags(**tags, **{checksums.KEY: checksums.BLANK})
                    for number, window, values in blocks:
                        stored = _scaled(values) if file.dtypes[0] == "int16" else values
                        file.write(stored, number, window=window)
                        written[number, window] = _checksum(stored)
                # On a full disk GDAL may only log a failed write, and read lost blocks as nodata.
                with rasterio.open(draft) as file:
                    for (number, window), checksum in written.items():
                        if _checksum(file.read(number, window=window)) != checksum:
                            raise WriteError("the file does not read back as written")
        except WriteError as error:
            raise OutputError(
                f"Cannot write {path} ({error}). Make room on the disk, and run the same command "
                "again."
            ) from None
        checksums.fill_in(draft)


def _scaled(values: np.ndarray) -> np.ndarray:
    numbers = np.rint(values / _SCALE).clip(-_HIGHEST, _HIGHEST)
    return np.nan_to_num(numbers, nan=_NODATA).astype(np.int16)


def _checksum(stored: np.ndarray) -> int:
    return zlib.crc32(np.nan_to_num(stored, nan=_NODATA).tobytes())


def _create(path: Path, grid: Grid, count: int, dtype: np.dtype) -> DatasetWriter:
    is_scaled = dtype.kind == "i"
    file = rasterio.open(
        path,
        "w",
        driver="GTiff",
        width=grid.width,
        height=grid.height,
        count=count,
        dtype=dtype,
        nodata=_NODATA if is_scaled else np.nan,
        crs=grid.crs,
        transform=grid.transform,
        interleave="band",
        tiled=True,
        blockxsize=BLOCK,
        blockysize=BLOCK,
        compress="deflate",
        predictor=2 if is_scaled else 3,
        sparse_ok=True,
        bigtiff="IF_SAFER",
    )
    file.scales = [_SCALE if is_scaled else 1] * count
    return file


def _describe(file: DatasetWriter, names: Sequence[str], bands: Sequence[ProductBand]) -> None:
    file.descriptions = names
    file.units = [band.units or "" for band in bands]
    # From these a GIS shows natural colour.
    file.colorinterp = [ColorInterp[n] if n in RGB else ColorInterp.undefined for n in names]
    for number, band in enumerate(bands, 1):
        if band.wavelength_nm:
            file.update_tags(number, wavelength=band.wavelength_nm, wavelength_units="nm")
