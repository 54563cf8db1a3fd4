"""Zones, such as fields or districts, in the coordinates of a map's cells."""

from dataclasses import replace

import numpy as np
import shapely
from rasterio.windows import Window

from rarescene.errors import InputError
from rarescene.io.cell_grid import CellGrid
from rarescene.io.findings import Findings
from rarescene.io.reprojection import outlines_on
from rarescene.io.shapes import footprint, repaired
from rarescene.io.source import RasterSource
from rarescene.mapping.aoi import AreaOfInterest, describe_bounds
from rarescene.outputs import PathLike
from rarescene.postprocess.mapped_area import within
from rarescene.postprocess.overlay import Overlay, clipped
from rarescene.postprocess.zone_files import read_zones


class Zones:
    """The polygons of a file of zones, and the cells that they select in any area of interest."""

    def __init__(
        self,
        path: PathLike,
        layer: str | None,
        source: RasterSource,
        grid: CellGrid,
        aoi: AreaOfInterest | None,
    ) -> None:
        self._aoi = aoi
        self.name = f"both the zones and {self._aoi.name}" if self._aoi else "the zones"
        findings = Findings()
        extent = footprint(source.transform, source.width, source.height)
        self.file = read_zones(path, layer, grid.crs, findings, extent)
        self.notices = findings.notices
        flat = replace(self.file.layer, shapes=repaired(self.file.layer.shapes))
        self.is_polygon = shapely.area(flat.shapes) > 0
        if not self.is_polygon.any():
            raise InputError(
                f"{path} holds no polygons. Give --zones a file of fields or districts."
            )
        flat.shapes[~self.is_polygon] = None
        drawn = replace(flat, shapes=self.file.layer.shapes.copy())
        drawn.shapes[~self.is_polygon] = None
        to_cells = ~grid.transform
        cells = shapely.transform(
            outlines_on(drawn, source.grid, source.name),
            lambda x, y: to_cells @ (x, y),
            interleaved=False,
        )
        cells = repaired(cells)
        self.areas_in_cells = np.nan_to_num(shapely.area(cells))  # also what is off the raster
        cells = clipped(cells, _raster_extent(grid, source))
        self.overlay = Overlay(within(cells, aoi.outline) if aoi else cells)
        if not (shapely.area(self.overlay.polygons) > 0).any():
            cropped = ", which --aoi has cropped" if self._aoi else ""
            raise InputError(
                f"No zone of {path} overlaps the map{cropped}. In their own coordinates the zones "
                f"span {describe_bounds(shapely.total_bounds(flat.shapes))}, and the map spans "
                f"{describe_bounds(_bounds_of(grid))}. Check that both state the right coordinate "
                "system."
            )

    def __len__(self) -> int:
        return len(self.is_polygon)

    def covers(self, window: Window) -> np.ndarray:
        """Return the mask of a window's cells that lie wholly or partly in a zone."""
        covered = self.overlay.covers(window)
        return covered & self._aoi.covers(window) if self._aoi else covered


def _raster_extent(grid: CellGrid, source: RasterSource) -> shapely.Polygon:
    """Return the map's extent in cells, without the part of its last cells beyond the raster."""
    right = min(grid.columns, source.width / grid.stride - grid.left)
    bottom = min(grid.rows, source.height / grid.stride - grid.top)
    return shapely.box(0, 0, right, bottom)


def _bounds_of(grid: CellGrid) -> tuple[float, float, float, float]:
    corners = [grid.transform @ (x, y) for x in (0, grid.columns) for y in (0, grid.rows)]
    return shapely.multipoints(corners).bounds
