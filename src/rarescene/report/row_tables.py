"""Rows of a table, listed with the values that matter, in the place of pictures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rarescene.evaluation.variables import user_value, value_text, variable_names
from rarescene.report.variable_summary import VariableSummary
from rarescene.samples import Samples

MOST_COLUMNS = 6


@dataclass(frozen=True)
class Cell:
    """One value of a row."""

    text: str
    unusual: bool = False  # for the row's label
    hint: str = ""


@dataclass(frozen=True)
class Row:
    """A sample with its label, the model's answer and some of its values."""

    name: str
    label: str
    answer: str
    note: str
    cells: dict[str, Cell]  # by variable


def list_rows(
    samples: Samples,
    captions: Sequence[tuple[str, str]],
    variables: Mapping[str, VariableSummary],
    order: Sequence[str],
) -> list[Row]:
    """A row for each sample, with the first variables of `order`. `captions` gives the model's
    answer and a note for each."""
    imagery, rows = samples.imagery, []
    columns = {name: variable_names(imagery).index(name) for name in order[:MOST_COLUMNS]}
    for chip, targets, values, caption in zip(
        samples.chips, samples.targets, samples.values(), captions, strict=True
    ):
        label, cells = samples.classes.listed(targets) or "none", {}
        for name, at in columns.items():
            value = user_value(imagery.bands[at], values[at])
            cells[name] = Cell(value_text(value))
            if usual := variables[name].classes.get(label):
                hint = f"Usual for {label}: {usual.describe_usual()}"
                cells[name] = Cell(value_text(value), usual.is_unusual(value), hint)
        rows.append(Row(chip.name, label, *caption, cells))
    return rows
