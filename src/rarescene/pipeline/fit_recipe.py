"""Fitting a recipe: the heads, and then calibration, fusion and the decision rule on inner folds.

`fit_recipe` is given only training samples, so test samples cannot leak into tuning.
"""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from rarescene.datasets.training_samples import record_of
from rarescene.decide.novelty import fit_novelty
from rarescene.encode.columns import with_seen_categories
from rarescene.evaluation.scored import Scored
from rarescene.method import Context
from rarescene.model.members import Member, SubModel
from rarescene.model.model import Encoder, Model, first_encoders, is_linear_in_planes
from rarescene.model.neighbourhood import Neighbourhood
from rarescene.model.novelty import Novelty
from rarescene.model.temporal import NOVELTY_EVERY, Temporal
from rarescene.model_selection.folds import Folds
from rarescene.model_selection.hold_out import hold_out
from rarescene.model_selection.thinning import fair_shares, thinned_rows
from rarescene.notices import warning
from rarescene.pipeline.decision_steps import MODEL, DecisionStep, fit_decision_steps
from rarescene.pipeline.examples import choose_examples
from rarescene.pipeline.fit_stages import FittedPipeline, PipelineFitter
from rarescene.pipeline.fold_masks import Split, usable_splits
from rarescene.pipeline.tasks import task_of
from rarescene.samples import Features, Predictions, Samples

MODEL_LABELLED = "model-labelled chips"
_MOST_FOR_NOVELTY = 50_000  # rows of a table, since the fit copies them several times

Advance = Callable[[int], None]


@dataclass(frozen=True, eq=False)
class FittedRecipe:
    """A tuned recipe that can predict. `model` adds the parts that only a stored model needs."""

    fitter: PipelineFitter
    samples: Samples
    splits: Sequence[Split]
    encoders: tuple[Encoder, ...]
    members: Sequence[Member | SubModel]
    decision_steps: dict[str, DecisionStep]
    tuned: dict[str, Any]
    mix: np.ndarray  # (classes,) the class mix that the probabilities hold for
    held_out: Scored  # used for tuning: good for finding wrong labels, too optimistic to report
    context: Context

    def predict(self, samples: Samples) -> dict[str, Predictions]:
        """The predictions of each decision step, by the step's name."""
        encoded = self.fitter.encode(self.encoders, samples)
        probabilities = [member.probabilities(encoded) for member in self.members]
        return {name: step(probabilities) for name, step in self.decision_steps.items()}

    def model(self, labelled: Samples | None = None) -> Model:
        """The complete model, with novelty scores, prediction sets and its training record. If
        some samples are background, the record is of the `labelled` ones alone."""
        samples, fitter, step = self.samples, self.fitter, self.decision_steps[MODEL]
        encoded = fitter.encode(self.encoders, samples)
        members = [self.members[index] for index in step.fusion.members]
        first = first_encoders(step.fusion.combiner, members, len(encoded))
        novelty = self._novelty(np.hstack([encoded[index] for index in first]))
        recorded = labelled or samples
        shown = samples if samples.imagery.tabular else recorded  # rows are explained against all
        if shown is not samples:
            encoded = fitter.encode(self.encoders, shown)
        examples = choose_examples(shown, encoded, fitter.seed, fitter.recipe.examples)
        return Model(
            classes=samples.classes,
            imagery=with_seen_categories(samples),
            recipe=fitter.recipe.model_dump(mode="json"),
            seed=fitter.seed,
            tuned=self.tuned,
            mix=self.mix.tolist(),
            encoders=self.encoders,
            members=members,
            combiner=step.fusion.combiner,
            rule=step.rule,
            novelty=novelty,
            coverage=task_of(recorded).coverage(self.held_out, fitter.seed),
        ).with_record(record_of(recorded, fitter.pool, examples))

    def _novelty(self, values: np.ndarray) -> Novelty:
        """Fit the novelty score to those of the samples' features that a map has at hand."""
        every = NOVELTY_EVERY if all(isinstance(each, Temporal) for each in self.encoders) else 1
        near, columns = self.encoders[0], None
        if isinstance(near, Neighbourhood) and is_linear_in_planes(self.encoders):
            columns = near.nearest_columns.astype(np.int32)
        values = values[:, ::every] if columns is None else values[:, columns]
        features, splits = Features(values, self.samples.targets, self.samples.classes), self.splits
        if self.samples.imagery.tabular and len(values) > _MOST_FOR_NOVELTY:
            quotas = fair_shares(np.bincount(features.labels), _MOST_FOR_NOVELTY)
            rows = thinned_rows(features.labels, quotas, self.fitter.seed)
            features, splits = features.take(rows), [(a[rows], b[rows]) for a, b in splits]
        novelty = fit_novelty(features, splits, self.fitter.seed, small=columns is not None)
        return novelty.model_copy(update={"every": every, "columns": columns})


def fit_recipe(
    fitter: PipelineFitter, samples: Samples, folds: Folds, advance: Advance = lambda _: None
) -> FittedRecipe:
    """Fit and tune the fitter's recipe on the samples, with `folds` as the inner folds.

    `advance` is called once for each of the steps that `progress_steps` counts.
    """
    recipe, classes = fitter.recipe, samples.classes
    final, inner_fits = _fit_inner_folds(fitter, samples, folds, advance)
    rows, evidence = _held_out_evidence(fitter, samples, final, inner_fits)
    task, held = task_of(samples), samples.take(rows)
    context = copy(final.context)
    context.notices = list(dict.fromkeys(context.notices))
    if not len(held):
        context.notices.append(warning(_why_not_calibrated(samples)))

    members, probabilities = [], []
    tuned = dict(final.searched)
    if fitter.pool:
        tuned[MODEL_LABELLED] = final.model_labelled
    for untuned, candidates in zip(final.members, evidence, strict=True):
        choice = task.choose(candidates, held)
        member = untuned.candidates[choice.candidate]
        calibration = choice.tempering.calibration(member.mix, task.prior)
        members.append(member.model_copy(update={"calibration": calibration}))
        probabilities.append(choice.probabilities)
        if len(candidates) > 1:
            settings = untuned.settings[choice.candidate]
            tuned |= {f"{key} of {untuned.name}": value for key, value in settings.items()}

    opinions = task.opinions(members, probabilities, held, recipe.decide)
    names = [untuned.name for untuned in final.members]
    decision_steps = fit_decision_steps(recipe, opinions, names, classes, context)
    return FittedRecipe(
        fitter=fitter,
        samples=samples,
        splits=[split for split, _ in inner_fits],
        encoders=final.encoders,
        members=members,
        decision_steps=decision_steps,
        tuned=tuned | decision_steps[MODEL].tuned,
        mix=opinions.expected,
        held_out=Scored(held, decision_steps[MODEL](probabilities)),
        context=context,
    )


def progress_steps(fitter: PipelineFitter, folds: Folds) -> int:
    """How many training sets `fit_recipe` passes to the fitter."""
    validation = fitter.recipe.validation
    return 1 if validation.holdout else len(usable_splits(folds, validation.rounds)) + 1


def _fit_inner_folds(
    fitter: PipelineFitter, samples: Samples, folds: Folds, advance: Advance
) -> tuple[FittedPipeline, list[tuple[Split, FittedPipeline]]]:
    """Return the final pipeline, and each inner split with the pipeline fitted on its training
    part."""
    validation = fitter.recipe.validation
    if validation.holdout:
        training, held = hold_out(samples, validation.holdout, fitter.seed)
        final = fitter.fit_candidates(
            samples.take(training), samples.take(held) if held.any() else None
        )
        inner_fits = [((training, held), final)] if held.any() else []
    else:
        inner_fits = []
        for split in usable_splits(folds, validation.rounds):
            inner_fits.append((split, fitter.fit_candidates(samples.take(split[0]))))
            advance(1)
        final = fitter.fit_candidates(samples)
    advance(1)
    return final, inner_fits


def _held_out_evidence(
    fitter: PipelineFitter,
    samples: Samples,
    final: FittedPipeline,
    inner_fits: Sequence[tuple[Split, FittedPipeline]],
) -> tuple[np.ndarray, list[list[np.ndarray]]]:
    """Return the rows of the held-out samples, and the (samples, classes) evidence for those rows
    from each candidate of each member."""
    rows = [np.arange(0)]
    pooled = [
        np.empty((len(untuned.candidates), 0, len(samples.classes))) for untuned in final.members
    ]
    for (training, held), fitted in inner_fits:
        task = task_of(samples.take(training))
        unseen = np.flatnonzero(held & task.knows(samples))
        if len(unseen):
            rows.append(unseen)
            encoded = fitter.encode(fitted.encoders, samples.take(unseen))
            for index, untuned in enumerate(fitted.members):
                evidence = [task.evidence(candidate, encoded) for candidate in untuned.candidates]
                pooled[index] = np.concatenate([pooled[index], evidence], axis=1)
    return np.concatenate(rows), [list(evidence) for evidence in pooled]


def _why_not_calibrated(samples: Samples) -> str:
    groups = len(np.unique(samples.groups))
    cause = "Too few labels to hold any out"
    if groups < len(samples):
        cause = f"The {len(samples):,} samples lie in too few places ({groups:,}) to hold any out"
    return f"{cause}: probabilities are not calibrated."
