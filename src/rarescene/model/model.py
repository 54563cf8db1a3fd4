"""The model: encoders, members, a combiner and a decision rule."""

import hashlib
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from rarescene.classes import Classes
from rarescene.imagery import Imagery
from rarescene.model.coverage import Coverage
from rarescene.model.decision import Rule, Thresholds
from rarescene.model.examples import Examples
from rarescene.model.members import Combiner, Member, Panel
from rarescene.model.network import Network
from rarescene.model.novelty import Novelty
from rarescene.model.part import Integers, Part
from rarescene.model.spectral import Spectral
from rarescene.samples import Chip, Predictions

Encoder = Annotated[Network | Spectral, Field(discriminator="form")]


class Model(Part):
    """All that prediction needs. `rarescene.train` returns one and `rarescene.load` opens one."""

    classes: Classes
    imagery: Imagery
    nodata: float | None = None  # as given for training, and so the default for other imagery
    recipe: dict[str, Any]  # with every choice made from the data written out
    seed: int
    tuned: dict[str, Any]  # the settings that cross-validation chose
    mix: tuple[float, ...] = Field(repr=False)  # the class shares that probabilities hold for
    encoders: tuple[Encoder, ...] = Field(min_length=1, repr=False)
    members: tuple[Annotated[Member | Panel, Field(discriminator="form")], ...] = Field(
        min_length=1, repr=False
    )
    combiner: Combiner = Field(repr=False)
    rule: Rule | Thresholds = Field(repr=False)
    novelty: Novelty = Field(repr=False)
    coverage: Coverage | None = Field(default=None, repr=False)  # for prediction sets
    examples: Examples | None = Field(default=None, repr=False)  # for explanations
    fingerprints: Integers = Field(
        default=np.zeros((0, 2), np.int32), repr=False
    )  # of the training chips
    metrics: dict[str, Any] = Field(default={}, repr=False)  # as in metrics.json

    @property
    def several_labels(self) -> bool:
        """Whether a chip may have any number of labels, each with a probability of its own."""
        return isinstance(self.rule, Thresholds)

    @property
    def stride(self) -> int:
        """The default cell of a map, in pixels: a chip, or one pixel for the spectral encoder."""
        per_pixel = all(isinstance(encoder, Spectral) for encoder in self.encoders)
        return 1 if per_pixel else self.imagery.chip_size

    @property
    def width(self) -> int:
        """Features per chip, which is what a chip costs in memory while it is classified."""
        return len(self.novelty.standardiser.centre)

    def trained_on(self, chips: Sequence[Chip]) -> np.ndarray:
        """Which of these chips were among the training chips."""
        known, asked = (
            each.view(np.int64)[:, 0] for each in (self.fingerprints, fingerprints_of(chips))
        )
        return np.isin(asked, known)

    def classify(self, chips: np.ndarray) -> Predictions:
        """Classify one or more chips (n, bands, size, size), as `Imagery` describes them."""
        chips = np.asarray(chips, np.float32)
        return self.judge([encoder.encode(chips, self.imagery) for encoder in self.encoders])

    def classify_grid(self, block: np.ndarray, stride: int, wanted: np.ndarray) -> Predictions:
        """Classify the chips taken every `stride` pixels from a (bands, height, width) block.

        `wanted` is a (rows, columns) mask of those chips with at least one true cell. The block
        is (rows − 1) × stride + chip_size high, and likewise wide. Results are in row-major order.
        """
        return self.judge(
            [encoder.encode_grid(block, self.imagery, stride, wanted) for encoder in self.encoders]
        )

    def judge(self, encoded: Sequence[np.ndarray]) -> Predictions:
        """Classify chips from the features that each encoder gave them."""
        probabilities = self.combiner([member.probabilities(encoded) for member in self.members])
        return self.rule.predictions(probabilities, self.novelty(np.hstack(encoded)))


def fingerprints_of(chips: Sequence[Chip]) -> np.ndarray:
    """(n, 2): 64 bits of each chip's digest, from which nothing of its pixels can be told."""
    digests = b"".join(hashlib.sha256(chip.key.encode()).digest()[:8] for chip in chips)
    return np.frombuffer(digests, "<i4").reshape(-1, 2)
