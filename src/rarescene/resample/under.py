"""Undersampling to a quota: common classes are cut down to the size of the rarest."""

import warnings
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field, PositiveInt

from rarescene.fallbacks import tiny_classes_expected
from rarescene.method import Context
from rarescene.resample import Sampler
from rarescene.samples import Features, one_hot
from rarescene.smote_nc import SmoteNc


class Undersampler(Sampler):
    """Base of the samplers that cut every class that is over a quota down to it."""

    balance: float = Field(default=1.0, gt=0, le=1)  # the smallest class over the largest, after
    # No class is cut below this, or a class of one sample would cut all the others to one.
    floor: PositiveInt = 5

    @abstractmethod
    def sampler(self) -> Any:
        """An imbalanced-learn undersampler."""

    def cut(self, features: Features, quotas: Mapping[int, int], seed: int) -> Features:
        """Cut the classes that `quotas` lists to those sizes."""
        sampler = self.sampler().set_params(sampling_strategy=quotas, random_state=seed)
        with tiny_classes_expected(), warnings.catch_warnings():
            # Duplicate rows give duplicate centroids, which is as it should be.
            warnings.filterwarnings("ignore", "Number of distinct clusters")
            values, labels = sampler.fit_resample(features.values, features.labels)
        return replace(features, values=values, targets=one_hot(labels, len(features.classes)))

    def resample(self, features: Features, context: Context) -> Features:
        counts = features.counts
        wanted = round(min(counts[counts > 0].min() / self.balance, counts.max()))
        quota = max(wanted, self.floor)
        if wanted < min(quota, counts.max()):
            small = np.flatnonzero((counts > 0) & (counts < quota))
            context.notices.append(
                f"Undersampling cuts no class below {quota} samples, so these stay smaller than "
                f"the rest: {', '.join(features.classes.names[label] for label in small)}."
            )
        quotas = dict.fromkeys(np.flatnonzero(counts > quota).tolist(), quota)
        return self.cut(features, quotas, context.seed) if quotas else features


class RandomUnder(Undersampler):
    """Drops samples of the common classes at random."""

    def sampler(self) -> Any:
        from imblearn.under_sampling import RandomUnderSampler

        return RandomUnderSampler()


class ClusterCentroids(Undersampler):
    """Replaces each common class with the centres of its k-means clusters."""

    def sampler(self) -> Any:
        from imblearn import under_sampling

        return under_sampling.ClusterCentroids()

    def cut(self, features: Features, quotas: Mapping[int, int], seed: int) -> Features:
        space = SmoteNc(features)
        cut = super().cut(space.points, quotas, seed)
        values = np.empty((len(cut), features.values.shape[1]), np.float32)
        for label, count in enumerate(features.counts.tolist()):
            rows = cut.targets[:, label]
            if label in quotas:  # as many samples vote as a cluster holds on average
                values[rows] = space.rows(cut.values[rows], label, round(count / quotas[label]))
            else:
                values[rows] = features.values[features.targets[:, label]]
        return replace(features, values=values, targets=cut.targets)
