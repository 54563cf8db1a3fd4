"""The stage `unlabelled`: a head labels unlabelled chips, and further heads learn from them too.

One round of pseudo-labels, after Lee, "Pseudo-Label: The Simple and Efficient Semi-Supervised
Learning Method for Deep Neural Networks". The pool's class mix is estimated as in Saerens et al.,
"Adjusting the Outputs of a Classifier to New a Priori Probabilities: A Simple Procedure".
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from pydantic import Field

from rarescene.classify.auto import BORROW
from rarescene.classify.logistic import Logistic
from rarescene.exhibits import Gallery, Table
from rarescene.method import Context, Family, Method
from rarescene.model.decision import Standardiser
from rarescene.model.heads import softmax
from rarescene.model.members import Inputs
from rarescene.samples import Features, Samples, one_hot
from rarescene.training.losses import LogitAdjusted

NO_CLASS = -1
_HEAD = Logistic(loss=LogitAdjusted(), penalty=100, borrow=BORROW)
_MIX_ROUNDS = 50
_TARGET_CONFIDENCE = 0.95
_INVERSE_TEMPERATURES = np.geomspace(1, 64, 37)
_CHIPS_SHOWN = 8


@dataclass(frozen=True, eq=False)
class ModelLabelled:
    """The features and pseudo-labels of the unlabelled chips that were given a class."""

    values: Sequence[np.ndarray]  # (chips, features) for each encoder
    targets: np.ndarray

    def added_to(self, features: Features, inputs: Inputs) -> Features:
        """Append these chips to `features`, transformed by the `inputs` that made `features`."""
        values = np.vstack([features.values, inputs(self.values)], dtype=np.float32)
        return replace(features, values=values, targets=np.vstack([features.targets, self.targets]))


class NoSelfTraining(Method):
    """Only labelled chips are learnt from, unless --unlabelled is given."""


class SelfTraining(Method):
    """Also learns from unlabelled scenes, as the model labels them: --unlabelled, or a raster's."""

    most: int = Field(default=2000, ge=1, le=50_000)  # chips, drawn at random from those given

    def label(
        self, real: Samples, values: np.ndarray, pool_values: np.ndarray, context: Context
    ) -> np.ndarray:
        """The pseudo-label of each unlabelled chip, or NO_CLASS.

        `values` are the features of the labelled samples `real`, and `pool_values` those of the
        unlabelled chips.
        """
        if not real.learnable:
            return np.full(len(pool_values), NO_CLASS)
        # Whatever the recipe's classifier, pseudo-labels come from a head with equal class priors.
        standardiser = Standardiser.of(values, real.targets)
        features = Features(standardiser(values), real.targets, real.classes)
        (head,) = _HEAD.fit(features, context)
        training_scores, scores = (
            np.where(head.mix > 0, head.scores(standardiser(each)), -np.inf)
            for each in (values, pool_values)
        )
        return pseudo_labels(softmax(_inverse_temperature(training_scores, real) * scores))


def _inverse_temperature(scores: np.ndarray, real: Samples) -> float:
    """The factor on a head's scores that brings its confidence on the training samples close to its
    accuracy there.

    A head trained on few samples is underconfident, and the class mix estimated from its raw
    probabilities would collapse to a single class.
    """
    weights = 1 / real.counts[real.labels]
    wanted = _TARGET_CONFIDENCE * np.average(scores.argmax(axis=1) == real.labels, weights=weights)
    for factor in _INVERSE_TEMPERATURES:
        if np.average(softmax(factor * scores).max(axis=1), weights=weights) >= wanted:
            break
    return float(factor)


def pseudo_labels(balanced: np.ndarray) -> np.ndarray:
    """The likeliest class of each chip under equal priors, or NO_CLASS where the pool's estimated
    class mix favours another class.

    `balanced` holds the (chips, classes) probabilities under equal priors. Without this check, a
    few outliers of a common class could outnumber the true chips of a rare or absent class.
    """
    adjusted = balanced
    for _ in range(_MIX_ROUNDS):
        adjusted = balanced * adjusted.mean(axis=0)
        adjusted /= adjusted.sum(axis=1, keepdims=True)
    labels = balanced.argmax(axis=1)
    return np.where(adjusted.argmax(axis=1) == labels, labels, NO_CLASS)


def model_labelled(
    real: Samples, pool: Samples, labels: np.ndarray, values: Sequence[np.ndarray], context: Context
) -> ModelLabelled:
    """Keep the unlabelled chips that have a pseudo-label, and add their counts and pictures to the
    report."""
    kept, names = labels != NO_CLASS, real.classes.names
    targets = one_hot(labels, len(names))
    counts = zip(names, real.counts, targets.sum(axis=0), strict=True)
    rows = [[name, f"{labelled:,}", f"{added:,}"] for name, labelled, added in counts]
    caption = (
        f"{kept.sum():,} of {len(pool):,} unlabelled chips were model-labelled and learnt from. "
        "Every figure in this report is measured on your labels only."
    )
    columns = ["Class", "Labelled", "Model-labelled"]
    context.exhibits.append(Table("Unlabelled chips", caption, columns, rows))
    shown = {
        name: pool.take(members).chips[:_CHIPS_SHOWN]
        for name, members in zip(names, targets.T, strict=True)
        if members.any()
    }
    advice = "A random few of each class. If many are wrong, label some of them and train again."
    context.exhibits.append(Gallery("Model-labelled chips", advice, shown))
    return ModelLabelled([block[kept] for block in values], targets[kept])


SELF_TRAINERS: Family[NoSelfTraining | SelfTraining] = Family(
    "unlabelled",
    {"none": f"{__name__}:NoSelfTraining", "self-training": f"{__name__}:SelfTraining"},
)
