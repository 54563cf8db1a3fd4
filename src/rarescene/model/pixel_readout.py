"""A model of one linear head, as a single product and softmax on planes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from rarescene.model.decision import Calibration, Rule, Thresholds
from rarescene.model.heads import Dense
from rarescene.model.members import Average, Combiner, Member, SubModel
from rarescene.model.planes import matmul, sum_of_planes

_LEAST_LOGIT = -80  # its exponential is still a normal float32, and smaller ones are slow


@dataclass(frozen=True, eq=False)
class PixelReadout:
    """Standardising, the head and both calibrations are linear up to the softmax, so they fold
    into one set of weights."""

    weights: np.ndarray  # (classes − 1, width) less the first class's, which a softmax allows
    biases: np.ndarray  # (classes, 1, 1)
    utility: np.ndarray  # (chosen class, true class)

    @classmethod
    def of(
        cls,
        members: Sequence[Member | SubModel],
        combiner: Combiner,
        rule: Rule | Thresholds,
        encoder_count: int,
    ) -> Self | None:
        """The readout of a model, or None if the model is of another kind."""
        member = members[0]
        if len(members) > 1 or not isinstance(member, Member) or not member.is_linear:
            return None
        if not isinstance(combiner, Average) or not isinstance(rule, Rule):
            return None
        if member.inputs.encoders != tuple(range(encoder_count)):
            return None
        head, standardiser = member.head, member.inputs.standardiser
        assert isinstance(head, Dense)
        weights = member.inputs.on_all_features(head.weights[0])
        biases = head.biases[0] - weights @ standardiser.centre
        for calibration in (member.calibration, combiner.calibration):
            assert isinstance(calibration, Calibration)
            weights = calibration.sharpness * weights
            biases = calibration.sharpness * biases + calibration.offset
        biases = biases.astype(np.float32)[:, None, None]
        return cls((weights[1:] - weights[0]).astype(np.float32), biases, rule.utility.T.copy())

    def __call__(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The planes of probabilities and the plane of labels, for planes of the weights times the
        features."""
        scores = np.concatenate([np.zeros_like(scores[:1]), scores])
        scores += self.biases
        scores -= scores.max(axis=0)
        probabilities = np.exp(np.maximum(scores, _LEAST_LOGIT, out=scores), out=scores)
        probabilities /= sum_of_planes(probabilities)
        gains = matmul(self.utility, probabilities)
        # `argmax` would first move the classes side by side in memory. The first of a tie wins.
        count = len(gains)
        ranks = np.arange(count, 0, -1, dtype=np.min_scalar_type(count))[:, None, None]
        return probabilities, count - ((gains == gains.max(axis=0)) * ranks).max(axis=0)
