"""Tables of series as chips: a complete series for each sample, with its id and its place."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from rarescene.datasets.numbering import combined
from rarescene.datasets.series.bands import dated_and_undated, read_bands
from rarescene.datasets.series.rows import SeriesRows, numbered, read_rows
from rarescene.datasets.series.seasons import (
    SeasonSamples,
    align_samples,
    choose_season,
    cut_into_seasons,
    mean_by,
)
from rarescene.errors import InputError
from rarescene.formatting import listing
from rarescene.imagery import Band, Imagery, bands_of_series
from rarescene.io.bands.names import FileBand, list_bands
from rarescene.io.bands.rgb import choose_rgb
from rarescene.io.findings import ClearDates, Findings
from rarescene.io.memory.stand_ins import shown_name
from rarescene.io.options import DataOptions
from rarescene.io.scaling import fit_scaling
from rarescene.io.value_checks import choose_conversion, shift_notice
from rarescene.outputs import PathLike
from rarescene.season import LEAST_COVERAGE, Season, days_since

_TOO_LITTLE, _TOO_FEW = "dates cover too little of the season", "too few clear dates"
_NO_VALUE = "no value in an undated band"


@dataclass(frozen=True, eq=False)
class TableChips:
    """A `ChipSource` of the samples of some tables. Arrays have an entry for each sample."""

    imagery: Imagery
    values: np.ndarray  # (samples, bands)
    faults: np.ndarray  # why a sample cannot be used, or ""
    clear_dates: np.ndarray
    starts: np.ndarray  # of each one's season
    ids: np.ndarray  # "" if the table has none
    tables: np.ndarray  # the name of each one's table
    places: np.ndarray  # (samples, 2), NaN if unknown
    in_degrees: np.ndarray  # mask of the places that are longitude and latitude

    def __len__(self) -> int:
        return len(self.values)

    def read(self, indices: Sequence[int]) -> np.ndarray:
        """A sample is one pixel. For a model of wider chips, its neighbours are like it."""
        size, values = self.imagery.chip_size, self.values[list(indices)]
        return np.tile(values[:, :, None, None], (1, 1, size, size))

    def name(self, index: int) -> str:
        which = f"id {self.ids[index]}" if self.ids[index] else self.place_name(index)
        return f"{shown_name(self.tables[index])}: {which}, from {self.starts[index]}"

    def place_name(self, index: int) -> str:
        """The coordinates of a sample, or "" without any."""
        x, y = self.places[index]
        return f"{x:.10g}, {y:.10g}" if np.isfinite([x, y]).all() else ""

    @cached_property
    def axis_names(self) -> tuple[str, str]:
        """The headings for the coordinates of all samples."""
        placed = np.isfinite(self.places).all(axis=1)
        return ("longitude", "latitude") if self.in_degrees[placed].all() else ("x", "y")

    @cached_property
    def keys(self) -> list[str]:
        """A digest of each sample's values."""
        return [hashlib.sha256(row.tobytes()).hexdigest() for row in self.values]


@dataclass(frozen=True, eq=False)
class SeriesTables:
    """Some tables as they were read, and the samples that their rows make up."""

    rows: Sequence[SeriesRows]
    sample_of_row: np.ndarray  # through all tables; -1 for a row that lies in no season
    chips: TableChips


def read_series_tables(
    paths: Sequence[PathLike],
    options: DataOptions,
    like: Imagery | None,
    labelled: bool,
    findings: Findings,
) -> SeriesTables:
    """Read tables, and align each sample to the season of `like`, or else to the one they share.
    No sample continues from one table into another."""
    source = listing(paths, 3)
    if like and not like.season:
        raise InputError(
            f"{source} is a table of series, and the model was not trained on time series. Give "
            "data like that of its training, or train a model on such a table."
        )
    findings.nodata = "empty cells"
    distinct = {Path(path).resolve(): Path(path) for path in paths}
    tables = [read_rows(distinct[key], options, labelled, findings) for key in sorted(distinct)]
    bands, values = _joined_bands(tables, options, like, findings)
    dates = np.concatenate([rows.dates for rows in tables])
    table_of_row = np.repeat(np.arange(len(tables)), [len(rows.dates) for rows in tables])
    series = combined(table_of_row, np.concatenate([rows.series for rows in tables]))
    if like and like.season:
        season, dated = like.season, len(like.dated_bands)
    else:
        season, order, dated = _plan(source, tables, bands, values, dates, series, findings)
        bands, values = [bands[at] for at in order], values[:, order]
    findings.missing_share = float(np.isnan(values[:, :dated]).mean())

    samples = cut_into_seasons(season, dates, series)
    aligned, clear_dates, faults = _align(season, samples, dates, values, dated)
    bands = list(bands_of_series(season, bands[:dated], bands[dated:]))
    _note_rows(season, samples, dates, series, findings)
    if (faults != "").all():
        raise InputError(
            f"{source} has no sample that can be used, for: {listing(sorted(set(faults)))}. Its "
            f"dates run from {dates.min()} to {dates.max()}, and the season is {season}. Give "
            f"each sample {season.fewest_dates} or more clear dates, spread over that season."
        )
    findings.clear_dates = _clear_dates(samples, faults, dates, values[:, :dated])
    if like:
        aligned = _converted(aligned, bands, like, source, findings)
    imagery = like or _describe(season, bands, dated, aligned[faults == ""], options, source)

    by_date = np.lexsort((*values.T, dates, samples.of_row))
    firsts = by_date[np.searchsorted(samples.of_row[by_date], np.arange(len(aligned)))]
    chips = TableChips(
        imagery,
        aligned,
        faults,
        clear_dates,
        samples.starts,
        ids=np.array([cell for rows in tables for cell in rows.ids], object)[firsts],
        tables=np.array([str(rows.path) for rows in tables], object)[table_of_row[firsts]],
        places=np.concatenate([rows.places for rows in tables])[firsts],
        in_degrees=np.array([rows.in_degrees for rows in tables])[table_of_row[firsts]],
    )
    return SeriesTables(tables, samples.of_row, chips)


def _joined_bands(
    tables: Sequence[SeriesRows], options: DataOptions, like: Imagery | None, findings: Findings
) -> tuple[list[Band], np.ndarray]:
    """The bands of the model or else of the first table, and the values of all rows."""
    expected = None
    if like:
        expected = [band.model_copy(update={"date": None}) for band in like.dated_bands]
        expected += like.undated_bands
    bands, values = read_bands(tables[0], options, expected, "the model", findings)
    owner = "the model" if like else str(tables[0].path)
    more = [read_bands(rows, options, expected or bands, owner, findings)[1] for rows in tables[1:]]
    return bands, np.concatenate([values, *more])


def _plan(
    source: str,
    tables: Sequence[SeriesRows],
    bands: Sequence[Band],
    values: np.ndarray,
    dates: np.ndarray,
    series: np.ndarray,
    findings: Findings,
) -> tuple[Season, list[int], int]:
    """Choose the season and the bands for training. Returns the season, the positions of the dated
    bands followed by the undated, and how many are dated."""
    cells = [each for rows in tables if rows.attributes for each in rows.attributes.labels]
    labels = numbered(["", *cells])[1:]
    of_series = np.zeros(series.max() + 1, int)
    np.maximum.at(of_series, series, labels)
    labels = np.where(labels, labels, of_series[series])  # a blank is numbered 0
    # A place that has another class in another year has a season in each.
    runs = combined(series, labels)
    if combined(runs, dates).max() == runs.max():
        runs = series
    samples = cut_into_seasons(choose_season(dates, runs, source), dates, runs)
    used = samples.of_row >= 0
    dated, undated = dated_and_undated(
        bands, values[used], samples.of_row[used], labels[used], findings
    )
    if not dated:
        raise InputError(
            f"{source} has no band that changes from date to date. Check that each row has its own "
            "date's values, and that --id-field names the sample."
        )
    season = choose_season(dates, runs, source, len(dated), len(undated))
    if undated:
        names = list_bands([bands[at].name for at in undated])
        findings.notices.append(f"The same on all of a sample's dates, and used as such: {names}.")
    return season, dated + undated, len(dated)


def _align(
    season: Season, samples: SeasonSamples, dates: np.ndarray, values: np.ndarray, dated: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each sample's values in the order of a chip's bands, its clear dates, and its fault."""
    aligned, clear_dates = align_samples(season, samples, dates, values[:, :dated])
    used = samples.of_row >= 0
    undated = mean_by(samples.of_row[used], values[used, dated:])
    faults = np.full(len(aligned), "", object)
    faults[np.isnan(undated).any(axis=1)] = _NO_VALUE
    faults[samples.coverage < LEAST_COVERAGE] = _TOO_LITTLE
    faults[clear_dates < season.fewest_dates] = _TOO_FEW
    aligned = np.hstack([aligned, undated])
    aligned[faults != ""] = np.nan
    return aligned, clear_dates, faults


def _clear_dates(
    samples: SeasonSamples, faults: np.ndarray, dates: np.ndarray, values: np.ndarray
) -> ClearDates:
    """The dates of the usable samples, from the rows' dates and their values in the dated bands."""
    used = (samples.of_row >= 0) & (faults[samples.of_row] == "")
    clear = used & np.isfinite(values).any(axis=1)
    owners = samples.of_row[clear]
    return ClearDates(
        np.unique(dates[used]), owners, days_since(samples.starts[owners], dates[clear])
    )


def _note_rows(
    season: Season,
    samples: SeasonSamples,
    dates: np.ndarray,
    series: np.ndarray,
    findings: Findings,
) -> None:
    if repeats := len(dates) - combined(series, dates).max() - 1:
        findings.notices.append(
            f"{repeats:,} rows repeat a sample's date. The rows of one day are averaged."
        )
    if (more := len(samples.starts) - series.max() - 1) > 0:
        findings.notices.append(
            f"Some series span several seasons. Each season is a sample, which gives {more:,} more."
        )
    if outside := (samples.of_row < 0).sum():
        findings.notices.append(
            f"{outside:,} rows lie outside the season ({season}), and are not used."
        )


def _converted(
    values: np.ndarray, bands: Sequence[Band], like: Imagery, source: str, findings: Findings
) -> np.ndarray:
    """The (samples, bands) values in the model's units."""
    by_band = values.T
    if conversion := choose_conversion(by_band, bands, "float32", like, source):
        by_band = conversion(by_band)
        findings.notices += conversion.notices
    findings.notices += filter(None, [shift_notice(by_band, like)])
    return np.ascontiguousarray(by_band.T)


def _describe(
    season: Season,
    bands: Sequence[Band],
    dated: int,
    values: np.ndarray,
    options: DataOptions,
    source: str,
) -> Imagery:
    """The imagery of one-pixel chips with these (samples, bands) values. Pictures show the middle
    of the season."""
    per_step = [FileBand.from_record(number, band) for number, band in enumerate(bands[:dated], 1)]
    (red, green, blue), _ = choose_rgb(per_step, "float32", options.get("rgb"), source)
    middle = season.steps // 2 * dated
    return Imagery(
        bands=bands,
        unit="pixel",
        dtype="float32",
        rgb=(middle + red, middle + green, middle + blue),
        scaling=fit_scaling(values.T, "float32"),
        chip_size=1,
        season=season,
    )
