"""Results as text for a terminal."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rarescene.formatting import in_points, listed, percent, span
from rarescene.notices import is_warning, warning

WARNING_STYLE = "yellow"
_MOST_VARIABLES = 5

# The titles of the headline metrics. Only those that a model has are printed.
_HEADLINE = {
    "mean_average_precision": "Mean average precision",
    "balanced_accuracy": "Balanced accuracy",
    "overall_accuracy": "Overall accuracy",
    "macro_f1": "Macro F1",
    "micro_f1": "Micro F1",
}


def show(lines: Iterable[str]) -> None:
    """Print lines to stdout. On a terminal, warnings are in colour."""
    for line in lines:
        if is_warning(line):
            from rich.console import Console  # late, so that --help starts sooner

            Console(soft_wrap=True).out(line, style=WARNING_STYLE, highlight=False)
        else:
            print(line)


def show_json(result: Any) -> None:
    """Print a pydantic model as JSON."""
    print(json.dumps(result.model_dump(mode="json"), indent=2))


def metric_lines(metrics: Mapping[str, Any]) -> list[str]:
    """The headline figures and a row per class, from the contents of metrics.json."""
    lines = []
    if trust := metrics.get("trust"):
        verdict = trust["verdict"] if trust["level"] == "sound" else warning(trust["verdict"])
        lines += [verdict, *(f"- {reason}" for reason in trust["reasons"]), ""]
    if metrics["macro_f1"] is not None:
        lines += _figure_lines(metrics, "Tested")
    if metrics.get("one_class"):
        lines += _one_class_lines(metrics)
    if unknown := metrics.get("unknown_classes"):
        each = [f"{name} ({count:,})" for name, count in unknown.items()]
        lines.append(f"Counted as errors, since the model has no such class: {listed(each)}.")
    lines += _unmeasured_lines(metrics["unmeasured"])
    if parcels := metrics.get("parcels"):
        from rarescene.evaluation.metrics import ParcelMetrics  # late, so that --help starts sooner

        lines += ["", f"Per parcel: {ParcelMetrics.model_validate(parcels).describe()}", ""]
        lines += _figure_lines(parcels, "Parcels")
        reasons = parcels["unmeasured"].items()
        lines += _unmeasured_lines({k: v for k, v in reasons if k not in metrics["unmeasured"]})
    if importance := metrics.get("importance"):
        lines += ["", *_importance_lines(importance)]
    return lines


def _importance_lines(importance: Mapping[str, Any]) -> list[str]:
    """The few variables that matter most."""
    rows = [
        [one["name"], in_points(one["drop"]), _interval(one["interval"])]
        for one in importance["ranking"][:_MOST_VARIABLES]
    ]
    heading = (
        f"With a variable shuffled, the true class's probability of "
        f"{percent(importance['probability'])} drops by:"
    )
    return [heading, *table([["Variable", "Points", "95% interval"], *rows])]


def _figure_lines(metrics: Mapping[str, Any], counted: str) -> list[str]:
    """The table of headline figures, and that of classes, whose support is headed `counted`."""
    headline = [
        [title, percent(metrics[key]), _interval(metrics["intervals"][key])]
        for key, title in _HEADLINE.items()
        if key in metrics
    ]
    heading = ["Class", counted, "Precision", "Recall"]
    figures = ["precision", "recall"]
    if "mean_average_precision" in metrics:
        heading, figures = (
            [*heading, "F1", "Av. precision"],
            [*figures, "f1", "average_precision"],
        )
    rows = [
        [
            name,
            f"{found['support']:,}",
            *(percent(found[figure]) for figure in figures),
            _interval(found["intervals"][figures[-1]]),
        ]
        for name, found in metrics["classes"].items()
        if found["support"]
    ]
    lines = table([["", "", "95% interval"], *headline])
    also_called = ["", "", "(user's accuracy)", "(producer's accuracy)"]
    also_called += [""] * (len(figures) - 1)
    return [*lines, "", *table([[*heading, "95% interval"], also_called, *rows])]


def _one_class_lines(metrics: Mapping[str, Any]) -> list[str]:
    """The figures of a model that was measured on one class alone, and what is not among them."""
    titles = {"recall": f"Recall of {metrics['one_class']}", "flagged_share": "Share flagged"}
    rows = [
        [title, percent(metrics[key]), _interval(metrics["intervals"][key])]
        for key, title in titles.items()
        if metrics[key] is not None
    ]
    stated = metrics["stated_recall"]
    aim = "to balance misses and false alarms. For another recall, train with --recall"
    aim = f"for a recall of {percent(stated)}" if stated else aim
    lines = [*table([["", "", "95% interval"], *rows]), ""]
    lines.append(f"The threshold is a probability of {metrics['threshold']:.9g}, set {aim}.")
    if trade_off := [
        [f"{each['recall']:.0%}", f"{each['threshold']:.9g}", percent(each["flagged_share"])]
        for each in metrics["trade_off"]
    ]:
        lines += ["", *table([["Recall", "Threshold", "Share flagged"], *trade_off]), ""]
    return [
        *lines,
        "Precision, overall accuracy and F1 need labels of other classes: give some to `evaluate`, "
        "or check a map with `sample` and `areas`.",
    ]


def _unmeasured_lines(unmeasured: Mapping[str, str]) -> list[str]:
    lines = []
    for reason in dict.fromkeys(unmeasured.values()):
        names = [name for name in unmeasured if unmeasured[name] == reason]
        lines.append(f"Not measured ({reason}): {listed(names)}.")
    return lines


def _interval(bounds: Sequence[float] | None) -> str:
    return "-" if bounds is None else span(bounds, in_points)


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Align rows of cells as lines: the first column to the left, the others to the right."""
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], others)]).rstrip() for row in rows
    ]
