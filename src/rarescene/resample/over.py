"""Oversampling: rare classes are topped up to the size of the largest."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from pydantic import Field

from rarescene.errors import RecipeError
from rarescene.method import Context
from rarescene.resample import Sampler
from rarescene.samples import Features, one_hot
from rarescene.smote_nc import SmoteNc

_MOST_NEW_VALUES = 2**28  # 1 GB. Classes × the largest class can be far more than the data.


class Oversampler(Sampler):
    """Base of the samplers that keep every sample, and append new ones."""

    balance: float = Field(default=1.0, gt=0, le=1)  # the smallest class over the largest, after

    @abstractmethod
    def synthesise(
        self, features: Features, needs: Mapping[int, int], context: Context
    ) -> Mapping[int, np.ndarray]:
        """Make the new rows. `needs` maps each class to the number of rows that it gets.

        Every column can be treated as an amount: `new_rows` takes care of categories.
        """

    def voters(self) -> int:
        """How many of a new row's neighbours vote on its categories."""
        return 5

    def new_rows(
        self, features: Features, needs: Mapping[int, int], context: Context
    ) -> Mapping[int, np.ndarray]:
        """The rows that `synthesise` makes for each class, with categories that exist."""
        space = SmoteNc(features)
        made = self.synthesise(space.points, needs, context)
        return {label: space.rows(points, label, self.voters()) for label, points in made.items()}

    def resample(self, features: Features, context: Context) -> Features:
        counts = features.counts
        quota = round(self.balance * counts.max())
        needs = {label: quota - n for label, n in enumerate(counts.tolist()) if 0 < n < quota}
        if not needs:
            return features
        check_room(sum(needs.values()), features)
        made = self.new_rows(features, needs, context)
        labels = np.repeat(list(made), [len(rows) for rows in made.values()])
        return replace(
            features,
            values=np.concatenate([features.values, *made.values()], dtype=np.float32),
            targets=np.concatenate([features.targets, one_hot(labels, len(counts))]),
        )


def check_room(new_rows: int, features: Features) -> None:
    """Refuse to add more rows than memory is likely to hold. Call this before making them."""
    width = features.values.shape[1]
    if new_rows * (width + len(features.classes) // 4) > _MOST_NEW_VALUES:
        raise RecipeError(
            f"resample: oversampling would add {new_rows:,} samples of {width:,} features, more "
            "than 1 GB. Lower resample.balance, or use a loss such as logit-adjusted instead."
        )


class RandomOver(Oversampler):
    """Repeats samples of the rare classes at random."""

    def new_rows(
        self, features: Features, needs: Mapping[int, int], context: Context
    ) -> Mapping[int, np.ndarray]:
        return self.synthesise(features, needs, context)  # a copy keeps its own categories

    def synthesise(
        self, features: Features, needs: Mapping[int, int], context: Context
    ) -> Mapping[int, np.ndarray]:
        rng = np.random.default_rng(context.seed)
        return {
            label: rng.choice(features.values[features.targets[:, label]], count)
            for label, count in needs.items()
        }
