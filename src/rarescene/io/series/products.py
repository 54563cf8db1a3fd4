"""Satellite products of several dates: a series, a stack of two or three dates, or one mosaic."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from rarescene.errors import InputError
from rarescene.formatting import count, listed
from rarescene.imagery import Band, Imagery
from rarescene.io.bands import choosing
from rarescene.io.bands.names import FileBand
from rarescene.io.bands.pairing import pair_bands
from rarescene.io.options import PixelOptions
from rarescene.io.products.band_choice import bands_on_offer
from rarescene.io.products.finding import Found
from rarescene.io.products.notices import level_notices, missing_mask_notices, what_is_masked
from rarescene.io.products.product import Product
from rarescene.io.rasters.band_choice import read_headers
from rarescene.io.rasters.footprints import find_overlaps, no_shared_ground, shared_grid
from rarescene.io.rasters.tiles import Tile
from rarescene.io.series.dating import FEWEST_DATES, band_dates, dates_per_place
from rarescene.io.series.opening import open_dated_files
from rarescene.io.series.scenes import Scene
from rarescene.io.sources.base import RasterSource
from rarescene.io.sources.files import on_grid
from rarescene.io.sources.pixel_sizes import at_pixel_size
from rarescene.io.sources.products import (
    ProductSource,
    keeps_clouds,
    open_products,
    product_tile,
    product_tiles,
)


def open_dated_products(found: Found, options: PixelOptions, like: Imagery | None) -> RasterSource:
    """Open products by how many dates their ground was seen on, or as a model was trained."""
    products = found.products
    if undated := [product.id for product in products if not product.date]:
        raise InputError(
            f"Nothing tells the date of {listed(undated, 3)}, so it has no place among other "
            "dates. Put its date in the name of its folder, such as 2024-02-01."
        )
    expected = (like.dated_bands or like.bands) if like else None
    products = [product.settled() for product in products]
    shared = None if like or options.get("bands") else _shared_by_sensors(products)
    expected = shared or expected
    scenes = [
        Scene(each.date, [product_tile(each, _needed(each, options, expected), options, like)])
        for each in products
    ]
    seen = dates_per_place({scene.files[0]: [scene.date] for scene in scenes})
    if like.season if like else seen >= FEWEST_DATES:
        files = read_headers(found.others, options, like) if found.others else []
        source = open_dated_files(band_dates(files), options, like, scenes)
        source.notices += _notices(products, scenes, options, like)
        if shared:
            source.notices.append("Only the bands that all these sensors have are read.")
        return source
    if seen < 2 and not (like and _date_count(like) > 1):
        return open_products(products, options, like, others=found.others)
    return _as_stack(replace(found, products=products), options, like)


def _shared_by_sensors(products: Sequence[Product]) -> tuple[Band, ...] | None:
    """The default bands that every sensor has, if that leaves some out but not all.

    Any other band would be seen on too few dates, and cost the pixels that lack it.
    """
    offers: dict[str | None, list[FileBand]] = {}
    for product in products:
        bands = product.file_bands()
        own = [bands[at] for at in bands_on_offer(product, None, None)]
        offers[product.sensor] = max(offers.get(product.sensor, []), own, key=len)
    fewest = min(offers.values(), key=len)
    pairs = zip(fewest, *(pair_bands(own, fewest) for own in offers.values()), strict=True)
    shared = tuple(band.record() for band, *places in pairs if None not in places)
    return shared if 0 < len(shared) < max(map(len, offers.values())) else None


def _needed(product: Product, options: PixelOptions, expected: Sequence[Band] | None) -> list[int]:
    """The positions of the product's bands that may be chosen. Only their files are opened."""
    bands, wanted = product.file_bands(), choosing.listed(options.get("bands") or ())
    needed: set[int | None] = set()
    if not wanted:
        records = [FileBand.from_record(n, band) for n, band in enumerate(expected or (), 1)]
        needed.update(pair_bands(bands, records))
    elif not any(item[:1].isdecimal() for item in wanted):  # numbers count all bands
        for item in wanted:
            with suppress(InputError):  # it may name a layer, or a band of another sensor
                needed.update(choosing.find_bands(bands, [item], product.id))
    return [at for at in range(len(bands)) if at in needed] or bands_on_offer(
        product, wanted, expected
    )


def _notices(
    products: Sequence[Product],
    scenes: Sequence[Scene],
    options: PixelOptions,
    like: Imagery | None,
) -> list[str]:
    """One line on all the products and their masks, and any warnings."""
    sensors = listed(dict.fromkeys(product.sensor or "STAC" for product in products))
    units = listed(dict.fromkeys(band.units for band in scenes[0].bands if band.units))
    line = f"Read {len(products)} {sensors} products{f', as {units}' if units else ''}."
    if keeps_clouds(options, like):
        line += " Clouds are kept."
    elif masked := what_is_masked(products):
        line += f" On each date, {masked}."
    is_settled = keeps_clouds(options, like) or options.get("mask")
    return [
        line,
        *dict.fromkeys(text for product in products for text in product.notices),
        *([] if is_settled else missing_mask_notices(products)),
        *level_notices(
            [*(band for scene in scenes for band in scene.bands), *(like.bands if like else ())]
        ),
    ]


def _date_count(like: Imagery) -> int:
    """How many times a model has its first band."""
    first = like.bands[0].common_name, like.bands[0].wavelength_nm
    own = [(band.common_name, band.wavelength_nm) for band in like.bands]
    return own.count(first) if any(first) else 1


def _as_stack(found: Found, options: PixelOptions, like: Imagery | None) -> ProductSource:
    """The dates' bands one after another, over the ground that is clear on all of them."""
    by_date = defaultdict(list)
    for product in found.products:
        by_date[product.date].append(product)
    dates = listed(by_date, 4)
    if like and _date_count(like) != len(by_date):
        raise InputError(
            f"The products show the same ground on {count(len(by_date), 'date')} ({dates}), but "
            f"the model was trained on {count(_date_count(like), 'date')}. Give as many."
        )
    if found.others:
        raise InputError(
            f"{found.others[0]} cannot be stacked with products of {len(by_date)} dates. Leave it "
            f"out, or give one date, or a series of {FEWEST_DATES} or more."
        )
    layers, notices = [], []
    for index, products in enumerate(by_date.values()):
        size = len(like.bands) // len(by_date) if like else 0
        expected = like.bands[index * size : (index + 1) * size] if like else None
        tiles, own = product_tiles(products, options, like, expected)
        layers.append(tiles)
        notices += own
    overlaps = find_overlaps([tile.files[0] for tiles in layers for tile in tiles])
    stacks = [
        _stacked(tiles)
        for tiles in itertools.product(*layers)
        if all(a.files[0] in overlaps[b.files[0]] for a, b in itertools.combinations(tiles, 2))
    ]
    if not stacks:
        raise no_shared_ground([tiles[0].files[0] for tiles in layers])
    native = shared_grid([tile.files for tile in stacks])
    grid, resampled = at_pixel_size(native, like)
    source = on_grid(ProductSource, stacks, grid, native, options)
    source.keeps_clouds = keeps_clouds(options, like)
    files = [path for tile in stacks for file in tile.files for path in file.files]
    source.files = tuple(dict.fromkeys([*files, *source.files]))
    notices.append(
        f"The dates ({dates}) were stacked in this order, so a pixel must be clear on all of them. "
        f"{FEWEST_DATES} or more would be a time series, whose gaps are filled."
    )
    source.notices = list(dict.fromkeys([*notices, *resampled, *source.notices]))
    return source


def _stacked(tiles: Sequence[Tile]) -> Tile:
    bands = (band for tile in tiles for band in tile.bands)
    numbered = [replace(band, number=number) for number, band in enumerate(bands, 1)]
    return Tile(numbered, [origin for tile in tiles for origin in tile.origins])
