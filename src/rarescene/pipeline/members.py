"""The stages select, resample and classify, which fit the heads of each member of the model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from rarescene.classify import CLASSIFIERS, Classifier
from rarescene.encode import ENCODERS, Encoding
from rarescene.fallbacks import tiny_classes_expected
from rarescene.formatting import count
from rarescene.linalg import single_threaded
from rarescene.method import Context
from rarescene.model.decision import Standardiser, uncalibrated
from rarescene.model.heads import Dense, Head, softmax
from rarescene.model.members import Inputs, Member, SubModel
from rarescene.model.spectral import Spectral
from rarescene.pipeline.fold_masks import new_splits
from rarescene.recipe.cascades import SMALL_HEAD
from rarescene.recipe.schema import Recipe
from rarescene.recipe.self_training import ModelLabelled
from rarescene.samples import Features, Samples
from rarescene.threads import ahead, thread_count

SMALL_NETWORK = "The small network alone"


@dataclass(frozen=True, eq=False)
class EncodedSamples:
    """Training samples and their features."""

    real: Samples
    expanded: Samples  # the real samples, followed by generated and augmented ones
    encodings: Sequence[Encoding]
    values: Sequence[np.ndarray]  # (samples, features) of `expanded`, for each encoder
    model_labelled: ModelLabelled | None = None


@dataclass(frozen=True, eq=False)
class MemberCandidates:
    """The candidates for one member of a model, not yet calibrated."""

    name: str
    candidates: Sequence[Member | SubModel]
    settings: Sequence[dict[str, Any]]  # the hyperparameters of each candidate

    def untuned_probabilities(self, encoded: Sequence[np.ndarray]) -> np.ndarray:
        """The uncalibrated probabilities of the middle candidate."""
        middle = self.candidates[len(self.candidates) // 2]
        return softmax(np.where(middle.mix > 0, middle.scores(encoded), -np.inf))


def fit_members(
    recipe: Recipe, encoded: EncodedSamples, context: Context
) -> list[MemberCandidates]:
    """Fit the candidates of one member for each classifier on each of the recipe's feature sets.

    With unlabelled chips, each member also gets a self-trained version, so that fusion can weigh
    the two on held-out labels.
    """
    members: list[MemberCandidates] = []
    small = [len(recipe.encode)] if recipe.cascade.joined else []  # it follows the other encoders
    for encoder_indices in recipe.fuse.feature_sets(len(recipe.encode)):
        read = (*encoder_indices, *small)
        inputs, features = _selected_features(recipe, encoded, read, context)
        head = encoded.encodings[encoder_indices[0]].head if len(encoder_indices) == 1 else None
        head_context = replace(
            context, encoder_head=head and _for_standardised(inputs.standardiser, head)
        )
        training_sets = {"": features}
        if encoded.model_labelled:
            training_sets[", self-trained"] = encoded.model_labelled.added_to(features, inputs)
        if features.learnable:
            training_sets = {
                key: recipe.resample.resample(training_sets[key], context) for key in training_sets
            }
        jobs = list(product(recipe.classify, training_sets))
        pairs = [(classifier, training_sets[suffix]) for classifier, suffix in jobs]
        fitted = _fit_heads(pairs, head_context, encoded.real.imagery.tabular)
        for (classifier, suffix), heads in zip(jobs, fitted, strict=True):
            name = _member_name(recipe, encoder_indices, classifier) + suffix
            if name in [member.name for member in members]:
                name = f"{name} ({len(members) + 1})"
            unchanged = uncalibrated(features.classes)
            candidates = [Member(inputs=inputs, head=each, calibration=unchanged) for each in heads]
            members.append(MemberCandidates(name, candidates, classifier.candidates()))
    if recipe.does("cascade"):
        members.append(_small_member(encoded, context))
    return members


def _fit_heads(
    jobs: Sequence[tuple[Classifier, Features]], context: Context, side_by_side: bool
) -> list[Sequence[Head]]:
    """Fit each classifier to its training set."""

    def fit(job: tuple[Classifier, Features]) -> Sequence[Head]:
        classifier, features = job
        if not features.learnable:
            return [_single_class_head(features)] * len(classifier.candidates())
        return classifier.fit(features, context)

    if not side_by_side or not all(classifier.side_by_side for classifier, _ in jobs):
        return list(map(fit, jobs))
    # Both settings are the whole process's, so the threads must not be the ones to restore them.
    with single_threaded(), tiny_classes_expected(), ahead(fit, jobs, thread_count()) as heads:
        return list(heads)


def _small_member(encoded: EncodedSamples, context: Context) -> MemberCandidates:
    """Fit a cascade's first stage. It reads the last encoder and any spectral encoders, which cost
    little and see the bands that a network does not."""
    *others, last = range(len(encoded.values))
    spectral = [at for at in others if isinstance(encoded.encodings[at].encoder, Spectral)]
    encoder_indices = (*spectral, last)
    values, real = np.hstack([encoded.values[at] for at in encoder_indices]), encoded.real
    standardiser = Standardiser.of(values[: len(real)], real.targets)
    inputs = Inputs(encoders=encoder_indices, standardiser=standardiser)
    features = Features(inputs.standardiser(values[: len(real)]), real.targets, real.classes)
    if encoded.model_labelled:
        features = encoded.model_labelled.added_to(features, inputs)
    head = (
        SMALL_HEAD.fit(features, context)[0] if features.learnable else _single_class_head(features)
    )
    member = Member(inputs=inputs, head=head, calibration=uncalibrated(features.classes))
    return MemberCandidates(SMALL_NETWORK, [member], [{}])


def _selected_features(
    recipe: Recipe, encoded: EncodedSamples, encoder_indices: tuple[int, ...], context: Context
) -> tuple[Inputs, Features]:
    """Join, standardise and select the features of some encoders. The returned `Inputs` repeats
    these steps at prediction."""
    blocks, expanded = [encoded.values[index] for index in encoder_indices], encoded.expanded
    values = np.hstack(blocks) if blocks[1:] else blocks[0]
    encoders = [encoded.encodings[at].encoder for at in encoder_indices]
    floors = [encoder.least_deviation for encoder in encoders]
    standardiser = Standardiser.of(values, encoded.real.targets, fenced=encoders[0].needs_fences)
    if all(floors):
        widths = [block.shape[1] for block in blocks]
        scale = np.maximum(standardiser.scale, np.repeat(np.array(floors), widths))
        standardiser = Standardiser(centre=standardiser.centre, scale=scale)
    fences = standardiser.fences
    if fences and (wild := fences.wild_rows(values[: len(encoded.real)])):
        context.notices.append(
            f"Features far beyond those of every class were capped in {count(wild, 'sample')}."
        )
    joints = np.cumsum([block.shape[1] for block in blocks])[:-1]
    categories = tuple(
        tuple(start + column for column in columns)
        for start, encoder in zip([0, *joints.tolist()], encoders, strict=True)
        for columns in encoder.category_columns
    )
    features = Features(
        standardiser(values), expanded.targets, expanded.classes, tuple(joints.tolist()), categories
    )

    real = features.take(slice(len(encoded.real)))
    columns = recipe.select.select(
        real, partial(new_splits, encoded.real, seed=context.seed), context
    )
    if columns is not None:
        kept_joints = set(np.searchsorted(columns, joints).tolist()) - {0, len(columns)}
        kept = (tuple(np.flatnonzero(np.isin(columns, each)).tolist()) for each in categories)
        features = replace(
            features,
            values=features.values[:, columns],
            joints=tuple(sorted(kept_joints)),
            categories=tuple(filter(None, kept)),
        )
    doubles = any(encoder.needs_doubles for encoder in encoders)
    inputs = Inputs(
        encoders=encoder_indices, standardiser=standardiser, columns=columns, doubles=doubles
    )
    return inputs, features


def _member_name(recipe: Recipe, encoder_indices: tuple[int, ...], classifier: Classifier) -> str:
    name = CLASSIFIERS.name_of(classifier)
    if len(recipe.fuse.feature_sets(len(recipe.encode))) == 1:
        return name
    if len(encoder_indices) > 1:
        return f"{name} on joined features"
    method = recipe.encode[encoder_indices[0]]
    return f"{name} on {getattr(method, 'backbone', None) or ENCODERS.name_of(method)}"


def _for_standardised(standardiser: Standardiser, head: Dense) -> Dense:
    """Rewrite a head that takes raw features so that it takes standardised ones."""
    weights = standardiser.scale[:, None] * head.weights[0]
    bias = head.biases[0] + standardiser.centre @ head.weights[0]
    return Dense(
        weights=(weights, *head.weights[1:]), biases=(bias, *head.biases[1:]), mix=head.mix
    )


def _single_class_head(features: Features) -> Dense:
    """A constant head, for a fold whose training samples are all of one class."""
    weights = np.zeros((features.values.shape[1], len(features.classes)))
    return Dense(weights=(weights,), biases=(weights[0],), mix=features.counts / len(features))
