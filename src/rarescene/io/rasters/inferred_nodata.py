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
    """A file's undeclared fill and sentinels, and the zeros that are values though 0 is nodata.

    Unless it `masks_fill`, fill is only warned of: models of formats 1 and 2 were trained with it.
    """

    def __init__(self, file: StoredBands, masks_fill: bool) -> None:
        self.fills: list[Fill] = []
        self.true_zeros: TrueZeros | None = None
        self._file, self._masks_fill = file, masks_fill
        self._sentinels: dict[tuple[int, float], bool] = {}  # by band and value, once met

    @property
    def notices(self) -> list[str]:
        """Sentences on the fill, and on the sentinels that have been met so far."""
        notices = [
            f"The value {value:g} is far from all others, so it marks missing pixels, although no "
            "nodata value says so. If it is real, give --nodata nan."
            for value in self._sentinels_met
        ]
        return notices + [self._notice(fill) for fill in self.fills]

    @property
    def descriptions(self) -> list[str]:
        """As `notices`, in a few words each."""
        fills = [f"fill {_in_digits(fill.value)}" for fill in self._masked_fills]
        return fills + [f"value {value:g}" for value in self._sentinels_met]

    def mark_fill(self, window: Window, missing: np.ndarray) -> None:
        """Add the fill to `missing`, the mask of a window of the file."""
        for fill in self._masked_fills:
            in_group = fill.group.window_of(self._file, window)
            missing |= fill.area.take(*pixel_centres(in_group, missing.shape))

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

    @property
    def _masked_fills(self) -> list[Fill]:
        return [fill for fill in self.fills if fill.is_certain and self._masks_fill]

    def _notice(self, fill: Fill) -> str:
        value = _in_digits(fill.value)
        if not fill.is_certain:
            return warning(
                f"An area of {value} reaches the raster's edge, and is kept as ground, such as "
                f"sea. If it is fill, give --nodata {value}; if not, --nodata nan."
            )
        found = f"An area of {value} in every band reaches the raster's edge. It is undeclared fill"
        if self._masks_fill:
            return f"{found}, and so nodata. If it is real ground, give --nodata nan."
        return warning(
            f"{found}, which this model of an earlier version takes for ground. Give --nodata "
            f"{value}, or train it again."
        )


def _in_digits(value: float) -> str:
    """A stored number as a user would type it for --nodata."""
    return f"{value:.0f}" if value == round(value) else f"{value:g}"
