import numpy as np
import pytest
import torch

from rarescene.encode.backbone import Backbone
from rarescene.errors import ModelError
from rarescene.method import Context
from rarescene.model.preparation import fill_holes, prepare
from rarescene.model.torch_network import restore
from rarescene.model.views import View
from rarescene.threads import limited_to
from tests.fits import pixels_of
from tests.synthetic import make_imagery, make_samples

SAMPLES = make_samples((3, 2))


def network(backbone="test_resnet", **settings):
    (method,) = Backbone(backbone=backbone, weights="untrained", **settings).resolve(
        SAMPLES.imagery
    )
    return method.fit(SAMPLES, None, Context(0)).encoder


@pytest.mark.parametrize("backbone", ["test_resnet", "test_convnext", "test_vit"])
def test_pytorch_gives_the_features_of_onnx_runtime(backbone):
    encoder, chips = network(backbone), pixels_of(SAMPLES)
    inputs = prepare(chips, SAMPLES.imagery, encoder.bands, encoder.size)
    found = restore(encoder.graph, encoder.architecture, 3, encoder.size, "cpu")(
        torch.from_numpy(inputs)
    ).detach()
    np.testing.assert_allclose(found, encoder.encode(chips, SAMPLES.imagery), atol=1e-4)


@pytest.mark.parametrize("backbone", ["test_convnext", "hf-hub:someone/resnet18"])
def test_pytorch_never_runs_other_weights_than_the_stored_ones(backbone):
    encoder = network()
    other = encoder.architecture.model_copy(update={"backbone": backbone})
    with pytest.raises(ModelError):
        restore(encoder.graph, other, 3, encoder.size, "cpu")


def test_holes_are_filled_with_the_mirror_image():
    chip = np.tile(np.array([1, 2, 3, np.nan, np.nan, np.nan], "float32"), (1, 6, 1))
    assert fill_holes(chip)[0, 2].tolist() == [1, 2, 3, 3, 2, 1]


def test_one_valid_pixel_fills_a_chip():
    chip = np.full((3, 200, 200), np.nan, "float32")
    chip[:, 0, 0] = 0.25
    assert (fill_holes(chip) == 0.25).all()


def test_a_view_crops_where_it_says():
    chips = np.zeros((1, 3, 32, 32), "float32")
    chips[..., 16:, :16] = 200
    np.testing.assert_allclose(View(side=0.5, place=(1, 0))(chips, make_imagery()), 200, rtol=1e-5)


def test_a_view_can_show_grey():
    chips = np.ones((1, 3, 32, 32), "float32") * np.array([100, 200, 0], "float32")[:, None, None]
    seen = View(colours=(1, 2, 3))(chips, make_imagery())
    np.testing.assert_allclose(seen[0, :, 0, 0], [200, 0, 147.3], rtol=1e-5)


def test_features_are_averaged_over_views():
    plain, view, chips = network(), View(side=0.5), pixels_of(SAMPLES)
    each = [plain.encode(seen, SAMPLES.imagery) for seen in (chips, view(chips, SAMPLES.imagery))]
    found = plain.model_copy(update={"views": (view,)}).encode(chips, SAMPLES.imagery)
    np.testing.assert_allclose(found, np.mean(each, axis=0), rtol=1e-5)


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_many_chips_get_the_features_of_their_own_batch_on_any_number_of_threads(threads):
    encoder = network()
    chips = np.random.default_rng(0).integers(0, 256, (75, 3, 32, 32), np.uint8)
    expected = [encoder.encode(chips[at : at + 8], SAMPLES.imagery) for at in range(0, 75, 8)]
    with limited_to(threads):
        found = encoder.encode(chips, SAMPLES.imagery)
    np.testing.assert_array_equal(found, np.concatenate(expected))
