import numpy as np
import pytest
from numpy.testing import assert_allclose

from rarescene.model.decision import Standardiser
from tests.fits import fitted, pixels_of
from tests.synthetic import make_features, make_samples, samples_of


@pytest.mark.parametrize("wild", [-9999, 1e20])
def test_a_few_wild_values_hardly_move_the_standardiser(wild):
    features = make_features((100, 40, 6))
    spoilt = features.values.copy()
    spoilt[[0, 1, 110, -1], 2] = wild
    clean, found = (Standardiser.of(each, features.targets) for each in (features.values, spoilt))
    assert_allclose(found.scale, clean.scale, rtol=0.15)
    assert np.abs(found(spoilt)).max() < 5


def test_a_class_of_extreme_values_is_no_outlier():
    features = make_features((500, 40, 3))
    values = features.values.copy()
    values[-3:, 0] = 2000, 3000, 5000
    standard = Standardiser.of(values, features.targets)(values)
    assert_allclose(standard[:, 0], (values[:, 0] - values[:, 0].mean()) / values[:, 0].std(), 1e-3)


@pytest.fixture(scope="module")
def clean():
    samples = make_samples((60, 30, 10), size=5, jitter=20)
    return samples, fitted(samples).model()


@pytest.mark.parametrize("wild", [-5000, 65_535, 1e20])
def test_wild_pixels_under_and_beside_labels_spoil_no_model(clean, wild):
    samples, expected = clean
    pixels = pixels_of(samples)
    pixels[0, :, 2, 2] = pixels[70, 1, 2, 2] = pixels[5, :, 1, 2] = pixels[-1, :, 0, 0] = wild
    model = fitted(samples_of(pixels, samples.labels, 3)).model()
    new = pixels_of(make_samples((100, 100, 100), size=5, jitter=20, seed=1))
    found, wanted = model.classify(new), expected.classify(new)
    assert (found.labels == wanted.labels).mean() > 0.96
    assert found.confidence.mean() == pytest.approx(wanted.confidence.mean(), abs=0.02)
    assert np.median(found.novelty / wanted.novelty) == pytest.approx(1, abs=0.15)
    novelty = model.classify(pixels[:1]).novelty[0]
    assert np.isfinite(novelty) and novelty > 1


def test_ships_are_found_though_each_is_one_very_bright_pixel():
    def sea_and_ships(counts, seed):
        random, labels = np.random.default_rng(seed), np.repeat([0, 1], counts)
        pixels = random.exponential(20, (len(labels), 2, 5, 5))
        pixels[labels == 1, :, 2, 2] *= 0
        pixels[labels == 1, :, 2, 2] += 10 ** random.uniform(3.5, 5, (counts[1], 1))
        return samples_of(pixels, labels, 2)

    model, new = fitted(sea_and_ships((200, 6), 0)).model(), sea_and_ships((200, 50), 1)
    found = model.classify(pixels_of(new)).labels
    assert found[200:].mean() > 0.9 and found[:200].mean() < 0.02
