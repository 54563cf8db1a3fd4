"""Telling decibels, linear power and amplitude apart."""

from dataclasses import replace

import numpy as np

from rarescene.errors import InputError
from rarescene.io.bands.common_names import POLARISATIONS
from rarescene.io.values.conversion import Backscatter, Conversion
from rarescene.io.values.ranges import CLOSE, Ranges

DECIBELS, POWER, AMPLITUDE = "decibels", "linear power", "amplitude"

_DOUBTFUL = 0.25  # a misfit that is too small to rule amplitude out
_BRIGHTEST_MEDIAN = 3  # of calibrated power or amplitude
_COUNTS, _SMALLEST_COUNTS = "counts", 20  # a product's raw numbers are in the hundreds


def looks_like_decibels(percentiles: np.ndarray) -> bool:
    """Whether a band's 2nd, 50th and 98th percentiles are those of backscatter in decibels."""
    low, median, high = percentiles
    return bool(low > -70 and median < -1 and high < 25)


def looks_linear(percentiles: np.ndarray) -> bool:
    """Whether a band's percentiles are those of calibrated power or amplitude."""
    low, median, high = percentiles
    return bool(low > -0.05 * high and 0 < median < _BRIGHTEST_MEDIAN)


def radar_conversion(ranges: Ranges, single_image: bool) -> Conversion:
    """Convert backscatter that is in another form than in training."""
    conversion = Conversion()
    for group in ranges.grouped(_forms):
        found, trained, is_radar = _forms(group)
        step = None
        if {found, trained} == {DECIBELS, POWER} and not group.are_reflectance_or_indices:
            step = _with_decibels(group, found == DECIBELS, is_radar, single_image)
        elif is_radar and found == trained == POWER and not single_image:
            steps = Backscatter(AMPLITUDE, POWER), Backscatter(POWER, AMPLITUDE)
            bar = min(CLOSE, _misfit(group) / 3)
            step = next((each for each in steps if _misfit(group.after(each)) < bar), None)
        elif is_radar and {found, trained} == {DECIBELS, _COUNTS}:
            raise _refusal(group, "One is in decibels, and the other in uncalibrated counts")
        if step:
            notice = f"The values of {group.names} were converted from {step.source} to "
            conversion += group.conversion(step, f"{notice}{step.target}, as in training.")
    return conversion


def _forms(ranges: Ranges) -> tuple[str | None, str | None, bool]:
    """The form of the first band as found and as trained, and whether it is known to be radar."""

    def form(percentiles: np.ndarray) -> str | None:
        if looks_like_decibels(percentiles):
            return DECIBELS
        if looks_linear(percentiles):
            return POWER
        return _COUNTS if abs(percentiles[1]) > _SMALLEST_COUNTS else None

    units = {(band.units or "").casefold() for band in (ranges.bands[0], ranges.trained_bands[0])}
    is_radar = ranges.common_names[0] in POLARISATIONS or "db" in units
    return form(ranges.found[0]), form(ranges.trained[0]), is_radar


def _with_decibels(
    ranges: Ranges, found_decibels: bool, is_radar: bool, single_image: bool
) -> Backscatter | None:
    """The step between decibels and the linear side, which is power unless it fits as amplitude."""
    power, amplitude = (
        Backscatter(DECIBELS, form) if found_decibels else Backscatter(form, DECIBELS)
        for form in (POWER, AMPLITUDE)
    )
    decibels, linear = (ranges.found, ranges.trained)[:: 1 if found_decibels else -1]
    if not is_radar and (decibels[:, 1].max() > -5 or linear[:, 1].max() > 1):
        return None  # signed values such as temperatures, which may well be small elsewhere
    as_power, as_amplitude = (_misfit(ranges.after(step)) for step in (power, amplitude))
    if not single_image and as_amplitude < min(as_power / 2, _DOUBTFUL):
        if as_amplitude < CLOSE:
            return amplitude
        raise _refusal(ranges, "One is in decibels, and the other may be power or amplitude")
    if is_radar or as_power < CLOSE:
        return power
    raise _refusal(ranges, "They look like radar in decibels on one side, and linear on the other")


def _misfit(ranges: Ranges) -> float:
    """The misfit in decibels, since a few bright targets rule the spread of linear values."""
    if looks_like_decibels(ranges.trained[0]):
        return ranges.misfit
    in_decibels = Backscatter(POWER, DECIBELS)
    return replace(ranges.after(in_decibels), trained=in_decibels(ranges.trained)).misfit


def _refusal(ranges: Ranges, cause: str) -> InputError:
    return InputError(
        f"In {ranges.source} the median of {ranges.take([0]).names} is {ranges.found[0, 1]:,.4g}, "
        f"and in training it was {ranges.trained[0, 1]:,.4g}. {cause}. Export calibrated "
        "backscatter in the form of training (decibels are 10 × log10 of power), or train on "
        "imagery of this kind."
    )
