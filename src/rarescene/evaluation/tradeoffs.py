"""Tables that compare a model with another decision rule, or with each of its members alone."""

from collections.abc import Mapping

from rarescene.evaluation.metrics import Metrics
from rarescene.evaluation.multilabel_metrics import LabelMetrics
from rarescene.exhibits import Table

AnyMetrics = Metrics | LabelMetrics


def trade_off(requested: AnyMetrics, baseline: AnyMetrics) -> Table:
    """Compare the figures of the same probabilities under the user's rule and its baseline."""
    rows = [
        _row(title, getattr(baseline, name), getattr(requested, name))
        for name, title in requested.LEADING.items()
    ]
    before, after = (getattr(each, "expected_cost", None) for each in (baseline, requested))
    if before is not None and after is not None:
        rows.append(["Cost per sample", f"{before:.3g}", f"{after:.3g}", f"{after - before:+.3g}"])
    for name, found in requested.classes.items():
        for figure, accuracy in (("recall", "producer's"), ("precision", "user's")):
            values = getattr(baseline.classes[name], figure), getattr(found, figure)
            if values[0] != values[1]:
                rows.append(_row(f"{name}: {figure} ({accuracy} accuracy)", *values))
    return Table(
        title="What your decision rule gains and costs",
        caption="The same held-out labels, decided without and with your minimum recalls or costs. "
        "Figures of classes that did not change are left out.",
        columns=["Figure", "Without", "With", "Change"],
        rows=rows,
    )


def members_table(fused: AnyMetrics, members: Mapping[str, AnyMetrics]) -> Table:
    """Compare each member of a model alone with their fusion, on the same samples."""
    figures = fused.LEADING
    named = [*members.items(), ("The model", fused)]
    return Table(
        title="The members beside the model",
        caption="Each member alone, calibrated and deciding as the model does, on the same labels.",
        columns=["Member", *figures.values()],
        rows=[[name, *(f"{getattr(found, f):.1%}" for f in figures)] for name, found in named],
    )


def _row(name: str, before: float | None, after: float | None) -> list[str]:
    shown = ["undefined" if value is None else f"{value:.1%}" for value in (before, after)]
    change = "" if before is None or after is None else f"{100 * (after - before):+.1f} points"
    return [name, *shown, change]
