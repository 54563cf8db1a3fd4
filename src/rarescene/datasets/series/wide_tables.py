"""Tables with a row for each sample and a column for each band and step, as sits writes them,
and Earth Engine after `toBands`."""

import datetime
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from rarescene.errors import InputError
from rarescene.io.dates import parse_dates
from rarescene.io.findings import Findings
from rarescene.io.headings import find, plain
from rarescene.io.series.scenes import undated_name
from rarescene.io.series_headings import (
    DATE,
    END,
    SAMPLE_ID,
    START,
    dates_in_headings,
    has_steps_in_columns,
    numbered_columns,
)
from rarescene.io.tables import TextTable


def to_long(path: Path, table: TextTable, findings: Findings) -> TextTable:
    """The table with a row for each sample and date, if it has columns such as NDVI_2024_02_01, or
    a start_date, an end_date and columns such as NDVI1. Any other table is returned as it is."""
    if dated := dates_in_headings(list(table.columns)):
        return _from_dated_columns(path, table, dated, findings)
    start, end = find(table.columns, START), find(table.columns, END)
    if not start or not end or not has_steps_in_columns(list(table.columns)):
        return table
    bands = numbered_columns(table.columns)
    (steps,) = {len(names) for names in bands.values()}
    first, last = (
        parse_dates(table.columns[name], lambda at: f"{path}, row {table.rows[at]}")
        for name in (start, end)
    )
    if not (last > first).all():
        row = table.rows[(last > first).argmin()]
        raise InputError(f"{path}, row {row}: {end} is not after {start}. Correct them.")
    days = (last - first).astype(int)[:, None] * np.linspace(0, 1, steps)
    dates = first[:, None] + np.rint(days).astype("timedelta64[D]")
    stepped = {name for names in bands.values() for name in names}
    long = {
        name: [cell for cell in cells for _ in range(steps)]
        for name, cells in table.columns.items()
        if name not in stepped
    }
    for band, names in bands.items():
        by_row = zip(*(table.columns[name] for name in names), strict=True)
        long[band] = [cell for cells in by_row for cell in cells]
    findings.notices.append(
        f"{path} has {steps} columns for each band. They are taken as evenly spaced dates from "
        f"{start} to {end}."
    )
    long["date"] = dates.ravel().astype(str).tolist()
    return TextTable(long, np.repeat(table.rows, steps).tolist(), table.repeated)


def _from_dated_columns(
    path: Path, table: TextTable, dated: Mapping[str, datetime.date], findings: Findings
) -> TextTable:
    """A band may lack a date, or have it twice, as where two tiles overlap."""
    repeats = Counter[tuple[str, datetime.date]]()
    bands: dict[str, dict[tuple[datetime.date, int], list[str]]] = {}
    for name, date in dated.items():
        band = undated_name(name) or "value"
        bands.setdefault(band, {})[date, repeats[band, date]] = table.columns[name]
        repeats[band, date] += 1
    steps = sorted({step for own in bands.values() for step in own})
    long = {
        name: [cell for cell in cells for _ in steps]
        for name, cells in table.columns.items()
        if name not in dated and plain(name) not in DATE
    }
    rows = np.repeat(table.rows, len(steps)).tolist()
    if not find(long, SAMPLE_ID):
        long["id"] = list(map(str, rows))
    blank = [""] * len(table.rows)
    for band, own in bands.items():
        by_row = zip(*(own.get(step, blank) for step in steps), strict=True)
        long[band] = [cell for cells in by_row for cell in cells]
    long["date"] = [str(date) for date, _ in steps] * len(table.rows)
    findings.notices.append(f"{path}: the dates and bands are read from the headings.")
    return TextTable(long, rows, table.repeated)
