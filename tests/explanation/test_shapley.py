from types import SimpleNamespace

import numpy as np
import pytest

from rarescene.explanation.shapley import ShapleySampler
from rarescene.samples import Predictions, one_hot


def sampler_of(probability, kept, labels, mix=(0.5, 0.5)):
    def classify(chips):
        found = probability(*chips[:, :, 0, 0].T)
        return Predictions(np.column_stack([1 - found, found]), found > 0.5, found)

    imagery = SimpleNamespace(bands=range(kept.shape[1]))
    model = SimpleNamespace(classify=classify, imagery=imagery, classes="ab", mix=mix)
    return ShapleySampler(model, kept, one_hot(np.array(labels), 2))


def test_values_worked_out_on_paper():
    sampler = sampler_of(lambda a, b, c, _: 0.1 + 0.4 * a * b + 0.2 * c, np.zeros((2, 4)), [0, 1])
    found = sampler.changes(np.ones(4))
    assert found.baseline == pytest.approx([0.9, 0.1])
    assert found.changes[:, 1] == pytest.approx([0.2, 0.2, 0.2, 0])
    assert found.mean_steps[3] == 0


def test_paths_start_from_the_models_class_mix_and_not_the_kept_rows():
    labels = [0] * 20 + [1] * 20
    sampler = sampler_of(lambda a: a, np.array(labels, float)[:, None], labels, mix=(0.9, 0.1))
    assert sampler.changes(np.ones(1)).baseline[1] == pytest.approx(0.1, abs=0.01)
