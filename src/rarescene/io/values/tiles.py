"""Refusing a mosaic whose tiles hold their values on different scales."""

from collections.abc import Sequence

import numpy as np
from rasterio.windows import Window

from rarescene.errors import InputError
from rarescene.io.bands.common_names import POLARISATIONS
from rarescene.io.bands.names import FileBand
from rarescene.io.rasters.raster_file import RasterFile
from rarescene.io.rasters.tiles import Tile
from rarescene.io.values.declared import between_units
from rarescene.io.values.radar import looks_like_decibels, looks_linear
from rarescene.io.values.ranges import is_reflectance_or_index
from rarescene.io.values.scales import LARGEST_FRACTION, PAST_8_BITS
from rarescene.io.values.seams import offset_warnings
from rarescene.notices import warning

_MOST_TILES = 64  # beyond these, one tile is read for each further way of storing values
_PATCH, _PLACES = 32, (0.5, 0.25, 0.75)  # pixels a side, and places along a file's diagonal
_SMALLEST_COUNTS = 50  # some band of reflectance × 10,000 reaches this, even over water


def check_tiles(tiles: Sequence[Tile], as_stored: bool = False) -> list[str]:
    """Refuse tiles whose values cannot be one quantity. Returns warnings.

    `as_stored` says that their scales and offsets are not applied.
    """
    if len(tiles) < 2:
        return []
    by_storage = {_storage(tile): index for index, tile in reversed(list(enumerate(tiles)))}
    spaced = np.linspace(0, len(tiles) - 1, min(len(tiles), _MOST_TILES)).round().astype(int)
    chosen = [tiles[index] for index in sorted({*by_storage.values(), *spaced.tolist()})]
    for tile in chosen:
        for first, band in zip(tiles[0].bands, tile.bands, strict=True):
            if between_units(band.units, first.units, f"In {tile.name}, band {band.number}"):
                raise _refusal(tiles[0], f"is in {first.units}", tile, f"is in {band.units}")
    # A tile is compared with the first that showed each band, since many show only fill.
    seen: dict[int | None, tuple[Tile, np.ndarray]] = {}
    for tile in chosen:
        for at, own in band_percentiles(tile).items():
            other, theirs = seen.setdefault(at, (tile, own))
            pairs = enumerate(zip(tile.bands, other.bands, strict=True))
            bands = [a if a.common_name else b for place, (a, b) in pairs if at in (place, None)]
            if _are_other_scales(own, theirs, bands, _types(tile), _types(other)):
                where = "" if at is None else f" in {bands[0].name or f'band {at + 1}'}"
                raise _refusal(other, _holds(theirs), tile, _holds(own) + where)
    if as_stored and len({storage[1] for storage in by_storage}) > 1:
        return [
            warning(
                "The tiles declare different scales or offsets, which this model of an earlier "
                "version does not apply. Train it again, or map the tiles one at a time."
            )
        ]
    return offset_warnings(chosen)


def _types(tile: Tile) -> tuple[str, ...]:
    return tuple(file.dtype(number) for file, number in tile.origins)


def _storage(tile: Tile) -> tuple[object, ...]:
    tags = tuple((band.scale, band.offset) for band in tile.bands)
    return _types(tile), tags, tuple(band.units for band in tile.bands)


def band_percentiles(tile: Tile) -> dict[int | None, np.ndarray]:
    """The 2nd, 50th and 98th percentiles of each band that shows ground, by its position. Under
    None are those of the band that reaches furthest from 0."""
    found: dict[int | None, np.ndarray] = {}
    for file in tile.files:
        positions, numbers = tile.bands_in(file)
        for at, values in zip(positions, _sample(file, numbers), strict=True):
            values = values[np.isfinite(values)]
            if len(values) and tile.bands[at].categories is None:
                low, _, high = percentiles = np.percentile(values, [2, 50, 98], method="nearest")
                found |= {at: percentiles} if high > low else {}
    return found | {None: max(found.values(), key=_size)} if found else {}


def _sample(file: RasterFile, numbers: Sequence[int]) -> np.ndarray:
    """(bands, pixels) values of the first patch that is not uniform. The file is left closed."""
    height, width = min(_PATCH, file.height), min(_PATCH, file.width)
    try:
        for place in _PLACES:
            left, top = int((file.width - width) * place), int((file.height - height) * place)
            pixels = file.read(numbers, Window(left, top, width, height), (height, width))
            if len(np.unique(pixels[0])) > 2:
                break
    finally:
        file.close()
    return pixels.reshape(len(numbers), -1)


def _size(percentiles: np.ndarray) -> float:
    return float(np.abs(percentiles).max())


def _are_other_scales(
    first: np.ndarray, second: np.ndarray, bands: Sequence[FileBand], *types: tuple[str, ...]
) -> bool:
    """Whether two tiles' percentiles of these bands differ more than their ground can."""
    small, large = sorted([first, second], key=_size)
    if any(band.common_name in POLARISATIONS for band in bands):
        forms = [(looks_like_decibels(each), looks_linear(each)) for each in (first, second)]
        return {*forms} == {(True, False), (False, True)}
    is_imagery = all(is_reflectance_or_index(b.common_name, b.wavelength_nm) for b in bands)
    # One layer, such as heights, may be near 0 in one tile and in thousands in the next.
    if not is_imagery and len(bands) < 3 and types[0] == types[1]:
        return False
    if _size(small) < LARGEST_FRACTION and (small % 1).any():
        are_counts = is_imagery or len(bands) > 2 or any("int" in each[0] for each in types)
        return are_counts and _size(large) > _SMALLEST_COUNTS
    is_8_bit = [set(each) == {"uint8"} for each in types]
    return is_8_bit[0] != is_8_bit[1] and len(bands) > 2 and _size(large) > PAST_8_BITS


def _holds(percentiles: np.ndarray) -> str:
    return f"holds values from {percentiles[0]:,.5g} to {percentiles[2]:,.5g}"


def _refusal(first: Tile, first_fact: str, second: Tile, second_fact: str) -> InputError:
    return InputError(
        f"The tiles are on different scales: {first.name} {first_fact}, and {second.name} "
        f"{second_fact}. Declare the scale and offset of the one that lacks them (gdal_edit -scale "
        "-offset), or export both alike."
    )
