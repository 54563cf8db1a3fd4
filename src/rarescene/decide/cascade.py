"""Fits a cascade's confidence thresholds, above which the small network alone classifies a chip."""

import numpy as np

from rarescene.decide.opinions import Opinions
from rarescene.model.decision import Rule
from rarescene.model.members import Average, Cascade, Voting

# The largest 1 − confidence at which the small network may answer, as a multiple of the full
# model's balanced error. A few held-out samples cannot show that more is safe for a rare class.
TOLERANCE = 1.5
_MOST_ERROR = 1 / 16  # a larger error lowers the thresholds no further
_TIGHTENING = (1, 0.5, 0.2, 0.05)
_MOST_LOST_PER_CLASS = 0.01  # in recall, through the small network's answers of any one class


def fit_cascade(
    opinions: Opinions,
    full: Average | Voting,
    rule: Rule,
    sureness: float | None,
    tolerance: float = TOLERANCE,
) -> Cascade:
    """Fit the thresholds. The last of `opinions` is the small network's, and `full` combines the
    others.

    Without a given `sureness`, each class gets the lowest threshold at which the small network's
    answers of that class cost the held-out samples next to no balanced accuracy. There, one sample
    of a class of five weighs as much as a hundred of a class of five hundred.
    """
    *others, small = opinions.probabilities
    labels, count = opinions.labels, len(opinions.prior)
    alone, _ = opinions.of([len(others)]).average(np.ones(1))
    balancing = np.divide(1, opinions.expected, out=np.zeros(count), where=opinions.expected > 0)

    def with_thresholds(thresholds: np.ndarray) -> Cascade:
        return Cascade(small=alone, full=full, rule=rule, evening=balancing, bars=thresholds)

    thresholds = np.full(count, sureness or Cascade.NEVER)
    if sureness or not len(labels):
        return with_thresholds(thresholds)

    sizes = np.bincount(labels, minlength=count)
    chosen, right = rule(alone([small])), rule(full(others)) == labels
    lost = (right.astype(float) - (chosen == labels)) / sizes[labels]
    # Five right of five is not certainty: a sample more, half wrong, is shared among the classes.
    error = (~right / sizes[labels]).sum() / np.count_nonzero(sizes) + 0.5 / len(labels)
    for share in reversed(_TIGHTENING):
        threshold = 1 - share * tolerance * min(error, _MOST_ERROR)
        confident = with_thresholds(np.full(count, threshold)).settles(small)
        harmless = np.bincount(chosen[confident], lost[confident], count) <= _MOST_LOST_PER_CLASS
        # Of a class without held-out samples, nothing shows that the small network knows it.
        thresholds[harmless & (sizes > 0)] = threshold
    return with_thresholds(thresholds)
