"""Labelled samples from tables of features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from rarescene.classes import Classes, fold_name
from rarescene.datasets.assembly import assemble
from rarescene.datasets.dataset import Dataset
from rarescene.datasets.feature_tables.candidates import (
    check_has_features,
    common_columns,
    named_columns,
)
from rarescene.datasets.feature_tables.columns import ColumnReader
from rarescene.datasets.feature_tables.feature_choice import (
    NamedColumns,
    choose_features,
    describe_features,
)
from rarescene.datasets.feature_tables.giveaways import TrainingLabels
from rarescene.datasets.feature_tables.kinds import recurs_over_dates
from rarescene.datasets.feature_tables.labelled_table import (
    LabelledTable,
    read_labelled,
    shared_ids,
)
from rarescene.datasets.feature_tables.places import RowPlaces, join_places, read_places
from rarescene.datasets.feature_tables.reading import open_for_model, rows_for_model
from rarescene.datasets.feature_tables.row_samples import label_rows
from rarescene.datasets.feature_tables.rows import FeatureRows
from rarescene.datasets.feature_tables.unlabelled_rows import chips_of_rows
from rarescene.datasets.feature_tables.variables import make_bands, name_row, without_fill
from rarescene.datasets.labels.legend import NO_LABEL, Legend, make_legend
from rarescene.datasets.labels.unlabelled_codes import without_markers
from rarescene.datasets.labels.user_split import split_rows
from rarescene.errors import InputError
from rarescene.formatting import listing
from rarescene.imagery import Band, Imagery
from rarescene.io.findings import Findings
from rarescene.io.label_keys import label_key
from rarescene.io.options import DataOptions, unused_by_tables
from rarescene.io.table_formats import read_column_table
from rarescene.io.tables import is_table
from rarescene.model_selection.grouping import connected_groups
from rarescene.outputs import PathLike


@dataclass(frozen=True, eq=False)
class _Part:
    """One of the tables, without the text that it was read from."""

    table: LabelledTable
    places: RowPlaces
    row_name: Callable[[int], str]
    shared_ids: Sequence[str]
    named: NamedColumns | None = None  # in training
    values: np.ndarray | None = None  # for a model

    def __len__(self) -> int:
        return len(self.table.ids)


@dataclass(frozen=True, eq=False)
class _Labels:
    """The labels of the rows of all tables. Each array has an entry for each row."""

    legend: Legend
    indices: np.ndarray  # NO_LABEL for a row that has none, or is not to be scored
    test: np.ndarray
    groups: list[str]
    units: np.ndarray  # a number that the rows of one id or group share


def load_feature_tables(
    paths: Sequence[PathLike], options: DataOptions, like: Imagery | None, classes: Classes | None
) -> Dataset:
    """Read labelled tables of features. The arguments are as in `load_dataset`."""
    source, findings = listing(paths, 3), Findings(nodata="empty cells")
    _check_options(source, options)
    distinct = {Path(path).resolve(): path for path in paths}
    parts = [
        _read_for_model(distinct[key], options, like, classes, findings)
        if like
        else _read_for_training(distinct[key], options, findings)
        for key in sorted(distinct)
    ]
    labels = _read_labels(source, parts, options, classes, findings)
    if like:
        bands = like.bands
        values = np.concatenate([part.values for part in parts if part.values is not None])
    else:
        bands, values = _features(source, parts, labels, options.get("nodata"), findings)
    sizes = list(map(len, parts))
    places = join_places([part.places for part in parts], sizes, findings)
    name = partial(_name_among, [part.row_name for part in parts], np.cumsum([0, *sizes]))
    rows = FeatureRows(bands, values, name, places.coordinates, places.crs, places.in_degrees)
    findings.notices = list(dict.fromkeys(findings.notices))
    del parts
    dataset = _assemble(rows, labels, like, classes, findings)
    return replace(dataset, files=tuple(map(Path, paths)))


def _check_options(source: str, options: DataOptions) -> None:
    """Refuse the options that have nothing to act on in a table of features."""
    size = [] if options.get("chip_size") == 1 else ["chip_size"]
    if flag := unused_by_tables(options, "rgb", "bands", *size):
        raise InputError(
            f"{flag} does not apply to {source}, which is a table of "
            "features: each row holds one sample's values and its class. "
            + ("Choose columns with --features." if flag == "--bands" else "Leave it out.")
        )


def _read_for_training(path: PathLike, options: DataOptions, findings: Findings) -> _Part:
    wanted = filter(None, [options.get("class_field")])
    reader = ColumnReader(read_column_table(path, options.get("layer"), list(wanted)))
    if not is_table(path) and recurs_over_dates(reader, options.get("id_field")):
        raise InputError(
            f"{path} has several dates for each sample. A table of series is read from CSV or "
            "xlsx: save it as one. To take each row for a sample, remove the column of dates."
        )
    named = named_columns(reader.table, options)
    own = options | {"features": named.features}
    table = read_labelled(reader, own, None, findings, as_text=named.categorical)
    places = read_places(reader, [table.label], options.get("nodata"))
    ids = shared_ids(reader, table, bool(options.get("id_field")), is_test=False)
    return _Part(table, places, partial(name_row, table.source, reader.table.row_name), ids, named)


def _read_for_model(
    path: PathLike, options: DataOptions, like: Imagery, classes: Classes | None, findings: Findings
) -> _Part:
    reader = open_for_model(path, options, like)
    rows, headings = rows_for_model(reader, options, like, findings)
    table = read_labelled(reader, options, classes, findings, headings)
    if table.label in headings:
        raise InputError(
            f"'{table.label}' is one of the model's features. Name the column of its classes with "
            "--class-field."
        )
    places = RowPlaces(rows.coordinates, rows.crs, rows.in_degrees)
    ids = shared_ids(reader, table, bool(options.get("id_field")), is_test=True)
    return _Part(table, places, rows.row_name, ids, values=rows.values)


def _read_labels(
    source: str,
    parts: Sequence[_Part],
    options: DataOptions,
    classes: Classes | None,
    findings: Findings,
) -> _Labels:
    cells, codes, groups, splits = (
        [cell for part in parts for cell in getattr(part.table.attributes, field)]
        for field in ("labels", "codes", "groups", "splits")
    )
    cells = without_markers(source, cells, classes.codes if classes else (), findings)
    legend, indices = make_legend(source, cells, codes, findings)
    labelled = np.flatnonzero(indices != NO_LABEL)
    if not len(labelled):
        raise InputError(f"No row of {source} has a label. Fill in '{parts[0].table.label}'.")
    if len(legend.names) > 1 or classes:  # beside one class, the other rows are its background
        legend.count_dropped(findings, "no label", indices[indices == NO_LABEL])
    used, held = split_rows([splits[at] for at in labelled], classes is not None, findings)
    indices[labelled[~used]] = NO_LABEL
    # A row without a label is set aside too, or it could be trained on as background.
    test_words = {fold_name(splits[at]) for at in labelled[held]}
    test = np.isin(splits, [cell for cell in set(splits) if fold_name(cell) in test_words])
    # Each table may count its ids from 1, unless the user says that they name samples.
    scopes = [0] * len(parts) if options.get("id_field") else range(len(parts))
    ids = [
        (scope, own) if own else None
        for scope, part in zip(scopes, parts, strict=True)
        for own in part.table.ids
    ]
    keys = {name: label_key(name) or None for name in set(groups)}
    units = connected_groups(ids, [keys[name] for name in groups])
    if len(set(scopes)) == 1:  # a model remembers groups, so that a test leaves them out
        shared = (own for part in parts for own in part.shared_ids)
        groups = [name or own for name, own in zip(groups, shared, strict=True)]
    return _Labels(legend, indices, test, groups, units)


def _features(
    source: str, parts: Sequence[_Part], labels: _Labels, nodata: float | None, findings: Findings
) -> tuple[tuple[Band, ...], np.ndarray]:
    """Choose the bands by the rows of training, and give the values of all rows."""
    tables, named = [part.table for part in parts], parts[0].named
    assert named
    columns = without_fill(source, common_columns(tables, named, findings), nodata, findings)
    rows = np.flatnonzero((labels.indices != NO_LABEL) & ~labels.test)
    if len(np.unique(labels.indices[rows])) == 1:  # the rows without a label are its background
        rows = np.flatnonzero(~labels.test)
    training = TrainingLabels(
        tables[0].label, labels.legend.names, rows, labels.indices[rows], labels.units[rows]
    )
    chosen, left_out = choose_features(source, columns, training, named, nodata, findings)
    check_has_features(tables[0], columns, chosen, left_out, named)
    bands, values = make_bands(source, {name: columns[name] for name in chosen}, rows, nodata)
    describe_features(bands, values[rows], tables[0].roles, findings)
    return bands, values


def _name_among(names: Sequence[Callable[[int], str]], starts: np.ndarray, index: int) -> str:
    table = int(np.searchsorted(starts, index, "right")) - 1
    return names[table](index - int(starts[table]))


def _assemble(
    rows: FeatureRows,
    labels: _Labels,
    like: Imagery | None,
    classes: Classes | None,
    findings: Findings,
) -> Dataset:
    legend, missing = labels.legend, np.isnan(rows.values)
    has_label, is_empty = labels.indices != NO_LABEL, missing.all(axis=1)
    findings.missing_share = float(missing[has_label].mean())
    # A model answers for a row without values too, so its figures count those rows.
    dropped = has_label & is_empty & ~labels.test & (like is None)
    legend.count_dropped(findings, "no value in any feature", labels.indices[dropped])
    indices = np.where(dropped, NO_LABEL, labels.indices)
    labelled = label_rows(rows, indices, legend, findings, like, labels.groups, labels.test)
    units = labels.units[[chip.index for chip in labelled.chips]]
    labelled = replace(labelled, groups=connected_groups(labelled.groups.tolist(), units.tolist()))
    samples, test = assemble(labelled, classes, findings)
    is_background = (
        ~has_label & ~is_empty & ~labels.test & (samples.classes.one_class and like is None)
    )
    unlabelled = tuple(chips_of_rows(rows, np.flatnonzero(is_background)))
    return Dataset(samples, findings, (), test, unlabelled=unlabelled)
