"""Summing a map's cells over polygons, each cell weighted by the exact part that a polygon covers.

By Green's theorem, the sum of f over a polygon is the integral of F dy along its outline, where F
is the running sum of f along a row. So the work grows with outlines, not areas, and polygons may
overlap, or be smaller than a cell.
"""

from collections.abc import Iterator

import numpy as np
import shapely
from rasterio.windows import Window
from scipy.sparse import csr_array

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
        shares = np.zeros((window.height, window.width))
        for _, weights in self._weights(window):
            at_corners = weights.sum(axis=0).reshape(window.height, window.width + 1)
            shares += at_corners[:, :0:-1].cumsum(axis=1)[:, ::-1]
        return shares

    def add(self, window: Window, values: np.ndarray, sums: np.ndarray) -> None:
        """Add a window's (rows, columns, k) values to the (polygons, k) sums."""
        running = np.zeros((window.height, window.width + 1, values.shape[2]))
        values.cumsum(axis=1, out=running[:, 1:])
        for polygons, weights in self._weights(window):
            sums[polygons] += weights @ running.reshape(-1, values.shape[2])

    def _weights(self, window: Window) -> Iterator[tuple[np.ndarray, csr_array]]:
        """Yield a window's polygons in batches: their indices, and weights for the running sums."""
        (top, bottom), (left, right) = window.toranges()
        box = shapely.box(left, top, right, bottom)
        nearby = self._tree.query(box)
        for start in range(0, len(nearby), _AT_ONCE):
            chosen = nearby[start : start + _AT_ONCE]
            edges, owners = _edges(clipped(self.polygons[chosen], box))
            yield chosen, _edge_weights(edges - (left, top), owners, len(chosen), window)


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
    """Return the shapes' edges as (n, 2 ends, x and y), and the index of each edge's shape.

    Edges run anticlockwise round a polygon and clockwise round a hole. Horizontal edges add nothing
    to the integral, and are left out.
    """
    parts, owners = simple_parts(shapes)
    rings, part_of_ring = shapely.get_rings(shapely.orient_polygons(parts), return_index=True)
    points, ring = shapely.get_coordinates(rings, return_index=True)
    kept = (ring[:-1] == ring[1:]) & (points[:-1, 1] != points[1:, 1])
    edges = np.stack([points[:-1][kept], points[1:][kept]], axis=1)
    return edges, owners[part_of_ring[ring[:-1][kept]]]


def _edge_weights(edges: np.ndarray, owners: np.ndarray, count: int, window: Window) -> csr_array:
    for axis in (0, 1):
        edges, parents = _cut_at_cells(edges, axis)
        owners = owners[parents]
    middles, rises = edges.mean(axis=1), edges[:, 1, 1] - edges[:, 0, 1]
    columns, rows = np.floor(middles).clip(0, (window.width - 1, window.height - 1)).astype(int).T
    # Within a cell the running sum is linear between its values at the two sides.
    across = middles[:, 0] - columns
    corners = rows * (window.width + 1) + columns
    weights = np.concatenate([rises * (1 - across), rises * across])
    indices = np.tile(owners, 2), np.concatenate([corners, corners + 1])
    return csr_array((weights, indices), shape=(count, window.height * (window.width + 1)))


def _cut_at_cells(edges: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """Cut edges at cell borders along one axis. Return the pieces, and each one's edge index."""
    along = edges[:, :, axis]
    first = np.floor(along.min(axis=1))
    counts = np.maximum(np.ceil(along.max(axis=1)) - first, 1).astype(int)
    parents = np.repeat(np.arange(len(edges)), counts)
    cells = first[parents] + np.arange(len(parents)) - (counts.cumsum() - counts)[parents]
    along, starts, spans = along[parents], edges[parents, :1], np.diff(edges[parents], axis=1)
    in_cell = along.clip(cells[:, None], cells[:, None] + 1)
    shares = np.tile([0.0, 1.0], (len(parents), 1))  # of the way along the edge, at both ends
    was_cut = counts[parents, None] > 1
    np.divide(in_cell - along[:, :1], spans[:, :, axis], out=shares, where=was_cut)
    return starts + shares[:, :, None] * spans, parents
