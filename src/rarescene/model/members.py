"""A model's members, and the combiners that merge their probabilities into one answer."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, model_validator

from rarescene.model.decision import AnyCalibration, Calibration, Rule, Standardiser
from rarescene.model.heads import Dense, Head
from rarescene.model.part import Floats, Integers, Part
from rarescene.threads import ahead, thread_count

_ROWS_AT_ONCE = 8192  # of a table, whose hidden layers would otherwise be larger than it is
_TIE_BREAK = 0.5  # the weight of mean probability; below 1, so it never outweighs a point


class Inputs(Part):
    """Turns the encoders' features into a head's input: joined, standardised and selected."""

    encoders: tuple[NonNegativeInt, ...]  # indices among the model's encoders; features are joined
    standardiser: Standardiser
    columns: Integers | None = None  # the columns that feature selection kept
    # Heads then work in 64 bits, so a row's result does not depend on the rows that come with it.
    doubles: bool = False

    def __call__(self, encoded: Sequence[np.ndarray]) -> np.ndarray:
        """`encoded` holds the features of each of the model's encoders."""
        features = self.standardiser(np.hstack([encoded[index] for index in self.encoders]))
        features = features if self.columns is None else features[:, self.columns]
        return features.astype(np.float64) if self.doubles else features

    def on_all_features(self, weights: np.ndarray) -> np.ndarray:
        """Restate a linear head's (inputs, classes) weights as (classes, width) weights on the
        features less their centre."""
        spread = np.zeros((weights.shape[1], len(self.standardiser.scale)))
        spread[:, slice(None) if self.columns is None else self.columns] = weights.T
        return spread / self.standardiser.scale


class Member(Part):
    """One calibrated classifier."""

    form: Literal["member"] = "member"
    inputs: Inputs
    head: Head
    calibration: AnyCalibration

    @property
    def mix(self) -> np.ndarray:
        return self.head.mix

    @property
    def is_linear(self) -> bool:
        """Whether the scores are a linear function of the encoders' features."""
        is_one_layer = isinstance(self.head, Dense) and len(self.head.weights) == 1
        return is_one_layer and not self.inputs.standardiser.fences

    def scores(self, encoded: Sequence[np.ndarray]) -> np.ndarray:
        count = max(map(len, encoded))
        if not self.inputs.doubles or count <= _ROWS_AT_ONCE:
            return self.head.scores(self.inputs(encoded))
        starts = range(0, count, _ROWS_AT_ONCE)
        parts = ([each[start : start + _ROWS_AT_ONCE] for each in encoded] for start in starts)
        with ahead(self.scores, parts, thread_count()) as scores:
            return np.concatenate(list(scores))

    def probabilities(self, encoded: Sequence[np.ndarray]) -> np.ndarray:
        return self.calibration(self.scores(encoded))


class Average(Part):
    """A weighted mean of the members' probabilities. It is calibrated again, because a mean of
    calibrated probabilities is underconfident."""

    form: Literal["average"] = "average"
    weights: Floats  # (members,)
    calibration: AnyCalibration

    def scores(self, probabilities: Sequence[np.ndarray]) -> np.ndarray:
        # Unlike `np.average`, this keeps classes apart in memory, which makes softmax quick.
        weights = self.weights.astype(np.float64)
        total = sum(weight * each for weight, each in zip(weights, probabilities, strict=True))
        return self.calibration.logits(np.asarray(total) / weights.sum())

    def __call__(self, probabilities: Sequence[np.ndarray]) -> np.ndarray:
        return self.calibration(self.scores(probabilities))


class Voting(Part):
    """A majority vote or a Borda count of the members.

    Each member gives a point to its first choice or, in a Borda count, to every class one point for
    each class it ranks lower. Ties break by mean probability.
    """

    form: Literal["ballot"] = "ballot"
    borda: bool
    factors: Floats  # (members, classes): members rank classes by their probability times these
    calibration: Calibration  # turns points into probabilities

    def scores(self, probabilities: Sequence[np.ndarray]) -> np.ndarray:
        preference = np.asarray(probabilities) * self.factors[:, None]
        preference /= np.maximum(preference.sum(axis=2, keepdims=True), 1e-300)
        below = preference.argsort(axis=2, kind="stable").argsort(axis=2)
        points = below if self.borda else below == preference.shape[2] - 1
        return points.sum(axis=0) + _TIE_BREAK * preference.mean(axis=0)

    def __call__(self, probabilities: Sequence[np.ndarray]) -> np.ndarray:
        return self.calibration(self.scores(probabilities))


class Cascade(Part):
    """Two-stage classifier. The last member, a small network, scores every chip. Chips below its
    confidence threshold go on to the other members."""

    NEVER: ClassVar[float] = 2.0  # a confidence threshold that no probability reaches

    form: Literal["cascade"] = "cascade"
    small: Average  # calibrates the last member alone
    full: Annotated[Average | Voting, Field(discriminator="form")]  # combines the other members
    evening: Floats  # (classes,) factors that restate probabilities for equally common classes
    bars: Floats  # (classes,) confidence thresholds on those restated probabilities
    rule: Rule  # the model's decision rule; it picks the class whose threshold applies

    @model_validator(mode="after")
    def _cover_every_class(self) -> Self:
        """Refuse a missing threshold, which would otherwise fail on the first chip of its class."""
        count = len(self.rule.utility)
        per_class = self.bars.shape == self.evening.shape == (count,)
        if not per_class or self.rule.utility.shape != (count, count):
            raise ValueError("the cascade's arrays do not fit together")
        return self

    def settles(self, small: np.ndarray) -> np.ndarray:
        """Mask of the chips that need no second stage, given the last member's probabilities."""
        probabilities = self.small([small])
        balanced, chosen = probabilities * self.evening, self.rule(probabilities)
        return balanced[np.arange(len(chosen)), chosen] >= self.bars[chosen] * balanced.sum(axis=1)

    def __call__(self, probabilities: Sequence[np.ndarray]) -> np.ndarray:
        *others, small = probabilities
        return np.where(self.settles(small)[:, None], self.small([small]), self.full(others))


Combiner = Annotated[Average | Voting | Cascade, Field(discriminator="form")]


class SubModel(Part):
    """A whole model that was fused into another, and is one member there."""

    form: Literal["panel"] = "panel"
    encoders: tuple[NonNegativeInt, ...]  # where its own encoders lie among the other model's
    members: "tuple[Annotated[Member | SubModel, Field(discriminator='form')], ...]"
    combiner: Combiner
    mix: Floats  # (classes,) the class shares that its combined probabilities hold for
    calibration: AnyCalibration

    def scores(self, encoded: Sequence[np.ndarray]) -> np.ndarray:
        own = [encoded[index] for index in self.encoders]
        combined = self.combiner([member.probabilities(own) for member in self.members])
        return self.calibration.logits(combined)

    def probabilities(self, encoded: Sequence[np.ndarray]) -> np.ndarray:
        return self.calibration(self.scores(encoded))
