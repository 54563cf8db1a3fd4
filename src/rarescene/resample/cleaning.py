"""Undersampling by cleaning: samples that lie among another class are dropped.

The methods were defined for one majority and one minority class. Here the majority is every class
of at least the mean size. To spare the rarest class alone would strip the rest of a long tail.
"""

from abc import abstractmethod
from typing import Any, Literal

import numpy as np
from pydantic import PositiveInt

from rarescene.fallbacks import tiny_classes_expected
from rarescene.method import Context
from rarescene.resample import Sampler
from rarescene.resample.neighbours import against_the_rest, usable_neighbours
from rarescene.samples import Features
from rarescene.smote_nc import SmoteNc


class Cleaner(Sampler):
    """Base of the samplers that drop the samples a rule marks, but never a whole class."""

    clean: Literal["common", "all"] = "common"  # the classes that may lose samples

    @abstractmethod
    def to_drop(self, features: Features, cleaned: np.ndarray, context: Context) -> np.ndarray:
        """Mask of the samples to drop. It is applied only to the classes listed in `cleaned`."""

    def resample(self, features: Features, context: Context) -> Features:
        counts = features.counts
        smallest = counts[counts > 0].mean() if self.clean == "common" else 1
        cleaned = np.flatnonzero(counts >= smallest)
        marked = self.to_drop(SmoteNc(features).points, cleaned, context)
        dropped = marked & np.isin(features.labels, cleaned)

        emptied = np.flatnonzero((counts > 0) & (features.targets[dropped].sum(axis=0) == counts))
        context.name_classes(
            "Cleaning would have removed every sample of these classes, so they are kept whole",
            [features.classes.names[label] for label in emptied],
        )
        return features.take(~dropped | np.isin(features.labels, emptied))


def _dropped_by(sampler: Any, values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    with tiny_classes_expected():
        sampler.fit_resample(values, labels)
    return ~np.isin(np.arange(len(labels)), sampler.sample_indices_)


class Tomek(Cleaner):
    """Breaks Tomek links: pairs from two classes that are each other's nearest neighbour."""

    def to_drop(self, features: Features, cleaned: np.ndarray, context: Context) -> np.ndarray:
        from imblearn.under_sampling import TomekLinks

        return _dropped_by(TomekLinks(sampling_strategy="all"), features.values, features.labels)


class Enn(Cleaner):
    """Edited nearest neighbours: drops samples whose neighbours are mostly of other classes."""

    neighbours: PositiveInt = 3
    agree: Literal["most", "all"] = "most"  # how many must be of a sample's class for it to stay

    def to_drop(self, features: Features, cleaned: np.ndarray, context: Context) -> np.ndarray:
        from imblearn.under_sampling import EditedNearestNeighbours

        editor = EditedNearestNeighbours(
            sampling_strategy=[0],
            n_neighbors=usable_neighbours(self.neighbours, features, context),
            kind_sel="mode" if self.agree == "most" else "all",
        )
        # A class at a time, or a tie between three classes would go to the first in the alphabet.
        dropped = np.zeros(len(features), bool)
        for label in cleaned:
            dropped |= _dropped_by(editor, features.values, against_the_rest(features, label))
        return dropped


class NeighbourhoodCleaning(Cleaner):
    """Edited nearest neighbours, and also drops the samples that outvote one of a rare class."""

    neighbours: PositiveInt = 3

    def to_drop(self, features: Features, cleaned: np.ndarray, context: Context) -> np.ndarray:
        from imblearn.under_sampling import EditedNearestNeighbours, NeighbourhoodCleaningRule

        neighbours = usable_neighbours(self.neighbours, features, context)
        dropped = Enn(neighbours=neighbours).to_drop(features, cleaned, context)
        # The library cleans around the rarest class only, so it is run once for each rare class.
        # The editing was done above, and is not repeated.
        rule = NeighbourhoodCleaningRule(
            sampling_strategy=[1],
            n_neighbors=neighbours,
            edited_nearest_neighbours=EditedNearestNeighbours(sampling_strategy=[]),
        )
        counts = features.counts
        rare = (counts > 0) & (counts < counts[counts > 0].mean())
        for label in np.flatnonzero(rare).tolist():
            dropped |= _dropped_by(rule, features.values, against_the_rest(features, label))
        return dropped
