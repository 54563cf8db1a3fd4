import numpy as np
import pytest

from rarescene.model.spectral import Spectral
from tests.synthetic import make_imagery


def test_statistics_are_those_of_the_valid_pixels_in_each_window():
    chip = np.random.default_rng(0).uniform(1, 9, (2, 5, 5)).astype("float32")
    chip[:, 1, 1] = np.nan
    found = Spectral(windows=(1, 3), band_groups=8, ratio_groups=8).encode(
        chip[None], make_imagery(2, 5)
    )
    expected = []
    for channel in (*chip, (chip[0] - chip[1]) / chip.sum(axis=0)):
        expected += [np.nanmean(channel[1:4, 1:4]), np.nanstd(channel[1:4, 1:4]), channel[2, 2]]
    np.testing.assert_allclose(found[0], expected, rtol=1e-5)


def test_a_missing_centre_takes_the_wider_window():
    chip = np.full((1, 1, 3, 3), 7, "float32")
    chip[..., 1, 1] = np.nan
    found = Spectral(windows=(1, 3), band_groups=1, ratio_groups=1).encode(chip, make_imagery(1, 3))
    assert found.tolist() == [[7, 0, 7]]


@pytest.mark.parametrize(("size", "stride"), [(7, 1), (8, 3), (4, 6)])
def test_a_grid_gives_exactly_the_features_of_its_chips(size, stride):
    rng = np.random.default_rng(0)
    block = rng.uniform(0, 60_000, (4, 2 * stride + size, 3 * stride + size)).astype("float32")
    block[:, rng.random(block.shape[1:]) < 0.2] = np.nan
    wanted = rng.random((3, 4)) < 0.7
    corners = np.argwhere(wanted) * stride
    chips = np.stack([block[:, r : r + size, c : c + size] for r, c in corners])
    encoder, imagery = (
        Spectral(windows=(1, 3, size), band_groups=3, ratio_groups=3),
        make_imagery(4, size),
    )
    np.testing.assert_array_equal(
        encoder.encode_grid(block, imagery, stride, wanted), encoder.encode(chips, imagery)
    )


def test_two_hundred_bands_give_a_bounded_width():
    encoder = Spectral(windows=(1, 3, 7, 15), band_groups=32, ratio_groups=8)
    features = encoder.encode(np.ones((2, 200, 15, 15), "float32"), make_imagery(200, 15))
    assert features.shape == (2, (32 + 28) * 7)


def test_without_stored_channels_bands_are_averaged_by_position():
    chips = np.random.default_rng(0).uniform(-1e3, 1e4, (9, 7, 1, 1)).astype("float32")
    found = Spectral(windows=(1,), band_groups=3, ratio_groups=2).encode(chips, make_imagery(7, 1))
    bands = chips[:, :, 0, 0].astype(float)
    means = [group.mean(axis=1) for group in np.split(bands, [3, 5], axis=1)]
    first, second = bands[:, :4].mean(axis=1), bands[:, 4:].mean(axis=1)
    expected = np.float32([*means, (first - second) / (abs(first) + abs(second))])
    np.testing.assert_array_equal(found, expected.T)
