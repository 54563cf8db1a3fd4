"""Judging whether two bands are the same, and pairing the bands of two lists."""

from collections import Counter
from collections.abc import Sequence

from rarescene.io.bands.choosing import positional_name
from rarescene.io.bands.common_names import serves_for
from rarescene.io.bands.identity import band_number
from rarescene.io.bands.names import FileBand, canonical
from rarescene.io.bands.sensors import possible_sensors

_SAME_NM = 10  # between the centres of narrow bands
_SAME_RED_EDGE_NM = 20  # vegetation's reflectance changes quickly there

Pairs = list[int | None]  # for each expected band, the position of the given band that it is


def differ(first: FileBand, second: FileBand) -> bool:
    """Whether two bands are known to measure different things, whatever their names."""
    distance = _distance(first, second)
    if first.common_name and second.common_name:
        if first.sensor and first.sensor == second.sensor:
            return first.common_name != second.common_name or distance > _SAME_NM
        is_far = first.common_name.startswith("rededge") and distance > _SAME_RED_EDGE_NM
        return is_far or not serves_for(first.common_name, second.common_name)
    if first.wavelength_nm and second.wavelength_nm:
        return distance > _SAME_NM
    own, other = _meanings(first), _meanings(second)
    return bool(own and other) and not any(serves_for(a, b) for a in own for b in other)


def pair_bands(given: Sequence[FileBand], expected: Sequence[FileBand]) -> Pairs:
    """Pair bands that have one name or one identity, the closest first and then in order."""
    places = {positional_name(band, given): at for at, band in enumerate(given)}
    pairs: Pairs = [places.get(band.name or "") for band in expected]
    pairs = [
        None if at is None or differ(given[at], band) else at
        for at, band in zip(pairs, expected, strict=True)
    ]
    ranked = sorted(
        (rank, slot, at)
        for slot, wanted in enumerate(expected)
        if pairs[slot] is None
        for at, band in enumerate(given)
        if (rank := closeness(band, wanted))
    )
    taken = set(pairs)
    for _, slot, at in ranked:
        if pairs[slot] is None and at not in taken:
            pairs[slot] = at
            taken.add(at)
    # Where a band comes several times, as with dates, and some of its names agree, the rest differ.
    named = {
        _identity(wanted)
        for wanted, at in zip(expected, pairs, strict=True)
        if at is not None and has_name_of(given[at], wanted)
    }
    return [
        None
        if at is not None and _identity(wanted) in named and not has_name_of(given[at], wanted)
        else at
        for wanted, at in zip(expected, pairs, strict=True)
    ]


def closeness(band: FileBand, wanted: FileBand) -> tuple[float, int] | None:
    """A key that sorts the best stand-ins for `wanted` first, or None if `band` is not one."""
    distance = _distance(band, wanted)
    if has_name_of(band, wanted):
        kind = 0 if canonical(band.name or "") == canonical(wanted.name or "") else 1
    elif band.wavelength_nm and wanted.wavelength_nm and distance <= _SAME_NM:
        kind = 2
    elif serves_for(band.common_name, wanted.common_name):
        kind = 2 if band.common_name == wanted.common_name else 3
    else:
        return None
    return None if differ(band, wanted) else (distance, kind)


def has_name_of(band: FileBand, wanted: FileBand) -> bool:
    """Whether the band has the name that `wanted` has, or has it as an alias."""
    return bool(wanted.name and band.has_name(wanted.name))


def repeats(bands: Sequence[FileBand]) -> list[bool]:
    """For each band, whether another has its identity, as in a stack of dates."""
    counts = Counter(map(_identity, bands))
    return [any(_identity(band)) and counts[_identity(band)] > 1 for band in bands]


def _identity(band: FileBand) -> tuple[str | None, float | None]:
    return band.common_name, band.wavelength_nm


def _distance(first: FileBand, second: FileBand) -> float:
    if first.wavelength_nm and second.wavelength_nm:
        return abs(first.wavelength_nm - second.wavelength_nm)
    return 0


def _meanings(band: FileBand) -> set[str | None]:
    """The common names that a band can have: one, those of a Landsat's number, or none if open."""
    if band.common_name or not band.sensor:
        return {band.common_name} - {None}
    rows = (row for sensor in possible_sensors(band.sensor) for row in sensor.bands)
    return {row.common_name for row in rows if row.name == band_number(band)}
