"""Finding the bands that a user asks for by name, number or range."""

import re
from collections.abc import Sequence
from dataclasses import replace

from rarescene.errors import InputError, suggest
from rarescene.formatting import listing
from rarescene.io.bands.common_names import serves_for
from rarescene.io.bands.identity import parse_name
from rarescene.io.bands.names import FileBand
from rarescene.io.bands.sensors import SENTINEL_2

_RANGE = re.compile(r"(\d{1,9}) ?[-–] ?(\d{1,9})")


def find_bands(bands: Sequence[FileBand], wanted: Sequence[int | str], source: str) -> list[int]:
    """The positions in `bands` of those that a user named or numbered, as in "red,5,8-10".

    `source` names the imagery in error messages.
    """
    positions = []
    for item in listed(wanted):
        span = _RANGE.fullmatch(item)
        if span and not any(band.name == item for band in bands):
            first, last = int(span[1]), int(span[2])
            step = 1 if first <= last else -1
            _find_number(bands, last, source)
            positions += [_find_number(bands, n, source) for n in range(first, last + step, step)]
        elif item.isdecimal():
            positions.append(_find_number(bands, int(item), source))
        else:
            positions.append(_find_name(bands, item, source))
    return positions


def listed(wanted: Sequence[int | str]) -> list[str]:
    """The items of a choice of bands. In Python it is a sequence, or text as on a command line."""
    return [
        str(item).strip() for item in (wanted.split(",") if isinstance(wanted, str) else wanted)
    ]


def chosen_bands(bands: Sequence[FileBand], positions: Sequence[int]) -> list[FileBand]:
    """The bands at `positions`, each with a name that finds it again among all of `bands`."""
    names = [band.name for band in bands]
    chosen = []
    for position in positions:
        band = bands[position]
        if not band.name or names.count(band.name) > 1 or positions.count(position) > 1:
            band = replace(band, name=positional_name(band, bands))
        chosen.append(band)
    return chosen


def positional_name(band: FileBand, bands: Sequence[FileBand]) -> str:
    """A name like "band 3 of 7". The count keeps it from matching another sensor's band."""
    return f"band {band.number} of {len(bands)}"


def is_positional_name(name: str) -> bool:
    """Whether `positional_name` made this name."""
    return bool(re.fullmatch(r"band \d+ of \d+", name))


def with_common_name(bands: Sequence[FileBand], common: str | None) -> list[int]:
    """The positions of the bands with this common name, or else of those that can serve for it."""
    same = [at for at, band in enumerate(bands) if common and band.common_name == common]
    return same or [at for at, band in enumerate(bands) if serves_for(band.common_name, common)]


def number_ranges(numbers: Sequence[int]) -> str:
    """Ascending band numbers as a user would type them: "1-3, 7"."""
    present = set(numbers)
    firsts = [number for number in numbers if number - 1 not in present]
    lasts = [number for number in numbers if number + 1 not in present]
    spans = zip(firsts, lasts, strict=True)
    return listing([f"{first}-{last}" if last > first else str(first) for first, last in spans], 16)


def _find_number(bands: Sequence[FileBand], number: int, source: str) -> int:
    numbers = [band.number for band in bands]
    if number not in numbers:
        usable = number_ranges(sorted(set(numbers)))
        raise InputError(f"{source} has no band {number} to use. Choose from: {usable}.")
    return numbers.index(number)


def _has_number(band: FileBand, number: str | None) -> bool:
    """Whether Sentinel-2 has this number for a band such as "red". Landsats differ in theirs."""
    rows = SENTINEL_2.bands if band.sensor == SENTINEL_2.name else ()
    return any((row.name, row.wavelength_nm) == (number, band.wavelength_nm) for row in rows)


def _find_name(bands: Sequence[FileBand], name: str, source: str) -> int:
    parsed = parse_name(name)
    matches = (
        [at for at, band in enumerate(bands) if band.name == name]
        or [at for at, band in enumerate(bands) if band.has_name(name)]
        or with_common_name(bands, parsed.common_name)
        or [
            at
            for at, band in enumerate(bands)
            if parsed.number and parse_name(band.name or "").number == parsed.number
        ]
        or [at for at, band in enumerate(bands) if _has_number(band, parsed.number)]
    )
    if len(matches) > 1:
        numbers = number_ranges([bands[at].number for at in matches])
        raise InputError(
            f"{source} has several bands called '{name}'. Give the number of one: {numbers}."
        )
    if not matches:
        names = [band.name for band in bands if band.name]
        hint = suggest(name, names) if names else "Its bands have no names: give numbers, from 1."
        if parsed.common_name and any(parse_name(own).number for own in names):
            unknown = not any(band.common_name for band in bands)
            hint = "Its sensor is unknown, so give its own names. " * unknown + hint
        raise InputError(f"{source} has no band called '{name}'. {hint}")
    return matches[0]
