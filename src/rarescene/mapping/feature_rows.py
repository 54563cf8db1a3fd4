"""Classifying the rows of a table of features, a batch at a time on every core."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from rarescene.mapping.window_size import rows_at_once, windows_at_once
from rarescene.model.model import Model
from rarescene.progress import progress
from rarescene.samples import Predictions
from rarescene.threads import ahead


@dataclass(frozen=True, eq=False)
class PredictedRows:
    """Consecutive rows of a table, and the predictions for those that have a value."""

    rows: slice
    has_value: np.ndarray  # (rows,)
    predictions: Predictions


def classify_in_batches(model: Model, values: np.ndarray) -> Predictions:
    """The predictions for the (rows, bands) values of one row or more, on the calling thread."""
    chips, size = values[:, :, None, None], rows_at_once(model)
    starts = range(0, len(chips), size)
    return Predictions.join([model.classify(chips[at : at + size]) for at in starts])


def classify_rows(model: Model, values: np.ndarray) -> Generator[PredictedRows, None, None]:
    """Yield the predictions for (rows, bands) values in order, while other threads work ahead."""

    def classify(rows: slice) -> PredictedRows:
        has_value = np.isfinite(values[rows]).any(axis=1)
        if has_value.any():
            predictions = model.classify(values[rows][has_value, :, None, None])
        else:
            predictions = model.rule.predictions(np.empty((0, len(model.classes))), np.empty(0))
        return PredictedRows(rows, has_value, predictions)

    size = rows_at_once(model)
    batches = (slice(at, min(at + size, len(values))) for at in range(0, len(values), size))
    with (
        progress("Labelling rows", len(values)) as advance,
        threadpool_limits(1, "blas"),  # the batches already fill the cores
        ahead(classify, batches, windows_at_once()) as results,
    ):
        for batch in results:
            yield batch
            advance(len(batch.has_value))
