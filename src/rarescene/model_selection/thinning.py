"""Keeping to a budget of samples by thinning the largest classes."""

import numpy as np


def fair_shares(available: np.ndarray, budget: int) -> np.ndarray:
    """Max-min fair shares of a budget: the `available` counts, capped at the highest level that
    keeps to the budget, but at no less than 1."""
    if available.sum() <= budget:
        return available
    rising = np.sort(available)
    levels = (budget - (np.cumsum(rising) - rising)) // np.arange(len(rising), 0, -1)
    return np.minimum(available, max(1, levels[np.argmax(levels < rising)]))


def thinned_rows(labels: np.ndarray, quotas: np.ndarray, seed: int) -> np.ndarray:
    """The indices, in rising order, of a random draw of each class's quota of samples."""
    rng = np.random.default_rng(seed)
    drawn = [
        rng.choice(np.flatnonzero(labels == label), quota, replace=False)
        for label, quota in enumerate(quotas.tolist())
        if quota
    ]
    return np.sort(np.concatenate(drawn))
