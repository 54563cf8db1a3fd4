"""Probable label mistakes, ranked from out-of-fold probabilities.

A calibrated model gives a rare class a low probability even where its label is right. So the
evidence against a label is how far the chip lowered its odds from where the class mix put them.
That is a likelihood ratio, which a right label exceeds t with a chance of at most 1/t, whatever
the size of its class.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rarescene.evaluation.scored import Scored
from rarescene.model.decision import log_odds, sigmoid
from rarescene.spreadsheets import csv_rows

_TINY = 1e-12
_PRIOR_WRONG_SHARE = 0.1  # the share of any class's labels assumed to be wrong
_SUPPORT = 5  # the factor by which a chip must raise the odds of the class it suggests
_SURE = 0.95  # of several labels: the probability from which a disagreement is worth showing


@dataclass(frozen=True, slots=True)
class Suspect:
    """One sample's label, with the evidence that it is wrong."""

    row: int  # of the `Scored` that was ranked
    label: str
    suggested: str  # the most probable other class; of several labels, the one to add or remove
    score: float  # 0 to 1: roughly the chance that the label is wrong
    probable: bool  # worth showing to a person


def rank_suspects(scored: Scored, shares: np.ndarray | None = None) -> list[Suspect]:
    """Rank all samples, the most suspect label first. `shares` is the class mix for which the
    probabilities are calibrated, if it is not the labels'."""
    if scored.samples.classes.several:
        return _rank_by_label(scored)
    names, labels = scored.samples.classes.names, scored.samples.labels
    rows = np.arange(len(scored))
    others = scored.predictions.probabilities.copy()
    own = others[rows, labels]
    others[rows, labels] = -1
    suggested = others.argmax(axis=1)
    best_other = others[rows, suggested]

    prior_log_odds = _clipped_log_odds(scored.mix(shares))
    evidence = prior_log_odds[labels] - _clipped_log_odds(own)
    scores = sigmoid(evidence + log_odds(np.array(_PRIOR_WRONG_SHARE)))
    # A common class is the most probable one by default, so the chip must also support it.
    supported = (best_other > 0.5) & (
        _clipped_log_odds(best_other) - prior_log_odds[suggested] > np.log(_SUPPORT)
    )
    probable = (scores > 0.5) & supported & ~scored.correct
    return [
        Suspect(row, names[labels[row]], names[suggested[row]], scores[row], bool(probable[row]))
        for row in np.argsort(-evidence, kind="stable").tolist()
    ]


def _rank_by_label(scored: Scored) -> list[Suspect]:
    """Rank chips of several labels, each by the label that the model would most surely change."""
    targets, classes = scored.samples.targets, scored.samples.classes
    disagreement = np.abs(scored.predictions.probabilities - targets)
    # A label that a fold never saw gets no probability there, which says nothing of the chip.
    disagreement[scored.predictions.probabilities < _TINY] = 0
    worst, scores = disagreement.argmax(axis=1), disagreement.max(axis=1)
    return [
        Suspect(
            row,
            classes.listed(targets[row]),
            f"{'without' if targets[row, worst[row]] else 'with'} {classes.names[worst[row]]}",
            scores[row],
            bool(scores[row] > _SURE),
        )
        for row in np.argsort(-scores, kind="stable").tolist()
    ]


def write_suspects(
    suspects: Sequence[Suspect], scored: Scored, path: Path, home: Path | None = None
) -> None:
    """Write a CSV that starts with the columns of a label table. If the chips are files, `home` is
    the folder in which the CSV will lie, and their paths are relative to it. A table of
    features has `row` in place of `path`."""
    first = "path"
    if home and scored.samples.imagery.tabular:
        first, home = "row", None
    with csv_rows(path, [first, "label", "suggested", "score", "probable"]) as write:
        for suspect in suspects:
            name = scored.samples.chips[suspect.row].name
            if home and Path(name).resolve().drive == home.drive:
                name = Path(os.path.relpath(Path(name).resolve(), home)).as_posix()
            probable = "yes" if suspect.probable else "no"
            write([name, suspect.label, suspect.suggested, f"{suspect.score:.4f}", probable])


def _clipped_log_odds(probabilities: np.ndarray) -> np.ndarray:
    """Probabilities that are 0 or 1 but for rounding all count the same."""
    return log_odds(probabilities.astype(float).clip(_TINY, 1 - _TINY))
