"""Bringing new values to those that a model was trained on, or refusing them.

These functions take plain (bands, samples) arrays with the model's bands, in which NaN is ignored.
"""

from collections.abc import Sequence

import numpy as np

from rarescene.imagery import Band, Imagery
from rarescene.io.values.causes import check_ranges, describe_shift
from rarescene.io.values.conversion import Conversion
from rarescene.io.values.declared import declared_conversion, unseen_categories
from rarescene.io.values.radar import radar_conversion
from rarescene.io.values.ranges import Ranges
from rarescene.io.values.scales import scale_conversion
from rarescene.notices import warning

__all__ = ["Conversion", "choose_conversion", "shift_notice", "unseen_categories"]


def choose_conversion(
    values: np.ndarray,
    bands: Sequence[Band],
    dtype: str,
    like: Imagery,
    source: str,
    single_image: bool = False,
) -> Conversion | None:
    """The conversion into the model's units, or None if the values need none.

    `bands` and `dtype` are the input's own, and `source` is its name. Raises InputError for values
    that cannot be the quantity of training, unless their conversion is certain. A `single_image`
    may show one class alone, so less is inferred from it.
    """
    conversion = declared_conversion(bands, like, source)
    if single_image and dtype == like.dtype == "uint8":  # photos come by the thousand
        return conversion if conversion.steps else None
    values = conversion(values)
    ranges = Ranges.of(values, bands, like, source)
    for infer in (radar_conversion, scale_conversion):
        if (inferred := infer(ranges, single_image)).steps:
            conversion += inferred
            values = inferred(values)
            ranges = Ranges.of(values, bands, like, source)
    check_ranges(ranges, like.dtype if conversion.steps else dtype, single_image)
    return conversion if conversion.steps else None


def shift_notice(values: np.ndarray, like: Imagery, tolerance: float = 1) -> str | None:
    """A warning if the medians of converted values differ from those of training.

    `tolerance` multiplies the shift that is allowed.
    """
    ranges = Ranges.of(values, like.bands, like, "")
    shift = describe_shift(ranges.over_season() if like.season else ranges, tolerance)
    return shift and warning(shift)
