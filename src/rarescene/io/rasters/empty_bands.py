"""Finding the bands that have no value anywhere, such as those that water vapour absorbs."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from rasterio.windows import Window

from rarescene.errors import InputError
from rarescene.io.bands.choosing import number_ranges
from rarescene.io.rasters.raster_file import RasterFile
from rarescene.io.rasters.tiles import Tile

_PROBE = 32  # pixels a side
_PROBES_A_SIDE = 5
_READ_VALUES = 2**24


def empty_bands(tiles: Sequence[Tile], thorough: bool = True) -> list[int]:
    """The positions of the bands that are empty in every tile, while other bands are not.

    A few small windows clear most bands. A band is called empty only after all of it was read.
    Unless `thorough`, that is skipped if those windows show no value in any band.
    """
    count = len(tiles[0].bands)
    unseen = set(range(count))
    for is_probe in (True, False) if count > 1 else ():
        for tile in tiles:
            for file in tile.files:
                own = {at: n for at, n in zip(*tile.bands_in(file), strict=True) if at in unseen}
                if own:
                    empty = _empty_in(file, list(own.values()), is_probe)
                    unseen -= {at for at, number in own.items() if number not in empty}
        if len(unseen) == count and not thorough:
            break
    return sorted(unseen) if len(unseen) < count else []


def bands_with_values(
    paths: Sequence[Path], nodata: float | None
) -> tuple[list[int] | None, str | None]:
    """The numbers of the bands that some image file has a value in, and a notice of the others.

    Both are None if no band is empty in all files. Files that cannot be read do not count.
    """
    numbers: list[int] = []
    unseen: list[int] = []
    for path in paths:
        with suppress(InputError), closing(RasterFile(path, nodata)) as file:
            own = [band.number for band in file.bands]
            if not numbers:
                numbers = unseen = own
            if own != numbers or not (unseen := _empty_in(file, unseen, is_probe=False)):
                return None, None
    kept = [number for number in numbers if number not in unseen]
    notice = f"Left out, as empty in every image: band{'s' * (len(unseen) > 1)}"
    return (kept, f"{notice} {number_ranges(unseen)}.") if kept else (None, None)


def whole_windows(area: Window, band_count: int) -> Iterator[Window]:
    """Windows that cover an area, each small enough to hold with this many bands."""
    side = max(math.isqrt(_READ_VALUES // band_count) // 256 * 256, 128)
    bottom, right = area.row_off + area.height, area.col_off + area.width
    for row in range(area.row_off, bottom, side):
        for column in range(area.col_off, right, side):
            yield Window(column, row, min(side, right - column), min(side, bottom - row))


def _empty_in(file: RasterFile, numbers: list[int], is_probe: bool) -> list[int]:
    """Those of a file's bands that have no value in the probes, or else in the whole file."""
    windows = _probes(file)
    if not is_probe:
        file.prepare_for_windows()
        windows = whole_windows(Window(0, 0, file.width, file.height), len(numbers))
    try:
        for window in windows:
            found = file.has_values(numbers, window)
            numbers = [number for number, has in zip(numbers, found, strict=True) if not has]
            if not numbers:
                break
    finally:
        file.close()
    return numbers


def _probes(file: RasterFile) -> Iterator[Window]:
    """Small windows from the top down, as a file in compressed strips is decoded."""
    height, width = min(_PROBE, file.height), min(_PROBE, file.width)
    shares = [step / (_PROBES_A_SIDE - 1) for step in range(_PROBES_A_SIDE)]
    for row in sorted({int(share * (file.height - height)) for share in shares}):
        for column in sorted({int(share * (file.width - width)) for share in shares}):
            yield Window(column, row, width, height)
