"""The default decision rule: favour rare classes as far as held-out samples show it is worth it."""

from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from rarescene.decide import Decider, Decision, HeldOut, HeldOutLabels
from rarescene.model.decision import log_odds, sigmoid

_FAVOURS = np.linspace(0, 1, 21)
_UNTUNED_FAVOUR = 0.5
# One rare sample that changes sides makes a step in the scores, so near favours are averaged.
_SMOOTHING = 0.1
# Every point of overall accuracy given up is a hundredth of the map given to a wrong, rare class.
_MOST_ACCURACY_LOST = 0.03


class FavourRare(Decider):
    """Divides probabilities by the prior to a power: 0 is most often right, 1 finds most rare."""

    several_labels: ClassVar[bool] = True

    favour_rare: Annotated[float, Field(ge=0, le=1)] | Literal["auto"] = "auto"

    def decide(self, held_out: HeldOut) -> Decision:
        if self.favour_rare != "auto":
            return Decision(np.diag(_factors(held_out.prior, self.favour_rare)), {})
        favour = _best_favour(held_out) if len(held_out.labels) else _UNTUNED_FAVOUR
        return Decision(np.diag(_factors(held_out.prior, favour)), {"favour_rare": favour})

    def thresholds(self, held_out: HeldOutLabels) -> np.ndarray:
        """Thresholds from one half down to a rare label's prior, as `favour_rare` goes from 0 to 1.

        The default is half of the label's best F1. That threshold gives that F1 if probabilities
        are calibrated ("Optimal Thresholding of Classifiers to Maximize F1 Measure"), and is
        steadier than a curve's peak.
        """
        favour = _UNTUNED_FAVOUR if self.favour_rare == "auto" else self.favour_rare
        rarity = np.where(held_out.prior > 0, np.minimum(log_odds(held_out.prior), 0), 0)
        thresholds = sigmoid(favour * rarity)
        for index in held_out.varying_labels() if self.favour_rare == "auto" else ():
            _, true_positives, false_positives = held_out.cumulative_counts(index)
            thresholds[index] = (
                true_positives / (true_positives[-1] + true_positives + false_positives)
            ).max()
        return thresholds


class DefaultDecider(FavourRare):
    """favour-rare, or best-overlap for the pixels of fine imagery unless you set a favour."""

    several_labels: ClassVar[bool] = True


def _factors(prior: np.ndarray, favour: float) -> np.ndarray:
    return np.power(prior, -favour, out=np.zeros_like(prior), where=prior > 0)


def _best_favour(held_out: HeldOut) -> float:
    """Of the favours that cost little overall accuracy, the strongest whose mean of balanced
    accuracy and macro F1 is within a standard error of the best."""
    mixing = np.exp(-(((_FAVOURS[:, None] - _FAVOURS) / _SMOOTHING) ** 2) / 2)
    mixing /= mixing.sum(axis=1, keepdims=True)
    accuracy, merit, error = (mixing @ [_scores(held_out, favour) for favour in _FAVOURS]).T
    merit[accuracy < accuracy.max() - _MOST_ACCURACY_LOST] = -np.inf
    best = merit.argmax()
    return round(float(_FAVOURS[merit >= merit[best] - error[best]].max()), 2)


def _scores(held_out: HeldOut, favour: float) -> tuple[float, float, float]:
    """Overall accuracy, the mean of balanced accuracy and macro F1, and that mean's error."""
    labels, weights, count = held_out.labels, held_out.weights, len(held_out.classes)
    chosen = (held_out.probabilities * _factors(held_out.prior, favour)).argmax(axis=1)
    sizes = np.bincount(labels, minlength=count)
    seen = sizes > 0
    true = np.bincount(labels, weights, count)[seen]
    predicted = np.bincount(chosen, weights, count)[seen]
    true_positives = np.bincount(chosen, weights * (chosen == labels), count)[seen]
    recall, f1, sizes = true_positives / true, 2 * true_positives / (true + predicted), sizes[seen]
    cautious = (recall * sizes + 1) / (sizes + 2)  # five right of five is not certainty
    error = np.sqrt((cautious * (1 - cautious) / sizes).sum()) / len(sizes)
    return true_positives.sum() / true.sum(), (recall + f1).mean() / 2, error
