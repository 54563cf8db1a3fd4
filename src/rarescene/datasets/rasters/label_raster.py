"""A label raster: one file, or a folder of tiles, with the names of its codes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from rasterio.io import DatasetReader

from rarescene.datasets.rasters.extents import no_overlap_error
from rarescene.datasets.rasters.label_tile import LabelTile, reading_labels
from rarescene.datasets.rasters.mask_pairs import images_named_like
from rarescene.errors import InputError, ServerError
from rarescene.formatting import count, listing
from rarescene.io.aligned_rasters import AlignedRaster
from rarescene.io.bands.code_names import category_names
from rarescene.io.gdal import is_remote, open_unchecked
from rarescene.io.images.listing import images_under
from rarescene.io.rasters.georeferencing import read_georeferencing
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
            aligned, notices = _align(file, without_keys(path), raster, alone=len(paths) == 1)
            if aligned and aligned.rows and aligned.columns:
                labels.tiles.append(
                    LabelTile(path, file, aligned, category_names(file, name_field))
                )
                labels.notices[:] = labels.notices or notices  # the tiles would all say the same
            else:
                misses[path] = _off_imagery_error(without_keys(path), aligned, raster)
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


def _align(
    labels: DatasetReader, name: str, raster: RasterSource, alone: bool
) -> tuple[AlignedRaster | None, list[str]]:
    """Lay a file of labels over the imagery, with notices. Without georeferencing it lies on the
    image that has its name or, if it is `alone` and of the imagery's size, on the whole."""
    has_place = not read_georeferencing(labels, name).grid.transform.is_identity
    by_place = has_place and not raster.transform.is_identity
    by_size = alone and labels.shape == (raster.height, raster.width)
    images = [] if by_place or by_size else images_named_like(name, raster.files)
    if not images:
        aligned = AlignedRaster(labels, name, raster) if by_place or alone else None
        return aligned, aligned.notices if aligned else []
    found = []
    for path in images:
        with open_unchecked(str(path)) as image:
            if image.shape != labels.shape:
                raise InputError(
                    f"{name} is {labels.width} × {labels.height} pixels and its image {path} is "
                    f"{image.width} × {image.height}. Give them one size, or georeference both."
                )
            found.append(AlignedRaster(image, name, raster))
    if any(other.grid != found[0].grid for other in found):
        raise InputError(
            f"{name} has the name of several images: {listing(images, 3)}. Give each image and its "
            "mask a name of their own."
        )
    return found[0], ["Masks without georeferencing are laid on the images that have their names."]


def _off_imagery_error(
    name: str, aligned: AlignedRaster | None, raster: RasterSource
) -> InputError:
    if aligned is None:
        return InputError(
            f"{name} and the imagery are not both georeferenced, and no image has its name. Name "
            "each mask as its image tile, or georeference both."
        )
    moved, own = (aligned.grid.outline(crs) for crs in (raster.crs, aligned.grid.crs))
    return no_overlap_error(name, np.column_stack(moved), raster, np.column_stack(own))
