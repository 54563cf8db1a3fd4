"""Writing a user's table again, with the predictions in columns after its own."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import shapely

from rarescene.datasets.feature_tables.rows import FeatureRows
from rarescene.errors import OutputError
from rarescene.formatting import listed
from rarescene.io.column_tables import ColumnTable
from rarescene.io.crs import LON_LAT
from rarescene.io.output_files.column_types import has_time_zones, in_utc
from rarescene.io.output_files.drafts import Destination
from rarescene.io.output_files.fields import distinct
from rarescene.io.output_files.vector_layer import MOST_FIELDS, VectorLayer, geometry_type
from rarescene.mapping.feature_rows import PredictedRows
from rarescene.mapping.summary import ClassCounts
from rarescene.notices import warning
from rarescene.spreadsheets import csv_rows
from rarescene.writers.base import PredictionMetadata, Writer
from rarescene.writers.own_columns import OwnColumns, own_columns
from rarescene.writers.tables import DECIMALS, prediction_fields, prediction_headings

NO_VALUE = "None of the model's variables has a value that it can use."
_TITLE = "predictions"  # of the sheet or layer

Columns = dict[str, np.ma.MaskedArray]


class AddedColumns:
    """The columns that `predict` adds to a table with these headings."""

    def __init__(self, metadata: PredictionMetadata, headings: Iterable[str]) -> None:
        self._metadata, self._usual = metadata, [*prediction_headings(metadata), "error"]
        taken = list(dict.fromkeys(heading.strip().casefold() for heading in headings))
        self.names = distinct([*taken, *self._usual])[len(taken) :]

    def of(self, batch: PredictedRows) -> Columns:
        """The cells of a batch's rows, masked where they are empty. Call it once a batch."""
        fields, columns = prediction_fields(batch.predictions, self._metadata), []
        for name in self._usual[:-1]:
            values = np.zeros(len(batch.has_value), fields[name].dtype)
            values[batch.has_value] = fields[name]
            columns.append(np.ma.array(values, mask=~batch.has_value))
        columns.append(np.ma.array(np.full(len(values), NO_VALUE, object), mask=batch.has_value))
        return dict(zip(self.names, columns, strict=True))

    def join(self, parts: Sequence[Columns]) -> Columns:
        """The cells of all batches."""
        return {name: np.ma.concatenate([part[name] for part in parts]) for name in self.names}

    @property
    def notices(self) -> list[str]:
        """A notice of the columns that could not have their usual names."""
        pairs = zip(self._usual, self.names, strict=True)
        renamed = [f"{old} is {new}" for old, new in pairs if old != new]
        notice = f"The table's own columns keep their names, so the new {listed(renamed, 3)}."
        return [notice] if renamed else []


@dataclass(frozen=True)
class TableMetadata(PredictionMetadata):
    """What a writer needs to know besides, if the predictions are for the rows of a table."""

    table: ColumnTable
    rows: FeatureRows
    amounts: Collection[str]  # the headings of the model's variables that are no categories


class _TableWriter(Writer[PredictedRows]):
    """Base class that pairs the user's columns with the added ones."""

    def __init__(self, destination: Destination, metadata: TableMetadata, stack: ExitStack) -> None:
        super().__init__(destination, metadata, stack)
        self._output, self._metadata = destination.path, metadata
        self.draft = stack.enter_context(self._open_draft(destination))
        self._own: OwnColumns = own_columns(metadata.table, metadata.amounts)
        self._added = AddedColumns(metadata, self._own.headings)

    def _open_draft(self, destination: Destination) -> AbstractContextManager[Path]:
        return destination.table_draft(with_checksum=True)

    @cached_property
    def _geometry_heading(self) -> str:
        return distinct([*dict.fromkeys(map(str.casefold, self._own.headings)), "geometry"])[-1]


class _RowWriter(_TableWriter):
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
        self._write_row = stack.enter_context(workbook.sheet_rows(self.draft, _TITLE))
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


class ColumnWriter(_TableWriter):
    """Base class for formats whose columns have a type, and a name that no other has."""

    def __init__(self, destination: Destination, metadata: TableMetadata, stack: ExitStack) -> None:
        super().__init__(destination, metadata, stack)
        self._parts: list[Columns] = []
        self._notices = self._added.notices

    def write(self, batch: PredictedRows) -> None:
        self._parts.append(self._added.of(batch))

    def finish(self, counts: ClassCounts) -> list[str]:
        self._store(self._added.join(self._parts))
        return self._notices

    @abstractmethod
    def _store(self, added: Columns) -> None:
        """Write the draft."""

    def _own_columns(self, ignores_case: bool) -> Columns:
        """The user's columns by name. One with neither a heading nor a cell is left out."""
        pairs = enumerate(zip(self._own.headings, self._own.columns, strict=True), 1)
        kept = [
            (heading or f"column_{number}", values)
            for number, (heading, values) in pairs
            if heading or values.count()
        ]
        names = usual = [heading for heading, _ in kept]
        if ignores_case or len(set(usual)) < len(usual):
            names = distinct([*self._added.names, *usual])[len(self._added.names) :]
        if renamed := [f"{a} is {b}" for a, b in zip(usual, names, strict=True) if a != b]:
            self._notices.append(f"Columns need distinct names here, so a {listed(renamed)}.")
        return {name: values for name, (_, values) in zip(names, kept, strict=True)}


class ParquetWriter(ColumnWriter):
    """Writes Parquet, or GeoParquet if the table has a geometry."""

    def _store(self, added: Columns) -> None:
        from rarescene.io.output_files import parquet

        own = self._own
        if (table := own.arrow) is None:
            table = parquet.arrow_table(self._own_columns(ignores_case=False))
            if own.shapes is not None:
                table = parquet.with_geometry(table, self._geometry_heading, own.shapes, own.crs)
        parquet.write_parquet(parquet.with_columns(table, added), self.draft)


class LayerWriter(ColumnWriter):
    """Writes the layer `predictions`, with the table's geometry, or points from its coordinates."""

    def __init__(self, destination: Destination, metadata: TableMetadata, stack: ExitStack) -> None:
        super().__init__(destination, metadata, stack)
        if (width := len(self._own.headings) + len(self._added.names)) > MOST_FIELDS:
            raise OutputError(
                f"{self._output} would have {width:,} fields, and a GeoPackage holds "
                f"{MOST_FIELDS:,}. Write a .csv or a .parquet instead."
            )

    def _open_draft(self, destination: Destination) -> AbstractContextManager[Path]:
        return destination.layers_draft(_TITLE)

    def _store(self, added: Columns) -> None:
        fields: dict[str, np.ndarray] = {**self._own_columns(ignores_case=True), **added}
        zoned = [name for name, values in fields.items() if has_time_zones(np.ma.asarray(values))]
        fields |= {name: in_utc(np.ma.asarray(fields[name])) for name in zoned}
        *_, key, geometry = distinct(
            [*fields, self._own.key[0] if self._own.key else "fid", "geom"]
        )
        if self._own.key:
            fields[key] = self._own.key[1]
        shapes, crs = self._shapes()
        kind = None if shapes is None else geometry_type(shapes)
        layer = VectorLayer(self.draft, _TITLE, kind, crs, key, geometry, in_utc=zoned)
        layer.append(shapes, fields)
        layer.check()

    def _shapes(self) -> tuple[np.ndarray | None, str | None]:
        if self._own.shapes is not None:
            return self._own.shapes, self._own.crs
        rows, source = self._metadata.rows, self._metadata.table.source
        if rows.coordinates is None:
            self._notices.append(f"{source} has no coordinates, so the layer has no geometry.")
            return None, None
        placed = np.isfinite(rows.coordinates).all(axis=1)
        points = np.full(len(rows), None)
        points[placed] = shapely.points(rows.coordinates[placed])
        crs = rows.crs.to_wkt() if rows.crs else LON_LAT if rows.in_degrees else None
        if crs is None:
            self._notices.append(
                f"{source} does not say which coordinate system it is in, so the points have none. "
                "Assign it in your GIS."
            )
        if unplaced := np.count_nonzero(~placed):
            self._notices.append(
                warning(f"{unplaced:,} of {len(rows):,} rows have no coordinates, and so no point.")
            )
        return points, crs


def _texts(values: np.ma.MaskedArray) -> list[str]:
    form = f"{{:.{DECIMALS}f}}".format if values.dtype.kind == "f" else str
    return ["" if value is None else form(value) for value in values.tolist()]
