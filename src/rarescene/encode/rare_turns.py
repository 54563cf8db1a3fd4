"""Steadier features for the training chips of rare classes.

A network's features change when a chip is turned. Over hundreds of chips that averages out, but a
head takes the directions of five chips for a trait of their class. Common classes are left as they
are, since they show the head how much turning changes the features of the chips it will classify.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rarescene.encode import EncodeMethod
from rarescene.encode.backbone import Backbone
from rarescene.encode.store import FeatureStore
from rarescene.model.model import Encoder
from rarescene.model.views import TURNS
from rarescene.samples import Samples

_FEWEST_OF_A_COMMON_CLASS = 25


@dataclass(frozen=True, eq=False)
class RareTurns:
    """The training samples of rare classes, and the encoder that averages over their turns."""

    encoder: Encoder
    rows: np.ndarray

    @classmethod
    def of(cls, method: EncodeMethod, encoder: Encoder, samples: Samples) -> Self | None:
        """None if no class is rare, or if `method`, which made `encoder`, turns them no further."""
        if not isinstance(method, Backbone) or method.rare_turns <= method.turns:
            return None
        is_rare = samples.targets[:, samples.counts < _FEWEST_OF_A_COMMON_CLASS].any(axis=1)
        if not is_rare.any():
            return None
        turning = encoder.model_copy(update={"views": TURNS[1 : method.rare_turns]})
        return cls(turning, np.flatnonzero(is_rare))


def training_features(
    method: EncodeMethod, encoder: Encoder, samples: Samples, store: FeatureStore
) -> np.ndarray:
    """The (samples, width) features to fit heads on, from the encoder that `method` made. Those of
    rare classes are averaged over a backbone's `rare_turns`."""
    features = store.features(encoder, samples)
    if turns := RareTurns.of(method, encoder, samples):
        features[turns.rows] = store.features(turns.encoder, samples.take(turns.rows))
    return features
