import numpy as np
import pytest
import torch
from torch import nn

from rarescene.encode.recurrent import LstmGru
from rarescene.encode.recurrent_network import Gained, PatchWhitening, ThresholdPool
from rarescene.method import Context, Workload
from rarescene.model.runtime import session
from rarescene.model.torch_network import export
from rarescene.training import pace
from rarescene.training.hardware import seeded
from tests.synthetic import make_imagery, make_samples, samples_of

TINY = {"grid": 2, "hidden": 8, "channels": 8, "epochs": 2, "batch_size": 8, "rate": 0.03}


def fit(samples, validation=None, seed=0, **settings):
    return LstmGru(**TINY | settings).fit(samples, validation, Context(seed))


def scores(encoding, samples):
    pixels = samples.read(range(len(samples)))
    return encoding.head.scores(encoding.encoder.encode(pixels, samples.imagery))


def bright_above_or_below_in_the_fifth_band(seed):
    labels = np.repeat([0, 2], [24, 8])
    pixels = np.random.default_rng(seed).normal(100, 10, (32, 5, 8, 8))
    pixels[labels == 0, 4, :4] += 100
    pixels[labels == 2, 4, 4:] += 100
    return samples_of(pixels, labels, 3)


def test_learns_a_layout_in_any_band_and_the_stored_form_predicts():
    training, validation, test = map(bright_above_or_below_in_the_fifth_band, range(3))
    encoding = fit(training, validation, epochs=12, input_gain=2, recurrent_gain=0.5, whiten=False)
    assert (scores(encoding, test).argmax(axis=1) == test.labels).all()
    assert encoding.encoder.architecture is None
    assert encoding.head.mix == pytest.approx([0.75, 0, 0.25])


def test_patches_run_row_by_row():
    network = LstmGru(grid=2).create_network(make_imagery(bands=1, size=4))
    patches = network.patches(torch.arange(16.0).reshape(1, 1, 4, 4))
    assert patches[0, :, 0].tolist() == [
        [0, 1, 4, 5],
        [2, 3, 6, 7],
        [8, 9, 12, 13],
        [10, 11, 14, 15],
    ]


@pytest.mark.parametrize(
    ("chip_size", "layout"), [(1, (1, 1)), (7, (7, 1)), (15, (8, 2)), (64, (8, 4)), (256, (8, 4))]
)
def test_the_layout_follows_the_chip(chip_size, layout):
    (resolved,) = LstmGru().resolve(make_imagery(size=chip_size))
    assert (resolved.grid, resolved.patch) == layout


def test_whitening_raises_textures_and_colours_to_the_variance_of_brightness():
    rng = np.random.default_rng(0)
    patches = torch.tensor(5 + 4 * rng.normal(size=(4000, 1, 1)) + rng.normal(size=(4000, 3, 4)))
    whitening = PatchWhitening(3, 4)
    whitening.fit(patches.float())
    whitened = whitening(patches.float()).flatten(1).numpy()
    assert np.cov(whitened.T) == pytest.approx(np.eye(12), abs=0.2)
    assert whitened.mean(axis=0) == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(
    ("unit", "given", "whitens"),
    [("scene", None, True), ("pixel", None, False), ("scene", False, False), ("pixel", True, True)],
)
def test_scenes_are_whitened_by_default(unit, given, whitens):
    imagery = make_imagery().model_copy(update={"unit": unit})
    assert LstmGru(whiten=given).resolve(imagery)[0].whiten is whitens


def test_whitening_flat_patches_gives_zeros():
    whitening, flat = PatchWhitening(2, 4), torch.full((10, 2, 4), 0.5)
    whitening.fit(flat)
    assert not whitening(flat).any()


def test_whitening_finds_a_faint_texture_under_varying_brightness():
    def striped(seed):
        rng, labels = np.random.default_rng(seed), np.repeat([0, 1], 32)
        pixels = rng.uniform(40, 200, (64, 1, 1, 1)) + rng.normal(0, 0.3, (64, 3, 8, 8))
        pixels[labels == 0, :, ::2] += 2
        pixels[labels == 1, :, :, ::2] += 2
        return samples_of(pixels, labels, 2)

    training, test = striped(0), striped(1)
    right = {
        whiten: np.mean(scores(fit(training, whiten=whiten), test).argmax(axis=1) == test.labels)
        for whiten in (True, False)
    }
    assert right[True] > 0.9 > 0.7 > right[False]


def test_gains_multiply_the_input_and_the_recurrent_weights():
    layer = nn.LSTM(1, 1, bias=False, batch_first=True)
    for weights in layer.parameters():
        nn.init.ones_(weights)
    state = cell = 0.0
    for value in (0.3, -0.1):
        total = 2 * value + 0.5 * state
        gate = 1 / (1 + np.exp(-total))
        cell = gate * cell + gate * np.tanh(total)
        state = gate * np.tanh(cell)
    output = Gained(layer, 2, 0.5)(torch.tensor([[[0.3], [-0.1]]]))[0, -1, 0]
    assert output.item() == pytest.approx(state, abs=1e-6)
    output.backward()
    assert all(weights.grad.any() for weights in layer.parameters())


def test_pooling_drops_what_is_below_the_generalised_mean():
    pool = ThresholdPool(4)
    pool.exponent.data = torch.tensor([[1.0], [3.0], [3.0], [3.0]])
    maps = torch.tensor([[0.0, 1, 3, 6], [0, 1, 3, 6], [2, 2, 2, 2], [0, 0, 0, 0]])
    # The mean is 2.5, which keeps 3 and 6. The cubic mean is 61^(1/3) = 3.94, which keeps 6.
    assert pool(maps.reshape(1, 4, 2, 2))[0].tolist() == pytest.approx([4.5, 6, 2, 0], abs=1e-4)


def test_the_exponent_is_learnt():
    pool = ThresholdPool(1)
    pool(torch.linspace(0, 1, 64).reshape(1, 1, 8, 8)).sum().backward()
    assert pool.exponent.grad.item() > 0  # a higher threshold leaves a higher mean


@pytest.mark.parametrize(("bands", "size"), [(1, 1), (7, 12)])
def test_onnx_equals_torch_for_any_batch_length(bands, size):
    settings = LstmGru(**TINY | {"grid": 3, "input_gain": 3, "recurrent_gain": 0.4}, whiten=True)
    with seeded(0):
        network = settings.create_network(make_imagery(bands, size))
    chips = np.random.default_rng(0).random((9, bands, size, size), np.float32)
    network.whitening.fit(network.standard_patches(torch.from_numpy(chips)))
    expected = network(torch.from_numpy(chips)).detach().numpy()
    running = session(export(network.exportable(), bands, size))
    for count in (1, 2, 9):
        (found,) = running.run(None, {"chips": chips[:count]})
        assert found == pytest.approx(expected[:count], abs=1e-5)


def test_the_result_follows_seed_and_gains_but_not_what_is_held_in_memory(tmp_path, monkeypatch):
    samples = make_samples((12, 1, 0, 4), size=8)
    first = scores(fit(samples), samples)
    assert not np.allclose(scores(fit(samples, seed=1), samples), first)
    assert not np.allclose(scores(fit(samples, recurrent_gain=2), samples), first)
    monkeypatch.setenv("RARESCENE_CACHE", str(tmp_path))
    monkeypatch.setattr("rarescene.training.training_set._MOST_VALUES_HELD", 10 * 3 * 8 * 8)
    assert (scores(fit(samples), samples) == first).all()


def test_the_forecast_counts_chips_and_epochs(monkeypatch):
    samples, method = make_samples(size=8), LstmGru(**TINY)
    assert method.seconds(Workload(samples, 80, 8)) > 0
    monkeypatch.setattr(pace, "seconds_per_example", lambda *_: 0.5)
    assert method.seconds(Workload(samples, 80, 8)) == method.epochs * 80 * 0.5
