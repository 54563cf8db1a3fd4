"""The code that runs on a GPU, on PyTorch's CPU device."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from rarescene.encode.backbone import Backbone
from rarescene.errors import RaresceneError
from rarescene.method import Context
from rarescene.model import gpu
from rarescene.model.gpu import DeviceEncoder
from rarescene.model.gpu_settings import gpu_in_use
from tests.synthetic import make_samples

SAMPLES = make_samples((3, 2))
IMAGERY = SAMPLES.imagery
CHIPS = SAMPLES.read(range(5)).round().clip(0, 255)


@pytest.fixture(scope="module")
def network():
    (method,) = Backbone(backbone="test_resnet", weights="untrained").resolve(IMAGERY)
    return method.fit(SAMPLES, None, Context(0)).encoder


@pytest.fixture
def encoder(network):
    return on_the_cpu_device(network)


def on_the_cpu_device(network):
    return DeviceEncoder(network.graph, network.architecture, network.bands, network.size, "cpu")


def error_of(found, expected):
    return np.max(np.linalg.norm(found - expected, axis=1) / np.linalg.norm(expected, axis=1))


def test_bytes_reach_the_device_and_give_the_features_of_the_cpu(network, encoder):
    stored = CHIPS.astype(np.uint8)
    assert encoder.half and encoder._select(stored, IMAGERY).dtype == np.uint8
    expected = network.encode(CHIPS, IMAGERY)
    assert 0 < error_of(encoder([stored[:2], stored[2:]], IMAGERY), expected) < 5e-3
    encoder.half = False
    assert error_of(encoder([stored[:2], stored[2:]], IMAGERY), expected) < 1e-5


def test_holes_and_glints_are_treated_as_on_the_cpu(network, encoder):
    chips = CHIPS.copy()
    chips[0, :, :9], chips[1], chips[2, :, 5, 5] = np.nan, np.nan, 60_000
    before, encoder.half = chips.copy(), False
    assert error_of(encoder([chips], IMAGERY), network.encode(chips, IMAGERY)) < 1e-5
    np.testing.assert_array_equal(chips, before)


def test_turned_views_of_a_block_are_encoded_as_on_the_cpu(monkeypatch):
    (method,) = Backbone(backbone="test_resnet", weights="untrained", turns=8).resolve(IMAGERY)
    turning = method.fit(SAMPLES, None, Context(0)).encoder
    chips = (CHIPS * np.linspace(0.2, 1, 32)).astype(np.uint8)
    expected = turning.encode(chips.astype(np.float32), IMAGERY)

    on_device = vars(turning)["_gpu"] = on_the_cpu_device(turning)
    on_device.half, on_device.batch_size = False, 2
    vars(turning)["_session"] = None
    monkeypatch.setattr("rarescene.model.network.device", lambda: "cuda")
    found = turning.encode_grid(np.concatenate(chips, axis=2), IMAGERY, 32, np.ones((1, 5), bool))
    assert error_of(found, expected) < 1e-5


def test_a_network_that_half_precision_spoils_runs_in_full(network, monkeypatch):
    monkeypatch.setattr(gpu, "agrees_with_graph", lambda *_: False)
    encoder = on_the_cpu_device(network)
    assert error_of(encoder([CHIPS], IMAGERY), network.encode(CHIPS, IMAGERY)) < 1e-5


def test_only_the_chips_that_overflow_get_full_precision(network, encoder):
    in_half, run = encoder([CHIPS], IMAGERY), encoder._run

    def overflowing(inputs, half):
        features = run(inputs, half)
        features[1] *= np.inf if half else 1
        return features

    encoder._run = overflowing
    found = encoder([CHIPS], IMAGERY)
    assert error_of(found[[1]], network.encode(CHIPS[[1]], IMAGERY)) < 1e-5
    np.testing.assert_array_equal(found[[0, 2, 3, 4]], in_half[[0, 2, 3, 4]])


def test_all_networks_run_on_one_thread_and_one_size_of_batch(network, encoder):
    """cuDNN would otherwise plan again, and an Apple GPU crashes if two threads use it at once."""
    other, seen, together = on_the_cpu_device(network), set(), threading.Barrier(3)
    for each in (encoder, other):
        each.batch_size = 4
        each._module.register_forward_hook(
            lambda _, inputs, __: seen.add((threading.get_ident(), len(inputs[0])))
        )

    def work(each, count):
        together.wait()
        return each([CHIPS[:count]], IMAGERY)

    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(work, [encoder, other, encoder], [5, 3, 1]))
    assert [size for _, size in seen] == [4]
    assert [len(rows) for rows in found] == [5, 3, 1]
    np.testing.assert_array_equal(found[1], found[0][:3])


def test_features_wait_for_other_work_on_the_gpu(encoder):
    with ThreadPoolExecutor(1) as pool:
        with gpu_in_use():
            features = pool.submit(encoder, [CHIPS], IMAGERY)
            with pytest.raises(TimeoutError):
                features.result(timeout=0.5)
        assert len(features.result()) == len(CHIPS)


def test_features_are_computed_without_tf32(encoder):
    seen = []
    encoder._module.register_forward_hook(lambda *_: seen.append(torch.backends.cudnn.allow_tf32))
    encoder([CHIPS], IMAGERY)
    assert seen == [False] and torch.backends.cudnn.allow_tf32


def test_batches_shrink_until_they_fit(network, encoder):
    run, room = encoder._run, [2]

    def cramped(inputs, half):
        if len(inputs) > room[0]:
            raise torch.OutOfMemoryError
        return run(inputs, half)

    encoder._run = cramped
    assert error_of(encoder([CHIPS], IMAGERY), network.encode(CHIPS, IMAGERY)) < 5e-3
    assert encoder.batch_size == 2
    room[0] = 0
    with pytest.raises(RaresceneError, match="RARESCENE_DEVICE=cpu"):
        encoder([CHIPS], IMAGERY)
