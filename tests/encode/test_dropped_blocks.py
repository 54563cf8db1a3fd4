"""ConvNeXt without the last blocks of a stage, on the CPU's path and on a GPU's."""

import numpy as np
import pytest
import safetensors.torch
import timm
import torch

from rarescene.encode.backbone import DEFAULT_BACKBONE, Backbone
from rarescene.errors import RecipeError
from rarescene.method import Context
from rarescene.model.graph_check import fault_of
from rarescene.model.torch_network import restore
from tests.fits import pixels_of
from tests.published import published_weights
from tests.synthetic import make_samples

SAMPLES = make_samples((1, 1), size=64)


def encoder(**settings):
    (method,) = Backbone(**settings).resolve(SAMPLES.imagery)
    return method.fit(SAMPLES, None, Context(0)).encoder


@torch.no_grad()
def test_features_are_those_of_timms_network_with_a_shorter_stage():
    weights = safetensors.torch.load_file(published_weights(DEFAULT_BACKBONE).path)
    theirs = timm.create_model(DEFAULT_BACKBONE, depths=(3, 3, 5, 1)).eval()
    assert not theirs.load_state_dict(weights, strict=False).missing_keys
    chips = pixels_of(SAMPLES).clip(0, 255)
    unit = torch.tensor(chips) / 255
    mean, std = (torch.tensor(theirs.pretrained_cfg[key])[:, None, None] for key in ("mean", "std"))
    stages = theirs.forward_intermediates((unit - mean) / std)[1][:3]
    pooled = [part for s in stages for part in (s.mean((2, 3)), s.std((2, 3), correction=0))]

    network = encoder(drop_blocks=4)
    on_a_gpus_path = restore(network.graph, network.architecture, 3, 64, "cpu")
    for found in (network.encode(chips, SAMPLES.imagery), on_a_gpus_path(unit)):
        np.testing.assert_allclose(found, torch.cat(pooled, dim=1), atol=2e-3)
    assert b"body.stages.2.blocks.4." in network.graph
    assert b"body.stages.2.blocks.5." not in network.graph
    assert fault_of(network.graph) is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"drop_blocks": 9}, "stage 3 of .* has 9 blocks"),
        ({"drop_blocks": 3, "drop_stages": 0}, "stage 4 of .* has 3 blocks"),
        ({"drop_blocks": 1, "backbone": "mobilenetv2_100.ra_in1k"}, "is for convnext_tiny"),
        ({"drop_blocks": 1, "backbone": "resnet18"}, "is for convnext_tiny"),
    ],
)
def test_blocks_that_the_network_lacks_are_refused_before_any_work(settings, message):
    with pytest.raises(RecipeError, match=message):
        Backbone(**settings).resolve(SAMPLES.imagery)
