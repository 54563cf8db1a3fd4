"""Copying and dropping the layers of a GeoPackage in SQL, within the caller's transaction.

The connection has the user's file as `main`, and the file to copy from attached as `draft`.
"""

import sqlite3
import struct

from rarescene.io.output_files.geopackage_schema import (
    column_names,
    geometry_column,
    quoted,
    table_exists,
)

_SYSTEM_TABLES = ("gpkg_contents", "gpkg_geometry_columns", "gpkg_extensions", "gpkg_ogr_contents")
_FIRST_OWN_SRS = 100_000  # as GDAL numbers those that have no code


def create_system_tables(database: sqlite3.Connection) -> None:
    """Create the system tables that a layer needs and the file lacks."""
    for table in _SYSTEM_TABLES:
        if not table_exists(database, table):
            _create_from_draft(database, "table", table)


def drop_layer(database: sqlite3.Connection, name: str) -> None:
    """Delete a layer, with its spatial index and its entries in the system tables."""
    if geometry := geometry_column(database, name):
        database.execute(f"DROP TABLE IF EXISTS main.{quoted([f'rtree_{name}_{geometry}'])}")
    database.execute(f"DROP TABLE main.{name}")
    for table in reversed(_SYSTEM_TABLES):
        if table_exists(database, table):
            database.execute(f"DELETE FROM main.{table} WHERE lower(table_name) = ?", [name])


def copy_layer(database: sqlite3.Connection, name: str) -> None:
    """Copy a layer from the draft, with its spatial index and its entries in the system tables."""
    _create_from_draft(database, "table", name)
    geometry = geometry_column(database, name, "draft")
    srs_id = _copy_srs(database, name) if geometry else 0
    # Each geometry repeats the number of its coordinate system, in the byte order that it flags.
    codes = struct.pack(">i", srs_id), struct.pack("<i", srs_id)
    database.create_function(
        "renumbered", 1, lambda blob: blob and blob[:4] + codes[blob[3] & 1] + blob[8:]
    )
    values = (
        f"renumbered({quoted([column])})" if column == geometry else quoted([column])
        for column in column_names(database, name, "draft")
    )
    database.execute(f"INSERT INTO main.{name} SELECT {', '.join(values)} FROM draft.{name}")
    if geometry:
        index = f"rtree_{name}_{geometry}"
        _create_from_draft(database, "table", index)
        database.execute(f"INSERT INTO main.{index} SELECT * FROM draft.{index}")
    for table in _SYSTEM_TABLES:
        if not (columns := column_names(database, table, "draft")):  # if it has no geometry
            continue
        taken = ", ".join(str(srs_id) if column == "srs_id" else column for column in columns)
        database.execute(
            f"INSERT INTO main.{table} ({', '.join(columns)}) "
            f"SELECT {taken} FROM draft.{table} WHERE table_name = ?",
            [name],
        )
    # Triggers come last, since they call functions that only GDAL has.
    _create_from_draft(database, "trigger", name)


def _copy_srs(database: sqlite3.Connection, name: str) -> int:
    """Return the file's id for a draft layer's coordinate system, adding the system if need be."""
    own = database.execute(
        """SELECT * FROM draft.gpkg_spatial_ref_sys
        WHERE srs_id = (SELECT srs_id FROM draft.gpkg_geometry_columns WHERE table_name = ?)""",
        [name],
    )
    row = dict(zip([column[0] for column in own.description], own.fetchall()[0], strict=True))
    known = database.execute(
        """SELECT srs_id FROM main.gpkg_spatial_ref_sys
        WHERE (definition = :definition AND definition <> 'undefined') OR (
            upper(organization) = upper(:organization) AND (upper(organization) <> 'NONE'
            OR srs_id <= 0) AND organization_coordsys_id = :organization_coordsys_id)
        ORDER BY srs_id <> :srs_id""",
        row,
    ).fetchall()
    if known:
        return known[0][0]
    used = [number for (number,) in database.execute("SELECT srs_id FROM gpkg_spatial_ref_sys")]
    if row["srs_id"] in used:
        row["srs_id"] = max(_FIRST_OWN_SRS, max(used) + 1)
    columns = column_names(database, "gpkg_spatial_ref_sys")
    for column in row.keys() - {*columns}:  # WKT 2, for a system that WKT 1 cannot express
        _add_srs_column(database, column)
    row |= {"definition_12_063": "undefined"} if "definition_12_063" in {*columns} - {*row} else {}
    database.execute(
        f"INSERT INTO main.gpkg_spatial_ref_sys ({', '.join(row)}) "
        f"VALUES ({', '.join(f':{column}' for column in row)})",
        row,
    )
    return row["srs_id"]


def _add_srs_column(database: sqlite3.Connection, column: str) -> None:
    kind = "DOUBLE" if column == "epoch" else "TEXT NOT NULL DEFAULT 'undefined'"
    database.execute(f"ALTER TABLE main.gpkg_spatial_ref_sys ADD COLUMN {column} {kind}")
    database.execute(
        """INSERT INTO main.gpkg_extensions SELECT * FROM draft.gpkg_extensions
        WHERE table_name = 'gpkg_spatial_ref_sys' AND column_name = ?""",
        [column],
    )


def _create_from_draft(database: sqlite3.Connection, kind: str, table: str) -> None:
    query = "SELECT sql FROM draft.sqlite_master WHERE type = ? AND tbl_name = ?"
    for (statement,) in database.execute(query, [kind, table]).fetchall():
        database.execute(statement)
