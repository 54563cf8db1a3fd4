import tracemalloc

import numpy as np

from rarescene.encode.store import FeatureStore
from rarescene.samples import Chip, Samples, one_hot
from tests.mapping.networks import mean_colour
from tests.synthetic import make_samples

SOME = make_samples((2, 2))


class Flat:
    """Chip `index` has that value, modulo 256, and exists only while it is read."""

    def read(self, indices):
        return np.ones((1, 3, 32, 32), "float32") * (np.array(indices) % 256)[:, None, None, None]


def test_memory_grows_with_the_features_and_not_with_the_pixels():
    peaks, source = [], Flat()
    for count in (500, 5000):
        chips = tuple(Chip(source, index, str(index)) for index in range(count))
        targets = one_hot(np.arange(count) % 2, 2)
        samples = Samples(chips, targets, SOME.classes, SOME.imagery, np.arange(count))
        tracemalloc.start()
        features = FeatureStore().branch(to_disk=False).features(mean_colour(32), samples)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        np.testing.assert_allclose(features[:, 0], np.arange(count) % 256, atol=1e-2)
    assert peaks[1] - peaks[0] < 0.25 * 4500 * 3 * 32 * 32 * 4
