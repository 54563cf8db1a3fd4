"""How many chips to take where labels cover more ground than training needs."""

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
