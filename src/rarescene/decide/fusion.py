"""Back fusion: which members a model has, and how their probabilities become one."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from rarescene.decide.calibration import Tempering, evidence_of, fit_tempering
from rarescene.decide.opinions import AnyOpinions, Opinions
from rarescene.method import Family, Method
from rarescene.model.members import Combiner, Voting

_WEIGHT_STEPS = 4  # per member
_SHARES_OF_EVEN = np.linspace(1, 0, 11)


@dataclass(frozen=True, eq=False)
class Fusion:
    """A fitted combiner."""

    combiner: Combiner
    members: Sequence[int]  # the members that it combines; one of no weight is left out
    as_trained: np.ndarray  # (classes,) as in `HeldOut`
    weights: np.ndarray | None = None  # of all members, if they were learnt


class Fuser(Method):
    """Base class of the methods that combine the members' probabilities."""

    # With several encoders: classify their joined features, each one's, or both.
    members: Literal["joined", "each", "each-and-joined"] = "joined"

    def feature_sets(self, encoder_count: int) -> list[tuple[int, ...]]:
        """The encoders of each member, for one classifier."""
        joined = tuple(range(encoder_count))
        each: list[tuple[int, ...]] = [(index,) for index in joined]
        sets = {"joined": [joined], "each": each, "each-and-joined": [*each, joined]}
        return list(dict.fromkeys(sets[self.members]))

    @abstractmethod
    def fit(self, opinions: AnyOpinions) -> Fusion:
        """Fit the combiner. Only a method that declares `several_labels` gets `LabelOpinions`."""


class Mean(Fuser):
    """The mean of the members' probabilities."""

    several_labels: ClassVar[bool] = True

    def fit(self, opinions: AnyOpinions) -> Fusion:
        count = len(opinions.probabilities)
        combiner, as_trained = opinions.average(np.full(count, 1 / count))
        return Fusion(combiner, range(count), as_trained)


class Weighted(Fuser):
    """A mean with weights learnt on held-out predictions.

    They move in coarse steps, by the greedy selection with replacement of "Ensemble Selection from
    Libraries of Models", which leaves little room to overfit.
    """

    several_labels: ClassVar[bool] = True

    # While the held-out loss rises by less than this share, the weights move towards equal ones,
    # which is steadier with few samples, or else the lightest members are left out, for speed.
    even_within: float = Field(default=0, ge=0, le=1)
    drop_within: float = Field(default=0, ge=0, le=1)

    def fit(self, opinions: AnyOpinions) -> Fusion:
        stacked = np.stack(opinions.probabilities)
        picks = np.full(len(stacked), 0.0 if stacked.size else 1.0)
        for _ in range(_WEIGHT_STEPS * len(stacked) if stacked.size else 0):
            trials = picks + np.eye(len(stacked))
            means = (np.average(stacked, axis=0, weights=trial) for trial in trials)
            picks = trials[np.argmin([opinions.loss(mean) for mean in means])]
        weights = picks / picks.sum()
        if stacked.size and (self.even_within or self.drop_within):
            weights = self._simplified(weights, stacked, opinions)
        kept = np.flatnonzero(weights).tolist()
        combiner, as_trained = opinions.of(kept).average(weights[kept])
        return Fusion(combiner, kept, as_trained, weights)

    def _simplified(
        self, weights: np.ndarray, stacked: np.ndarray, opinions: AnyOpinions
    ) -> np.ndarray:
        def loss(weights: np.ndarray) -> float:
            return opinions.loss(np.average(stacked, axis=0, weights=weights))

        least = loss(weights)
        if self.even_within:
            evened = (share / len(weights) + (1 - share) * weights for share in _SHARES_OF_EVEN)
            weights = next(each for each in evened if loss(each) <= (1 + self.even_within) * least)
        for member in np.argsort(weights, kind="stable")[:-1] if self.drop_within else ():
            fewer = weights * (np.arange(len(weights)) != member)
            if loss(fewer) <= (1 + self.drop_within) * least:
                weights = fewer / fewer.sum()
        return weights


class Vote(Fuser):
    """Each member votes for one class. Ties break by mean probability."""

    borda: ClassVar[bool] = False

    def fit(self, opinions: AnyOpinions) -> Fusion:
        assert isinstance(opinions, Opinions)
        even = (opinions.prior > 0) / np.count_nonzero(opinions.prior)
        # Members vote as they were trained, before calibration moves them to the labels' mix.
        factors = [opinions.undo(offset) for offset in opinions.offsets]
        calibration = opinions.calibration(Tempering(), even)
        voting = Voting(borda=self.borda, factors=factors, calibration=calibration)
        evidence = evidence_of(voting.scores(opinions.probabilities), even)
        calibration = opinions.calibration(
            fit_tempering(evidence, opinions.labels, opinions.prior), even
        )
        voting = voting.model_copy(update={"calibration": calibration})
        return Fusion(voting, range(len(factors)), opinions.undo(calibration.offset))


class Borda(Vote):
    """Each member ranks all classes, and the ranks add up. Ties break by mean probability."""

    borda: ClassVar[bool] = True


FUSERS: Family[Fuser] = Family(
    "fuse",
    {
        "weighted": f"{__name__}:Weighted",
        "average": f"{__name__}:Mean",
        "vote": f"{__name__}:Vote",
        "borda": f"{__name__}:Borda",
    },
)
