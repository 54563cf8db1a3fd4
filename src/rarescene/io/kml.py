"""The placemarks of a KML or KMZ file, with the folders that they are in.

GDAL reads these files too, but makes a flat list of layers out of the tree of folders, which is
where the classes often are.
"""

import html
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path, PurePosixPath
from urllib.parse import unquote
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np
import shapely
from shapely.errors import ShapelyError

from rarescene.errors import InputError
from rarescene.io import headings
from rarescene.io.waypoint_fields import name_columns
from rarescene.limits import MAX_KML_BYTES

KML_SUFFIXES = (".kml", ".kmz")
_SPLITS = {"train", "training", "val", "validation", "test", "testing"}
_HTML_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
_TABLE_ROW = re.compile(  # a field's name and its value, side by side in a table of HTML
    r"<tr[^<>]*>\s*<t[dh][^<>]*>(?:<b>)?([^<>]+)(?:</b>)?</t[dh]>\s*<td[^<>]*>([^<>]*)</td>\s*</tr>",
    re.IGNORECASE,
)
_NULL = re.compile(r"<Nul[lo]?>")  # as ArcGIS shows an empty field


@dataclass(frozen=True, eq=False)
class Placemark:
    """A placemark, without the fields that only say how it is displayed."""

    folders: tuple[str, ...]  # the names of the documents and folders around it, outermost first
    name: str
    description: str
    data: dict[str, str]  # its ExtendedData, or else the table in its description
    shape: shapely.Geometry | None  # in WGS 84


def read_placemarks(path: Path, shown: str) -> tuple[list[Placemark], list[str]]:
    """Every placemark of a file, hidden or not, and the names of its links to other files, which
    are not followed. Messages call the file `shown`.

    The file's own name stands for a folder around all placemarks.
    """
    try:
        documents = _documents(path, shown)
        packed = {PurePosixPath(name).name for name in documents}
        placemarks, links = [], []
        for root in map(_parse, documents.values()):
            placemarks += [_placemark(*found) for found in _walk(root, (path.stem,))]
            for link in root.iter("NetworkLink"):
                target = PurePosixPath(unquote(_text(link, "*/href"))).name
                if target not in packed:
                    links.append(_text(link, "name") or "unnamed")
        return placemarks, links
    except OSError as error:
        raise InputError(f"Cannot read {shown}: {error.strerror}. Check the path.") from error
    except (
        expat.ExpatError,
        zipfile.BadZipFile,
        zlib.error,
        ShapelyError,
        ValueError,
        LookupError,
        RuntimeError,
    ) as error:
        raise InputError(
            f"{shown} cannot be read as KML: {error}. Open it in Google Earth, and save it again."
        ) from error


def placemark_columns(placemarks: list[Placemark], as_written: bool) -> dict[str, list[str]]:
    """The placemarks' attributes. Unless `as_written`, they are made fit to be classes: names lose
    their serial numbers, and a lone folder is a field too."""
    names, paths = [each.name for each in placemarks], [each.folders for each in placemarks]
    own = _folder_columns(paths) | {
        **({"Name": names} if as_written else name_columns("Name", names)),
        "description": [each.description for each in placemarks],
    }
    if len(set(paths)) == 1 and not as_written:  # one of several files, each of which is a class
        own["folder"] = [re.sub(r"\.km[lz]$", "", paths[0][-1])] * len(paths)
    keys = dict.fromkeys(key for each in placemarks for key in each.data)
    columns = {key: [each.data.get(key, "") for each in placemarks] for key in keys}
    taken = set(map(headings.plain, columns))
    return columns | {
        name: cells
        for name, cells in own.items()
        if any(cells) and headings.plain(name) not in taken
    }


def _folder_columns(paths: list[tuple[str, ...]]) -> dict[str, list[str]]:
    """A column for each level of folders, below those that hold all placemarks. A placemark that
    lies less deep keeps its innermost folder. Folders called train and test are a split."""
    levels = map(set, zip(*set(paths), strict=False))
    shared = len(list(takewhile(lambda names: len(names) == 1, levels)))
    columns = {}
    for level in range(shared, max(map(len, paths))):
        cells = [path[: level + 1][-1] if len(path) > shared else "" for path in paths]
        if {cell.casefold() for cell in cells} <= _SPLITS:
            columns["split"] = cells
        else:
            depth = len(columns.keys() - {"split"})
            columns["sub" * depth + "folder"] = cells
    return columns


def _documents(path: Path, shown: str) -> dict[str, bytes]:
    """The KML documents in a file, by name."""
    with path.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    if not is_zip:
        _check_size(shown, path.stat().st_size)
        return {path.name: path.read_bytes()}
    with zipfile.ZipFile(path) as archive:
        members = [
            member
            for member in archive.infolist()
            if member.filename.lower().endswith(".kml")
            and not PurePosixPath(member.filename).name.startswith(".")
        ]
        _check_size(shown, sum(member.file_size for member in members))
        return {member.filename: archive.read(member) for member in members}


def _check_size(shown: str, size: int) -> None:
    if size > MAX_KML_BYTES:
        raise InputError(
            f"{shown} holds more than {MAX_KML_BYTES / 1e6:,.0f} MB of KML, which is the limit. "
            "Convert it to a GeoPackage."
        )


def _parse(document: bytes) -> Element:
    """Parse XML without its namespaces, since exports often use a prefix that they never bind."""
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler = lambda tag, values: builder.start(tag.split(":")[-1], values)
    parser.EndElementHandler = lambda tag: builder.end(tag.split(":")[-1])
    parser.CharacterDataHandler = builder.data
    parser.Parse(document.lstrip(), True)
    return builder.close()


def _walk(element: Element, folders: tuple[str, ...]) -> Iterator[tuple[Element, tuple[str, ...]]]:
    for child in element:
        if child.tag == "Placemark":
            yield child, folders
        elif child.tag in ("Document", "Folder"):
            name = _text(child, "name")
            yield from _walk(child, (*folders, name) if name else folders)


def _placemark(element: Element, folders: tuple[str, ...]) -> Placemark:
    data = {each.get("name", ""): _text(each, "value") for each in element.iter("Data")}
    data |= {each.get("name", ""): _text(each, ".") for each in element.iter("SimpleData")}
    description = _text(element, "description")
    if rows := _TABLE_ROW.findall(description):  # ArcGIS writes the attributes nowhere else
        table = {_shown_text(name): _NULL.sub("", _shown_text(value)) for name, value in rows}
        data, description = data or table, ""
    description = _shown_text(description)
    return Placemark(folders, _text(element, "name"), description, data, _shape(element))


def _shown_text(markup: str) -> str:
    return " ".join(html.unescape(_HTML_TAG.sub(" ", markup)).split())


def _shape(element: Element) -> shapely.Geometry | None:
    """The geometry within a placemark or a MultiGeometry."""
    parts = [part for part in map(_part, element) if part is not None and not part.is_empty]
    if len(parts) < 2:
        return parts[0] if parts else None
    # A point beside a polygon only says where its name is displayed.
    dimension = shapely.get_dimensions(parts).max()
    simple = shapely.get_parts(
        [part for part in parts if shapely.get_dimensions(part) == dimension]
    )
    return (shapely.multipoints, shapely.multilinestrings, shapely.multipolygons)[dimension](simple)


def _part(element: Element) -> shapely.Geometry | None:
    match element.tag:
        case "Point":
            return next(iter(shapely.points(_vertices(element))), None)
        case "LineString" | "Track":
            vertices = _vertices(element)
            return shapely.LineString(vertices) if len(vertices) > 1 else None
        case "LinearRing":
            return shapely.Polygon(_vertices(element))
        case "Polygon":
            outer, inner = (
                [_vertices(ring) for ring in element.findall(f"{side}BoundaryIs/LinearRing")]
                for side in ("outer", "inner")
            )
            return shapely.Polygon(outer[0], inner) if outer and len(outer[0]) > 2 else None
        case "MultiGeometry" | "MultiTrack":
            return _shape(element)
    return None


def _vertices(element: Element) -> np.ndarray:
    """The (n, 2) longitudes and latitudes in an element."""
    tuples = re.sub(r"\s*,\s*", ",", " ".join(_text(element, "coordinates").split())).split()
    rows = [each.split(",") for each in tuples]
    rows += [_text(each, ".").split() for each in element.findall("coord")]
    if any(len(row) > 3 and row[3] for row in rows):
        raise ValueError("a coordinate has more than three parts, or decimal commas")
    return np.array([(float(row[0]), float(row[1])) for row in rows if row]).reshape(-1, 2)


def _text(element: Element, child: str) -> str:
    return (element.findtext(child) or "").strip()
