"""The decision rule `best-overlap`, on probabilities that are true by construction."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import jaccard_score, recall_score

from rarescene.decide import HeldOut
from rarescene.decide.overlap import BestOverlap
from rarescene.method import Context
from rarescene.model.heads import softmax
from tests.synthetic import make_classes

PRIOR = np.array([0.7, 0.25, 0.04, 0.01])


def held_out(count, prior=PRIOR, gap=1.8, seed=0):
    rng, classes = np.random.default_rng(seed), len(prior)
    labels = rng.choice(classes, count, p=prior)
    evidence = gap * (gap * np.eye(classes)[labels] + rng.normal(size=(count, classes)))
    probabilities = softmax(evidence + np.log(np.maximum(prior, 1e-300)))
    return HeldOut(probabilities, labels, make_classes(classes), prior, np.ones(classes))


def rule_of(data, **settings):
    return BestOverlap(**settings).fit(data, Context(0))[0]


def test_it_beats_the_likeliest_class_and_equal_priors_in_mean_iou():
    new = held_out(50_000, seed=1)
    chosen = rule_of(held_out(300))(new.probabilities)
    others = [(new.probabilities / PRIOR**power).argmax(axis=1) for power in (0, 1, 0.25, 0.5)]
    found, likeliest, equal, *between = (
        jaccard_score(new.labels, each, average="macro") for each in (chosen, *others)
    )
    assert found > max(likeliest, equal) + 0.005
    assert found > max(between) - 0.005


def test_classes_of_one_size_get_no_favour():
    factors = np.diag(rule_of(held_out(3000, np.full(3, 1 / 3))).utility)
    np.testing.assert_allclose(factors, 1, atol=0.05)


def test_without_held_out_samples_rarer_classes_get_more_favour_up_to_a_limit():
    factors = np.diag(rule_of(held_out(0)).utility)
    assert (np.diff(factors) > 0).all() and factors[-1] < 3 * factors[0]


@pytest.mark.parametrize("count", [0, 200])
def test_a_class_that_has_no_share_is_never_chosen(count):
    rule = rule_of(held_out(count, np.array([0.8, 0, 0.2])))
    assert rule(np.array([[0.05, 0.9, 0.05]])) == [2]


def test_a_class_that_was_never_held_out_keeps_a_moderate_favour():
    data = held_out(300)
    kept = data.labels != 3
    data = replace(data, probabilities=data.probabilities[kept], labels=data.labels[kept])
    factors = np.diag(rule_of(data).utility)
    assert factors[0] < factors[3] < 20 * factors[0]


def test_a_minimum_recall_is_met_on_top():
    data = held_out(2000)
    chosen = rule_of(data, min_recall={"class2": 0.9})(data.probabilities)
    assert recall_score(data.labels, chosen, average=None)[2] >= 0.9
