"""Categories in the methods that look for neighbours or make new samples.

This is SMOTE-NC and SMOTE-N, from section 6 of "SMOTE: Synthetic Minority Over-sampling
Technique". Samples become points whose Euclidean distances are the paper's, so any method can work
on them unchanged. The points that it makes become rows with categories that exist.
"""

from dataclasses import replace

import numpy as np

from rarescene.samples import Features, one_hot


class SmoteNc:
    """Turns features into `points`, and new points back into rows of features. Features without
    categories are their own points."""

    def __init__(self, features: Features) -> None:
        self._features = self.points = features
        categorical = [column for columns in features.categories for column in columns]
        self.amounts = np.setdiff1d(np.arange(features.values.shape[1]), categorical)  # columns
        # Each sample's category in each variable. A category is any pattern that the variable's
        # columns show, so the categories whose columns were not selected count as one.
        self._codes = [
            np.unique(features.values[:, list(columns)], axis=0, return_inverse=True)[1].ravel()
            for columns in features.categories
        ]
        if self._codes:
            values = np.hstack(self._coordinates(), dtype=np.float32)
            self.points = replace(features, values=values, categories=(), joints=())

    def _coordinates(self) -> list[np.ndarray]:
        """The amounts, followed by a block of coordinates for each categorical variable."""
        amounts, targets = self._features.values[:, self.amounts], self._features.targets
        if (amounts == amounts[0]).all():
            return [amounts, *(_class_shares(codes, targets)[codes] for codes in self._codes)]
        # Two categories differ in two coordinates, which together add the square of the cost.
        step = np.float32(_category_cost(amounts, targets) / np.sqrt(2))
        return [amounts, *(step * one_hot(codes, codes.max() + 1) for codes in self._codes)]

    def rows(self, points: np.ndarray, label: int, neighbours: int) -> np.ndarray:
        """New points of one class as rows of features. Each variable takes the category that is
        commonest among the point's nearest `neighbours` in the class."""
        if not self._codes:
            return points
        from sklearn.neighbors import NearestNeighbors

        features = self._features
        rows = np.empty((len(points), features.values.shape[1]), np.float32)
        if not len(points):
            return rows
        rows[:, self.amounts] = points[:, : len(self.amounts)]
        own = np.flatnonzero(features.targets[:, label])
        # If a whole class voted, all its new rows would have the same categories.
        index = NearestNeighbors(n_neighbors=max(1, min(neighbours, len(own) - 1)))
        voters = own[index.fit(self.points.values[own]).kneighbors(points, return_distance=False)]
        for columns, codes in zip(features.categories, self._codes, strict=True):
            winners = voters[np.arange(len(voters)), _first_of_majority(codes[voters])]
            rows[:, list(columns)] = features.values[np.ix_(winners, columns)]
        return rows


def _category_cost(amounts: np.ndarray, targets: np.ndarray) -> float:
    """The distance between two categories: the median deviation of the amounts in the rare class.

    Of several rare classes, the median counts. If their amounts hardly vary, the cost is the
    deviation of a standardised amount, since a cost of 0 would hide the categories.
    """
    counts = targets.sum(axis=0)
    rare = (counts > 1) & (counts <= counts[counts > 0].mean())
    varying = amounts[:, (amounts != amounts[0]).any(axis=0)]
    medians = [np.median(varying[rows].std(axis=0, dtype=np.float64)) for rows in targets.T[rare]]
    usable = [median for median in medians if median > 1e-6]
    return float(np.median(usable)) if usable else 1.0


def _class_shares(codes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The (categories, classes) share of each class among a category's samples. Distances between
    its rows are SMOTE-N's value difference metric, with the exponent 2."""
    counts = np.zeros((codes.max() + 1, targets.shape[1]), np.float32)
    np.add.at(counts, codes, targets)
    return counts / counts.sum(axis=1, keepdims=True)


def _first_of_majority(codes: np.ndarray) -> np.ndarray:
    """For each row of (points, voters) codes, the first voter whose code is the commonest."""
    rows = np.arange(len(codes))[:, None]
    votes = np.zeros((len(codes), codes.max() + 1), np.int32)
    np.add.at(votes, (rows, codes), 1)
    return votes[rows, codes].argmax(axis=1)
