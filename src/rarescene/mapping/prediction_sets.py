"""Conformal prediction sets: the classes that cannot be ruled out at a coverage level."""

import numpy as np

from rarescene.errors import InputError, ModelError
from rarescene.mapping.summary import SetSummary
from rarescene.model.model import Model
from rarescene.samples import Predictions


class PredictionSets:
    """Makes the prediction sets of one run, and keeps the statistics for its summary."""

    def __init__(self, model: Model, level: float) -> None:
        if model.several_labels:
            raise InputError(
                "--coverage lists the candidates for a chip's one class, but this model gives a "
                "chip several labels. Leave it out, and go by each label's probability."
            )
        if model.classes.one_class:
            raise InputError(
                "--coverage needs held-out labels of every class, and this model had those of one. "
                "Leave it out. To find a stated share of the class, train with --recall."
            )
        if model.coverage is None:
            raise ModelError(
                "--coverage needs the scores of held-out samples, which models of format 1 lack, "
                "and this model has none. Train it again, or leave out --coverage."
            )
        self._coverage, self._level, self._names = model.coverage, level, model.classes.names
        self.counts = np.zeros(len(self._names), np.int64)  # of the sets that hold each class
        self._sizes = np.zeros(len(self._names) + 1, np.int64)

    def add(self, predictions: Predictions) -> np.ndarray:
        """Return a batch's sets as an (n, classes) mask, and count them. Call it once a batch."""
        possible = self._coverage.possible(predictions.probabilities, self._level)
        self.counts += possible.sum(axis=0)
        self._sizes += np.bincount(possible.sum(axis=1), minlength=len(self._sizes))
        return possible

    def summary(self) -> SetSummary:
        """Return the statistics of all sets made so far."""
        shares = self._sizes / self._sizes.sum()
        too_small = np.flatnonzero(self._coverage.too_small(self._level))
        return SetSummary(
            level=self._level,
            mean_size=shares @ np.arange(len(shares)),
            empty_share=shares[0],
            always_kept=[self._names[index] for index in too_small],
        )
