"""Finding fill that a file does not declare: one value in all bands, joined to the raster's edge.

Fill is told from real ground that has the same value by three signs. It holds a long stretch of the
edge, where a roof or a shadow holds a short one. Values jump at its rim, where dark sea, snow or a
coast at height 0 fade into it. And its rim is often a few straight lines.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from rasterio.windows import Window

from rarescene.io.nodata import IMPOSSIBLE_VALUE, SENTINELS
from rarescene.io.rasters.band_group import BandGroup
from rarescene.io.rasters.block_mask import (
    EIGHT_NEIGHBOURS,
    Block,
    BlockMask,
    connected_area,
    with_neighbours,
)
from rarescene.io.rasters.fill_edges import Edge, edge_of
from rarescene.io.rasters.true_zeros import TrueZeros

# "image": radar, or several bands of light, which no ground makes all equal for long. "band": one
# band of light. "layers": anything else, such as heights, in which a flat 0 is ordinary.
Content = Literal["image", "band", "layers"]

_LARGEST = (9999, 32767, 65535, 2**31 - 1, 2**32 - 1)
_UNUSUAL = (1, 254)  # black and white at some JPEG qualities, and white in fractions
_NEAR = 0.1  # of the distance from the fill value to the far end of the ground's values
_NEAR_STEPS = 5  # in whole numbers
_SHARP = 0.93  # of a rim
_JPEG_NOISE, _JPEG_RINGING = 8, 40  # the usual and the largest error beside a border, in 8 bits
_JPEG_REACH, _RAGGED_REACH = 16, 48  # pixels
_MOST_SIDES = 6
_MOST_CODES = 12  # a layer with no more values than this along the rim may hold categories
_RIM_PIXELS = 4096  # that are kept of each block


@dataclass(frozen=True)
class Fill:
    """The area of one stored value that reaches a raster's edge."""

    group: BandGroup
    value: float
    area: BlockMask
    is_certain: bool  # else it is as likely to be ground, and is left alone


def possible_fill(stored: np.ndarray, group: BandGroup) -> np.ndarray:
    """Which pixels of (bands, ...) have one number in all bands that could be fill."""
    first, storage = stored[0], group.storage[0]
    usual = [0, *SENTINELS, *_LARGEST, round(-storage.offset / storage.scale, 9)]
    if len(group) > 2 or stored.dtype == np.uint8:
        usual.append(255)
    if len(group) > 2:
        usual += _UNUSUAL
    # Fill of 0 is negative once an offset has been applied to it.
    return (np.isin(first, usual) | ((first < 0) & (len(group) > 2))) & (stored == first).all(
        axis=0
    )


def find_fill(group: BandGroup, value: float, content: Content, is_known: bool) -> Fill | None:
    """The fill of this value, or None if it is ground. `is_known`: another tile has such fill."""
    edge = edge_of(group, value)
    long_seeds = edge.seeds(is_known)
    seeds = np.concatenate([long_seeds, edge.short_seeds()]) if content == "image" else long_seeds
    # Without this, all the sea of an elevation model would be read only to be kept.
    may_be_sea = content == "layers" and value not in (*SENTINELS, *_LARGEST)
    if not len(seeds) or (may_be_sea and edge.corners < 3 and not is_known):
        return None
    area = connected_area(
        group.height, group.width, seeds, lambda window: (group.read(window) == value).all(axis=0)
    )
    places, rim = _rim(group, area)
    if not len(places):
        return Fill(group, value, area, True) if is_known else None
    is_around = is_known or edge.surrounds
    if content == "image" and value not in _UNUSUAL and _is_sharp(group, value, rim):
        return Fill(group, value, area, True)
    if not len(long_seeds) and not is_around:
        return None  # a saturated roof may have straight sides, and a rim like JPEG's noise
    if _is_colour(rim):
        if _is_noisy(rim, value):
            wider = _grown(area, _JPEG_REACH, lambda window: _jpeg_noise(group, value, window))
            outer_places, outer_rim = _rim(group, wider)
            if len(outer_places) and not _is_noisy(outer_rim, value):  # in dark sea, it goes on
                area, places, rim = wider, outer_places, outer_rim
                if _jumps(group, value, content, rim):
                    return Fill(group, value, area, is_around or _is_straight(places))
    elif content == "image" and (rim == value).any():
        area = _grown(area, _RAGGED_REACH, _ragged_pixels(group, value))
        places, rim = _rim(group, area)
    if not len(places):
        return None
    is_certain = _judge(group, value, content, is_known, edge, places, rim)
    return None if is_certain is None else Fill(group, value, area, is_certain)


def _judge(
    group: BandGroup,
    value: float,
    content: Content,
    is_known: bool,
    edge: Edge,
    places: np.ndarray,
    rim: np.ndarray,
) -> bool | None:
    """Whether an area is certainly fill or only perhaps, or None if it is ground."""
    jumps, is_straight = _jumps(group, value, content, rim), _is_straight(places)
    if content == "image":
        if value in _UNUSUAL:
            return True if jumps and (is_known or (is_straight and edge.corners >= 3)) else None
        if jumps and _is_colour(rim):  # a stretch for display clips dark sea to black
            return is_straight or is_known or edge.surrounds
        return True if jumps or is_straight else None
    if not jumps:
        return None
    if value in (*SENTINELS, *_LARGEST):
        return True
    if len(np.unique(rim)) <= _MOST_CODES:
        return None
    return is_known or is_straight


def _rim(group: BandGroup, area: BlockMask) -> tuple[np.ndarray, np.ndarray]:
    """Pixels beside the area: their rows and columns, (n, 2), and stored numbers, (bands, n)."""
    places, values = [], []
    for block, mask in _near_rim(area, 1):
        found = np.argwhere((with_neighbours(mask) & ~mask)[area.core(block, 1)])
        if len(found):
            found, window = found[:: len(found) // _RIM_PIXELS + 1], area.window(block)
            values.append(group.read(window)[:, found[:, 0], found[:, 1]])
            places.append(found + np.array([window.row_off, window.col_off]))
    if not places:
        return np.empty((0, 2), int), np.empty((len(group), 0))
    return np.concatenate(places), np.hstack(values)


def _near_rim(area: BlockMask, margin: int) -> Iterator[tuple[Block, np.ndarray]]:
    """The blocks within `margin` of the area's rim, each with the area in its wider window."""
    for block in area.blocks_around():
        mask = area.read(area.window(block, margin))
        if mask.any() and not mask[area.core(block, margin)].all():
            yield block, mask


def _grown(area: BlockMask, reach: int, is_allowed: Callable[[Window], np.ndarray]) -> BlockMask:
    """The area, with the allowed pixels that are joined to it within `reach`."""
    from scipy import ndimage

    grown, margin = area.copy(), 2 * reach
    for block, mask in _near_rim(area, margin):
        allowed = is_allowed(area.window(block, margin))
        joined = ndimage.binary_dilation(mask, EIGHT_NEIGHBOURS, reach, allowed)
        grown[block] = joined[area.core(block, margin)]
    return grown


def _ragged_pixels(group: BandGroup, value: float) -> Callable[[Window], np.ndarray]:
    """A function that masks the pixels of a window at which some bands have already ended."""
    true_zeros = TrueZeros(group)

    def in_window(window: Window) -> np.ndarray:
        ended = (group.read(window) == value).any(axis=0)
        return ended & ~true_zeros.among(ended, window) if value == 0 else ended

    return in_window


def _jpeg_noise(group: BandGroup, value: float, window: Window) -> np.ndarray:
    """The pixels of a window that are much nearer to the fill than the ground around them is."""
    from scipy import ndimage

    distance = _luminance_distance(group.read(window), value)
    ground = ndimage.maximum_filter(distance, _JPEG_REACH + 1)
    # Noise comes from the step to the ground. Far from any, it is the ground's own.
    near_step = ndimage.maximum_filter(ground, _JPEG_REACH + 1) > 2 * _JPEG_NOISE
    return near_step & (distance <= (ground / 3).clip(_JPEG_NOISE / 2, _JPEG_RINGING))


def _is_noisy(rim: np.ndarray, value: float) -> bool:
    """Whether much of a rim differs from the fill by no more than JPEG's noise."""
    return bool(np.mean(_luminance_distance(rim, value) <= _JPEG_NOISE / 2) > 0.2)


def _luminance_distance(stored: np.ndarray, value: float) -> np.ndarray:
    """How far brightness is from the fill's. JPEG keeps brightness much sharper than colour."""
    return np.abs(stored[:3].mean(axis=0, dtype=np.float32) - value)


def _is_sharp(group: BandGroup, value: float, rim: np.ndarray) -> bool:
    """Whether next to none of the rim fades into the fill value, nor has it in some bands."""
    if not _is_colour(rim):
        return not (rim == value).any() and _jumps(group, value, "image", rim)
    is_apart = np.abs(rim.astype(int) - value).max(axis=0) > _NEAR_STEPS
    # Water is often near black without reaching it. Sand and snow do come near white by degrees.
    return is_apart.mean() > _SHARP and (value == 0 or _jumps(group, value, "image", rim))


def _jumps(group: BandGroup, value: float, content: Content, rim: np.ndarray) -> bool:
    """Whether most of the rim is far from the fill value."""
    sample = group.sample
    ground = np.hstack([sample[:, (sample != value).any(axis=0)], rim]).astype(np.float64)
    ground[~(np.abs(ground) < IMPOSSIBLE_VALUE)] = value
    far_end = np.percentile(np.abs(ground - value), 90, axis=1, keepdims=True)
    steps = 2 * _JPEG_NOISE if _is_colour(rim) else 0 if rim.dtype.kind == "f" else _NEAR_STEPS
    least = np.maximum(_NEAR * far_end, steps)
    is_far = np.abs(rim.astype(np.float64) - value) > least
    if content != "image":  # a coast is low, however steep it is
        return bool(is_far.all(axis=0).mean() > 0.5)
    # Water is nearly black in many bands.
    return bool(np.mean(is_far.mean(axis=0) > (0 if _is_colour(rim) else 1 / 3)) > 0.5)


def _is_straight(places: np.ndarray) -> bool:
    """Whether the rim is a line, or sides of a convex polygon that has few."""
    import shapely

    points = shapely.points(places[:: len(places) // _RIM_PIXELS + 1])
    tolerance = max(1.5, 0.005 * np.ptp(places, axis=0).max())  # a swath's edge bends a little
    outline = shapely.multipoints(points).convex_hull.simplify(tolerance)
    corners = shapely.get_num_coordinates(outline) - 1
    distances = shapely.distance(getattr(outline, "exterior", outline), points)
    return bool(corners <= _MOST_SIDES and np.mean(distances <= tolerance) > 0.9)


def _is_colour(stored: np.ndarray) -> bool:
    return stored.dtype == np.uint8 and len(stored) in (3, 4)
