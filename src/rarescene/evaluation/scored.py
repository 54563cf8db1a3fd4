"""Predictions beside the labels they are judged against."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rarescene.errors import InputError
from rarescene.samples import Predictions, Samples, one_hot


@dataclass(frozen=True, eq=False)
class Scored:
    """Row for row: pooled out-of-fold predictions, or those for a test set."""

    samples: Samples
    predictions: Predictions

    def __post_init__(self) -> None:
        if self.predictions.probabilities.shape != self.samples.targets.shape:
            raise ValueError("the predictions do not match the samples row for row")

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def chosen(self) -> np.ndarray:
        """(n, classes) the model's answers, in the form of targets."""
        present = self.predictions.present
        width = len(self.samples.classes)
        return one_hot(self.predictions.labels, width) if present is None else present

    @property
    def correct(self) -> np.ndarray:
        """Where the chosen class is the label, or the chosen classes are all of the labels."""
        return (self.chosen == self.samples.targets).all(axis=1)

    def take(self, rows: np.ndarray) -> Self:
        """The rows at these indices, or where this mask is true."""
        return type(self)(self.samples.take(rows), self.predictions.take(rows))

    def mix(self, shares: np.ndarray | None = None) -> np.ndarray:
        """Each class's share among the classes that have rows: as given, or else the labels'."""
        counts = self.samples.counts
        if shares is None:
            shares = counts if self.samples.shares is None else self.samples.shares
        present = np.where(counts > 0, shares, 0.0)
        if not present.sum() > 0:
            raise InputError(
                "No labelled sample belongs to a class whose share is above 0, so nothing can be "
                "measured. Add labels, or change the expected shares."
            )
        return present / present.sum()

    def weights(self, mix: np.ndarray) -> np.ndarray:
        """A weight per row, under which the classes have these shares."""
        return (mix / np.maximum(self.samples.counts, 1))[self.samples.labels]
