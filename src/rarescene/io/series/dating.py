"""Finding the date of each band of some files, and deciding whether they are a time series."""

import datetime
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from rarescene.errors import InputError
from rarescene.io.bands.names import FileBand
from rarescene.io.grid import Grid
from rarescene.io.products.product import Product
from rarescene.io.rasters.raster_file import RasterFile
from rarescene.io.series.names import Dates, dates_as_written, dates_of_names, dates_of_paths
from rarescene.urls import name_of

# With fewer dates, files are a stack for change detection, in which every date counts by itself.
FEWEST_DATES = 4
_MOST_PLACES = 32  # at which the dates are counted
_SUBDATASET_FILE = re.compile(r'\w+:"?(.+?)"?:/*[^:]+')

BandDates = dict[RasterFile, Dates]  # for each of `RasterFile.bands`


def band_dates(files: Sequence[RasterFile]) -> BandDates:
    """The date of each band: by a time dimension, by its name, or else by its file's name."""
    found = {file: _own_dates(file) for file in files}
    unknown = [file for file in files if not any(found[file])]
    for file, date in zip(unknown, dates_of_paths(list(map(file_path, unknown))), strict=True):
        found[file] = [date] * len(file.bands)
    # One date in a file's bands counts only if the files' names do not tell more.
    unknown = [file for file in unknown if not any(found[file])]
    names = [file.bands[0].name or "" for file in unknown]
    for file, date in zip(unknown, dates_of_names(names), strict=True):
        found[file] = [date] * len(file.bands)
    return found


def with_folder_dates(products: Sequence[Product]) -> list[Product]:
    """The products in order of date. Those without one get that of a folder such as 2024-02-01."""
    dates = iter(dates_of_paths([each.bands[0].path for each in products if not each.date]))
    dated = [each if each.date else replace(each, date=next(dates)) for each in products]
    return sorted(dated, key=lambda product: str(product.date))


def dates_if_series(files: Sequence[RasterFile]) -> BandDates:
    """As `band_dates`, but empty unless the files are a series. Only then must dates be clear."""
    if sum(file.count for file in files) < FEWEST_DATES:
        return {}
    try:
        dates = band_dates(files)
    except InputError:
        days = (datetime.date.min + datetime.timedelta(at) for at in count())
        digits = defaultdict[str, datetime.date](days.__next__)
        guess: BandDates = {
            file: [digits[dates_as_written(file.path + str(band.name))] for band in file.bands]
            for file in files
        }
        if dates_per_place(guess) >= FEWEST_DATES:
            raise
        return {}
    return dates if dates_per_place(dates) >= FEWEST_DATES else {}


def dates_per_place(dates: BandDates) -> float:
    """On how many dates the ground was typically seen. That is 1 for tiles flown on different days.
    Maps of categories are no observations, and do not count."""
    by_grid: dict[Grid, set[datetime.date | None]] = defaultdict(set)
    for file, own in dates.items():
        if any(own) and not file.bands[0].code_names:
            by_grid[file.grid] |= set(own) - {None}
    if (distinct := len(set().union(*by_grid.values()))) < 2:
        return distinct
    if len({grid.crs is None for grid in by_grid}) > 1:
        return distinct  # which is then refused, with the file that lacks a CRS
    grids = list(by_grid)
    counts: list[int] = []
    for grid in grids[:: len(grids) // _MOST_PLACES + 1]:
        # Overlapping flight strips share their middles with several others, but not their sides.
        columns, rows = np.array([[1, 3, 3, 1], [1, 1, 3, 3]]) / 4 * [[grid.width], [grid.height]]
        seen: list[set[datetime.date | None]] = [set() for _ in columns]
        for other, own_dates in by_grid.items():
            x, y = other.pixels_at(*grid.coordinates(columns, rows, other.crs))
            for corner in np.flatnonzero(
                (x > 0) & (x < other.width) & (y > 0) & (y < other.height)
            ):
                seen[corner] |= own_dates
        counts += map(len, seen)
    return float(np.median(counts))


def file_path(file: RasterFile) -> str:
    """The path of a file, or of the file that holds a variable."""
    inner = _SUBDATASET_FILE.fullmatch(file.path) if file.bands[0].variable else None
    return inner[1] if inner and not file.path.partition(":")[2].startswith("//") else file.path


def no_dates_error(files: Sequence[RasterFile], season: str) -> InputError:
    """The error for imagery without dates that is given to a model of a series."""
    return InputError(
        f"The model is of a time series ({season}), but {name_of(file_path(files[0]))} "
        f"{'is not one' if len(files) == 1 else 'and the other files are not one'}. Give files "
        "with dates in their names, such as ndvi_2024-02-01.tif, or a cube with a time dimension."
    )


def _own_dates(file: RasterFile) -> Dates:
    """The dates that a file's header gives its bands."""
    bands: Sequence[FileBand] = file.bands
    if any(band.date for band in bands):
        return [band.date for band in bands]
    named = dates_of_names([band.name or "" for band in bands]) if len(bands) > 1 else []
    return named if len(set(named) - {None}) > 1 else [None] * len(bands)
