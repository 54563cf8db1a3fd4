"""Telling a table of features from a table of images, a table of series and a raster."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import compress
from pathlib import Path

import numpy as np

from rarescene.datasets.feature_tables.columns import (
    ColumnReader,
    Words,
    distinct_values,
    find_heading,
)
from rarescene.datasets.feature_tables.labelled_table import names_image
from rarescene.datasets.feature_tables.places import place_headings
from rarescene.datasets.input_kinds import is_vector_file, name_inputs
from rarescene.datasets.numbering import combined
from rarescene.errors import InputError
from rarescene.imagery import Imagery
from rarescene.io import headings
from rarescene.io.dates import date_in_name, is_date
from rarescene.io.gdal import is_remote
from rarescene.io.header_rows import Layout
from rarescene.io.headings import find, plain
from rarescene.io.number_cells import is_word
from rarescene.io.options import DataOptions, label_files
from rarescene.io.parquet import is_parquet
from rarescene.io.series.dating import FEWEST_DATES
from rarescene.io.series_headings import DATE, IMAGE_ID, SAMPLE_ID, WIDE_KEY, has_steps_in_columns
from rarescene.io.table_formats import read_column_table, table_layout
from rarescene.io.tables import is_table, read_headings
from rarescene.outputs import PathLike

_IMAGES = Layout(headings.PATH + headings.ANNOTATIONS, "a column of paths")
_NEARLY_ALL, _BY_CHANCE = 0.8, 0.01
_FEWEST_COLUMNS = 4  # of a survey that has a column such as photo
_ROWS_PER_CATEGORY = 10


def are_feature_tables(
    paths: Sequence[PathLike], options: DataOptions, like: Imagery | None = None
) -> bool:
    """Whether the inputs are tables with a row for each sample and no column of paths.

    `like` is the imagery of the model that they are given to. A table with a column of dates is
    one too, unless its samples recur on several dates.
    """
    found = [_is_feature_table(path, options, like) for path in paths]
    tables = [path for path in compress(paths, found) if is_table(path) or is_parquet(path)]
    if tables and not all(found):
        other = paths[found.index(False)]
        if not Path(other).exists() and not is_remote(str(other)):
            raise InputError(f"{other} does not exist. Check the path.")
        raise InputError(
            f"{tables[0]} has no column of paths, so it is a table of features, and it is given "
            f"beside {name_inputs([other])}, which is not one. Give data of one kind. A table of "
            "labelled places goes after --labels, beside imagery."
        )
    return bool(found) and all(found)


def _is_feature_table(path: PathLike, options: DataOptions, like: Imagery | None) -> bool:
    if not Path(path).exists():
        return False
    if not is_table(path):
        return is_parquet(path) or (not label_files(options) and is_vector_file(path))
    if (like and not like.tabular) or not Path(path).is_file():
        return False
    sheet = options.get("layer")
    names = read_headings(Path(path), table_layout(), sheet)
    status = Path(path).stat()
    version = Path(path).resolve(), status.st_mtime_ns, status.st_size
    has_paths = _has_paths(Path(path), names, sheet)
    if has_paths and len(names) >= _FEWEST_COLUMNS:
        with suppress(InputError):  # which the reader of images reports
            has_paths = not _paths_are_a_category(Path(path), version, sheet)
    if has_paths:
        wanted = filter(None, like.band_names if like else ())
        has_features = options.get("features") or any(find_heading(n, names) for n in wanted)
        return bool(has_features and not label_files(options))
    if like or not names:
        return bool(like or not label_files(options))
    if has_steps_in_columns(names) and find(names, (*WIDE_KEY, *DATE)):
        return False
    if not find(names, DATE):
        return True
    try:  # an error is not cached, since another encoding may mend it
        return not _is_series(Path(path), version, sheet, options.get("id_field"))
    except InputError:  # which the reader of series reports
        return False


def _has_paths(path: Path, names: list[str], sheet: str | None) -> bool:
    """Whether a table with these headings has a column of paths. Its word for that is no heading if
    it stands in a later row, among numbers. Earth Engine's `image` is no file."""
    found = read_headings(path, _IMAGES, sheet)
    if find(found, ["systemindex"]):
        return bool(find(found, headings.PATH[:4]))
    return bool(found) and (found == names or not names or all(map(is_word, filter(None, found))))


@lru_cache(maxsize=16)
def _paths_are_a_category(path: Path, version: object, sheet: str | None) -> bool:
    """Whether a column such as photo or path has only a few values that name no image: yes and no,
    or the paths of Landsat's orbit."""
    table = read_column_table(path, sheet, headings.PATH)
    if not (heading := find(table.columns, headings.PATH)):
        return False
    cells = ColumnReader(table).words(heading).cells
    is_few = len(cells) <= max(2, len(table) / _ROWS_PER_CATEGORY) < len(table)
    return is_few and not any(map(names_image, cells))


@lru_cache(maxsize=16)  # a command asks several times
def _is_series(path: Path, version: object, sheet: str | None, id_field: str | None) -> bool:
    """Whether a table with a column of dates holds series."""
    return recurs_over_dates(ColumnReader(read_column_table(path, sheet, DATE)), id_field)


def recurs_over_dates(reader: ColumnReader, id_field: str | None) -> bool:
    """Whether most rows belong to samples that have rows on several dates."""
    days = _days(reader)
    if days is None:
        return False
    if not (keys := list(_samples(reader, id_field))):
        return _are_series_without_ids(reader, days)
    for samples in keys:
        known = ~np.isnan(samples + days)
        if known.any():
            sample = combined(samples[known])
            firsts = np.unique(combined(sample, days[known]), return_index=True)[1]
            if 2 * (np.bincount(sample[firsts])[sample] > 1).sum() > len(days):
                return True
    return False


def _are_series_without_ids(reader: ColumnReader, days: np.ndarray) -> bool:
    """Whether date after date has equally many rows, and their values follow the season."""
    from scipy.stats import kruskal

    order = np.argsort(days)
    _, starts, rows = np.unique(days[order], return_index=True, return_counts=True)
    as_before = (rows[1:] == rows[:-1]) & (rows[1:] > 1)
    if len(rows) < FEWEST_DATES or as_before.mean() < _NEARLY_ALL:
        return False
    columns = (
        each for each in map(reader.read, reader.table.columns) if not isinstance(each, Words)
    )
    chances = [
        kruskal(*np.split(np.nan_to_num(column[order]), starts[1:])).pvalue
        for column in columns
        if len(distinct_values(column)) > len(rows)
    ]
    return any(chance * len(chances) < _BY_CHANCE for chance in chances)


def _days(reader: ColumnReader) -> np.ndarray | None:
    """A number for each row's day, or None if the table has no column of dates."""
    names = [name for name in reader.table.columns if plain(name) in DATE]
    for name in sorted(names, key=lambda name: DATE.index(plain(name))):
        words = reader.words(name)
        if plain(name) == "date" or any(map(is_date, words.cells[:20])):
            days = [str(date_in_name(cell) or cell) for cell in words.cells]
            return Words(days, words.positions).numbered
    return None


def _samples(reader: ColumnReader, id_field: str | None) -> Iterator[np.ndarray]:
    """Yield a number for each row's sample, by each column or pair of columns that could tell."""
    names = list(reader.table.columns)
    if own := id_field and find_heading(id_field, names):
        yield reader.words(own).numbered
        return
    places = [reader.words(name).numbered for name in place_headings(reader, names)]
    places = [each for each in places if len(distinct_values(each))]
    for name in names:
        # A column such as site, where rows have places of their own, names a region.
        if plain(name) in SAMPLE_ID and (plain(name).endswith("id") or not places):
            yield reader.words(name).numbered
    if places:
        yield np.where(np.isnan(places[0]), np.nan, combined(*places))
    elif index := find(names, ["systemindex"]):
        words = reader.words(index)
        rest = [IMAGE_ID.sub("", cell).strip("_") or "0" for cell in words.cells]
        yield Words(rest, words.positions).numbered
