"""Choosing the column or field that holds the class, and the one that holds its code or name."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from rarescene.datasets.labels.legend import label_key, whole_number
from rarescene.errors import InputError, suggest
from rarescene.formatting import listing
from rarescene.io import headings
from rarescene.io.findings import Findings
from rarescene.io.headings import find, plain
from rarescene.io.waypoint_fields import FULL_NAME

Columns = Mapping[str, Sequence[str]]
File = TypeVar("File")

_CLASS_HEADINGS = headings.CLASS + headings.CODE
_GPX_NAMES = {"comment": "cmt", "description": "desc", "symbol": "sym"}
_NO_QUEUE = ("", "random", "user")


@dataclass(frozen=True)
class LabelAttributes:
    """The label, code, group and split of each row of a table or layer. A missing one is empty."""

    labels: Sequence[str]
    codes: Sequence[str]
    groups: Sequence[str]
    splits: Sequence[str]
    picked: Sequence[bool]  # the labelling app's model chose the chip


def read_attributes(
    source: str,
    columns: Columns,
    class_field: str | None,
    findings: Findings,
    incidental: Collection[str] = (),
) -> LabelAttributes:
    """Read each row's attributes. The class comes from `class_field`, or else from the only field
    that could hold it and is not `incidental`."""
    if class_field is None:
        field = _infer_class_field(source, columns, incidental)
        if plain(field) not in _CLASS_HEADINGS:
            findings.notices.append(
                f"{source}: the classes are taken from '{field}'{_lost_numbers(field, columns)}."
            )
    else:
        field = _find_field(source, columns, class_field)
    blank = [""] * len(columns[field])
    labels, codes = columns[field], blank
    related = {name: columns[name] for name in columns if name == field or name not in incidental}
    if paired := _paired_field(field, related):
        name, code = (paired, field) if _is_whole(labels) else (field, paired)
        labels, codes = _fill_names(columns[name], columns[code]), list(columns[code])
        findings.notices.append(
            f"{source}: '{name}' and '{code}' match one to one, and give class names and codes."
        )
    others = {heading: cells for heading, cells in columns.items() if heading != field}
    groups, splits = groups_and_splits(others, len(blank))
    return LabelAttributes(labels, codes, groups, splits, queue_picked(columns, len(blank)))


def groups_and_splits(columns: Columns, count: int) -> tuple[Sequence[str], Sequence[str]]:
    """The `group` and `split` columns of a table of `count` rows. A missing column is all
    blanks."""
    group, split = find(columns, headings.GROUP), find(columns, headings.SPLIT)
    return columns[group] if group else [""] * count, columns[split] if split else [""] * count


def queue_picked(columns: Columns, count: int) -> list[bool]:
    """For each of `count` rows, whether one of the labelling app's queues chose its chip."""
    heading = find(columns, headings.PICKED_BY)
    cells = columns[heading] if heading else [""] * count
    return [cell.casefold() not in _NO_QUEUE for cell in cells]


def has_field(columns: Columns, name: str) -> bool:
    """Whether the columns include this field, in any spelling."""
    return _spelling_of(columns, name) is not None


def _spelling_of(columns: Columns, name: str) -> str | None:
    """The heading that a name stands for."""
    wanted = plain(name)
    return name if name in columns else find(columns, [wanted, _GPX_NAMES.get(wanted, wanted)])


def option_per_file(
    name: str | None,
    files: Mapping[str, File],
    has: Callable[[File, str], bool],
    findings: Findings,
) -> list[str | None]:
    """The value of --layer or --class-field for each of several label files.

    A file that `has` the layer or field gets `name`. Any other gets None, and is read as without
    the option. If no file has it, all get `name`, so that reading the first reports the error.
    """
    if name is None or len(files) < 2:
        return [name] * len(files)
    lacking = [source for source, file in files.items() if not has(file, name)]
    if len(lacking) in (0, len(files)):
        return [name] * len(files)
    findings.notices.append(
        f"There is no '{name}' in {listing(lacking)}, so the labels are found there without it."
    )
    return [None if source in lacking else name for source in files]


def _lost_numbers(field: str, columns: Columns) -> str:
    """Words on the serial numbers that a KML or GPX file's names have lost, with an example."""
    if plain(field) == "name" and FULL_NAME in columns:
        for short, full in zip(columns[field], columns[FULL_NAME], strict=True):
            if short and short != full:
                return (
                    f", less their numbers: '{full}' is '{short}'. "
                    f'To keep them, add --class-field "{FULL_NAME}"'
                )
    return ""


def _find_field(source: str, columns: Columns, name: str) -> str:
    field = _spelling_of(columns, name)
    if field is None:
        raise InputError(f"{source} has no field '{name}'. {suggest(name, columns)}")
    return field


def _infer_class_field(source: str, columns: Columns, incidental: Collection[str]) -> str:
    filled = [field for field, cells in columns.items() if any(cells) and field not in incidental]
    choices = [field for field in filled if plain(field) in _CLASS_HEADINGS]
    if not choices and not find(columns.keys() - set(incidental), headings.CLASS):
        choices = [field for field in filled if could_be_class(field, columns[field])]
        # Classes recur and vary; names of places and of the surveyor do only one or the other.
        choices = [field for field in choices if recurs_and_varies(columns[field])] or choices
    if not choices:
        raise InputError(
            f"{source} has no field that holds classes (it has: {listing(columns, 30) or 'none'}). "
            "Fill in one called 'label', or name one with --class-field."
        )
    # Among equivalent fields, prefer the one with the most labels, and then names to codes.
    best = min(choices, key=lambda field: (columns[field].count(""), _is_whole(columns[field])))
    if not all(_one_to_one(columns[best], columns[field]) for field in choices):
        flags = " If they are 0/1 columns, name them all: --class-field cars,trees."
        raise InputError(
            f"{source} has several fields that could hold the class: {listing(choices, 30)}. "
            "Name one with --class-field, or make them match one to one."
            + (flags if find(columns, headings.PATH) else "")
        )
    return best


def could_be_class(field: str, cells: Sequence[str]) -> bool:
    """Whether a field is neither a measurement nor known to be something else."""
    if headings.is_never_class(field):
        return False
    if plain(field) == "id":
        return recurs_and_varies(cells)
    return _is_whole(cells) or not all(_is_number(cell) for cell in set(cells) if cell)


def _paired_field(field: str, columns: Columns) -> str | None:
    """The field of names that matches a field of codes one to one, or the other way round."""
    coded = _is_whole(columns[field])
    others = [
        other
        for other, cells in columns.items()
        if any(cells) and _is_whole(cells) != coded and could_be_class(other, cells)
    ]
    matches = [other for other in others if _one_to_one(columns[field], columns[other])]
    if conventional := find(matches, (plain(field), *_CLASS_HEADINGS, "name")):
        return conventional
    # Where no class recurs, any serial number or remark matches the field one to one.
    complete = [other for other in matches if columns[other].count("") == columns[field].count("")]
    return complete[0] if len(complete) == 1 and recurs_and_varies(columns[field]) else None


def _one_to_one(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether each value of either field goes with just one value of the other, blanks aside."""
    rows = {(label_key(a), label_key(b)) for a, b in set(zip(first, second, strict=True))}
    pairs = {(a, b) for a, b in rows if a and b}
    firsts, seconds = sorted({a for a, _ in rows} - {""}), sorted({b for _, b in rows} - {""})
    return sorted(a for a, _ in pairs) == firsts and sorted(b for _, b in pairs) == seconds


def _fill_names(names: Sequence[str], codes: Sequence[str]) -> list[str]:
    """The names, with each blank filled in from another row of the same code."""
    known = {whole_number(code): name for name, code in zip(names, codes, strict=True) if name}
    known.pop(None, None)
    return [
        name or known.get(whole_number(code), "") for name, code in zip(names, codes, strict=True)
    ]


def recurs_and_varies(cells: Sequence[str]) -> bool:
    """Whether a column has several values and repeats some, as a column of classes does."""
    return 1 < len(set(cells) - {""}) < len(cells) - cells.count("")


def _is_whole(cells: Sequence[str]) -> bool:
    return all(whole_number(cell) is not None for cell in set(cells) if cell)


def _is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return False
    return True
