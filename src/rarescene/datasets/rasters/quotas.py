"""How many chips to take where labels cover more ground than training needs."""

import numpy as np

from rarescene.imagery import Imagery

# The share of a chip that must lie in a polygon or class, where a label describes the whole chip.
LEAST_PURITY = 0.7


def chip_budget(imagery: Imagery, evaluating: bool) -> int:
    """The most chips to take for all classes together. Small chips cost little to score, so a test
    set of them is larger."""
    return 20_000 if evaluating and not imagery.fits_backbone else 4_000


def chip_step(imagery: Imagery) -> int:
    """The distance in pixels between neighbouring chips of one polygon or class."""
    return 1 if imagery.unit == "pixel" else max(imagery.chip_size // 2, 1)


def fair_shares(available: np.ndarray, budget: int) -> np.ndarray:
    """Max-min fair shares of a budget: the `available` counts, capped at the highest level that
    keeps to the budget, but at no less than 1."""
    if available.sum() <= budget:
        return available
    rising = np.sort(available)
    levels = (budget - (np.cumsum(rising) - rising)) // np.arange(len(rising), 0, -1)
    return np.minimum(available, max(1, levels[np.argmax(levels < rising)]))
