"""How a band's stored numbers stand for values: by a scale, an offset and a nodata value."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rasterio.io import DatasetReader

_FLOAT32_DIGITS = 6  # a decimal of this many digits survives a round trip through float32


@dataclass(frozen=True)
class BandStorage:
    """A band's value is its stored number × `scale` + `offset`, unless that number is `nodata`."""

    scale: float = 1.0
    offset: float = 0.0
    nodata: float | None = None

    @property
    def is_scaled(self) -> bool:
        """Whether values differ from the stored numbers."""
        return (self.scale, self.offset) != (1, 0)

    @property
    def gives_values(self) -> bool:
        """Whether the scale and offset leave anything of the stored numbers."""
        return bool(self.scale) and math.isfinite(self.scale + self.offset)

    def describe(self) -> str:
        """The conversion, such as "× 0.0001 − 0.1"."""
        scale = np.format_float_positional(self.scale, 8, fractional=False, trim="-")
        offset = f"{'−' if self.offset < 0 else '+'} {abs(self.offset):.8g}"
        return f"× {scale} {offset}" if self.offset else f"× {scale}"


def declared_storage(dataset: DatasetReader) -> list[BandStorage]:
    """What a file declares for each of its bands."""
    declared = zip(dataset.scales, dataset.offsets, dataset.nodatavals, strict=True)
    return [
        BandStorage(_as_decimal(scale), _as_decimal(offset), nodata)
        for scale, offset, nodata in declared
    ]


def to_values(stored: np.ndarray, storage: Sequence[BandStorage]) -> np.ndarray:
    """Apply each band's scale and offset to (bands, height, width), giving float32.

    Without either, `stored` itself is returned. The arithmetic is in float64 and rounded once, so
    that a value is the same float32 whichever way it was stored.
    """
    if not any(band.is_scaled for band in storage):
        return stored
    values = np.empty(stored.shape, np.float32)
    with np.errstate(over="ignore", invalid="ignore"):  # nodata values near the largest float
        for numbers, band, out in zip(stored, storage, values, strict=True):
            # An offset is mostly a whole number of steps. Adding those first keeps 0 exactly 0.
            steps = round(band.offset / band.scale, 9)
            shifted = np.add(numbers, steps, dtype=np.float64) if steps else numbers
            np.multiply(shifted, band.scale, out=out, dtype=np.float64, casting="same_kind")
    return values


def _as_decimal(number: float) -> float:
    """Restore a short decimal that was stored as float32, as netCDF stores 0.0001."""
    short = float(f"{number:.{_FLOAT32_DIGITS}g}")
    with np.errstate(over="ignore"):
        return short if float(np.float32(short)) == number else number
