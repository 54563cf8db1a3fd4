"""Accuracy per parcel: each labelled polygon gets one class, and counts once whatever its size."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from rarescene.evaluation.metrics import Metrics, ParcelMetrics, measure
from rarescene.evaluation.scored import Scored
from rarescene.model.majority import majority_classes
from rarescene.samples import Predictions, one_hot

_NO_POLYGON = "none of its test samples is from a polygon"


def with_parcels(metrics: Metrics, scored: Scored, mix: Sequence[float] | np.ndarray) -> Metrics:
    """Add the figures per parcel, if any of the samples is from a polygon. `mix` is the model's."""
    rows = np.flatnonzero([chip.parcel is not None for chip in scored.samples.chips])
    if not len(rows):
        return metrics
    by_parcel = _by_parcel(scored.take(rows), mix)
    unmeasured: Mapping[str, str] = dict.fromkeys(metrics.classes, _NO_POLYGON) | metrics.unmeasured
    figures = measure(by_parcel, unmeasured=unmeasured)
    parcels = ParcelMetrics.model_validate(
        {**dict(figures), "count": len(by_parcel), "other_samples": len(scored) - len(rows)}
    )
    parcels.intervals = {name: figures.intervals[name] for name in Metrics.LEADING}
    return metrics.model_copy(update={"parcels": parcels})


def _by_parcel(scored: Scored, mix: Sequence[float] | np.ndarray) -> Scored:
    """A row for each parcel, with the share of its samples that got each class as probabilities."""
    samples = scored.samples
    numbers = np.array([chip.parcel for chip in samples.chips])
    _, firsts, parcel_of_row = np.unique(numbers, return_index=True, return_inverse=True)
    votes = np.zeros((len(firsts), len(samples.classes)))
    np.add.at(votes, parcel_of_row, one_hot(scored.predictions.labels, len(samples.classes)))
    shares = votes / votes.sum(axis=1, keepdims=True)
    predictions = Predictions(shares, majority_classes(votes, mix), np.zeros(len(firsts)))
    return Scored(replace(samples.take(firsts), shares=None), predictions)
