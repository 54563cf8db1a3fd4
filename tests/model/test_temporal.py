from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rarescene.augmentation.series import OtherYears
from rarescene.encode.temporal import TemporalKernels
from rarescene.imagery import Band, Imagery, Scaling, bands_of_series
from rarescene.method import Context
from rarescene.model.byte_products import product, product_as_bytes, to_bytes
from rarescene.model.temporal import INPUT_LEVELS, WEIGHT_LEVELS
from rarescene.season import Season
from tests.fits import fitted
from tests.synthetic import samples_of

UNDATED = (Band(name="height"), Band(name="soil", categories=((1, "sand"), (2, "clay"))))


def series_samples(steps=23, size=1, undated=(), count=4):
    season = Season(start=date(2020, 1, 1), step_days=10, steps=steps)
    bands = bands_of_series(season, [Band(name="red"), Band(name="nir")], undated)
    ones = np.ones(len(bands))
    scaling = Scaling(low=-2 * ones, high=2 * ones, median=0 * ones, spread=4 * ones)
    fields = {"unit": "pixel", "dtype": "float32", "rgb": (0, 0, 0), "chip_size": size}
    imagery = Imagery(bands=bands, season=season, scaling=scaling, **fields)
    values = np.random.default_rng(0).normal(size=(count, len(bands), size, size))
    return replace(samples_of(values, np.arange(count) % 2, 2), imagery=imagery)


def encoder_of(samples, seed=0, **settings):
    return TemporalKernels(**settings).fit(samples, None, Context(seed)).encoder


def test_features_are_the_pooled_responses_of_the_kernels():
    samples = series_samples(steps=5)
    encoder, chips = encoder_of(samples, kernels=8, periods=3), samples.read([0])
    series = np.pad(chips.reshape(5, 2), ((2, 2), (0, 0)), "edge")
    weights = (encoder.weights - 128.0) / WEIGHT_LEVELS
    kernels, biases = weights[:, :-1], weights[:, -1] * 127 / INPUT_LEVELS
    responses = np.array([kernels @ series[step : step + 5].ravel() + biases for step in range(5)])
    pooled = np.array([[2, 1, 0, 0, 0], [0, 1, 2, 1, 0], [0, 0, 0, 1, 2]]) @ responses.clip(0, 1)
    expected = np.append(16 * pooled, 128 + 16 * responses.max(axis=0))
    assert_allclose(encoder.encode(chips, samples.imagery)[0], expected, atol=3)


def test_products_of_bytes_are_exact_even_at_their_limits():
    left, right = np.random.default_rng(0).choice([-127, -3, 0, 50, 127], (2, 300, 300))
    exact = left @ right
    assert_array_equal(product(to_bytes(left), to_bytes(right)), exact)
    found = product_as_bytes(to_bytes(left), to_bytes(right), 1024)
    assert_array_equal(found, (np.rint(exact / 1024) + 128).clip(0, 255))


@pytest.mark.parametrize("settings", [{}, {"select": "random-subset"}, {"classify": "extra-trees"}])
def test_a_model_classifies_as_its_members_do_from_the_features(settings):
    samples = series_samples(count=24)
    samples.chips[0].source.pixels[samples.labels == 1, :6] += 2
    quick = {"encode": {"method": "temporal", "kernels": 16}, "validation.rounds": 1}
    model = fitted(samples, quick | settings, "auto").model()
    chips = series_samples(count=600).read(range(600)) * 1.5
    found, expected = (
        model.classify(chips),
        model.judge([model.encoders[0].encode(chips, samples.imagery)]),
    )
    assert_allclose(found.probabilities, expected.probabilities, atol=2e-3)
    assert_allclose(found.novelty, expected.novelty, rtol=1e-4)
    assert_allclose(
        model.classify(chips[555:556]).probabilities[0], found.probabilities[555], 1e-12
    )
    assert np.median(found.novelty) < model.classify(chips[:1] + 9).novelty[0] > 1


@pytest.mark.parametrize(
    ("steps", "size", "stride", "undated"),
    [(23, 1, 1, ()), (2, 1, 2, ()), (36, 3, 1, UNDATED), (48, 4, 2, ())],
)
def test_a_pixel_has_the_same_features_in_a_block_and_alone(steps, size, stride, undated):
    samples = series_samples(steps, size, undated)
    encoder, imagery, rng = encoder_of(samples), samples.imagery, np.random.default_rng(1)
    side = 14 * stride + size
    block = rng.normal(size=(len(imagery.bands), side, side)).astype(np.float32)
    block[:, rng.random((side, side)) < 0.1] = np.nan
    wanted = rng.random((15, 15)) < 0.9
    alone = [
        encoder.encode(block[None, :, top : top + size, left : left + size], imagery)[0]
        for top, left in np.argwhere(wanted)[::9] * stride
    ]
    features = encoder.encode_grid(block, imagery, stride, wanted)
    assert np.isfinite(features).all()
    assert_array_equal(features[::9], alone)


def test_neighbours_undated_bands_and_categories_all_count():
    samples = series_samples(size=3, undated=UNDATED)
    chips = samples.read([0] * 6)
    chips[:, -1] = 1
    chips[1, :-2, 0, 0] += 1
    chips[2, -2] += 1
    chips[3:, -1] = np.reshape([2, 7, 8], (3, 1, 1))
    features = encoder_of(samples).encode(chips, samples.imagery)
    assert len(np.unique(features, axis=0)) == 5
    assert_array_equal(features[4], features[5])  # categories that training never saw


def test_the_seed_sets_the_kernels():
    samples = series_samples()
    digests = [encoder_of(samples, seed).digest for seed in (0, 0, 1)]
    assert digests[0] == digests[1] != digests[2]


def test_copies_of_other_years_alter_only_the_series_and_do_not_depend_on_the_batch():
    samples = series_samples(size=3, undated=UNDATED)
    grown = OtherYears(copies=2).augment(samples, Context(0))
    copies, parents = grown.read(range(4, 12)), samples.read(np.repeat(range(4), 2))
    assert_array_equal(grown.groups[4:], np.repeat(range(4), 2))
    assert_array_equal(copies[:, -2:], parents[:, -2:])
    assert np.isfinite(copies).all()
    assert (copies[:, :-2] != parents[:, :-2]).all()
    assert_array_equal(grown.read([9])[0], copies[5])
    plain = OtherYears(copies=2, missing=0, shift_days=0, gain=0).augment(samples, Context(0))
    assert_array_equal(plain.read(range(4, 12)), parents)
