import numpy as np
import pytest
from numpy.testing import assert_allclose

pytest.importorskip("torch")

from rarescene.generate.training_data import ClassChips
from tests.synthetic import samples_of


@pytest.mark.parametrize("wild", [65535, -9999, 1e20])
def test_a_wild_pixel_changes_no_statistic_of_its_class(wild):
    pixels = np.random.default_rng(0).uniform(50, 200, (6, 3, 32, 32))
    pixels[2, :, 5, 5] = wild
    statistics = ClassChips.read(samples_of(pixels, [0] * 6, 2), np.arange(6), 32).statistics
    assert_allclose(statistics.deviation, 150 / 12**0.5, rtol=0.03)
    assert_allclose(statistics.low, 50, atol=1)
    assert_allclose(statistics.high, 200, atol=1)
