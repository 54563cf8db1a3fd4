"""Writing a table of features with its predictions row by row: as CSV, or as a workbook."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice

import numpy as np
import shapely

from rarescene.errors import OutputError
from rarescene.io.output_files.drafts import Destination
from rarescene.mapping.feature_rows import PredictedRows
from rarescene.mapping.summary import ClassCounts
from rarescene.spreadsheets import csv_rows
from rarescene.writers.feature_rows import TITLE, TableMetadata, TableWriter
from rarescene.writers.tables import DECIMALS


class _RowWriter(TableWriter):
    """Base class for formats that are written row by row. A geometry becomes a column of WKT."""

    @property
    def _headings(self) -> list[str]:
        geometry = [] if self._own.shapes is None else [self._geometry_heading]
        return [*self._own.headings, *geometry, *self._added.names]

    def _geometry(self, rows: slice) -> list[list[str | None]]:
        """The cells of the column of geometry, as a list of no column or one."""
        if self._own.shapes is None:
            return []
        return [shapely.to_wkt(self._own.shapes[rows], rounding_precision=-1).tolist()]

    def finish(self, counts: ClassCounts) -> list[str]:
        if self._own.shapes is None:
            return self._added.notices
        return [
            *self._added.notices,
            f"The column '{self._geometry_heading}' has the shapes as WKT, without their "
            "coordinate system. A .gpkg or .parquet keeps that too.",
        ]


class CsvWriter(_RowWriter):
    """Writes a CSV file. The cells of another are copied as text."""

    def __init__(self, destination: Destination, metadata: TableMetadata, stack: ExitStack) -> None:
        super().__init__(destination, metadata, stack)
        self._rows = self._own.text_rows()
        self._write_row = stack.enter_context(csv_rows(self.draft, self._headings))

    def write(self, batch: PredictedRows) -> None:
        columns = [[text or "" for text in each] for each in self._geometry(batch.rows)]
        columns += map(_texts, self._added.of(batch).values())
        for added, own in zip(zip(*columns, strict=True), self._rows, strict=False):
            self._write_row([*own, *added])


class WorkbookWriter(_RowWriter):
    """Writes a workbook with the sheet `predictions`."""

    def __init__(self, destination: Destination, metadata: TableMetadata, stack: ExitStack) -> None:
        from rarescene.io.output_files import workbook  # openpyxl is slow to import

        super().__init__(destination, metadata, stack)
        height, width = len(metadata.table), len(self._headings)
        if height > workbook.MOST_ROWS or width > workbook.MOST_COLUMNS:
            raise OutputError(
                f"{self._output} would have {height:,} rows of {width:,} columns, and a sheet "
                f"holds {workbook.MOST_ROWS:,} of {workbook.MOST_COLUMNS:,}. Write a .csv or a "
                ".parquet instead."
            )
        self._rows: Iterator[list[object]] = self._own.rows()
        self._write_row = stack.enter_context(workbook.sheet_rows(self.draft, TITLE))
        self._write_row(self._headings)

    def write(self, batch: PredictedRows) -> None:
        from rarescene.io.output_files.workbook import LONGEST_TEXT, TextTooLong

        columns = self._geometry(batch.rows)
        for values in self._added.of(batch).values():
            is_figure = values.dtype.kind == "f"
            columns.append((values.astype(float).round(DECIMALS) if is_figure else values).tolist())
        rows = zip(zip(*columns, strict=True), islice(self._rows, len(columns[0])), strict=True)
        for index, (added, own) in enumerate(rows, batch.rows.start):
            try:
                self._write_row([*own, *added])
            except TextTooLong:
                table = self._metadata.table
                raise OutputError(
                    f"{table.source}, {table.row_name(index)}, has a text or a shape of over "
                    f"{LONGEST_TEXT:,} characters, which no cell of {self._output} can hold. "
                    "Write a .csv, a .parquet or a .gpkg instead."
                ) from None


def _texts(values: np.ma.MaskedArray) -> list[str]:
    form = f"{{:.{DECIMALS}f}}".format if values.dtype.kind == "f" else str
    return ["" if value is None else form(value) for value in values.tolist()]
