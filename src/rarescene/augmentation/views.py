"""Extra crops and band combinations of each chip."""

import hashlib
from abc import abstractmethod
from itertools import combinations, product
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from rarescene.method import Family, Method
from rarescene.model.views import TURNS, View, ViewedChips
from rarescene.samples import Chip, Samples

_Side = Annotated[float, Field(ge=0.1, lt=1)]


class Viewer(Method):
    """Base class of the methods that add views of each chip, such as crops, to the training set."""

    average: bool = False  # also average a network's features over the views when predicting

    @abstractmethod
    def fixed(self) -> tuple[View, ...]:
        """The views that are used at prediction, in addition to the chip itself."""

    def drawn(self, chip: Chip, seed: int) -> tuple[View, ...]:
        """The views of one training chip. They depend only on its pixels and the seed, so that
        folds share them."""
        return self.fixed()

    def expand(self, samples: Samples, seed: int) -> Samples:
        """The samples, and then their views."""
        pairs = [
            (row, view) for row, chip in enumerate(samples.chips) for view in self.drawn(chip, seed)
        ]
        source = ViewedChips(samples, pairs)
        imagery = repr(samples.imagery)
        keys = (f"{samples.chips[row].key} {view!r} {imagery}" for row, view in pairs)
        digests = (hashlib.sha256(key.encode()).hexdigest() for key in keys)
        chips = [Chip(source, index, digest) for index, digest in enumerate(digests)]
        return samples.plus(chips, np.array([row for row, _ in pairs]))


class NoViews(Viewer):
    """Sees each chip once, as it is."""

    def fixed(self) -> tuple[View, ...]:
        return ()

    def expand(self, samples: Samples, seed: int) -> Samples:
        return samples


class DefaultViews(NoViews):
    """turns for a dense encoder, and else none."""

    several_labels: ClassVar[bool] = True


class RandomCrop(Viewer):
    """Adds four crops of each chip, at random places."""

    side: _Side = 0.8

    def fixed(self) -> tuple[View, ...]:
        return tuple(View(side=self.side, place=corner) for corner in product((0, 1), repeat=2))

    def drawn(self, chip: Chip, seed: int) -> tuple[View, ...]:
        rng = np.random.default_rng([seed, *chip.key.encode()])
        return tuple(View(side=self.side, place=place) for place in rng.random((4, 2)).tolist())


class MultiScale(Viewer):
    """Adds central crops of each chip, of several sizes."""

    sides: tuple[_Side, ...] = Field(default=(0.5, 0.7, 0.9), min_length=1, max_length=16)

    def fixed(self) -> tuple[View, ...]:
        return tuple(View(side=side) for side in self.sides)


class Channels(Viewer):
    """Sees each chip in all four triples of red, green, blue and grey."""

    several_labels: ClassVar[bool] = True  # unlike crops, which may cut off what a label names

    def fixed(self) -> tuple[View, ...]:
        return tuple(View(colours=triple) for triple in combinations(range(4), 3))[1:]


class Turns(Viewer):
    """Sees each chip turned and mirrored, since ground has no upright."""

    several_labels: ClassVar[bool] = True

    turns: int = Field(default=4, ge=2, le=8)  # how many of the eight, the chip itself included

    def fixed(self) -> tuple[View, ...]:
        return TURNS[1 : self.turns]


VIEWERS: Family[Viewer] = Family(
    "views",
    {
        "auto": f"{__name__}:DefaultViews",
        "none": f"{__name__}:NoViews",
        "random-crop": f"{__name__}:RandomCrop",
        "multi-scale": f"{__name__}:MultiScale",
        "turns": f"{__name__}:Turns",
        "channels": f"{__name__}:Channels",
    },
)
