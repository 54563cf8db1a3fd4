"""Deciding what no single band can show: a raster's undeclared fill, and its true zeros.

The findings are handed to the files, which mask them like any other missing pixel.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from rasterio.windows import Window

from rarescene.io.bands.common_names import POLARISATIONS
from rarescene.io.bands.names import FileBand
from rarescene.io.memory.stand_ins import stand_in_at
from rarescene.io.rasters.band_group import (
    BandGroup,
    holds_codes,
    identity,
    is_spectral,
    may_be_spectral,
)
from rarescene.io.rasters.fill import Content, find_fill, possible_fill
from rarescene.io.rasters.fill_edges import probes, sides
from rarescene.io.rasters.raster_file import RasterFile
from rarescene.io.rasters.tiles import Tile
from rarescene.io.rasters.true_zeros import BrightGround, TrueZeros

_ENOUGH_BANDS = 3  # with fewer in use, a file's other bands are looked at too
_FILL_BANDS = 12  # that are compared to find fill
_FIRST_TILES = 32  # if these have no fill, the rest of a mosaic is not looked at
_SMALL_VALUES = 2**22  # a raster of this size is looked at whole
_PROBES, _REMOTE_PROBES = 5, 3  # on each side
_LEAST_PIXELS = 4  # of the probes must have a value before the whole edge is read
_TERRAIN = re.compile(r"(?<![a-z])(dem|dsm|dtm|srtm|elev|height|altitude|slope)", re.IGNORECASE)


@dataclass(frozen=True)
class _Bands:
    """The bands of a tile that were recorded together."""

    bands: list[FileBand]
    origins: list[tuple[RasterFile, int]]

    @property
    def files(self) -> list[RasterFile]:
        return list(dict.fromkeys(file for file, _ in self.origins))

    @property
    def content(self) -> Content:
        is_radar = all(band.common_name in POLARISATIONS for band in self.bands)
        if is_radar or may_be_spectral(self.bands):
            return "image"
        if any(_TERRAIN.search(band.name or "") for band in self.bands):
            return "layers"
        if len(self.bands) > 2:
            return "image"
        return "band" if all(map(is_spectral, self.bands)) or self._is_grey else "layers"

    @property
    def _is_grey(self) -> bool:
        """Whether the bands may be a grey or panchromatic image: unnamed, and stored as counts."""
        are_counts = all(file.dtype(number).startswith("u") for file, number in self.origins)
        return are_counts and not any(band.name for band in self.bands)


def find_missing_pixels(
    tiles: Sequence[Tile], prepare: Callable[[RasterFile], None], may_have_fill: bool = True
) -> None:
    """Tell the files of their fill and true zeros. `prepare` is called before reading one."""
    by_tile = [_recorded_together(tile) for tile in tiles]
    _share_true_zeros([bands for own in by_tile for bands in own])
    if not may_have_fill:
        return
    by_tile = [
        [bands for bands in own if all(file.may_have_fill for file in bands.files)]
        for own in by_tile
    ]
    is_small = sum(_size(tile) for tile in tiles) <= _SMALL_VALUES

    def search(indices: Sequence[int], known: set[float]) -> set[float]:
        found = set()
        for bands in (bands for index in indices for bands in by_tile[index]):
            if not any(fill.is_certain for fill in bands.files[0].inferred.fills):
                for file in bands.files:
                    prepare(file)
                found |= _mark_fill(bands, known, is_small)
        return found

    every = range(len(tiles))
    first = np.unique(np.linspace(0, len(tiles) - 1, _FIRST_TILES).round().astype(int))
    if (found := search(first.tolist(), set())) and len(tiles) > 1:
        search(every, found)


def _recorded_together(tile: Tile) -> list[_Bands]:
    """Split a tile: a file of several bands stands alone, and like files of one band join."""
    groups: dict[object, _Bands] = {}
    seen: Counter[object] = Counter()
    for (file, number), band in dict(zip(tile.origins, tile.bands, strict=True)).items():
        if file.has_colour_table or holds_codes(band):
            continue
        if len(file.bands) > 1:
            key: object = file
        else:
            extent = np.round(file.grid.extent_in(tile.origins[0][0].grid), 2).tolist()
            # The second file of a band belongs to the second date.
            date = seen[identity(band)] if identity(band) else 0
            seen[identity(band)] += 1
            key = (*extent, file.stored_dtype(number), is_spectral(band), date)
        group = groups.setdefault(key, _Bands([], []))
        group.bands.append(band)
        group.origins.append((file, number))
    for key, group in groups.items():
        if isinstance(key, RasterFile):
            used = {number for _, number in group.origins}
            amounts = [band for band in key.bands if not holds_codes(band)]
            own = [band for band in amounts if band.number in used or len(used) < _ENOUGH_BANDS]
            groups[key] = _Bands(own, [(key, band.number) for band in own])
    return list(groups.values())


def _share_true_zeros(groups: Sequence[_Bands]) -> None:
    """Let each group judge its zeros by all its bands, and by the brightness of all tiles."""
    alike: dict[tuple[str | None, ...], list[tuple[_Bands, BandGroup]]] = {}
    for bands in groups:
        has_zeros = all(file.may_have_true_zeros(number) for file, number in bands.origins)
        if has_zeros and may_be_spectral(bands.bands):
            names = tuple(band.name for band in bands.bands)
            alike.setdefault(names, []).append((bands, BandGroup(bands.origins)))
    for in_tiles in alike.values():
        bright = BrightGround([group for _, group in in_tiles])
        for bands, group in in_tiles:
            true_zeros = TrueZeros(group, bright)
            for file in bands.files:
                file.inferred.true_zeros = true_zeros


def _mark_fill(bands: _Bands, known: set[float], is_small: bool) -> set[float]:
    """Give the files their fill, if they have any. Returns the values that are certain."""
    # Every file takes part, so that each can place its own pixels in the group.
    step = 1 if len(bands.files) > 1 else -(-len(bands.origins) // _FILL_BANDS)
    group = BandGroup(bands.origins[::step])
    if is_small:
        _meet_sentinels(bands)
    is_remote = not all(file.has_only_known_files or stand_in_at(file.path) for file in bands.files)
    windows = sides(group) if is_small else probes(group, _REMOTE_PROBES if is_remote else _PROBES)
    fills = [
        fill
        for value in _edge_values(bands, group, windows)
        if (fill := find_fill(group, value, bands.content, value in known))
    ]
    for file in bands.files:
        file.inferred.fills = fills
    return {fill.value for fill in fills if fill.is_certain}


def _meet_sentinels(bands: _Bands) -> None:
    """Read the bands that could hold a sentinel, so that a notice can name it."""
    for file in bands.files:
        numbers = [number for origin, number in bands.origins if origin is file]
        if not file.stored_dtype(numbers[0]).startswith("u"):
            whole = Window(0, 0, file.width, file.height)
            file.read_masked(numbers, whole, (file.height, file.width))


def _edge_values(bands: _Bands, group: BandGroup, windows: Sequence[Window]) -> list[float]:
    """The two most frequent values in these windows that may be fill, and are not missing yet."""
    file, number = bands.origins[0]
    counts: Counter[float] = Counter()
    for window in windows:
        stored = group.read(window)
        found = possible_fill(stored, group) & ~np.isin(stored[0], file.nodata(number))
        if found.any():
            found &= ~file.read_masked([number], group.window_in(file, window), found.shape)[1]
            counts.update(stored[0][found].tolist())
    return [value for value, count in counts.most_common(2) if count >= _LEAST_PIXELS]


def _size(tile: Tile) -> int:
    return sum(file.width * file.height * file.count for file in tile.files)
