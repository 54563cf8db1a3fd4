"""Finding the bands that raster files hold, and choosing those that are read."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from rarescene.errors import InputError
from rarescene.imagery import Imagery, is_8_bit_rgb
from rarescene.io.bands.choosing import chosen_bands, listed, number_ranges
from rarescene.io.bands.identity import sensor_notice
from rarescene.io.bands.matching import select_bands
from rarescene.io.bands.names import FileBand, list_bands
from rarescene.io.bands.variables import time_steps_notice
from rarescene.io.chip_limits import check_chip_limits
from rarescene.io.options import DataOptions, PixelOptions
from rarescene.io.rasters.categories import named_categorical, resolve_palettes, with_categories
from rarescene.io.rasters.column_layers import name_after_columns
from rarescene.io.rasters.empty_bands import empty_bands
from rarescene.io.rasters.raster_file import RasterFile
from rarescene.io.rasters.tiles import Tile
from rarescene.io.rasters.variable_files import open_variables
from rarescene.outputs import PathLike


def read_headers(
    paths: Sequence[PathLike], options: PixelOptions, like: Imagery | None
) -> list[RasterFile]:
    """Read the files' headers, leaving none open. A file of variables gives one for each."""
    nodata = options.get("nodata")
    names = [*listed(options.get("bands") or ()), *(like.band_names if like else ())]
    asked_for = {name.casefold() for name in names if name}
    files = []
    for path in dict.fromkeys(paths):
        files += open_variables(path, asked_for, nodata, like) or [RasterFile(path, nodata, like)]
        files[-1].close()
    if not files:
        raise InputError("No raster was given. Name one or more files.")
    resolve_palettes(files, bool(options.get("categorical")), like)
    most = max(len(file.bands) for file in files)
    for file in files:
        file.resolve_alpha(max(most, len(like.bands)) if like else most)
    if like and like.tabular and not options.get("bands"):
        return name_after_columns(files, like)
    return files


def choose_bands(
    tiles: Sequence[Tile], options: PixelOptions, like: Imagery | None
) -> tuple[list[Tile], list[str]]:
    """The tiles with the bands that the user chose, or those of `like`. Also returns notices."""
    first = tiles[0]
    wanted = options.get("bands")
    if not wanted and like and len(first.bands) == 1 and _is_grey(like):
        wanted = [first.bands[0].number] * 3
    surplus_notice = None
    if not wanted and like and not any(like.band_names) and len(first.bands) > len(like.bands):
        # The model may have been trained on a copy from which the empty bands had been removed.
        kept, surplus_notice = _without_empty(tiles, list(range(len(first.bands))), None)
        wanted = [first.bands[at].number for at in kept] if len(kept) == len(like.bands) else None
    expected = like.bands if like else None
    positions, band_notice = select_bands(
        first.bands, wanted, expected, first.name, are_variables=bool(like and like.tabular)
    )
    check_chip_limits(len(positions), 1)
    categorical = [] if like else _categorical(first, positions, options)
    positions, empty_notice = _without_empty(tiles, positions, like)
    tiles = [tile.take(positions) for tile in tiles]
    if wanted or empty_notice:
        tiles[0] = replace(tiles[0], bands=chosen_bands(first.bands, positions))
    named = [at for at, position in enumerate(positions) if position in categorical]
    tiles, category_notice = with_categories(tiles, named, like)
    bands = tiles[0].bands
    notices = sensor_notice(bands), time_steps_notice(bands), band_notice, empty_notice
    return tiles, [text for text in (*notices, surplus_notice, category_notice) if text]


def _categorical(tile: Tile, used: Sequence[int], options: PixelOptions) -> list[int]:
    """The positions of the bands that `--categorical` names, which must be among those `used`."""
    positions = named_categorical(tile, cast(DataOptions, options).get("categorical") or ())
    if unused := [tile.bands[position] for position in positions if position not in used]:
        raise InputError(
            f"--categorical names {_in_words(unused)}, which --bands leaves out. Name it in both, "
            "or in neither."
        )
    return positions


def _without_empty(
    tiles: Sequence[Tile], positions: list[int], like: Imagery | None
) -> tuple[list[int], str | None]:
    """Drop the bands that are empty throughout, and name them. A model cannot do without any."""
    found = empty_bands([tile.take(positions) for tile in tiles], thorough=like is None)
    if not found:
        return positions, None
    empty = _in_words([tiles[0].bands[positions[at]] for at in found])
    if like:
        raise InputError(
            f"{tiles[0].name} has no value in {empty}, which the model needs. Check --nodata, or "
            "train again with a choice of --bands."
        )
    kept = [position for at, position in enumerate(positions) if at not in found]
    return kept, f"Left out, as empty throughout: {empty}. {len(kept)} of {len(positions)} remain."


def _in_words(bands: Sequence[FileBand]) -> str:
    """Some bands by number, and by name if they have names: "bands 3-4 (B9, B10)"."""
    numbers = number_ranges(sorted({band.number for band in bands}))
    names = [band.name for band in bands if band.name]
    return f"band{'s' * (len(bands) > 1)} {numbers}" + (f" ({list_bands(names)})" if names else "")


def _is_grey(imagery: Imagery) -> bool:
    """Whether the imagery was fitted on grey photos, which are read as three equal colours."""
    scaling = imagery.scaling
    statistics = scaling.low, scaling.high, scaling.median, scaling.spread
    equal = all(len(set(values)) == 1 for values in statistics)
    return equal and is_8_bit_rgb(len(imagery.bands), imagery.dtype)
