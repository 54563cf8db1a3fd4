"""Selecting the cells of a map that lie in an area of interest."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely
from affine import Affine
from rasterio.features import geometry_mask
from rasterio.windows import Window
from shapely.affinity import affine_transform

from rarescene.errors import InputError
from rarescene.io.areas_of_interest import read_area
from rarescene.io.cell_grid import CellGrid
from rarescene.io.source import RasterSource
from rarescene.outputs import PathLike

# In pixels. An outline that runs along cell edges, give or take the rounding of a reprojection,
# must not claim the cells beyond them.
_TOLERANCE = 1e-3


class AreaOfInterest:
    """The cells that a file's polygons overlap. The attribute `grid` is cropped to those cells,
    and `outline` is the area itself, with x as that grid's column and y as its row."""

    name = "the area of interest"

    def __init__(self, path: PathLike, source: RasterSource, grid: CellGrid) -> None:
        polygons = read_area(path, source.grid, source.name, source.notices)
        extent = shapely.box(0, 0, source.width, source.height)
        exact = _transformed(polygons, ~source.transform).intersection(extent)
        overlap = exact.buffer(-_TOLERANCE, join_style="bevel")
        if overlap.is_empty:
            raise InputError(
                f"The area of interest {path} does not overlap the raster. In the raster's "
                f"coordinates the area spans {describe_bounds(polygons.bounds)}, and the raster "
                f"{describe_bounds(_transformed(extent, source.transform).bounds)}. Check that "
                "both state the right coordinate system."
            )
        cells = _transformed(overlap, Affine.scale(1 / grid.stride))
        left, top = map(math.floor, cells.bounds[:2])
        right, bottom = map(math.ceil, cells.bounds[2:])
        self.grid = replace(grid, top=top, left=left, rows=bottom - top, columns=right - left)
        to_map = Affine.translation(-left, -top)
        parts = shapely.get_parts(_transformed(exact, to_map @ Affine.scale(1 / grid.stride)))
        self.outline = shapely.multipolygons(parts[shapely.area(parts) > 0])
        self._inner = _transformed(cells, to_map)
        shapely.prepare(self._inner)

    def covers(self, window: Window) -> np.ndarray:
        """Return the mask of a window's cells that lie wholly or partly in the area."""
        (top, bottom), (left, right) = window.toranges()
        box, shape = shapely.box(left, top, right, bottom), (window.height, window.width)
        if self._inner.contains(box):
            return np.ones(shape, bool)
        if not self._inner.intersects(box):
            return np.zeros(shape, bool)
        # Clip outside the window, so that the clipped edge touches none of its cells.
        nearby = shapely.clip_by_rect(self._inner, left - 1, top - 1, right + 1, bottom + 1)
        origin = Affine.translation(left, top)
        return geometry_mask([nearby], shape, origin, all_touched=True, invert=True)


def _transformed(geometry: shapely.Geometry, transform: Affine) -> shapely.Geometry:
    return affine_transform(geometry, transform.to_shapely())


def describe_bounds(bounds: Sequence[float]) -> str:
    """Return (west, south, east, north) as text for a message."""
    west, south, east, north = bounds
    return f"x {west:.9g} to {east:.9g}, y {south:.9g} to {north:.9g}"
