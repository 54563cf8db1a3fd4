"""The dense encoder's features, against a network run once, SciPy and a least-squares fit."""

from itertools import product

import numpy as np
import pytest
from scipy import ndimage

from rarescene.encode import dense
from rarescene.encode.auto import SMALL_BACKBONE
from rarescene.encode.codebook import fit_codebook
from rarescene.model import dense_stage
from rarescene.model.runtime import session
from rarescene.model.views import TURNS
from rarescene.recipe.pixels import unlabelled_context
from tests.pixel_models import FINE, paint, planted_classes, small_network, write_landscape
from tests.published import published_weights

SIDE = 50  # of the pixels to encode
PIXELS = np.array([(0, 0), (0, 49), (49, 0), (49, 49), (16, 32), (7, 21), (30, 3)])


def make_block(network, holes=False):
    side = SIDE + 2 * network.reach
    block = paint(planted_classes(side, side), noise=40).astype(np.float32)
    if holes:
        block[:, : network.reach] = block[:, network.reach + 8 :, network.reach + 22][:, :9] = (
            np.nan
        )
    return block


def run_once(stages, colours):
    """Each stage's output for the whole picture, without tiles."""
    outputs = [colours[None]]
    for stage in stages:
        outputs += session(stage.graph).run(None, {"cells": outputs[-1]})
    return [output[0] for output in outputs[1:]]


def pooling_weights():
    """A mean over 3 cells, and then one over 3 cells that lie 2 apart."""
    taps = np.convolve([1, 1, 1], [1, 0, 1, 0, 1]) / 9
    return np.outer(taps, taps)


def assert_values_and_deviations(network, block):
    """The first two thirds of each stage's features are those of one run over the whole block."""
    start = network.reach % network.cell  # so that the pixel at the corner lies on a cell
    colours = (block[:, start:, start:] - network.low[:, None, None]) / network.span[:, None, None]
    features, stride = network.encode_pixels(block, (0, 0), PIXELS), 1
    for place, cells in enumerate(run_once(network.stages, colours.clip(-0.25, 1.25))):
        stride *= network.stages[place].stride
        means, squares = (
            ndimage.correlate(cells.astype(float) ** power, pooling_weights()[None])
            for power in (1, 2)
        )
        at = (PIXELS + network.reach - start).T / stride
        planes = [*cells, *np.sqrt(np.maximum(squares - means**2, 0))]
        expected = np.transpose([ndimage.map_coordinates(each, at, order=1) for each in planes])
        np.testing.assert_allclose(features[:, : len(planes)], expected, atol=2e-3)
        features = features[:, 3 * len(cells) :]
    assert not features.size


def test_features_are_those_of_the_network_run_once(monkeypatch):
    monkeypatch.setattr(dense_stage, "_TILE", 5)
    network = small_network(codebook=False)
    assert_values_and_deviations(network, make_block(network))


def test_a_fitted_feature_is_a_local_ridge_regression_on_colour():
    network = small_network(codebook=False)
    block, start = make_block(network), network.reach % network.cell
    colours = block[:, start:, start:] / 255
    cells = run_once(network.stages[:1], colours)[0]
    guide = np.tensordot(network.whitening, colours, 1)
    own = ndimage.uniform_filter(guide, (1, 3, 3))
    for _ in range(2):
        guide = ndimage.correlate(guide, np.outer([1, 2, 1], [1, 2, 1])[None] / 16)[:, ::2, ::2]

    pixels, roots = np.array([(0, 0), (16, 32), (4, 44)]), np.sqrt(pooling_weights()).reshape(-1, 1)
    found = network.encode_pixels(block, (0, 0), pixels)[:, 2 * len(cells) : 3 * len(cells)]
    for (row, column), fitted in zip(pixels + network.reach - start, found, strict=True):
        near = np.s_[:, row // 4 - 3 : row // 4 + 4, column // 4 - 3 : column // 4 + 4]
        inputs = np.column_stack([guide[near].reshape(3, -1).T, np.ones(49)])
        inputs = np.vstack([roots * inputs, np.sqrt(0.03) * np.eye(3, 4)])
        targets = np.vstack([roots * cells[near].reshape(-1, 49).T, np.zeros((3, len(cells)))])
        coefficients = np.linalg.lstsq(inputs, targets, rcond=None)[0]
        np.testing.assert_allclose(fitted, [*own[:, row, column], 1] @ coefficients, atol=1e-4)


@pytest.mark.parametrize("corner", [(0, 0), (15, 1), (-4_199_989, 600_005)])
def test_scattered_pixels_planes_and_scores_agree(corner):
    network = small_network()
    block, whole = make_block(network, holes=True), (slice(0, SIDE),) * 2
    maps = network.maps(block, corner)
    planes = maps.features(whole)
    assert planes.shape == (network.width, SIDE, SIDE)
    scattered = network.encode_pixels(block, corner, PIXELS)
    np.testing.assert_allclose(scattered, planes[:, *PIXELS.T].T, atol=1e-4)
    weights = np.random.default_rng(0).normal(size=(4, network.width)).astype(np.float32)
    expected = np.tensordot(weights, planes, 1)
    np.testing.assert_allclose(maps.scorer(weights)(whole), expected, atol=2e-3)


@pytest.mark.parametrize("view", TURNS, ids=lambda view: f"{view.turns}{'m' * view.mirrored}")
def test_a_view_gives_the_features_of_the_turned_ground_whatever_the_block(view):
    network = small_network()
    block, side = make_block(network, holes=True), 2 * network.reach + 1

    def turned(planes):
        return np.rot90(planes[..., ::-1] if view.mirrored else planes, view.turns, axes=(1, 2))

    # The origin of the ground is the pixel (3, 5), and stays the origin when the ground is turned.
    numbers = turned(np.arange(SIDE**2).reshape(1, SIDE, SIDE))[0]
    origin, *moved = (np.argwhere(numbers == r * SIDE + c)[0] for r, c in [(3, 5), *PIXELS])
    expected = network.encode_pixels(turned(block), tuple(-origin), np.array(moved))
    np.testing.assert_array_equal(network.encode_pixels(block, (-3, -5), PIXELS, view), expected)
    for (row, column), features in zip(PIXELS[-2:], expected[-2:], strict=True):
        own = block[:, row : row + side, column : column + side + 9]
        alone = network.encode_pixels(own, (row - 3, column - 5), np.zeros((1, 2), int), view)
        np.testing.assert_array_equal(alone[0], features)


def test_memberships_follow_the_kinds_of_cells_and_a_single_kind_has_one_code():
    kinds = np.arange(600) % 3
    cells = np.random.default_rng(0).normal(5 * np.eye(3, 9)[kinds], 0.3).T
    codebook = fit_codebook(cells, np.eye(9), 16, 14, 0)
    nearest = (codebook.weights @ cells + codebook.biases[:, None]).argmax(axis=0)
    assert len(set(zip(nearest, kinds, strict=True))) == len(set(nearest)) > 3
    assert len(fit_codebook(np.ones((9, 600)), np.eye(9), 16, 14, 0)) == 1


@pytest.fixture(scope="module")
def mobilenet(tmp_path_factory):
    published_weights(SMALL_BACKBONE)
    land = write_landscape(tmp_path_factory.mktemp("land"), FINE)
    samples = land.samples()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dense, "_BLOCKS", 4)
        return dense.DenseBackbone().fit(samples, None, unlabelled_context(samples, 0)).encoder


def test_mobilenets_features_are_those_of_the_network_run_once(mobilenet):
    network = mobilenet.model_copy(update={"codebook": None})
    assert_values_and_deviations(network, make_block(network))


def test_mobilenet_gives_a_pixel_the_same_bits_in_any_block(mobilenet):
    block, side = make_block(mobilenet, holes=True), 2 * mobilenet.reach + 1
    expected = mobilenet.encode_pixels(block, (-3, 1000), PIXELS)
    for (row, column), features in zip(PIXELS[-3:], expected[-3:], strict=True):
        own = block[:, row : row + side, column : column + side]
        alone = mobilenet.encode_pixels(own, (row - 3, column + 1000), np.zeros((1, 2), int))
        np.testing.assert_array_equal(alone[0], features)


def test_no_stage_of_mobilenet_sees_beyond_its_halo(mobilenet):
    rng, channels = np.random.default_rng(0), 3
    for stage in mobilenet.stages:
        cells, other = rng.random((2, channels, *[4 * stage.halo + 1] * 2), np.float32)
        seen = np.s_[:, stage.halo : -stage.halo, stage.halo : -stage.halo]
        other[seen], centre = cells[seen], 2 * stage.halo // stage.stride
        first, second = (run_once([stage], each)[0][:, centre, centre] for each in (cells, other))
        np.testing.assert_array_equal(first, second)
        np.testing.assert_array_equal(stage(cells[seen])[:, 0, 0], first)
        channels = stage.channels


def test_skipping_flat_margins_and_tiling_change_no_bit(mobilenet, monkeypatch):
    monkeypatch.setattr(dense_stage, "_TILE", 11)
    monkeypatch.setattr(dense_stage, "_TILE_HALOS", 1)
    stage, rng = mobilenet.stages[0], np.random.default_rng(0)
    margin = stage.halo // stage.stride
    for varying in product(
        [np.s_[:0], np.s_[:9], np.s_[49:66], np.s_[-1:]], [np.s_[:], np.s_[64:65]]
    ):
        cells = np.full((3, 121, 125), 0.4, np.float32)
        cells[:, *varying] = rng.random(cells[:, *varying].shape)
        expected = run_once([stage], cells)[0][:, margin:-margin, margin:-margin]
        np.testing.assert_array_equal(stage(cells), expected)


def test_an_enlarging_stage_gives_the_map_of_the_doubled_image(mobilenet):
    plain, image = mobilenet.stages[0], np.random.default_rng(0).random((3, 171, 93), np.float32)
    enlarging = plain.model_copy(update={"stride": 2, "halo": 6, "enlarges": True})
    doubled = ndimage.zoom(image, (1, 341 / 171, 185 / 93), order=1)
    np.testing.assert_allclose(enlarging(image), plain(doubled), atol=1e-3)
