"""From calibrated members to a decision: fuse them, then fit the rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rarescene.classes import Classes
from rarescene.decide import Decider
from rarescene.decide.fusion import Fuser, Fusion, Mean
from rarescene.decide.opinions import AnyOpinions
from rarescene.method import Context
from rarescene.model.decision import Rule, Thresholds
from rarescene.samples import Predictions

MODEL, BASELINE = "The model", "Without minimum recalls or costs"


@dataclass(frozen=True, eq=False)
class Verdict:
    """One way to decide from the members' probabilities."""

    fusion: Fusion
    rule: Rule | Thresholds
    tuned: dict[str, Any]

    def __call__(self, probabilities: Sequence[np.ndarray]) -> Predictions:
        """From those of all members. Novelty is not scored."""
        fused = self.fusion.combiner([probabilities[member] for member in self.fusion.members])
        return self.rule.predictions(fused, np.full(len(fused), np.nan))


def fit_verdicts(
    fuser: Fuser,
    decider: Decider,
    opinions: AnyOpinions,
    names: Sequence[str],
    classes: Classes,
    context: Context,
) -> dict[str, Verdict]:
    """MODEL, and those that a report sets beside it: BASELINE, and each member by its name."""

    def verdict(fusion: Fusion, decider: Decider, context: Context) -> Verdict:
        fused = fusion.combiner([opinions.probabilities[member] for member in fusion.members])
        rule, chosen = decider.fit(opinions.held_out(fused, classes, fusion.as_trained), context)
        tuned = {f"decide.{key}": value for key, value in chosen.items()}
        if fusion.weights is not None and len(names) > 1:
            weights = zip(names, fusion.weights.tolist(), strict=True)
            tuned |= {f"weight of {name}": round(weight, 3) for name, weight in weights}
        return Verdict(fusion, rule, tuned)

    fusion, unheard = fuser.fit(opinions), Context(context.seed)
    verdicts = {MODEL: verdict(fusion, decider, context)}
    if baseline := decider.baseline():
        verdicts[BASELINE] = verdict(fusion, baseline, unheard)
    for place, name in enumerate(names if len(names) > 1 else ()):
        alone = Mean().fit(opinions.of([place]))
        verdicts[name] = verdict(
            Fusion(alone.combiner, [place], alone.as_trained), decider, unheard
        )
    return verdicts
