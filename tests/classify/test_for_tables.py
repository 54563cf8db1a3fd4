import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

from rarescene.classify.forests import ExtraTrees, RandomForest
from rarescene.classify.histogram_boosting import HistogramBoosting, binned
from rarescene.encode.store import FeatureStore
from rarescene.method import Context
from rarescene.model.heads import softmax
from rarescene.model_selection.folds import make_folds
from rarescene.pipeline.fit_recipe import fit_recipe
from rarescene.pipeline.fit_stages import PipelineFitter
from rarescene.recipe.files import load_recipe
from rarescene.threads import limited_to
from tests.awkward_features import AWKWARD
from tests.fits import fitted
from tests.planted_rows import dataset_of
from tests.synthetic import make_features


@pytest.mark.parametrize("counts", [(80, 0, 30, 12), (0, 90, 0, 20)])
def test_stored_boosting_gives_the_probabilities_of_scikit_learn(counts):
    features, method = make_features(counts, gap=0.5), HistogramBoosting(rounds=5, power=0)
    (head,) = method.fit(features, Context(0))
    bins = binned(features.values, features.labels)[1]
    library = HistGradientBoostingClassifier(**method.estimator().get_params())
    expected = library.fit(bins, features.labels).predict_proba(bins)
    found = softmax(head.scores(features.values)[:, head.mix > 0])
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_sharp_threshold_is_an_edge_of_the_bins():
    values = np.random.default_rng(0).normal(size=(5000, 1)).astype(np.float32)
    labels = (values[:, 0] > 2.1).astype(int)
    bins = binned(values, labels)[1][:, 0]
    assert bins[labels == 0].max() < bins[labels == 1].min()


@pytest.mark.parametrize("case", AWKWARD)
def test_boosting_takes_awkward_features(case):
    features = AWKWARD[case]
    (head,) = HistogramBoosting(rounds=2).fit(features, Context(0))
    assert np.isfinite(head.scores(features.values)).all()
    np.testing.assert_array_equal(head.mix > 0, features.counts > 0)


@pytest.mark.parametrize("kind", [ExtraTrees, RandomForest, HistogramBoosting])
def test_thinned_and_weighted_classes_are_declared_in_the_mix(kind):
    features = make_features((900, 0, 100, 25))
    features.values[:] = 0
    (head,) = kind(most_rows=525, power=0.5).fit(features, Context(0))
    expected = np.array([20, 0, 10, 5]) / 35  # the roots of 400, 100 and 25
    np.testing.assert_allclose(head.mix, expected, atol=1e-6)
    found = softmax(head.scores(features.values[:1])[0, head.mix > 0])
    np.testing.assert_allclose(found, expected[expected > 0], atol=0.02)


def rule_among_noise(count, seed):
    """A rare class that only two thresholds together decide, beside eight idle columns."""
    values = np.random.default_rng(seed).normal(size=(count, 10))
    labels = (values[:, 0] * values[:, 1] > 1).astype(int)
    return dataset_of({f"v{at}": each for at, each in enumerate(values.T)}, labels).samples


@pytest.mark.parametrize("count", [600, 3300])
def test_the_default_finds_an_interaction_whatever_the_threads(count):
    samples, unseen = rule_among_noise(count, 0), rule_among_noise(1000, 1)
    recipe = load_recipe("auto", {"validation.rounds": 1}).resolve(samples)
    found = []
    for threads in (1, 2):
        with limited_to(threads):
            fitter = PipelineFitter(recipe, 0, FeatureStore())
            model = fit_recipe(fitter, samples, make_folds(samples, 5, 0)).model()
        found.append(model.classify(unseen.read(range(1000))))
    np.testing.assert_array_equal(found[0].probabilities, found[1].probabilities)
    right = found[0].labels == unseen.labels
    assert right.mean() > 0.9 and right[unseen.labels == 1].mean() > 0.7


def test_a_large_table_gets_three_folds_unless_the_user_says():
    samples = rule_among_noise(10_001, 0)
    recipes = [load_recipe("auto", each).resolve(samples) for each in ([], ["validation.folds=5"])]
    assert [recipe.validation.folds for recipe in recipes] == [3, 5]


def test_the_novelty_of_a_large_table_is_fitted_to_a_draw_of_its_rows(monkeypatch):
    monkeypatch.setattr("rarescene.pipeline.fit_recipe._MOST_FOR_NOVELTY", 300)
    samples, chips = rule_among_noise(900, 0), rule_among_noise(200, 1).read(range(200))
    model = fitted(samples, recipe={"classify": "logistic"}).model()
    assert (model.classify(chips).novelty > 1).mean() < 0.1
    assert (model.classify(chips * 10).novelty > 1).all()
