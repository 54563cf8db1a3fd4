"""Cross-validation folds. A group stays in one fold, and a buffer separates training from test."""

from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Self

import numpy as np

from rarescene.errors import InputError
from rarescene.model_selection.block_splits import candidate_splits, smallest_blocks
from rarescene.model_selection.overlap import within_buffer
from rarescene.samples import Samples

_MOST_MOVES = 600
_REFINING_BUDGET = 2_500_000  # moves × samples, which bounds the time that refining takes


@dataclass(frozen=True, eq=False)
class Folds:
    """Cross-validation folds: where each sample is tested, and where it may be trained on."""

    count: int
    assignment: np.ndarray  # (n,) the fold each sample is tested in
    excluded: np.ndarray  # (n, count) mask: the sample is in that fold, or within the fold's buffer

    def take(self, rows: np.ndarray) -> Self:
        """The same folds over the samples at these indices, or where this mask is true."""
        return replace(self, assignment=self.assignment[rows], excluded=self.excluded[rows])

    def training(self, fold: int) -> np.ndarray:
        """Mask of the samples that a model tested on this fold may see."""
        return ~self.excluded[:, fold]

    def testing(self, fold: int) -> np.ndarray:
        """Mask of the samples that are tested in this fold."""
        return self.assignment == fold


def make_folds(samples: Samples, count: int, seed: int) -> Folds:
    """Stratified group folds with spatial buffers. No fold is empty, so there are fewer than
    `count` if there are fewer groups."""
    rng = np.random.default_rng(seed)
    folds = unrefined_folds(samples, count, rng)
    return _refine(folds, samples, rng) if samples.in_blocks else folds


def unrefined_folds(samples: Samples, count: int, rng: np.random.Generator) -> Folds:
    """The best of the candidate splits, without the slow refinement that `make_folds` adds."""
    count = min(count, len(np.unique(samples.groups)))
    if count < 2:
        raise InputError(
            "Cross-validation needs at least two folds, and so two independent samples: duplicates "
            "and the chips of one polygon or `group` count as one. Add labels from other places."
        )
    candidates = (
        Folds(
            count,
            parts,
            np.column_stack([within_buffer(samples, parts == i) for i in range(count)]),
        )
        for parts in candidate_splits(samples, np.full(count, 1 / count), rng)
    )
    return max(candidates, key=lambda folds: _score_folds(folds, samples))


def _refine(folds: Folds, samples: Samples, rng: np.random.Generator) -> Folds:
    """Move small blocks between folds, and keep each move that raises the score.

    Stratifying does not allow for the buffers, which may take from training all of a class that
    lies in one or two fields.
    """
    blocks = smallest_blocks(samples, folds.count)
    weights = samples.targets @ (1 / samples.counts.clip(1))
    moves = min(_MOST_MOVES, _REFINING_BUDGET // len(samples), 10 * (blocks.max() + 1))
    score = _score_folds(folds, samples)
    for row in rng.choice(len(samples), moves, p=weights / weights.sum()):
        source = folds.assignment[row]
        target = (source + rng.integers(1, folds.count)) % folds.count
        assignment = folds.assignment.copy()
        assignment[(blocks == blocks[row]) & folds.testing(source)] = target
        if source not in assignment:
            continue
        excluded = folds.excluded.copy()
        for fold in (source, target):
            excluded[:, fold] = within_buffer(samples, assignment == fold)
        moved = Folds(folds.count, assignment, excluded)
        if (new_score := _score_folds(moved, samples)) > score:
            folds, score = moved, new_score
    return folds


def _score_folds(folds: Folds, samples: Samples) -> float:
    """How well the folds serve the average class, by sample counts alone. Higher is better.

    A class scores for having many training samples whenever it is tested, for keeping some when
    nested cross-validation leaves two folds out, and for being tested in many folds.
    """
    (rows, labels), class_count = np.nonzero(samples.targets), len(samples.classes)
    totals = np.bincount(labels, minlength=class_count)
    tested = np.zeros((class_count, folds.count))
    np.add.at(tested, (labels, folds.assignment[rows]), 1)
    trainable = np.zeros(
        (class_count, folds.count, folds.count)
    )  # to train on, with two folds left out
    for i, j in combinations_with_replacement(range(folds.count), 2):
        free = folds.training(i) & folds.training(j)
        trainable[:, i, j] = trainable[:, j, i] = np.bincount(
            labels[free[rows]], minlength=class_count
        )
    tested, trainable, totals = tested[totals > 0], trainable[totals > 0], totals[totals > 0]

    log_share = np.log1p(trainable) / np.log1p(totals)[:, None, None]
    outer = log_share.diagonal(axis1=1, axis2=2)
    portions = tested / totals[:, None]
    measurable = ((outer > 0) | (tested == 0)).all(axis=1)
    when_tested = (outer * portions).sum(axis=1)
    survives_nesting = (trainable > 0).mean(axis=(1, 2))
    spread = 1 - (portions**2).sum(axis=1)
    return float(np.mean(measurable + 2 * when_tested + survives_nesting + spread))
