"""The fields of KML placemarks and GPX waypoints, whose class is typed wherever there was room.

These formats have no field for a class. It may be in a name, a comment or a folder's name, and the
others then hold serial numbers, dates and remarks.
"""

import html
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from rarescene.io import headings

FULL_NAME = "full name"
_GPX_TYPED = ("cmt", "desc", "type", "name", "sym")  # the other standard fields are the receiver's
_NUMBER = re.compile(r"^[#(]?\d[\d.]*[\W_]*(?=[^\W\d_])|(?<=[^\W\d_])[\W_]*\d+\)?$")
_SERIAL = re.compile(r"[\W\d_]+|(?<=\w[ _-])[A-Z]\b")  # as in Day 2 and Site B
_DATE = re.compile(r"\d+[-/. ]\w+[-/. ]\d+(?:[ T]+\d+:\d+.*)?")
_DEFAULT_NAME = re.compile(
    r"untitled(?: \w+)?|(?:placemark|waypoint|wpt?|point|line|polygon|path)[\W_]*\d*", re.IGNORECASE
)
_GARMIN_CATEGORY = re.compile(r"<gpxx:Category>([^<]*)<")
_REPEATS_OF_A_CLASS = 3  # serial numbers repeat less, though they may start again each day


def waypoint_columns(stored: dict[str, list[str]]) -> tuple[dict[str, list[str]], frozenset[str]]:
    """The fields of a GPX layer, and those of them that are unlikely to hold the class."""
    typed = {name: stored[name] for name in _GPX_TYPED} | name_columns("name", stored["name"])
    if extensions := stored.get("gpxx_WaypointExtension"):  # GDAL gives its XML
        found = map(_GARMIN_CATEGORY.findall, extensions)
        typed["categories"] = [html.unescape(", ".join(own)) for own in found]
    others = {name: cells for name, cells in stored.items() if name not in typed}
    if headings.find(others, headings.CLASS + headings.CODE):  # an extension, as QGIS writes it
        return typed | others, frozenset(typed)
    return typed | others, unlikely_classes(typed, last_resorts=["sym"]).union(others)


def name_columns(heading: str, names: list[str]) -> dict[str, list[str]]:
    """A column of the names less their serial numbers, and one of the full names if they differ."""
    short = _without_numbers(names)
    return {heading: short} | ({} if short == names else {FULL_NAME: names})


def _without_numbers(names: Sequence[str]) -> list[str]:
    """Names such as `forest 12` less their serial numbers, and blanks for default names.

    Numbers stay where they are part of the class, which shows in that the whole names repeat.
    """
    names = ["" if _is_default(name) else name for name in names]
    numbered = Counter(name for name in names if _NUMBER.search(name))
    if numbered.total() > _REPEATS_OF_A_CLASS * len(numbered):
        return names
    return [_NUMBER.sub("", name) for name in names]


def _is_default(name: str) -> bool:
    """Whether a program gave the name. A plain `path` or `line` may be a class."""
    return bool(_DEFAULT_NAME.fullmatch(name)) and name.casefold() not in ("path", "line")


def unlikely_classes(
    columns: Mapping[str, Sequence[str]], last_resorts: Collection[str] = ()
) -> frozenset[str]:
    """The fields that are less like a column of classes than some other field is, and those
    that merely number the features."""
    if headings.find(columns, headings.CLASS + headings.CODE):
        return frozenset([FULL_NAME])
    free = [name for name in columns if name != FULL_NAME and not headings.is_never_class(name)]
    likeness = {name: _likeness(columns[name], name in last_resorts) for name in free}
    best = max(likeness.values(), default=None)
    varied = {name for name in free if len(set(columns[name]) - {""}) > 1}
    numbering = {name for name in varied if not likeness[name].tells_classes_apart}
    return frozenset(numbering | {name for name in columns if likeness.get(name) != best})


class _Likeness(NamedTuple):
    """The marks of a column of classes, the most telling first."""

    tells_classes_apart: bool
    repeats: bool
    mostly_filled: bool
    preferred: bool
    words_or_codes: bool  # and not Day 1, Day 2
    filled: bool


def _likeness(cells: Sequence[str], last_resort: bool) -> _Likeness:
    filled = [cell for cell in cells if cell and not _DATE.fullmatch(cell)]
    values = set(filled)
    words = {_SERIAL.sub("", value).casefold() for value in values}
    mostly_filled, repeats = 2 * len(filled) > len(cells), 2 * len(values) <= len(filled)
    in_words = len(words - {""}) > 1
    return _Likeness(
        tells_classes_apart=len(values) > 1 and (repeats or in_words),
        repeats=mostly_filled and repeats,
        mostly_filled=mostly_filled,
        preferred=not last_resort,
        words_or_codes=in_words or words == {""},
        filled=bool(filled),
    )
