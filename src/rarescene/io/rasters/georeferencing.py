"""Where a file's pixels lie on the ground: by a geotransform, or by control points."""

from dataclasses import dataclass, field

from rasterio.control import GroundControlPoint
from rasterio.io import DatasetReader
from rasterio.warp import calculate_default_transform

from rarescene.errors import InputError
from rarescene.io.grid import Grid


@dataclass(frozen=True)
class Georeferencing:
    """How a file is placed. Without control points, its pixels are those of the grid."""

    grid: Grid
    control_points: list[GroundControlPoint] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def read_georeferencing(dataset: DatasetReader) -> Georeferencing:
    """Read a file's geotransform or, if it has none, its ground control points."""
    size = dataset.width, dataset.height
    points, points_crs = dataset.gcps
    if dataset.transform.is_degenerate:
        raise InputError(f"{dataset.name} has pixels of size 0. Georeference it again.")
    if not dataset.transform.is_identity or not points or not points_crs:
        grid = Grid(dataset.crs or None, dataset.transform, *size)
        if grid.is_georeferenced or not dataset.tags(ns="RPC"):
            return Georeferencing(grid)
        notice = (
            "The imagery has only a sensor model, so it has no place on the ground yet. "
            "Orthorectify it with gdalwarp -rpc."
        )
        return Georeferencing(grid, notices=[notice])
    transform, width, height = calculate_default_transform(
        points_crs, points_crs, *size, gcps=points
    )
    notice = "The imagery has only control points, and was warped by them."
    return Georeferencing(Grid(points_crs, transform, width, height), points, [notice])
