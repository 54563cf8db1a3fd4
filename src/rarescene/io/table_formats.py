"""Reading a table of any format as a `ColumnTable`: CSV, a workbook, Parquet or a vector layer."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from rarescene.errors import InputError, suggest
from rarescene.io import headings
from rarescene.io.column_tables import ColumnTable
from rarescene.io.field_domains import read_domains, with_names
from rarescene.io.frame_columns import table_of_frame
from rarescene.io.header_rows import Layout
from rarescene.io.memory.stand_ins import frame_at
from rarescene.io.packed_columns import LazyColumns
from rarescene.io.parquet import is_parquet, read_parquet
from rarescene.io.stored_features import (
    check_none_skipped,
    geometry_types,
    layer_info,
    query,
    read_features,
)
from rarescene.io.tables import check_table_size, is_table, read_packed_table
from rarescene.outputs import PathLike
from rarescene.urls import suffix_of

_ATTRIBUTE_TABLES = """
    SELECT table_name FROM gpkg_contents
    WHERE data_type = 'attributes' AND table_name != 'layer_styles'"""


def table_layout(wanted: Sequence[str] = ()) -> Layout:
    """How the header of a table is found. The `wanted` headings choose among sheets."""
    key = [*map(headings.plain, wanted)] or headings.CLASS
    return Layout(key, "a name for each column", any_headings=True)


def read_column_table(
    path: PathLike, layer: str | None = None, wanted: Sequence[str] = ()
) -> ColumnTable:
    """Read a table. Without the name of a sheet or `layer`, it is the only one that has one of the
    `wanted` headings, or else the only one with rows."""
    if (frame := frame_at(path)) is not None:
        return table_of_frame(frame, str(path))
    if is_parquet(path):
        return read_parquet(Path(path))
    if is_table(path):
        return _read_text(Path(path), layer, wanted)
    return _read_layer(str(path), _choose_layer(str(path), layer, wanted))


def _read_text(path: Path, sheet: str | None, wanted: Sequence[str]) -> ColumnTable:
    table = read_packed_table(path, table_layout(wanted), sheet)
    if table.repeated:
        raise headings.repeated_heading_error(path, min(table.repeated))
    numbers = np.array(table.rows)

    def column(heading: str) -> np.ndarray:
        return np.array(table.columns[heading], object)

    return ColumnTable(
        str(path),
        LazyColumns({heading: partial(column, heading) for heading in table.columns}),
        partial(_numbered, "row", numbers),
        as_written=table.as_written,
        delimiter=table.delimiter,
        joined=table.joined,
    )


def _numbered(noun: str, numbers: np.ndarray, index: int) -> str:
    return f"{noun} {numbers[index]}"


def _choose_layer(path: str, layer: str | None, wanted: Sequence[str]) -> str:
    names = list(geometry_types(path))
    if suffix_of(path) == ".gpkg":
        names += [name for (name,) in query(path, _ATTRIBUTE_TABLES)]
    if layer is not None:
        if layer not in names:
            raise InputError(f"{path} has no layer '{layer}'. {suggest(layer, names)}")
        return layer
    if len(names) > 1:
        infos = {name: layer_info(path, name) for name in names}
        filled = [name for name in names if infos[name]["features"] and len(infos[name]["fields"])]
        key = table_layout(wanted).key
        names = [n for n in filled if headings.find(infos[n]["fields"], key)] or filled or names
    if not names:
        raise InputError(f"{path} has no layer. Check that it was saved whole.")
    if len(names) > 1:
        raise InputError(f"{path} has several layers: {', '.join(names)}. Name one with --layer.")
    return names[0]


def _read_layer(path: str, layer: str) -> ColumnTable:
    info = layer_info(path, layer)
    check_table_size(path, info["features"], len(info["fields"]))
    features = read_features(path, layer, force_2d=True)
    check_table_size(path, len(features.fids), len(features.fields))
    check_none_skipped(path, len(features.fids))
    if not len(features.fids):
        raise InputError(f"{path} has no features. Check that the edits were saved.")
    columns = {
        name: _with_nulls(values, features.dtypes[name]) for name, values in features.fields.items()
    }
    domains = read_domains(path, layer, info["driver"])
    coded = [name for name in columns if name.casefold() in map(str.casefold, domains)]
    for name in coded:
        codes = ["" if code is None else str(code) for code in columns[name].tolist()]
        columns[name] = np.array(with_names({name: codes}, domains)[name], object)
    return ColumnTable(
        path,
        columns,
        partial(_numbered, "feature", features.fids),
        features.shapes,
        features.crs,
        frozenset(coded),
        layer=layer,
    )


def _with_nulls(values: np.ndarray, stored: str) -> np.ndarray:
    """pyogrio gives floats for a field of whole numbers or booleans that has nulls."""
    if values.dtype.kind == "f" and str(stored).startswith(("int", "bool")):
        return np.ma.array(np.nan_to_num(values).astype(stored), mask=np.isnan(values))
    return values
