"""Measuring a model of one class on labels of that class alone, and on a background."""

import numpy as np

from rarescene.decide.one_class import ClassAndBackground, rounded_threshold, threshold_of
from rarescene.evaluation.importance import Importance
from rarescene.evaluation.one_class_metrics import (
    LabelledClassMetrics,
    OneClassMetrics,
    TradeOff,
    independent_labels,
    share_with_interval,
)
from rarescene.evaluation.scored import Scored
from rarescene.model.decision import Rule, sigmoid
from rarescene.model.model import Model

_RECALLS = (0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
_TOO_FEW = "its labels lie in too few places to both train and test on"


def measure_one_class(model: Model, tested: Scored | None, ranked: Scored) -> OneClassMetrics:
    """Take recall from the labelled samples of `tested`, which played no part in the threshold.
    The share flagged and the trade-off come from `ranked`, which has the model's own calibration.
    Either may hold background samples."""
    assert isinstance(model.rule, Rule)
    name, decide = model.classes.names[0], model.recipe["decide"]
    flagged = ranked.predictions.labels[ranked.samples.labels == 1] == 0
    flagged_share, flagged_interval = share_with_interval(flagged, len(flagged))
    own = _recall(tested)
    return OneClassMetrics(
        one_class=name,
        recall=own.recall,
        flagged_share=flagged_share,
        intervals={"recall": own.intervals["recall"], "flagged_share": flagged_interval},
        threshold=rounded_threshold(threshold_of(model.rule)),
        stated_recall=next(iter(decide["min_recall"].values()), None),
        assumed_share=model.mix[0],
        share_given=bool(decide["shares"]),
        trade_off=_trade_off(ranked),
        samples=own.support,
        groups=own.groups,
        background_samples=len(flagged),
        classes={name: own},
        unmeasured={} if own.support else {name: _TOO_FEW},
    )


def with_importance(metrics: OneClassMetrics, importance: Importance | None) -> OneClassMetrics:
    """Add the importance of the variables, less the figures that need true negatives."""
    for each in importance.ranking if importance else ():
        each.balanced_accuracy_drop = None
        each.classes = {metrics.one_class: each.classes[metrics.one_class]}
    return metrics.model_copy(update={"importance": importance})


def labelled_part(scored: Scored) -> Scored:
    """The rows that are not background."""
    return scored.take(scored.samples.labels == 0)


def _recall(tested: Scored | None) -> LabelledClassMetrics:
    if tested is None:
        return LabelledClassMetrics()
    labelled = labelled_part(tested)
    recall, interval = share_with_interval(labelled.correct, independent_labels(labelled.samples))
    return LabelledClassMetrics(
        support=len(labelled),
        groups=len(np.unique(labelled.samples.groups)),
        recall=recall,
        intervals={"precision": None, "recall": interval},
    )


def _trade_off(ranked: Scored) -> list[TradeOff]:
    samples, probabilities = ranked.samples, ranked.predictions.probabilities
    scores = ClassAndBackground.of(probabilities, samples.labels, independent_labels(samples))
    if scores.is_empty:
        return []
    thresholds = {recall: scores.for_recall(recall) for recall in _RECALLS}
    return [
        TradeOff(
            recall=recall,
            threshold=rounded_threshold(float(sigmoid(np.array(threshold)))),
            flagged_share=float(np.mean(scores.background >= threshold)),
        )
        for recall, threshold in thresholds.items()
    ]
