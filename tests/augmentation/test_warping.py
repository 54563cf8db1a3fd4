import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from rarescene.augmentation.operations import Operations, transform
from rarescene.augmentation.warping import warp
from rarescene.imagery import Band
from tests.synthetic import make_imagery


@pytest.mark.parametrize("size", [1, 2, 15])
def test_pixels_are_read_as_scipy_reads_them_also_past_the_edges(size):
    rng = np.random.default_rng(0)
    chips = rng.random((3, 4, size, size), np.float32)
    positions = rng.uniform(-3 * size, 4 * size, (2, 3, size, size)).astype(np.float32)
    positions[:, 0] = np.indices((size, size))
    warped, missing = warp(chips, *positions)
    for chip, band in np.ndindex(3, 4):
        expected = map_coordinates(chips[chip, band], positions[:, chip], order=1, mode="mirror")
        np.testing.assert_allclose(warped[chip, band], expected, atol=1e-5)
    assert not missing.any()


def test_codes_of_categories_are_moved_and_never_altered():
    imagery = make_imagery(2, 8)
    rock = Band(categories=((3, None), (200, None)))
    imagery = imagery.model_copy(update={"bands": (Band(), rock)})
    chips = np.random.default_rng(0).choice(np.float32([3, 200]), (4, 1, 8, 8)).repeat(2, axis=1)
    copies = transform(chips, imagery, Operations(haze=0.5), list("abcd"))
    assert set(np.unique(copies[:, 1])) == {3, 200}
    assert (copies[:, 1] != chips[:, 1]).any()
    assert np.corrcoef(copies[:, 0].ravel(), copies[:, 1].ravel())[0, 1] > 0.6
