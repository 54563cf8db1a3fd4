"""Opening raster input. The rest of the package knows imagery on a grid only as a `RasterSource`.

To read a new kind of input, subclass `RasterSource` in a file under `io/sources/`, and recognise
that kind in `open_source`.
"""

from collections.abc import Sequence
from contextlib import ExitStack

from rarescene.imagery import Imagery
from rarescene.io.options import PixelOptions
from rarescene.io.sources.base import RasterSource
from rarescene.io.sources.converted import ConvertedSource
from rarescene.io.sources.files import FileSource, open_files
from rarescene.io.value_checks import choose_conversion, shift_notice, unseen_categories
from rarescene.io.values.tiles import check_tiles
from rarescene.outputs import PathLike

__all__ = ["RasterSource", "open_source"]


def open_source(
    inputs: Sequence[PathLike], options: PixelOptions, like: Imagery | None = None
) -> RasterSource:
    """Open files or URLs as one raster. Close the result, or use it in a `with` block.

    `like` is a model's imagery. The source then has the model's bands, pixel size and units.
    Values that cannot be converted into those with certainty are refused.
    """
    with ExitStack() as on_failure:
        source: RasterSource = on_failure.enter_context(open_files(inputs, options, like))
        if isinstance(source, FileSource):
            source.notices += check_tiles(source.tiles, bool(like and like.as_stored))
        if like:
            source = _in_units_of(like, source)
        on_failure.pop_all()
    return source


def _in_units_of(like: Imagery, source: RasterSource) -> RasterSource:
    """The source with the model's units and codes, and with notices on how its values differ."""
    if conversion := choose_conversion(
        source.sample, source.bands, source.dtype, like, source.name
    ):
        source = ConvertedSource(source, conversion, like.bands)
    source.notices += unseen_categories(source.sample, like)
    if notice := shift_notice(source.sample, like):
        source.notices.append(notice)
    return source
