"""Folds for the labels of one class, and for the background that they are compared with."""

import numpy as np

from rarescene.model_selection.folds import Folds
from rarescene.samples import Samples


def with_background_folds(folds: Folds, background: int, seed: int) -> Folds:
    """The labels' folds, followed by so many background samples, which are dealt out at random."""
    dealt = np.random.default_rng(seed).permutation(background) % folds.count
    excluded = dealt[:, None] == np.arange(folds.count)
    return Folds(
        folds.count, np.append(folds.assignment, dealt), np.vstack([folds.excluded, excluded])
    )


def strip_folds(samples: Samples, count: int) -> Folds:
    """Folds that cut a raster's samples into strips along their longer extent, whatever their
    groups. They can tune a model of a single polygon, but are too alike to measure it."""
    assert samples.origins is not None
    along = samples.origins[:, np.ptp(samples.origins, axis=0).argmax()]
    count = min(count, len(samples))
    strips = np.argsort(np.argsort(along, kind="stable")) * count // len(samples)
    return Folds(count, strips, strips[:, None] == np.arange(count))
