"""The values that a band can hold, judged from what it measures and from its usual range."""

import math

from rarescene.imagery import Band, Imagery

_COLOURS = {"blue", "green", "red", "rededge", "rededge071", "nir", "nir08", "swir16", "swir22"}
# How many times its usual size a value may be. Ships in radar and lights at night reach thousands.
_REACH_OF_ANY, _REACH_OF_LIGHT = 10_000, 50
_LOW_FILLS, _HIGH_FILL = (-999, -9999), 65_535


def is_light(band: Band) -> bool:
    """Whether a band is known to measure light."""
    return bool(band.wavelength_nm) or band.common_name in _COLOURS


def is_signed(imagery: Imagery, at: int) -> bool:
    """Whether a band that does not measure light has negative values."""
    return imagery.scaling.is_signed(at) and not is_light(imagery.bands[at])


def possible_range(imagery: Imagery, at: int) -> tuple[float, float]:
    """The values beyond which a band holds no measurement: those that are absurdly large for it,
    and the usual fill values if they lie well outside its range."""
    band, scaling = imagery.bands[at], imagery.scaling
    low, high = scaling.low[at], scaling.high[at]
    size = max(abs(low), abs(high)) or 1
    reach = _REACH_OF_ANY
    if is_light(band):
        # Over the sea a band may be nearly black, and yet show clouds and fire.
        lights = zip(imagery.bands, scaling.high, strict=True)
        size, reach = max(size, *(top for each, top in lights if is_light(each))), _REACH_OF_LIGHT
    lowest = -size * (reach if is_signed(imagery, at) else _REACH_OF_LIGHT)
    highest = size * reach
    span = high - low
    for fill in (*_LOW_FILLS, _HIGH_FILL):
        value = (fill - math.copysign(0.5, fill)) * band.scale + band.offset
        if value < low - span:
            lowest = max(lowest, value)
        elif value > high + span and fill > 0:
            highest = min(highest, value)
    return lowest, highest
