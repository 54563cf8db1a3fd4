"""Tables of labelled places: longitude and latitude, x and y, or a column of geometry."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyproj
import shapely

from rarescene.errors import InputError
from rarescene.formatting import listing
from rarescene.io import headings
from rarescene.io.coordinates import parse_coordinate
from rarescene.io.crs import LON_LAT
from rarescene.io.geometry_cells import parse_geometry, plain_points
from rarescene.io.tables import Layout, TextTable, read_table

_LAYOUT = Layout(
    headings.LONGITUDE + headings.EASTING + headings.GEOMETRY,
    "the columns longitude and latitude, or x and y, or WKT",
)
_BLANKS = ("", "-", "na", "n/a", "nan", "null", "none")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([.,'\s])\d{3}(?:\2\d{3})*)((?!\2)[.,]\d+)?")
_LINE_OR_POLYGON = re.compile(r'(?:LINESTRING|POLYGON)[ ZM]*[("]', re.IGNORECASE)
_MOST_DEGREES = {"x": 360, "y": 90}


@dataclass(frozen=True, eq=False)
class PlaceTable:
    """A table, and the place of each of its rows."""

    table: TextTable  # without its column of geometry
    shapes: np.ndarray  # None where the cells are blank
    crs: str | None  # if the table tells


def read_place_table(path: Path, sheet: str | None) -> PlaceTable:
    """Read a table of places."""
    table = read_table(path, _LAYOUT, sheet)
    if found := places_in(path, table):
        return found
    raise InputError(f"{path} needs {_LAYOUT.description}. It has: {', '.join(table.columns)}.")


def places_in(path: Path, table: TextTable) -> PlaceTable | None:
    """The places of a table's rows, if it has any. Beside columns of coordinates, a column of
    geometry is used only if it holds lines or polygons, whose centres the coordinates then are."""
    geometry = headings.find(table.columns, headings.GEOMETRY)
    others = replace(table, columns={k: v for k, v in table.columns.items() if k != geometry})
    is_outline = geometry is not None and _holds_more_than_points(table.columns[geometry])
    if not is_outline and (found := coordinates_of(path, table)):
        points, degrees = found
        shapes = shapely.points(points)
        shapes[~np.isfinite(points).all(axis=1)] = None
        return PlaceTable(others, shapes, LON_LAT if degrees else None)
    return PlaceTable(others, *_geometries(path, table, geometry)) if geometry else None


def coordinates_of(path: Path, table: TextTable) -> tuple[np.ndarray, bool] | None:
    """The (n, 2) coordinates of a table's rows with NaN for blanks, and whether their headings say
    that they are degrees. None if it has no columns of coordinates."""
    for axes in ((headings.LONGITUDE, headings.LATITUDE), (headings.EASTING, headings.NORTHING)):
        x, y = (headings.find(table.columns, axis) for axis in axes)
        if x and y:
            degrees = axes[0] is headings.LONGITUDE
            both = [_coordinates(path, table, *pair, degrees) for pair in ((x, "x"), (y, "y"))]
            return np.column_stack(both), degrees
    return None


def _coordinates(
    path: Path, table: TextTable, heading: str, axis: str, degrees: bool
) -> np.ndarray:
    with suppress(ValueError):
        return np.array([cell or "nan" for cell in table.columns[heading]], np.float64)
    values = np.full(len(table.rows), np.nan)
    for place, cell in enumerate(table.columns[heading]):
        if cell.lower() in _BLANKS:
            continue
        try:
            values[place] = _coordinate(cell, axis, degrees)
        except ValueError as advice:
            raise InputError(
                f"{path}, row {table.rows[place]}: cannot read '{cell[:40]}' as {heading}. {advice}"
            ) from None
    return values


def _coordinate(cell: str, axis: str, degrees: bool) -> float:
    # In metres, 632,735 may have a decimal comma or a thousands separator.
    if not degrees and _THOUSANDS.fullmatch(cell):
        raise ValueError("Write it with a decimal point, and no separator of thousands.")
    if not degrees and (grouped := _GROUPED.fullmatch(cell)):
        whole, separator, fraction = grouped.groups("")
        if separator != "." or fraction or whole.count(".") > 1:  # 632.735 has a decimal point
            cell = whole.replace(separator, "") + fraction
    value, own_axis = parse_coordinate(cell)
    if own_axis not in ("", axis):
        raise ValueError("Its hemisphere belongs to the other column. Check the headings.")
    if own_axis and abs(value) > _MOST_DEGREES[axis] and (degrees or value < 0):
        raise ValueError("It is too large for degrees. Put a space or ° before the minutes.")
    return value


def _holds_more_than_points(cells: list[str]) -> bool:
    return any(map(_LINE_OR_POLYGON.search, cells))


def _geometries(path: Path, table: TextTable, heading: str) -> tuple[np.ndarray, str | None]:
    shapes = plain_points(table.columns[heading])
    systems: set[str | None] = set() if shapely.is_missing(shapes).all() else {None}
    for place, cell in enumerate(table.columns[heading]):
        if shapes[place] is not None or cell.lower() in _BLANKS:
            continue
        try:
            shape, crs = parse_geometry(cell)
        except ValueError as error:
            raise InputError(
                f"{path}, row {table.rows[place]}: cannot read '{cell[:40]}' as a geometry. Write "
                "WKT such as POINT (-78.64 35.78), GeoJSON, or 35.78N 78.64W. A spreadsheet cuts "
                "long cells short."
            ) from error
        if not shape.is_empty:
            shapes[place] = shape
            systems.add(crs)
    if len(systems) > 1:
        each = listing(sorted(str(crs or "none") for crs in systems))
        raise InputError(
            f"{path}: the rows of '{heading}' state different coordinate systems ({each}). Export "
            "them all in one."
        )
    if crs := next(iter(systems), None):
        try:
            pyproj.CRS.from_user_input(crs)
        except pyproj.exceptions.CRSError:
            raise InputError(
                f"{path}: '{heading}' states the coordinate system {crs!s:.40}, which is not "
                "known. Export the table in one that has an EPSG code."
            ) from None
    return shapely.force_2d(shapes), crs
