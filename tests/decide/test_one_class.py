import numpy as np
import pytest
from scipy.stats import norm
from scipy.stats.mstats import hdquantiles

from rarescene.decide.one_class import ClassAndBackground
from rarescene.model.decision import sigmoid

GAP = 6  # between the scores of the class and of the rest, whose deviations are 1


def scores(share, labels=30, wrong=0, seed=0):
    rng = np.random.default_rng(seed)
    labelled = rng.normal(GAP * (np.arange(labels) >= wrong))
    return ClassAndBackground(labelled, rng.normal(GAP * (rng.random(4000) < share)), labels)


def calibrated(found, share=None):
    slope, midpoint = found.curve(share)
    own, background = (slope * (each - midpoint) for each in (found.labelled, found.background))
    return ClassAndBackground(own, background, found.independent), slope, midpoint


def test_the_quantile_is_harrell_and_davis():
    found = scores(0.1)
    assert found.quantile(0.1) == pytest.approx(hdquantiles(found.labelled, 0.1)[0])


@pytest.mark.parametrize("recall", [0.5, 0.8, 0.9])
def test_a_stated_recall_holds_on_average_for_new_samples(recall):
    reached = [norm.sf(scores(0.1, seed=seed).for_recall(recall), GAP) for seed in range(200)]
    assert np.mean(reached) == pytest.approx(recall, abs=0.015)


@pytest.mark.parametrize("share", [0.01, 0.1, 0.5])
@pytest.mark.parametrize("wrong", [0, 5])
def test_the_share_and_the_default_threshold_withstand_a_common_class_and_wrong_labels(
    share, wrong
):
    found, slope, midpoint = calibrated(scores(share, wrong=wrong))
    assert sigmoid(found.background).mean() == pytest.approx(share, rel=0.25)
    threshold = found.for_best_f1() / slope + midpoint
    hits, false = share * norm.sf(threshold, GAP), (1 - share) * norm.sf(threshold)
    assert 2 * hits / (share + hits + false) > 0.93


def test_a_known_share_is_the_mean_probability():
    assert sigmoid(calibrated(scores(0.1), 0.03)[0].background).mean() == pytest.approx(0.03)


def test_labels_of_one_score_are_all_found():
    tied = ClassAndBackground(np.full(30, 4.0), np.r_[np.zeros(990), np.full(10, 4.0)], 30)
    found = calibrated(tied)[0]
    for threshold in (found.for_best_f1(), found.for_recall(0.9)):
        assert found.background[0] < threshold < found.labelled[0]
