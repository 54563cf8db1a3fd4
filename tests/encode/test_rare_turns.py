"""Turned chips steady the training features of rare classes, and of no others."""

import numpy as np

from rarescene.encode.backbone import Backbone
from rarescene.encode.rare_turns import training_features
from rarescene.encode.store import FeatureStore
from rarescene.method import Context
from tests.fits import pixels_of
from tests.synthetic import make_samples


def test_a_rare_chip_is_averaged_with_its_transpose_for_training_only():
    samples, store = make_samples((25, 3), size=64), FeatureStore()
    method = Backbone(backbone="test_resnet", weights="untrained", rare_turns=2)
    (method,) = method.resolve(samples.imagery)
    encoding = method.fit(samples, None, Context(0))
    network, chips = encoding.encoder, pixels_of(samples)
    plain, transposed = (network.encode(each, samples.imagery) for each in (chips, chips.mT))
    expected = np.where(samples.labels[:, None] == 1, (plain + transposed) / 2, plain)
    assert np.abs(expected - plain).max() > 1e-3

    found = training_features(encoding, samples, store)
    np.testing.assert_allclose(found, expected, atol=1e-5)
    np.testing.assert_allclose(store.features(network, samples), plain, atol=1e-5)
