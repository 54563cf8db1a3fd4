"""Which variables matter over many rows: in all, and for each class."""

from collections.abc import Sequence

import numpy as np

from rarescene.evaluation.importance import Importance
from rarescene.explanation.inputs import InputChips
from rarescene.explanation.overall import drawn_rows, rows_per_class
from rarescene.explanation.results import MeanEvidence, VariableEvidence
from rarescene.explanation.rows import RowExplainer, describe_changes
from rarescene.model.model import Model
from rarescene.progress import track

_SETS_OF_STARTS = 2  # that the rows of one class go through between them, for its mean
_TOLERATED_SHARE = 0.1  # of training rows


def held_out_importance(model: Model, trained_share: float) -> Importance | None:
    """The importance that training measured, if it has to stand in for the means of rows of which
    this share was trained on. Trees know such a row by all of its values, so that even noise would
    seem to matter."""
    stored = model.metrics.get("importance")
    # Beside the labels of one class, a table's other rows were trained on as its background.
    tolerated = 0 if model.classes.one_class else _TOLERATED_SHARE
    return Importance.model_validate(stored) if stored and trained_share > tolerated else None


def means_of_importance(
    importance: Importance, classes: Sequence[str]
) -> tuple[MeanEvidence, list[MeanEvidence]]:
    """Held-out importance as means: overall, and of those `classes` that were measured."""

    def mean(label: str | None) -> MeanEvidence:
        drops = {one.name: one.classes[label] if label else one for one in importance.ranking}
        variables = [
            VariableEvidence(name=name, value=None, change=drops[name].drop)
            for name in sorted(drops, key=lambda name: -drops[name].drop)
        ]
        clear = [each for each in variables if drops[each.name].significant]
        text = describe_changes(clear, False) if clear else "is not clearly raised by any variable."
        subject = f"The probability of {label}" if label else "The true class's probability"
        sentence = f"{subject} in held-out rows {text}"
        return MeanEvidence(
            label=label, samples=importance.samples, sentence=sentence, variables=variables
        )

    measured = importance.ranking[0].classes
    return mean(None), [mean(label) for label in classes if label in measured]


def mean_changes(
    explainer: RowExplainer, chips: InputChips, by_class: dict[int, list[int]]
) -> tuple[MeanEvidence, list[MeanEvidence]]:
    """What the variables do for the class that rows are predicted as: the mean over the classes,
    and the mean of each class that is to be explained."""
    model, means, classes = explainer.model, [], []
    most = rows_per_class(model, len(by_class))
    for index, every in track(list(by_class.items()), "Weighing variables"):
        rows = chips.source.read(drawn_rows(every, most))[:, :, 0, 0]
        share, name = min(_SETS_OF_STARTS / len(rows), 1), model.classes.names[index]
        found = [explainer.sampler.changes(row, share, turn) for turn, row in enumerate(rows)]
        means.append(np.mean([each.changes[:, index] for each in found], axis=0))
        variables = explainer.variables(means[-1], _typical(model, rows))
        sentence = f"Where {name} is predicted, it {describe_changes(variables, True)}"
        classes.append(
            MeanEvidence(label=name, samples=len(rows), sentence=sentence, variables=variables)
        )
    variables = explainer.variables(np.mean(means, axis=0))
    overall = MeanEvidence(
        label=None,
        samples=sum(each.samples for each in classes),
        sentence=f"The predicted class's probability {describe_changes(variables, False)}",
        variables=variables,
    )
    wanted = explainer.requested or by_class
    return overall, [each for at, each in zip(by_class, classes, strict=True) if at in wanted]


def _typical(model: Model, rows: np.ndarray) -> np.ndarray:
    """The median of each amount and the commonest of each category, or NaN if most lack it."""
    typical = np.full(rows.shape[1], np.nan)
    for at, (band, column) in enumerate(zip(model.imagery.bands, rows.T, strict=True)):
        if 2 * len(known := column[np.isfinite(column)]) >= len(column):
            codes, counts = np.unique(known, return_counts=True)
            typical[at] = codes[counts.argmax()] if band.categories else np.median(known)
    return typical
