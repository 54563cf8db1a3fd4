from dataclasses import replace

import numpy as np
import pytest

from rarescene.evaluation import importance
from rarescene.evaluation.importance import HeldOutFold, measure_importance
from rarescene.model.heads import softmax
from rarescene.samples import Predictions
from rarescene.unknown_classes import extend
from tests.planted_rows import dataset_of
from tests.synthetic import make_samples


def model_of(samples, logits, asked=None):
    """One fold of all samples. `logits` maps (n, variables) values to evidence for each class."""
    mix = samples.counts / len(samples)

    def classify(chips):
        if asked is not None:
            asked.append(len(chips))
        probabilities = softmax(logits(chips[:, :, 0, 0]) + np.log(mix))
        return Predictions(probabilities, probabilities.argmax(axis=1), np.zeros(len(chips)))

    return [HeldOutFold(np.arange(len(samples)), classify, mix)]


def table(sizes, noise=1, seed=0, groups=None):
    """The first column is the class's index."""
    rng, labels = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    columns = {f"noise {at}": rng.normal(size=len(labels)) for at in range(noise)}
    names = [f"class {at}" for at in range(len(sizes))]
    return dataset_of({"key": labels * 1.0} | columns, labels, names, groups=groups).samples


def by_key(class_count):
    return lambda values: 100.0 * (values[:, :1] == np.arange(class_count))


def test_a_deciding_column_drops_every_class_to_chance_whatever_its_size():
    samples = table((400, 40, 8, 4))
    found = measure_importance(samples, model_of(samples, by_key(4)), seed=0)
    key, noise = found.ranking
    assert (found.probability, key.name) == (1, "key")
    assert (key.drop, key.balanced_accuracy_drop) == pytest.approx((0.75, 0.75), abs=0.01)
    assert [one.drop for one in key.classes.values()] == pytest.approx([0.75] * 4, abs=0.01)
    assert (noise.drop, noise.interval, noise.significant) == (0, (0, 0), False)


def test_intervals_cover_zero_for_noise_that_the_model_uses():
    overall, of_rare = [], []
    for seed in range(8):
        samples = table((60, 30, 4), noise=15, seed=seed)
        weights = np.random.default_rng(seed).normal(size=(15, 3)) / 3
        folds = model_of(samples, lambda values, weights=weights: values[:, 1:] @ weights)
        for one in measure_importance(samples, folds, seed).ranking:
            if one.name != "key":
                overall.append(one.interval[0] <= 0 <= one.interval[1])
                low, high = one.classes["class 2"].interval
                of_rare.append(low <= 0 <= high)
    assert 0.9 <= np.mean(overall) < 1 and np.mean(of_rare) >= 0.9


def test_intervals_count_groups_and_not_rows():
    labels, rng = np.repeat([0, 1], 200), np.random.default_rng(0)
    plots = np.arange(400) // 20
    columns = {"key": labels + rng.normal(size=20)[plots] + rng.normal(size=400) / 100}
    widths = []
    for groups in (None, plots.astype(str)):
        samples = dataset_of(columns, labels, ("a", "b"), groups=groups).samples
        folds = model_of(samples, lambda values: (values - 0.5) * [-1, 1])
        found = measure_importance(samples, folds, 0)
        widths.append(np.ptp(found.ranking[0].interval))
    assert found.groups == 20 and widths[1] > 3 * widths[0]


def test_a_class_of_one_sample_has_no_interval():
    samples = table((20, 20, 1))
    key = measure_importance(samples, model_of(samples, by_key(3)), 0).ranking[0]
    assert key.classes["class 2"].interval is None and key.significant


def test_work_is_bounded_and_keeps_the_rare_class(monkeypatch):
    monkeypatch.setattr(importance, "_MOST_VALUES", 200_000)
    samples, asked = table((5000, 10), noise=9), []
    found = measure_importance(samples, model_of(samples, by_key(2), asked), 0)
    assert sum(asked) < 4000 and found.samples < 200
    assert found.ranking[0].classes["class 1"].drop == pytest.approx(0.5, abs=0.01)


def test_classes_that_the_model_lacks_are_left_out():
    samples = table((20, 20))
    folds = model_of(samples, by_key(2))
    targets = np.pad(samples.targets, ((0, 0), (0, 1)))
    targets[::10] = (False, False, True)
    tested = replace(samples, targets=targets, classes=extend(samples.classes, {"new": None}))
    found = measure_importance(tested, folds, 0)
    assert found.samples == 36 and list(found.ranking[0].classes) == ["class 0", "class 1"]


def test_there_is_none_for_imagery_or_for_folds_of_one_class():
    assert measure_importance(make_samples((4, 4)), [], 0) is None
    samples = table((20, 20))
    (whole,) = model_of(samples, by_key(2))
    folds = [replace(whole, rows=np.flatnonzero(samples.labels == at)) for at in (0, 1)]
    assert measure_importance(samples, folds, 0) is None
