"""Fitting the novelty score."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from rarescene.decide.centroids import GROUP_SIZE, group_centroids
from rarescene.linalg import principal_axes
from rarescene.model.decision import Standardiser
from rarescene.model.novelty import Novelty
from rarescene.model.outliers import Fences
from rarescene.samples import Features

_MOST_AXES, _FEW_AXES, _FEW_CENTROIDS = 16, 8, 24
_MOST_SAMPLES, _MOST_FOR_AXES = 2048, 512
_FAMILIAR_SHARE = 0.99
# With few labels that quantile is the largest distance, so one outlier would hide all novelty.
_FEWEST_BEYOND, _LEAST_FAMILIAR_SHARE = 5, 0.9
_ODD_SHARE = 0.03  # of a chip's features


def fit_novelty(
    features: Features,
    splits: Iterable[tuple[np.ndarray, np.ndarray]],
    seed: int,
    small: bool = False,
) -> Novelty:
    """Fit the novelty score. Its unit is measured on the (training, held-out) masks of `splits`,
    since training chips lie nearer to the centroids than new ones do.

    A `small` score has few axes and centroids, since every pixel of a map pays for each.
    """
    fences = Fences.of(features.values, features.targets)
    values = fences(features.values)
    # A chip with many outliers is odd in its other features too, and would widen their scale.
    usual = (values != features.values).mean(axis=1) < _ODD_SHARE
    features = replace(features, values=values)

    def fit(rows: np.ndarray) -> Novelty:
        kept = features.take(rows & usual if (rows & usual).any() else rows)
        return _unscaled(kept, seed, small)

    distances = [fit(training)(values[held_out]) for training, held_out in splits]
    novelty = fit(np.ones(len(values), bool))
    pooled = np.concatenate(distances or [novelty(features.values)])
    familiar = np.clip(1 - _FEWEST_BEYOND / len(pooled), _LEAST_FAMILIAR_SHARE, _FAMILIAR_SHARE)
    unit = max(float(np.quantile(pooled, familiar)), 1e-2)
    return novelty.model_copy(update={"unit": unit})


def _unscaled(features: Features, seed: int, small: bool) -> Novelty:
    # Without fences, since a value beyond them is just what makes a chip unfamiliar.
    fitted = Standardiser.of(features.values, features.targets)
    standardiser = Standardiser(centre=fitted.centre, scale=fitted.scale)
    standard = standardiser(features.values[features.in_turns(seed)[:_MOST_SAMPLES]])
    axes = principal_axes(standard[:_MOST_FOR_AXES])[0][:, : _FEW_AXES if small else _MOST_AXES]
    size = max(GROUP_SIZE, -(-len(standard) // _FEW_CENTROIDS)) if small else GROUP_SIZE
    centroids = group_centroids(standard @ axes, size)
    return Novelty(standardiser=standardiser, axes=axes, examples=centroids, unit=1)
