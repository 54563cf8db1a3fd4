"""The usual headings of the columns of a table and the fields of a layer."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from rarescene.errors import InputError

# Each is in the form that `plain` gives, and the least ambiguous come first.
PATH = ("path", "filepath", "imagepath", "filename", "file", "image", "imagename", "img", "photo")
_GENERAL = ("label", "class", "classname", "labelname", "classlabel", "labels", "category")
CLASS = (*_GENERAL, "landcover", "landuse", "lulc", "lc")
CODE = ("classid", "classcode", "classvalue", "labelid", "categoryid", "code", "gridcode")
GROUP = ("group", "groupid")
SPLIT = ("split",)
START = ("startdate", "datestart", "validfrom", "datefrom", "fromdate", "starttime", "start")
END = ("enddate", "dateend", "validto", "validuntil", "dateto", "todate", "endtime", "end")
YEAR = ("year", "cropyear", "harvestyear", "seasonyear")
DATE = ("date", "datetime", "obsdate", "observationdate", "surveydate", "eventdate")
TIMES = START + END + YEAR + DATE
PICKED_BY = ("pickedby",)  # the labelling app says who or what chose each chip
ANNOTATIONS = ("annotationid", "annotations", "completions")  # in the exports of Label Studio
LONGITUDE = (
    "longitude",
    "lon",
    "long",
    "lng",
    "decimallongitude",
    "londms",
    "longdms",
    "londd",
    "longdd",
    "gpslongitude",
)
LATITUDE = ("latitude", "lat", "decimallatitude", "latdms", "latdd", "gpslatitude")
EASTING = ("x", "easting", "pointx", "xcoord")
NORTHING = ("y", "northing", "pointy", "ycoord")
_WKT = ("wkt", "ewkt", "wktgeom", "wktgeometry", "geomwkt", "geometrywkt", "stastext")
GEOMETRY = (*_WKT, "geo", "geojson", "geometry", "geom", "thegeom", "wkbgeometry", "coordinates")
_REMARKS = ("color", "colour", "notes", "note", "comment", "comments")
# KML's fields for display, which stay in a layer that was converted from it.
_DISPLAY = ("visibility", "tessellate", "extrude", "altitudemode", "draworder", "icon", "snippet")
_ROW_NUMBER = ("fid", "objectid", "ogcfid", "index", "no", "systemindex")
_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|no|nr|num|number|code|key))$|[a-z](Id|ID|No)$")

_COORDINATES = LONGITUDE + LATITUDE + EASTING + NORTHING + GEOMETRY
KNOWN = frozenset(PATH + CLASS + CODE + GROUP + SPLIT + PICKED_BY + ANNOTATIONS + _COORDINATES)


def plain(heading: str) -> str:
    """A heading in lower case, without spaces, punctuation or a remark in brackets.

    `File name`, `file_name` and `Filename (required)` all give "filename". So does a table's corner
    cell, `File name \\ Label`, whose first part names the column below it.
    """
    heading = re.sub(r"\\[\w ]*$", "", heading)
    return re.sub(r"(?:\([^()]*\)|(?<= )\[[^\[\]]*\])\W*$|[\W_]", "", heading).casefold()


def is_never_class(heading: str) -> bool:
    """Whether a heading says that its column holds something other than classes."""
    name = plain(heading)
    if name in TIMES:
        return True
    return name in _REMARKS + _DISPLAY + _ROW_NUMBER or (name in KNOWN and name not in CLASS + CODE)


def is_identifier(heading: str) -> bool:
    """Whether a heading ends as that of an id does, such as farm_id or PlotNo."""
    return bool(_IDENTIFIER.search(heading))


def find(headings: Iterable[str], wanted: Sequence[str]) -> str | None:
    """The heading whose plain form comes earliest in `wanted`, or None if there is none."""
    found = [heading for heading in headings if plain(heading) in wanted]
    return min(found, key=lambda heading: wanted.index(plain(heading)), default=None)


def check_distinct(source: object, headings: Iterable[str]) -> None:
    """Refuse a table in which a heading occurs twice."""
    if repeated := [heading for heading, uses in Counter(headings).items() if uses > 1]:
        raise repeated_heading_error(source, min(repeated))


def repeated_heading_error(source: object, heading: str) -> InputError:
    """The error for a table with two columns of this heading."""
    return InputError(f"{source} has two columns called '{heading}'. Rename or remove one.")
