"""Summarising the notices of a recipe's fits, which say that a method fell back to another, a
setting was lowered, or a class was skipped."""

import re
from collections import defaultdict
from collections.abc import Sequence

from rarescene.fallbacks import method_instead
from rarescene.notices import about, unmarked

FitNotices = Sequence[Sequence[str]]  # the notices of each fit, including fits on inner folds


def fallback_methods(fits: FitNotices) -> list[str]:
    """The names of the methods that ran in place of the requested ones."""
    return sorted({method for fit in fits for method in map(method_instead, fit) if method})


def summarise_notices(fits: FitNotices) -> list[str]:
    """Each kind of notice once, with the number of fits that gave it. Fallbacks come first.

    Folds differ in their counts and classes, so the longest wording of a kind is shown.
    """
    kinds: dict[str, dict[int, str]] = defaultdict(dict)
    for place, notices in enumerate(fits):
        for notice in notices:
            kinds[re.sub(r"\d[\d,]*", "", unmarked(notice).partition(": ")[0])][place] = notice
    found = [(max(given.values(), key=len), len(given)) for given in kinds.values()]
    found.sort(key=lambda pair: not method_instead(pair[0]))
    return [about(f"In {times:,} of {len(fits):,} fits", notice) for notice, times in found]
