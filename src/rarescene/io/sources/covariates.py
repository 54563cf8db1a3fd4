"""Reading a source as covariates."""

from collections.abc import Sequence

from rarescene.imagery import Band
from rarescene.io.bands.columns import file_stem
from rarescene.io.bands.names import canonical
from rarescene.io.sources.base import RasterSource
from rarescene.io.sources.files import FileSource


def keep_cell_values(source: RasterSource) -> None:
    """Have a pixel take the value of a coarser layer's cell, and not one between its cells.

    That is the value in a table that was sampled from the layers.
    """
    if isinstance(source, FileSource):
        for file in (file for tile in source.tiles for file in tile.files):
            file.is_interpolated = False
        source.close()  # forgets what has been read
        vars(source).pop("sample", None)
        source.key = source.key and f"{source.key} by cell"


def with_file_stems(source: RasterSource, bands: Sequence[Band]) -> tuple[Band, ...]:
    """The source's bands, with the names of their files where those tell more.

    The layers of elevation_srtm.tif and slope_srtm.tif are called elevation and slope, so that
    another region's files are found too. Their model must still prefer them to elevation.tif.
    """
    if not isinstance(source, FileSource) or len(source.tiles) > 1:
        return tuple(bands)
    named = []
    for band, (file, _) in zip(bands, source.tiles[0].origins, strict=True):
        stem, is_whole_file = file_stem(file.path), file.count == 1 and not file.bands[0].variable
        tells_more = is_whole_file and band.name and canonical(stem) != canonical(band.name)
        named.append(band.model_copy(update={"file_stem": stem}) if tells_more else band)
    return tuple(named)
