"""The columns of a Parquet file as NumPy arrays, and the geometry of GeoParquet."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rarescene.errors import InputError
from rarescene.io.column_tables import ColumnTable
from rarescene.io.headings import check_distinct
from rarescene.io.packed_columns import LazyColumns
from rarescene.io.tables import check_table_size
from rarescene.outputs import PathLike
from rarescene.urls import suffix_of

PARQUET_SUFFIXES = (".parquet", ".geoparquet", ".parq", ".pq")
_ENDING = b"PAR1"
_BATCH_ROWS = 16_384


def is_parquet(path: PathLike) -> bool:
    """Whether a file is named as Parquet files are."""
    return suffix_of(path) in PARQUET_SUFFIXES


def read_parquet(path: Path) -> ColumnTable:
    """Read a file. Reading stops as soon as it passes the limit on a table's size."""
    from arro3.core import DataType

    table = read_arrow_table(path)
    names = table.column_names
    check_distinct(path, names)
    shapes, crs, geometries = _geometry(path, table)
    names = [name for name in names if name not in geometries]
    return ColumnTable(
        str(path),
        LazyColumns({name: partial(_as_array, table[name]) for name in names}),
        _row_name,
        shapes,
        crs,
        frozenset(name for name in names if DataType.is_dictionary(table[name].type)),
    )


def _row_name(index: int) -> str:
    return f"row {index + 1}"


def read_arrow_table(path: Path) -> Any:
    """A file as arro3's `Table`, with every type as it is stored."""
    import arro3.io
    from arro3.core import Table

    batches, rows = [], 0
    try:
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - len(_ENDING), 0))
            if file.read() != _ENDING:  # arro3 would print a trace of its own
                raise ValueError("it is cut short, or is of another format")
            reader = arro3.io.read_parquet(file, batch_size=_BATCH_ROWS)
            schema = reader.schema
            for batch in reader:
                batches.append(batch)
                check_table_size(path, rows := rows + batch.num_rows, batch.num_columns)
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # arro3 reports a damaged file by a panic, which is no Exception
        raise InputError(
            f"{path} is not a readable Parquet file ({error}). Export it again, as one file."
        ) from error
    if not rows:
        raise InputError(f"{path} has no rows. Check that it was saved whole.")
    return Table.from_batches([batch.with_schema(schema) for batch in batches], schema=schema)


def _geometry(path: Path, table: Any) -> tuple[np.ndarray | None, str | None, set[str]]:
    """The shapes and coordinate system of GeoParquet, and the names of its geometry columns."""
    import pyproj
    import shapely

    from rarescene.io.crs import LON_LAT

    if "geo" not in table.schema.metadata_str:
        return None, None, set()
    try:
        described = json.loads(table.schema.metadata_str["geo"])
        name = described["primary_column"]
        column = described["columns"][name]
        if name not in table.column_names:  # a program has dropped it, and kept the metadata
            return None, None, set()
        cells = table[name].to_pylist()
        if column["encoding"] == "point":
            points = [(cell["x"], cell["y"]) if cell else (np.nan, np.nan) for cell in cells]
            shapes = shapely.points(points)
        else:
            shapes = shapely.from_wkb(cells, on_invalid="fix")
        crs = column.get("crs", LON_LAT)  # the default; null stands for an unknown one
        return shapes, crs and pyproj.CRS.from_user_input(crs).to_wkt(), set(described["columns"])
    except (ValueError, LookupError, TypeError, RuntimeError, shapely.errors.ShapelyError) as error:
        raise InputError(
            f"The geometry of {path} cannot be read. Export it again as GeoParquet with WKB "
            "geometry, or as a GeoPackage."
        ) from error


def _as_array(column: Any) -> np.ndarray:
    from arro3.core import DataType

    if DataType.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if DataType.is_decimal(column.type) or DataType.is_float16(column.type):
        column = column.cast(DataType.float64())
    kind = column.type
    if DataType.is_date(kind) or DataType.is_timestamp(kind):
        ticks = column.cast(DataType.timestamp("us")).cast(DataType.int64())
        return np.ma.filled(_as_array(ticks), np.iinfo(np.int64).min).view("datetime64[us]")
    if not (DataType.is_integer(kind) or DataType.is_floating(kind) or DataType.is_boolean(kind)):
        return np.fromiter(column.to_pylist(), object, len(column))
    if not column.null_count:
        return column.to_numpy()
    cells = np.array(column.to_pylist(), object)
    if DataType.is_floating(kind):
        return cells.astype(np.float32 if DataType.is_float32(kind) else np.float64)
    null = np.equal(cells, None)
    whole = bool if DataType.is_boolean(kind) else np.uint64 if DataType.is_uint64(kind) else int
    return np.ma.array(np.where(null, 0, cells).astype(whole), mask=null)
