"""Noticing an undeclared offset in one tile of a mosaic, by the step in values at its seams."""

import math
from collections.abc import Sequence

import numpy as np
from rasterio.windows import Window

from rarescene.io.grid import Grid
from rarescene.io.rasters.tiles import Tile
from rarescene.io.values.scales import COUNTS, LARGEST_FRACTION, SENTINEL_2
from rarescene.notices import warning

_LEAST_BANDS = 3
_SEAM = 128  # the most pixels a side that are read
_LEAST_PIXELS = 32
_MOST_SEAMS = 32
_TOLERANCE = 0.25  # of the offset, for the difference between two dates


def offset_warnings(tiles: Sequence[Tile]) -> list[str]:
    """A warning if every band steps by Sentinel-2's offset between two tiles that meet."""
    file, number = tiles[0].origins[0]
    if len(tiles[0].bands) < _LEAST_BANDS or file.dtype(number) == "uint8":
        return []
    for tile, other in _neighbours(tiles):
        own, theirs = _medians(tile, other), _medians(other, tile)
        if own is None or theirs is None:
            continue
        offset = -SENTINEL_2.offset * (COUNTS if np.abs(own).max() > LARGEST_FRACTION else 1)
        for higher, lower, steps in (tile, other, own - theirs), (other, tile, theirs - own):
            if (np.abs(steps - offset) < _TOLERANCE * offset).all():
                return [
                    warning(
                        f"Where they meet, {higher.name} is about {offset:,g} higher than "
                        f"{lower.name} in every band, as if it had an undeclared offset: "
                        "Sentinel-2 products since 2022 add 1000, or 0.1 in reflectance. If so, "
                        "declare it (gdal_edit -offset), or its ground is misread."
                    )
                ]
    return []


def _neighbours(tiles: Sequence[Tile]) -> list[tuple[Tile, Tile]]:
    """Pairs of tiles that touch or overlap, at most `_MOST_SEAMS`."""
    first = _grid(tiles[0])
    boxes = np.array([_grid(tile).extent_in(first) for tile in tiles])
    pairs = []
    for at, tile in enumerate(tiles):
        shared = np.minimum(boxes[:, 2:], boxes[at, 2:]) - np.maximum(boxes[:, :2], boxes[at, :2])
        meets = (shared.min(axis=1) > -0.5) & (shared.max(axis=1) > 1)
        pairs += [(tile, tiles[other]) for other in np.flatnonzero(meets).tolist() if other > at]
    return pairs[:: len(pairs) // _MOST_SEAMS + 1]


def _grid(tile: Tile) -> Grid:
    return tile.origins[0][0].grid


def _medians(tile: Tile, other: Tile) -> np.ndarray | None:
    """Each band's median along the middle of the seam with another tile, if enough is valid."""
    medians = np.empty(len(tile.bands))
    for file in tile.files:
        left, top, right, bottom = _grid(other).extent_in(file.grid)
        window = Window.from_slices(_span(top, bottom, file.height), _span(left, right, file.width))
        positions, numbers = tile.bands_in(file)
        with file.closed_again():
            pixels = file.read(numbers, window, (window.height, window.width))
        valid = pixels[:, np.isfinite(pixels[0])]
        if valid.shape[1] < _LEAST_PIXELS:
            return None
        medians[positions] = np.median(valid, axis=1)
    return medians


def _span(start: float, end: float, length: int) -> tuple[int, int]:
    """The middle of the pixels along an axis that lie between two places, or else the nearest."""
    first = min(max(math.floor(start), 0), length - 1)
    last = max(min(math.ceil(end), length), first + 1)
    surplus = max(last - first - _SEAM, 0) // 2
    return first + surplus, last - surplus
