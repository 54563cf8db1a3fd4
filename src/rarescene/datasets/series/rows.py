"""Reading the rows of tables of series: each one's date, place, class and numbers."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from rarescene.datasets.labels.fields import LabelAttributes, read_attributes
from rarescene.datasets.numbering import combined
from rarescene.datasets.series import columns
from rarescene.datasets.series.wide_tables import to_long
from rarescene.errors import InputError, suggest
from rarescene.formatting import listing
from rarescene.io import headings
from rarescene.io.bands.identity import parse_name
from rarescene.io.crs import to_lon_lat
from rarescene.io.dates import date_in_name, is_date, parse_dates
from rarescene.io.findings import Findings
from rarescene.io.headings import find, plain, repeated_heading_error
from rarescene.io.number_cells import holds_numbers, parse_numbers
from rarescene.io.options import DataOptions
from rarescene.io.point_tables import places_in
from rarescene.io.quality_layers import kind_named
from rarescene.io.series_headings import DATE, END, IMAGE_ID, SAMPLE_ID, START
from rarescene.io.tables import TextTable, read_table

_PLACE_HEADINGS = (
    *headings.LONGITUDE,
    *headings.LATITUDE,
    *headings.EASTING,
    *headings.NORTHING,
    *headings.GEOMETRY,
)
# An id that has this many places on the average date is a polygon's, with a series for each pixel.
_SEVERAL_PLACES = 1.5


@dataclass(frozen=True, eq=False)
class SeriesRows:
    """The rows of one table. Each array has an entry for each row."""

    path: Path
    table: TextTable
    dates: np.ndarray
    ids: Sequence[str]  # blank if the table has none
    # Numbers the series, in an order that does not depend on that of the rows.
    series: np.ndarray
    places: np.ndarray  # (rows, 2), NaN if unknown
    in_degrees: bool  # or else the places are in a coordinate system that the table does not name
    hidden: np.ndarray  # mask of the rows that a quality column or their own period rules out
    attributes: LabelAttributes | None  # None if labels were not asked for
    numeric: Sequence[str]  # the headings of the columns that could be bands

    def numbers(self, heading: str) -> np.ndarray:
        """A column as numbers, with NaN for blanks."""
        return parse_numbers(self.table.columns[heading], _namer(self.path, self.table, heading))


def read_rows(path: Path, options: DataOptions, labelled: bool, findings: Findings) -> SeriesRows:
    """Read a table, and find which of its rows make up one series."""
    sheet = options.get("layer")
    table = to_long(path, read_table(path, columns.layout_of(path, sheet), sheet), findings)
    if table.repeated:
        raise repeated_heading_error(path, min(table.repeated))
    band = find(table.columns, ["band", "bands", "bandname", "variable", "name"])
    if band and find(table.columns, ["value", "values"]) and _names_bands(band, table):
        raise InputError(
            f"{path} has a row for each band, named in '{band}'. Give each band a column of its "
            "own, as pivot_wider in R and pivot in pandas do."
        )
    dated_by = _date_heading(path, table)
    dates = _dates(path, table, dated_by)
    if np.isnat(dates).any():
        where = _namer(path, table, dated_by)(int(np.isnat(dates).argmax()))
        raise InputError(f"{where}: the date is missing. Fill it in, or remove the row.")
    places, in_degrees = _places(path, table)
    named_by = _id_heading(path, table, options.get("id_field"), dated_by)
    ids = table.columns[named_by] if named_by else [""] * len(dates)
    if not named_by and not np.isfinite(places).all():
        ids = _ids_within_index(path, table, places)
    elif named_by and "" in ids:
        where = _namer(path, table, named_by)(ids.index(""))
        raise InputError(f"{where}: the id is missing. Fill it in, or remove the row.")
    series, outside = _split_by_period(path, table, dated_by, dates, _series(ids, places, dates))

    others = {name: cells for name, cells in table.columns.items() if name != named_by}
    numeric = [name for name in others if not columns.describes_row(name)]
    numeric = [name for name in numeric if holds_numbers(others[name])]
    attributes = None
    if labelled:
        incidental = [name for name in others if _is_never_class(name)]
        field = options.get("class_field")
        attributes = read_attributes(str(path), others, field, findings, incidental)
    hidden = outside | _flagged(path, table, numeric, findings)
    return SeriesRows(
        path, table, dates, ids, series, places, in_degrees, hidden, attributes, numeric
    )


def numbered(cells: Sequence[str]) -> np.ndarray:
    """Number the distinct cells in sorted order, in which 9 comes before 10."""
    order = sorted(set(cells), key=lambda cell: (len(cell), cell))
    return _look_up({cell: number for number, cell in enumerate(order)}, cells)


def _look_up(numbers: dict, keys: Iterable[Hashable]) -> np.ndarray:
    return np.fromiter(map(numbers.__getitem__, keys), int)


def _namer(path: Path, table: TextTable, heading: str) -> Callable[[int], str]:
    """A function from a row's index to the name of its cell in a message."""
    return lambda index: f"{path}, row {table.rows[index]}, column '{heading}'"


def _dates(path: Path, table: TextTable, heading: str) -> np.ndarray:
    return parse_dates(table.columns[heading], _namer(path, table, heading))


def _names_bands(heading: str, table: TextTable) -> bool:
    """Whether a column tells several bands apart. One called name may be that of a place."""
    names = set(table.columns[heading])
    are_known = all(any(parse_name(name)[:2]) for name in names)
    return len(names) > 1 and (plain(heading) != "name" or are_known)


def _date_heading(path: Path, table: TextTable) -> str:
    """The column of dates. One called Index or time may hold something else."""
    candidates = [name for name in table.columns if plain(name) in DATE]
    candidates.sort(key=lambda name: DATE.index(plain(name)))
    for name in candidates:
        if plain(name) == "date" or any(map(is_date, table.columns[name][:20])):
            return name
    raise InputError(
        f"{path} has no dates in {listing(candidates)}, and no column of paths. A table of series "
        "needs a column 'date', such as 2024-02-01. A table of labelled places goes after --labels."
    )


def _places(path: Path, table: TextTable) -> tuple[np.ndarray, bool]:
    """Each row's place, or the centre of its polygon, and whether the places are in degrees."""
    names = [name for name in table.columns if plain(name) in _PLACE_HEADINGS]
    cells = list(zip(*(table.columns[name] for name in names), strict=True))
    first_rows = dict(zip(reversed(cells), reversed(table.rows), strict=False))
    distinct = dict(zip(names, map(list, zip(*first_rows, strict=True)), strict=True))
    found = places_in(path, TextTable(distinct, list(first_rows.values())))
    if found is None:
        return np.full((len(table.rows), 2), np.nan), False
    centres = shapely.centroid(found.shapes)
    points = np.column_stack([shapely.get_x(centres), shapely.get_y(centres)])
    if found.crs and (degrees := to_lon_lat(found.crs, *points.T)) is not None:
        points = np.where(np.isfinite(degrees), degrees, points)
    numbers = {cell: number for number, cell in enumerate(first_rows)}
    return points[_look_up(numbers, cells)], not (np.abs(points) > (360, 90)).any()


def _id_heading(path: Path, table: TextTable, wanted: str | None, dated_by: str) -> str | None:
    """The column that names each row's sample. An id of rows or of images does not."""
    if wanted is not None:
        if name := wanted if wanted in table.columns else find(table.columns, [plain(wanted)]):
            return name
        raise InputError(f"{path} has no column '{wanted}'. {suggest(wanted, table.columns)}")
    for usual in SAMPLE_ID:
        if name := find(table.columns, [usual]):
            cells, dates = table.columns[name], table.columns[dated_by]
            pairs = len(set(zip(cells, dates, strict=True)))
            if pairs > len(set(cells)):  # or else no id has two dates
                return name
    return None


def _ids_within_index(path: Path, table: TextTable, places: np.ndarray) -> list[str]:
    """Earth Engine joins the ids of the image and of the feature in system:index."""
    index = table.columns.get(find(table.columns, ["systemindex"]) or "")
    if index and date_in_name(index[0]):
        return [IMAGE_ID.sub("", cell).strip("_") for cell in index]
    unplaced = ~np.isfinite(places).all(axis=1)
    where = path if unplaced.all() else f"{path}, row {table.rows[unplaced.argmax()]},"
    raise InputError(
        f"{where} has no place, and no id that recurs on several dates, so nothing says which rows "
        "are one sample. Add a column 'id', or name one with --id-field."
    )


def _series(ids: Sequence[str], places: np.ndarray, dates: np.ndarray) -> np.ndarray:
    """Number the series by id, by place, or by both if an id has many places on one date."""
    by_id = numbered(ids)
    by_place = combined(by_id, *places.T)
    observations = [combined(each, dates).max() + 1 for each in (by_id, by_place)]
    return by_place if not ids[0] or observations[1] > _SEVERAL_PLACES * observations[0] else by_id


def _split_by_period(
    path: Path, table: TextTable, dated_by: str, dates: np.ndarray, series: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give each start_date of a series a series of its own, and mask the rows outside their
    period. Periods of single rows, as of composites, split nothing."""
    outside = np.zeros(len(dates), bool)
    start, end = find(table.columns, START), find(table.columns, END)
    if not start or start == dated_by:
        return series, outside
    starts = _dates(path, table, start)
    periods = combined(series, starts.astype(int))
    if combined(periods, dates).max() == periods.max():
        return series, outside
    return periods, (dates < starts) | (dates > _dates(path, table, end) if end else outside)


def _flagged(
    path: Path, table: TextTable, numeric: Sequence[str], findings: Findings
) -> np.ndarray:
    """Mask of the rows that a quality column, such as SCL, marks as cloud or shadow."""
    hidden = np.zeros(len(table.rows), bool)
    for name in numeric:
        if kind := kind_named(name):
            flags = parse_numbers(table.columns[name], _namer(path, table, name))
            whole = flags == np.rint(flags)  # a mean is no flag
            marked = whole & kind.hidden(flags)
            findings.notices.append(
                f"{path}: {name} marks {marked.sum():,} rows as cloud, shadow or fill."
            )
            hidden |= marked
    return hidden


def _is_never_class(heading: str) -> bool:
    name, parsed = plain(heading), parse_name(heading)
    if name in headings.CLASS + headings.CODE:
        return False
    return bool(
        name in (*DATE, *END, *SAMPLE_ID)
        or columns.is_bookkeeping(heading)
        or parsed.number
        or parsed.common_name
    )
