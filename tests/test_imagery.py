import numpy as np
import pytest

from rarescene.imagery import valid_pixels
from tests.synthetic import make_imagery


def pixels_of(*present):
    """One row of pixels, each with a character per band: 1 where it has a value."""
    values = [[1.0 if flag == "1" else np.nan for flag in pixel] for pixel in present]
    return np.array(values, np.float32).T[:, None, :]


def test_a_pixel_needs_every_band():
    pixels = pixels_of("111", "011", "110", "000")
    assert valid_pixels(pixels).tolist() == [[True, False, False, False]]
    assert valid_pixels(np.stack([pixels] * 2)).shape == (2, 1, 4)
    assert valid_pixels(np.zeros((3, 1, 2), "uint8")).tolist() == [[True, True]]


@pytest.mark.parametrize(
    ("bands", "dtype", "pixel_size", "fine"),
    [
        (3, "uint8", None, True),
        (4, "uint16", None, False),
        (4, "uint16", 0.05, True),
        (3, "uint8", 4.8, True),
        (3, "uint8", 4.9, False),  # 5 m, but for the projection's scale
        (3, "uint8", 10, False),
    ],
)
def test_fine_imagery_has_small_pixels_or_is_a_photo(bands, dtype, pixel_size, fine):
    imagery = make_imagery(bands).model_copy(update={"dtype": dtype, "pixel_size": pixel_size})
    assert imagery.is_fine is fine
