"""The control for augmentation: unaltered repeats, which give as many training steps."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from rarescene.augmentation import Augmenter
from rarescene.augmentation.quotas import MAX_COPIES, share_out
from rarescene.method import Context
from rarescene.samples import Samples


class Repeat(Augmenter):
    """Repeats chips unaltered, in their own class mix: the equal-steps control for class-aware."""

    for_series: ClassVar[bool] = True

    # Adds this many chips for each class there is, as `class-aware` does, but shared out by size.
    target: int = Field(default=2000, ge=1, le=MAX_COPIES)

    def reads_rows(self) -> bool:
        return True

    def augment(self, samples: Samples, context: Context) -> Samples:
        total = self.target * np.count_nonzero(samples.counts)
        # Rounding the running sum keeps the total exact, and each class within one of its share.
        totals = np.diff(np.cumsum(samples.counts) * total // len(samples), prepend=0)
        rows = np.repeat(np.arange(len(samples)), share_out(samples, totals, context.seed))
        return samples.plus([samples.chips[row] for row in rows], rows)
