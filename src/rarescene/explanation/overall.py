"""Which periods and bands matter over many samples of a series: in all, and for each class."""

import numpy as np

from rarescene.explanation.explainer import Explainer
from rarescene.explanation.inputs import InputChips
from rarescene.explanation.results import MeanEvidence
from rarescene.limits import MAX_EXPLAINED
from rarescene.model.model import Model
from rarescene.progress import track
from rarescene.report.seasonal_curves import labelled_values

_PER_CLASS, _ALL_CLASSES, _ALL_SCENES = 30, 300, 30  # samples in the means
_SHOWN_PER_CLASS = 2


def rows_by_prediction(model: Model, chips: InputChips) -> dict[int, list[int]]:
    """The chips that are predicted as each class, by the class's index."""
    found: dict[int, list[int]] = {}
    every, at_once = chips.rows, model.imagery.batch_size
    for start in range(0, len(every), at_once):
        rows = every[start : start + at_once]
        predictions = model.classify(chips.source.read(rows))
        for row, label in zip(rows, predictions.labels.tolist(), strict=True):
            found.setdefault(label, []).append(row)
    return dict(sorted(found.items()))


def rows_to_show(by_class: dict[int, list[int]], requested: list[int]) -> list[int]:
    """A few chips of each requested class or, if none is predicted, of each class."""
    classes = [index for index in requested if index in by_class] or list(by_class)
    rows = [row for at in classes for row in drawn_rows(by_class[at], _SHOWN_PER_CLASS)]
    return rows[:MAX_EXPLAINED]


def mean_evidence(
    explainer: Explainer, chips: InputChips, by_class: dict[int, list[int]]
) -> tuple[MeanEvidence, list[MeanEvidence]]:
    """The evidence that chips have for their own predicted class: its mean over the classes, and
    the mean of each class that is to be explained."""
    model, parts = explainer.model, explainer.season_parts
    assert parts
    most = rows_per_class(model, len(by_class))
    means, classes = [], []
    for index, rows in track(list(by_class.items()), "Weighing dates and bands"):
        pixels, name = chips.source.read(drawn_rows(rows, most)), model.classes.names[index]
        means.append(np.mean([parts.drops(chip, [index])[0] for chip in pixels], axis=0))
        values = labelled_values(pixels, model.imagery)
        classes.append(
            MeanEvidence(
                label=name,
                samples=len(pixels),
                curves=explainer.median_curves(values),
                **dict(parts.describe(means[-1], name)),
            )
        )
    overall = MeanEvidence(
        label=None,
        samples=sum(each.samples for each in classes),
        **dict(parts.describe(np.mean(means, axis=0), "the predicted classes")),
    )
    wanted = explainer.requested or by_class
    return overall, [each for at, each in zip(by_class, classes, strict=True) if at in wanted]


def rows_per_class(model: Model, class_count: int) -> int:
    """How many samples go into each class's mean."""
    budget = _ALL_SCENES if model.imagery.fits_backbone else _ALL_CLASSES
    return int(np.clip(budget // class_count, 1, _PER_CLASS))


def drawn_rows(rows: list[int], most: int) -> list[int]:
    """A fixed random choice of rows, in their order."""
    return [rows[at] for at in np.sort(np.random.default_rng(0).permutation(len(rows))[:most])]
