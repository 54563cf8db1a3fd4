"""A geometry in one cell of a table: WKT, EWKT, GeoJSON, WKB in hexadecimal, or a typed place."""

import json
import re
from collections.abc import Sequence

import numpy as np
import shapely
from shapely.errors import ShapelyError
from shapely.geometry import shape

from rarescene.io.coordinates import parse_place
from rarescene.io.crs import LON_LAT

_SRID = re.compile(r"SRID ?= ?(\d+) ?;", re.IGNORECASE)
_HEXADECIMAL = re.compile(r"0[01][0-9a-f]{8,}", re.IGNORECASE)


def parse_geometry(cell: str) -> tuple[shapely.Geometry, str | None]:
    """The geometry in a cell, and its coordinate system if the cell tells. Raises ValueError."""
    try:
        if cell.startswith("{"):
            return _from_geojson(json.loads(cell))
        if place := parse_place(cell):
            return shapely.Point(place), LON_LAT
        if _HEXADECIMAL.fullmatch(cell):
            geometry = shapely.from_wkb(cell)
            code = int(shapely.get_srid(geometry))
        else:
            prefix = _SRID.match(cell)
            geometry = shapely.from_wkt(cell[prefix.end() if prefix else 0 :], on_invalid="fix")
            code = int(prefix[1]) if prefix else 0
    except (ShapelyError, RuntimeError, LookupError, TypeError, AttributeError) as error:
        raise ValueError(str(error)) from error
    if geometry is None:
        raise ValueError("It is no geometry.")
    return geometry, f"EPSG:{code}" if code else None


def plain_points(cells: Sequence[str]) -> np.ndarray:
    """The points among many cells that are WKT or GeoJSON and name no coordinate system, and None
    for any other cell. This is far quicker than `parse_geometry`."""
    wkt = [cell if cell.startswith("POINT") else None for cell in cells]
    members = [cell if '"Point"' in cell and '"crs"' not in cell else None for cell in cells]
    shapes = shapely.from_wkt(np.array(wkt, object), on_invalid="ignore")
    others = shapely.from_geojson(np.array(members, object), on_invalid="ignore")
    shapes = np.where(shapely.is_missing(shapes), others, shapes)
    shapes[shapely.is_empty(shapes)] = None
    return shapes


def _from_geojson(members: dict) -> tuple[shapely.Geometry, str | None]:
    # Earth Engine names the coordinate system of a geometry that is not in degrees.
    crs = members["crs"]["properties"]["name"] if members.get("crs") else None
    return shape(members), crs
