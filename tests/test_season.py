from datetime import date, timedelta

import numpy as np
import pytest
from pydantic import ValidationError

from rarescene.errors import InputError
from rarescene.imagery import Band, Imagery, Scaling, bands_of_series
from rarescene.limits import MAX_BANDS
from rarescene.season import Season, days_since


def every(days, start, count):
    return [start + timedelta(days * step) for step in range(count)]


def modis(year):
    """The 23 composites from mid-September, which restart at New Year."""
    return every(16, date(year, 1, 1), 23)[16:] + every(16, date(year + 1, 1, 1), 16)


def test_regular_dates_are_the_steps():
    dates = every(10, date(2021, 3, 1), 20)
    assert Season.of(dates[::-1], "cube").dates == tuple(dates)


def test_samples_of_different_years_with_gaps_share_one_season_across_new_year():
    dates = np.array([modis(2000 + sample % 16) for sample in range(200)], "datetime64[D]")
    kept = np.random.default_rng(0).random(dates.shape) > 0.4
    season = Season.of_samples(dates[kept], np.nonzero(kept)[0], "table")
    assert (season.steps, season.start.month) == (23, 9)
    starts, covered = season.best_starts(np.sort(np.where(kept, dates, np.datetime64("NaT"))).T)
    assert [start.year for start in starts.tolist()] == [2000 + each % 16 for each in range(200)]
    assert np.median(covered) == 1
    assert (np.arange(23) == season.step_of(days_since(starts, dates.T)).T).all()


def test_samples_that_start_either_side_of_new_year_share_one_season():
    starts = [date(2018, 12, 29), date(2021, 1, 3)] * 5
    dates = np.array([every(10, start, 12) for start in starts], "datetime64[D]")
    season = Season.of_samples(dates.ravel(), np.repeat(np.arange(10), 12), "table")
    assert (season.start.month, season.start.day) == (12, 29)
    assert season.length_days == pytest.approx(115, abs=1)


def test_a_season_longer_than_a_year_is_found_in_other_years():
    season = Season.of(every(16, date(2018, 7, 12), 25), "cube")
    assert season.length_days == 384
    assert season.find_start(every(12, date(2023, 7, 20), 32), "cube") == date(2023, 7, 12)


def test_a_season_from_a_leap_day_starts_in_other_years_too():
    season = Season.of(every(10, date(2020, 2, 29), 12), "cube")
    assert season.find_start(every(10, date(2021, 3, 2), 12), "cube") == date(2021, 3, 1)


def test_of_several_whole_seasons_the_latest_is_taken():
    season = Season.of(modis(2013), "cube")
    assert season.find_start(modis(2017) + modis(2018), "cube") == date(2018, 9, 14)


@pytest.mark.parametrize("kept", [slice(8), slice(15, None), slice(None, None, 22)])
def test_dates_that_cover_too_little_of_the_season_are_refused(kept):
    season = Season.of(modis(2013), "cube")
    with pytest.raises(InputError, match=r"other .*23 steps of 16 days from 14 September"):
        season.find_start(modis(2019)[kept], "other")


@pytest.mark.parametrize(("bands", "undated"), [(1, 0), (13, 2), (200, 30)])
def test_steps_stay_within_the_limit_of_bands(bands, undated):
    dates = every(2, date(2021, 1, 1), 150)
    season = Season.of(dates, "cube", bands, undated)
    assert season.steps * bands + undated <= MAX_BANDS
    assert (season.dates[0], season.dates[-1]) == (dates[0], dates[-1])


def test_one_date_is_no_season():
    with pytest.raises(InputError, match="one date"):
        Season.of([date(2021, 1, 1)] * 2, "cube")


def test_imagery_of_a_series_has_each_steps_bands_and_then_the_undated():
    season = Season(start=date(2021, 5, 1), step_days=31, steps=2)
    bands = bands_of_series(season, [Band(name="red"), Band(name="nir")], [Band(name="height")])
    scaling = Scaling(low=[0] * 5, high=[1] * 5, median=[0] * 5, spread=[1] * 5)
    fields = {"unit": "pixel", "dtype": "float32", "rgb": (0, 0, 0), "chip_size": 1}
    imagery = Imagery(bands=bands, season=season, scaling=scaling, **fields)
    assert imagery.band_names == ("red", "nir", "red", "nir", "height")
    assert [band.date.month for band in bands[:4]] == [5, 5, 6, 6]
    assert (imagery.dated_bands, imagery.undated_bands) == (bands[:2], bands[4:])
    assert Imagery.model_validate_json(imagery.model_dump_json()) == imagery
    for wrong in (bands[::-1], bands[4:] + bands[:4]):
        with pytest.raises(ValidationError):
            Imagery(bands=wrong, season=season, scaling=scaling, **fields)
