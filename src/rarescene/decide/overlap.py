"""The decision rule for sharp maps: a high mean intersection over union (IoU).

A rare class's IoU rises with every pixel whose odds of being that class exceed the IoU, so its
probability is divided by its IoU. The nearer a class comes to the largest in size, the less of that
favour it gets. IoU depends on the rule in turn, so the two are found together. It is counted from
the held-out probabilities, which vary less than the few labels of a rare class would.
"""

import numpy as np

from rarescene.decide import Decider, Decision, HeldOut

_ROUNDS = 8
_PRIOR_SAMPLES, _PRIOR_IOU = 3, 1 / 3  # what a class is taken for until its samples say more


class BestOverlap(Decider):
    """Favours each rare class as far as that raises its intersection over union with the truth."""

    def decide(self, held_out: HeldOut) -> Decision:
        probabilities, prior = held_out.probabilities, held_out.prior
        count = len(prior)
        expected = probabilities * held_out.weights[:, None]
        sizes = np.bincount(held_out.labels, minlength=count)
        assumed = _PRIOR_SAMPLES * prior / np.maximum(sizes, _PRIOR_SAMPLES)
        factors = np.ones(count)
        for _ in range(_ROUNDS):
            chosen = (probabilities * factors).argmax(axis=1)[:, None] == np.arange(count)
            intersection = (expected * chosen).sum(axis=0)
            union = held_out.weights @ chosen + expected.sum(axis=0) - intersection + assumed
            iou = (intersection + _PRIOR_IOU * assumed) / np.maximum(union, 1e-300)
            factors = (prior > 0) / np.maximum(iou + (1 - iou) * union / union.max(), 1e-6)
        return Decision(np.diag(factors), {})
