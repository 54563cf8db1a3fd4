"""Class-conditional conformal prediction."""

from dataclasses import replace

import numpy as np
import pytest

import rarescene
from rarescene.decide.coverage import fit_coverage
from rarescene.model.coverage import Coverage
from tests.fits import fitted, pixels_of
from tests.synthetic import make_samples


def test_floors_worked_out_on_paper():
    """Of n scores, floor((n + 1) × 0.1) − 1 lie below the floor."""
    coverage = Coverage(scores=tuple(np.arange(1, n + 1) / 100 for n in (0, 8, 9, 18, 19, 99)))
    assert coverage.floors(0.9) == pytest.approx([0, 0, 0.01, 0.01, 0.02, 0.1])
    assert coverage.too_small(0.9).tolist() == [True, True, False, False, False, False]
    assert coverage.possible(np.zeros((1, 6)), 0.9)[0].tolist() == [True, True, *[False] * 4]
    assert coverage.possible(np.full((1, 6), 0.02), 0.9)[0].tolist() == [*[True] * 5, False]
    assert coverage.floors(1e-12) == pytest.approx([0, 0.08, 0.09, 0.18, 0.19, 0.99])


@pytest.mark.parametrize("level", [0.8, 0.9])
def test_each_class_is_covered_at_the_level_however_badly_it_is_predicted(level):
    random, covered = np.random.default_rng(0), []
    for _ in range(500):
        scores = np.sort(random.beta((9, 1), (1, 9), (19, 2)), axis=0)
        new = random.beta((9, 1), (1, 9), (100, 2))
        covered.append(Coverage(scores=tuple(scores.T)).possible(new, level))
    assert np.mean(covered, axis=(0, 1)) == pytest.approx([level] * 2, abs=0.015)


def test_a_group_counts_once():
    samples = make_samples((12, 4))
    samples = replace(samples, groups=np.where(samples.labels == 0, np.arange(16) % 3, 7))
    probabilities = np.stack([samples.groups / 10, np.full(16, 0.5)], axis=1)
    common, rare = fit_coverage(samples, probabilities, seed=0).scores
    assert common == pytest.approx([0, 0.1, 0.2]) and rare.tolist() == [0.5]


def test_a_stored_model_covers_new_chips_and_always_keeps_a_small_class(tmp_path):
    rarescene.save(fitted(make_samples((60, 60, 1), jitter=40)).model(), tmp_path / "model")
    model, new = rarescene.load(tmp_path / "model"), make_samples((200, 200, 20), seed=1, jitter=40)
    possible = model.coverage.possible(model.classify(pixels_of(new)).probabilities, 0.8)
    assert possible[:, 2].all()
    for index in (0, 1):
        assert possible[new.labels == index, index].mean() == pytest.approx(0.8, abs=0.15)
        assert possible[new.labels == 1 - index, index].mean() < 0.5
