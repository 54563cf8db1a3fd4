"""Several labels per row of a table: a 0/1 column for each, or a list in one cell."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rarescene.datasets.labels.fields import Columns, could_be_class, recurs_and_varies
from rarescene.datasets.labels.legend import Legend, label_key, make_legend, whole_number
from rarescene.errors import InputError
from rarescene.formatting import listing
from rarescene.io import headings
from rarescene.io.findings import Findings
from rarescene.io.headings import find, plain, repeated_heading_error
from rarescene.io.tables import TextTable

_FLAGS = {
    **dict.fromkeys(("1", "true", "yes", "y", "x"), True),
    **dict.fromkeys(("0", "false", "no", "n"), False),
}
_AS_EXPONENT = re.compile(r"([01])(?:[.,]0*)?[eE][+-]?0+")  # as numpy.savetxt writes them
_USUAL_SEPARATORS = ";|,+/ "


@dataclass(frozen=True, order=True, slots=True)
class LabelSet:
    """All the labels that one image has."""

    present: tuple[str, ...]
    columns: tuple[str, ...] = ()  # every label that it was checked for, if the table says


def flag_columns(columns: Columns, class_field: str | None) -> list[str]:
    """The headings of a table's 0/1 label columns. Empty if the table may have one label per
    row."""
    if class_field is not None:
        asked = [name.strip() for name in class_field.split(",")]
        named = [name if name in columns else find(columns, [plain(name)]) for name in asked]
        several = len(named) > 1 and all(named) and class_field not in columns
        return list(filter(None, named)) if several else []
    if find(columns, headings.CLASS + headings.CODE):
        return []
    free = {name: cells for name, cells in columns.items() if could_be_class(name, ())}
    flags = [name for name, cells in free.items() if _mostly_flags(cells)]
    for name, cells in free.items():
        if name not in flags and could_be_class(name, cells) and recurs_and_varies(cells):
            return []
    if _count_distinct_labels([free[name] for name in flags]) < 2:
        return []
    return [name for name in free if name in flags or not any(free[name])]


def _count_distinct_labels(columns: Sequence[Sequence[str]]) -> int:
    """How many different labels some 0/1 columns give. Columns that are equal, or each other's
    opposite, count once: they only say which of two classes a row has."""
    # Beside a column that spells its answers out, one of ticks is a remark, such as "checked".
    spelt = [cells for cells in columns if any(map(_is_not_a_tick, set(cells)))]
    rows = list(filter(all, zip(*spelt, strict=True)) if spelt else zip(*columns, strict=True))
    answers = ([_flag(cell) for cell in cells] for cells in zip(*rows, strict=True))
    patterns = {tuple(answer == each[0] for answer in each) for each in answers}
    return sum(not all(pattern) for pattern in patterns)


def _is_not_a_tick(cell: str) -> bool:
    """Whether a cell says no, or holds a number other than 1."""
    return _flag(cell) is False or whole_number(cell) not in (None, 1)


def _flag(cell: str) -> bool | None:
    """Whether a cell says yes or no. None if it says neither."""
    exponent = _AS_EXPONENT.fullmatch(cell)
    return _FLAGS.get(exponent[1] if exponent else label_key(cell))


def _mostly_flags(cells: Sequence[str]) -> bool:
    """Whether most filled cells say yes or no. A column with a typing error so stays a label
    column, and the error is reported."""
    uses = Counter(filter(None, cells))
    return 2 * sum(count for cell, count in uses.items() if _flag(cell) is not None) > uses.total()


def read_flags(
    source: str, table: TextTable, names: Sequence[str], findings: Findings
) -> list[LabelSet | None]:
    """Each row's labels from the 0/1 columns `names`, or None for a row that was left blank. If no
    cell says 0, blank cells stand for 0."""
    if twice := [name for name in names if name in table.repeated]:
        raise repeated_heading_error(source, twice[0])
    flags = {cell: _flag(cell) for name in names for cell in set(table.columns[name])}
    only_ticks = False not in flags.values()
    # Among ticks, an empty column is a label that no image has.
    names = tuple(name for name in names if only_ticks or any(table.columns[name]))
    findings.notices.append(
        f"{source}: an image may have several labels, taken from the columns {listing(names)}."
        + (" A blank cell means that the label is absent." if only_ticks else "")
    )
    sets: list[LabelSet | None] = []
    for row, *cells in zip(table.rows, *(table.columns[name] for name in names), strict=True):
        if not any(cells) and not only_ticks:
            sets.append(None)
            continue
        for name, cell in zip(names, cells, strict=True):
            if flags[cell] is None and (cell or not only_ticks):
                found = f"holds '{cell[:40]}'" if cell else "is blank"
                raise InputError(
                    f"{source}, row {row}: '{name}' {found}. Write 1 where the image has that "
                    "label, and 0 where it does not."
                )
        present = (name for name, cell in zip(names, cells, strict=True) if flags[cell])
        sets.append(LabelSet(tuple(present), names))
    return sets


def split_cells(
    source: str, cells: Sequence[str], separator: str, findings: Findings
) -> list[LabelSet | None]:
    """Split each cell into its labels. An empty cell means that the image has none of the
    labels."""
    if not separator:
        raise InputError("--label-separator is empty. Give what stands between labels, as in ';'.")
    parts = (cell.split(separator.strip() or None) for cell in cells)
    sets = [LabelSet(tuple(part.strip() for part in each if label_key(part))) for each in parts]
    if not any(one.present[1:] for one in sets):
        findings.notices.append(f"{source}: no cell holds labels separated by '{separator}'.")
    if empty := sum(not one.present for one in sets):
        findings.notices.append(
            f"{source}: an empty cell means that the image has none of the labels ({empty:,})."
        )
    return list(sets)


def note_separator(source: str, cells: Sequence[str], findings: Findings) -> None:
    """Suggest --label-separator in a notice, if a class name looks like a list of other classes."""
    names = {label_key(cell) for cell in set(cells)} - {""}
    for mark in _USUAL_SEPARATORS:
        for name in sorted(names):
            parts = {label_key(part) for part in name.split(mark)}
            if len(parts) > 1 and len(parts & names) >= (2 if mark == " " else 1):
                findings.notices.append(
                    f"{source}: '{name}' is taken as one class. If it stands for several labels, "
                    f"add --label-separator '{mark}'."
                )
                return


def legend_of_sets(
    source: str, sets: Sequence[LabelSet], findings: Findings
) -> tuple[Legend, np.ndarray]:
    """The legend of some label sets, and the sets as an (images, classes) mask."""
    tables = {one.columns for one in sets} - {()}
    checked = [{label_key(name) for name in columns} for columns in tables]
    written = [label for one in sets for label in one.present]
    mentioned = written + sorted({name for columns in tables for name in columns})
    legend, labels = make_legend(source, mentioned, [""] * len(mentioned), findings)
    for columns in checked:
        if unchecked := [name for name in legend.names if label_key(name) not in columns]:
            raise InputError(
                f"{source}: one table has no column for {listing(unchecked)}, so it does not say "
                "whether its images show that. Give all tables the same columns."
            )
    targets = np.zeros((len(sets), len(legend.names)), bool)
    rows = np.repeat(np.arange(len(sets)), [len(one.present) for one in sets])
    targets[rows, labels[: len(written)]] = True
    return replace(legend, several=True), targets
