"""Opening raster input. The rest of the package knows imagery on a grid only as a `RasterSource`.

To read a new kind of input, subclass `RasterSource` in a file under `io/sources/`, and recognise
that kind in `open_source`.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from rarescene.errors import InputError
from rarescene.imagery import Imagery
from rarescene.io.memory.stand_ins import stand_ins_among
from rarescene.io.options import PixelOptions
from rarescene.io.products.finding import Found, find_products, stands_for_product
from rarescene.io.rasters.band_choice import read_headers
from rarescene.io.sources.base import RasterSource
from rarescene.io.sources.converted import ConvertedSource
from rarescene.io.sources.files import FileSource, open_files
from rarescene.io.sources.mask_coverage import check_not_all_hidden
from rarescene.io.sources.products import open_products
from rarescene.io.sources.unstored_sensor import open_by_name_or_sensor
from rarescene.io.value_checks import choose_conversion, shift_notice, unseen_categories
from rarescene.io.values.tiles import check_tiles
from rarescene.outputs import PathLike

if TYPE_CHECKING:
    from rarescene.io.series.source import SeriesSource

__all__ = ["RasterSource", "open_source"]


def open_source(
    inputs: Sequence[PathLike], options: PixelOptions, like: Imagery | None = None
) -> RasterSource:
    """Open files, URLs or products as one raster. Close it, or use it in a `with` block.

    `like` is a model's imagery. The source then has the model's bands, pixel size and units.
    Values that cannot be converted into those with certainty are refused.
    """
    with ExitStack() as on_failure:
        source: RasterSource = on_failure.enter_context(_open(inputs, options, like))
        if isinstance(source, FileSource):
            source.notices += check_tiles(source.tiles, bool(like and like.as_stored))
            if source.mask:
                check_not_all_hidden(source.mask, source)
        if like:
            source = _in_units_of(like, source)
        on_failure.pop_all()
    source.arrays = stand_ins_among([*inputs, options.get("mask")])
    return source


def _open(inputs: Sequence[PathLike], options: PixelOptions, like: Imagery | None) -> RasterSource:
    """The source that fits the kind of the inputs."""
    # Models of formats 1 and 2 saw a product's files as any others, and without their cloud mask.
    is_plain = like and like.as_stored and not any(map(stands_for_product, inputs))
    found = Found([], list(inputs), []) if is_plain else find_products(inputs)
    if not found.products:
        files = read_headers(inputs, options, like)
        if not like or like.season:  # a model without a season reads dates as a stack
            from rarescene.io.series.opening import open_series

            if series := open_series(inputs, files, options, like):
                return series
        if options.get("keep_clouds"):
            raise InputError(
                "--keep-clouds is for a satellite product, whose own cloud mask it turns off. No "
                "such mask is applied here, so leave it out."
            )
        if like and like.as_stored:
            return open_by_name_or_sensor(files, options, like)
        return open_files(files, options, like)
    if sum(not product.date for product in found.products) > 1:
        from rarescene.io.series.dating import with_folder_dates

        found = replace(found, products=with_folder_dates(found.products))
    if len({product.date for product in found.products}) > 1 or (like and like.season):
        from rarescene.io.series.products import open_dated_products

        source = open_dated_products(found, options, like)
    else:
        source = open_products(found.products, options, like, others=found.others)
    source.notices += found.notices
    return source


def _in_units_of(like: Imagery, source: RasterSource) -> RasterSource:
    """The source with the model's units and codes, and with notices on how its values differ."""
    if conversion := choose_conversion(
        source.sample, source.bands, source.dtype, like, source.name
    ):
        if like.season:
            cast("SeriesSource", source).convert(conversion, like.bands)
        else:
            source = ConvertedSource(source, conversion, like.bands)
    sample = source.sample
    source.notices += unseen_categories(sample, like)
    if notice := shift_notice(sample, like):
        source.notices.append(notice)
    return source
