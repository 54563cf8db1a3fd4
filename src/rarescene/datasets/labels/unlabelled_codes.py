"""Telling the numbers that stand for "not labelled", such as 255 and -100, from class codes."""

from collections.abc import Collection, Iterable

import numpy as np

from rarescene.formatting import listed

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


def describe_unlabelled(source: str, codes: Collection[float], remedy: str) -> str:
    """The notice that these codes were set aside. `remedy` says how to keep one as a class."""
    values = listed(f"{code:.10g}" for code in codes)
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
