"""One day's satellite products as a source, with any other rasters stacked beside them."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np

from rarescene.errors import InputError
from rarescene.imagery import Band, Imagery
from rarescene.io.bands.choosing import chosen_bands
from rarescene.io.bands.file_names import name_stack
from rarescene.io.bands.identity import sensor_notice
from rarescene.io.chip_limits import check_chip_limits
from rarescene.io.grid import Grid
from rarescene.io.options import DataOptions, PixelOptions
from rarescene.io.products.band_choice import bands_on_offer, choose_product_bands
from rarescene.io.products.notices import level_notices, missing_mask_notices, reading_notice
from rarescene.io.products.product import Product
from rarescene.io.products.product_file import ProductFile
from rarescene.io.rasters.band_choice import choose_bands, read_headers
from rarescene.io.rasters.categories import resolve_palettes
from rarescene.io.rasters.footprints import (
    covering_grid,
    find_overlaps,
    no_shared_ground,
    shared_grid,
)
from rarescene.io.rasters.layers import layer_path
from rarescene.io.rasters.mask_file import MaskFile
from rarescene.io.rasters.tiles import Tile, arrange_tiles
from rarescene.io.scaling import PixelSample
from rarescene.io.sources.files import FileSource, on_grid
from rarescene.io.sources.pixel_sizes import at_pixel_size
from rarescene.outputs import PathLike

_LARGE_BLOCK, _LARGE_RASTER, _SAMPLED = 1024, 4096, 512  # pixels a side
_ENOUGH_PIXELS = 1024
_KEPT_BYTES = 2**28


class ProductSource(FileSource):
    """Products as one source. Made by `open_products`."""

    keeps_clouds = False

    def __init__(self, tiles: Sequence[Tile], grid: Grid, mask: MaskFile | None) -> None:
        super().__init__(tiles, grid, mask)
        products = [file for tile in tiles for file in tile.files if isinstance(file, ProductFile)]
        self._products = products
        if self.key:
            facts = repr((self.key, [file.contents for file in products]))
            self.key = hashlib.sha256(facts.encode()).hexdigest()
        self._has_costly_patches = any(
            max(file.height, file.width) > _LARGE_RASTER
            and (file.block_height >= _LARGE_BLOCK or not file.has_only_known_files)
            for file in products
        )

    def describe(self, chip_size: int, rgb: Sequence[int | str] | None = None) -> Imagery:
        if not self.sample.size and any(file.masks_clouds for file in self._products):
            raise InputError(
                f"{self.name} has no clear pixel (missing: {self.nodata}). Use a clearer date, or "
                "give --keep-clouds if its mask is wrong."
            )
        for file in self._products:  # chips are about to be read
            file.keep_small_windows(_KEPT_BYTES // len(self._products))
        imagery = super().describe(chip_size, rgb)
        return imagery.model_copy(update={"keeps_clouds": self.keeps_clouds})

    @cached_property
    def sample(self) -> np.ndarray:
        """From an overview, where patches all over the raster would decode or fetch most of it."""
        if self._has_costly_patches:
            sample = PixelSample(len(self.bands))
            sample.add(self.overview(_SAMPLED).pixels)
            if sample.seen - sample.missing >= _ENOUGH_PIXELS:
                return sample.values
        return super().sample


def open_products(
    products: Sequence[Product],
    options: PixelOptions,
    like: Imagery | None = None,
    *,
    grid: Grid | None = None,
    bands: Sequence[Band] | None = None,
    others: Sequence[PathLike] = (),
) -> ProductSource:
    """Join the products of one day, each with its own scale, offset and cloud mask.

    The source has the bands and the pixel size of `like`, unless `bands` and a `grid` are given.
    `others` are raster files, such as heights, that are stacked after the products' bands.
    """
    expected = bands or (like.bands if like else None)
    if others:
        tiles, notices = _with_layers(products, others, options, like)
    else:
        if cast(DataOptions, options).get("categorical"):
            raise InputError(f"The bands of {products[0].id} are amounts. Leave out --categorical.")
        tiles, notices = product_tiles(products, options, like, expected)
    stacks = [tile.files for tile in tiles]
    is_stack = len(stacks[0]) > 1
    native = shared_grid(stacks) if is_stack else covering_grid([file for (file,) in stacks])
    grid, resampled = (grid, []) if grid else at_pixel_size(native, like)
    source = on_grid(ProductSource, tiles, grid, native, options)
    source.keeps_clouds = keeps_clouds(options, like)
    files = [path for stack in stacks for file in stack for path in file.files]
    source.files = tuple(dict.fromkeys([*files, *source.files]))
    source.notices = list(dict.fromkeys([*notices, *resampled, *source.notices]))
    return source


def product_tiles(
    products: Sequence[Product],
    options: PixelOptions,
    like: Imagery | None,
    expected: Sequence[Band] | None,
) -> tuple[list[Tile], list[str]]:
    """A tile for each product, with the same bands and its clouds masked. Also returns notices.

    Only the files of the bands that `options` name, or that are `expected`, are opened.
    """
    are_variables = bool(like and like.tabular)
    chosen, matching = choose_product_bands(products, options.get("bands"), expected, are_variables)
    check_chip_limits(len(chosen[0]), 1)
    products, tiles = _distinct_tiles(products, chosen, options, like)
    return tiles, [*_notices(products, tiles, options, like, expected), *matching]


def keeps_clouds(options: PixelOptions, like: Imagery | None) -> bool:
    """Whether the imagery's own cloud masks are off, by the user's word or as in training."""
    return bool(options.get("keep_clouds") or (like and like.keeps_clouds))


def _distinct_tiles(
    products: Sequence[Product],
    chosen: Sequence[Sequence[int]],
    options: PixelOptions,
    like: Imagery | None,
) -> tuple[list[Product], list[Tile]]:
    """The products with their offsets settled, and their tiles. Of copies that cover the same
    ground, such as an archive and its unpacked folder, one is kept."""
    distinct: dict[object, tuple[Product, Tile]] = {}
    for product, positions in zip(map(Product.settled, products), chosen, strict=True):
        tile = product_tile(product, positions, options, like)
        distinct.setdefault((product.id, tile.files[0].grid), (product, tile))
    return [product for product, _ in distinct.values()], [tile for _, tile in distinct.values()]


def product_tile(
    product: Product, positions: Sequence[int], options: PixelOptions, like: Imagery | None
) -> Tile:
    """The bands at these positions of a settled product, with its clouds masked."""
    keep_clouds = keeps_clouds(options, like)
    file = ProductFile(product, positions, options.get("nodata"), like, keep_clouds)
    named = chosen_bands(product.file_bands(), positions)
    bands = [
        replace(band, scale=own.scale, offset=own.offset)
        for band, own in zip(named, file.bands, strict=True)
    ]
    return Tile(bands, [(file, band.number) for band in file.bands])


def _notices(
    products: Sequence[Product],
    tiles: Sequence[Tile],
    options: PixelOptions,
    like: Imagery | None,
    expected: Sequence[Band] | None,
) -> list[str]:
    keep_clouds, first = keeps_clouds(options, like), tiles[0]
    origins = zip(first.bands, first.origins, strict=True)
    own = [band for band, (file, _) in origins if isinstance(file, ProductFile)]
    if like and like.as_stored:
        own = [replace(band, units="stored numbers, like the model's") for band in own]
    return [
        *([reading_notice(products, own, keep_clouds)] if own else []),
        *(text for product in products for text in product.notices),
        *(missing_mask_notices(products) if not (keep_clouds or options.get("mask")) else []),
        *level_notices([*(band for tile in tiles for band in tile.bands), *(expected or ())]),
        *(text for tile in tiles for file in tile.files for text in file.notices),
    ]


def _with_layers(
    products: Sequence[Product],
    paths: Sequence[PathLike],
    options: PixelOptions,
    like: Imagery | None,
) -> tuple[list[Tile], list[str]]:
    """The products' tiles, each stacked with the tiles of other files that it overlaps."""
    expected = like.bands if like else None
    offered = bands_on_offer(products[0], options.get("bands"), expected)
    is_choice = len(products) == 1 or options.get("bands")
    chosen, _ = choose_product_bands(
        products, [at + 1 for at in offered] if is_choice else None, None
    )
    products, own = _distinct_tiles(products, chosen, options, like)
    files = read_headers(paths, options, like)
    resolve_palettes(files, True, like)  # beside a product, a colour table is never a picture
    layers = arrange_tiles(files)
    overlaps = find_overlaps([*(tile.files[0] for tile in own), *files])
    names = layers.tiles[0].bands
    if len(layers.tiles[0].files) == 1:  # which no stack has named yet
        path = layer_path([tile.files[0] for tile in layers.tiles])
        names = name_stack(["product", path], [[], names])[1]
    after = [replace(band, number=len(products[0].bands) + band.number) for band in names]
    stacked = [
        Tile([*tile.bands, *after], [*tile.origins, *layer.origins])
        for tile in own
        for layer in layers.tiles
        if all(file in overlaps[tile.files[0]] for file in layer.files)
    ]
    if not stacked:
        raise no_shared_ground([own[0].files[0], *layers.tiles[0].files])
    tiles, band_notices = choose_bands(stacked, options, like)
    return tiles, [
        *_notices(products, tiles, options, like, expected),
        f"Stacked after the product's bands, where they overlap: {layers.tiles[0].name}.",
        *layers.notices,
        *(text for text in band_notices if text != sensor_notice(tiles[0].bands)),
    ]
