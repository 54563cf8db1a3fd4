"""Bringing points, lines and polygons into the coordinates of a raster's grid."""

from typing import Protocol

import numpy as np
import shapely
from rasterio.crs import CRS

from rarescene.io.crs import check_relatable, restored_crs, transformer
from rarescene.io.grid import Grid, world_width, wrapped
from rarescene.io.shapes import repaired, simple_parts

# A straight edge of this length bends by a few centimetres in another coordinate system.
_STRAIGHT_METRES = 1000
_METRES_PER_RADIAN = 6_371_000
_MOST_STEPS = 10_000  # vertices added to one outline
_NEAR_DEGREES = 20  # further from a raster, its projection may tear a shape right across it


class Features(Protocol):
    """Shapes from a file, such as a `Layer`."""

    @property
    def source(self) -> str:
        """The file, for messages."""

    @property
    def shapes(self) -> np.ndarray:
        """The geometries, with None where a feature has none."""

    @property
    def crs(self) -> str | None:
        """The coordinate system that the file states."""


def shapes_on(features: Features, grid: Grid, raster_name: str) -> np.ndarray:
    """The shapes in the x and y of the grid. If either has no CRS, they are taken to share one.

    Longitudes are counted as the grid counts them, and a shape across the antimeridian stays whole.
    Vertices that the grid's CRS cannot express become infinite.
    """
    crs = _crs_of(features, grid, raster_name)
    return _moved(_unbroken(features.shapes, crs), crs, grid)


def outlines_on(features: Features, grid: Grid, raster_name: str) -> np.ndarray:
    """As `shapes_on`, for areas that may be far larger than the raster. They are made valid, long
    edges bend with the projection, and what lies on another part of the globe is cut off."""
    crs = _crs_of(features, grid, raster_name)
    shapes = repaired(_unbroken(features.shapes, crs))
    if crs is not None and crs != grid.crs:
        unit = crs.units_factor[1] * (_METRES_PER_RADIAN if crs.is_geographic else 1)
        shapes = _near(shapes, crs, grid)
        steps = np.fmax(shapely.length(shapes) / _MOST_STEPS, _STRAIGHT_METRES / unit)
        shapes = shapely.segmentize(shapes, steps)
    return repaired(_moved(shapes, crs, grid))


def _crs_of(features: Features, grid: Grid, raster_name: str) -> CRS | None:
    if features.crs is None or grid.crs is None:
        return grid.crs
    crs, _ = restored_crs(features.crs, grid.crs, features.source)
    check_relatable(crs, features.source, grid.crs, raster_name)
    return crs


def _moved(shapes: np.ndarray, crs: CRS | None, grid: Grid) -> np.ndarray:
    if crs != grid.crs:
        shapes = shapely.transform(shapes, transformer(crs, grid.crs).transform, interleaved=False)
        shapes = _unbroken(shapes, grid.crs)
    world = world_width(grid.crs)
    return _around(shapes, grid.middle_x, world) if world else shapes


def _unbroken(shapes: np.ndarray, crs: CRS | None) -> np.ndarray:
    """A copy in which a shape from 179° to -179° runs to 181°, and not around the globe.

    A shape that is very large either way, such as a box around all continents, stays as it is.
    """
    shapes = shapes.copy()
    if world := world_width(crs):
        west, south, east, north = shapely.bounds(shapes).T
        with np.errstate(invalid="ignore"):
            wide = np.flatnonzero((east - west > world * 3 / 4) & (north - south < world / 4))
        vertices, owners = shapely.get_coordinates(shapes[wide], return_index=True)
        vertices[:, 0] = wrapped(vertices[:, 0], east[wide][owners], world)
        joined = shapely.set_coordinates(shapes[wide], vertices)
        widths = np.diff(shapely.bounds(joined)[:, 0::2])[:, 0]
        narrow = (widths > 0) & (widths < world / 4)
        shapes[wide[narrow]] = joined[narrow]
    return shapes


def _around(shapes: np.ndarray, middle: float, world: float) -> np.ndarray:
    """The shapes within half a turn of the globe from `middle`. Those across the far side are cut
    there, and each piece is moved by itself."""
    start = middle - world / 2
    west, _, east, _ = shapely.bounds(shapes).T
    placed = np.isfinite(west) & np.isfinite(east)
    first = np.floor((np.where(placed, west, middle) - start) / world)
    last = np.ceil((np.where(placed, east, middle) - start) / world) - 1
    shapes = _shifted(shapes, -first * world)
    for index in np.flatnonzero(last == first + 1):
        whole = repaired(shapes[[index]])
        halves = np.concatenate([whole, _shifted(whole, np.array([-world]))])
        pieces = _within(halves, (start, -world, start + world, world))
        shapes[index] = shapely.union_all(pieces)
    return shapes


def _near(shapes: np.ndarray, crs: CRS, grid: Grid) -> np.ndarray:
    """Shapes in degrees, less what lies far from a raster in a projection of its own region."""
    xs, ys = grid.outline(crs)
    world = world_width(crs)
    if not (world and crs.is_geographic and len(xs)) or world_width(grid.crs):
        return shapes
    margin = _NEAR_DEGREES * world / 360
    if np.ptp(xs) + 2 * margin >= world:
        return shapes
    bounds = (xs.min() - margin, ys.min() - margin, xs.max() + margin, ys.max() + margin)
    return _within(_around(shapes, (xs.min() + xs.max()) / 2, world), bounds)


def _within(shapes: np.ndarray, bounds: tuple[float, float, float, float]) -> np.ndarray:
    """Each shape's part within the bounds. None for a shape that merely touches them, or less."""
    box, shapes = shapely.box(*bounds), shapes.copy()
    for index in np.flatnonzero(~shapely.covers(box, shapes) & ~shapely.is_missing(shapes)):
        parts = simple_parts(shapely.intersection(shapes[[index]], box))[0]
        parts = parts[shapely.get_dimensions(parts) == shapely.get_dimensions(shapes[index])]
        shapes[index] = shapely.union_all(parts) if len(parts) else None
    return shapes


def _shifted(shapes: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """A copy of the shapes, each with its distance added to x."""
    shapes, moving = shapes.copy(), np.flatnonzero(distances)
    vertices, owners = shapely.get_coordinates(shapes[moving], return_index=True)
    vertices[:, 0] += distances[moving][owners]
    shapes[moving] = shapely.set_coordinates(shapes[moving], vertices)
    return shapes
