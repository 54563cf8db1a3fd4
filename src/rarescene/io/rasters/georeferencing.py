"""Where a file's pixels lie on the ground: by a geotransform, control points or a sensor model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from rasterio.crs import CRS
from rasterio.io import DatasetReader
from rasterio.rpc import RPC
from rasterio.transform import RPCTransformer

from rarescene.errors import InputError
from rarescene.imagery import Imagery
from rarescene.io.gdal import GDAL_ERRORS
from rarescene.io.grid import Grid
from rarescene.io.rasters.control_points import ControlPoints, PolynomialPoints, SplinePoints
from rarescene.io.rasters.grid_mapping import unlinked_crs
from rarescene.notices import warning

_CORNERS = 4  # control points that only outline a scene, and say less than its RPCs
_RPC_NODES = np.linspace(0, 1, 17)


@dataclass(frozen=True)
class Georeferencing:
    """How a file is placed. Without control points, its pixels are those of the grid."""

    grid: Grid
    shape: tuple[int, int]  # the file's height and width
    control_points: ControlPoints | None = None
    notices: list[str] = field(default_factory=list)


def read_georeferencing(
    dataset: DatasetReader, name: str = "The imagery", like: Imagery | None = None
) -> Georeferencing:
    """Read a file's geotransform or, if it has none, its ground control points or RPCs.

    A model of format 1 or 2, whose imagery is `like`, gets the file placed as in its training.
    """
    if dataset.transform.is_degenerate:
        raise InputError(f"{name} has pixels of size 0. Georeference it again.")
    older = like if like and like.as_stored else None
    declared = dataset.crs or (None if older else unlinked_crs(dataset))
    grid = Grid(declared, dataset.transform, dataset.width, dataset.height)
    placed = _by_points(dataset, name, older) if grid.transform.is_identity else None
    if placed:
        return placed
    crs, notices = _restored(grid.crs)
    if notices and older and _is_in_pixels_of(older, grid, replace(grid, crs=crs)):
        return Georeferencing(grid, dataset.shape)
    return Georeferencing(replace(grid, crs=crs), dataset.shape, notices=notices)


def laid_over(
    own: Georeferencing, name: str, imagery: Sequence[Georeferencing], imagery_name: str
) -> Georeferencing:
    """How a mask or a label raster lies on imagery, with notices that name it.

    `imagery` has the ways in which the imagery is placed, as from `placements`. A raster without
    georeferencing is placed in the first of them that has its size.
    """
    grid = imagery[-1].grid
    if own.grid.transform.is_identity or grid.transform.is_identity:
        for other in imagery:
            if other.shape == own.shape:
                return replace(other, notices=[])
        height, width = imagery[0].shape
        raise InputError(
            f"{name} is {own.shape[1]} × {own.shape[0]} pixels and the imagery is {width} × "
            f"{height}, and they are not both georeferenced. Give them the same size, or "
            "georeference both."
        )
    notices = [text.replace("The imagery", name, 1) for text in own.notices]
    if own.grid.crs is None or grid.crs is None:
        if own.grid.crs != grid.crs:
            lacking = "the imagery" if own.grid.crs else "it"
            notices.append(
                f"{name}: {lacking} has no coordinate system, so both are taken to share one."
            )
        crs = grid.crs
    else:
        crs, restored = related_crs(own.grid.crs, name, grid.crs, imagery_name)
        notices += restored
    return replace(own, grid=replace(own.grid, crs=crs), notices=notices)


def related_crs(crs: CRS, name: str, other: CRS, other_name: str) -> tuple[CRS, list[str]]:
    """The CRS in which a file is read beside another, and notices. Refuses unrelated systems."""
    if crs == other:
        return crs, []
    from rarescene.io.crs import check_relatable, restored_crs  # pyproj is slow to import

    crs, notices = restored_crs(crs, other, name)
    check_relatable(crs, name, other, other_name)
    return crs, notices


def _restored(crs: CRS | None) -> tuple[CRS | None, list[str]]:
    """The real CRS whose name a local one bears, with a notice, or else the CRS as it is."""
    if crs is None or crs.is_projected or crs.is_geographic:
        return crs, []
    from rarescene.io.crs import restored_crs

    return restored_crs(crs, None, "The imagery")


def _is_in_pixels_of(model: Imagery, local: Grid, real: Grid) -> bool:
    """Whether a model's pixel size is the local grid's and not the real one's, as in Mercator."""
    return local.pixel_size() == model.pixel_size != real.pixel_size()


def _by_points(dataset: DatasetReader, name: str, older: Imagery | None) -> Georeferencing | None:
    points, crs = dataset.gcps
    points = points if crs else []
    has_rpcs = bool(dataset.tags(ns="RPC")) and not (older and older.pixel_size is None)
    fitted: ControlPoints
    try:
        if points and older:
            fitted = PolynomialPoints(points, crs, dataset.shape)
            notices = ["The imagery has only control points, and was warped by them."]
        elif len(points) > (_CORNERS if has_rpcs else 0):
            pixels = np.array([(point.col, point.row) for point in points], float)
            ground = np.array([(point.x, point.y) for point in points], float)
            crs, notices = _restored(crs)
            fitted = spline = SplinePoints(pixels, ground, crs, dataset.shape)
            how = "passes through them" if spline.is_exact else "evens out their errors"
            notices.append(f"The imagery is placed by control points, with a warp that {how}.")
        elif has_rpcs:
            fitted = _from_rpcs(dataset.rpcs, dataset.shape)
            notices = [
                warning(
                    "The imagery is placed by its sensor model (RPCs) at the scene's mean height, "
                    "and relief is not corrected. In hilly ground, orthorectify it first with "
                    "gdalwarp -rpc -to RPC_DEM=dem.tif."
                )
            ]
        else:
            return None
    except (np.linalg.LinAlgError, ValueError, KeyError, *GDAL_ERRORS) as error:
        raise InputError(
            f"{name} cannot be placed by its control points or RPCs ({error}). Georeference it "
            "again, with three or more points that span the image."
        ) from error
    return Georeferencing(fitted.grid, dataset.shape, fitted, notices)


def _from_rpcs(rpcs: RPC, shape: tuple[int, int]) -> SplinePoints:
    """A full grid of control points from rational polynomial coefficients, at their mean height."""
    rows, columns = (each.ravel() for each in np.meshgrid(*np.outer(shape, _RPC_NODES)))
    with RPCTransformer(rpcs, RPC_PIXEL_ERROR_THRESHOLD=0.001, RPC_MAX_ITERATIONS=100) as model:
        ground = np.column_stack(model.xy(rows, columns, rpcs.height_off, offset="ul"))
    if not math.isfinite(ground.sum()):
        raise ValueError("the sensor model has no solution")
    return SplinePoints(np.column_stack([columns, rows]), ground, CRS.from_epsg(4326), shape)
