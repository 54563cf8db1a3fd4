"""The tag in which a GeoTIFF map records its area of interest, so that its hectares add up to that
area wherever the map is copied.

It holds the exact hectares of each class, and the outline if a few vertices can describe it. The
outline weighs the cells of a reference sample, and measures a map that was edited or cropped.
"""

import base64
from typing import Annotated, Self

import numpy as np
import shapely
from affine import Affine
from pydantic import BaseModel, Field
from rasterio.crs import CRS
from shapely.affinity import affine_transform

from rarescene.postprocess.mapped_area import MappedArea

AREA_TAG = "area_of_interest"
_MOST_VERTICES = 500
_TOLERANCES = (0, 0.01, 0.05, 0.25)  # cells, by which the outline may be simplified


class AreaTag(BaseModel):
    """The tag's content."""

    crs: str
    cell: tuple[float, float, float, float]  # the transform's a, b, d and e
    total_cells: int
    classes: dict[int, tuple[int, Annotated[float, Field(ge=0)]]]  # by code: cells and hectares
    outline: str | None  # WKB in base 64, in the map's coordinates

    @classmethod
    def of(cls, area: MappedArea, total_cells: int, classes: dict[int, tuple[int, float]]) -> Self:
        """Describe a map that has a coordinate system and an area of interest."""
        assert area.crs and area.outline is not None
        outline = None
        for tolerance in _TOLERANCES:
            simple = area.outline.simplify(tolerance)
            if shapely.get_num_coordinates(simple) <= _MOST_VERTICES:
                placed = affine_transform(simple, area.transform.to_shapely())
                outline = base64.b64encode(placed.wkb).decode()
                break
        return cls(
            crs=area.crs.to_string(),
            cell=_cell_of(area.transform),
            total_cells=total_cells,
            classes=classes,
            outline=outline,
        )

    def fits(self, crs: CRS, transform: Affine) -> bool:
        """Whether a map still has the coordinate system and the cells that it was made with. Its
        rows and columns may run either way."""
        cell = np.abs(_cell_of(transform))
        same_cells = np.allclose(np.abs(self.cell), cell, rtol=1e-6, atol=0)
        return same_cells and CRS.from_string(self.crs) == crs

    def outline_in(self, transform: Affine) -> shapely.Geometry | None:
        """The outline in the cells of a map."""
        if self.outline is None:
            return None
        placed = shapely.make_valid(shapely.from_wkb(base64.b64decode(self.outline)))
        return affine_transform(placed, (~transform).to_shapely())


def _cell_of(transform: Affine) -> tuple[float, float, float, float]:
    return transform.a, transform.b, transform.d, transform.e
