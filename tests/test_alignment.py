from datetime import date

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rarescene import alignment
from rarescene.alignment import align
from rarescene.season import Season

SEASON = Season(start=date(2020, 9, 1), step_days=10, steps=12)
STEPS = np.arange(12) * 10.0


def cloudy(dates, bands=2, pixels=300, hidden=0.4):
    rng = np.random.default_rng(0)
    values = rng.random((dates, bands, pixels), np.float32)
    return np.where(rng.random((dates, 1, pixels)) < hidden, np.float32("nan"), values)


def interpolated(series, days):
    clear = np.isfinite(series)
    return np.interp(STEPS, days[clear], series[clear])


@pytest.mark.parametrize("shifts", [0, 4, -3, np.resize([3, -4, 0], 12)])
def test_gaps_are_filled_as_numpy_interpolates(shifts):
    values, days = cloudy(12), STEPS + shifts
    aligned = align(SEASON, values, days)
    assert_array_equal(aligned.clear_dates, np.isfinite(values[:, 0]).sum(axis=0))
    for pixel in np.flatnonzero(aligned.valid):
        for band in (0, 1):
            expected = interpolated(values[:, band, pixel], days)
            assert_allclose(aligned.values[:, band, pixel], expected, atol=1e-5)


def test_clear_dates_on_the_steps_are_not_copied():
    values = cloudy(12, hidden=0).reshape(12, 2, 15, 20)
    aligned = align(SEASON, values, STEPS + np.resize([0, 1, -1], 12))
    assert np.shares_memory(aligned.values, values)
    assert aligned.values.shape == values.shape
    assert aligned.valid.all()
    assert (aligned.clear_dates == 12).all()


def test_dates_nearest_to_one_step_are_averaged_and_those_outside_are_ignored():
    days = np.array([-30, -2, 2, 50, 110, 140])
    aligned = align(SEASON, np.array([99, 1, 3, 7, 1, 99]).reshape(6, 1, 1), days)
    assert_allclose(aligned.values.ravel(), [2, 3, 4, 5, 6, 7, 6, 5, 4, 3, 2, 1], atol=1e-5)
    assert aligned.clear_dates.tolist() == [4]


def test_a_pixel_with_too_few_clear_dates_is_missing_throughout():
    values = np.ones((12, 2, 3), np.float32)
    values[3:, :, 0] = values[2:, 1, 1] = values[:, :, 2] = np.nan
    aligned = align(SEASON, values, STEPS)
    assert aligned.clear_dates.tolist() == [3, 2, 0]
    assert aligned.valid.tolist() == [True, False, False]
    assert (aligned.values[..., 0] == 1).all()
    assert np.isnan(aligned.values[..., 1:]).all()


def test_bands_with_their_own_dates_are_filled_separately():
    values = cloudy(12, pixels=1, hidden=0)
    values[::2, 0] = values[1::2, 1] = np.nan
    aligned = align(SEASON, values, STEPS)
    for band in (0, 1):
        assert_allclose(aligned.values[:, band, 0], interpolated(values[:, band, 0], STEPS), 1e-5)


def test_a_pixel_is_the_same_in_any_window_and_as_a_row_of_a_table(monkeypatch):
    monkeypatch.setattr(alignment, "_VALUES_AT_ONCE", 1)
    days = np.sort(np.random.default_rng(1).choice(130, 40, replace=False)) - 10.0
    values = cloudy(40)
    values[5, 1, 7] = np.nan
    whole = align(SEASON, values, days).values
    assert_array_equal(align(SEASON, values[..., 100:103], days).values, whole[..., 100:103])
    hidden = np.isnan(values[:, 0])
    order = np.argsort(hidden, axis=0, kind="stable")  # a table lacks the rows of hidden dates
    own_days = np.take_along_axis(np.where(hidden, np.nan, days[:, None]), order, axis=0)
    rows = np.take_along_axis(values, order[:, None], axis=0)
    assert_array_equal(align(SEASON, rows, own_days).values, whole)
