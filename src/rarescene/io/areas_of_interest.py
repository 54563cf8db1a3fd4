"""Reading the polygons that limit a map to part of a raster."""

import shapely

from rarescene.errors import InputError
from rarescene.io.findings import Findings
from rarescene.io.grid import Grid
from rarescene.io.reprojection import outlines_on
from rarescene.io.shapes import footprint, simple_parts
from rarescene.io.vectors import read_all_shapes
from rarescene.notices import warning
from rarescene.outputs import PathLike


def read_area(path: PathLike, grid: Grid, raster_name: str, notices: list[str]) -> shapely.Geometry:
    """The union of the polygons in all layers of a file, in the x and y of a raster's grid.

    What was assumed about the file's coordinate system is added to `notices`.
    """
    findings, polygons = Findings(), []
    extent = footprint(grid.transform, grid.width, grid.height)
    for layer in read_all_shapes(path, grid.crs, findings, extent):
        parts = simple_parts(outlines_on(layer, grid, raster_name))[0]
        polygons += list(parts[shapely.get_dimensions(parts) == 2])
        if lines := int(shapely.is_closed(simple_parts(layer.shapes)[0]).sum()):
            findings.notices.append(
                warning(
                    f"{layer.source}: closed lines are no part of the area ({lines:,}). Draw them "
                    "as polygons."
                )
            )
    if not polygons:
        raise InputError(
            f"{path} holds no polygons that can be placed on the imagery, or they do not overlap "
            "it. Draw the area as a polygon, and check the file's coordinate system."
        )
    notices += [text for text in dict.fromkeys(findings.notices) if text not in notices]
    return shapely.union_all(polygons)
