"""The last stages of a fit: fusing the calibrated members, and fitting the decision rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rarescene.classes import Classes
from rarescene.decide import Decider
from rarescene.decide.cascade import TOLERANCE, fit_cascade
from rarescene.decide.fusion import Fusion, Mean
from rarescene.decide.opinions import AnyOpinions, Opinions
from rarescene.method import Context
from rarescene.model.decision import Rule, Thresholds
from rarescene.model.members import Cascade
from rarescene.recipe.cascades import SmallFirst
from rarescene.recipe.schema import Recipe
from rarescene.samples import Predictions

MODEL, BASELINE = "The model", "Without minimum recalls or costs"
WITHOUT_CASCADE = "Without the cascade"


@dataclass(frozen=True, eq=False)
class DecisionStep:
    """A fusion and a decision rule, which turn the members' probabilities into predictions."""

    fusion: Fusion
    rule: Rule | Thresholds
    tuned: dict[str, Any]

    def __call__(self, probabilities: Sequence[np.ndarray]) -> Predictions:
        """Predict from the (samples, classes) probabilities of every member. Novelty is NaN."""
        fused = self.fusion.combiner([probabilities[member] for member in self.fusion.members])
        return self.rule.predictions(fused, np.full(len(fused), np.nan))


def fit_decision_steps(
    recipe: Recipe,
    opinions: AnyOpinions,
    names: Sequence[str],
    classes: Classes,
    context: Context,
) -> dict[str, DecisionStep]:
    """Fit the model's decision step, and the alternatives that the report compares it with.

    The keys are MODEL, BASELINE, WITHOUT_CASCADE and the member names in `names`, as far as they
    apply. If the recipe has a cascade, its small network is the last member.
    """
    decider, cascade = recipe.decide, recipe.cascade
    fused_names = names[:-1] if recipe.does("cascade") else names

    def fit_step(fusion: Fusion, decider: Decider, context: Context) -> DecisionStep:
        fused = fusion.combiner([opinions.probabilities[member] for member in fusion.members])
        rule, chosen = decider.fit(opinions.held_out(fused, classes, fusion.as_trained), context)
        tuned = {f"decide.{key}": value for key, value in chosen.items()}
        if fusion.weights is not None and len(fused_names) > 1:
            weights = zip(fused_names, fusion.weights.tolist(), strict=True)
            tuned |= {f"weight of {name}": round(weight, 3) for name, weight in weights}
        return DecisionStep(fusion, rule, tuned)

    fusion = recipe.fuse.fit(opinions.of(range(len(fused_names))))
    silent_context = Context(context.seed)  # the notices of the alternatives are not reported
    steps = {MODEL: fit_step(fusion, decider, context)}
    if baseline := decider.baseline():
        steps[BASELINE] = fit_step(fusion, baseline, silent_context)
    for index, name in enumerate(names):
        if len(fused_names) == 1 and not index:  # a single member is the model itself
            continue
        alone = Mean().fit(opinions.of([index]))
        steps[name] = fit_step(
            Fusion(alone.combiner, [index], alone.as_trained), decider, silent_context
        )
    if isinstance(cascade, SmallFirst):
        assert isinstance(opinions, Opinions)
        steps[WITHOUT_CASCADE] = steps[MODEL]
        steps[MODEL] = _with_cascade(steps[MODEL], opinions, cascade)
    return steps


def _with_cascade(full: DecisionStep, opinions: Opinions, method: SmallFirst) -> DecisionStep:
    """The decision step `full`, preceded by the small network that settles the easy chips."""
    combiner = full.fusion.combiner
    assert isinstance(full.rule, Rule) and not isinstance(combiner, Cascade)
    members = [*full.fusion.members, len(opinions.probabilities) - 1]
    sureness = None if method.sureness == "auto" else method.sureness
    tolerance = method.tolerance or TOLERANCE
    cascade = fit_cascade(opinions.of(members), combiner, full.rule, sureness, tolerance)
    settled = cascade.settles(opinions.probabilities[-1]).sum() / max(len(opinions.labels), 1)
    tuned = full.tuned | {
        "share of held-out chips that the cascade settles": round(float(settled), 2)
    }
    return DecisionStep(replace(full.fusion, combiner=cascade, members=members), full.rule, tuned)
