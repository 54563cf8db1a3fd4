"""One raster file of a product, read with what the product's metadata says of it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from rasterio.windows import Window

from rarescene.imagery import Imagery
from rarescene.io.products.product import ProductBand
from rarescene.io.rasters.band_storage import to_values
from rarescene.io.rasters.raster_file import RasterFile
from rarescene.io.values.scales import LARGEST_FRACTION
from rarescene.urls import suffix_of

_PROBE = 64  # pixels a side
_SMALL_WINDOW = 160  # pixels a side: a block of a mosaic, with a margin for warping


class BandFile(RasterFile):
    """A file of a product. Its provider says what marks missing pixels, so nothing is inferred."""

    def __init__(self, path: str, nodata: float | None, like: Imagery | None) -> None:
        self._fill: float | None = None
        self._kept: dict[tuple[int, ...], np.ndarray] = {}
        self._kept_bytes = self._most_kept = 0
        super().__init__(path, nodata, like)
        self.palette = None

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_kept": {}, "_kept_bytes": 0}

    def store_as(self, band: ProductBand) -> None:
        """Take the product's scale and offset, unless the file was converted with them already."""
        if band.storage is None:
            return
        self._fill = band.storage.nodata
        is_reflectance = "reflectance" in (band.units or "")
        if band.storage.is_scaled and not (is_reflectance and self._holds_fractions(band.number)):
            declared = self.storage(band.number).nodata
            self.set_storage(band.number, replace(band.storage, nodata=declared))

    def keep_small_windows(self, most_bytes: int) -> None:
        """Keep the small windows that are read from JPEG 2000, up to a size in all.

        Training reads each chip several times, and each read would decode a whole block, which has
        a million pixels in Sentinel-2.
        """
        is_plain = not self._bands_with_masks and not self._alphas
        self._most_kept = most_bytes if suffix_of(self.path) == ".jp2" and is_plain else 0

    def nodata(self, number: int) -> list[float]:
        own = super().nodata(number)
        return own if self._fill is None or self._fill in own else [*own, self._fill]

    def may_have_true_zeros(self, number: int) -> bool:
        return False

    def read_masked(
        self, numbers: Sequence[int], window: Window, shape: tuple[int, int]
    ) -> tuple[np.ndarray, np.ndarray]:
        if not self._most_kept or max(window.height, window.width) > _SMALL_WINDOW:
            return super().read_masked(numbers, window, shape)
        key = (*window.flatten(), *shape, *numbers)
        if (stored := self._kept.get(key)) is None:
            stored = self.read_stored(numbers, window, shape)
            if self._kept_bytes < self._most_kept:
                self._kept[key] = stored
                self._kept_bytes += stored.nbytes
        missing = self._missing_by_value(numbers, stored, window)
        return to_values(stored, [self.storage(number) for number in numbers]), missing

    def close(self) -> None:
        super().close()
        self._kept, self._kept_bytes = {}, 0

    def _holds_fractions(self, number: int) -> bool:
        if "float" not in self.stored_dtype(number):
            return False
        shape = min(self.height, _PROBE), min(self.width, _PROBE)
        values = self.read_stored([number], Window(0, 0, self.width, self.height), shape)
        values = values[np.isfinite(values) & ~np.isin(values, self.nodata(number))]
        return bool(values.size and np.abs(values).max() < LARGEST_FRACTION)
