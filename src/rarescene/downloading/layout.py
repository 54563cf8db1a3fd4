"""The grid that all dates of a download share, and which of its windows the area touches."""

import hashlib
from collections.abc import Sequence

import numpy as np
import shapely
from affine import Affine
from rasterio.features import geometry_mask
from rasterio.windows import Window

from rarescene.downloading.area import Area, in_pixels
from rarescene.downloading.scenes import Scene
from rarescene.io.crs import LON_LAT
from rarescene.io.grid import Grid

BLOCK = 512  # pixels a side
_FOOTPRINT_ERROR = 1000  # metres by which a catalogue's simplified outline may miss pixels


class Layout:
    """An area on a grid. Windows are square blocks, and are fetched whole."""

    def __init__(self, area: Area, grid: Grid) -> None:
        self.grid = grid
        self._polygons = shapely.STRtree(area.pixels_on(grid))
        rows, columns = np.mgrid[0 : grid.height : BLOCK, 0 : grid.width : BLOCK].reshape(2, -1)
        rights = np.minimum(columns + BLOCK, grid.width)
        boxes = shapely.box(columns, rows, rights, np.minimum(rows + BLOCK, grid.height))
        self._blocks = boxes[np.unique(self._polygons.query(boxes, "intersects")[0])]
        self._margin = _FOOTPRINT_ERROR / (grid.pixel_size() or _FOOTPRINT_ERROR)

    @property
    def fingerprint(self) -> str:
        """A digest of the area's vertices, to a tenth of a pixel and in any order."""
        vertices = np.rint(10 * shapely.get_coordinates(self._polygons.geometries)).astype("<i8")
        return hashlib.sha256(np.unique(vertices, axis=0).tobytes()).hexdigest()

    def windows(self, scenes: Sequence[Scene]) -> dict[Window, list[Scene]]:
        """The area's windows row by row, each with the scenes that may have pixels there."""
        outlines = [self._outline([scene]) for scene in scenes]
        near = shapely.dwithin(self._blocks[:, None], outlines, self._margin)
        corners = shapely.bounds(self._blocks).astype(int).tolist()
        return {
            Window(left, top, right - left, bottom - top): [
                scenes[at] for at in np.flatnonzero(row).tolist()
            ]
            for (left, top, right, bottom), row in zip(corners, near, strict=True)
            if row.any()
        }

    def covered_share(self, scenes: Sequence[Scene]) -> float:
        """The share of the area that is within the scenes' outlines, or close to them."""
        reach, polygons = self._outline(scenes).buffer(self._margin), self._polygons.geometries
        shapely.prepare(reach)
        missed = shapely.difference(polygons[~shapely.covers(reach, polygons)], reach)
        return float(1 - shapely.area(missed).sum() / shapely.area(polygons).sum())

    def part(self, window: Window) -> Grid:
        """A window as a grid of its own."""
        return self.grid.part(window.row_off, window.col_off, window.height, window.width)

    def inside(self, window: Window) -> np.ndarray:
        """The mask of a window's pixels that lie wholly or partly in the area."""
        (top, bottom), (left, right) = window.toranges()
        found = self._polygons.query(shapely.box(left, top, right, bottom))
        shape, origin = (window.height, window.width), Affine.translation(left, top)
        polygons = self._polygons.geometries[found]
        return geometry_mask(polygons, shape, origin, all_touched=True, invert=True)

    def _outline(self, scenes: Sequence[Scene]) -> shapely.Geometry:
        footprints = np.array([scene.footprint for scene in scenes])
        return shapely.union_all(in_pixels(footprints, LON_LAT, scenes[0].id, self.grid))
