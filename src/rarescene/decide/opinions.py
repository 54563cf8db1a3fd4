"""The members' probabilities on held-out samples, for one label per chip or for several."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rarescene.classes import Classes
from rarescene.decide.calibration import Tempering, balanced_loss, evidence_of, fit_tempering
from rarescene.decide.held_out import HeldOut, HeldOutLabels
from rarescene.decide.multilabel_calibration import fit_label_tempering, label_evidence, label_loss
from rarescene.model.decision import Calibration, LabelCalibration, log_odds
from rarescene.model.heads import safe_log, softmax
from rarescene.model.members import Average

_SMALLEST_FACTOR = 1e-36  # still above 0 in 32 bits


@dataclass(frozen=True, eq=False)
class Opinions:
    """Each member's calibrated probabilities on held-out samples that have one label each."""

    probabilities: Sequence[np.ndarray]  # by member: (n, classes), calibrated
    offsets: np.ndarray  # (members, classes) of those calibrations
    labels: np.ndarray  # (n,)
    prior: np.ndarray  # (classes,) the labels' class mix
    expected: np.ndarray  # (classes,) the mix that fused probabilities are to hold for

    def of(self, members: Sequence[int]) -> Self:
        """The same probabilities, for these members only."""
        probabilities = [self.probabilities[member] for member in members]
        return replace(self, probabilities=probabilities, offsets=self.offsets[list(members)])

    def calibration(self, tempering: Tempering, mix: np.ndarray) -> Calibration:
        """The calibration of fused scores that assume `mix`. It also converts from the prior to the
        expected mix."""
        plain = tempering.calibration(mix, self.prior)
        shift = np.where(self.prior > 0, safe_log(self.expected) - safe_log(self.prior), 0)
        return Calibration(sharpness=plain.sharpness, offset=plain.offset + shift)

    def undo(self, offset: np.ndarray) -> np.ndarray:
        """The (classes,) factors on probabilities that cancel a calibration's offset."""
        factors = softmax(np.where(self.prior > 0, -offset.astype(np.float64), -np.inf))
        return np.maximum(factors, _SMALLEST_FACTOR) * (self.prior > 0)

    def loss(self, probabilities: np.ndarray) -> float:
        """The balanced Brier score of fused probabilities on these samples."""
        return balanced_loss(probabilities, self.labels, self.prior)

    def average(self, weights: np.ndarray) -> tuple[Average, np.ndarray]:
        """Fit a calibrated mean of the members. Returns it with its `HeldOut.as_trained`."""
        prior, tempering = self.prior, Tempering()
        if len(weights) > 1:
            mean = np.average(self.probabilities, axis=0, weights=weights)
            tempering = fit_tempering(evidence_of(safe_log(mean), prior), self.labels, prior)
        calibration = self.calibration(tempering, prior)
        offset = calibration.sharpness * (weights @ self.offsets) + calibration.offset
        return Average(weights=weights, calibration=calibration), self.undo(offset)

    def held_out(self, fused: np.ndarray, classes: Classes, as_trained: np.ndarray) -> HeldOut:
        """The fused probabilities, in the form that a decision rule is fitted to."""
        return HeldOut(fused, self.labels, classes, self.expected, as_trained)


@dataclass(frozen=True, eq=False)
class LabelOpinions:
    """Like `Opinions`, with the same methods, for chips that have any number of labels."""

    probabilities: Sequence[np.ndarray]  # by member: (n, classes), calibrated
    targets: np.ndarray  # (n, classes)
    expected: np.ndarray  # (classes,) the share of chips that have each label

    def of(self, members: Sequence[int]) -> Self:
        return replace(self, probabilities=[self.probabilities[member] for member in members])

    def loss(self, probabilities: np.ndarray) -> float:
        return label_loss(probabilities, self.targets)

    def average(self, weights: np.ndarray) -> tuple[Average, np.ndarray]:
        prior, unchanged = self.expected, np.ones(len(self.expected))
        calibration = LabelCalibration(sharpness=unchanged, offset=np.zeros(len(prior)))
        if len(weights) > 1:
            mean = np.average(self.probabilities, axis=0, weights=weights)
            evidence = label_evidence(log_odds(mean), prior)
            tempering = fit_label_tempering(evidence, self.targets, prior)
            calibration = tempering.calibration(prior, prior)
        return Average(weights=weights, calibration=calibration), unchanged

    def held_out(
        self, fused: np.ndarray, classes: Classes, as_trained: np.ndarray
    ) -> HeldOutLabels:
        return HeldOutLabels(fused, self.targets, classes, self.expected)


AnyOpinions = Opinions | LabelOpinions
