"""Finding the bands that raster files hold, and choosing those that are read."""

from collections.abc import Sequence

from rarescene.errors import InputError
from rarescene.imagery import Imagery
from rarescene.io.bands.choosing import chosen_bands
from rarescene.io.bands.identity import sensor_notice
from rarescene.io.bands.matching import select_bands
from rarescene.io.chip_limits import check_chip_limits
from rarescene.io.options import PixelOptions
from rarescene.io.rasters.raster_file import RasterFile
from rarescene.io.rasters.tiles import Tile
from rarescene.io.scaling import is_8_bit_rgb
from rarescene.outputs import PathLike


def read_headers(
    paths: Sequence[PathLike], options: PixelOptions, like: Imagery | None
) -> list[RasterFile]:
    """Read the files' headers, leaving none open."""
    files = []
    for path in dict.fromkeys(paths):
        files.append(RasterFile(path, options.get("nodata"), like))
        files[-1].close()
    if not files:
        raise InputError("No raster was given. Name one or more files.")
    most = max(len(file.bands) for file in files)
    for file in files:
        file.resolve_alpha(max(most, len(like.bands)) if like else most)
    return files


def choose_bands(
    tiles: Sequence[Tile], options: PixelOptions, like: Imagery | None
) -> tuple[list[Tile], list[str]]:
    """The tiles with the bands that the user chose, or those of `like`. Also returns notices."""
    first = tiles[0]
    wanted = options.get("bands")
    if not wanted and like and len(first.bands) == 1 and _is_grey(like):
        wanted = [first.bands[0].number] * 3
    expected = like.bands if like else None
    positions, band_notice = select_bands(first.bands, wanted, expected, first.name)
    check_chip_limits(len(positions), 1)
    tiles = [tile.take(positions) for tile in tiles]
    if wanted:
        tiles[0] = Tile(chosen_bands(first.bands, positions), tiles[0].origins)
    return tiles, [text for text in (sensor_notice(tiles[0].bands), band_notice) if text]


def _is_grey(imagery: Imagery) -> bool:
    """Whether the imagery was fitted on grey photos, which are read as three equal colours."""
    scaling = imagery.scaling
    statistics = scaling.low, scaling.high, scaling.median, scaling.spread
    equal = all(len(set(values)) == 1 for values in statistics)
    return equal and is_8_bit_rgb(len(imagery.bands), imagery.dtype)
