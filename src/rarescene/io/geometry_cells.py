"""A geometry in one cell of a table: WKT, EWKT, GeoJSON, WKB in hexadecimal, or a typed place."""

import json
import re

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


def _from_geojson(members: dict) -> tuple[shapely.Geometry, str | None]:
    # Earth Engine names the coordinate system of a geometry that is not in degrees.
    crs = members["crs"]["properties"]["name"] if members.get("crs") else None
    return shape(members), crs
