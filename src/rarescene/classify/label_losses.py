"""The losses for several labels per chip: each label against its absence, as two classes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rarescene.classes import Classes
from rarescene.model.decision import sigmoid
from rarescene.samples import Features
from rarescene.training.losses import Loss

_SIDES = Classes.numbered(["absent", "present"])


@dataclass(frozen=True, eq=False)
class LabelObjective:
    """An `Objective` per label, on the one logit by which presence leads absence."""

    weights: np.ndarray  # (2, labels): where the label is absent, and where it is present
    margins: np.ndarray  # (2, labels), added to the logit in training only
    focus: float
    # (labels,) the share of chips with the label that the logits assume. It is 0 or 1 for a label
    # that no chip has, or that all have, about which nothing is learnt.
    mix: np.ndarray

    @classmethod
    def of(cls, loss: Loss, features: Features) -> Self:
        """The loss, weighing the chips that have a label against those that lack it."""
        sides = np.column_stack([len(features) - features.counts, features.counts])
        each = [loss.objective(counts, _SIDES) for counts in sides]
        return cls(
            weights=np.column_stack([one.weights for one in each]) * sides.all(axis=1),
            margins=np.column_stack([one.margins[:, 1] - one.margins[:, 0] for one in each]),
            focus=each[0].focus,
            mix=np.array([one.mix[1] for one in each]),
        )

    def loss_and_slope(self, logits: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
        """The sum over samples and labels, and its derivative by the logits."""
        signs = np.where(targets, 1.0, -1.0)
        lead = signs * (logits + np.where(targets, self.margins[1], self.margins[0]))
        log_hit, miss = -np.logaddexp(0, -lead), sigmoid(-lead)
        weights = np.where(targets, self.weights[1], self.weights[0]) * miss**self.focus
        slope = signs * weights * (self.focus * (1 - miss) * log_hit - miss)
        return float(-(weights * log_hit).sum()), slope
