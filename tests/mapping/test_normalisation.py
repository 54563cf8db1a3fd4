"""Relative normalisation undoes a year's own look, and keeps what really changed."""

import numpy as np
import pytest

from rarescene.mapping.normalisation import Normalisation
from rarescene.mapping.unchanged_pixels import find_unchanged

STEPS = 12
CURVES = 2 * np.exp(-(((np.arange(STEPS) - np.array([[3], [6], [9]])) / 2) ** 2))
BEFORE = np.random.default_rng(0).choice(3, 900, p=(0.7, 0.2, 0.1))
HAZE = 0.5 * np.cos(np.arange(STEPS))


def series(classes, seed):
    """Each pixel has a brightness that lasts, and noise that does not."""
    lasting = np.random.default_rng(1).normal(0, 0.15, (len(classes), 1))
    noise = np.random.default_rng(seed).normal(0, 0.1, (len(classes), STEPS))
    return (CURVES[classes] + lasting + noise)[:, None].astype(np.float32)


def fitted(before, now, labels, reference, units=([0], [1])):
    if (same := find_unchanged(before, now, labels, reference)) is None:
        return None
    units = tuple(map(np.array, units))
    return Normalisation.of(before[same], now[same], labels[same], reference, units)


def errors(classes, rows=slice(None), haze=HAZE):
    """The largest error in each class's mean curve, or None if nothing is fitted."""
    reference, now = series(BEFORE, 2), (series(classes, 3) + haze)[rows]
    if not (normalisation := fitted(reference[rows], now, BEFORE[rows], reference)):
        return None
    result, classes = normalisation(now[:, 0].T).T, classes[rows]
    return [abs(result[classes == at].mean(0) - CURVES[at]).max() for at in np.unique(classes)]


def test_another_years_haze_is_removed():
    assert max(errors(BEFORE)) < 0.1


@pytest.mark.parametrize("every", [10, 2])
def test_ground_that_is_cleared_keeps_its_new_curve(every):
    assert max(errors(np.where(np.arange(900) % every == 0, 2, BEFORE))) < 0.1


def test_a_class_that_the_unchanged_ground_lacks_is_left_as_it_is():
    stayed, cleared = errors(np.where(np.arange(900) % 10 == 0, 2, BEFORE), BEFORE == 0)
    assert stayed < 0.1 and cleared == pytest.approx(HAZE.max(), abs=0.06)


@pytest.mark.parametrize("haze", [HAZE, 2 * HAZE])
@pytest.mark.parametrize("becomes", [(0, 2, 1), (0, 1, 1), (1, 1, 2), (1, 2, 0), (2, 2, 2)])
def test_classes_that_change_as_a_whole_are_not_changed_back(becomes, haze):
    assert max(errors(np.array(becomes)[BEFORE], haze=haze) or [0]) < haze.max() + 0.06


def test_a_pixels_result_is_the_same_in_any_window():
    before = np.concatenate([series(BEFORE, 2), -series(BEFORE, 4)], axis=1)
    now = np.concatenate([series(BEFORE, 3) + HAZE, -series(BEFORE, 5)], axis=1)
    normalisation = fitted(before, now, BEFORE, before, ([3, -1], [2, 5]))

    def as_chips(each):
        dated = (each * [[2], [5]] + [[3], [-1]]).transpose(2, 1, 0).reshape(2 * STEPS, -1)
        return np.vstack([dated, np.arange(900)]).astype(np.float32)  # and an undated band

    whole = normalisation(as_chips(now))
    np.testing.assert_allclose(whole.mean(axis=1), as_chips(before).mean(axis=1), atol=0.1)
    parts = [normalisation(part) for part in np.split(as_chips(now), [1, 8, 333], axis=1)]
    np.testing.assert_array_equal(np.hstack(parts), whole)
