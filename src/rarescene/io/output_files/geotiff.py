"""Writing a Cloud Optimized GeoTIFF (COG) window by window, and verifying the finished file."""

import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.enums import Resampling
from rasterio.errors import NotGeoreferencedWarning
from rasterio.io import DatasetWriter
from rasterio.windows import Window

from rarescene.io.cell_grid import CellGrid
from rarescene.io.gdal import GDAL_ERRORS, cache_within
from rarescene.io.output_files import checksums
from rarescene.io.output_files.drafts import WriteError
from rarescene.palette import Colour
from rarescene.progress import progress
from rarescene.threads import ahead, thread_count

_DRAFT_TILE = 128
_TILE = 512
_FINISHING_CACHE = 2**26  # bytes; each tile is read once, and GDAL sizes its buffers by the cache
_MANY_BANDS = 16  # a COG's tile holds every band, so with more of them it is made smaller


@dataclass(frozen=True)
class BandProfile:
    """The band descriptions, data type and metadata of a raster that is to be written."""

    descriptions: tuple[str, ...]
    dtype: str
    nodata: float
    overviews: str  # GDAL's name of the resampling method for overviews
    colours: dict[int, Colour] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    overview_step: int = 2  # how many times narrower each overview is than the one before


class CogWriter:
    """Writes one COG. GDAL can only copy a whole raster to one, so cells go to a scratch file."""

    def __init__(self, path: Path, grid: CellGrid, profile: BandProfile) -> None:
        self.path, self.profile = path, profile
        self._scratch = path.with_suffix(".scratch")
        self._checksum = 0
        self._file = _create(
            self._scratch, grid, profile.dtype, len(profile.descriptions), profile.nodata
        )
        with as_write_errors():
            self._file.descriptions = profile.descriptions
            self._file.update_tags(**profile.tags, **{checksums.KEY: checksums.BLANK})
            if profile.colours:
                self._file.write_colormap(1, profile.colours)

    def write(self, window: Window, mask: np.ndarray, values: np.ndarray) -> None:
        """Put values, (n,) or (n, bands) in row-major order, in the cells where `mask` is true."""
        shape, dtype = (self._file.count, *mask.shape), self.profile.dtype
        if len(values) == mask.size:
            cells = np.ascontiguousarray(values.T, dtype).reshape(shape)
        else:
            cells = np.full(shape, self.profile.nodata, dtype)
            # Band by band, since NumPy is many times quicker with a mask as the only index.
            for band, band_values in zip(cells, np.atleast_2d(values.T), strict=True):
                band[mask] = band_values
        self._checksum += self._sum(cells)
        with as_write_errors():
            self._file.write(cells, window=window)

    def add_tags(self, tags: dict[str, str]) -> None:
        """Add dataset tags that are known only once the cells are."""
        with as_write_errors():
            self._file.update_tags(**tags)

    def close(self) -> None:
        """Close the scratch file."""
        _close(self._file)

    def finish(self) -> None:
        """Copy the scratch file to the COG, and verify the copy."""
        tile = _TILE if len(self.profile.descriptions) <= _MANY_BANDS else _DRAFT_TILE
        with as_write_errors():
            self._build_overviews(tile)
            self.close()
            rasterio.shutil.copy(
                self._scratch,
                self.path,
                driver="COG",
                compress="DEFLATE",
                level=1,  # higher levels, or a predictor, cost far more time than they save space
                blocksize=tile,
                overviews="FORCE_USE_EXISTING",
                bigtiff="IF_SAFER",
                num_threads=thread_count(),
            )
            self._check()
        checksums.fill_in(self.path)
        self._scratch.unlink()

    def _build_overviews(self, tile: int) -> None:
        """Add ever smaller overviews to the scratch file, until one fits in a tile."""
        factors = [1]
        while max(self._file.shape) > factors[-1] * tile:
            factors.append(factors[-1] * self.profile.overview_step)
        if factors[1:]:
            self._file.build_overviews(factors[1:], Resampling[self.profile.overviews.lower()])

    def _check(self) -> None:
        """Read every tile back, and compare the checksum with that of the cells written.

        On a full disk GDAL may only log a failed write, and later read the lost tiles as nodata.
        """
        with rasterio.open(self.path) as file:
            levels = len(file.overviews(1))
            if (sum(map(self._sum, _tiles(file))) - self._checksum) % 2**64:
                raise WriteError("The file does not read back as written")
        for level in range(levels):
            with rasterio.open(self.path, overview_level=level) as overview:
                deque(_tiles(overview), maxlen=0)  # a damaged tile raises an error

    def _sum(self, cells: np.ndarray) -> int:
        """Return a checksum that ignores nodata and does not depend on the cells' order."""
        known = ~np.isnan(cells) if cells.dtype.kind == "f" else cells != self.profile.nodata
        bits = cells.view(f"u{cells.itemsize}")
        if (count := int(np.count_nonzero(known))) < known.size:
            bits = bits * known
        return int(bits.sum(dtype=np.uint64)) + count


@contextmanager
def finishing(rasters: Sequence[CogWriter]) -> Iterator[None]:
    """Finish COGs side by side, since GDAL shares out only the compression of a file among threads.

    The block runs once the first is complete, and leaving it waits for the others.
    """
    with (
        # Warning filters are shared by all threads, so they are set here.
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
        rasterio.Env(),  # or GDAL prints its complaints if the disk fills as the cache shrinks
        cache_within(_FINISHING_CACHE),
        progress("Compressing maps", len(rasters)) as advance,
        ahead(CogWriter.finish, rasters, min(thread_count(), len(rasters))) as finished,
    ):
        for index, _ in enumerate(finished):
            advance(1)
            if not index:
                yield


@contextmanager
def open_scratch(path: Path, grid: CellGrid, dtype: str, count: int = 1) -> Iterator[DatasetWriter]:
    """Yield a raster of zeros on the grid, open for writing and reading."""
    file = _create(path, grid, dtype, count, nodata=None)
    try:
        yield file
    finally:
        _close(file)


@contextmanager
def as_write_errors() -> Iterator[None]:
    """Within the block, raise GDAL's errors as WriteError."""
    try:
        yield
    except GDAL_ERRORS as error:
        raise WriteError(str(error.__cause__ or error)) from error


def _create(
    path: Path, grid: CellGrid, dtype: str, count: int, nodata: float | None
) -> DatasetWriter:
    """Create a sparse GeoTIFF. It is uncompressed, so that several windows can share a tile."""
    with (
        as_write_errors(),
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
    ):
        return rasterio.open(
            path,
            "w+",
            driver="GTiff",
            width=grid.columns,
            height=grid.rows,
            count=count,
            dtype=dtype,
            nodata=nodata,
            crs=grid.crs,
            transform=grid.transform,
            photometric="MINISBLACK",  # or three bands of bytes are colours, and a fourth is alpha
            interleave="band",
            tiled=True,
            blockxsize=_DRAFT_TILE,
            blockysize=_DRAFT_TILE,
            sparse_ok=True,
            bigtiff="IF_SAFER",
        )


def _tiles(file: rasterio.DatasetReader) -> Iterator[np.ndarray]:
    return (file.read(window=tile) for _, tile in file.block_windows(1))


def _close(file: DatasetWriter) -> None:
    with rasterio.Env():  # or GDAL prints its complaints about a file that is being given up
        file.close()
