"""Classifying the samples of tables of series, a batch at a time."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from rarescene.datasets.series.table_chips import TableChips
from rarescene.model.model import Model
from rarescene.progress import progress
from rarescene.samples import Predictions

_VALUES_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False)
class PredictedSeries:
    """Some samples of a table, and the predictions for those without a fault."""

    table: TableChips
    rows: np.ndarray
    predictions: Predictions

    @property
    def errors(self) -> np.ndarray:
        """Why each sample has no prediction, or None."""
        faults = self.table.faults[self.rows]
        return np.where(faults == "", np.array(None), faults)


def classify_series(model: Model, table: TableChips) -> Generator[PredictedSeries, None, None]:
    """Yield the predictions for all samples, in order."""
    values = max(len(model.imagery.bands) * model.imagery.chip_size**2, model.width)
    with progress("Labelling series", len(table)) as advance:
        for rows in np.array_split(range(len(table)), len(table) * values // _VALUES_AT_ONCE + 1):
            if usable := rows[table.faults[rows] == ""].tolist():
                predictions = model.classify(table.read(usable))
            else:
                predictions = model.rule.predictions(np.empty((0, len(model.classes))), np.empty(0))
            yield PredictedSeries(table, rows, predictions)
            advance(len(rows))
