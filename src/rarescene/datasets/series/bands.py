"""Choosing the columns of tables of series that are bands, and reading their values."""

from collections.abc import Sequence

import numpy as np

from rarescene.datasets.series.columns import is_bookkeeping
from rarescene.datasets.series.rows import SeriesRows
from rarescene.errors import InputError
from rarescene.formatting import listing
from rarescene.imagery import Band
from rarescene.io.bands.choosing import find_bands
from rarescene.io.bands.identity import identify_names
from rarescene.io.bands.matching import select_bands
from rarescene.io.bands.names import FileBand
from rarescene.io.findings import Findings
from rarescene.io.headings import is_identifier
from rarescene.io.nodata import IMPOSSIBLE_VALUE, SENTINELS
from rarescene.io.options import DataOptions

_MOSTLY_FILLED = 0.9  # of samples; an undated column with more blanks would cost too many of them


def read_bands(
    rows: SeriesRows,
    options: DataOptions,
    expected: Sequence[Band] | None,
    owner: str,
    findings: Findings,
) -> tuple[list[Band], np.ndarray]:
    """The bands of a table and their (rows, bands) values, with NaN where one is missing.

    With `expected`, they are the columns that match those bands of `owner`.
    """
    source, named = str(rows.path), options.get("features") or options.get("bands")
    usual = [name for name in rows.numeric if not is_bookkeeping(name) and not is_identifier(name)]
    others = [name for name in rows.numeric if name not in usual]
    if not usual and not named:
        raise InputError(
            f"{source} has dates, but no column of numbers that could be a band. Give it one for "
            "each band. A table of labelled places goes after --labels, beside imagery."
        )
    if not named and expected is None and others:
        findings.notices.append(
            f"{source}: {listing(others)} are not taken for bands. Choose with --features."
        )
    own_names = {band.name for band in expected or ()}
    names = usual + [name for name in others if named or name in own_names]
    records = enumerate(identify_names(names, rows.path.name), 1)
    bands = [FileBand.from_record(number, band) for number, band in records]
    if features := options.get("features"):
        bands = [bands[at] for at in dict.fromkeys(find_bands(bands, features, source))]
    positions, notice = select_bands(bands, options.get("bands"), expected, source, owner)
    findings.notices += [notice] if notice else []
    chosen = [bands[at] for at in positions]
    values = np.column_stack([rows.numbers(names[band.number - 1]) for band in chosen])
    return [band.record() for band in chosen], _without_fill(values, rows, options, findings)


def _without_fill(
    values: np.ndarray, rows: SeriesRows, options: DataOptions, findings: Findings
) -> np.ndarray:
    nodata = options.get("nodata")
    fill = np.isin(values, SENTINELS if nodata is None else (*SENTINELS, nodata))
    if nodata is None and values.shape[1] > 1:  # as Earth Engine's `unmask` leaves them
        fill |= (values == 0).all(axis=1, keepdims=True)
    if fill.any():
        numbers = listing(f"{number:g}" for number in np.unique(values[fill]))
        findings.nodata = f"empty cells and {numbers}"
        findings.notices.append(
            f"{rows.path}: {fill.sum():,} cells of {numbers} are missing values."
        )
    missing = fill | ~(np.abs(values) < IMPOSSIBLE_VALUE) | rows.hidden[:, None]
    return np.where(missing, np.nan, values).astype(np.float32)


def dated_and_undated(
    bands: Sequence[Band],
    values: np.ndarray,
    series: np.ndarray,
    labels: np.ndarray,
    findings: Findings,
) -> tuple[list[int], list[int]]:
    """The positions of the bands that change within a series, and of those that do not and are of
    use. `series` and `labels` number each row's."""
    dated, undated = [], []
    left_out: dict[str, list[str | None]] = {}
    for at, (band, column) in enumerate(zip(bands, values.T, strict=True)):
        present = np.isfinite(column)
        if not present.any():
            left_out.setdefault("empty", []).append(band.name)
        elif _varies_within(series[present], column[present]):
            dated.append(at)
        elif not _varies_within(labels[present], column[present]):
            left_out.setdefault("the same throughout each class", []).append(band.name)
        elif len(np.unique(series[present])) < _MOSTLY_FILLED * len(np.unique(series)):
            left_out.setdefault("empty for many samples", []).append(band.name)
        else:
            undated.append(at)
    findings.notices += [
        f"Left out, as {why}: {listing(names)}." for why, names in left_out.items()
    ]
    return dated, undated


def _varies_within(numbers: np.ndarray, values: np.ndarray) -> bool:
    one_of_each = np.empty(numbers.max() + 1, values.dtype)
    one_of_each[numbers] = values
    return bool((one_of_each[numbers] != values).any())
