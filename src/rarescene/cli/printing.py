"""Results as text for a terminal."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rarescene.evaluation.wording import listed, percent

_HEADLINE = {
    "balanced_accuracy": "Balanced accuracy",
    "overall_accuracy": "Overall accuracy",
    "macro_f1": "Macro F1",
}


def show(lines: Iterable[str]) -> None:
    """Print to stdout."""
    print("\n".join(lines))


def show_json(result: Any) -> None:
    """Print a pydantic model."""
    print(json.dumps(result.model_dump(mode="json"), indent=2))


def metric_lines(metrics: Mapping[str, Any]) -> list[str]:
    """The headline figures and a row per class, from the contents of metrics.json."""
    lines = []
    if metrics["balanced_accuracy"] is not None:
        headline = [
            [title, percent(metrics[key]), _interval(metrics["intervals"][key])]
            for key, title in _HEADLINE.items()
        ]
        rows = [
            [
                name,
                f"{found['support']:,}",
                percent(found["precision"]),
                percent(found["recall"]),
                _interval(found["intervals"]["recall"]),
            ]
            for name, found in metrics["classes"].items()
            if found["support"]
        ]
        lines += table([["", "", "95% interval"], *headline])
        lines += ["", *table([["Class", "Tested", "Precision", "Recall", "95% interval"], *rows])]
    unmeasured = metrics["unmeasured"]
    for reason in dict.fromkeys(unmeasured.values()):
        names = [name for name in unmeasured if unmeasured[name] == reason]
        lines.append(f"Not measured ({reason}): {listed(names)}.")
    return lines


def _interval(bounds: Sequence[float] | None) -> str:
    return "-" if bounds is None else f"{100 * bounds[0]:.1f} to {100 * bounds[1]:.1f}"


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], others)]) for row in rows]
