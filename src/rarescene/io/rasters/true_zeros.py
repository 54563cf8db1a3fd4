"""Telling a true 0 in some bands of dark ground from a gap in them, where the nodata value is 0.

Dark water and shadow are clipped to 0 in a band or two, while the others still hold them. A 0 is
true if the pixel is dark in its other bands, or if the same band nearly reaches 0 all around it.
Yet stripes and the ragged edge of a scene cross dark ground too, so a run of zeros is followed to
its ends: it is a gap if it lies between gaps, or if it continues a gap across dark ground.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from rasterio.windows import Window

from rarescene.io.nodata import IMPOSSIBLE_VALUE
from rarescene.io.rasters.band_group import BandGroup, pixel_centres
from rarescene.io.rasters.block_mask import BlockMask

_REACH = 48  # pixels for which a run of zeros is followed
_NEIGHBOURHOOD = 7  # pixels a side
_MARGIN = _REACH + _NEIGHBOURHOOD
_BLOCK = 256
_MOST_TILES = 9  # that are sampled for the usual brightness
_DARK = 0.5  # of the brightness of bright ground, the 90th percentile
_BLACK = 0.3  # the same, for a pixel that has only half of its bands
_NEVER_DARK = 0.12  # reflectance in any band. It keeps forest from seeming dark beside clouds
_DARK_LAND = 0.06  # reflectance
_DARK_FOREST = 0.025  # its reflectance in green
_ALIKE = 0.7  # clear water's second brightest band, against its brightest
_NEARLY_ZERO = 0.04  # of the pixel's brightest band
# What a run of zeros ends at. A run that goes further than `_REACH` ends at nothing.
_NOTHING, _GAP, _SCENE_END, _RASTER_END, _DARK_GROUND, _OTHER_GROUND = range(6)


class BrightGround:
    """The level of bright ground in each band, from the same group of bands in several tiles."""

    def __init__(self, groups: Sequence[BandGroup]) -> None:
        self._groups = groups[:: -(-len(groups) // _MOST_TILES)]

    @cached_property
    def levels(self) -> np.ndarray:
        """Each band's 90th percentile, apart from zeros. It is 0 for a band that has only those.

        In a scene that is nearly all water, its little land raises the level.
        """
        bands = np.hstack([_magnitudes(group, group.sample) for group in self._groups])
        usual, brightest = np.transpose(
            [np.percentile(each[each > 0], [90, 99.5]) if each.any() else (0, 0) for each in bands]
        )
        return np.maximum(usual, np.minimum(brightest / 2, _DARK_LAND * _full_scale(usual)))


class TrueZeros:
    """Finds the pixels of a group whose zeros are values. It reads only around such zeros."""

    def __init__(self, group: BandGroup, bright: BrightGround | None = None) -> None:
        self.group = group
        self._bright = bright or BrightGround([group])
        self._found = BlockMask(group.height, group.width, _BLOCK)

    def among(self, zeros: np.ndarray, window: Window) -> np.ndarray:
        """Which of the pixels with a 0 are valid. The mask `zeros` covers a window of the group."""
        rows, columns = pixel_centres(window, zeros.shape)
        for block, down, across in self._found.blocks_at(rows, columns):
            if block not in self._found and zeros[down, across].any():
                flags = self._judge(self._found.window(block, _MARGIN))
                self._found[block] = flags[self._found.core(block, _MARGIN)]
        return zeros & self._found.take(rows, columns)

    def in_overview(self, window: Window, shape: tuple[int, int]) -> np.ndarray:
        """A quick `among` for a window with most pixels skipped, from their darkness alone."""
        levels = self._bright.levels
        values = _magnitudes(self.group, self.group.read(window, shape))
        return (_darkness(values, levels) < _DARK) & values.any(axis=0)

    def _judge(self, window: Window) -> np.ndarray:
        stored = self.group.read(window)
        zeros = stored == 0
        partial = zeros.any(axis=0) & ~zeros.all(axis=0)
        if not partial.any():
            return partial
        levels, values = self._bright.levels, _magnitudes(self.group, stored)
        darkness = _darkness(values, levels)
        # Averaged, so that noise makes neither a gap in a lake nor a lake in a gap.
        is_dark = _sum_around(darkness * partial) < _DARK * _sum_around(partial)
        # With half of its bands gone, forest is as dark as water, but its green stands out.
        lacks_half = partial & (2 * zeros.sum(axis=0) >= max(len(zeros), 3))
        if lacks_half.any():
            is_water = _is_clear_water(values, darkness, lacks_half, _full_scale(levels))
            is_dark &= is_water | (_sum_around(lacks_half) < 0.9 * _sum_around(partial))
        brightest = values.max(axis=0)
        ground = np.where(darkness < _DARK, _DARK_GROUND, _OTHER_GROUND).astype(np.uint8)
        ground[brightest == 0] = _SCENE_END
        for band, own, level in zip(values, zeros, levels, strict=True):
            if not level:
                partial &= ~own
            elif (own := own & (brightest > 0)).any():
                is_clipped = _nearly_zero_around(band, brightest)
                partial &= ~_gaps(own, is_dark, is_clipped, ground)
        return partial


def _magnitudes(group: BandGroup, stored: np.ndarray) -> np.ndarray:
    """How far values lie from a stored 0, in the same units for every tile."""
    with np.errstate(over="ignore"):
        values = np.abs(stored.astype(np.float32))
    values[~(values < IMPOSSIBLE_VALUE)] = 0
    for band, storage in zip(values, group.storage, strict=True):
        band *= abs(storage.scale)
    return values


def _darkness(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Each pixel's brightness, up to 1, against that of bright ground in the bands that it has."""
    present = values > 0
    usual = np.einsum("b,bhw->hw", levels.astype(np.float32), present)
    share = values.sum(axis=0) / np.maximum(usual, np.float32(1e-30))
    too_bright = values.max(axis=0) > max(_NEVER_DARK * _full_scale(levels), levels.max() / 4)
    return np.where(too_bright, 1, share.clip(max=1))


def _is_clear_water(
    values: np.ndarray, darkness: np.ndarray, among: np.ndarray, full_scale: int
) -> np.ndarray:
    """Where the pixels of the mask `among` are very dark, and not green as forest is."""
    second, first = (_sum_around(band * among) for band in np.sort(values, axis=0)[-2:])
    count = _sum_around(among)
    is_not_forest = (second > _ALIKE * first) | (first < _DARK_FOREST * full_scale * count)
    return is_not_forest & (_sum_around(darkness * among) < _BLACK * count)


def _full_scale(levels: np.ndarray) -> int:
    """The value that stands for a reflectance of 1."""
    return 1 if levels.max() < 2 else 10_000


def _nearly_zero_around(band: np.ndarray, brightest: np.ndarray) -> np.ndarray:
    """Where a band's neighbouring values come close to 0, as they do where it is clipped."""
    present = band > 0
    low = _sum_around(present & (band <= _NEARLY_ZERO * brightest))
    return (low > 1.5) & (low > 0.1 * _sum_around(present))


def _gaps(
    zeros: np.ndarray, is_dark: np.ndarray, is_clipped: np.ndarray, ground: np.ndarray
) -> np.ndarray:
    """Which of one band's zeros are gaps. `ground` says what each other pixel is."""
    from scipy import ndimage

    doubtful = zeros & (is_dark | is_clipped)
    certain = zeros & ~doubtful
    if not doubtful.any():
        return certain
    ends = _ends_of_runs(doubtful, np.where(certain, np.uint8(_GAP), ground))
    at_gap, at_scene_end = ends == _GAP, ends == _SCENE_END
    closed = at_gap | at_scene_end | (ends == _RASTER_END)
    is_between_gaps = at_gap.any(axis=0) & (closed.sum(axis=0) >= 2)
    gaps = certain | (doubtful & is_between_gaps)
    # Where the same dark ground goes on beyond the zeros with ordinary values, a gap crosses it.
    at_dark = ends == _DARK_GROUND
    crossing = _in_lines(zeros) & doubtful & ~is_clipped & at_dark.any(axis=0)
    gaps |= crossing & (at_scene_end & at_dark[::-1]).any(axis=0)
    if not gaps.any():
        return gaps
    return ndimage.binary_dilation(gaps, iterations=_REACH, mask=crossing)


def _in_lines(mask: np.ndarray) -> np.ndarray:
    """The pixels of a mask that lie in a straight run, which scattered pixels seldom do."""
    from scipy import ndimage

    line = np.ones((1, _NEIGHBOURHOOD), bool)
    return ndimage.binary_opening(mask, line) | ndimage.binary_opening(mask, line.T)


def _ends_of_runs(run: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """The kind of the first pixel off `run` to the left, up, down and right: (4, height, width)."""

    def leftwards(run: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        columns = np.arange(run.shape[1], dtype=np.int16)
        last = np.maximum.accumulate(np.where(run, np.int16(-1), columns), axis=1)
        found = np.where(last < 0, _RASTER_END, np.take_along_axis(kinds, last, axis=1))
        return np.where(columns - last > _REACH, _NOTHING, found)

    left, up = leftwards(run, kinds), leftwards(run.T, kinds.T).T
    right = leftwards(run[:, ::-1], kinds[:, ::-1])[:, ::-1]
    down = leftwards(run[::-1].T, kinds[::-1].T).T[::-1]
    return np.stack([left, up, down, right])


def _sum_around(values: np.ndarray) -> np.ndarray:
    from scipy import ndimage

    means = ndimage.uniform_filter(values.astype(np.float32), _NEIGHBOURHOOD, mode="constant")
    return means * _NEIGHBOURHOOD**2
