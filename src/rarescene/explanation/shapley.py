"""Shapley values: how far each variable of a row moves the probability of each class.

They are sampled as by Štrumbelj and Kononenko (2014). A path starts at a training row and takes on
the explained row's values one by one, in a random order. Each variable is credited with the change
at its step, so the changes add up, and correlated variables share what they have in common.
"""

from dataclasses import dataclass

import numpy as np

from rarescene.imagery import Imagery
from rarescene.linalg import single_threaded
from rarescene.model.model import Model

_MOST_STARTS, _FEWEST_STARTS = 128, 8  # each begins two paths, in opposite orders
_VALUES_PER_ROW, _ROW_COST = 500_000, 50  # classified for one row; a step counts as this many more
_VALUES_AT_ONCE = 2**21
_STORED_QUANTILES = (0.02, 0.5, 0.98)  # the low, median and high of `Scaling`


@dataclass(frozen=True, eq=False)
class Changes:
    """What the variables of one row do to the probabilities."""

    baseline: np.ndarray  # (classes,) the mean probabilities of the rows at which paths start
    changes: np.ndarray  # (variables, classes); the baseline plus their sum is the row's own
    mean_steps: np.ndarray  # (variables,) the mean size of a step, whatever its direction and class


class ShapleySampler:
    """Samples the Shapley values of one model's rows, always from the same starts.

    Those are drawn from the (n, variables) `kept` training rows, which have these (n, classes)
    `targets`, in the model's class mix. Without any, they are made up within the variables' ranges.
    """

    def __init__(self, model: Model, kept: np.ndarray | None, targets: np.ndarray | None) -> None:
        self._model, width, rng = model, len(model.imagery.bands), np.random.default_rng(0)
        affordable = _VALUES_PER_ROW // (2 * width * (width + _ROW_COST))
        count = int(np.clip(affordable, _FEWEST_STARTS, _MOST_STARTS))
        if kept is None or targets is None:
            starts = _made_up_rows(model.imagery, count, rng)
        else:
            starts = kept[_in_mix(targets, np.array(model.mix), count, rng)]
        self.starts = rng.permutation(starts)

    def changes(self, row: np.ndarray, share: float = 1, turn: int = 0) -> Changes:
        """The changes for a row's (variables,) values. For a mean over many rows, each can make do
        with a `share` of the starts, and takes other ones according to its `turn`."""
        count = max(round(share * len(self.starts)), 1)
        starts = self.starts.take(np.arange(count) + turn * count, axis=0, mode="wrap")
        rng, width = np.random.default_rng(turn), len(row)
        forward = rng.permuted(np.tile(np.arange(width), (count, 1)), axis=1)
        ranks = np.concatenate([forward, width - 1 - forward])  # the step of each variable
        starts = np.concatenate([starts, starts])
        at_once = max(_VALUES_AT_ONCE // (width * (width + len(self._model.classes))), 1)
        baseline, changes, mean_steps = np.zeros(1), np.zeros(1), np.zeros(1)
        for first in range(0, len(starts), at_once):
            some = slice(first, first + at_once)
            along = self._along_paths(row, starts[some], ranks[some])
            steps = np.take_along_axis(np.diff(along, axis=1), ranks[some, :, None], axis=1)
            baseline, changes = baseline + along[:, 0].sum(axis=0), changes + steps.sum(axis=0)
            mean_steps = mean_steps + np.abs(steps).sum(axis=(0, 2))
        return Changes(baseline / len(starts), changes / len(starts), mean_steps / len(starts))

    def _along_paths(self, row: np.ndarray, starts: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        """(paths, variables + 1, classes) the probabilities at the start and after each step."""
        taken = ranks[:, None, :] < np.arange(len(row) + 1)[:, None]
        values = np.where(taken, row, starts[:, None, :])
        with single_threaded():  # the products are too small to share among threads
            predictions = self._model.classify(values.reshape(-1, len(row), 1, 1))
        return predictions.probabilities.reshape(len(starts), len(row) + 1, -1)


def _in_mix(
    targets: np.ndarray, mix: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw rows by systematic sampling, so that each class has very nearly its share of `mix`."""
    order = np.lexsort((rng.random(len(targets)), targets.argmax(axis=1)))
    weights = (targets @ (mix / np.maximum(targets.sum(axis=0), 1)))[order] + 1e-12
    ends = np.cumsum(weights)
    return order[np.searchsorted(ends, (np.arange(count) + 0.5) / count * ends[-1])]


def _made_up_rows(imagery: Imagery, count: int, rng: np.random.Generator) -> np.ndarray:
    """Rows whose amounts are spread as in training, and whose categories are equally common. The
    variables are independent of each other."""
    scaling, shares = imagery.scaling, (np.arange(count) + 0.5) / count
    columns = []
    for band, *stored in zip(imagery.bands, scaling.low, scaling.median, scaling.high, strict=True):
        if band.categories:
            codes = np.array([code for code, _ in band.categories])
            columns.append(codes[(shares * len(codes)).astype(int)])
        else:
            columns.append(np.interp(shares, _STORED_QUANTILES, stored))
    return rng.permuted(np.array(columns, np.float32), axis=1).T
