"""The columns of a user's table, as they are copied into a table of predictions.

The model's reader cleans cells and leaves out what it does not need, so they are read again here.
"""

import datetime
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from rarescene.datasets.feature_tables.columns import ColumnReader, are_whole
from rarescene.io.column_tables import ColumnTable
from rarescene.io.output_files.column_types import (
    cell_text,
    column_of_objects,
    column_of_text,
    python_cells,
)
from rarescene.io.parquet import is_parquet, read_arrow_table
from rarescene.io.stored_fields import read_stored_layer
from rarescene.spreadsheets import from_text

_ROWS_AT_ONCE = 2048


class OwnColumns:
    """The columns of a data frame, or of a table whose reader keeps them as they are."""

    key: tuple[str, np.ndarray] | None = None  # the name and values of a layer's feature ids
    arrow: Any = None  # a Parquet file's own table

    def __init__(self, table: ColumnTable) -> None:
        self.table = table
        self.headings = list(table.columns)
        self.shapes, self.crs = table.shapes, table.crs

    @cached_property
    def columns(self) -> list[np.ma.MaskedArray]:
        """The cells under each heading, typed as in `column_types`."""
        return [_typed(values) for values in self.table.columns.values()]

    def rows(self) -> Iterator[list[Any]]:
        """Yield each row's cells as Python's values, with None for an empty one."""
        for start in range(0, len(self.table), _ROWS_AT_ONCE):
            cells = (python_cells(each[start : start + _ROWS_AT_ONCE]) for each in self.columns)
            yield from map(list, zip(*cells, strict=True))

    def text_rows(self) -> Iterator[list[str]]:
        """Yield each row's cells as text."""
        return (list(map(cell_text, row)) for row in self.rows())


class _Csv(OwnColumns):
    """Text without types. It becomes numbers only in a format that has them."""

    def __init__(self, table: ColumnTable, amounts: Collection[str]) -> None:
        super().__init__(table)
        assert table.as_written
        self._as_written, self._amounts = table.as_written, amounts
        self.headings = list(map(from_text, next(table.as_written())))

    @cached_property
    def columns(self) -> list[np.ma.MaskedArray]:
        rows, parts = self.text_rows(), []
        while batch := list(islice(rows, _ROWS_AT_ONCE)):
            parts.append(np.array(batch, np.dtypes.StringDType()))  # a quarter of Python's size
        columns, reader = [], ColumnReader(self.table)
        for at, heading in enumerate(map(str.strip, self.headings)):
            is_amount = heading in self._amounts
            if is_amount and not are_whole(numbers := reader.numbers(heading)):
                columns.append(_typed(numbers))  # as the model read 1,5 and NA
                continue
            column = column_of_text([cell for part in parts for cell in part[:, at].tolist()])
            columns.append(_typed(numbers) if is_amount and column.dtype.kind != "i" else column)
        return columns

    def text_rows(self) -> Iterator[list[str]]:
        for row in islice(self._as_written(), 1, None):
            yield list(map(from_text, row)) if "'" in "".join(row) else row


class _Workbook(OwnColumns):
    """Cells that each have a type of their own."""

    def __init__(self, table: ColumnTable) -> None:
        super().__init__(table)
        assert table.as_written
        self._as_written = table.as_written
        self.headings = list(map(cell_text, next(table.as_written())))

    @cached_property
    def columns(self) -> list[np.ma.MaskedArray]:
        return [column_of_objects(cells) for cells in zip(*self.rows(), strict=True)]

    def rows(self) -> Iterator[list[Any]]:
        for row in islice(self._as_written(), 1, None):
            yield [_day_if_midnight(cell) if cell != "" else None for cell in row]


class _Parquet(OwnColumns):
    def __init__(self, table: ColumnTable) -> None:
        super().__init__(table)
        self.arrow = read_arrow_table(Path(table.source))

    @cached_property
    def columns(self) -> list[np.ma.MaskedArray]:
        from arro3.core import DataType

        def column(heading: str) -> np.ma.MaskedArray:
            cells = self.arrow[heading]
            if DataType.is_floating(cells.type) or DataType.is_signed_integer(cells.type):
                return _typed(self.table.columns[heading])
            if DataType.is_timestamp(cells.type):  # Python has no nanoseconds
                cells = cells.cast(DataType.timestamp("us", tz=cells.type.tz))
            return column_of_objects(cells.to_pylist())

        return list(map(column, self.headings))


class _Layer(OwnColumns):
    def __init__(self, table: ColumnTable) -> None:
        super().__init__(table)
        assert table.layer
        self._stored = stored = read_stored_layer(table.source, table.layer)
        self.headings = list(stored.fields)
        self.shapes = None if table.shapes is None else stored.shapes  # with their heights
        self.key = (stored.key, stored.fids) if stored.key and stored.are_keys else None

    @cached_property
    def columns(self) -> list[np.ma.MaskedArray]:
        columns = []
        for name, values in self._stored.fields.items():
            if values.dtype == object and self._stored.dtypes[name].startswith("datetime"):
                times = [text and datetime.datetime.fromisoformat(text) for text in values.tolist()]
                values = column_of_objects(times)
            columns.append(np.ma.asarray(values))
        return columns


def own_columns(table: ColumnTable, amounts: Collection[str]) -> OwnColumns:
    """The columns of a table of any format. `amounts` are the headings that were read as those."""
    if table.as_written:
        return _Csv(table, amounts) if table.delimiter else _Workbook(table)
    if table.layer:
        return _Layer(table)
    return _Parquet(table) if is_parquet(table.source) else OwnColumns(table)


def _typed(values: np.ndarray) -> np.ma.MaskedArray:
    if values.dtype.kind not in "bifM":
        return column_of_objects(values.tolist())
    if values.dtype.kind == "M" and np.datetime_data(values.dtype)[0] == "ns":
        values = values.astype("datetime64[us]")
    data = np.ma.getdata(values)
    return np.ma.array(data, mask=np.ma.getmaskarray(values) | np.isnan(data))


def _day_if_midnight(cell: Any) -> Any:
    """A workbook stores a date as the midnight at which it starts."""
    is_midnight = isinstance(cell, datetime.datetime) and cell.time() == datetime.time()
    return cell.date() if is_midnight else cell
