"""How sure a cascade's small network must be, given the full model's error."""

import numpy as np
import pytest

from rarescene.decide.cascade import fit_cascade
from rarescene.decide.opinions import Opinions
from rarescene.errors import RecipeError
from rarescene.model.decision import Rule
from rarescene.recipe.files import load_recipe
from tests.synthetic import make_samples


@pytest.mark.parametrize(
    ("wrong", "tolerance", "threshold"), [(2, 1.5, 0.9625), (2, 4, 0.9), (30, 4, 0.75)]
)
def test_the_threshold_follows_the_error_down_to_a_floor(wrong, tolerance, threshold):
    labels, prior = np.repeat([0, 1], 50), np.full(2, 0.5)
    answers = np.eye(2)[np.where(np.arange(100) < wrong, 1, labels)]
    opinions = Opinions([answers, answers], np.zeros((2, 2)), labels, prior, prior)
    full, _ = opinions.of([0]).average(np.ones(1))
    cascade = fit_cascade(opinions, full, Rule(utility=np.eye(2)), None, tolerance)
    np.testing.assert_allclose(cascade.bars, threshold, rtol=1e-6)


@pytest.mark.parametrize(
    ("size", "settings", "expected"),
    [
        (64, [], 4),
        (256, [], 1.5),
        (64, ["cascade=small-first", "resample=smote"], 1.5),
        (256, ["cascade.tolerance=3"], 3),
    ],
)
def test_only_small_chips_under_the_default_methods_get_more_tolerance(size, settings, expected):
    recipe = load_recipe("auto", settings).resolve(make_samples((2, 2), size=size))
    assert recipe.cascade.tolerance == expected


def test_a_tolerance_beside_a_fixed_sureness_is_refused():
    with pytest.raises(RecipeError, match="only one of the two"):
        load_recipe("auto", ["cascade.tolerance=3", "cascade.sureness=0.9"])
