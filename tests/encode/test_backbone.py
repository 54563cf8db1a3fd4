import numpy as np
import pytest
import safetensors.torch
import timm
import torch

from rarescene.encode.auto import DefaultEncoder
from rarescene.encode.backbone import Backbone
from rarescene.encode.store import FeatureStore
from rarescene.errors import RecipeError, WeightsError
from rarescene.method import Context
from rarescene.model.network import Network
from tests.fits import pixels_of
from tests.synthetic import make_imagery, make_samples

SAMPLES = make_samples((4, 2), size=64)
SIGLIP = "vit_base_patch16_siglip_224.webli"
DINO = "vit_base_patch14_dinov2.lvd142m"


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RARESCENE_CACHE", str(tmp_path / "cache"))


def encoder(**settings):
    method = Backbone(**{"backbone": "test_resnet", "weights": "untrained"} | settings)
    return method.resolve(SAMPLES.imagery)[0].fit(SAMPLES, None, Context(0)).encoder


@pytest.mark.parametrize(
    ("bands", "size", "settings", "expected"),
    [
        (5, 15, {}, [None]),
        (3, 64, {}, [("convnext_tiny.fb_in22k", 64, 1)]),
        (3, 256, {}, [("convnext_tiny.fb_in22k", 224, 0)]),
        (13, 64, {}, [("convnext_tiny.fb_in22k", 64, 1), None]),
        (3, 256, {"small": True}, [("mobilenetv2_100.ra_in1k", 128, 0)]),
        (5, 15, {"backbone": "resnet18"}, [("resnet18", 64, 1), None]),
        (
            3,
            64,
            {"large": True},
            [("convnext_tiny.fb_in22k", 128, 1), (DINO, 98, 1), (SIGLIP, 224, 0)],
        ),
        (3, 256, {"large": True}, [("convnext_tiny.fb_in22k", 224, 0), (SIGLIP, 224, 0)]),
        (3, 64, {"large": True, "backbone": "resnet18"}, [("resnet18", 128, 1)]),
    ],
)
def test_auto_follows_the_chips(bands, size, settings, expected):
    found = [
        (each.backbone, each.size, each.drop_stages) if isinstance(each, Backbone) else None
        for each in DefaultEncoder(**settings).resolve(make_imagery(bands, size))
    ]
    assert found == expected


def test_the_slowest_large_network_turns_only_rare_classes():
    siglip = DefaultEncoder(large=True).resolve(make_imagery(3, 64))[-1]
    assert (siglip.turns, siglip.rare_turns) == (1, 8)


@pytest.mark.parametrize(("settings", "turns"), [({}, 4), ({"turns": 1}, 1), ({"turns": 8}, 8)])
def test_the_users_turns_replace_those_of_the_large_networks(settings, turns):
    stored = DefaultEncoder(large=True, **settings).model_dump()
    assert DefaultEncoder(**stored).resolve(SAMPLES.imagery)[0].turns == turns


def test_features_are_the_pooled_stages_of_a_local_weights_file(tmp_path):
    theirs = timm.create_model("test_resnet").eval()
    safetensors.torch.save_file(theirs.state_dict(), tmp_path / "weights.safetensors")
    chips, config = pixels_of(SAMPLES), theirs.pretrained_cfg
    mean, std = (torch.tensor(config[key])[:, None, None] for key in ("mean", "std"))
    with torch.no_grad():
        stages = theirs.forward_intermediates((torch.tensor(chips) / 255 - mean) / std)[1][:-1]
    pooled = [part for s in stages for part in (s.mean((2, 3)), s.std((2, 3), correction=0))]
    found = encoder(weights=str(tmp_path / "weights.safetensors")).encode(chips, SAMPLES.imagery)
    np.testing.assert_allclose(found, torch.cat(pooled, dim=1), atol=2e-4)


def test_weights_of_another_network_are_refused(tmp_path):
    torch.save(timm.create_model("test_convnext").state_dict(), tmp_path / "other.pth")
    with pytest.raises(WeightsError, match="does not hold"):
        encoder(weights=str(tmp_path / "other.pth"))
    with pytest.raises(WeightsError, match="No such file"):
        encoder(weights=str(tmp_path / "absent.pth"))


def test_a_misspelt_backbone_gets_a_suggestion():
    with pytest.raises(RecipeError, match="Did you mean 'resnet18'"):
        encoder(backbone="resnett18")


def test_a_second_run_skips_the_network_and_recomputes_only_damaged_entries(tmp_path, monkeypatch):
    first = FeatureStore().features(encoder(), SAMPLES)
    encoded, encode = [], Network.encode
    monkeypatch.setattr(Backbone, "_export", lambda *_: pytest.fail("exported again"))
    monkeypatch.setattr(
        Network, "encode", lambda *given: encoded.append(len(given[1])) or encode(*given)
    )
    np.testing.assert_array_equal(FeatureStore().features(encoder(), SAMPLES), first)
    assert encoded == []
    min(tmp_path.rglob("*.entry"), key=lambda path: path.stat().st_size).write_bytes(b"x" * 99)
    np.testing.assert_allclose(FeatureStore().features(encoder(), SAMPLES), first, atol=1e-6)
    assert encoded == [1]


def test_other_settings_do_not_share_cached_features():
    small, large = (FeatureStore().features(encoder(size=size), SAMPLES) for size in (64, 96))
    assert not np.allclose(small, large)


@pytest.mark.parametrize("turns", [2, 4, 8])
def test_turns_make_features_the_same_for_a_transposed_chip(turns):
    chips = pixels_of(SAMPLES) * np.linspace(0.2, 1, 64, dtype=np.float32)

    def change(network):
        one, other = (network.encode(each, SAMPLES.imagery) for each in (chips, chips.mT))
        return np.abs(one - other).max() / np.abs(one).max()

    assert change(encoder(turns=turns)) < 1e-4 < change(encoder())
