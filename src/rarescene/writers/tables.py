"""Writing a CSV table with a row for each image."""

from contextlib import ExitStack

import numpy as np

from rarescene.io.output_files.drafts import Destination
from rarescene.io.output_files.fields import class_fields, name_lists, path_in_table
from rarescene.mapping.images import PredictedImages
from rarescene.mapping.summary import ClassCounts
from rarescene.samples import Predictions
from rarescene.spreadsheets import csv_rows
from rarescene.writers.base import PredictionMetadata, Writer

_DECIMALS = 6


class ImageTableWriter(Writer[PredictedImages]):
    """Writes each image's path, and its predictions or the reason why it could not be read."""

    def __init__(
        self, destination: Destination, metadata: PredictionMetadata, stack: ExitStack
    ) -> None:
        super().__init__(destination, metadata, stack)
        model, self._sets = metadata.model, metadata.sets
        self._output, self._classes = destination.path, model.classes
        header = ["labels"] if model.several_labels else ["label", "confidence"]
        header += [*class_fields("p_", model.classes), "novelty"]
        header += ["possible", "possible_count"] if self._sets else []
        self._empty_cells = [None] * len(header)
        self.draft = stack.enter_context(destination.table_draft(model.several_labels))
        self._write_row = stack.enter_context(csv_rows(self.draft, ["path", *header, "error"]))

    def write(self, batch: PredictedImages) -> None:
        rows = zip(*self._columns(batch.predictions), strict=True)
        for image in batch.images:
            cells = next(rows) if image.error is None else self._empty_cells
            self._write_row([path_in_table(image.path, self._output), *cells, image.error])

    def finish(self, counts: ClassCounts) -> list[str]:
        return []

    def _columns(self, predictions: Predictions) -> list[list[str]]:
        if not len(predictions):
            return []
        if predictions.present is None:
            labels = [self._classes.names[label] for label in predictions.labels]
            columns = [labels, _decimals(predictions.confidence)]
        else:
            columns = [name_lists(predictions.present, self._classes).tolist()]
        columns += map(_decimals, (*predictions.probabilities.T, predictions.novelty))
        if self._sets:
            possible = self._sets.add(predictions)
            columns += [name_lists(possible, self._classes).tolist(), possible.sum(axis=1).tolist()]
        return columns


def _decimals(values: np.ndarray) -> list[str]:
    return [f"{value:.{_DECIMALS}f}" for value in values]
