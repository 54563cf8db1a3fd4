"""Steadier features for the training chips of rare classes.

A network's features change when a chip is turned. Over hundreds of chips that averages out, but a
head takes the directions of five chips for a trait of their class. Common classes are left as they
are, since they show the head how much turning changes the features of the chips it will classify.
"""

import numpy as np

from rarescene.encode import EncodeMethod
from rarescene.encode.backbone import Backbone
from rarescene.encode.store import FeatureStore
from rarescene.model.model import Encoder
from rarescene.model.views import TURNS
from rarescene.samples import Samples

_FEWEST_OF_A_COMMON_CLASS = 25


def training_features(
    method: EncodeMethod, encoder: Encoder, samples: Samples, store: FeatureStore
) -> np.ndarray:
    """The (samples, width) features to fit heads on, from the encoder that `method` made. Those of
    rare classes are averaged over a backbone's `rare_turns`."""
    features = store.features(encoder, samples)
    if not isinstance(method, Backbone) or method.rare_turns <= method.turns:
        return features
    is_rare = samples.targets[:, samples.counts < _FEWEST_OF_A_COMMON_CLASS].any(axis=1)
    if is_rare.any():
        turning = encoder.model_copy(update={"views": TURNS[1 : method.rare_turns]})
        features[is_rare] = store.features(turning, samples.take(np.flatnonzero(is_rare)))
    return features
