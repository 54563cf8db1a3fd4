"""Reading a table of any format as a `ColumnTable`: CSV, a workbook, Parquet or a vector layer."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from rarescene.io import headings
from rarescene.io.column_tables import ColumnTable, numbered_name
from rarescene.io.frame_columns import table_of_frame
from rarescene.io.header_rows import Layout
from rarescene.io.memory.stand_ins import frame_at
from rarescene.io.packed_columns import LazyColumns
from rarescene.io.parquet import is_parquet, read_parquet
from rarescene.io.tables import is_table, read_packed_table
from rarescene.outputs import PathLike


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
    from rarescene.io.layer_tables import choose_layer, read_layer_table  # slow to import

    return read_layer_table(str(path), choose_layer(str(path), layer, table_layout(wanted).key))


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
        partial(numbered_name, "row", numbers),
        as_written=table.as_written,
        delimiter=table.delimiter,
        joined=table.joined,
    )
