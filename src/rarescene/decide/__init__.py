"""Calibration, the fusion of members, and the rules that turn probabilities into a class."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PositiveFloat

from rarescene.classes import Classes
from rarescene.decide.held_out import HeldOut, HeldOutLabels
from rarescene.decide.one_class import HeldOutOneClass, fit_threshold
from rarescene.decide.recall import raise_recall
from rarescene.errors import RecipeError
from rarescene.method import Context, Family, Method
from rarescene.model.decision import Rule, Thresholds
from rarescene.notices import warning

__all__ = ["DECIDERS", "Decider", "Decision", "HeldOut", "HeldOutLabels"]


@dataclass(frozen=True, eq=False)
class Decision:
    """A fitted rule, and the settings chosen for it."""

    utility: np.ndarray  # (true class, chosen class), not negative
    tuned: dict[str, Any]


class Decider(Method):
    """Base class of the decision rules, which choose a class from probabilities."""

    # Expected shares of the landscape, by class. Classes left out divide the rest as labelled.
    shares: dict[str, PositiveFloat] = Field(default_factory=dict)
    # The least recall to aim for, by class.
    min_recall: dict[str, Annotated[float, Field(gt=0, le=1)]] = Field(default_factory=dict)

    @abstractmethod
    def decide(self, held_out: HeldOut) -> Decision:
        """Fit the rule. Minimum recalls are applied to it afterwards."""

    def thresholds(self, held_out: HeldOutLabels) -> np.ndarray:
        """Fit a threshold for each label, for rules that declare `several_labels`. Minimum recalls
        are applied afterwards."""
        raise RecipeError(f"{type(self).__name__} declares several_labels, but has no thresholds.")

    def fit(
        self, held_out: HeldOut | HeldOutLabels, context: Context
    ) -> tuple[Rule | Thresholds, dict[str, Any]]:
        """Fit the rule and apply the minimum recalls. Returns it with the settings chosen for
        it."""
        goals = self._by_index(self.min_recall, held_out.classes, "decide.min_recall")
        if isinstance(held_out, HeldOutLabels):
            thresholds = _lower_for_recall(self.thresholds(held_out), held_out, goals, context)
            named = zip(held_out.classes.names, thresholds.tolist(), strict=True)
            rounded = {name: float(f"{threshold:.3g}") for name, threshold in named}
            return Thresholds(thresholds=thresholds), {"thresholds": rounded}
        if isinstance(held_out, HeldOutOneClass):
            return fit_threshold(held_out, goals.get(0), context.notices)
        decision = self.decide(held_out)
        utility = decision.utility / decision.utility.max()
        gains = held_out.probabilities @ utility
        factors = raise_recall(gains, held_out.labels, goals, held_out.classes, context.notices)
        return Rule(utility=utility * factors), decision.tuned

    def check(self, classes: Classes) -> None:
        """Refuse settings that do not suit these classes, before any work is done."""
        self._by_index(self.min_recall, classes, "decide.min_recall")
        if classes.several and self.shares:
            raise RecipeError(
                "decide.shares is for one label per chip, and this data has several. Leave it out."
            )
        self.expected_mix(np.ones(len(classes)), classes)

    def cost_matrix(self, classes: Classes) -> np.ndarray | None:
        """The user's costs as (true class, chosen class), or None if there are none."""
        return None

    def baseline(self) -> "Decider | None":
        """This rule without the user's minimum recalls or costs, so that the report can show their
        effect. None if the user gave neither."""
        return self.model_copy(update={"min_recall": {}}) if self.min_recall else None

    def expected_mix(self, labelled: np.ndarray, classes: Classes) -> np.ndarray:
        """The class mix to state probabilities for, given the labels' own."""
        given = self._by_index(self.shares, classes, "decide.shares")
        others = np.array([index not in given for index in range(len(classes))])
        left = 1 - sum(given.values())
        if others.any() and left <= 0:
            raise RecipeError(
                "decide.shares leaves nothing for the other classes. "
                "Give fractions that add up to less than 1, or a share for every class."
            )
        mix = labelled * others * left / max((labelled * others).sum(), 1e-12)
        mix[list(given)] = list(given.values())
        return mix / mix.sum()

    @staticmethod
    def _by_index(values: dict[str, float], classes: Classes, setting: str) -> dict[int, float]:
        return {classes.index(name, setting): value for name, value in values.items()}


def _lower_for_recall(
    thresholds: np.ndarray, held_out: HeldOutLabels, goals: dict[int, float], context: Context
) -> np.ndarray:
    """Lower the thresholds until each label reaches its minimum recall. A new chip falls below the
    k-th lowest of n held-out ones with a chance of k / (n + 1)."""
    thresholds = thresholds.copy()
    for index, goal in goals.items():
        scores = np.sort(held_out.probabilities[held_out.targets[:, index], index])
        missed = int(round((len(scores) + 1) * (1 - goal), 9))
        if not missed:
            context.notices.append(
                warning(
                    f"{held_out.classes.names[index]} has too few held-out samples "
                    f"({len(scores):,}) to vouch for a recall of {goal:.0%}."
                )
            )
        if len(scores):
            # A little lower, since thresholds are stored in 32 bits.
            thresholds[index] = min(thresholds[index], scores[max(missed - 1, 0)] * (1 - 1e-6))
    return thresholds


DECIDERS: Family[Decider] = Family(
    "decide",
    {
        "auto": "rarescene.decide.favour:DefaultDecider",
        "favour-rare": "rarescene.decide.favour:FavourRare",
        "best-overlap": "rarescene.decide.overlap:BestOverlap",
        "as-trained": "rarescene.decide.rules:AsTrained",
        "roc-thresholds": "rarescene.decide.rules:RocThresholds",
        "pr-thresholds": "rarescene.decide.rules:PrThresholds",
        "least-cost": "rarescene.decide.rules:LeastCost",
    },
)
