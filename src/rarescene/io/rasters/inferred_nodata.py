"""What is inferred, beyond a file's header, about its missing pixels."""

from collections.abc import Sequence

import numpy as np
from rasterio.windows import Window

from rarescene.io.nodata import SENTINELS, is_sentinel
from rarescene.io.rasters.band_group import BandGroup, StoredBands, pixel_centres
from rarescene.io.rasters.fill import Fill
from rarescene.io.rasters.true_zeros import TrueZeros
from rarescene.notices import warning


class InferredNodata:
    """A file's undeclared fill and sentinels, and the zeros that are values though 0 is nodata."""

    def __init__(self, file: StoredBands) -> None:
        self.fill: Fill | None = None
        self.true_zeros: TrueZeros | None = None
        self._file = file
        self._sentinels: dict[tuple[int, float], bool] = {}  # by band and value, once met

    @property
    def notices(self) -> list[str]:
        """Sentences on the fill, and on the sentinels that have been met so far."""
        notices = [
            f"The value {value:g} is far from all others, so it marks missing pixels, although no "
            "nodata value says so. If it is real, give --nodata nan."
            for value in self._sentinels_met
        ]
        if self.fill and self.fill.is_certain:
            notices.append(
                f"An area of {self.fill.value:g} in every band reaches the raster's edge. It is "
                "undeclared fill, and so nodata. If it is real ground, give --nodata nan."
            )
        elif self.fill:
            value = f"{self.fill.value:g}"
            notices.append(
                warning(
                    f"An area of {value} reaches the raster's edge, and is kept as ground, such as "
                    f"sea. If it is fill, give --nodata {value}; if not, --nodata nan."
                )
            )
        return notices

    @property
    def descriptions(self) -> list[str]:
        """As `notices`, in a few words each."""
        fill = [f"fill {self.fill.value:g}"] if self.fill and self.fill.is_certain else []
        return fill + [f"value {value:g}" for value in self._sentinels_met]

    def in_fill(self, window: Window, shape: tuple[int, int]) -> np.ndarray | bool:
        """The mask of the fill in a window of the file that is read in this shape."""
        if not self.fill or not self.fill.is_certain:
            return False
        window = self.fill.group.window_of(self._file, window)
        return self.fill.area.take(*pixel_centres(window, shape))

    def gaps_of_zeros(self, stored: np.ndarray, window: Window) -> np.ndarray:
        """Which pixels of a window's (bands, height, width) have a 0 that is no value."""
        assert self.true_zeros is not None
        group, is_zero = self.true_zeros.group, stored == 0
        doubtful = zeros = is_zero.any(axis=0)
        if zeros.any() and len(stored) == len(group):
            doubtful = zeros & ~is_zero.all(axis=0)
        if not doubtful.any():
            return zeros
        in_group = group.window_of(self._file, window)
        if zeros.shape == (window.height, window.width):
            return zeros & ~self.true_zeros.among(doubtful, in_group)
        return zeros & ~self.true_zeros.in_overview(in_group, zeros.shape)

    def mark_sentinels(
        self, numbers: Sequence[int], stored: np.ndarray, missing: np.ndarray
    ) -> None:
        """Add to `missing` the pixels at which one of these bands has a sentinel."""
        if stored.dtype.kind == "u" or stored.itemsize == 1:
            return
        low = (np.fmin.reduce(stored) <= max(SENTINELS)) & ~missing
        if not low.any():
            return
        for number, band in zip(numbers, stored, strict=True):
            for value in np.intersect1d(band[low], SENTINELS).tolist():
                if (number, value) not in self._sentinels:
                    sample = BandGroup([(self._file, number)]).sample
                    self._sentinels[number, value] = is_sentinel(value, sample)
                if self._sentinels[number, value]:
                    missing |= band == value

    @property
    def _sentinels_met(self) -> list[float]:
        return sorted({value for (_, value), marks in self._sentinels.items() if marks})
