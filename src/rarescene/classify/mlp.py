"""Networks of one hidden layer on frozen features: alone, retrained, and in a committee."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from rarescene.classify import Classifier
from rarescene.classify.logistic import Logistic, loss_and_gradient
from rarescene.method import Context
from rarescene.model.heads import Committee, Dense, Head, safe_log
from rarescene.samples import Features
from rarescene.training.losses import AnyLoss, ClassWeights, CrossEntropy, Objective

_FEWEST_BATCHES = 8  # in an epoch, so that a small data set still gets enough steps


class Perceptron(Classifier):
    """Base of the networks of one hidden layer, with ReLU and dropout. Adam trains them at a rate
    that falls to zero."""

    hidden: int = Field(default=128, ge=1, le=4096)
    epochs: int = Field(default=25, ge=1, le=10_000)
    # Each layer divides it by the root of its inputs, so one value suits 10 features and 10,000.
    learning_rate: float = Field(default=0.08, gt=0, le=1)
    dropout: float = Field(default=0.5, ge=0, le=0.9)  # of the hidden units
    batch: PositiveInt = 128  # samples at most

    def train(self, features: Features, objective: Objective, rng: np.random.Generator) -> Dense:
        """Train one network."""
        width, class_count = features.values.shape[1], len(features.classes)
        parameters = [
            rng.standard_normal((width, self.hidden), np.float32) * (0.1 / width**0.5),
            np.zeros(self.hidden, np.float32),
            np.zeros((self.hidden, class_count), np.float32),
            np.zeros(class_count, np.float32),
        ]
        rates = [self.learning_rate / n**0.5 for n in (width, width, self.hidden, self.hidden)]
        optimisers = [_Adam(parameter) for parameter in parameters]
        for progress, rows in self._batches(len(features), rng):
            mask: np.ndarray = np.ones(1, np.float32)
            if self.dropout:
                kept = rng.random((len(rows), self.hidden), np.float32) >= self.dropout
                mask = kept / np.float32(1 - self.dropout)
            gradients = gradients_of(parameters, features.take(rows), objective, mask)
            for optimiser, gradient, rate in zip(optimisers, gradients, rates, strict=True):
                optimiser.step(gradient, rate * (1 - progress))
        weights, biases = tuple(parameters[::2]), tuple(parameters[1::2])
        return Dense(weights=weights, biases=biases, mix=objective.mix)

    def _batches(self, size: int, rng: np.random.Generator) -> Iterator[tuple[float, np.ndarray]]:
        """Yield the share of training that is done, and the rows of the next batch."""
        count = min(size, max(_FEWEST_BATCHES, -(-size // self.batch)))
        for epoch in range(self.epochs):
            for index, rows in enumerate(np.array_split(rng.permutation(size), count)):
                yield (epoch + index / count) / self.epochs, rows


def gradients_of(
    parameters: Sequence[np.ndarray], batch: Features, objective: Objective, mask: np.ndarray
) -> list[np.ndarray]:
    """The gradients of a batch's summed loss, one for each of `parameters`.

    `mask` multiplies the hidden units.
    """
    first, first_bias, last, last_bias = parameters
    hidden = np.maximum(batch.values @ first + first_bias, 0) * mask
    _, outer = loss_and_gradient(hidden @ last + last_bias, batch.labels, objective)
    outer = outer.astype(hidden.dtype)
    inner = outer @ last.T * mask * (hidden > 0)
    return [batch.values.T @ inner, inner.sum(axis=0), hidden.T @ outer, outer.sum(axis=0)]


class _Adam:
    """Adam for one array, updated in place. Importing torch would take longer than the training."""

    def __init__(self, parameter: np.ndarray) -> None:
        self.parameter = parameter
        self.mean = np.zeros_like(parameter)
        self.square = np.zeros_like(parameter)
        self.steps = 0

    def step(self, gradient: np.ndarray, rate: float) -> None:
        self.steps += 1
        self.mean += 0.1 * (gradient - self.mean)
        self.square += 0.001 * (gradient * gradient - self.square)
        rate *= (1 - 0.999**self.steps) ** 0.5 / (1 - 0.9**self.steps)
        self.parameter -= rate * self.mean / (np.sqrt(self.square) + 1e-8)


class Mlp(Perceptron):
    """A network of one hidden layer, with any loss."""

    side_by_side: ClassVar[bool] = True

    loss: AnyLoss = CrossEntropy()

    def fit(self, features: Features, context: Context) -> Sequence[Head]:
        objective = self.loss.objective(features.counts, features.classes)
        return [self.train(features, objective, np.random.default_rng(context.seed))]


class ClassifierRetraining(Perceptron):
    """A network trained on the natural class mix, with its last layer then refitted balanced."""

    loss: AnyLoss = ClassWeights()  # of the refit
    penalty: PositiveFloat | Literal["auto"] = "auto"  # of the refit, as in `logistic`

    def candidates(self) -> Sequence[dict[str, Any]]:
        return self._last_layer().candidates()

    def fit(self, features: Features, context: Context) -> Sequence[Head]:
        natural = CrossEntropy().objective(features.counts, features.classes)
        network = self.train(features, natural, np.random.default_rng(context.seed))
        first, first_bias = network.weights[0], network.biases[0]
        hidden = replace(features, values=np.maximum(features.values @ first + first_bias, 0))
        heads = []
        for last in self._last_layer().fit(hidden, context):
            assert isinstance(last, Dense)
            weights, biases = (first, *last.weights), (first_bias, *last.biases)
            heads.append(Dense(weights=weights, biases=biases, mix=last.mix))
        return heads

    def _last_layer(self) -> Logistic:
        return Logistic(loss=self.loss, penalty=self.penalty)


class WeightedNetworks(Perceptron):
    """A committee of networks, each trained with different class weights."""

    hidden: int = Field(default=64, ge=1, le=4096)
    # One network for each: its class weights are count^−power.
    powers: tuple[Annotated[float, Field(ge=0, le=2)], ...] = Field(
        default=(0.0, 0.5, 0.75, 1.0), min_length=1, max_length=50
    )

    def fit(self, features: Features, context: Context) -> Sequence[Head]:
        rng = np.random.default_rng(context.seed)
        present = features.counts > 0
        even = present / present.sum()
        members = []
        for power in self.powers:
            objective = ClassWeights(power=power).objective(features.counts, features.classes)
            network = self.train(features, objective, rng)
            # A mean of probabilities that assume different mixes would assume none that can be
            # stated, so each network is first restated for the same one.
            shift = safe_log(even) - np.log(np.where(present, objective.mix, 1))
            biases = (network.biases[0], network.biases[1] + shift)
            members.append(Dense(weights=network.weights, biases=biases, mix=even))
        return [Committee(heads=tuple(members), mix=even)]
