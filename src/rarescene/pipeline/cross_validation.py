"""Measuring a recipe on samples that it was not fitted on: by nested cross-validation, or on a test
set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rarescene.evaluation.importance import HeldOutFold
from rarescene.evaluation.scored import Scored
from rarescene.model_selection.folds import Folds
from rarescene.pipeline.decision_steps import MODEL
from rarescene.pipeline.fit_recipe import FittedRecipe, fit_recipe, progress_steps
from rarescene.pipeline.fit_stages import PipelineFitter
from rarescene.pipeline.fold_masks import usable_splits
from rarescene.pipeline.tasks import task_of
from rarescene.progress import progress
from rarescene.samples import Predictions, Samples


@dataclass(frozen=True, eq=False)
class HeldOutPredictions:
    """Predictions for samples that played no part in training or tuning."""

    samples: Samples
    predictions: dict[str, Predictions]  # by the name of the decision step
    unmeasured: dict[str, str]  # class → why none of its samples is scored
    # Of variables: the model of each fold, with which their importance is measured.
    folds: Sequence[HeldOutFold] = ()

    def scored(self, step: str = MODEL) -> Scored:
        """The samples with the predictions of one decision step."""
        return Scored(self.samples, self.predictions[step])


def cross_validate(
    fitter: PipelineFitter, samples: Samples, folds: Folds, trainable: np.ndarray | bool = True
) -> HeldOutPredictions | None:
    """Fit and tune the whole recipe without each fold in turn, and pool the predictions for the
    held-out folds.

    Only samples in the mask `trainable` are trained on. Returns None if no sample can be scored.
    """
    rounds = fitter.recipe.validation.rounds
    splits = [(training & trainable, testing) for training, testing in usable_splits(folds, rounds)]
    steps = sum(progress_steps(fitter, folds.take(training)) for training, _ in splits)
    rows, results, models = [], [], []
    measured = np.zeros(len(samples.classes), bool)
    with progress("Cross-validating", steps) as advance:
        for training, testing in splits:
            training_samples = samples.take(training)
            testing = testing & task_of(training_samples).knows(samples)
            # With one class to choose from, being right proves nothing.
            if testing.any() and training_samples.learnable:
                measured |= (training_samples.counts > 0) & samples.targets[testing].any(axis=0)
                fitted = fit_recipe(fitter, training_samples, folds.take(training), advance)
                rows.append(np.flatnonzero(testing))
                results.append(fitted.predict(samples.take(testing)))
                models += _held_out_folds(fitted, rows[-1])
    if not rows:
        return None
    in_tested_folds = np.any([testing for _, testing in splits], axis=0)
    unmeasured = _unmeasured_reasons(samples, ~measured, samples.take(in_tested_folds).counts)
    return _pooled(samples, np.concatenate(rows), results, unmeasured, models)


def refit_on_all(fitter: PipelineFitter, samples: Samples, folds: Folds) -> FittedRecipe:
    """Fit the recipe on all samples, with a progress bar. The folds serve only for tuning."""
    with progress("Fitting", progress_steps(fitter, folds)) as advance:
        return fit_recipe(fitter, samples, folds, advance)


def predict_test_set(fitted: FittedRecipe, test: Samples) -> HeldOutPredictions:
    """Predict the test set that the user gave."""
    models = _held_out_folds(fitted, np.arange(len(test)))
    return HeldOutPredictions(test, fitted.predict(test), {}, models)


def _held_out_folds(fitted: FittedRecipe, rows: np.ndarray) -> list[HeldOutFold]:
    """The fitted model with its held-out rows, or nothing unless it reads variables."""
    imagery, step = fitted.samples.imagery, fitted.decision_steps[MODEL]
    encoders, members = fitted.encoders, fitted.members

    def classify(chips: np.ndarray) -> Predictions:
        encoded = [encoder.encode(chips, imagery) for encoder in encoders]
        return step([member.probabilities(encoded) for member in members])

    return [HeldOutFold(rows, classify, fitted.mix)] if imagery.tabular else []


def _pooled(
    samples: Samples,
    rows: np.ndarray,
    results: Sequence[dict[str, Predictions]],
    unmeasured: dict[str, str],
    models: Sequence[HeldOutFold],
) -> HeldOutPredictions:
    """Join the predictions of all folds, in the order of the samples."""
    order = rows.argsort()
    tested = samples.take(rows[order])
    predictions = {
        name: Predictions.join([result[name] for result in results]).take(order)
        for name in results[0]
    }
    folds = [replace(each, rows=np.searchsorted(rows[order], each.rows)) for each in models]
    return HeldOutPredictions(tested, predictions, unmeasured, folds)


def _unmeasured_reasons(
    samples: Samples, missed: np.ndarray, tested_counts: np.ndarray
) -> dict[str, str]:
    """Why each class in the mask `missed` was not measured. `tested_counts` holds the samples per
    class in the folds that were tested."""
    unmeasured = {}
    for index in np.flatnonzero(missed):
        reason = "its samples are too few, or too close together, to both train and test on"
        if len(np.unique(samples.groups[samples.targets[:, index]])) == 1:
            reason = "it has only one independent sample"
        elif not tested_counts[index]:
            reason = "none of its few samples lies in the folds that were tested"
        unmeasured[samples.classes.names[index]] = reason
    return unmeasured
