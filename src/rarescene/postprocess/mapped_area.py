"""The ground that a map stands for: its cells, or their parts within an area of interest."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import shapely
from affine import Affine
from rasterio.crs import CRS
from rasterio.windows import Window
from shapely.affinity import affine_transform

from rarescene.io.hectares import cell_hectares
from rarescene.io.shapes import simple_parts

if TYPE_CHECKING:
    from rarescene.postprocess.overlay import Overlay

_LEAST_SHARE = 1e-9  # of a cell; one that is on the map must have some chance of being sampled
_FEW_VERTICES, _FEW_SHAPES = 500, 4


class MappedArea:
    """Measures and cuts a map's cells. `outline` is the area of interest, if there is one, with x
    as the column and y as the row."""

    def __init__(
        self, crs: CRS | None, transform: Affine, outline: shapely.Geometry | None = None
    ) -> None:
        self.crs, self.transform, self.outline = crs, transform, outline

    @property
    def geometry_type(self) -> str:
        """The type of the shapes that `cut` returns. An outline may cut a cell in two."""
        return "Polygon" if self.outline is None else "MultiPolygon"

    def hectares(self, window: Window) -> np.ndarray:
        """Return the hectares of a window's cells within the area. They broadcast to its shape."""
        whole = cell_hectares(self.crs, self.transform, window)
        if self.outline is None:
            return whole
        return np.asarray(whole * self._overlay.shares(window).clip(_LEAST_SHARE, 1))

    def cut(self, polygons: np.ndarray) -> np.ndarray:
        """Return the parts within the area of polygons in the map's coordinates, running
        anticlockwise."""
        if self.outline is None:
            return polygons
        return np.asarray(shapely.orient_polygons(within(polygons, self._outline_on_ground)))

    @cached_property
    def _outline_on_ground(self) -> shapely.Geometry:
        return shapely.make_valid(affine_transform(self.outline, self.transform.to_shapely()))

    @cached_property
    def _overlay(self) -> "Overlay":
        from rarescene.postprocess.overlay import Overlay  # SciPy is slow to import

        return Overlay(simple_parts(np.array([self.outline]))[0])


def within(polygons: np.ndarray, outline: shapely.Geometry) -> np.ndarray:
    """Return each polygon's part within the outline, as a multipolygon that may be empty."""
    shapely.prepare(outline)
    cut, crossing = polygons.copy(), ~shapely.is_missing(polygons)
    crossing &= ~shapely.is_empty(polygons) & ~shapely.covers(outline, polygons)
    cut[crossing] = _intersections(polygons[crossing], outline)
    return _as_multipolygons(cut)


def _intersections(polygons: np.ndarray, outline: shapely.Geometry) -> np.ndarray:
    """Intersect many small polygons with one long outline. Each half of them needs only the part of
    the outline that lies near it."""
    if len(polygons) <= _FEW_SHAPES or shapely.get_num_coordinates(outline) <= _FEW_VERTICES:
        return np.asarray(shapely.intersection(polygons, outline))
    corners, cut = shapely.bounds(polygons)[:, :2], polygons.copy()
    for half in np.array_split(np.argsort(corners[:, np.ptp(corners, axis=0).argmax()]), 2):
        near = outline.intersection(shapely.box(*shapely.total_bounds(polygons[half])))
        cut[half] = _intersections(polygons[half], _as_multipolygons(np.array([near]))[0])
    return cut


def _as_multipolygons(shapes: np.ndarray) -> np.ndarray:
    """Return the shapes without the points and lines that an intersection leaves."""
    parts, owners = simple_parts(shapes)
    filled = shapely.get_dimensions(parts) == 2
    joined = np.full(len(shapes), shapely.MultiPolygon())
    if filled.any():
        shapely.multipolygons(parts[filled], indices=owners[filled], out=joined)
    return joined
