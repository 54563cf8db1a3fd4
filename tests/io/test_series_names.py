from datetime import date

import pytest

from rarescene.errors import InputError
from rarescene.io.series.names import dates_of_names, dates_of_paths

DATES = [date(2017, 4, 21), date(2017, 5, 7), date(2018, 1, 3)]


@pytest.mark.parametrize(
    "form",
    [
        "ndvi_%Y-%m-%d.tif",
        "%Y%m%d.tif",
        "T33TVM_%Y%m%dT101031_B04_10m.jp2",
        "NDVI_%Y_%m_%d.tif",
        "ndvi.%Y.%m.%d.tif",
        "MOD13Q1.A%Y%j.h12v10.061.2021%j123456.hdf",
        "MOD13Q1.061__250m_16_days_NDVI_doy%Y%j_aid0001.tif",
        "HLS.S30.T33TVM.%Y%jT101031.v2.0.B04.tif",
        "LC08_L2SP_201034_%Y%m%d_20200904_02_T1_ndvi.tif",
        "S2A_MSIL2A_%Y%m%dT101031_N0500_R022_T33TVM_2023%m%dT170000.tif",
        "export_20240101_%Y%m%d.tif",
        "ndvi_%d-%m-%Y.tif",
        "ndvi_%m-%d-%Y.tif",
        "ndvi_%d%m%Y.tif",
        "ndvi_%d%b%Y.tif",
        "S2 %B %d, %Y.tif",
        "ndvi_%b_%d_%Y.tif",
        "season_2020-01-01/%Y-%m-%d/B04.tif",
        "data/%Y/%m/%d/red_20240101.tif",
    ],
)
def test_the_usual_spellings_give_the_date(form):
    assert dates_of_paths([each.strftime(form) for each in DATES]) == DATES


@pytest.mark.parametrize("form", ["ndvi_%Y-%m", "%Y%m_ndvi_10m", "ndvi_%Y_%m_10m", "ndvi %B %Y"])
def test_a_month_stands_for_its_middle(form):
    names = [each.strftime(form) for each in DATES]
    assert dates_of_names(names) == [each.replace(day=15) for each in DATES]


def test_a_period_stands_for_its_middle_and_a_date_of_processing_for_nothing():
    periods = ["a_2017-04-01_2017-04-11", "a_2017-04-11_2017-04-21"]
    assert dates_of_names(periods) == [date(2017, 4, 6), date(2017, 4, 16)]
    processed = ["a_20170401_20170501", "a_20170411_20170508"]
    assert dates_of_names(processed) == [date(2017, 4, 1), date(2017, 4, 11)]


@pytest.mark.parametrize(
    "names",
    [
        ["ndvi_2017", "ndvi_2018"],
        ["tile_2017_12", "tile_2017_13"],
        ["dop_32_512_5412", "dop_32_513_5412"],
        ["IMG_20175", "IMG_20176"],
    ],
)
def test_other_numbers_are_no_dates(names):
    assert dates_of_names(names) == [None, None]


def test_a_dated_folder_around_all_files_dates_none():
    paths = ["2020-01-01/dem.tif", "2020-01-01/2017-04-21/a.tif", "2020-01-01/2017-05-07/a.tif"]
    assert dates_of_paths(paths) == [None, *DATES[:2]]


def test_day_and_month_must_be_told_apart():
    with pytest.raises(InputError, match="day or the month first"):
        dates_of_names(["ndvi_01-04-2017", "ndvi_01-05-2017"])
