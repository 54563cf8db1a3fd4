"""Running a recipe's stages on one training set, from the search to the classifier heads."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from rarescene.caching import cache_key
from rarescene.datasets.unlabelled import without_labels
from rarescene.encode import EncodeMethod, Encoding
from rarescene.encode.rare_turns import rare_rows, training_features
from rarescene.encode.store import FeatureStore
from rarescene.errors import RecipeError
from rarescene.method import Context
from rarescene.model.model import Encoder
from rarescene.model.network import Network
from rarescene.model_selection.hold_out import hold_out
from rarescene.pipeline.members import SMALL_NETWORK, EncodedSamples, MemberCandidates, fit_members
from rarescene.recipe.files import load_recipe
from rarescene.recipe.pixels import unlabelled_context
from rarescene.recipe.schema import Recipe
from rarescene.recipe.self_training import ModelLabelled, SelfTraining, model_labelled
from rarescene.samples import Chip, Samples
from rarescene.search import Changes

_TRYOUT_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class FittedPipeline:
    """Every candidate head of every member, fitted on one training set."""

    encoders: tuple[Encoder, ...]  # with any test-time views added
    members: Sequence[MemberCandidates]
    context: Context
    searched: Changes = field(default_factory=dict)  # the settings that a search changed
    model_labelled: int = 0  # how many unlabelled chips were learnt from


class PipelineFitter:
    """Fits a resolved recipe's encoders and heads, and keeps the result for each training set.

    Nested cross-validation repeats training sets: leaving out fold 1 and then 2 is the same as
    leaving out 2 and then 1, and the final model is tuned on the outer folds. So five folds cost 16
    fits, not 31.

    `pool` holds unlabelled chips in random order, none of which overlaps or repeats a labelled
    chip. Fitters that are given the same dictionary as `frozen` share their frozen encoders.
    """

    def __init__(
        self,
        recipe: Recipe,
        seed: int,
        store: FeatureStore,
        pool: Sequence[Chip] = (),
        frozen: dict[str, Encoding] | None = None,
    ) -> None:
        self.recipe, self.seed, self.store = recipe, seed, store
        method = recipe.unlabelled
        self.pool = tuple(pool[: method.most]) if isinstance(method, SelfTraining) else ()
        if recipe.does("unlabelled") and not self.pool:
            raise RecipeError("unlabelled: self-training needs unlabelled chips. Add --unlabelled.")
        # Called after each new fit, with its number of samples and the seconds it took.
        self.on_fit: Callable[[int, float], None] | None = None
        self._frozen = {} if frozen is None else frozen
        self._fitted: dict[tuple[str, str], FittedPipeline] = {}

    def fit_candidates(self, samples: Samples, validation: Samples | None = None) -> FittedPipeline:
        """Run the search and all later stages on the samples, unless that was already done.

        `validation` serves only encoders that are trained, to choose their best epoch.
        """
        key = (samples_digest(samples), samples_digest(validation) if validation else "")
        if key not in self._fitted:
            context, start = Context(self.seed), time.monotonic()
            changes = self.recipe.search.search(samples, _Tryout(self, samples), context)
            fitter = self.with_changes(changes, samples, self.store) if changes else self
            self._fitted[key] = replace(
                fitter.fit_stages(samples, validation, context), searched=changes
            )
            if self.on_fit:
                self.on_fit(len(samples), time.monotonic() - start)
        return self._fitted[key]

    def notices_by_fit(self) -> list[list[str]]:
        """The notices of each fit so far, including the fits on inner folds."""
        return [fitted.context.notices for fitted in self._fitted.values()]

    def with_changes(
        self, changes: Changes, samples: Samples, store: FeatureStore
    ) -> "PipelineFitter":
        """A fitter for this recipe with some settings changed."""
        recipe = load_recipe(self.recipe, changes).resolve(samples)
        return PipelineFitter(recipe, self.seed, store, self.pool, self._frozen)

    def fit_stages(
        self, samples: Samples, validation: Samples | None, context: Context
    ) -> FittedPipeline:
        """Run the stages after the search: generate, augment, encode, select, resample and
        classify."""
        recipe = self.recipe
        grown = recipe.grow(samples, context)
        encodings = [
            method.fit(grown, validation, context)
            if method.learns
            else self._frozen_encoding(method, samples)
            for method in recipe.encoders(samples)
        ]
        encoders = [encoding.encoder for encoding in encodings]
        expanded = grown if any(method.reads_features for method in recipe.classify) else samples
        values = [training_features(encoding, expanded, self.store) for encoding in encodings]
        encoded = EncodedSamples(samples, expanded, encodings, values)
        added = self._label_pool(encoded, context)
        members = fit_members(recipe, replace(encoded, model_labelled=added), context)
        for_prediction = tuple(map(self._for_prediction, encoders))
        count = len(added.targets) if added else 0
        return FittedPipeline(for_prediction, members, context, model_labelled=count)

    def encode(self, encoders: Sequence[Encoder], samples: Samples) -> list[np.ndarray]:
        """The (samples, features) array of each encoder."""
        return [self.store.features(encoder, samples) for encoder in encoders]

    def frozen_encodings(self, samples: Samples) -> list[Encoding]:
        """The encodings that are not trained, whose features are the same in every fold."""
        frozen = (method for method in self.recipe.encoders(samples) if not method.learns)
        return [self._frozen_encoding(method, samples) for method in frozen]

    def frozen_encoders(self, samples: Samples) -> list[Encoder]:
        return [encoding.encoder for encoding in self.frozen_encodings(samples)]

    def shared_by_folds(self, samples: Samples) -> list[tuple[Encoder, Samples]]:
        """Each frozen encoder, with the chips that it reads for the folds of these samples."""
        encodings = self.frozen_encodings(samples)
        viewed = self.recipe.views.expand(samples, self.seed)
        with_pool = without_labels((*viewed.chips, *self.pool), samples)
        rare = viewed.take(rare_rows(viewed))
        turned = [(each.for_rare, rare) for each in encodings if each.for_rare and rare]
        return [(each.encoder, with_pool) for each in encodings] + turned

    def encode_frozen(self, samples: Samples) -> None:
        """Compute the features that the folds of these training samples share, in one pass."""
        for encoder, chips in self.shared_by_folds(samples):
            self.store.features(encoder, chips)

    def _label_pool(self, encoded: EncodedSamples, context: Context) -> ModelLabelled | None:
        """Give pseudo-labels to the unlabelled chips, if the recipe self-trains."""
        method, real = self.recipe.unlabelled, encoded.real
        if not isinstance(method, SelfTraining):
            return None
        pool = without_labels(self.pool, real)
        values = self.encode([encoding.encoder for encoding in encoded.encodings], pool)
        # A cascade's small network counts only if the full model reads its features too.
        full = len(self.recipe.encode) + bool(self.recipe.cascade.joined)
        real_values = np.hstack([block[: len(real)] for block in encoded.values[:full]])
        labels = method.label(real, real_values, np.hstack(values[:full]), context)
        return model_labelled(real, pool, labels, values, context)

    def _frozen_encoding(self, method: EncodeMethod, samples: Samples) -> Encoding:
        """Build a frozen encoder on first use. It is given no samples, so it cannot leak labels."""
        if repr(method) not in self._frozen:
            nothing, context = samples.take(np.arange(0)), unlabelled_context(samples, self.seed)
            self._frozen[repr(method)] = method.fit(nothing, None, context)
        return self._frozen[repr(method)]

    def _for_prediction(self, encoder: Encoder) -> Encoder:
        """The encoder with test-time views added, if the recipe averages over views."""
        if self.recipe.views.average and isinstance(encoder, Network):
            return encoder.model_copy(
                update={"views": (*encoder.views, *self.recipe.views.fixed())}
            )
        return encoder


class _Tryout:
    """Implements `search.Tryout`: fits changed settings on three quarters of the training samples,
    and predicts the rest. It never holds a test sample."""

    def __init__(self, fitter: PipelineFitter, samples: Samples) -> None:
        self._fitter, self._samples = fitter, samples
        self.recipe: Changes = fitter.recipe.model_dump(mode="json")
        # The search's own settings are left out, so that other searches reuse cached results.
        tried = fitter.recipe.model_dump_json(exclude={"search", "description"})
        self.digest = cache_key(samples_digest(samples, fitter.pool), fitter.seed, tried)

    def __call__(self, changes: Changes) -> tuple[np.ndarray, np.ndarray]:
        training, held = self._training_and_held_out
        fitter = self._fitter.with_changes(
            changes, training, self._fitter.store.branch(to_disk=False)
        )
        fitted = fitter.fit_stages(training, None, Context(fitter.seed))
        encoded = fitter.encode(fitted.encoders, held)
        members = [member for member in fitted.members if member.name != SMALL_NETWORK]
        votes = sum(member.untuned_probabilities(encoded) for member in members)
        return held.labels, np.argmax(votes, axis=1)

    @cached_property
    def _training_and_held_out(self) -> tuple[Samples, Samples]:
        training, held = hold_out(self._samples, _TRYOUT_SHARE, self._fitter.seed)
        if not held.any():
            raise RecipeError("search: there are too few independent samples to try settings on.")
        return self._samples.take(training), self._samples.take(held)


def samples_digest(samples: Samples, pool: Sequence[Chip] = ()) -> str:
    """A key that is equal for the same chips, labels, groups and unlabelled chips."""
    keys = [chip.key for chip in (*samples.chips, *pool)]
    return cache_key(samples.imagery, samples.classes, keys, samples.targets, samples.groups)
