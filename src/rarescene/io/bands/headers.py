"""What a raster file's header says of its bands."""

from rasterio.io import DatasetReader

from rarescene.io.bands.names import FileBand, name_band


def header_bands(dataset: DatasetReader, path: str) -> list[FileBand]:
    """Every band of the file at `path`, alpha bands too."""
    described = zip(dataset.indexes, dataset.descriptions, dataset.colorinterp, strict=True)
    return [name_band(number, text, colour.name) for number, text, colour in described]
