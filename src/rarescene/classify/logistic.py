"""Logistic regression under any of the losses, along a path of L2 penalties: multinomial, or one
per label where a chip has several."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from rarescene.classify import Classifier
from rarescene.classify.multilabel_losses import LabelObjective
from rarescene.linalg import principal_axes, single_threaded
from rarescene.method import Context
from rarescene.model.heads import Dense, Head
from rarescene.samples import Features
from rarescene.training.losses import AnyLoss, CrossEntropy, Objective

_Penalties = Annotated[tuple[PositiveFloat, ...], Field(min_length=1, max_length=20)]

_PENALTIES = (100.0, 10.0, 1.0)
_PENALTIES_WHEN_BORROWING = (300.0, 100.0, 10.0)
_MOST_STEPS = 200
_NEGLIGIBLE = 1e-4  # as a squared distance between standardised class means


class Logistic(Classifier):
    """Logistic regression, with any loss."""

    several_labels: ClassVar[bool] = True
    side_by_side: ClassVar[bool] = True

    loss: AnyLoss = CrossEntropy()
    # The summed loss plus penalty / 2 × the squared weights: 1 / C in scikit-learn. Of a list,
    # cross-validation chooses one.
    penalty: PositiveFloat | _Penalties | Literal["auto"] = "auto"
    # Also penalises weights by the variance within classes along them, times this. Five samples
    # cannot show which differences are mere variety within a class, but the common classes can.
    # Where a chip has several labels there are no such classes, and the whole variance counts.
    borrow: NonNegativeFloat = 0

    def candidates(self) -> Sequence[dict[str, Any]]:
        path = _PENALTIES_WHEN_BORROWING if self.borrow else _PENALTIES
        given = path if self.penalty == "auto" else self.penalty
        penalties = sorted(given, reverse=True) if isinstance(given, tuple) else [given]
        return [{"penalty": penalty} for penalty in penalties]

    def objective(self, features: Features) -> Objective | LabelObjective:
        """The loss, set up for the class counts of these features."""
        if features.classes.several:
            return LabelObjective.of(self.loss, features)
        return self.loss.objective(features.counts, features.classes)

    def fit(self, features: Features, context: Context) -> Sequence[Head]:
        objective = self.objective(features)
        penalties = [candidate["penalty"] for candidate in self.candidates()]
        return fit_path(features, objective, penalties, self.borrow)


@single_threaded()
def fit_path(
    features: Features,
    objective: Objective | LabelObjective,
    penalties: Sequence[float],
    borrow: float = 0,
) -> list[Dense]:
    """Fit a linear head for each penalty, each warm-started from the one before."""
    from scipy.optimize import minimize

    centre = features.values.mean(axis=0)
    centred = features.values - centre
    within = borrow > 0 and not features.classes.several
    axes, spread = _axes_within_classes(centred, features) if within else principal_axes(centred)
    design = np.column_stack([centred @ axes, np.ones(len(features), np.float32)])
    squares = np.einsum("ij,ij->j", design, design)[:, None]
    penalised = np.append(1 + borrow * spread / len(features), 0)[:, None]
    loss_of = _loss_function(objective, features)
    solution = np.zeros((design.shape[1], len(features.classes)))

    heads = []
    for penalty in penalties:
        # Steps are scaled by a guess at the curvature along each axis. Features of a backbone are
        # so correlated that L-BFGS would otherwise need several times as many.
        variance = 5e-4 * penalty**0.5  # about the mean of p(1 − p), which falls with the penalty
        curvature = variance * squares + penalty * penalised
        step = curvature**-0.5

        def loss_and_gradient_at(
            flat: np.ndarray, step: np.ndarray = step, penalty: float = penalty
        ) -> tuple[float, np.ndarray]:
            weights = flat.reshape(len(step), -1) * step
            value, gradient = loss_of(design @ weights.astype(np.float32))
            shrink = penalty * penalised * weights
            gradient = design.T @ gradient.astype(np.float32) + shrink
            return value + (shrink * weights).sum() / 2, (gradient * step).ravel()

        options = {"maxiter": _MOST_STEPS, "ftol": 1e-4, "maxcor": 5}
        start = (solution / step).ravel()
        found = minimize(loss_and_gradient_at, start, jac=True, method="L-BFGS-B", options=options)
        solution = found.x.reshape(solution.shape) * step
        weights = axes @ solution[:-1]
        bias = solution[-1] - centre @ weights
        heads.append(Dense(weights=(weights,), biases=(bias,), mix=objective.mix))
    return heads


def _axes_within_classes(centred: np.ndarray, features: Features) -> tuple[np.ndarray, np.ndarray]:
    """Like `principal_axes`, for the spread around the class means. Axes of no spread are added, so
    that the axes span the means too."""
    means = features.targets.T @ centred / np.maximum(features.counts, 1)[:, None]
    means = means.astype(np.float32)
    axes, spread = principal_axes(centred - means[features.labels])
    for _ in range(2):  # one pass leaves rounding errors that look like directions
        means = means - means @ axes @ axes.T
    others, size = principal_axes(means)
    others = others[:, size > _NEGLIGIBLE]
    return np.hstack([axes, others]), np.append(spread, np.zeros(others.shape[1]))


def _loss_function(
    objective: Objective | LabelObjective, features: Features
) -> Callable[[np.ndarray], tuple[float, np.ndarray]]:
    """A function from the samples' logits to the loss and its gradient."""
    if isinstance(objective, LabelObjective):
        return partial(objective.loss_and_gradient, targets=features.targets)
    return partial(loss_and_gradient, labels=features.labels, objective=objective)


def loss_and_gradient(
    logits: np.ndarray, labels: np.ndarray, objective: Objective
) -> tuple[float, np.ndarray]:
    """The loss summed over the samples, and its gradient by their logits."""
    rows = np.arange(len(labels))
    shifted = logits + objective.margins[labels]
    shifted -= shifted.max(axis=1, keepdims=True)
    gradient = np.exp(shifted)
    totals = gradient.sum(axis=1)
    log_hit = shifted[rows, labels] - np.log(totals)
    gradient /= totals[:, None]
    gradient[rows, labels] -= 1

    miss = np.maximum(-np.expm1(log_hit), 1e-12)
    weights = objective.weights[labels] * miss**objective.focus
    steepness = weights * (1 - objective.focus * (1 - miss) * log_hit / miss)
    return float(-weights @ log_hit), gradient * steepness[:, None]
