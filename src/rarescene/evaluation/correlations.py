"""Sets of variables that are so strongly correlated that one can stand in for another.

Two amounts are compared by Spearman's rank correlation, an amount and a categorical variable by the
correlation ratio of the amount's ranks, and two categorical variables by Cramér's V. The last two
are corrected for the number of categories (Kelley 1935, Bergsma 2013), or else a column of ids
would be correlated with everything.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from rarescene.samples import Samples

MOST_ROWS = 2000
_THRESHOLDS = (0.7, 0.8, 0.9, 0.95, 0.99)  # tried in turn
_ALWAYS_SMALL_ENOUGH = 4  # variables in a set


@dataclass(frozen=True, eq=False)
class CorrelatedSets:
    """Every variable in one set, in which each pair has a correlation of at least `threshold`. A
    variable that is correlated with no other is a set by itself."""

    sets: list[list[int]]  # the variables' indices
    threshold: float
    correlations: np.ndarray  # (variables, variables), from 0 to 1

    @classmethod
    def of_samples(cls, samples: Samples) -> Self:
        """The sets of the samples' variables, from a fixed random choice of rows."""
        rows = np.sort(np.random.default_rng(0).permutation(len(samples))[:MOST_ROWS])
        categorical = [band.categories is not None for band in samples.imagery.bands]
        return cls.of(samples.take(rows).values(), categorical)

    @classmethod
    def of(cls, values: np.ndarray, categorical: Sequence[bool]) -> Self:
        """Cluster the columns of (n, variables) values by complete linkage, which follows no chain
        of neighbours. If one set would hold most variables, as in a spectrum, the threshold is
        raised."""
        from scipy.cluster.hierarchy import fcluster, linkage

        found, count = correlations(values, np.array(categorical)), len(categorical)
        if count == 1:
            return cls([[0]], _THRESHOLDS[0], found)
        tree = linkage(1 - found[np.triu_indices(count, 1)], "complete")
        for threshold in _THRESHOLDS:
            numbers = fcluster(tree, 1 - threshold, "distance")
            if np.bincount(numbers).max() <= max(count / 2, _ALWAYS_SMALL_ENOUGH):
                break
        sets = [np.flatnonzero(numbers == number).tolist() for number in dict.fromkeys(numbers)]
        return cls(sets, threshold, found)

    def weakest_in(self, variables: Sequence[int]) -> float:
        """The lowest correlation between two of some variables."""
        return float(self.correlations[np.ix_(variables, variables)].min())


def correlations(values: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    """The strength, from 0 to 1, of the association between each two columns of (n, variables)
    values. `categorical` is a mask of the columns."""
    amounts, kinds = np.flatnonzero(~categorical), np.flatnonzero(categorical)
    ranks = _standard_ranks(values[:, amounts])
    found = np.zeros((len(categorical), len(categorical)))
    found[np.ix_(amounts, amounts)] = np.abs(ranks.T @ ranks)
    if len(kinds):
        indicators = [_indicators(values[:, column]) for column in kinds]
        every = sparse.hstack(indicators, format="csr")
        widths = np.array([each.shape[1] for each in indicators])
        for column, own in zip(kinds, indicators, strict=True):
            found[column, amounts] = found[amounts, column] = _correlation_ratios(own, ranks)
            found[column, kinds] = _cramers_v(own, every, widths)
    np.fill_diagonal(found, 1)
    return found.clip(0, 1)


def _standard_ranks(values: np.ndarray) -> np.ndarray:
    """Each column's ranks, with a mean of 0 and a length of 1. A missing value gets the mean, so
    a variable with many gaps counts as a poor stand-in. A constant column is all 0."""
    ranks = np.zeros(values.shape)
    for at, column in enumerate(values.T):
        known = np.isfinite(column)
        _, inverse, ties = np.unique(column[known], return_inverse=True, return_counts=True)
        ranks[known, at] = (np.cumsum(ties) - ties / 2)[inverse] - known.sum() / 2
    return ranks / np.maximum(np.linalg.norm(ranks, axis=0), 1e-12)


def _indicators(codes: np.ndarray) -> sparse.csr_array:
    """(n, categories) a column of length 1 for each category, and one for missing values."""
    _, inverse, sizes = np.unique(codes, return_inverse=True, return_counts=True)
    return sparse.csr_array((sizes[inverse] ** -0.5, (np.arange(len(codes)), inverse)))


def _correlation_ratios(indicators: sparse.csr_array, ranks: np.ndarray) -> np.ndarray:
    """The root of the share of each column's variance that the categories explain."""
    rows, categories = indicators.shape
    if 2 * categories > rows:  # most rows are alone in their category, which explains nothing
        return np.zeros(ranks.shape[1])
    unexplained = 1 - ((indicators.T @ ranks) ** 2).sum(axis=0)
    return np.sqrt((1 - unexplained * (rows - 1) / (rows - categories)).clip(0))


def _cramers_v(own: sparse.csr_array, every: sparse.csr_array, widths: np.ndarray) -> np.ndarray:
    """Cramér's V of one categorical variable with all of them. `every` joins their indicators, of
    which each has as many columns as `widths` says."""
    rows, categories = own.shape
    squares = np.asarray((own.T @ every).power(2).sum(axis=0)).ravel()
    phi_squared = np.add.reduceat(squares, np.cumsum(widths) - widths) - 1
    by_chance = (categories - 1) * (widths - 1) / max(rows - 1, 1)
    fewest = np.minimum(categories, widths) - 1
    most_possible = fewest - fewest**2 / max(rows - 1, 1)
    usable = (fewest > 0) & (2 * np.maximum(categories, widths) <= rows)
    return np.sqrt((phi_squared - by_chance).clip(0) / np.where(usable, most_possible, np.inf))
