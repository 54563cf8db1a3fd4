"""How sure a small network must be to settle a chip, from held-out samples."""

import numpy as np

from rarescene.decide.opinions import Opinions
from rarescene.model.decision import Rule
from rarescene.model.members import Average, Ballot, Cascade

# The doubt allowed on a settled chip, as a multiple of the full model's balanced error. A few
# held-out samples cannot show that more is safe for a rare class.
_DOUBT_PER_ERROR = 1.5
_MOST_DOUBT = 0.1
_TIGHTENING = (1, 0.5, 0.2, 0.05)
_MOST_LOST_PER_CLASS = 0.01  # of one class's recall, to the chips that are settled as any one class


def fit_cascade(
    opinions: Opinions, full: Average | Ballot, rule: Rule, sureness: float | None
) -> Cascade:
    """The last of the opinions is the small network's, and `full` combines the others.

    Without a given `sureness`, each class gets the least at which the chips settled as that class
    cost the held-out samples next to no balanced accuracy. There, one sample of a class of five
    weighs as much as a hundred of a class of five hundred.
    """
    *others, small = opinions.probabilities
    labels, count = opinions.labels, len(opinions.prior)
    alone, _ = opinions.of([len(others)]).average(np.ones(1))
    evening = np.divide(1, opinions.expected, out=np.zeros(count), where=opinions.expected > 0)

    def with_bars(bars: np.ndarray) -> Cascade:
        return Cascade(small=alone, full=full, rule=rule, evening=evening, bars=bars)

    bars = np.full(count, sureness or Cascade.NEVER)
    if sureness or not len(labels):
        return with_bars(bars)

    sizes = np.bincount(labels, minlength=count)
    chosen, right = rule(alone([small])), rule(full(others)) == labels
    lost = (right.astype(float) - (chosen == labels)) / sizes[labels]
    # Five right of five is not certainty: a sample more, half wrong, is shared among the classes.
    error = (~right / sizes[labels]).sum() / np.count_nonzero(sizes) + 0.5 / len(labels)
    for share in reversed(_TIGHTENING):
        bar = 1 - share * min(_DOUBT_PER_ERROR * error, _MOST_DOUBT)
        settled = with_bars(np.full(count, bar)).settles(small)
        harmless = np.bincount(chosen[settled], lost[settled], count) <= _MOST_LOST_PER_CLASS
        # Of a class without held-out samples, nothing shows that the small network knows it.
        bars[harmless & (sizes > 0)] = bar
    return with_bars(bars)
