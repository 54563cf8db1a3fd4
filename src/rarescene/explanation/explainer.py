"""Assembling the explanation of one chip: heat maps, band importance and similar training chips."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rarescene.classes import fold_name
from rarescene.errors import InputError, ModelError, suggest
from rarescene.explanation import evidence
from rarescene.explanation.model_input import ModelInput, shown_side
from rarescene.explanation.periods import SeasonParts
from rarescene.explanation.results import BandEvidence, Evidence, Explanation, SimilarChip
from rarescene.io.output_files.fields import distinct
from rarescene.model.examples import Examples
from rarescene.model.model import Model
from rarescene.report.seasonal_curves import CurveBands, is_drawn_as_curve, labelled_values
from rarescene.samples import Predictions

_SIMILAR = 6
_MOST_LABELS = 8  # explained unasked in a chip of several labels
_CURVE_DIGITS = 6


class Explainer:
    """Explains chips with one model. `classes` are the classes to explain, by default the predicted
    ones, and `cells` is the side of each heat map or the number of a series' periods."""

    def __init__(self, model: Model, classes: Sequence[str], cells: int | None) -> None:
        if cells is not None and not 2 <= cells <= evidence.MOST_CELLS:
            raise InputError(f"--cells is {cells}. Give a number from 2 to {evidence.MOST_CELLS}.")
        size = shown_side(model)
        self.model = model
        self.cells = min(cells, size) if cells else evidence.default_cells(model)
        self.edges = evidence.cell_edges(size, self.cells)
        self.draws_heat = not is_drawn_as_curve(model.imagery)
        self.season_parts = None
        if model.imagery.season:
            self.season_parts = SeasonParts(model, None if self.draws_heat else cells)
        self.requested = class_indices(model, classes)

    def explain(self, name: str, given: ModelInput) -> Explanation:
        """Explain the model's prediction for one input."""
        names = self.model.classes.names
        predictions = given.predict(self.model)
        probabilities = predictions.probabilities[0]
        classes = explained_classes(self.requested, predictions)
        heats = np.empty((len(classes), 0, 0))
        if self.draws_heat:
            heats = evidence.rounded(evidence.heat_maps(self.model, given, classes, self.cells))
        return Explanation(
            name=name,
            labels=[names[index] for index in predicted_labels(predictions)],
            probabilities=dict(zip(names, probabilities.tolist(), strict=True)),
            novelty=predictions.novelty[0],
            evidence=[
                Evidence(
                    label=names[index],
                    probability=probabilities[index],
                    heat=heat.tolist(),
                    peak=self._peak(heat),
                    **parts,
                )
                for index, heat, parts in zip(
                    classes, heats, self._bands_and_periods(given, classes), strict=True
                )
            ],
            similar=self._similar(given, classes),
            curves=self.median_curves(labelled_values(given.pixels[None], self.model.imagery)),
        )

    def median_curves(self, values: np.ndarray) -> dict[str, list[float]]:
        """The median of some (n, bands) series, by band. Empty for other imagery."""
        if not self.season_parts:
            return {}
        bands = CurveBands(self.model.imagery)
        medians = np.median(bands.curves(values), axis=0).astype(float).round(_CURVE_DIGITS)
        return dict(zip(distinct(bands.names), medians.tolist(), strict=True))

    def _peak(self, heat: np.ndarray) -> tuple[float, float] | None:
        if heat.max(initial=0) <= 0:
            return None
        centres = (self.edges[:-1] + self.edges[1:]) / 2
        row, column = np.unravel_index(heat.argmax(), heat.shape)
        return centres[row], centres[column]

    def _bands_and_periods(self, given: ModelInput, classes: Sequence[int]) -> list[dict[str, Any]]:
        """For each class, the fields of its `Evidence` that are about bands and dates."""
        if not (parts := self.season_parts):
            return [{"bands": bands} for bands in self._bands(given, classes)]
        return [
            dict(parts.describe(drops, self.model.classes.names[index]))
            for index, drops in zip(classes, parts.drops(given.pixels, classes), strict=True)
        ]

    def _bands(self, given: ModelInput, classes: Sequence[int]) -> list[list[BandEvidence]]:
        groups = evidence.band_groups(self.model.imagery)
        if not groups:
            return [[] for _ in classes]
        names = [evidence.group_name(self.model.imagery, group) for group in groups]
        return [
            [
                BandEvidence(name=name, bands=(group + 1).tolist(), evidence=drop)
                for name, group, drop in zip(names, groups, drops, strict=True)
            ]
            for drops in evidence.rounded(
                evidence.band_importance(self.model, given, classes, groups)
            )
        ]

    def _similar(self, given: ModelInput, classes: Sequence[int]) -> list[SimilarChip]:
        """The training examples whose features are most like the chip's."""
        model = self.model
        examples = model.record.examples if model.record else None
        if examples is None:
            return []
        encoded = given.encode(model)
        width = sum(features.shape[1] for features in encoded)
        if (len(examples.axes), examples.targets.shape[1]) != (width, len(model.classes)):
            raise damaged_record_error("its example chips do not match its encoders or classes")
        return most_similar(model, examples, examples.similarities(encoded)[0], classes)


def most_similar(
    model: Model, examples: Examples, similarities: np.ndarray, classes: Sequence[int]
) -> list[SimilarChip]:
    """The most similar training examples, plus the most similar one of each explained class."""
    order = np.argsort(-similarities, kind="stable")
    shown = np.arange(len(order)) < _SIMILAR
    for index in classes:
        shown[np.flatnonzero(examples.targets[order, index])[:1]] = True
    return [
        SimilarChip(
            example=row,
            name=examples.names[row],
            labels=[model.classes.names[at] for at in np.flatnonzero(examples.targets[row])],
            similarity=round(similarities[row], evidence.DIGITS),
        )
        for row in order[shown].tolist()
    ]


def class_indices(model: Model, asked: Sequence[str]) -> list[int]:
    """The indices of some classes, each given by its name or else by its code in a map."""

    def index_of(name: str) -> int:
        classes, wanted = model.classes, fold_name(name)
        for spellings in (list(map(fold_name, classes.names)), list(map(str, classes.codes))):
            if wanted in spellings:
                return spellings.index(wanted)
        raise InputError(f"The model has no class '{name}'. {suggest(name, classes.names)}")

    return list(dict.fromkeys(index_of(str(each)) for each in asked))


def explained_classes(requested: list[int], predictions: Predictions) -> list[int]:
    """The classes that were asked for, or else those that the first chip is predicted as."""
    labels = predicted_labels(predictions)[:_MOST_LABELS]
    return requested or labels or [int(predictions.labels[0])]


def damaged_record_error(reason: str) -> ModelError:
    """The error for a fault in a model's examples, which shows only once they are used."""
    return ModelError(f"The training record is damaged: {reason}. Copy it again, or train again.")


def predicted_labels(predictions: Predictions) -> list[int]:
    """The predicted class indices of the first chip, the likeliest first."""
    if predictions.present is None:
        return [int(predictions.labels[0])]
    order = np.argsort(-predictions.probabilities[0], kind="stable")
    return [index for index in order.tolist() if predictions.present[0, index]]
