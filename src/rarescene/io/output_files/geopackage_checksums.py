"""The checksums that tell rarescene's unchanged layers in a GeoPackage from a user's.

They are stored as metadata of the whole file, which survives when a program rewrites one layer.
"""

import hashlib
import json
import marshal
import sqlite3
from collections.abc import Sequence
from contextlib import closing

from rarescene.io.output_files.checksums import Provenance
from rarescene.io.output_files.earlier_outputs import LAYERS, provenance_of_rows
from rarescene.io.output_files.geopackage_schema import (
    field_names,
    quoted,
    table_exists,
    table_names,
)

_STANDARD = "urn:rarescene:checksums"
_METADATA_TABLES = {
    "gpkg_metadata": """id INTEGER CONSTRAINT m_pk PRIMARY KEY ASC NOT NULL,
        md_scope TEXT NOT NULL DEFAULT 'dataset', md_standard_uri TEXT NOT NULL,
        mime_type TEXT NOT NULL DEFAULT 'text/xml', metadata TEXT NOT NULL DEFAULT ''""",
    "gpkg_metadata_reference": """reference_scope TEXT NOT NULL, table_name TEXT, column_name TEXT,
        row_id_value INTEGER,
        timestamp DATETIME NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ','now')),
        md_file_id INTEGER NOT NULL REFERENCES gpkg_metadata(id),
        md_parent_id INTEGER REFERENCES gpkg_metadata(id)""",
}
# GDAL leaves this table out of a file that has no geometry.
_EXTENSIONS = """table_name TEXT, column_name TEXT, extension_name TEXT NOT NULL,
    definition TEXT NOT NULL, scope TEXT NOT NULL,
    CONSTRAINT ge_tce UNIQUE (table_name, column_name, extension_name)"""
_METADATA_EXTENSION = "http://www.geopackage.org/spec120/#extension_metadata"
_ROWS_AT_ONCE = 4096


def layer_provenance(database: sqlite3.Connection, name: str) -> Provenance:
    """Tell who wrote a layer: by its checksum, or by its content if it has none."""
    if name not in LAYERS or name not in table_names(database):
        return Provenance.FOREIGN
    if stored := _stored_checksums(database).get(name):
        return Provenance.UNCHANGED if stored == _checksum(database, name) else Provenance.CHANGED
    fields = field_names(database, name)
    rows = database.execute(f"SELECT {quoted(fields) or 1} FROM main.{name}")
    with closing(rows):
        return provenance_of_rows(name, fields, rows)


def store_checksums(database: sqlite3.Connection, names: Sequence[str]) -> None:
    """Store the checksums of these layers, which marks them as rarescene's."""
    database.execute(f"CREATE TABLE IF NOT EXISTS main.gpkg_extensions ({_EXTENSIONS})")
    for table, columns in _METADATA_TABLES.items():
        if not table_exists(database, table):
            database.execute(f"CREATE TABLE main.{table} ({columns})")
            database.execute(
                "INSERT INTO main.gpkg_extensions VALUES (?, NULL, 'gpkg_metadata', ?, ?)",
                [table, _METADATA_EXTENSION, "read-write"],
            )
    checksums = _stored_checksums(database) | {name: _checksum(database, name) for name in names}
    values = [json.dumps(checksums), _STANDARD]
    update = "UPDATE main.gpkg_metadata SET metadata = ? WHERE md_standard_uri = ?"
    if not database.execute(update, values).rowcount:
        added = database.execute(
            """INSERT INTO main.gpkg_metadata (metadata, md_standard_uri, md_scope, mime_type)
            VALUES (?, ?, 'dataset', 'application/json')""",
            values,
        )
        database.execute(
            "INSERT INTO main.gpkg_metadata_reference (reference_scope, md_file_id) VALUES (?, ?)",
            ["geopackage", added.lastrowid],
        )


def _checksum(database: sqlite3.Connection, name: str) -> str:
    rows = database.execute(f"SELECT * FROM main.{name}")
    digest = hashlib.sha256(json.dumps([column[0] for column in rows.description]).encode())
    while batch := rows.fetchmany(_ROWS_AT_ONCE):
        digest.update(marshal.dumps(batch, 2))  # in that version, equal values give equal bytes
    return digest.hexdigest()


def _stored_checksums(database: sqlite3.Connection) -> dict[str, str]:
    if not table_exists(database, "gpkg_metadata"):
        return {}
    query = """SELECT key, value FROM main.gpkg_metadata, json_each(metadata)
        WHERE md_standard_uri = ? AND json_valid(metadata)"""
    return dict(database.execute(query, [_STANDARD]).fetchall())
