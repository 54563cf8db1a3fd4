"""Aligning dated observations to the steps of a season, and filling the gaps between them."""

from dataclasses import dataclass

import numpy as np

from rarescene.season import Season

# In steps. Composites such as MODIS's restart at New Year, so their dates are not quite regular.
_ON_STEP = 0.2
_VALUES_AT_ONCE = 2**18  # few enough to stay in the processor's cache


@dataclass(frozen=True, eq=False)
class AlignedSeries:
    """Series with a value at every step of a season."""

    values: np.ndarray  # (steps, bands, ...) float32; NaN throughout where a pixel is not valid
    clear_dates: np.ndarray  # (...) uint16: dates in the season with a value, in the poorest band
    valid: np.ndarray  # (...) mask of the pixels with at least `Season.fewest_dates` of them


def align(season: Season, values: np.ndarray, days: np.ndarray) -> AlignedSeries:
    """Align (dates, bands, ...) observations, which are NaN where hidden, to a season's steps.

    `days` has each date's day in the season: (dates,) if all pixels share them, else (dates, ...)
    with NaN as padding. They may come in any order. Those over half a step outside are ignored.

    The clear observations nearest to a step are averaged, and so are their days. Each step is then
    interpolated linearly between those means, and the first and last are held to the season's ends.
    A pixel's result depends on its own clear observations alone. It may share memory with `values`.
    """
    bands, shape = values.shape[1], values.shape[2:]
    values = values.reshape(len(values), bands, -1).astype(np.float32, copy=False)
    days = np.asarray(days, np.float64).reshape(len(values), -1)
    steps = season.step_of(days)
    offsets = np.where(steps >= 0, days / season.step_days - steps, 0).astype(np.float32)
    count = values.shape[2]
    clear_dates = np.full(count, season.steps, np.uint16)
    if _are_the_steps(steps, offsets, season) and np.isfinite(values.sum()):
        aligned = values
    else:
        aligned = np.empty((season.steps, bands, count), np.float32)
        at_once = max(256, _VALUES_AT_ONCE // (season.steps * bands))
        for start in range(0, count, at_once):
            some = slice(start, start + at_once)
            own = some if days.shape[1] > 1 else slice(None)
            aligned[..., some], clear_dates[some] = _align_bands(
                values[..., some], steps[:, own], offsets[:, own], season.steps
            )
    valid = clear_dates >= season.fewest_dates
    if not valid.all():
        aligned[..., ~valid] = np.nan
    aligned = aligned.reshape(season.steps, bands, *shape)
    return AlignedSeries(aligned, clear_dates.reshape(shape), valid.reshape(shape))


def _are_the_steps(steps: np.ndarray, offsets: np.ndarray, season: Season) -> bool:
    in_order = len(steps) == season.steps and (steps == np.arange(season.steps)[:, None]).all()
    return bool(in_order and (np.abs(offsets) <= _ON_STEP).all())


def _align_bands(
    values: np.ndarray, steps: np.ndarray, offsets: np.ndarray, step_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The aligned values and clear dates of some pixels. Bands that have the same gaps, as they do
    under clouds, share the search for each gap's ends."""
    present = np.isfinite(values)
    if (present == present[:, :1]).all():
        means, mean_offsets, counts = _step_means(values, present[:, 0], steps, offsets, step_count)
        _interpolate(means, mean_offsets, counts > 0)
        return means, counts.sum(axis=0)
    bands = [
        _align_bands(band, steps, offsets, step_count)
        for band in np.split(values, values.shape[1], axis=1)
    ]
    return np.hstack([means for means, _ in bands]), np.min([dates for _, dates in bands], axis=0)


def _step_means(
    values: np.ndarray, clear: np.ndarray, steps: np.ndarray, offsets: np.ndarray, step_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each step and pixel: the mean of the nearest clear observations, their mean offset from
    the step, and their number."""
    _, bands, count = values.shape
    # The last row, which is step -1, takes what lies outside the season.
    sums = np.zeros((step_count + 1, bands, count), np.float32)
    offset_sums, counts = np.zeros((2, step_count + 1, count), np.float32)
    # Clearing the bits of a hidden value makes it 0, many times faster than `np.where`.
    bits, keep = values.view(np.int32), -clear.astype(np.int32)
    pixels = np.arange(count)
    for date, step in enumerate(steps):
        seen = (bits[date] & keep[date]).view(np.float32)
        if len(step) == 1:
            cells = step[0]
            sums[cells] += seen
        else:
            cells = step, pixels
            sums[step, :, pixels] += seen.T
        counts[cells] += clear[date]
        offset_sums[cells] += clear[date] * offsets[date]
    sums, offset_sums, counts = sums[:-1], offset_sums[:-1], counts[:-1]
    if counts.max() > 1:
        divisors = np.maximum(counts, 1)
        sums /= divisors[:, None]
        offset_sums /= divisors
    offset_sums *= np.abs(offset_sums) > _ON_STEP
    return sums, offset_sums, counts


def _interpolate(means: np.ndarray, offsets: np.ndarray, observed: np.ndarray) -> None:
    """Replace the (steps, bands, pixels) means that are absent or off their step, in place."""
    step_count, bands, count = means.shape
    cells = np.flatnonzero(~observed | (offsets != 0))
    if not len(cells):
        return
    # The nearest step whose mean lies before each step, or -1, and likewise after it.
    before = _last_before(observed, offsets < 0).take(cells).astype(np.intp)
    after = _last_before(observed[::-1], offsets[::-1] > 0)[::-1].take(cells).astype(np.intp)
    after = np.where(after < 0, np.maximum(before, 0), step_count - 1 - after)
    before = np.where(before < 0, after, before)
    step = cells // count
    pixel = cells - step * count
    begin = before.astype(np.float32) + offsets.take(before * count + pixel)
    span = after.astype(np.float32) + offsets.take(after * count + pixel) - begin
    share = (step.astype(np.float32) - begin) / np.maximum(span, np.float32(1e-3))
    before, after, cells = (each * (bands * count) + pixel for each in (before, after, step))
    for band in range(bands):
        values = means.reshape(-1)[band * count :]
        first = values.take(before)
        values[cells] = first + share * (values.take(after) - first)


def _last_before(observed: np.ndarray, early: np.ndarray) -> np.ndarray:
    """For each (step, pixel): that step if its mean is `early`, else the last observed step before
    it, else -1."""
    numbers = np.arange(1, len(observed) + 1, dtype=np.int16)[:, None]
    own, found = observed * numbers, early * numbers
    last = np.zeros_like(own[0])
    for step in range(1, len(observed)):
        np.maximum(last, own[step - 1], out=last)
        np.maximum(found[step], last, out=found[step])
    return found - 1
