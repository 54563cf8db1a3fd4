"""Deciding which bands hold categories, and finding their codes and names."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np
from rasterio.windows import Window

from rarescene.errors import InputError
from rarescene.formatting import count, listing
from rarescene.imagery import Imagery
from rarescene.io.bands.choosing import find_bands
from rarescene.io.bands.names import FileBand
from rarescene.io.rasters.band_group import holds_codes
from rarescene.io.rasters.empty_bands import whole_windows
from rarescene.io.rasters.footprints import find_overlaps
from rarescene.io.rasters.raster_file import RasterFile
from rarescene.io.rasters.tiles import Tile
from rarescene.limits import MAX_CLASSES

Categories = tuple[tuple[int, str | None], ...]

_LARGEST_CODE = 2**24  # pixels are float32, which holds whole numbers exactly up to here
_MOSTLY = 0.5


def resolve_palettes(files: Sequence[RasterFile], as_codes: bool, like: Imagery | None) -> None:
    """Have each file with a colour table give its codes, unless it is a picture.

    It is a picture if its codes have no names and no other file covers its ground. `as_codes` says
    that the user named categorical bands. With a model, its bands decide.
    """
    coloured = [file for file in files if file.palette is not None]
    if not coloured or (like and like.as_stored):
        return
    if like:
        has_codes = any(band.categories is not None for band in like.bands)
        as_codes = len(like.bands) == 1 or has_codes or like.tabular
    comparable = len(files) > 1 and len({file.grid.crs is None for file in files}) == 1
    overlaps = find_overlaps(files) if comparable else {}
    for file in coloured:
        band, shares = file.all_bands[0], overlaps.get(file, {})
        is_stacked = any(max(own, overlaps[other][file]) > _MOSTLY for other, own in shares.items())
        if as_codes or is_stacked or (band.code_names and not like):
            assert file.palette is not None
            # A ramp of greys only shows amounts, as in a band that was saved as GIF or BMP.
            is_ramp = (file.palette[:3] == np.arange(file.palette.shape[1])).all()
            file.all_bands[0] = replace(band, categories=None if is_ramp else ())
            file.palette = None


def named_categorical(tile: Tile, wanted: Sequence[int | str]) -> list[int]:
    """The positions of the bands that `--categorical` names, perhaps by their files' names."""
    bands = [
        replace(band, aliases=(*band.aliases, _stem(file))) if file.count == 1 else band
        for band, (file, _) in zip(tile.bands, tile.origins, strict=True)
    ]
    return find_bands(bands, wanted, tile.name)


def with_categories(
    tiles: Sequence[Tile], named: Sequence[int], like: Imagery | None
) -> tuple[list[Tile], str | None]:
    """Fill in the `categories` of the tiles' bands and of their files, and say which have them.

    In training they are the codes that a layer holds, if it is marked as categorical or its
    position is `named`. For a model they are the codes that the layer's header names.
    """
    found: list[Categories | None] = []
    for position in range(len(tiles[0].bands)):
        layers = [tile.bands[position] for tile in tiles]
        is_marked = any(map(holds_codes, layers))
        if (
            like.bands[position].categories is None
            if like
            else not (is_marked or position in named)
        ):
            found.append(None)
        elif like:
            found.append(tuple(sorted(_names(tiles, position).items())))
        else:
            _mark(tiles, position, ())  # so that no code is taken for fill
            names = _names(tiles, position)
            found.append(tuple((code, names.get(code)) for code in _codes(tiles, position)))
        if is_marked or found[-1] is not None:
            _mark(tiles, position, found[-1])
    marked = [
        replace(
            tile,
            bands=[
                band if band.categories == own else replace(band, categories=own)
                for band, own in zip(tile.bands, found, strict=True)
            ],
        )
        for tile in tiles
    ]
    return marked, None if like else _notice(marked[0].bands)


def _notice(bands: Sequence[FileBand]) -> str | None:
    described = [
        f"{band.name or f'band {band.number}'} ({count(len(band.categories), 'code')})"
        for band in bands
        if band.categories is not None
    ]
    return f"Read as categories, not amounts: {listing(described, 16)}." if described else None


def _mark(tiles: Sequence[Tile], position: int, categories: Categories | None) -> None:
    for tile in tiles:
        file, number = tile.origins[position]
        if file.palette is None:
            file.all_bands[number - 1] = replace(file.all_bands[number - 1], categories=categories)


def _names(tiles: Sequence[Tile], position: int) -> dict[int, str]:
    """The names of a layer's codes in all tiles, which must agree."""
    names: dict[int, str] = {}
    codes: dict[str, set[int]] = {}  # by name, in the first tile that has the name
    for tile in tiles:
        own: dict[str, set[int]] = {}
        for code, name in tile.bands[position].code_names:
            key = name.casefold()
            own.setdefault(key, set()).add(code)
            if names.setdefault(code, name).casefold() != key or (
                key in codes and len(codes[key]) == 1 and code not in codes[key]
            ):
                raise InputError(
                    f"{tile.origins[position][0].path} has code {code} for '{name}', unlike an "
                    "earlier tile of that layer. Give all its tiles the same codes, or map them "
                    "one at a time."
                )
        codes = own | codes
    return names


def _codes(tiles: Sequence[Tile], position: int) -> list[int]:
    """Every code in a layer, within the extent of the other layers."""
    codes: set[int] = set()
    for tile in tiles:
        file, number = tile.origins[position]
        layer = file.path if file.count == 1 else f"Band {number} of {file.path}"
        file.prepare_for_windows()
        try:
            for window in whole_windows(_shared_area(file, tile.files), 4):
                values, missing = file.read_masked([number], window, (window.height, window.width))
                held = np.unique(values[0][~missing]).astype(np.float64)
                if len(odd := held[(held != np.rint(held)) | (abs(held) > _LARGEST_CODE)]):
                    raise InputError(
                        f"{layer} is categorical, but holds {odd[0]:.10g}. Codes are whole numbers "
                        f"up to {_LARGEST_CODE:,}. Declare its nodata value, and resample it only "
                        "by nearest neighbour. If it holds amounts, leave it out of --categorical."
                    )
                codes.update(held[: MAX_CLASSES + 1].astype(int).tolist())
                if len(codes) > MAX_CLASSES:
                    raise InputError(
                        f"{layer} is categorical, but has over {MAX_CLASSES:,} codes, which is the "
                        "limit. Merge some, or leave the layer out. If it holds amounts, remove "
                        "its colour table and category names, and leave it out of --categorical."
                    )
        finally:
            file.close()
    return sorted(codes)


def _shared_area(file: RasterFile, stack: Sequence[RasterFile]) -> Window:
    """The pixels of a file that the others may cover, since a layer can span a continent."""
    extents = np.array([other.grid.extent_in(file.grid) for other in stack])
    size = np.array([file.width, file.height])
    starts = (np.floor(extents[:, :2].max(axis=0)) - 1).clip(0, size)
    ends = (np.ceil(extents[:, 2:].min(axis=0)) + 1).clip(0, size)
    if file.control_points or not (starts < ends).all():
        return Window(0, 0, file.width, file.height)
    return Window(*starts.astype(int).tolist(), *(ends - starts).astype(int).tolist())


def _stem(file: RasterFile) -> str:
    return PurePosixPath(file.path).stem
