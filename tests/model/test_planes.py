"""Arithmetic on planes, and the filling of their holes, against SciPy and NumPy."""

import numpy as np
import pytest
from scipy import ndimage

from rarescene.model.mirroring import REACH, mirror_into_holes
from rarescene.model.planes import doubled, halved, matmul, sum_of_planes, tiles_of

FLAT = np.array([-1, -2], np.float32)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("outputs", [1, 2, 7, 64])
@pytest.mark.parametrize("channels", [1, 3, 128, 129, 400])
def test_a_pixels_product_is_the_same_to_the_bit_in_any_company(outputs, channels):
    weights, planes = noise(outputs, channels), noise(channels, 1, 1500, seed=1)
    whole, sums = matmul(weights, planes), sum_of_planes(planes)
    np.testing.assert_allclose(whole[:, 0], weights.astype(float) @ planes[:, 0], atol=1e-3)
    np.testing.assert_allclose(sums, planes.sum(axis=0, dtype=float), atol=1e-3)
    for count in (1, 2, 3, 15, 16, 17, 33, 130, 1025):
        some = np.s_[..., 5 : 5 + count]
        np.testing.assert_array_equal(matmul(weights, planes[some]), whole[some])
        np.testing.assert_array_equal(sum_of_planes(planes[some].copy()), sums[some])


def test_halving_is_a_binomial_blur_and_doubling_is_bilinear():
    planes, taps = noise(2, 9, 13), np.array([1, 2, 1]) / 4
    blurred = ndimage.correlate(planes, np.outer(taps, taps)[None])
    np.testing.assert_allclose(halved(planes), blurred[:, 1::2, 1::2], atol=1e-6)
    enlarged = ndimage.zoom(planes, (1, 17 / 9, 25 / 13), order=1)
    np.testing.assert_allclose(doubled(planes), enlarged, atol=1e-6)


@pytest.mark.parametrize("shape", [(1, 1), (10, 7), (11, 50)])
def test_tiles_cover_each_pixel_once(shape):
    covered = np.zeros(shape, int)
    for tile in tiles_of(*shape, 5, 7):
        covered[tile] += 1
        assert 0 < covered[tile].shape[0] <= 5 and 0 < covered[tile].shape[1] <= 7
    assert (covered == 1).all()


def filled(planes, valid):
    planes = np.where(valid, planes, np.float32(np.nan))
    mirror_into_holes(planes, valid, FLAT)
    return planes


def test_the_edge_of_a_raster_is_mirrored_and_the_far_ground_is_flat():
    planes, depth = noise(2, 40, 50), REACH // 2
    around = [(0, 0), (REACH, REACH), (REACH, REACH)]
    found = filled(np.pad(planes, around), np.pad(np.ones((40, 50), bool), REACH))
    near = np.s_[:, depth:-depth, depth:-depth]
    np.testing.assert_array_equal(found[near], np.pad(planes, around, "symmetric")[near])
    assert (found[:, :depth].T == FLAT).all() and (found[:, :, -depth:].T == FLAT).all()


@pytest.mark.parametrize("smoothness", [0, 3, 25])
def test_a_hole_is_filled_alike_in_every_block_that_holds_its_reach(smoothness):
    planes, valid = noise(2, 260, 260), ndimage.gaussian_filter(noise(260, 260), smoothness) > 0
    whole = filled(planes, valid)
    assert np.isfinite(whole).all()
    np.testing.assert_array_equal(whole[:, valid], planes[:, valid])
    inner = np.s_[:, REACH:-REACH, REACH:-REACH]
    for top, left in [(0, 0), (13, 70), (90, 41), (100, 100)]:
        part = np.s_[..., top : top + 160, left : left + 160]
        np.testing.assert_array_equal(filled(planes[part], valid[part])[inner], whole[part][inner])
