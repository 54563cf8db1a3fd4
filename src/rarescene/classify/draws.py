"""Ensembles whose members each learn from a balanced draw of the samples."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from pydantic import PositiveInt

from rarescene.classify import Classifier
from rarescene.method import Context
from rarescene.samples import Features


class BalancedDraws(Classifier):
    """Draws from every class as many samples as the rarest has."""

    # But at least this many, or one class of a single sample would leave each member next to none.
    floor: PositiveInt = 5

    def quotas(self, features: Features, context: Context) -> np.ndarray:
        """(classes,) the samples in each draw. Their shares are the mix that the members assume."""
        counts = features.counts
        quotas = np.minimum(counts, max(counts[counts > 0].min(), self.floor))
        small = np.flatnonzero((quotas > 0) & (quotas < quotas.max()))
        context.name_classes(
            f"Each balanced draw takes {quotas.max()} samples of a class, but fewer of these, "
            "which have no more",
            [features.classes.names[label] for label in small],
        )
        return quotas


def strategy(quotas: np.ndarray) -> dict[int, int]:
    """Quotas as imbalanced-learn takes them."""
    return {label: quota for label, quota in enumerate(quotas.tolist()) if quota}


@contextmanager
def tiny_classes_expected() -> Iterator[None]:
    """Silence scikit-learn's guesses that so few samples in a class must be a mistake."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")
        warnings.filterwarnings("ignore", "Using the fractional value max_samples")
        yield
