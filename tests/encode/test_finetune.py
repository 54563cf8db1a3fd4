import numpy as np
import onnx
import pytest
import torch

from rarescene.encode import ENCODERS
from rarescene.encode.finetune import FineTune, _band_order
from rarescene.encode.weights import load_body
from rarescene.errors import RecipeError
from rarescene.imagery import Band
from rarescene.method import Context
from rarescene.model.torch_network import restore
from rarescene.training.hardware import seeded
from tests.synthetic import make_imagery, make_samples, samples_of

TINY = {"backbone": "test_resnet", "weights": "untrained", "size": 32, "batch_size": 8}


def fit(samples, validation=None, seed=0, **settings):
    context = Context(seed)
    return FineTune(**TINY | settings).fit(samples, validation, context), context


def predictions(encoding, samples):
    features = encoding.encoder.encode(samples.read(range(len(samples))), samples.imagery)
    return encoding.head.scores(features).argmax(axis=1)


def told_apart_by_the_fifth_band(seed):
    labels = np.repeat([0, 2], [24, 8])
    pixels = np.random.default_rng(seed).normal(128, 10, (32, 5, 16, 16))
    pixels[:, 4] += 100 * (labels - 1)[:, None, None]
    return samples_of(pixels, labels, 3)


def test_learns_from_every_band_and_the_stored_form_predicts():
    training, validation, test = map(told_apart_by_the_fifth_band, range(3))
    encoding, context = fit(training, validation, epochs=8, rate=0.01, loss="logit-adjusted")
    assert (predictions(encoding, test) == test.labels).all()
    assert encoding.head.mix == pytest.approx([0.5, 0, 0.5])
    (curves,) = context.exhibits
    assert curves.x == list(range(1, 9))
    assert max(curves.series["Validation balanced accuracy"]) == 1


def test_a_transformer_trains_and_runs_alike_in_onnx_and_torch():
    samples = make_samples((6, 3), bands=1)
    encoding, _ = fit(samples, backbone="test_vit", epochs=2, mode="stepwise")
    inputs = np.random.default_rng(0).random((3, 1, 32, 32), np.float32)
    stored = encoding.encoder.encode(inputs * 255, samples.imagery)
    in_torch = restore(encoding.encoder.graph, encoding.encoder.architecture, 1, 32, "cpu")
    assert in_torch(torch.from_numpy(inputs)).detach().numpy() == pytest.approx(stored, abs=1e-3)


def test_the_seed_alone_decides_the_result(tmp_path, monkeypatch):
    samples, digests, state = make_samples((6, 3)), [], torch.get_rng_state()
    for run, seed in enumerate((0, 0, 1)):
        monkeypatch.setenv("RARESCENE_CACHE", str(tmp_path / str(run)))
        digests.append(fit(samples, seed=seed, epochs=2)[0].encoder.digest)
    assert digests[0] == digests[1] != digests[2]
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("drop_stages", "expected"), [(0, {"layer3", "layer4"}), (1, {"layer2", "layer3"})]
)
def test_the_light_mode_changes_only_the_last_stages_in_use(drop_stages, expected):
    encoding, _ = fit(make_samples((6, 3)), mode="light", epochs=3, drop_stages=drop_stages)
    with seeded(0):
        start = load_body("test_resnet", "untrained", 3, 32)[0].state_dict()
    stored = onnx.load_from_string(encoding.encoder.graph).graph.initializer
    weights = {each.name.removeprefix("body."): onnx.numpy_helper.to_array(each) for each in stored}
    changed = [
        name for name in weights.keys() & start if (weights[name] != start[name].numpy()).any()
    ]
    assert {name.partition(".")[0] for name in changed} == expected


def test_stepwise_unfreezing_starts_with_the_head_and_reaches_the_input_halfway():
    assert FineTune(mode="stepwise").first_epochs(5) == [10, 8, 6, 4, 2]
    assert FineTune(mode="stepwise", epochs=2).first_epochs(3) == [1, 1, 1]


@pytest.mark.parametrize(
    ("backbone", "chip_size", "size"),
    [
        ("mobilenetv2_100.ra_in1k", 15, 64),
        ("resnet101.tv_in1k", 100, 96),
        ("resnext101_32x32d.fb_wsl_ig1b_ft_in1k", 256, 224),
        ("vit_base_patch16_224.augreg2_in21k_ft_in1k", 64, 224),
    ],
)
def test_the_input_size_follows_the_chips_unless_the_network_fixes_it(backbone, chip_size, size):
    method = ENCODERS.parse({"method": "finetune", "backbone": backbone})
    (resolved,) = method.resolve(make_imagery(size=chip_size))
    assert ENCODERS.dump(resolved)["size"] == size


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"backbone": "test_resnett"}, "Did you mean 'test_resnet'"),
        ({"backbone": "test_vit", "size": 8}, "cannot take an input of 8 pixels"),
    ],
)
def test_a_network_that_cannot_be_built_is_explained(settings, message):
    with pytest.raises(RecipeError, match=message):
        fit(make_samples((2, 2)), **settings)


@pytest.mark.parametrize(
    ("setting", "needed"),
    [({"light_share": 0.2}, {"mode": "light"}), ({"stage_width": 64}, {"pool": "stages"})],
)
def test_a_setting_that_would_do_nothing_is_refused(setting, needed):
    imagery = make_imagery(3, 32)
    with pytest.raises(RecipeError, match=f"{next(iter(setting))} does nothing"):
        FineTune(**setting).resolve(imagery)
    assert FineTune(**setting, **needed).resolve(imagery)[0].size == 64


def test_a_band_of_categories_is_no_input():
    bands = (Band(), Band(), Band(), Band(categories=((1, None),)), Band())
    imagery = make_imagery(5).model_copy(update={"bands": bands})
    assert _band_order(imagery) == (0, 1, 2, 4)
