"""Seasons of products as analysts keep them."""

from datetime import date

import pytest
from numpy.testing import assert_allclose

from rarescene.errors import InputError
from tests import product_files
from tests.pixel_files import said, whole

DATES = [date(2021, month, 5) for month in range(4, 10)]


def test_folders_date_the_bands_that_have_no_date_in_their_names(tmp_path):
    for at, day in enumerate(DATES):
        product_files.band_folder(tmp_path / str(day), added=10 * at)
    pixels, series = whole(tmp_path, bands=["red"])
    assert series.dates == DATES
    assert_allclose(pixels[:, 9, 9] - pixels[0, 9, 9], [at / 1000 for at in range(6)], atol=1e-6)


def test_several_sensors_give_the_bands_that_all_have(tmp_path):
    for at, day in enumerate(DATES):
        satellite, numbers = ("LE07", (1, 2, 3, 4, 5, 7)) if at % 2 else ("LC08", range(1, 8))
        name = f"{satellite}_L2SP_195026_{day:%Y%m%d}_20220101_02_T1"
        product_files.landsat(tmp_path / name, name, numbers=numbers)
    pixels, series = whole(tmp_path)
    assert len(pixels) == 6 * 6 and said(series, "all these sensors")
    red = [product_files.landsat_numbers(number)[9, 9] * 2.75e-5 - 0.2 for number in (4, 3)]
    assert_allclose(pixels[[2, 8], 9, 9], red, atol=1e-6)


def test_a_folder_of_masks_needs_a_series(tmp_path):
    with pytest.raises(InputError, match="is for a time series"):
        whole(product_files.band_folder(tmp_path / "one"), mask=tmp_path)
