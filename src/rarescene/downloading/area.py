"""The ground to download: a file's polygons, the rectangle around its points, or its extent."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from affine import Affine
from rasterio.crs import CRS
from shapely.affinity import affine_transform

from rarescene.datasets.input_kinds import VECTOR_SUFFIXES, georeferenced_shape
from rarescene.errors import InputError
from rarescene.io.crs import LON_LAT, check_relatable, to_lon_lat
from rarescene.io.findings import Findings
from rarescene.io.gdal import open_dataset
from rarescene.io.grid import Grid, box_around, wrapped
from rarescene.io.rasters.georeferencing import read_georeferencing
from rarescene.io.reprojection import outlines_on
from rarescene.io.shapes import footprint, simple_parts
from rarescene.io.tables import is_table
from rarescene.io.vectors import Layer, read_all_shapes
from rarescene.limits import MAX_DOWNLOAD_KM
from rarescene.outputs import PathLike
from rarescene.urls import suffix_of, without_keys

_POINT_MARGIN = 300  # metres, so that a point's neighbours are in the cube too
_EARTH_RADIUS_KM = 6371
_DEGREES = CRS.from_string(LON_LAT)


@dataclass(frozen=True, eq=False)
class Area:
    """Polygons in a projection of their own, which is in metres and centred on them."""

    name: str
    crs: CRS
    polygons: np.ndarray

    def share_within(self, footprint: shapely.Geometry, name: str) -> float:
        """The share of the area's convex hull within a shape in degrees, or 0 if the shape misses
        every polygon."""
        parts = outlines_on(Layer(name, np.array([footprint]), LON_LAT, {}, []), self._box, name)
        shape = shapely.union_all(parts)
        if not len(self._index.query(shape, "intersects")):
            return 0
        return float(shape.intersection(self._hull).area / self._hull.area)

    def pixels_on(self, grid: Grid) -> np.ndarray:
        """The polygons, with x as a grid's column and y as its row."""
        return in_pixels(self.polygons, self.crs.to_wkt(), self.name, grid)

    def grid_like(self, other: Grid) -> Grid:
        """The smallest grid that covers the area, and whose pixels coincide with another's."""
        return other.expanded_to([box_around(*shapely.get_coordinates(self.pixels_on(other)).T)])

    def boxes(self) -> list[tuple[float, float, float, float]]:
        """West, south, east and north in degrees. An area across the antimeridian has two boxes."""
        west, south, east, north = box_around(*self._box.outline(_DEGREES))
        start = float(wrapped(np.array(west), 0, 360))
        end = start + min(east - west, 360)
        if end <= 180:
            return [(start, south, end, north)]
        return [(start, south, 180, north), (-180, south, end - 360, north)]

    @cached_property
    def _index(self) -> shapely.STRtree:
        return shapely.STRtree(self.polygons)

    @cached_property
    def _hull(self) -> shapely.Geometry:
        return shapely.geometrycollections(self.polygons).convex_hull

    @cached_property
    def _box(self) -> Grid:
        """The bounding box, as a grid of one pixel."""
        left, bottom, right, top = self._hull.bounds
        return Grid(self.crs, Affine(right - left, 0, left, 0, bottom - top, top), 1, 1)

    def __str__(self) -> str:
        boxes = self.boxes()
        return (
            f"longitude {boxes[0][0]:.3f} to {boxes[-1][2]:.3f}, "
            f"latitude {boxes[0][1]:.3f} to {boxes[0][3]:.3f}"
        )


def read_download_area(path: PathLike, notices: list[str]) -> Area:
    """Read a vector file, a table of places or a raster, and refuse an area that is too large.

    What was decided is added to `notices`.
    """
    name, layers = without_keys(str(path)), _layers(path, notices)
    crs = _centred_crs(np.concatenate([_in_degrees(layer) for layer in layers]), name)
    reach = MAX_DOWNLOAD_KM * 1000
    around = Grid(crs, Affine(reach, 0, -reach, 0, -reach, reach), 2, 2)
    shapes = simple_parts(np.concatenate([outlines_on(layer, around, name) for layer in layers]))[0]
    if not len(shapes):
        raise InputError(f"{name} holds no shape with any extent. Draw the area as a polygon.")
    width, height = np.ptp(shapely.get_coordinates(shapes), axis=0) / 1000
    if max(width, height) > MAX_DOWNLOAD_KM:
        raise _too_large(name, f"{width:,.0f} × {height:,.0f} km")
    is_polygon = shapely.get_dimensions(shapes) == 2
    polygons = list(shapes[is_polygon])
    if not is_polygon.all():
        corners = shapely.total_bounds(shapes[~is_polygon])
        polygons.append(shapely.box(*corners + _POINT_MARGIN * np.array([-1, -1, 1, 1])))
        notices.append(
            f"{name}: the area is the rectangle around its points and lines, with a margin of "
            f"{_POINT_MARGIN} m."
        )
    return Area(name, crs, np.array(polygons))


def in_pixels(shapes: np.ndarray, crs: str, name: str, grid: Grid) -> np.ndarray:
    """The parts of shapes, with x as a grid's column and y as its row."""
    parts = simple_parts(outlines_on(Layer(name, shapes, crs, {}, []), grid, name))[0]
    collection = affine_transform(
        shapely.geometrycollections(parts), (~grid.transform).to_shapely()
    )
    return shapely.get_parts(collection)


def _layers(path: PathLike, notices: list[str]) -> list[Layer]:
    name = without_keys(str(path))
    if not is_table(path) and suffix_of(path) not in VECTOR_SUFFIXES and georeferenced_shape(path):
        with open_dataset(str(path)) as raster:
            grid = read_georeferencing(raster, name).grid
        outline = np.array([footprint(grid.transform, grid.width, grid.height)])
        notices.append(f"{name}: the area is the raster's extent.")
        return [Layer(name, outline, grid.crs.to_wkt() if grid.crs else None, {}, [])]
    findings = Findings()
    layers = read_all_shapes(path, _DEGREES, findings)
    if not any(len(shapely.get_coordinates(layer.shapes)) for layer in layers):
        raise InputError(f"{name} has no features. Check that the edits were saved.")
    if all(layer.crs for layer in layers):
        notices += findings.notices
    return layers


def _in_degrees(layer: Layer) -> np.ndarray:
    """The longitudes and latitudes, (n, 2), of a layer's vertices."""
    if layer.crs is None:
        raise InputError(
            f"{layer.source} states no coordinate system, so its place on Earth is unknown. Assign "
            "one in a GIS and save it again. A table needs the columns longitude and latitude."
        )
    check_relatable(CRS.from_user_input(layer.crs), layer.source, _DEGREES, "the catalogue")
    places = to_lon_lat(layer.crs, *shapely.get_coordinates(layer.shapes).T)
    if places is None or not (np.abs(places) <= (180, 90)).all():
        raise InputError(
            f"{layer.source} has coordinates that lie nowhere on Earth in the coordinate system it "
            "states. Assign its true system in a GIS, and check that x and y are not swapped."
        )
    return places


def _centred_crs(places: np.ndarray, name: str) -> CRS:
    """An azimuthal projection around places in degrees, unless they are far too far apart."""
    longitude, latitude = np.radians(places).T
    ring = np.cos(latitude)
    vectors = np.column_stack(
        [ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)]
    )
    furthest = _EARTH_RADIUS_KM * np.arccos((vectors @ vectors[0]).min().clip(-1, 1))
    if furthest > 2 * MAX_DOWNLOAD_KM:
        raise _too_large(name, f"{furthest:,.0f} km or more")
    x, y, z = vectors.min(axis=0) + vectors.max(axis=0)
    centre = np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))]).round(3).tolist()
    return CRS.from_dict(proj="aeqd", lon_0=centre[0], lat_0=centre[1], datum="WGS84", units="m")


def _too_large(name: str, size: str) -> InputError:
    return InputError(
        f"The area of {name} spans {size}, and the limit is {MAX_DOWNLOAD_KM} km each way. Look "
        "for a stray feature, or split the area and download each part to its own folder."
    )
