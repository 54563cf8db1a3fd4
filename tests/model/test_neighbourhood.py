"""The neighbourhood encoder's features, against SciPy's filters."""

import numpy as np
import pytest
from scipy import ndimage

from rarescene.model.neighbourhood import Neighbourhood
from rarescene.model.spectral import Channels
from tests.synthetic import make_imagery

RAMPS, BANDS, REACH = 4, 3, 7


def make_encoder(steps=(1, 2, 4), ramps=RAMPS):
    rng = np.random.default_rng(0)
    return Neighbourhood(
        channels=Channels(values=[(0,), (1,), (2,)], limits=[(0, -1e6, 1e6)]),
        centre=np.full(BANDS, 100),
        scale=np.full(BANDS, 20),
        directions=rng.normal(size=(ramps, BANDS)),
        starts=rng.normal(size=ramps),
        steps=steps,
    )


def make_block(holes=False):
    block = np.random.default_rng(1).normal(100, 20, (BANDS, 40, 45)).astype(np.float32)
    if holes:
        block[:, :9], block[:, 15:20, 10:30], block[1, 25, 25] = np.nan, np.nan, np.nan
    return block


def mean_of_valid(planes, valid, step):
    kernel = np.zeros((1, 2 * step + 1, 2 * step + 1))
    kernel[:, ::step, ::step] = 1
    counts = ndimage.correlate(valid[None].astype(float), kernel)
    return ndimage.correlate(np.where(valid, planes, 0), kernel) / np.maximum(counts, 1)


@pytest.mark.parametrize("holes", [False, True])
def test_features_are_means_over_the_valid_pixels(holes):
    encoder, block = make_encoder(), make_block(holes)
    valid, channels = np.isfinite(block).all(axis=0), (block.astype(float) - 100) / 20
    ramps = np.tensordot(encoder.directions, channels, 1) - encoder.starts[:, None, None]
    own = np.concatenate([ramps.clip(0, 1), channels])
    variance = mean_of_valid(channels**2, valid, 1) - mean_of_valid(channels, valid, 1) ** 2
    first = np.concatenate([(variance + 1e-4) ** 0.25, mean_of_valid(own, valid, 1)])
    second = mean_of_valid(first, valid, 2)
    expected = np.concatenate([own, first, second, mean_of_valid(second, valid, 4)])

    inner = np.s_[..., REACH:-REACH, REACH:-REACH]
    found = encoder.features(block)
    assert len(found) == encoder.width and np.isfinite(found).all()
    np.testing.assert_allclose(found[:, valid[inner]], expected[inner][:, valid[inner]], atol=1e-4)


@pytest.mark.parametrize("size", [15, 16, 21])
def test_a_chip_gives_the_features_of_its_centre_in_a_block(size):
    encoder, block, before = make_encoder(), make_block(holes=True), (size - 1) // 2
    pixels = np.array([(10, 10), (14, 20), (25, 26), (29, 34)])
    chips = np.stack([block[:, top:, left:][:, :size, :size] for top, left in pixels - before])
    expected = encoder.features(block)[:, *(pixels - REACH).T].T
    np.testing.assert_array_equal(encoder.encode(chips, make_imagery(BANDS, size)), expected)


@pytest.mark.parametrize(("steps", "ramps"), [((1, 2, 4), 4), ((1, 1), 4), ((1,), 0), ((), 4)])
def test_scores_are_the_weights_times_the_features(steps, ramps):
    encoder, block = make_encoder(steps, ramps), make_block(holes=True)
    weights = np.random.default_rng(0).normal(size=(5, encoder.width)).astype(np.float32)
    features = encoder.features(block)
    scores, nearest = encoder.scores(block, weights)
    np.testing.assert_allclose(scores, np.tensordot(weights, features, 1), atol=1e-4)
    np.testing.assert_array_equal(nearest, features[encoder.nearest_columns])


@pytest.mark.parametrize("wild", [2e6, -3.4e38, 3.4e38])
def test_a_wild_pixel_is_a_hole_to_its_neighbours_and_extreme_itself(wild):
    encoder, block, holed = make_encoder(), make_block(), make_block()
    block[0, 20, 20], holed[0, 20, 20] = wild, np.nan
    found, expected = encoder.features(block), encoder.features(holed)
    others = np.ones(found.shape[1:], bool)
    others[20 - REACH, 20 - REACH] = False
    np.testing.assert_array_equal(found[:, others], expected[:, others])
    assert np.isfinite(found).all() and np.sign(wild) * found[RAMPS][~others] > 6


def test_extreme_values_are_drawn_in_and_keep_their_order():
    values = np.array([-1e30, -1e5, -100, -20, 100, 219, 221, 500, 1e5, 1e30], np.float32)
    channel = make_encoder(steps=()).features(np.tile(values, (BANDS, 1, 1)))[RAMPS, 0]
    assert (np.diff(channel) > 0).all() and np.abs(channel).max() < 100
    np.testing.assert_allclose(channel[3:6], [-6, 0, 5.95], atol=1e-5)
