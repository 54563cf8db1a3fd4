"""Telling the numbers that stand for "not labelled", such as 255 and -100, from class codes."""

import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from rarescene.datasets.labels.legend import whole_number
from rarescene.formatting import listed
from rarescene.io.findings import Findings

# The ends of the 32-bit and 64-bit types. They are too large to be the code of any class.
EXTREMES = (
    -(2**31),
    2**31 - 1,
    2**32 - 1,
    *(float(end) for kind in ("f4", "f8") for end in (np.finfo(kind).min, np.finfo(kind).max)),
)
_USUAL = {-1, -9, -99, -100, -128, -999, -9999, -32767, -32768, -99999}
_USUAL |= {255, 999, 9999, 32767, 65535, 99999}
_BINARY = ({0, 255}, {0, 65535}, {-1, 1}, {-1, 0})  # the usual spellings of no and yes
_ROUNDED_EXTREME = re.compile(r"-?(?:3\.4\d*e\+?0?38|1\.79\d*e\+?308)", re.IGNORECASE)
_MISSING_NUMBER = ("na", "n/a", "nan", "null", "<null>")  # as R, pandas, QGIS and ArcGIS write it
_WIDEST_STEP = 2  # in a run of codes, as a multiple of its median step


def unlabelled_codes(codes: Iterable[int], known: Collection[int] = ()) -> list[int]:
    """Those of the labels' `codes` that mean "not labelled".

    A usual marker stays a class if it is `known` to be one, if it is half of a binary mask, or if
    it continues the run of the other codes, as 255 does after 0, 85 and 170.
    """
    codes = set(codes)
    markers = codes & _USUAL - set(known)
    others = codes - markers
    for pair in _BINARY:
        if others <= pair <= codes:
            return sorted(codes - pair)
    return sorted(code for code in markers if not _continues(code, sorted(others)))


def without_markers(
    source: str, labels: Sequence[str], known: Collection[int], findings: Findings
) -> list[str]:
    """The labels, with a blank for each that means "not labelled": a number as in
    `unlabelled_codes`, or a word such as NA where all other labels are numbers."""
    numbers = {label: whole_number(label) for label in set(labels) - {""}}
    codes = {code for code in numbers.values() if code is not None and code not in EXTREMES}
    markers = {*unlabelled_codes({*codes, *known}, known), *EXTREMES}
    blank = {label for label, code in numbers.items() if code in markers}
    blank |= {label for label in numbers if _is_extreme(label)}
    words = {label for label, code in numbers.items() if code is None} - blank
    if len(codes - markers) > 1 and all(word.casefold() in _MISSING_NUMBER for word in words):
        blank |= words
    if blank:
        shown = sorted({str(numbers[label] or label) for label in blank})
        findings.notices.append(describe_unlabelled(source, shown, "label it with a name"))
    return ["" if label in blank else label for label in labels]


def _is_extreme(label: str) -> bool:
    return bool(_ROUNDED_EXTREME.fullmatch(label)) or label in map(str, EXTREMES)


def describe_unlabelled(source: str, codes: Collection[float | str], remedy: str) -> str:
    """The notice that these codes were set aside. `remedy` says how to keep one as a class."""
    values = listed(code if isinstance(code, str) else f"{code:.10g}" for code in codes)
    verb, which = ("is", "it") if len(codes) == 1 else ("are", "one")
    return (
        f'{source}: {values} {verb} taken to mean "not labelled". If {which} is a class, {remedy}.'
    )


def _continues(code: int, run: list[int]) -> bool:
    # Classes are counted from 0 or 1, so -1 is not one of them unless others are negative too.
    if len(run) < 2 or code < 0 <= run[0]:
        return False
    gap = min(abs(code - other) for other in run)
    return bool(gap <= _WIDEST_STEP * np.median(np.diff(run)))
