import datetime
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rarescene.encode.spectral_channels import choose_channels
from rarescene.imagery import Band, Imagery
from rarescene.io.bands.sensors import SENTINEL_2
from rarescene.io.scaling import fit_scaling
from rarescene.model.spectral import Spectral

WINDOWS = (1, 3, 7)
SENTINEL = [Band(**band._asdict()) for band in SENTINEL_2.bands]


def uniform(count, low=0.05, high=0.5):
    return np.random.default_rng(0).uniform(low, high, (20, count, 7, 7)).astype("float32")


def encoder_for(chips, bands=None):
    """The default encoder, and a function that gives its features of chips."""
    values = np.moveaxis(chips, 1, 0).reshape(chips.shape[1], -1)
    imagery = Imagery(
        bands=bands or [Band()] * len(values),
        unit="pixel",
        dtype="float32",
        rgb=(0, 0, 0),
        scaling=fit_scaling(values, "float32"),
        chip_size=7,
    )
    channels = choose_channels(imagery, WINDOWS, 32, 8)
    encoder = Spectral(windows=WINDOWS, band_groups=32, ratio_groups=8, channels=channels)
    return channels, lambda chips: encoder.encode(chips, imagery)


def has_feature(features, expected):
    return np.isclose(features, expected[:, None], atol=1e-5).all(axis=0).any()


@pytest.mark.parametrize("dates", [1, 12])
def test_known_bands_give_the_usual_indices_on_every_date(dates):
    days = [datetime.date(2020, month + 1, 1) for month in range(dates)]
    bands = [band.model_copy(update={"date": day}) for day in days for band in SENTINEL]
    chips = uniform(len(bands))
    features = encoder_for(chips, bands)[1](chips)
    for centre in np.split(chips[:, :, 3, 3].T, dates):
        green, red, nir, swir = centre[[2, 3, 7, 12]]
        for first, second in [(nir, red), (green, nir), (nir, swir)]:
            assert has_feature(features, (first - second) / (first + second))


@pytest.mark.parametrize("count", [4, 6, 8, 10, 13])
def test_ordinary_imagery_has_as_many_features_as_by_position(count):
    for bands in (None, SENTINEL[:count]):
        width = encoder_for(uniform(count), bands)[1](uniform(count)).shape[1]
        assert width == 5 * (count + len(list(combinations(range(min(count, 8)), 2))))


@pytest.mark.parametrize(
    ("count", "bands"),
    [
        (64, None),
        (200, None),
        (48, [Band(common_name=name) for name in ("red", "nir")] * 24),
        (39, SENTINEL * 3),
    ],
)
def test_dates_and_unrelated_bands_are_never_averaged_and_stay_few(count, bands):
    chips = uniform(count, -1, 1) if bands is None else uniform(count)
    features = encoder_for(chips, bands)[1](chips)
    assert all(has_feature(features, chips[:, band, 3, 3]) for band in range(count))
    assert features.shape[1] <= max(300, 2 * count)


def test_a_spectrum_is_averaged_but_not_with_a_layer_beside_it():
    chips = uniform(101) / 100
    chips[:, :100] += uniform(1)
    wavelengths = [Band(wavelength_nm=400 + 10 * step) for step in range(100)]
    for bands in (None, [*wavelengths, Band(name="height")]):
        groups = encoder_for(chips, bands)[0].values
        assert len(groups) == 32 and groups[-1] == (100,)
        assert [band for group in groups for band in group] == list(range(101))


def test_the_order_of_known_bands_changes_no_feature():
    bands = [*SENTINEL, Band(name="height"), Band(name="slope")]
    chips, order = uniform(15), np.random.default_rng(0).permutation(15)
    shuffled = encoder_for(chips[:, order], [bands[at] for at in order])[1](chips[:, order])
    assert_array_equal(shuffled, encoder_for(chips, bands)[1](chips))


def test_ratios_stay_sane_with_signed_values():
    decibels = uniform(2, -25, 2)
    difference = decibels[:, 0, 3, 3] - decibels[:, 1, 3, 3]
    assert has_feature(encoder_for(decibels)[1](decibels), difference)
    assert not encoder_for(uniform(4, -1, 1))[0].ratios
    dark_water = uniform(2, -0.001, 0.001)
    assert np.abs(encoder_for(uniform(2))[1](dark_water)).max() < 0.1


def rocks(codes, chips):
    """Chips whose second band has rock number i as `codes[i]`, and their bands."""
    chips = chips.copy()
    chips[:, 1] = np.take(codes, np.random.default_rng(1).integers(len(codes), size=(20, 7, 7)))
    named = tuple(sorted((code, f"rock {index}") for index, code in enumerate(codes)))
    return chips, [Band(name="height"), Band(name="rock", categories=named)]


@pytest.mark.parametrize("count", [4, 300])
def test_categories_give_the_same_few_features_however_they_are_numbered(count):
    chips, bands = rocks(list(range(count)), uniform(2))
    others, renumbered = rocks((np.random.default_rng(0).permutation(count) * 7).tolist(), chips)
    channels, encode = encoder_for(chips, bands)
    assert channels.values == ((0,),) and not channels.ratios
    assert_array_equal(encode(chips), encoder_for(others, renumbered)[1](others))
    assert encode(chips).shape[1] == 5 + 2 * min(count, 32)
    centres = encode(chips)[:, 6::2]
    assert len(np.unique(centres, axis=0)) == len(np.unique(chips[:, 1, 3, 3]))
    chips[:, 1] = 5000
    assert not encode(chips)[:, 5:].any()


@pytest.mark.parametrize(("size", "wild"), [(1, 1e20), (1, -9999), (1, 5000), (1e4, 65_535)])
def test_a_wild_pixel_changes_no_chip_but_its_own(size, wild):
    chips = uniform(4) * size
    encode = encoder_for(chips, SENTINEL[:4])[1]
    missing, chips[:, 1, 3, 4] = chips.copy(), wild
    missing[:, :, 3, 4] = np.nan
    assert_array_equal(encode(chips), encode(missing))
    chips[:, 1, 3, 3] = wild
    assert_allclose(np.abs(encode(chips)).max(axis=1), abs(wild))
