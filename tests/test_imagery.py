import numpy as np

from rarescene.imagery import valid_pixels


def pixels_of(*present):
    """One row of pixels, each with a character per band: 1 where it has a value."""
    values = [[1.0 if flag == "1" else np.nan for flag in pixel] for pixel in present]
    return np.array(values, np.float32).T[:, None, :]


def test_a_pixel_needs_every_band():
    pixels = pixels_of("111", "011", "110", "000")
    assert valid_pixels(pixels).tolist() == [[True, False, False, False]]
    assert valid_pixels(np.stack([pixels] * 2)).shape == (2, 1, 4)
    assert valid_pixels(np.zeros((3, 1, 2), "uint8")).tolist() == [[True, True]]
