import numpy as np
import pytest
from scipy.spatial.distance import cdist

from rarescene.model.decision import Standardiser
from rarescene.model.novelty import Novelty


@pytest.mark.parametrize("width", [20, 1500])
def test_novelty_is_the_distance_to_the_nearest_example_on_the_axes(width):
    rng = np.random.default_rng(0)
    features = rng.normal(5, 3, (1100, width)).astype("float32")
    axes, examples = np.linalg.qr(rng.normal(size=(width, 16)))[0], rng.normal(size=(512, 16))
    standardiser = Standardiser.of(features)
    novelty = Novelty(standardiser=standardiser, axes=axes, examples=examples, unit=2)
    expected = cdist(standardiser(features), examples @ axes.T).min(axis=1) / 2
    np.testing.assert_allclose(novelty(features), expected, rtol=1e-4)
