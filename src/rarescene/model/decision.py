"""Turns scores into calibrated probabilities, and probabilities into a class."""

from typing import Literal, Self

import numpy as np

from rarescene.classes import Classes
from rarescene.model.heads import safe_log, softmax
from rarescene.model.outliers import Fences
from rarescene.model.part import Floats, Part
from rarescene.samples import Predictions

_LARGEST_LOG_ODDS = 30.0
_VALUES_AT_ONCE = 2**23  # since a deviation is taken of a copy in 64 bits


def sigmoid(logits: np.ndarray) -> np.ndarray:
    """The logistic function. SciPy has one, but predicting should not wait for its import."""
    return np.exp(-np.logaddexp(0, -logits))


def log_odds(probabilities: np.ndarray) -> np.ndarray:
    """The inverse of `sigmoid`, kept finite."""
    shares = np.clip(probabilities, 0, 1).astype(np.float64)
    return np.clip(safe_log(shares) - safe_log(1 - shares), -_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS)


class Calibration(Part):
    """Maps logits to softmax(sharpness × logits + offset). Sharpness is 1 / temperature. The offset
    holds the only correction of the class prior."""

    sharpness: float
    offset: Floats  # (classes,)

    @classmethod
    def none(cls, class_count: int) -> Self:
        """A plain softmax."""
        return cls(sharpness=1, offset=np.zeros(class_count))

    def __call__(self, logits: np.ndarray) -> np.ndarray:
        return softmax(self.sharpness * logits.astype(np.float64) + self.offset)

    @staticmethod
    def logits(probabilities: np.ndarray) -> np.ndarray:
        """Logits whose softmax gives these probabilities."""
        return safe_log(probabilities)


class LabelCalibration(Part):
    """For several labels per chip: sigmoid(sharpness × logits + offset), label by label."""

    form: Literal["labels"] = "labels"
    sharpness: Floats  # (classes,)
    offset: Floats  # (classes,)

    def __call__(self, logits: np.ndarray) -> np.ndarray:
        return sigmoid(self.sharpness * logits.astype(np.float64) + self.offset)

    @staticmethod
    def logits(probabilities: np.ndarray) -> np.ndarray:
        """Logits whose sigmoid gives these probabilities."""
        return log_odds(probabilities)


AnyCalibration = Calibration | LabelCalibration


def uncalibrated(classes: Classes) -> AnyCalibration:
    """A plain softmax or, for several labels per chip, a plain sigmoid."""
    if classes.several:
        return LabelCalibration(sharpness=np.ones(len(classes)), offset=np.zeros(len(classes)))
    return Calibration.none(len(classes))


class Standardiser(Part):
    """Replaces outliers, and gives each feature mean 0 and deviation 1 over the training
    samples."""

    centre: Floats
    scale: Floats
    fences: Fences | None = None

    @classmethod
    def of(
        cls, features: np.ndarray, targets: np.ndarray | None = None, fenced: bool = True
    ) -> Self:
        """Fit to (n, width) features. One that is constant but for rounding is not rescaled.

        With the `targets` of the first rows, a class of extreme values is told from outliers.
        """
        fences = Fences.of(features, targets) if fenced else None
        features = fences(features) if fences else features
        centre = features.mean(axis=0, dtype=np.float64)
        parts = np.array_split(features, features.size // _VALUES_AT_ONCE + 1, axis=1)
        deviation = np.concatenate([part.std(axis=0, dtype=np.float64) for part in parts])
        varies = deviation > 1e-5 * np.abs(centre) + 1e-12
        return cls(centre=centre, scale=np.where(varies, deviation, 1), fences=fences)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        standard = (self.fences(features) if self.fences else features) - self.centre
        standard /= self.scale
        return standard


class Rule(Part):
    """Chooses the class of the highest expected utility. Favour for rare classes and thresholds
    are a diagonal matrix; costs are a full, negated one."""

    utility: Floats  # (true class, chosen class)

    def __call__(self, probabilities: np.ndarray) -> np.ndarray:
        return (probabilities @ self.utility).argmax(axis=1)

    def predictions(self, probabilities: np.ndarray, novelty: np.ndarray) -> Predictions:
        return Predictions(probabilities, self(probabilities), novelty)


class Thresholds(Part):
    """Decision rule for several labels per chip: a label is present if its probability reaches its
    threshold."""

    thresholds: Floats  # (classes,)

    def predictions(self, probabilities: np.ndarray, novelty: np.ndarray) -> Predictions:
        present = probabilities >= self.thresholds
        return Predictions(probabilities, probabilities.argmax(axis=1), novelty, present)
