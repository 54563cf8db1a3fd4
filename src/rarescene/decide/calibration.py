"""Calibrating heads on held-out scores, and correcting their prior once.

A head's scores, less the log of the mix it declares, are evidence: log-likelihoods that assume no
class mix. Probabilities are softmax(sharpness × evidence + prior_weight × log prior). Two numbers
are all that is fitted, since a class of five samples cannot support any of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rarescene.decide.choice import CalibratedCandidate, calibrate_and_choose
from rarescene.linalg import single_threaded
from rarescene.model.decision import Calibration
from rarescene.model.heads import ABSENT, safe_log, softmax

# Deviations of Gaussian priors around "no change", which decide when held-out samples are few.
_LOG_SHARPNESS_SPREAD = 1.5
_TRUST_SPREAD = 0.25
_LOG_SHARPNESS_BOUNDS = (-9.0, 5.0)
_MOST_FOR_TEMPERING = 30_000  # samples, which is plenty for two numbers


def evidence_of(scores: np.ndarray, mix: np.ndarray) -> np.ndarray:
    """Scores less the log of `mix`, as (n, classes). Classes that the head never saw get −inf."""
    return np.where(mix > 0, scores.astype(np.float64) - safe_log(mix), -np.inf)


@dataclass(frozen=True)
class Tempering:
    """Temperature scaling with a weight on the log prior. `sharpness` is 1 / temperature."""

    sharpness: float = 1.0
    prior_weight: float = 1.0

    def probabilities(self, evidence: np.ndarray, prior: np.ndarray) -> np.ndarray:
        return softmax(self.sharpness * evidence + self.prior_weight * safe_log(prior))

    def calibration(self, mix: np.ndarray, prior: np.ndarray) -> Calibration:
        """The stored form of this calibration, for the scores of a head that declares `mix`."""
        offset = self.prior_weight * safe_log(prior) - self.sharpness * safe_log(mix)
        return Calibration(sharpness=self.sharpness, offset=np.where(mix > 0, offset, ABSENT))


@single_threaded()
def fit_tempering(evidence: np.ndarray, labels: np.ndarray, prior: np.ndarray) -> Tempering:
    """Fit the most probable sharpness and prior_weight to held-out evidence."""
    from scipy.optimize import minimize

    step = len(labels) // _MOST_FOR_TEMPERING + 1
    evidence, labels = evidence[::step], labels[::step]
    rows = np.arange(len(labels))
    finite = np.where(np.isfinite(evidence), evidence, 0)
    log_prior = safe_log(prior)
    spreads = np.array([_LOG_SHARPNESS_SPREAD, _TRUST_SPREAD])

    def loss_and_gradient_at(change: np.ndarray) -> tuple[float, np.ndarray]:
        sharpness = np.exp(change[0])
        logits = sharpness * evidence + (1 + change[1]) * log_prior
        logits -= logits.max(axis=1, keepdims=True)
        logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
        error = np.exp(logits)
        error[rows, labels] -= 1
        value = -logits[rows, labels].sum() + ((change / spreads) ** 2).sum() / 2
        gradient = np.array([sharpness * (error * finite).sum(), (error * log_prior).sum()])
        return value, gradient + change / spreads**2

    bounds = [_LOG_SHARPNESS_BOUNDS, (-0.9, 1.0)]
    change = minimize(loss_and_gradient_at, [0, 0], jac=True, method="L-BFGS-B", bounds=bounds).x
    return Tempering(float(np.exp(change[0])), float(1 + change[1]))


def balanced_loss(probabilities: np.ndarray, labels: np.ndarray, prior: np.ndarray) -> float:
    """The Brier score, restated for equally common classes.

    Smoother than balanced accuracy, and unlike the log loss not ruled by one wrong label in a rare
    class.
    """
    balanced = probabilities / np.maximum(prior, 1e-12)
    balanced /= balanced.sum(axis=1, keepdims=True)
    balanced[np.arange(len(labels)), labels] -= 1
    counts = np.bincount(labels, minlength=1)
    return float(((balanced**2).sum(axis=1) / counts[labels]).sum() / max((counts > 0).sum(), 1))


def choose_candidate(
    evidence: Sequence[np.ndarray], labels: np.ndarray, prior: np.ndarray
) -> CalibratedCandidate[Tempering]:
    """Calibrate each candidate's evidence, and return the one of least balanced loss."""
    return calibrate_and_choose(
        evidence,
        prior,
        lambda candidate: fit_tempering(candidate, labels, prior),
        lambda held_out: balanced_loss(held_out, labels, prior),
    )
