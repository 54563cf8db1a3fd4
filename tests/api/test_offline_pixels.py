"""The default encoders of fine pixels, for a user who cannot download their weights."""

import huggingface_hub
import pytest
import safetensors.torch
import timm

import rarescene
from rarescene.encode.auto import SMALL_BACKBONE
from rarescene.encode.backbone import Backbone
from rarescene.encode.dense import DenseBackbone
from rarescene.errors import WeightsError
from rarescene.recipe.files import load_recipe
from tests.api.test_unit import read, write_ground


@pytest.fixture
def ground(tmp_path, monkeypatch):
    def no_network(*arguments, **keywords):
        raise ConnectionError("no route")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", no_network)
    return write_ground(tmp_path, 1)


@pytest.mark.parametrize(("network", "unit"), [(SMALL_BACKBONE, "pixel"), ("test_resnet", "scene")])
def test_only_a_file_of_the_small_network_serves_the_dense_encoder(network, unit, ground, tmp_path):
    file = str(tmp_path / "own.safetensors")
    safetensors.torch.save_file(timm.create_model(network).state_dict(), file)
    recipe = load_recipe("auto", {"encode.weights": file})
    samples = read(ground, [recipe]).samples
    last = recipe.resolve(samples).encode[-1]
    assert samples.imagery.unit == unit
    assert (type(last), last.weights) == (DenseBackbone if unit == "pixel" else Backbone, file)


def test_a_failed_download_names_the_encoder_that_needs_none(ground):
    with pytest.raises(WeightsError, match=r"encode\.weights=FILE.*--set encode=neighbourhood"):
        rarescene.train(ground[0], labels=ground[1])
