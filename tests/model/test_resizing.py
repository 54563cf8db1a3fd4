import numpy as np
import pytest
from PIL import Image

from rarescene.model.resizing import resize_whole


@pytest.mark.parametrize(("old", "new"), [(256, 128), (15, 64), (100, 33), (1, 32), (64, 64)])
def test_chips_are_resized_as_pillow_does_it(old, new):
    chips = np.random.default_rng(0).random((2, 3, old, old), np.float32)
    expected = Image.fromarray(chips[1, 2]).resize((new, new), Image.Resampling.BICUBIC)
    np.testing.assert_allclose(resize_whole(chips, new)[1, 2], expected, atol=1e-6)
