"""Telling a table of series by its headings, and what each of its columns is for."""

import re
from collections.abc import Sequence
from pathlib import Path

from rarescene.errors import InputError
from rarescene.io import headings
from rarescene.io.headings import find, plain
from rarescene.io.tables import Layout, is_table, read_headings
from rarescene.outputs import PathLike

# Each is in the form that `plain` gives, and the least ambiguous come first.
_DATES = ("date", "datetime", "acquisitiondate", "imagedate", "observationdate", "obsdate")
_TIMES = ("systemtimestart", "timestart", "time", "timestamp", "millis", "index")  # sits: Index
# The id of an image holds its date. Earth Engine's system:index starts with that id.
_IMAGE_IDS = ("imageid", "sceneid", "productid", "systemindex")
START, END = ("startdate", "datestart"), ("enddate", "dateend")
DATE = (*_DATES, *_TIMES, *_IMAGE_IDS, *START)
_THINGS = ("sample", "point", "plot", "site", "pixel", "field", "parcel", "polygon", "feature")
SAMPLE_ID = ("id", *(f"{thing}id" for thing in _THINGS), "uid", "fid", "objectid", *_THINGS)
LAYOUT = Layout(DATE, "a column of dates, called date")

_BOOKKEEPING = re.compile(
    r"year|month|week|day|doy|dayofyear|season|fold|random|cube|unnamed\d+|system.*|weight"
    r"|(shape|st)*(area|ar|leng(th)?|le)(ha|m2)?|perimeter|hectares|count|(sensing)?orbit.*"
)
_QUALITY = re.compile(
    r".*(cloud|cldprb|snwprb|quality|reliability).*|qa.*|.*qa|msk.*|f?mask|scl|clm|clp|cs(cdf)?"
)
_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|no|nr|num|number|code|key))$|[a-z](Id|ID|No)$")


def is_series_table(path: PathLike, sheet: str | None = None) -> bool:
    """Whether a file is a table with a column of dates, and none of files."""
    if not is_table(path) or not Path(path).is_file():
        return False
    found = read_headings(Path(path), LAYOUT, sheet)
    is_from_earth_engine = find(found, ["systemindex"]) and not find(found, headings.PATH[:4])
    return bool(found) and bool(is_from_earth_engine or not find(found, headings.PATH))


def are_series_tables(paths: Sequence[PathLike], sheet: str | None = None) -> bool:
    """Whether the inputs are tables of series. Refuses a mix of those with other data."""
    if not any(is_series_table(path, sheet) for path in paths if is_table(path)):
        return False
    for path in paths:
        if not is_series_table(path, sheet):
            raise InputError(
                f"{path} is given beside a table of series, and is not one. Give only tables with "
                "a row for each sample and date. A table of labelled places goes after --labels."
                if Path(path).exists()
                else f"{path} does not exist. Check the path."
            )
    return True


def describes_row(heading: str) -> bool:
    """Whether a column says where, when or of what class a row is. It is then never a band."""
    return plain(heading) in (*headings.KNOWN, *DATE, *END, *SAMPLE_ID)


def is_bookkeeping(heading: str) -> bool:
    """Whether a heading is that of a quality flag, a part of the date, an area or the like."""
    name = plain(heading)
    return bool(
        headings.is_never_class(heading) or _BOOKKEEPING.fullmatch(name) or _QUALITY.fullmatch(name)
    )


def is_identifier(heading: str) -> bool:
    """Whether a heading ends as that of an id does, such as farm_id or PlotNo."""
    return bool(_IDENTIFIER.search(heading))
