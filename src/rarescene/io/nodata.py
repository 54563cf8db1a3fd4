"""Finding the missing pixels of a file, from nodata values and from alpha bands."""

from collections.abc import Sequence

import numpy as np

# No sensor measures this much. It also catches the largest float as an undeclared nodata value.
IMPOSSIBLE_VALUE = 1e30
_NEARLY_WHITE = 0.8
# Numbers that programs write for "no value", often without declaring them.
SENTINELS = (-999, -9999, -28672, -32767, -32768, -99999, -999999, -2147483648)


def alpha_is_mask(alpha: np.ndarray, others: np.ndarray) -> bool | None:
    """Whether a band that is tagged alpha is a mask. GDAL gives that tag to any fourth 8-bit band.

    `others` has the same pixels of the other bands. Returns None if these pixels cannot tell: an
    infrared band, too, is blank or saturated where the other bands are.
    """
    visible = alpha[alpha > 0]
    if not visible.size:
        return None
    opaque = visible.max()
    if (opaque != 1 and opaque < 255) or np.mean(visible == opaque) < 0.5:
        return False
    nearly_white = opaque == 255 and _NEARLY_WHITE * 255 < others.mean() <= 255
    return None if nearly_white else True


def missing_pixels(
    values: np.ndarray, nodata: Sequence[Sequence[float]], photo: bool
) -> np.ndarray:
    """Mask (height, width) of the missing pixels in stored (bands, height, width) values.

    `nodata` has each band's nodata values. In an 8-bit colour `photo` such a value is also a
    colour's darkest or brightest, so a pixel is missing only if every band has it. In other
    imagery, one band with its nodata value is enough.
    """
    missing = np.full(values.shape[1:], photo and all(nodata))
    for band, band_nodata in zip(values, nodata, strict=True):
        if band_nodata and photo:
            missing &= _equals_any(band, band_nodata)
        elif band_nodata:
            missing |= _equals_any(band, band_nodata)
    if values.dtype.kind == "f":
        missing |= ~(np.abs(values) < np.float32(IMPOSSIBLE_VALUE)).all(axis=0)
    return missing


def is_sentinel(value: float, sample: np.ndarray) -> bool:
    """Whether one of `SENTINELS` is no measurement, as a band's `sample` has nothing near it.

    Depths of the sea, for instance, do pass through -999.
    """
    others = sample[~np.isin(sample, SENTINELS)]
    near = np.count_nonzero((others < value / 2) & (others > -IMPOSSIBLE_VALUE))
    return bool(near <= others.size // 1000)


def _equals_any(band: np.ndarray, nodata: Sequence[float]) -> np.ndarray:
    flags = np.zeros(band.shape, bool)
    for value in (float(value) for value in nodata if abs(value) < IMPOSSIBLE_VALUE):
        # Compared in the band's own type: a float would have small integers widened first.
        narrow = band.dtype.kind != "f" and band.itemsize < 8 and value.is_integer()
        flags |= band == (int(value) if narrow else value)
    return flags
