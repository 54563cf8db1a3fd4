"""The headings by which a table shows that it holds time series."""

import datetime
import re
from collections.abc import Collection, Sequence
from itertools import count, takewhile

from rarescene.io.headings import CLASS, LONGITUDE, find
from rarescene.io.series.dating import FEWEST_DATES
from rarescene.io.series.names import dates_of_names

# Each is in the form that `plain` gives, and the least ambiguous come first.
_DATES = ("date", "datetime", "acquisitiondate", "imagedate", "observationdate", "obsdate")
_OTHER_LANGUAGES = ("datum", "fecha")
_TIMES = ("systemtimestart", "timestart", "time", "timestamp", "millis", "index")  # sits: Index
# The id of an image holds its date. Earth Engine's system:index starts with that id.
_IMAGE_IDS = ("imageid", "sceneid", "productid", "systemindex")
START, END = ("startdate", "datestart"), ("enddate", "dateend")
DATE = (*_DATES, *_OTHER_LANGUAGES, *_TIMES, *_IMAGE_IDS, *START)
_THINGS = ("sample", "point", "plot", "site", "pixel", "field", "parcel", "polygon", "feature")
SAMPLE_ID = ("id", *(f"{thing}id" for thing in _THINGS), "uid", "fid", "objectid", *_THINGS)
WIDE_KEY = (*SAMPLE_ID, *CLASS, *LONGITUDE)  # a table with dates in its headings has one of these

# The ids of Sentinel-2, Landsat and MODIS images, within Earth Engine's system:index.
IMAGE_ID = re.compile(
    r"\d{8}T\d{6}_\d{8}T\d{6}_T\w{5}|L[COTE]0\d_\d{6}_\d{8}|\d{4}_\d\d_\d\d|(?<!\d)\d{8}(?!\d)"
)
_NUMBERS_A_BAND = re.compile(r"(.*[\W_])?(b|band|swir|rededge|re)[\W_]?0?", re.IGNORECASE)


def dates_in_headings(names: Sequence[str]) -> dict[str, datetime.date]:
    """The date of each column such as NDVI_2024_02_01. Empty if they are too few for a series."""
    dates = {name: date for name, date in zip(names, dates_of_names(names), strict=True) if date}
    return dates if len(set(dates.values())) >= FEWEST_DATES else {}


def has_steps_in_columns(headings: Sequence[str]) -> bool:
    """Whether these are the headings of a table with a column for each band and date."""
    if dates_in_headings(headings):
        return True
    start, end = find(headings, START), find(headings, END)
    lengths = {len(names) for names in numbered_columns(headings).values()}
    return bool(start and end) and find(headings, DATE) == start and len(lengths) == 1


def numbered_columns(headings: Collection[str]) -> dict[str, list[str]]:
    """Each band's columns, which count from 1. B1, B2 and B3 are bands, and no steps of one."""
    bands: dict[str, list[str]] = {}
    taken: set[str] = set()
    for name in headings:
        stem = name.removesuffix("1")
        if stem and stem != name and name not in taken and not _NUMBERS_A_BAND.fullmatch(stem):
            names = list(takewhile(headings.__contains__, (f"{stem}{n}" for n in count(1))))
            if len(names) > 2:
                bands[stem.rstrip("_. ")] = names
                taken.update(names)
    return bands
