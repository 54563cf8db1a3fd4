"""One labelled table of features: each row's label, group, split and id, and its other columns."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from rarescene.classes import Classes
from rarescene.datasets.feature_tables.columns import (
    Column,
    ColumnReader,
    Words,
    as_words,
    distinct_values,
)
from rarescene.datasets.feature_tables.roles import (
    FEWEST_IDS,
    SURELY_CLASS,
    Roles,
    find_class_column,
    find_roles,
    one_to_one,
)
from rarescene.datasets.labels.fields import LabelAttributes, read_attributes
from rarescene.errors import InputError
from rarescene.formatting import count
from rarescene.io import headings
from rarescene.io.findings import Findings
from rarescene.io.headings import plain
from rarescene.io.images.reader import IMAGE_SUFFIXES
from rarescene.io.label_keys import label_key, whole_number
from rarescene.io.number_cells import is_blank, is_word
from rarescene.io.options import DataOptions

_OF_ANY_ROW = ("id", "uid", "fid", "objectid")
_FEWEST_SAMPLES = 20  # fewer ids are more likely those of regions, which a test may share
_HARDLY_A_GAP = 0.9


@dataclass(frozen=True, eq=False)
class LabelledTable:
    """What the columns of a labelled table say."""

    source: str
    roles: Roles
    label: str  # the heading of the class column
    attributes: LabelAttributes
    ids: Sequence[str]  # "" unless several rows have one id, or --id-field names the column
    id_heading: str | None  # of those
    columns: dict[str, Column]  # those without a role


def read_labelled(
    reader: ColumnReader,
    options: DataOptions,
    classes: Classes | None,
    findings: Findings,
    features: Collection[str] = (),
    as_text: Collection[str] = (),
) -> LabelledTable:
    """Read the labels and all columns but the `features` of a model. Those named `as_text` are
    words even if they look like numbers."""
    table = reader.table
    if any(names_image(reader.words(name).cells[0]) for name in filter(names_image, table.columns)):
        raise _no_header(table.source)
    roles, source = find_roles(table, options, features), table.source
    columns = {
        name: reader.words(name) if name in as_text else reader.read(name)
        for name in table.columns
        if name not in features and not roles.of(name)
    }
    label = roles.label
    if label is None:
        named = (*as_text, *(options.get("features") or ()))
        claimed = {name for name in named if plain(name) not in SURELY_CLASS}
        choices = {name: column for name, column in columns.items() if name not in claimed}
        label = find_class_column(source, choices, classes)
        if plain(label) not in headings.CLASS + headings.CODE:
            findings.notices.append(f"{source}: the classes are taken from '{label}'.")
    columns.pop(label, None)
    labels = reader.words(label)
    _check_labels(source, label, labels, list(table.columns))

    cells = {
        name: as_words(own).tolist() for name, own in columns.items() if one_to_one(labels, own)
    }
    cells |= {name: _filled(reader.words(name)) for name in (roles.group, roles.split) if name}
    attributes = read_attributes(source, cells | {label: labels.tolist()}, label, findings)
    id_heading, ids = _ids(reader, roles, labels, options.get("id_field") is not None, findings)
    return LabelledTable(source, roles, label, attributes, ids, id_heading, columns)


def names_image(cell: str) -> bool:
    """Whether a cell ends as the name of an image file does."""
    return cell.lower().endswith(tuple(IMAGE_SUFFIXES))


def _no_header(source: str) -> InputError:
    return InputError(
        f"{source} has no header row. Add one with a name for each column, such as path and label "
        "for images."
    )


def _filled(words: Words) -> list[str]:
    """Each row's cell, with "" for one such as NA."""
    return Words(["" if is_blank(cell) else cell for cell in words.cells], words.positions).tolist()


def _check_labels(source: str, heading: str, labels: Words, names: Sequence[str]) -> None:
    keys = set(map(label_key, labels.cells)) - {""}
    is_numbered = all(name == str(at) for at, name in enumerate(names))  # as by pandas
    has_few_words = 2 * sum(map(is_word, names)) <= len(names) + 1
    if label_key(heading) in keys and has_few_words and not is_numbered:
        raise _no_header(source)
    measured = [key for key in keys if not is_word(key) and whole_number(key) is None]
    if len(measured) > max(len(labels.positions) / 4, 10):
        raise InputError(
            f"{source}: '{heading}' holds measurements such as {min(measured)}, not classes. Name "
            "another column with --class-field, or group its values into classes."
        )


def _ids(
    reader: ColumnReader, roles: Roles, labels: Words, is_named: bool, findings: Findings
) -> tuple[str | None, list[str]]:
    """The first column of ids in which some recur, and each row's id."""
    for heading in roles.ids:
        column = reader.read(heading)
        values = column.positions if isinstance(column, Words) else column
        if not is_named and len(np.unique(values, equal_nan=False)) == len(values):
            continue
        words = Words.of(_filled(reader.words(heading)))
        distinct, rows = len(distinct_values(words.numbered)), (~np.isnan(words.numbered)).sum()
        if not is_named:
            if distinct == rows:
                continue
            if distinct < FEWEST_IDS or one_to_one(words, labels):
                findings.notices.append(
                    f"'{heading}' has only {count(distinct, 'value')}, so it is not taken to name "
                    "samples. To keep the rows of each together, name it with --id-field."
                )
                continue
        if distinct < rows:
            findings.notices.append(
                f"Rows with the same '{heading}' stay in one fold: {count(int(rows), 'row')} have "
                f"{count(distinct, 'id')}."
            )
        return heading, _keys(words)
    return None, _sampled_polygons(reader, labels, findings) or [""] * len(reader.table)


def _sampled_polygons(reader: ColumnReader, labels: Words, findings: Findings) -> list[str] | None:
    """Each row's polygon, in a table from Earth Engine's sampleRegions. Its system:index is the
    polygon's, followed by a number for the pixel.

    Merged collections are numbered alike, but as a rule there is just one of those for a class.
    """
    if not (heading := headings.find(reader.table.columns, ["systemindex"])):
        return None
    polygons = Words.of([cell.rpartition("_")[0] for cell in reader.words(heading).tolist()])
    distinct, classes = (len(distinct_values(each.numbered)) for each in (polygons, labels))
    pairs = distinct_values(polygons.numbered * len(labels.cells) + labels.numbered)
    # A polygon has one class, unlike an image, whose id may stand in the same place.
    if not max(FEWEST_IDS, 2 * classes) <= distinct < len(reader.table) or len(pairs) > distinct:
        return None
    findings.notices.append(
        f"By '{heading}', {count(len(reader.table), 'row')} are pixels of "
        f"{count(distinct, 'polygon')}. Those of each stay in one fold."
    )
    return polygons.tolist()


def shared_ids(
    reader: ColumnReader, table: LabelledTable, is_named: bool, is_test: bool
) -> list[str]:
    """For each row, a name that the rows of its sample have in another table too, or "".

    Unless --id-field `is_named`, there is none for a plain id or for a few regions, nor in a test
    table that counts its own samples from 1.
    """
    telling = (name for name in table.roles.ids if plain(name) not in _OF_ANY_ROW)
    heading = table.id_heading or (next(telling, None) if is_test else None)
    if not heading or not (is_named or plain(heading) not in _OF_ANY_ROW):
        return [""] * len(reader.table)
    keys = _keys(Words.of(_filled(reader.words(heading))))
    ids = set(keys) - {""}
    is_own = _count_from_one(ids) if is_test else len(ids) < _FEWEST_SAMPLES
    return [f"{plain(heading)} {key}" if key and (is_named or not is_own) else "" for key in keys]


def _count_from_one(ids: Collection[str]) -> bool:
    """Whether ids such as 1, 2, 3 or P01, P02, P03 leave hardly a number out."""
    numbers = {int(found[0]) for each in ids if (found := re.search(r"\d{1,18}$", each))}
    return bool(numbers) and len(numbers) >= _HARDLY_A_GAP * max(numbers)


def _keys(words: Words) -> list[str]:
    return Words([label_key(cell) for cell in words.cells], words.positions).tolist()
