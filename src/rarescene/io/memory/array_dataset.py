"""Arrays as a rasterio dataset. GDAL serves its header, and xarray its pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import rasterio
from rasterio._path import _UnparsedPath
from rasterio.enums import MaskFlags
from rasterio.io import DatasetReader, MemoryFile
from rasterio.windows import Window

from rarescene.io.memory.chunks import ChunkedArray, Step
from rarescene.io.memory.stand_ins import StandIn
from rarescene.io.memory.stored_numbers import StoredNumbers, stale_encoding_error
from rarescene.io.remote.dataset import no_georeferencing_warning

_EPSILON = 1e-10  # that GDAL adds to a pixel's centre before it rounds down


@dataclass(frozen=True)
class ArrayBand:
    """Where a band's values are."""

    pixels: ChunkedArray
    step: Step
    numbers: StoredNumbers


@dataclass(frozen=True)
class ArrayRaster:
    """A raster in memory."""

    header: bytes  # a VRT without sources
    bands: Sequence[ArrayBand]
    axes: dict[Any, np.ndarray]  # any coordinates along y and x, by name, in the user's order


class ArrayDataset(DatasetReader):
    """The open raster of a stand-in."""

    def __init__(self, stand_in: StandIn) -> None:
        self._stand_in, self._bands = stand_in, stand_in.raster.bands
        self._header = MemoryFile(stand_in.raster.header, ext=".vrt")
        with rasterio.Env(), no_georeferencing_warning():
            super().__init__(_UnparsedPath(self._header.name))

    @property
    def name(self) -> str:
        """The stand-in's path."""
        return self._stand_in.path

    @property
    def files(self) -> list[str]:
        """None, so nothing tells when the pixels change."""
        return []

    @property
    def block_shapes(self) -> list[tuple[int, int]]:
        """The rows and columns of each band's chunks."""
        return [band.pixels.chunk_shape for band in self._bands]

    @property
    def mask_flag_enums(self) -> tuple[list[MaskFlags], ...]:
        """As rasterio's. A band with a mask of its own has no flags."""
        pairs = zip(self._bands, super().mask_flag_enums, strict=True)
        return tuple([] if band.numbers.has_mask_band else flags for band, flags in pairs)

    def read(
        self,
        indexes: Any = None,
        *,
        window: Window | None = None,
        out_shape: Any = None,
        masked: bool = False,
    ) -> np.ndarray:
        """As rasterio's, by the nearest neighbour."""
        values = self._read(indexes, window, out_shape, masks=False)
        if masked:
            return np.ma.array(values, mask=self._read(indexes, window, out_shape, masks=True) == 0)
        return values

    def read_masks(
        self, indexes: Any = None, *, window: Window | None = None, out_shape: Any = None
    ) -> np.ndarray:
        """As rasterio's: 0 for a missing pixel, and 255 for any other."""
        return self._read(indexes, window, out_shape, masks=True)

    def close(self) -> None:
        super().close()
        self._header.close()

    def _read(self, indexes: Any, window: Window | None, shape: Any, masks: bool) -> np.ndarray:
        numbers = np.ravel(self.indexes if indexes is None else indexes).tolist()
        window = window or Window(0, 0, self.width, self.height)
        height, width = shape[-2:] if shape else (round(window.height), round(window.width))
        rows = _centres(window.row_off, window.height, height, self.height)
        columns = _centres(window.col_off, window.width, width, self.width)
        parts = []
        chosen = (self._bands[number - 1] for number in numbers)
        for (pixels, stored), bands in groupby(chosen, lambda band: (band.pixels, band.numbers)):
            down = pixels.within_lattice(rows, -2) if height < window.height else rows
            across = pixels.within_lattice(columns, -1) if width < window.width else columns
            values = pixels.read([band.step for band in bands], down, across)
            if (part := stored.of(values)) is None:
                raise stale_encoding_error(self.name)
            if masks:
                missing = np.isnan(values) | (part == stored.nodata)
                part = np.where(missing, np.uint8(0), np.uint8(255))
            parts.append(part)
        whole = np.concatenate(parts) if len(parts) > 1 else parts[0]
        return whole[0] if isinstance(indexes, int | np.integer) else whole


def _centres(start: float, length: float, count: int, size: int) -> np.ndarray:
    """The pixels under the centres of `count` equal parts of a window's side."""
    centres = start + (np.arange(count) + 0.5) * (length / max(count, 1)) + _EPSILON
    return centres.astype(int).clip(0, size - 1)
