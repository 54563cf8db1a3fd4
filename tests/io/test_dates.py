from datetime import date

import numpy as np
import pytest

from rarescene.io.dates import date_in_name, parse_dates
from rarescene.io.number_cells import parse_numbers


@pytest.mark.parametrize(
    "cell",
    [
        *("2020-01-05", "2020/1/5", "2020-01-05T10:34:21Z", "2020-01-05 00:00:00", "20200105"),
        *("1578220461000", "1.578220461E12", "1578220461", "Jan 5, 2020", "05-Jan-20"),
        *("05.01.2020", "2020_01_05_7", "LC08_044034_20200105_0", "MOD13Q1.A2020005.h12v10"),
    ],
)
def test_spellings_of_a_date(cell):
    assert parse_dates([cell, ""], str).tolist() == [date(2020, 1, 5), None]


@pytest.mark.parametrize("name", ["tile_20201340", "12020010512", "B04_10m", "h12v10_2020"])
def test_other_numbers_in_a_name_are_no_date(name):
    assert date_in_name(name) is None


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["0,25", "1,234", "NA"], [0.25, 1.234, np.nan]),
        (["987", "1,234", ""], [987, 1234, np.nan]),
        (["1,234.5", "−2"], [1234.5, -2]),
    ],
)
def test_commas_in_numbers(cells, numbers):
    np.testing.assert_array_equal(parse_numbers(cells, str), numbers)
