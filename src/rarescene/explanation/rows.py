"""Explaining a model of variables: what moved a row's probability, and similar training rows."""

from collections.abc import Sequence

import numpy as np

from rarescene.errors import InputError
from rarescene.evaluation.variables import Value, user_value, value_text, variable_names
from rarescene.explanation.explainer import (
    class_indices,
    damaged_record_error,
    explained_classes,
    most_similar,
    predicted_labels,
)
from rarescene.explanation.inputs import InputChips
from rarescene.explanation.results import (
    Evidence,
    Explanation,
    SimilarChip,
    VariableEvidence,
)
from rarescene.explanation.shapley import ShapleySampler
from rarescene.formatting import listed, percent, points
from rarescene.model.model import Model
from rarescene.samples import Chip, digest_of

_DIGITS = 5
_MOST_NAMED = 3
_WORTH_NAMING, _SHARE_OF_LARGEST = 0.005, 0.1  # a change of probability


class RowExplainer:
    """Explains rows, or places on covariates, with one model. `classes` are the classes to explain,
    by default the predicted ones."""

    def __init__(self, model: Model, classes: Sequence[str], cells: int | None) -> None:
        if cells is not None:
            raise InputError(
                "--cells sets the size of a heat map, and a model of variables has none. Leave it "
                "out."
            )
        self.model, self.requested = model, class_indices(model, classes)
        self._names = variable_names(model.imagery)
        self._examples = model.record.examples if model.record else None
        self._kept = targets = None
        if examples := self._examples:
            targets, values, missing = examples.targets, examples.values, examples.missing
            widths = (len(self._names), len(model.classes))
            if values is None or missing is None or (values.shape[1], targets.shape[1]) != widths:
                raise damaged_record_error("its example rows do not match its variables or classes")
            self._kept = np.where(missing, np.nan, values)
        self.sampler = ShapleySampler(model, self._kept, targets)

    def explain(self, name: str, row: np.ndarray) -> Explanation:
        """Explain the prediction for one row's (variables,) values."""
        names = self.model.classes.names
        predictions = self.model.classify(row[None, :, None, None])
        probabilities, found = predictions.probabilities[0], self.sampler.changes(row)
        classes, evidence = explained_classes(self.requested, predictions), []
        for index in classes:
            variables = self.variables(found.changes[:, index], row)
            sentence = (
                f"{names[index]} goes from {percent(found.baseline[index])} on average to "
                f"{percent(probabilities[index])}. It {describe_changes(variables, True)}"
            )
            evidence.append(
                Evidence(
                    label=names[index],
                    probability=probabilities[index],
                    baseline=round(found.baseline[index], _DIGITS),
                    variables=variables,
                    sentence=sentence,
                )
            )
        return Explanation(
            name=name,
            labels=[names[index] for index in predicted_labels(predictions)],
            probabilities=dict(zip(names, probabilities.tolist(), strict=True)),
            novelty=predictions.novelty[0],
            evidence=evidence,
            similar=self._similar(row, found.mean_steps, classes),
        )

    def trained_on(self, chips: InputChips) -> int:
        """How many of the rows are training rows, as far as the training record tells."""
        if not self.model.record:
            return 0
        keys = map(digest_of, chips.source.read(chips.rows))
        return int(self.model.record.holds([Chip(chips.source, 0, key) for key in keys]).sum())

    def _values(self, row: np.ndarray) -> dict[str, Value]:
        return dict(zip(self._names, map(user_value, self.model.imagery.bands, row), strict=True))

    def variables(
        self, changes: np.ndarray, row: np.ndarray | None = None
    ) -> list[VariableEvidence]:
        """Each variable with its change and its value in the row, the largest change first."""
        values = {} if row is None else self._values(row)
        rounded = (changes.round(_DIGITS) + 0.0).tolist()  # without negative zeros
        found = [
            VariableEvidence(name=name, value=values.get(name), change=change)
            for name, change in zip(self._names, rounded, strict=True)
        ]
        return sorted(found, key=lambda each: -abs(each.change))

    def _similar(
        self, row: np.ndarray, mean_steps: np.ndarray, classes: Sequence[int]
    ) -> list[SimilarChip]:
        """The kept rows with the highest similarity of Gower (1971). Each variable is weighted by
        its mean step, so that one which the model ignores plays no part."""
        kept, imagery = self._kept, self.model.imagery
        if kept is None or self._examples is None:
            return []
        spans = imagery.scaling.low_and_span()[1].ravel()
        categorical = [band.categories is not None for band in imagery.bands]
        apart = np.where(categorical, kept != row, np.abs(kept - row.astype(float)) / spans)
        apart = apart.clip(0, 1)
        apart = np.where(np.isnan(kept + row), np.isnan(kept) != np.isnan(row), apart)
        similarities = 1 - np.average(apart, axis=1, weights=mean_steps + 1e-12)
        if self.model.classes.one_class:  # the other kept rows are background, without labels
            similarities, classes = np.where(self._examples.targets[:, 0], similarities, -1), []
        found = most_similar(self.model, self._examples, similarities, classes)
        similar = [each for each in found if each.similarity >= 0]
        for each in similar:
            each.values = self._values(kept[each.example])
        return similar


def describe_changes(variables: Sequence[VariableEvidence], with_values: bool) -> str:
    """Say of a probability which few variables raise it most, and which lower it most."""
    least, parts = max(_WORTH_NAMING, _SHARE_OF_LARGEST * abs(variables[0].change)), []
    unit = " points"  # is written once
    for verb, sign in (("raised", 1), ("lowered", -1)):
        named = []
        for each in [one for one in variables if sign * one.change >= least][:_MOST_NAMED]:
            value = f" = {value_text(each.value)}" if with_values else ""
            named.append(f"{each.name}{value} ({points(each.change)}{unit})")
            unit = ""
        parts += [f"{verb} by {listed(named)}"] if named else []
    return f"is {', and '.join(parts) or 'hardly moved by any one variable'}."
