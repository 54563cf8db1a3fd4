"""Writing Parquet and GeoParquet."""

import json
from pathlib import Path

import arro3.io
import numpy as np
import pyproj
import shapely
from arro3.core import Array, DataType, Field, Table

from rarescene.io.output_files.column_types import TypedColumns, has_time_zones, in_utc
from rarescene.io.output_files.drafts import WriteError


def arrow_table(columns: TypedColumns) -> Table:
    """The columns as an Arrow table."""
    return Table.from_pydict({name: _arrow_array(values) for name, values in columns.items()})


def with_columns(table: Table, columns: TypedColumns) -> Table:
    """The table with more columns at its end. It keeps its metadata."""
    for name, values in columns.items():
        table = _with_array(table, name, _arrow_array(values))
    return table


def with_geometry(table: Table, name: str, shapes: np.ndarray, crs: str | None) -> Table:
    """The table with a column of geometry at its end, described as GeoParquet 1.0 asks."""
    column: dict[str, object] = {
        "encoding": "WKB",
        "geometry_types": [],  # any
        "crs": crs and pyproj.CRS.from_user_input(crs).to_json_dict(),
    }
    described = {"version": "1.0.0", "primary_column": name, "columns": {name: column}}
    cells = Array(shapely.to_wkb(shapes, flavor="iso").tolist(), DataType.binary())
    table = _with_array(table, name, cells)
    return table.with_schema(table.schema.with_metadata({"geo": json.dumps(described)}))


def write_parquet(table: Table, path: Path) -> None:
    """Write a table. Its metadata goes to the file's footer too, where GDAL and DuckDB look."""
    metadata = table.schema.metadata_str
    try:
        with path.open("wb") as file:
            arro3.io.write_parquet(table, file, compression="snappy", key_value_metadata=metadata)
    except Exception as error:  # arro3 has no class of its own for errors
        raise WriteError(str(error)) from error


def _with_array(table: Table, name: str, array: Array) -> Table:
    return table.append_column(Field(name, array.type), array)


def _arrow_array(values: np.ndarray) -> Array:
    column = np.ma.asarray(values)
    zone = "UTC" if has_time_zones(column) else None
    column = in_utc(column) if zone else column
    if column.dtype == object:
        return Array(column.tolist(), DataType.string())
    if column.dtype == "datetime64[D]":
        return _arrow_array(column.astype(np.int32)).cast(DataType.date32())
    if column.dtype.kind == "M":
        ticks = _arrow_array(column.astype("datetime64[us]").astype(np.int64))
        return ticks.cast(DataType.timestamp("us", tz=zone))
    array = Array.from_numpy(np.ascontiguousarray(column.data))
    return Array(column.tolist(), array.type) if np.ma.is_masked(column) else array
