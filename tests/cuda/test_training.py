"""Training on a GPU: it learns, the seed decides the result, and the model runs on a CPU."""

import numpy as np
import pytest
import torch

from rarescene.classify import CLASSIFIERS
from rarescene.encode import ENCODERS
from rarescene.encode.recurrent_network import Gained
from rarescene.errors import RaresceneError
from rarescene.generate import GENERATORS
from rarescene.method import Context, Workload
from rarescene.model.gpu_settings import gpu_in_use
from rarescene.training import adversarial, supervised
from rarescene.training.hardware import seeded
from tests.generate.test_generators import NAMES, made_by
from tests.synthetic import make_features, make_samples

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

SAMPLES, VALIDATION, TEST = (make_samples((32, 16, 16), seed=seed) for seed in range(3))
FINETUNE = {"method": "finetune", "weights": "untrained", "size": 64}
TRAINED = {
    "resnet": FINETUNE | {"backbone": "test_resnet", "rate": 0.01},
    "stages": FINETUNE | {"backbone": "convnext_atto", "pool": "stages", "mode": "stepwise"},
    "transformer": FINETUNE | {"backbone": "test_vit", "size": 320},
    "recurrent": {"method": "lstm-gru", "rate": 0.01, "input_gain": 2, "recurrent_gain": 0.5},
}


def stop_after(module, name, calls, monkeypatch):
    """Press Ctrl-C once, when the function has been called so many times."""
    function, count = getattr(module, name), iter(range(1, 10**6))

    def stopping(*arguments):
        if next(count) == calls + 1:
            raise KeyboardInterrupt
        return function(*arguments)

    monkeypatch.setattr(module, name, stopping)


@pytest.mark.parametrize("precision", ["auto", "16-mixed", "32-true"])
@pytest.mark.parametrize("name", TRAINED)
def test_an_encoder_learns_and_resumes_to_the_same_weights(name, precision, use, monkeypatch):
    method = ENCODERS.parse(TRAINED[name] | {"epochs": 6, "batch_size": 8, "precision": precision})
    whole = method.fit(SAMPLES, VALIDATION, Context(0))
    use("cuda")
    stop_after(supervised._Trainer, "run_epoch", 3, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        method.fit(SAMPLES, VALIDATION, Context(0))
    resumed = method.fit(SAMPLES, VALIDATION, Context(0))

    for device in ("cuda", "cpu"):
        use(device)
        features = resumed.encoder.encode(TEST.read(range(len(TEST))), TEST.imagery)
        assert (resumed.head.scores(features).argmax(axis=1) == TEST.labels).mean() > 0.7
    assert resumed.encoder.digest == whole.encoder.digest


@pytest.mark.parametrize("kind", [torch.nn.LSTM, torch.nn.GRU])
def test_a_gained_layer_has_the_gradients_of_the_cpu(kind):
    """cuDNN moves a layer's weights into one block of memory, the gained ones too."""
    gradients = []
    for device in ("cpu", "cuda"):
        with seeded(0), gpu_in_use():
            layer, steps = Gained(kind(6, 8, batch_first=True), 2, 0.5), torch.randn(4, 20, 6)
            layer.to(device)
            for _ in range(2):
                layer(steps.to(device)).sum().backward()
        gradients.append([parameter.grad.cpu() for parameter in layer.parameters()])
    for expected, found in zip(*gradients, strict=True):
        assert (found - expected).norm() < 1e-4 * expected.norm()


def test_a_network_that_does_not_fit_says_what_to_lower(memory_for):
    method = ENCODERS.parse(FINETUNE | {"backbone": "resnet18", "size": 512})
    memory_for(2**28)
    with pytest.raises(RaresceneError, match=r"out of memory.*batch_size"):
        method.fit(SAMPLES, None, Context(0))


@pytest.mark.parametrize("name", ["lstm", "rnn"])
def test_a_recurrent_head_learns_alike_twice(name, use):
    features, method = make_features(width=40), CLASSIFIERS.parse({"method": name, "epochs": 8})
    (first,) = method.fit(features, Context(0))
    use("cuda")
    (second,) = method.fit(features, Context(0))
    assert (first.scores(features.values).argmax(axis=1) == features.labels).mean() > 0.9
    assert first.graph == second.graph


@pytest.mark.parametrize("name", NAMES)
def test_a_generator_resumes_to_the_same_chips(name, use, monkeypatch):
    samples = make_samples((12, 4))
    generator = GENERATORS.parse({"method": name, "width": 32, "steps": 12})
    monkeypatch.setattr(adversarial, "_STEPS_PER_CHECKPOINT", 4)
    assert generator.seconds(Workload(samples, len(samples), 0)) > 0
    whole = made_by(generator, samples).read(range(8))
    use("cuda")
    stop_after(adversarial._Trainer, "run", 2, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        made_by(generator, samples)
    assert np.isfinite(whole).all()
    np.testing.assert_array_equal(made_by(generator, samples).read(range(8)), whole)
