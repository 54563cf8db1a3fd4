"""PyTorch's settings are the real ones here, though no GPU acts on them."""

import contextlib
from functools import partial

import pytest
import torch
from torch import nn

from rarescene.encode.finetune import FineTune
from rarescene.errors import RaresceneError
from rarescene.generate import GENERATORS
from rarescene.method import Context
from rarescene.model.gpu_settings import gpu_in_use, layout_on
from rarescene.training.hardware import launch
from rarescene.training.schedule import Schedule
from tests.synthetic import make_samples

BACKENDS = torch.backends
CUDNN = BACKENDS.cudnn
NEW = hasattr(CUDNN, "conv")
OPERATIONS = [CUDNN.conv, CUDNN.rnn, BACKENDS.cuda.matmul] if NEW else []
needs_new = pytest.mark.skipif(not NEW, reason="this PyTorch has only the old TF32 settings")


def settings():
    found = [operation.fp32_precision for operation in OPERATIONS]
    for read in (lambda: CUDNN.allow_tf32, torch.get_float32_matmul_precision):
        with contextlib.suppress(RuntimeError):
            found.append(read())
    return [*found, CUDNN.benchmark, CUDNN.deterministic]


def choose(owner, precision):
    owner().fp32_precision = precision


@pytest.fixture(autouse=True)
def defaults_afterwards():
    yield
    torch.set_float32_matmul_precision("highest")
    CUDNN.allow_tf32, CUDNN.benchmark = True, False
    for owner in (BACKENDS, BACKENDS.cuda.matmul, BACKENDS.mkldnn.matmul) if NEW else ():
        owner.fp32_precision = "none"


@pytest.mark.parametrize(
    "users_choice",
    [
        lambda: None,
        lambda: setattr(CUDNN, "allow_tf32", False),
        lambda: setattr(CUDNN, "benchmark", True),
        lambda: setattr(BACKENDS.cuda.matmul, "allow_tf32", True),
        lambda: torch.set_float32_matmul_precision("medium"),
        pytest.param(partial(choose, lambda: BACKENDS, "tf32"), marks=needs_new),
        pytest.param(partial(choose, lambda: BACKENDS.cuda.matmul, "tf32"), marks=needs_new),
        pytest.param(partial(choose, lambda: CUDNN.conv, "ieee"), marks=needs_new),
    ],
)
def test_training_is_without_tf32_and_leaves_the_users_settings(users_choice):
    users_choice()
    before = settings()
    during = launch(lambda *_: settings(), Schedule(), lambda _: None)
    assert during == [*["ieee"] * len(OPERATIONS), False, "highest", False, True]
    assert settings() == before


def test_settings_are_put_back_after_an_error():
    before = settings()
    with pytest.raises(KeyboardInterrupt), gpu_in_use(), gpu_in_use():
        raise KeyboardInterrupt
    assert settings() == before


def test_training_that_runs_out_of_memory_says_what_to_lower():
    def work(*_):
        raise torch.OutOfMemoryError

    with pytest.raises(RaresceneError, match=r"out of memory.*batch_size"):
        launch(work, Schedule(), lambda _: None)


@pytest.mark.parametrize(("device", "fused"), [("cpu", True), ("cuda", False)])
def test_attention_is_not_fused_while_cuda_trains(device, fused, monkeypatch):
    monkeypatch.setattr("rarescene.training.hardware.device", lambda: device)
    monkeypatch.setattr("rarescene.training.hardware._create_fabric", lambda *_: None)
    assert launch(lambda *_: BACKENDS.cuda.flash_sdp_enabled(), Schedule(), lambda _: None) == fused
    assert BACKENDS.cuda.flash_sdp_enabled()


@needs_new
def test_an_operation_still_follows_the_overall_setting():
    BACKENDS.fp32_precision = "tf32"
    with gpu_in_use():
        pass
    BACKENDS.fp32_precision = "ieee"
    assert BACKENDS.cuda.matmul.fp32_precision == "ieee"


def fine_tune(samples):
    tiny = {"backbone": "test_resnet", "weights": "untrained", "size": 64, "epochs": 1}
    FineTune(**tiny).fit(samples, None, Context(0))


def generate(samples):
    tiny = {"method": "dcgan", "width": 8, "steps": 1, "batch_size": 4}
    GENERATORS.parse(tiny).generate(samples, Context(0))


@pytest.mark.parametrize("work", [fine_tune, generate])
@pytest.mark.parametrize("device", ["mps", "cuda"])
def test_channels_are_not_last_on_an_apple_gpu(work, device, monkeypatch, tmp_path):
    monkeypatch.setenv("RARESCENE_CACHE", str(tmp_path))
    layout = layout_on(torch.device(device))
    for module in ("training.supervised", "generate.networks"):
        monkeypatch.setattr(f"rarescene.{module}.layout_on", lambda _: layout)
    contiguous = []

    def watch(layer, inputs):
        if isinstance(layer, nn.BatchNorm2d | nn.Conv2d) and layer.training:
            contiguous.append(inputs[0].is_contiguous())

    with nn.modules.module.register_module_forward_pre_hook(watch):
        work(make_samples((4, 2), size=16))
    assert contiguous and all(contiguous) == (device == "mps")
