"""Steadier features for the training chips of rare classes.

A network's features change when a chip is turned. Over hundreds of chips that averages out, but a
head takes the directions of five chips for a trait of their class. Common classes are left as they
are, since they show the head how much turning changes the features of the chips it will classify.
"""

import numpy as np

from rarescene.encode import Encoding
from rarescene.encode.store import FeatureStore
from rarescene.samples import Samples

_FEWEST_OF_A_COMMON_CLASS = 25


def rare_rows(samples: Samples) -> np.ndarray:
    """The rows of the samples that belong to a rare class."""
    is_rare = samples.counts < _FEWEST_OF_A_COMMON_CLASS
    return np.flatnonzero(samples.targets[:, is_rare].any(axis=1))


def training_features(encoding: Encoding, samples: Samples, store: FeatureStore) -> np.ndarray:
    """The (samples, width) features to fit heads on. Those of rare classes are averaged over a
    backbone's `rare_turns`."""
    features = store.features(encoding.encoder, samples)
    if encoding.for_rare and len(rows := rare_rows(samples)):
        features[rows] = store.features(encoding.for_rare, samples.take(rows))
    return features
