"""Favouring named classes just enough to reach a minimum recall."""

import math

import numpy as np

from rarescene.classes import Classes
from rarescene.notices import warning

_MOST_ROUNDS = 30
_LARGEST_FACTOR = 1e30  # still a 32-bit number


def raise_recall(
    gains: np.ndarray,
    labels: np.ndarray,
    goals: dict[int, float],
    classes: Classes,
    notices: list[str],
) -> np.ndarray:
    """Find (classes,) factors on the held-out (n, classes) `gains`, under which each class in
    `goals` reaches that recall.

    A class of n samples must win ⌈(n + 1) × goal⌉ of them. That is the conformal quantile: it makes
    the goal hold on average for new samples, where the plain quantile would fall short.
    """
    needed = {}
    for index, goal in goals.items():
        count = int((labels == index).sum())
        needed[index] = min(math.ceil((count + 1) * goal - 1e-9), count)
        warn_if_too_few(classes.names[index], count, goal, notices)

    factors = np.ones(len(classes))
    for _ in range(_MOST_ROUNDS):  # raising one class may push another below its goal
        before = factors.copy()
        for index in filter(needed.get, needed):
            own = gains[labels == index] * factors
            best_other = np.delete(own, index, axis=1).max(axis=1)
            shortfall = np.sort(best_other / np.maximum(own[:, index], 1e-100))[needed[index] - 1]
            if shortfall >= 1:
                factors[index] = min(factors[index] * shortfall * 1.001, _LARGEST_FACTOR)
        if (factors == before).all():
            break
    won = labels[(gains * factors).argmax(axis=1) == labels]
    if any((won == index).sum() < count for index, count in needed.items()):
        notices.append(
            warning(
                "The minimum recalls cannot all be met at once, so the classes they name take "
                "every doubtful chip. Ask for less."
            )
        )
    return factors


def warn_if_too_few(name: str, count: int, goal: float, notices: list[str]) -> None:
    """Add a warning if so few held-out samples cannot vouch for this recall of a class."""
    if goal > count / (count + 1):
        notices.append(
            warning(
                f"{name} has {count} held-out samples, enough to vouch for a recall of "
                f"{count / (count + 1):.0%} at most, not {goal:.0%}. Label more of it."
            )
        )
