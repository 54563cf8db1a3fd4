"""Writing the predictions for tables of series: a CSV row, or a point, for each sample."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack

import numpy as np
import shapely

from rarescene.errors import InputError
from rarescene.io.crs import LON_LAT
from rarescene.io.output_files.drafts import Destination
from rarescene.io.output_files.vector_layer import VectorLayer
from rarescene.mapping.series_tables import PredictedSeries
from rarescene.mapping.summary import ClassCounts
from rarescene.notices import warning
from rarescene.spreadsheets import csv_rows
from rarescene.writers.base import PredictionMetadata, Writer
from rarescene.writers.tables import masked_fields, prediction_cells, prediction_headings


class SeriesTableWriter(Writer[PredictedSeries]):
    """Writes each sample's id, place and season, and its predictions or why it has none."""

    def __init__(
        self, destination: Destination, metadata: PredictionMetadata, stack: ExitStack
    ) -> None:
        super().__init__(destination, metadata, stack)
        self._metadata, self._stack = metadata, stack
        self.draft = stack.enter_context(destination.table_draft(metadata.model.several_labels))
        self._write_row: Callable[[Iterable[object]], None] | None = None

    def write(self, batch: PredictedSeries) -> None:
        table, headings = batch.table, prediction_headings(self._metadata)
        if self._write_row is None:  # only now is it known what the places are
            header = ["id", *table.axis_names, "start_date", *headings, "clear_dates", "error"]
            self._write_row = self._stack.enter_context(csv_rows(self.draft, header))
        predicted = prediction_cells(batch.predictions, self._metadata)
        for row, error in zip(batch.rows.tolist(), batch.errors, strict=True):
            place = [each if np.isfinite(each) else None for each in table.places[row].tolist()]
            cells = [None] * len(headings) if error else next(predicted)
            clear_dates = int(table.clear_dates[row])
            self._write_row(
                [table.ids[row], *place, str(table.starts[row]), *cells, clear_dates, error]
            )

    def finish(self, counts: ClassCounts) -> list[str]:
        return []


class SeriesPointWriter(Writer[PredictedSeries]):
    """Writes the layer `samples`. A sample without a place gets a row without a geometry."""

    def __init__(
        self, destination: Destination, metadata: PredictionMetadata, stack: ExitStack
    ) -> None:
        super().__init__(destination, metadata, stack)
        self._metadata, self._unplaced = metadata, 0
        self.draft = stack.enter_context(destination.layers_draft("samples"))
        self._layer = VectorLayer(self.draft, "samples", "Point", LON_LAT)

    def write(self, batch: PredictedSeries) -> None:
        table, rows = batch.table, batch.rows
        placed = table.in_degrees[rows] & np.isfinite(table.places[rows]).all(axis=1)
        self._unplaced += int((~placed).sum())
        fields = {
            "id": table.ids[rows],
            "start_date": table.starts[rows].astype(str).astype(object),
        }
        fields |= masked_fields(batch.predictions, table.faults[rows] == "", self._metadata)
        fields |= {"clear_dates": table.clear_dates[rows].astype(np.int32), "error": batch.errors}
        points = np.full(len(rows), None)
        points[placed] = shapely.points(table.places[rows[placed]])
        self._layer.append(points, fields)

    def finish(self, counts: ClassCounts) -> list[str]:
        if not self._layer.geometry_count:
            raise InputError(
                f"No sample of {self._metadata.input_name} has a longitude and latitude, so there "
                "is nothing to put on a map. Write a .csv instead."
            )
        self._layer.check()
        notice = (
            f"{self._unplaced:,} samples have no place. They are in the table, without a point."
        )
        return [warning(notice)] if self._unplaced else []
