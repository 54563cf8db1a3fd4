"""Relative normalisation undoes a year's own look, and keeps what really changed."""

import numpy as np
import pytest

from rarescene.mapping.normalisation import Normalisation, fit_regression

STEPS = 12
CURVES = 2 * np.exp(-(((np.arange(STEPS) - np.array([[3], [6], [9]])) / 2) ** 2))
BEFORE = np.random.default_rng(0).choice(3, 900, p=(0.7, 0.2, 0.1))
HAZE = 0.5 * np.cos(np.arange(STEPS))


def series(classes, seed):
    """Each pixel has a brightness that lasts, and noise that does not."""
    lasting = np.random.default_rng(1).normal(0, 0.15, (len(classes), 1))
    noise = np.random.default_rng(seed).normal(0, 0.1, (len(classes), STEPS))
    return (CURVES[classes] + lasting + noise)[:, None].astype(np.float32)


def normalised(classes, rows=slice(None)):
    """The largest error in any class's mean curve, or None if nothing is fitted."""
    reference, now = series(BEFORE, 2), (series(classes, 3) + HAZE)[rows]
    if not (fitted := fit_regression(reference[rows], now, reference)):
        return None
    result, classes = fitted[0](now)[:, 0], classes[rows]
    return max(abs(result[classes == at].mean(0) - CURVES[at]).max() for at in set(classes))


def test_another_years_haze_is_removed():
    assert normalised(BEFORE) < 0.1


@pytest.mark.parametrize("rows", [slice(None), BEFORE == 0], ids=["whole", "one class"])
def test_a_tenth_that_is_cleared_keeps_its_new_curve(rows):
    assert normalised(np.where(np.arange(900) % 10 == 0, 2, BEFORE), rows) < 0.25


def test_two_crops_that_swap_are_not_swapped_back():
    assert normalised(np.array([0, 2, 1])[BEFORE]) < 0.25


@pytest.mark.parametrize(
    "classes",
    [np.array([1, 1, 2])[BEFORE], np.array([1, 2, 0])[BEFORE], np.full(900, 2)],
    ids=["most changed alike", "all rotated", "all one class"],
)
def test_nothing_is_fitted_where_most_has_changed(classes):
    assert normalised(classes) is None


def test_a_pixels_result_is_the_same_in_any_window():
    before = np.concatenate([series(BEFORE, 2), -series(BEFORE, 4)], axis=1)
    now = np.concatenate([series(BEFORE, 3) + HAZE, -series(BEFORE, 5)], axis=1, dtype=np.float32)
    regression, _ = fit_regression(before, now, before)
    normalisation = Normalisation(regression, np.float32([3, -1]), np.float32([2, 5]))

    def as_chips(each):
        dated = (each * [[2], [5]] + [[3], [-1]]).transpose(2, 1, 0).reshape(2 * STEPS, -1)
        return np.vstack([dated, np.arange(900)]).astype(np.float32)  # and an undated band

    whole = normalisation(as_chips(now))
    np.testing.assert_allclose(whole, as_chips(regression(now)), atol=0.1)
    parts = [normalisation(part) for part in np.split(as_chips(now), [1, 8, 333], axis=1)]
    np.testing.assert_array_equal(np.hstack(parts), whole)
