"""The results of a model of one class, laid out for its report."""

from dataclasses import replace

from rarescene.evaluation.one_class_metrics import OneClassMetrics
from rarescene.report.charts import ORANGE, Axis, Chart, Series


def one_class_results(metrics: OneClassMetrics) -> dict[str, object]:
    """The values of the template that follow from the metrics alone."""
    own = {"metrics": metrics, "order": [metrics.one_class], "trade_off": _chart(metrics)}
    return {"template": "one_class.html", **own}


def _chart(metrics: OneClassMetrics) -> Chart | None:
    """The share flagged against recall, with the model's own threshold as a dot."""
    if not metrics.trade_off:
        return None
    least = 1 / metrics.background_samples  # the axis is logarithmic
    recalls = [each.recall for each in metrics.trade_off]
    shares = [max(each.flagged_share, least) for each in metrics.trade_off]
    series = [Series(recalls, shares, name="Other thresholds", dots=True)]
    if metrics.recall is not None and metrics.flagged_share is not None:
        own = max(metrics.flagged_share, least)
        series.append(Series([metrics.recall], [own], ORANGE, "The model", line=False, dots=True))
        shares = [*shares, own]
    flagged = replace(Axis.logarithmic("Share flagged", shares), percent=True)
    return Chart("What more recall costs", Axis.unit("Recall"), flagged, series)
