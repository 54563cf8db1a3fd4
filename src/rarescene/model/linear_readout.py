"""The scores of linear heads, straight from the temporal encoder's bytes.

Standardising and each head are linear, so one product of bytes does them all. A map then never
holds the features as floats, which would take most of its time.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from rarescene.model.byte_products import LARGEST, ZERO, product, to_bytes
from rarescene.model.heads import Dense
from rarescene.model.members import Member, SubModel

_FINE = 2 * LARGEST  # a second byte holds what rounding took from each weight, times this


@dataclass(frozen=True, eq=False)
class LinearReadout:
    """All members' scores as linear functions of the features. Weights have about 16 bits."""

    weights: np.ndarray  # (2 × members × classes, width) bytes: the coarse, and then the fine
    units: np.ndarray  # (members, classes, 1) the weight that a fine 1 stands for
    biases: np.ndarray  # (members, classes, 1)

    @classmethod
    def of(cls, members: Sequence[Member | SubModel]) -> Self | None:
        """The readout of the members of a model with one encoder, or None unless all are linear."""
        layers = []
        for member in members:
            if not isinstance(member, Member) or not member.is_linear:
                return None
            assert isinstance(member.head, Dense)
            layers.append(_layer_of_bytes(member, member.head))
        levels, units, biases = (np.stack(each) for each in zip(*layers, strict=True))
        coarse = np.rint(levels / _FINE)
        weights = to_bytes(np.stack([coarse, levels - coarse * _FINE]))
        return cls(weights.reshape(-1, levels.shape[2]), units, biases)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """The (members, classes, cells) scores of (width, cells) bytes."""
        coarse, fine = product(self.weights, features).reshape(2, *self.units.shape[:2], -1)
        scores = coarse * float(_FINE)
        scores += fine
        scores *= self.units
        return np.add(scores, self.biases, out=scores)


def _layer_of_bytes(member: Member, head: Dense) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A member's weights for the features less ZERO, as (classes, width) whole numbers, with their
    (classes, 1) units and biases."""
    standardiser = member.inputs.standardiser
    weights = member.inputs.on_all_features(head.weights[0])
    units = np.maximum(np.abs(weights).max(axis=1, keepdims=True), 1e-30) / (LARGEST * _FINE)
    levels = np.rint(weights / units)
    biases = head.biases[0] - (levels * units) @ (standardiser.centre - np.float64(ZERO))
    return levels, units, biases[:, None]
