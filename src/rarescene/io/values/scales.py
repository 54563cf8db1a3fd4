"""Finding a scale and offset that only one side declares, or that neither does."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from rarescene.errors import InputError
from rarescene.imagery import Band
from rarescene.io.values.conversion import Conversion, Linear
from rarescene.io.values.ranges import CLOSE, Ranges

COUNTS = 10_000  # what providers multiply reflectance and indices by, to store whole numbers
SENTINEL_2, LANDSAT = Linear(0.0001, -0.1), Linear(0.0000275, -0.2)  # counts to reflectance
LARGEST_FRACTION = 2.5  # reflectance and indices stay below
_DARKEST = -0.02  # reflectance; atmospheric correction overshoots a little over water
PAST_8_BITS = 280  # with room for the overshoot of a resampled 8-bit image


@dataclass(frozen=True)
class _Reading:
    """One way in which values may stand for those of training."""

    step: Linear
    reason: str
    is_certain: bool = True  # or else it counts only if the result is close to training


def scale_conversion(ranges: Ranges, single_image: bool) -> Conversion:
    """Convert the bands that are stored on another scale than in training, where it is clear on
    which. `single_image` says that the values may all be of one class."""
    conversion = Conversion()
    for group in ranges.grouped(_storage):
        if reading := _best_reading(group, single_image):
            step = replace(reading.step, whole="int" in group.like.dtype)
            notice = f"The values of {group.names} were converted ({step}): {reading.reason}."
            conversion += group.conversion(step, notice)
    return conversion


def _tags(band: Band) -> Linear:
    return Linear(band.scale, band.offset)


def _storage(band: Ranges) -> tuple[object, ...]:
    """What bands share if one conversion serves them all."""
    tags = _tags(band.bands[0]), _tags(band.trained_bands[0])
    return *tags, _are_counts(band), band.are_reflectance_or_indices


def _are_counts(ranges: Ranges) -> bool:
    return bool(ranges.whole.all() or ranges.found_sizes.max() > LARGEST_FRACTION)


def _readings(ranges: Ranges) -> Iterator[_Reading]:
    """The readings that the tags and the sizes of the values allow, the likeliest first."""
    own, trained = _tags(ranges.bands[0]), _tags(ranges.trained_bands[0])
    size, is_known = ranges.trained_sizes.max(), ranges.are_reflectance_or_indices
    if own != Linear() and ranges.like.as_stored:
        reason = "the model was trained on numbers that were stored otherwise"
        yield _Reading(own, reason)
        yield _Reading(own.times(COUNTS), reason)
    elif own != Linear() and trained == Linear():
        # A table's rows are not spread as the pixels are, so their fit says little of an offset.
        # But numbers that would be negative reflectance cannot have it.
        if not (ranges.like.tabular and own.offset and _darkest(ranges, own) < _DARKEST):
            reason = "the training imagery had such numbers, without the scale"
            yield _Reading(own.inverse(), reason)
    elif own == Linear() and trained != Linear() and _are_counts(ranges):
        yield _Reading(trained, "they are stored as in training, but lack its scale and offset")
    if _are_counts(ranges) and size <= LARGEST_FRACTION:
        yield _Reading(Linear(1 / COUNTS), "they are stored times 10,000", is_known)
    elif not _are_counts(ranges) and size > PAST_8_BITS:
        yield _Reading(Linear(COUNTS), "the training imagery was stored times 10,000", is_known)
    if ranges.like.as_stored and (own != Linear() or not _are_counts(ranges)):
        # Such a model does not record its files' tags, so those of the usual products are tried.
        for product, tags in (("Sentinel-2", SENTINEL_2), ("Landsat Collection 2", LANDSAT)):
            step = Linear(own.scale / tags.scale, (own.offset - tags.offset) / tags.scale)
            yield _Reading(step, f"the model was trained on counts like those of {product}", False)


def _darkest(ranges: Ranges, tags: Linear) -> float:
    """The lowest of training's ranges, if its values were stored numbers with these tags."""
    return float(ranges.trained.min()) * tags.scale + tags.offset


def _best_reading(ranges: Ranges, single_image: bool) -> _Reading | None:
    readings: dict[str, _Reading] = {}
    for reading in _readings(ranges):
        if _is_plausible(ranges.after(reading.step), single_image):
            readings.setdefault(str(reading.step), reading)
    if single_image:  # its percentiles say little, and all images should be read alike
        certain = (reading for reading in readings.values() if reading.is_certain)
        return None if _is_plausible(ranges, single_image) else next(certain, None)

    misfits = {reading: ranges.after(reading.step).misfit for reading in readings.values()}
    ranked = sorted(misfits, key=misfits.__getitem__)
    if not ranked or (_is_plausible(ranges) and misfits[ranked[0]] >= ranges.misfit / 2):
        return None
    best, *others = ranked
    if others and misfits[best] > max(0.6 * misfits[others[0]], CLOSE):
        raise InputError(
            f"The values of {ranges.names} in {ranges.source} are on another scale than in "
            f"training, and may need either {best.step} or {others[0].step}. Declare the right "
            "scale and offset (gdal_edit -scale -offset), here and in the training imagery."
        )
    return best if best.is_certain or misfits[best] < CLOSE else None


def _is_plausible(ranges: Ranges, single_image: bool = False) -> bool:
    """Whether other ground could explain how the values differ from training: not every band is far
    darker, as even water is not, and not every band is far brighter."""
    darkest, brightest = (0.02, 10) if single_image else (0.2, 1.5)
    sizes = np.maximum(ranges.trained_sizes, 1e-30)
    is_too_dark = (ranges.found_sizes < darkest * sizes).all()
    return not (is_too_dark or (np.abs(ranges.found[:, 1]) > brightest * sizes).all())
