"""Frozen networks on a GPU, against the CPU."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from rarescene.encode.backbone import Backbone
from rarescene.method import Context
from tests.model.test_gpu import error_of
from tests.synthetic import make_samples

SAMPLES = make_samples((200, 100), size=48, jitter=30)
IMAGERY, CHIPS = SAMPLES.imagery, SAMPLES.read(range(300))
BACKBONES = ["convnext_atto", "resnet18", "test_vit"]


def untrained(backbone):
    (method,) = Backbone(backbone=backbone, weights="untrained", size=64).resolve(IMAGERY)
    return method.fit(SAMPLES, None, Context(0)).encoder


@pytest.mark.parametrize("backbone", BACKBONES)
def test_features_are_those_of_the_cpu(backbone, use):
    network, holed = untrained(backbone), CHIPS[:16].copy()
    holed[0, :, :9] = np.nan
    inputs = [holed, CHIPS[:16].astype(np.uint8), CHIPS[:16].astype(np.uint16)]
    found = [network.encode(chips, IMAGERY) for chips in inputs]
    use("cpu")
    for chips, features in zip(inputs, found, strict=True):
        assert 0 < error_of(features, network.encode(chips, IMAGERY)) < 5e-3


@pytest.mark.parametrize("backbone", BACKBONES)
def test_a_chip_s_features_do_not_depend_on_its_batch(backbone):
    network = untrained(backbone)
    expected = network.encode(CHIPS, IMAGERY)
    for part in (slice(0, 1), slice(3, 10), slice(7, 71), slice(100, 300)):
        np.testing.assert_array_equal(network.encode(CHIPS[part], IMAGERY), expected[part])


def test_threads_get_their_own_features():
    network = untrained("resnet18")
    batches = [np.roll(CHIPS, shift, axis=0) for shift in range(24)]
    expected = [network.encode(chips, IMAGERY) for chips in batches]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda chips: network.encode(chips, IMAGERY), batches))
    np.testing.assert_array_equal(found, expected)


def test_batches_shrink_when_memory_runs_out(memory_for):
    network = untrained("resnet18")
    expected, before = network.encode(CHIPS, IMAGERY), network._gpu.batch_size
    memory_for(2**25)
    found = network.encode(CHIPS, IMAGERY)
    assert network._gpu.batch_size < before and error_of(found, expected) < 5e-3
