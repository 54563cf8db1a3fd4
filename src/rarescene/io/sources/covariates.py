"""Reading a source as covariates."""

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
