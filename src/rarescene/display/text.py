"""Results as short text: a gist for `repr`, and the command line's lines for `print`."""

from collections.abc import Mapping
from functools import singledispatch
from typing import Any

from rarescene.area_estimation.results import Areas
from rarescene.cli.areas import area_lines
from rarescene.cli.explaining import explanation_lines
from rarescene.cli.predicting import prediction_lines
from rarescene.cli.printing import metric_lines
from rarescene.comparison.results import Comparison
from rarescene.evaluation.metrics import Metrics
from rarescene.evaluation.multilabel_metrics import LabelMetrics
from rarescene.evaluation.one_class_metrics import OneClassMetrics
from rarescene.explanation.results import Explanations
from rarescene.formatting import count, hectares, listed, percent, span
from rarescene.imagery import Imagery
from rarescene.io.grid import describe_pixel
from rarescene.mapping.summary import PredictionSummary
from rarescene.model.model import Model
from rarescene.report.dataset_summary import Summary

_MOST_LINES = 40
_FIRST_FIGURES = ("balanced_accuracy", "mean_average_precision", "recall")


@singledispatch
def gist(result: object) -> str:
    """What a result says, in one line."""
    raise NotImplementedError(type(result))


@singledispatch
def _lines(result: Any) -> list[str]:
    return result.lines()


def as_text(result: object) -> str:
    """A result as its command prints it. The middle of a long one is left out."""
    lines, kept = _lines(result), _MOST_LINES // 2
    if len(lines) > _MOST_LINES + 1:
        lines[kept:-kept] = [f"... {len(lines) - 2 * kept:,} more lines ..."]
    return "\n".join(lines)


def describe_classes(model: Model) -> str:
    """What a model tells apart, as in "3 classes"."""
    if model.classes.one_class:
        return f"the one class {model.classes.names[0]}"
    return count(len(model.classes), "label" if model.several_labels else "class")


def describe_input(imagery: Imagery) -> str:
    """What a model reads, as in "6 bands (...) in pixels of 30 m"."""
    bands = [*imagery.dated_bands, *imagery.undated_bands]
    text = count(len(bands), "variable" if imagery.tabular else "band")
    if names := [band.name for band in bands if band.name]:
        text += f" ({listed(names, 8)})"
    if season := imagery.season:
        text += f" at {count(season.steps, 'step')} of a season"
    size = imagery.pixel_size and describe_pixel(imagery.pixel_size, imagery.pixel_aspect, 4)
    if imagery.unit == "scene":
        text += f" in scenes of {imagery.chip_size} × {imagery.chip_size} pixels"
        return f"{text} of {size}" if size else text
    return f"{text} in pixels of {size}" if size else text


def _leading_figure(metrics: Mapping[str, Any]) -> str:
    for key, title in (Metrics.LEADING | LabelMetrics.LEADING | OneClassMetrics.LEADING).items():
        if key in _FIRST_FIGURES and metrics.get(key) is not None:
            level = (metrics.get("trust") or {}).get("level", "sound")
            doubt = "" if level == "sound" else f", {level}"
            interval = span(metrics["intervals"][key])
            return f"{title.lower()} {percent(metrics[key])} ({interval}{doubt})"
    return "not measured"


@gist.register
def _(model: Model) -> str:
    reads = describe_input(model.imagery)
    return f"{describe_classes(model)} from {reads}; {_leading_figure(model.metrics)}"


@_lines.register
def _(model: Model) -> list[str]:
    lines = [f"A model of {describe_classes(model)}. It reads {describe_input(model.imagery)}."]
    if not model.metrics.get("classes"):
        lines.append(f"Classes: {listed(model.classes.names, 12)}.")
    return [*lines, *metric_lines(model.metrics)] if model.metrics else lines


@gist.register
def _(metrics: Metrics | LabelMetrics | OneClassMetrics) -> str:
    return f"{_leading_figure(metrics.model_dump())} on {count(metrics.samples, 'sample')}"


@_lines.register
def _(metrics: Metrics | LabelMetrics | OneClassMetrics) -> list[str]:
    return metric_lines(metrics.model_dump())


@gist.register
def _(summary: Summary) -> str:
    return summary.describe_labels()


@gist.register
def _(comparison: Comparison) -> str:
    ranking = comparison.rankings[0]
    return f"{count(len(ranking.rows), 'recipe')}. {ranking.findings(comparison.control)[0]}"


@gist.register
def _(summary: PredictionSummary) -> str:
    found = [name for name, number in summary.counts.items() if number]
    text = f"{count(summary.total, 'prediction')} of {count(len(found), 'class')}"
    return f"{text}, in {summary.files[0]}" if summary.files else text


_lines.register(PredictionSummary, prediction_lines)


@gist.register
def _(areas: Areas) -> str:
    text = f"{hectares(areas.total_hectares)} ha of {count(len(areas.classes), 'class')}"
    how = f"corrected with {count(areas.points, 'point')}" if areas.corrected else "uncorrected"
    return f"{text}, {how}"


_lines.register(Areas, area_lines)


@gist.register
def _(found: Explanations) -> str:
    answers = [listed(chip.labels) or "no label" for chip in found.chips]
    return f"{count(len(answers), 'prediction')} explained ({listed(answers)})"


_lines.register(Explanations, explanation_lines)
