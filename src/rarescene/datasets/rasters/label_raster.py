"""A label raster: one file, or a folder of tiles, with the names of its codes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from rasterio.io import DatasetReader

from rarescene.datasets.rasters.label_tile import LabelTile, Placement, reading_labels
from rarescene.datasets.rasters.mask_pairs import images_named_like
from rarescene.errors import InputError, ServerError
from rarescene.formatting import count, listing
from rarescene.io.bands.code_names import category_names
from rarescene.io.gdal import is_remote, open_unchecked
from rarescene.io.images.listing import images_under
from rarescene.io.source import RasterSource
from rarescene.notices import warning
from rarescene.urls import name_of, without_keys


@dataclass(frozen=True)
class LabelRaster:
    """The tiles of one file or folder of labels that lie on the imagery."""

    source: str
    tiles: list[LabelTile] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)  # the local ones, with their sidecars
    notices: list[str] = field(default_factory=list)


def is_raster(source: str) -> bool:
    """Whether GDAL opens the source as a raster, or it is a folder of rasters."""
    return _opens(source) or tile_paths(source) != [source]


def tile_paths(source: str) -> list[str]:
    """The rasters in a folder, or else the source itself."""
    # Some formats are folders, such as Zarr and ArcInfo's grids.
    if is_remote(source) or not Path(source).is_dir() or _opens(source):
        return [source]
    return [str(path) for path in images_under(Path(source))] or [source]


@contextmanager
def open_labels(source: str, name_field: str | None, raster: RasterSource) -> Iterator[LabelRaster]:
    """Open a label raster on any grid. Tiles of a folder that miss the imagery are left out."""
    labels, paths = LabelRaster(without_keys(source)), tile_paths(source)
    misses: dict[str, InputError] = {}
    for path in paths:
        with reading_labels(path), open_unchecked(path) as file:
            labels.files.extend(
                Path(name) for name in file.files if not is_remote(name) and Path(name).is_file()
            )
            if not (placement := _placement(file, raster, alone=len(paths) == 1)):
                misses[path] = _unplaced_error(file, raster)
                continue
            tile = LabelTile(path, file, placement, category_names(file, name_field), raster)
        if tile.off_imagery:
            misses[path] = tile.off_imagery
        else:
            labels.tiles.append(tile)
    if not labels.tiles:
        raise misses[paths[0]]
    if len(paths) > 1:
        labels.notices.append(f"The labels of {source} are in {count(len(labels.tiles), 'tile')}.")
    if misses:
        labels.notices.append(
            warning(
                f"Left out of {source}, as they neither lie on the imagery nor have the name of "
                f"one of its files: {listing(map(name_of, misses), 3)}."
            )
        )
    try:
        yield labels
    finally:
        for tile in labels.tiles:
            tile.close()


def _opens(source: str) -> bool:
    try:
        open_unchecked(source).close()
    except ServerError:
        raise
    except InputError:
        return False
    return True


def _placement(labels: DatasetReader, raster: RasterSource, alone: bool) -> Placement | None:
    """Where a file of labels lies. Without georeferencing it lies on the image that has its name
    or, if it is `alone` and of the imagery's size, on all of the imagery."""
    if not labels.transform.is_identity and not raster.transform.is_identity:
        return labels.crs, labels.transform
    fits_whole = labels.shape == (raster.height, raster.width)
    if alone and fits_whole:
        return raster.crs, raster.transform
    placements: list[Placement] = []
    for path in images_named_like(labels.name, raster.files):
        with open_unchecked(str(path)) as image:
            if image.shape != labels.shape:
                raise InputError(
                    f"{labels.name} is {labels.width} × {labels.height} pixels and its image "
                    f"{path} is {image.width} × {image.height}. Give them the same size, or "
                    "georeference both."
                )
            if image.transform.is_identity != raster.transform.is_identity:
                return None  # the image was placed by control points, and warped
            if placements and placements[0] != (image.crs, image.transform):
                raise InputError(
                    f"{labels.name} has the name of several images, such as {path}. Give each "
                    "image and its mask a name of their own."
                )
            placements.append((image.crs, image.transform))
    return placements[0] if placements else None


def _unplaced_error(labels: DatasetReader, raster: RasterSource) -> InputError:
    return InputError(
        f"{labels.name} is {labels.width} × {labels.height} pixels and the imagery is "
        f"{raster.width} × {raster.height}, and they are not both georeferenced. Give one mask of "
        "the imagery's size, name each mask as its image tile, or georeference both."
    )
