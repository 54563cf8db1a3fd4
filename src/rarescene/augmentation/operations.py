"""The operations that turn a chip into an altered copy, applied to a batch at once.

Mirror, rotate, crop, colour shift, gamma and resize are those of "Improving remote sensing scene
classification with data augmentation techniques to mitigate class imbalance". Seasonal shift, haze
and band dropout are added, as are the zoom, shifts and scale that the genetic search tunes. All of
these are off by default.
"""

import hashlib
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field, model_validator

from rarescene.augmentation.hsv import hsv_to_rgb, rgb_to_hsv
from rarescene.augmentation.warping import nearest, warp
from rarescene.imagery import Imagery
from rarescene.method import Settings

# Chips are altered a few at a time, so that the arrays of each step stay in a core's cache.
_PIXELS_PER_STEP = 2**15

Share = Annotated[float, Field(ge=0, le=1)]
Reach = Annotated[float, Field(ge=0, le=0.5)]
Exponent = Annotated[float, Field(ge=0.1, le=10)]


class Operations(Settings):
    """How far each operation may go. Every copy draws its own amounts, uniformly."""

    mirror: Share = 0.5  # the probability of swapping left and right
    rotate: float = Field(default=180, ge=0, le=180)  # degrees either way
    crop: float = Field(default=0.7, ge=0.1, le=1)  # the least share of the side that is kept
    hue: float = Field(default=10, ge=0, le=180)  # degrees either way
    saturation: Share = 0.1  # a share either way, as are the next two
    value: Share = 0.1
    gain: Share = 0.1  # of each band that is not red, green or blue
    gamma: tuple[Exponent, Exponent] = (0.5, 2.0)
    season: Share = 0.0  # at 1, green cover goes from fully brown to twice as green
    haze: Share = 0.0  # the greatest opacity of a white veil
    band_dropout: float = Field(default=0.0, ge=0, lt=1)  # the probability for each band
    zoom: Reach = 0.0  # a share either way, as are the next three
    width_shift: Reach = 0.0  # of the side
    height_shift: Reach = 0.0
    scale: Reach = 0.0  # one factor on the values of all bands
    # The probability that a copy gets the operation at all.
    rotate_chance: Share = 1.0
    zoom_chance: Share = 1.0
    width_shift_chance: Share = 1.0
    height_shift_chance: Share = 1.0
    scale_chance: Share = 1.0

    @model_validator(mode="after")
    def _order_gamma(self) -> "Operations":
        if self.gamma[0] > self.gamma[1]:
            raise ValueError("gamma is the least and the greatest exponent, such as [0.5, 2]")
        return self


class _RandomAmounts:
    """Random amounts for a batch. A copy's amounts follow from its seed and the operation's name
    alone, so they do not depend on the batch or on which other operations are on."""

    def __init__(self, seeds: Sequence[str]) -> None:
        self.seeds = seeds

    def uniform(self, name: str, low: float, high: float, count: int = 1) -> np.ndarray:
        """(copies, count) values from `low` to `high`, for the operation of this name."""
        streams = (hashlib.shake_128(f"{seed} {name}".encode()) for seed in self.seeds)
        bits = np.frombuffer(b"".join(stream.digest(4 * count) for stream in streams), "<u4")
        return low + (high - low) * bits.reshape(-1, count) / 2**32

    def around(self, name: str, centre: float, reach: float, count: int = 1) -> np.ndarray:
        """(copies, count, 1, 1) values within `reach` of `centre`, to combine with pixels."""
        return _per_plane(self.uniform(name, centre - reach, centre + reach, count))

    def sometimes(self, name: str, reach: float, chance: float) -> np.ndarray:
        """(copies, 1): within ±reach with this probability, and otherwise 0."""
        return self.uniform(name, -reach, reach) * (self.uniform(f"{name} at all", 0, 1) < chance)


def has_colour(imagery: Imagery) -> bool:
    """Whether three different bands serve as red, green and blue."""
    return len(set(imagery.rgb)) == 3


def transform(
    chips: np.ndarray, imagery: Imagery, operations: Operations, seeds: Sequence[str]
) -> np.ndarray:
    """A copy of each chip, in the imagery's own units and within what its data type can hold."""
    copies = np.empty(chips.shape, np.float32)
    step = max(1, _PIXELS_PER_STEP // imagery.chip_size**2)
    for start in range(0, len(chips), step):
        rows = slice(start, start + step)
        copies[rows] = _transform(chips[rows], imagery, operations, _RandomAmounts(seeds[rows]))
    return copies


def _transform(
    chips: np.ndarray, imagery: Imagery, operations: Operations, random: _RandomAmounts
) -> np.ndarray:
    positions = _sampling_grid(operations, random, imagery)
    unit, missing = warp(imagery.scaling.to_unit(chips), *positions)
    if operations.scale:
        unit *= 1 + _per_plane(random.sometimes("scale", operations.scale, operations.scale_chance))
    unit = _shift_colours(unit, imagery, operations, random)
    unit = _apply_gamma(unit, operations, random)
    if operations.season and has_colour(imagery):
        _shift_season(unit, imagery, random.around("season", 0, operations.season))
    if operations.haze:
        unit = unit + (1 - unit) * _per_plane(random.uniform("haze", 0, operations.haze))
    if operations.band_dropout:
        unit = _drop_bands(unit, imagery, operations.band_dropout, random)

    copies = imagery.scaling.from_unit(unit)
    if np.issubdtype(imagery.dtype, np.integer):
        limits = np.iinfo(imagery.dtype)
        copies = np.rint(copies).clip(limits.min, limits.max)
    if codes := [at for at, band in enumerate(imagery.bands) if band.categories is not None]:
        copies[:, codes] = nearest(chips[:, codes], *positions)
    return np.where(missing, np.float32("nan"), copies) if missing.any() else copies


def _per_plane(amounts: np.ndarray) -> np.ndarray:
    return amounts.astype(np.float32)[:, :, None, None]


def _sampling_grid(
    operations: Operations, random: _RandomAmounts, imagery: Imagery
) -> tuple[np.ndarray, np.ndarray]:
    """Mirror, rotation, crops, zoom, shifts and resize as one warp, so pixels are blended once.

    Gives the row and the column at which each pixel is read, as (copies, size, size) each.
    """
    flip = np.where(random.uniform("mirror", 0, 1) < operations.mirror, -1, 1)
    angle = np.radians(random.sometimes("rotate", operations.rotate, operations.rotate_chance))
    cos, sin = np.cos(angle), np.sin(angle)
    inscribed = 1 / (abs(cos) + abs(sin))  # the largest upright square inside the turned chip
    kept = random.uniform("crop", operations.crop, 1)
    movable = imagery.unit == "scene"  # a labelled pixel has to stay in the centre
    centre = random.uniform("place", -1, 1, 2) * (1 - kept) * movable
    shown = kept / (1 + random.sometimes("zoom", operations.zoom, operations.zoom_chance))
    shifts = [
        random.sometimes("width_shift", operations.width_shift, operations.width_shift_chance),
        random.sometimes("height_shift", operations.height_shift, operations.height_shift_chance),
    ]
    centre += 2 * shown * np.hstack(shifts) * movable

    size = imagery.chip_size
    middle = (size - 1) / 2
    # Offsets from the chip's middle in pixels, before they are turned.
    line = middle * (centre[:, :, None] + shown[:, :, None] * np.linspace(-1, 1, size))

    def position(per_column: np.ndarray, per_row: np.ndarray) -> np.ndarray:
        across = (middle + inscribed * per_column * line[:, 0]).astype(np.float32)
        down = (inscribed * per_row * line[:, 1]).astype(np.float32)
        return across[:, None, :] + down[:, :, None]

    return position(sin, cos), position(flip * cos, -flip * sin)


def _shift_colours(
    unit: np.ndarray, imagery: Imagery, operations: Operations, random: _RandomAmounts
) -> np.ndarray:
    shifted = unit * random.around("gain", 1, operations.gain, len(imagery.bands))
    if not has_colour(imagery):
        return shifted
    colours = unit[:, list(imagery.rgb)]
    # Scaled values may lie outside 0..1. HSV is defined above 1; what is below 0 is set aside.
    hue, saturation, value = rgb_to_hsv(np.maximum(colours, 0))
    hue += random.around("hue", 0, operations.hue / 60)
    saturation = np.minimum(saturation * random.around("saturation", 1, operations.saturation), 1)
    value *= random.around("value", 1, operations.value)
    shifted[:, list(imagery.rgb)] = hsv_to_rgb(hue, saturation, value) + np.minimum(colours, 0)
    return shifted


def _apply_gamma(unit: np.ndarray, operations: Operations, random: _RandomAmounts) -> np.ndarray:
    """Gamma correction. The exponent is drawn on a log scale, so that 0.5 to 2 brightens as often
    as it darkens. Values outside 0..1 stay as they are, which keeps the curve continuous."""
    low, high = np.log(operations.gamma)
    exponent = _per_plane(np.exp(random.uniform("gamma", low, high)))
    inside = unit.clip(1e-12, 1)
    return np.exp(np.log(inside) * exponent) + (unit - inside)


def _shift_season(unit: np.ndarray, imagery: Imagery, dryness: np.ndarray) -> None:
    """Move the excess green of each pixel into red, or add to it. Grey and blue are untouched."""
    red, green, blue = (unit[:, band : band + 1] for band in imagery.rgb)
    moved = np.maximum(green - (red + blue) / 2, 0) * dryness
    red += moved
    green -= moved / 2


def _drop_bands(
    unit: np.ndarray, imagery: Imagery, probability: float, random: _RandomAmounts
) -> np.ndarray:
    """A dropped band is flat at its median: NaN would mark the whole pixel as missing."""
    draws = random.uniform("band_dropout", 0, 1, len(imagery.bands))
    dropped = (draws < probability) & (draws < draws.max(axis=1, keepdims=True))  # one band stays
    median = imagery.scaling.to_unit(np.array(imagery.scaling.median, np.float32)[:, None, None])
    return np.where(dropped[:, :, None, None], median, unit)
