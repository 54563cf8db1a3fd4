"""Summing a map's cells over polygons, each cell weighted by the exact part that a polygon covers.

By Green's theorem, the sum of f over a polygon is the integral of F dy along its outline, where F
is the running sum of f along a row. So the work grows with outlines, not areas, and polygons may
overlap, or be smaller than a cell.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import shapely
from rasterio.windows import Window
from scipy.sparse import coo_array

from rarescene.io.shapes import simple_parts

_AT_ONCE = 1000  # polygons
_MANY_VERTICES = 200  # from which an index of the outline is worth its memory
_ROUNDING = 1e-11  # of a cell


class Overlay:
    """Overlays polygons on a map. Each is valid or None, with x as the column and y as the row."""

    def __init__(self, polygons: np.ndarray) -> None:
        self.polygons = polygons
        self._tree = shapely.STRtree(polygons)

    def covers(self, window: Window) -> np.ndarray:
        """Return the mask of a window's cells that lie wholly or partly in a polygon."""
        return self.shares(window) > _ROUNDING

    def shares(self, window: Window) -> np.ndarray:
        """Return the share of each of a window's cells that the polygons cover. Overlaps add up."""
        at_corners = np.zeros(window.height * (window.width + 1))
        for _, weights in self._weights(window):
            np.add.at(at_corners, weights.col, weights.data)
        return at_corners.reshape(window.height, -1)[:, :0:-1].cumsum(axis=1)[:, ::-1]

    def add(self, window: Window, layers: Sequence[np.ndarray], sums: np.ndarray) -> None:
        """Add a window's k layers of (rows, columns) values to the (polygons, k) sums."""
        running = np.zeros((len(layers), window.height, window.width + 1))
        filled = [index for index, layer in enumerate(layers) if layer.any()]
        for index in filled:
            layers[index].cumsum(axis=1, dtype=float, out=running[index, :, 1:])
        for polygons, weights in self._weights(window):
            for index in filled:
                sums[polygons, index] += weights @ running[index].ravel()

    def _weights(self, window: Window) -> Iterator[tuple[np.ndarray, coo_array]]:
        """Yield a window's polygons in batches: their indices, and weights for the running sums."""
        (top, bottom), (left, right) = window.toranges()
        box = shapely.box(left, top, right, bottom)
        nearby = self._tree.query(box)
        for start in range(0, len(nearby), _AT_ONCE):
            chosen = nearby[start : start + _AT_ONCE]
            edges, owners = _edges(clipped(self.polygons[chosen], box))
            yield (
                chosen,
                _edge_weights(edges - np.array([[[left]], [[top]]]), owners, len(chosen), window),
            )


def clipped(polygons: np.ndarray, box: shapely.Polygon) -> np.ndarray:
    """Return the parts of polygons within a box. Clipping takes time in proportion to the outline,
    so it is skipped for the many windows that lie wholly inside or outside a district."""
    bounds = shapely.bounds(polygons)
    is_beyond = (bounds[:, :2] < box.bounds[:2]) | (bounds[:, 2:] > box.bounds[2:])
    beyond = np.flatnonzero(is_beyond.any(axis=1))
    large = polygons[beyond]
    shapely.prepare(large[shapely.get_num_coordinates(large) > _MANY_VERTICES])
    around = shapely.contains_properly(large, box)
    cut = beyond[~around & shapely.intersects(large, box)]
    parts = polygons.copy()
    parts[beyond] = None
    parts[beyond[around]] = box
    parts[cut] = shapely.intersection(polygons[cut], box)
    return parts


def _edges(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the shapes' edges as (x and y, 2 ends, n), and the index of each edge's shape.

    Edges run anticlockwise round a polygon and clockwise round a hole. Horizontal edges add nothing
    to the integral, and are left out.
    """
    parts, owners = simple_parts(shapes)
    rings, part_of_ring = shapely.get_rings(shapely.orient_polygons(parts), return_index=True)
    points, ring = shapely.get_coordinates(rings, return_index=True)
    kept = (ring[:-1] == ring[1:]) & (points[:-1, 1] != points[1:, 1])
    edges = np.stack([points[:-1][kept].T, points[1:][kept].T], axis=1)
    return edges, owners[part_of_ring[ring[:-1][kept]]]


def _edge_weights(edges: np.ndarray, owners: np.ndarray, count: int, window: Window) -> coo_array:
    x, y, parents = _cut_at_cells(*edges)
    y, x, pieces = _cut_at_cells(y, x)
    middles, rises = (x[0] + x[1]) / 2, y[1] - y[0]
    columns = middles.clip(0, window.width - 1).astype(int)
    rows = ((y[0] + y[1]) / 2).clip(0, window.height - 1).astype(int)
    # Within a cell the running sum is linear between its values at the two sides.
    across = middles - columns
    corners = rows * (window.width + 1) + columns
    weights = np.concatenate([rises * (1 - across), rises * across])
    indices = np.tile(owners[parents[pieces]], 2), np.concatenate([corners, corners + 1])
    return coo_array((weights, indices), shape=(count, window.height * (window.width + 1)))


def _cut_at_cells(along: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, ...]:
    """Cut edges at the cell borders of one axis. `along` and `other` are the (2 ends, n) positions
    on that axis and on the other. Return those of the pieces, and each piece's edge index."""
    first = np.floor(np.minimum(*along))
    counts = np.maximum(np.ceil(np.maximum(*along)) - first, 1).astype(int)
    parents = np.arange(len(counts)).repeat(counts)
    cells = np.arange(len(parents)) + (first - counts.cumsum() + counts).repeat(counts)
    slopes = np.zeros(len(counts))
    np.divide(other[1] - other[0], along[1] - along[0], out=slopes, where=counts > 1)
    ends = along.repeat(counts, axis=1)
    cut = ends.clip(cells, cells + 1)
    return cut, other.repeat(counts, axis=1) + (cut - ends) * slopes.repeat(counts), parents
