"""The columns that hold a prediction, and writing a CSV table with a row for each image."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import numpy as np

from rarescene.io.output_files.drafts import Destination
from rarescene.io.output_files.fields import class_fields, label_fields, name_lists, path_in_table
from rarescene.mapping.images import PredictedImages
from rarescene.mapping.summary import ClassCounts
from rarescene.samples import Predictions
from rarescene.spreadsheets import csv_rows
from rarescene.writers.base import PredictionMetadata, Writer

DECIMALS = 6


class ImageTableWriter(Writer[PredictedImages]):
    """Writes each image's path, and its predictions or the reason why it could not be read."""

    def __init__(
        self, destination: Destination, metadata: PredictionMetadata, stack: ExitStack
    ) -> None:
        super().__init__(destination, metadata, stack)
        self._output, self._metadata = destination.path, metadata
        header = prediction_headings(metadata)
        self._empty_cells = [None] * len(header)
        self.draft = stack.enter_context(destination.table_draft(metadata.model.several_labels))
        self._write_row = stack.enter_context(csv_rows(self.draft, ["path", *header, "error"]))

    def write(self, batch: PredictedImages) -> None:
        rows = prediction_cells(batch.predictions, self._metadata)
        for image in batch.images:
            cells = next(rows) if image.error is None else self._empty_cells
            self._write_row([path_in_table(image.path, self._output), *cells, image.error])

    def finish(self, counts: ClassCounts) -> list[str]:
        return []


def prediction_headings(metadata: PredictionMetadata) -> list[str]:
    """The headings of the columns that hold a prediction."""
    header = ["labels"] if metadata.model.several_labels else ["label", "confidence"]
    header += [*class_fields("p_", metadata.model.classes), "novelty"]
    return header + (["possible", "possible_count"] if metadata.sets else [])


def prediction_cells(
    predictions: Predictions, metadata: PredictionMetadata
) -> Iterator[Sequence[object]]:
    """The cells under `prediction_headings`, for each prediction."""
    classes = metadata.model.classes
    if not len(predictions):
        return iter(())
    if predictions.present is None:
        labels = [classes.names[label] for label in predictions.labels]
        columns = [labels, _decimals(predictions.confidence)]
    else:
        columns = [name_lists(predictions.present, classes).tolist()]
    columns += map(_decimals, (*predictions.probabilities.T, predictions.novelty))
    if metadata.sets:
        possible = metadata.sets.add(predictions)
        columns += [name_lists(possible, classes).tolist(), possible.sum(axis=1).tolist()]
    return zip(*columns, strict=True)


def prediction_fields(
    predictions: Predictions, metadata: PredictionMetadata
) -> dict[str, np.ndarray]:
    """Return the fields that describe predictions: class, confidence, novelty and probabilities."""
    classes = metadata.model.classes
    if predictions.present is None:
        fields = label_fields(predictions.labels, classes)
        fields["confidence"] = predictions.confidence.astype(np.float32)
    else:
        fields = {"labels": name_lists(predictions.present, classes)}
    fields["novelty"] = predictions.novelty.astype(np.float32)
    probabilities = predictions.probabilities.T.astype(np.float32)
    fields |= zip(class_fields("p_", classes), probabilities, strict=True)
    if metadata.sets:
        possible = metadata.sets.add(predictions)
        fields["possible"] = name_lists(possible, classes)
        fields["possible_count"] = possible.sum(axis=1, dtype=np.int32)
    return fields


def masked_fields(
    predictions: Predictions, predicted: np.ndarray, metadata: PredictionMetadata
) -> "dict[str, np.ma.MaskedArray]":
    """As `prediction_fields`, for rows of which only those in the mask `predicted` have one."""
    fields = {}
    for name, values in prediction_fields(predictions, metadata).items():
        fields[name] = np.ma.array(np.zeros(len(predicted), values.dtype), mask=True)
        fields[name][predicted] = values
    return fields


def _decimals(values: np.ndarray) -> list[str]:
    return [f"{value:.{DECIMALS}f}" for value in values]
