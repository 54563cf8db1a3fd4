"""Shapely geometries: a raster's outline, repairs, and splitting into parts."""

import numpy as np
import shapely
from affine import Affine
from shapely.affinity import affine_transform


def footprint(transform: Affine, width: int, height: int) -> shapely.Polygon:
    """The outline of a raster, in its coordinate system."""
    return affine_transform(shapely.box(0, 0, width, height), transform.to_shapely())


def repaired(shapes: np.ndarray) -> np.ndarray:
    """A copy of the shapes, made valid. A shape with a vertex that is not finite becomes None."""
    vertices, owners = shapely.get_coordinates(shapes, return_index=True)
    shapes = shapes.copy()
    shapes[owners[~np.isfinite(vertices).all(axis=1)]] = None
    broken = ~shapely.is_valid(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure")
    return shapes


def simple_parts(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split shapes into single points, lines and polygons. Also returns each part's shape index."""
    owners = np.arange(len(shapes))
    while True:
        shapes, parents = shapely.get_parts(shapes, return_index=True)
        owners = owners[parents]
        if (shapely.get_type_id(shapes) < shapely.GeometryType.MULTIPOINT).all():
            filled = ~shapely.is_empty(shapes)
            return shapes[filled], owners[filled]
