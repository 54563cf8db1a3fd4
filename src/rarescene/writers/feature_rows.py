"""The base of the writers that copy a user's table, with the predictions after its columns."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from rarescene.datasets.feature_tables.rows import FeatureRows
from rarescene.formatting import listed
from rarescene.io.column_tables import ColumnTable
from rarescene.io.output_files.column_types import TypedColumns
from rarescene.io.output_files.drafts import Destination
from rarescene.io.output_files.fields import distinct
from rarescene.mapping.feature_rows import PredictedRows
from rarescene.mapping.summary import ClassCounts
from rarescene.writers.base import PredictionMetadata, Writer
from rarescene.writers.own_columns import OwnColumns, own_columns
from rarescene.writers.tables import masked_fields, prediction_headings

NO_VALUE = "None of the model's variables has a value that it can use."
TITLE = "predictions"  # of the sheet or layer


class AddedColumns:
    """The columns that `predict` adds to a table with these headings."""

    def __init__(self, metadata: PredictionMetadata, headings: Iterable[str]) -> None:
        self._metadata, self._usual = metadata, [*prediction_headings(metadata), "error"]
        taken = list(dict.fromkeys(heading.strip().casefold() for heading in headings))
        self.names = distinct([*taken, *self._usual])[len(taken) :]

    def of(self, batch: PredictedRows) -> TypedColumns:
        """The cells of a batch's rows, masked where they are empty. Call it once a batch."""
        fields = masked_fields(batch.predictions, batch.has_value, self._metadata)
        errors = np.full(len(batch.has_value), NO_VALUE, object)
        fields["error"] = np.ma.array(errors, mask=batch.has_value)
        return {name: fields[usual] for name, usual in zip(self.names, self._usual, strict=True)}

    def join(self, parts: Sequence[TypedColumns]) -> TypedColumns:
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


class TableWriter(Writer[PredictedRows]):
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


class ColumnWriter(TableWriter):
    """Base class for formats whose columns have a type, and a name that no other has."""

    def __init__(self, destination: Destination, metadata: TableMetadata, stack: ExitStack) -> None:
        super().__init__(destination, metadata, stack)
        self._parts: list[TypedColumns] = []
        self._notices = self._added.notices

    def write(self, batch: PredictedRows) -> None:
        self._parts.append(self._added.of(batch))

    def finish(self, counts: ClassCounts) -> list[str]:
        self._store(self._added.join(self._parts))
        return self._notices

    @abstractmethod
    def _store(self, added: TypedColumns) -> None:
        """Write the draft."""

    def _own_columns(self, ignores_case: bool) -> TypedColumns:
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
