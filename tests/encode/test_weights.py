"""Where pretrained weights come from, with a mock of the hub that holds a tiny network."""

import argparse
import hashlib
import logging
import re
from pathlib import Path

import huggingface_hub
import pytest
import safetensors.torch
import timm
import torch

import rarescene
from rarescene.encode.backbone import Backbone
from rarescene.encode.finetune import FineTune
from rarescene.encode.pins import PINS, Pin
from rarescene.encode.weights import load_body
from rarescene.errors import WeightsError
from rarescene.method import Context
from rarescene.model.network import Origin
from tests.synthetic import make_samples

SAMPLES = make_samples((4, 2))
NAME = "test_resnet.r160_in1k"
OLD, LATEST = "a" * 40, "b" * 40


class Hub:
    """Two commits of one repository."""

    def __init__(self, folder):
        self.files, self.requests = {}, []
        for revision in (OLD, LATEST):
            (folder / revision).mkdir()
            self.files[revision] = folder / revision / "model.safetensors"
            safetensors.torch.save_file(timm.create_model(NAME).state_dict(), self.files[revision])

    def __call__(self, repository, filename, revision):
        self.requests.append((repository, filename, revision))
        return str(self.files[revision or LATEST])


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    monkeypatch.setenv("RARESCENE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", Hub(tmp_path))
    return huggingface_hub.hf_hub_download


@pytest.fixture
def pin(hub, monkeypatch):
    def pin_to(revision):
        monkeypatch.setitem(PINS, NAME, Pin(revision, sha256(hub.files[revision]), "mit"))

    return pin_to


def encoder(method=Backbone, **settings):
    (method,) = method(**{"backbone": NAME} | settings).resolve(SAMPLES.imagery)
    return method.fit(SAMPLES, None, Context(0)).encoder


@pytest.mark.parametrize("name", [NAME, "test_resnet"])
def test_a_pinned_backbone_gets_its_revision_and_not_the_latest(name, hub, pin):
    pin(OLD)
    found = encoder(backbone=name)
    assert hub.requests == [(f"timm/{NAME}", "model.safetensors", OLD)]
    assert found.graph == encoder(weights=str(hub.files[OLD])).graph
    assert found.origin == Origin(
        source=f"timm/{NAME}", revision=OLD, sha256=sha256(hub.files[OLD]), licence="mit"
    )
    assert encoder(FineTune, backbone=name, epochs=1).origin == found.origin


@pytest.mark.parametrize("method", [Backbone, FineTune])
def test_a_download_that_differs_from_its_pin_is_refused(method, hub, pin):
    pin(OLD)
    hub.files[OLD].write_bytes(hub.files[LATEST].read_bytes())
    with pytest.raises(WeightsError, match=r"model\.safetensors is not the file that was publ"):
        encoder(method)


def test_a_new_pin_is_not_answered_from_the_cache(pin):
    pin(OLD)
    before = encoder()
    pin(LATEST)
    assert encoder().digest != before.digest


def test_another_backbones_revision_is_said_and_recorded_also_from_the_cache(hub, caplog):
    caplog.set_level(logging.INFO, "rarescene")
    first, again = encoder(), encoder()
    assert len(hub.requests) == 1 and f"latest revision is used: {LATEST}" in caplog.text
    assert (first.origin.revision, first.origin.sha256) == (LATEST, sha256(hub.files[LATEST]))
    assert (again.origin, again.graph) == (first.origin, first.graph)


def test_nothing_is_downloaded_in_place_of_missing_safetensors(hub):
    hub.files.clear()
    with pytest.raises(WeightsError, match=r"(?s)Cannot download.*encode\.weights=FILE"):
        encoder()
    assert [filename for _, filename, _ in hub.requests] == ["model.safetensors"]


def test_weights_that_are_only_at_a_url_are_refused(monkeypatch):
    monkeypatch.setattr(timm.models._registry._model_pretrained_cfgs[NAME], "hf_hub_id", None)
    with pytest.raises(WeightsError, match="no safetensors weights"):
        encoder()


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_pytorch_file_is_read_and_only_its_checksum_recorded(wrapped, hub, tmp_path):
    state, file = safetensors.torch.load_file(hub.files[OLD]), tmp_path / "mine.pth"
    if wrapped:
        parallel = {f"module.{name}": value for name, value in state.items()}
        state = {"state_dict": parallel, "epoch": 3, "args": argparse.Namespace(rate=0.1)}
    torch.save(state, file)
    found = encoder(weights=str(file))
    assert found.graph == encoder(weights=str(hub.files[OLD])).graph
    assert found.origin == Origin(source="local file", sha256=sha256(file))


@pytest.mark.parametrize("name", ["w.pth", "w.bin", "w.pt", "w.npz", "w.safetensors", "w"])
@pytest.mark.parametrize("zipped", [False, True])
def test_a_weights_file_runs_no_code(name, zipped, tmp_path, monkeypatch):
    class Toucher:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    torch.save({"state_dict": Toucher()}, tmp_path / name, _use_new_zipfile_serialization=zipped)
    with pytest.raises(WeightsError, match="does not hold weights"):
        load_body(NAME, str(tmp_path / name), 3, 64)
    assert not (tmp_path / "ran").exists()


def test_a_pin_may_name_another_repository(hub, monkeypatch):
    monkeypatch.setitem(PINS, NAME, Pin(OLD, sha256(hub.files[OLD]), "mit", "maker/network"))
    assert encoder().origin.source == "maker/network"
    assert hub.requests == [("maker/network", "model.safetensors", OLD)]


def test_an_empty_file_does_not_stand_for_the_published_weights(hub, tmp_path):
    torch.save({}, tmp_path / "empty.pth")
    with pytest.raises(WeightsError, match="it is empty"):
        encoder(weights=str(tmp_path / "empty.pth"))


def test_the_backbones_that_the_package_names_are_pinned_and_documented():
    package = Path(rarescene.__file__).parent
    files = [*package.rglob("*.py"), *package.rglob("*.yaml")]
    text = " ".join(file.read_text("utf-8") for file in files if file.name != "pins.py")
    named = set(re.findall(r"\w+\.\w+", text)) & set(timm.list_pretrained())
    assert named - PINS.keys() == {"vgg19.tv_in1k"} and named >= PINS.keys()
    page = (Path(__file__).parents[2] / "docs/models.md").read_text("utf-8").lower()
    for name, pin in PINS.items():
        assert re.search(f"`{name}`.*{pin.licence}.*`{pin.revision[:8]}`", page)
