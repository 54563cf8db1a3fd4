"""The coordinate system of features whose file states none, such as a shapefile without .prj."""

import numpy as np
import shapely
from rasterio.crs import CRS

from rarescene.errors import InputError
from rarescene.io.crs import LON_LAT, restored_crs
from rarescene.io.reprojection import Features
from rarescene.io.tables import is_table
from rarescene.notices import warning
from rarescene.urls import suffix_of


def settled_crs(
    features: Features, crs: CRS | None, extent: shapely.Geometry | None
) -> tuple[str | None, list[str]]:
    """The coordinate system to read the features in, and notices of what was decided.

    None stands for the imagery's `crs`. Features that state none are in that, unless they miss the
    imagery's `extent` and could be degrees.
    """
    source, stated = features.source, features.crs
    vertices = shapely.get_coordinates(features.shapes)
    in_range = (np.abs(vertices[np.isfinite(vertices).all(axis=1)]) <= (360, 90)).all(axis=1)
    if crs is not None and crs.is_projected:
        # GDAL takes GeoJSON for degrees if it does not say, whatever its coordinates are.
        if stated == LON_LAT and suffix_of(source) in (".geojson", ".json") and not in_range.any():
            stated = None
        if stated is None and 2 * in_range.sum() > len(in_range) and not _lie_on(features, extent):
            return LON_LAT, [
                f"{_lacks_crs(source)}, and its coordinates are taken as WGS 84 degrees."
            ]
    if stated is None:
        return None, [f"{_lacks_crs(source)}, so it and the imagery are taken to use the same one."]
    if crs is None:
        guess = "the imagery has no coordinate system, so both are taken to use the same one."
        return stated, [warning(f"{source}: {guess}")]
    if stated == LON_LAT and is_table(source):
        return stated, [f"{source}: coordinates are taken as WGS 84 degrees."]
    return stated, restored_crs(stated, crs, source)[1]


def check_placed(features: Features, crs: CRS | None, extent: shapely.Geometry) -> None:
    """Refuse features that state no coordinate system, and miss the imagery in the imagery's."""
    # Longitudes may miss the imagery only in how they are counted.
    if features.crs or not crs or crs.is_geographic or shapely.is_missing(features.shapes).all():
        return
    if not _lie_on(features, extent):
        raise InputError(
            f"{_lacks_crs(features.source)}, and its features ({_span(features.shapes)}) do not "
            f"lie on the imagery ({_span(extent)}). Assign its coordinate system in a GIS and "
            "save it again, and check that x and y are not swapped."
        )


def _lie_on(features: Features, extent: shapely.Geometry | None) -> bool:
    return extent is not None and len(shapely.STRtree(features.shapes).query(extent)) > 0


def _lacks_crs(source: str) -> str:
    is_shapefile = suffix_of(source) in (".shp", ".zip", ".shz")
    return f"{source}: it has no coordinate system" + (" (no .prj file)" if is_shapefile else "")


def _span(shapes: np.ndarray | shapely.Geometry) -> str:
    left, bottom, right, top = shapely.total_bounds(shapes)
    return f"x {left:.8g} to {right:.8g}, y {bottom:.8g} to {top:.8g}"
