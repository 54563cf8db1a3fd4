"""Fitting members where resampling or self-training could change which classes there are."""

import numpy as np
import pytest

from rarescene.encode.store import FeatureStore
from rarescene.pipeline.fit_stages import PipelineFitter
from rarescene.recipe.files import load_recipe, self_trained
from tests.files import TINY_NETWORK
from tests.fits import SPECTRAL
from tests.synthetic import make_samples


def heads_of(samples, sampler):
    recipe = self_trained(load_recipe(SPECTRAL, {"resample": sampler})).resolve(samples)
    pool = make_samples((8, 8, 8), size=8, seed=1)
    members = PipelineFitter(recipe, 0, FeatureStore(), pool.chips).fit_candidates(samples).members
    return [member.candidates[0].head for member in members]


@pytest.mark.parametrize("sampler", ["none", "smote-enn", "random-under"])
def test_a_fold_of_one_class_gets_constant_heads_whatever_the_pool_holds(sampler):
    heads = heads_of(make_samples((0, 12, 0), size=8), sampler)
    assert heads
    for head in heads:
        assert head.mix.tolist() == [0, 1, 0] and not np.any(head.weights[0])


@pytest.mark.parametrize("sampler", ["smote-enn", "random-under"])
def test_one_sample_of_a_second_class_is_learnt_after_resampling(sampler):
    heads = heads_of(make_samples((1, 12, 0), size=8, jitter=200), sampler)
    assert len(heads) == 2
    assert all(head.mix[:2].all() and np.any(head.weights[0]) for head in heads)


@pytest.mark.parametrize("settings", [["encode=spectral"], TINY_NETWORK])
@pytest.mark.parametrize(("active", "is_told"), [(24, True), (10, False)])
def test_a_far_outlier_is_told_of_unless_its_feature_is_mostly_zero(
    settings, active, is_told, monkeypatch
):
    samples, features = make_samples((12, 12), size=32), FeatureStore.features

    def with_an_outlier(*arguments):
        values = features(*arguments)
        values[:] = (np.linspace(1, 2, 24) * (np.arange(24) < active))[:, None]
        values[0, 0] = 1e6
        return values

    monkeypatch.setattr(FeatureStore, "features", with_an_outlier)
    recipe = load_recipe("no-remedy", settings).resolve(samples)
    notices = PipelineFitter(recipe, 0, FeatureStore()).fit_candidates(samples).context.notices
    assert any("capped in 1 sample" in notice for notice in notices) == is_told
