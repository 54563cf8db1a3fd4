"""Points, lines and polygons from any file that GDAL opens, from KML, or from a table."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import shapely
from rasterio.crs import CRS

from rarescene.errors import InputError, suggest
from rarescene.io import headings
from rarescene.io.crs import LON_LAT, ProjError, restored_crs, transformer
from rarescene.io.field_domains import read_domains, with_names
from rarescene.io.findings import Findings
from rarescene.io.kml import KML_SUFFIXES, Placemark, placemark_columns, read_placemarks
from rarescene.io.point_tables import read_place_table
from rarescene.io.shapes import repaired, simple_parts
from rarescene.io.stored_features import (
    check_none_skipped,
    geometry_types,
    layer_info,
    read_features,
    readable,
)
from rarescene.io.tables import is_table
from rarescene.io.waypoint_fields import unlikely_classes, without_numbers
from rarescene.limits import MAX_LABEL_FEATURES
from rarescene.notices import warning
from rarescene.outputs import PathLike
from rarescene.urls import suffix_of, without_keys

CHIP_SIZE_TAG = "RARESCENE_CHIP_SIZE"  # in the metadata of a layer that `label` wrote
_GPX_LAYERS = ("waypoints", "tracks", "routes")  # the first that has features holds the labels
_GPX_TYPED = ("cmt", "desc", "type", "name", "sym")  # the other standard fields are the receiver's


@dataclass(frozen=True, eq=False)
class Layer:
    """The features of a vector file or of a table of places, with their attributes as text."""

    source: str  # the file, for messages
    shapes: np.ndarray  # None where a feature has no geometry
    crs: str | None
    columns: dict[str, list[str]]
    names: list[str]  # how a user finds each feature in the file
    chip_size: int | None = None  # of the chips that were looked at, if the file tells
    # Fields that hold the class only if --class-field says so.
    incidental: frozenset[str] = field(default=frozenset(), kw_only=True)

    def to_crs(self, crs: CRS | None) -> Self:
        """The layer reprojected to `crs`, or unchanged if either CRS is unknown.

        Vertices that `crs` cannot express become infinite.
        """
        if self.crs is None or crs is None:
            return self
        try:
            move = transformer(self.crs, crs)
        except ProjError as error:
            raise InputError(
                f"{self.source} cannot be reprojected to the imagery's coordinate system "
                f"({error}). Save it in that system."
            ) from error
        shapes = shapely.transform(self.shapes, move.transform, interleaved=False)
        return replace(self, shapes=shapes, crs=crs.to_wkt())


def read_layer(
    path: PathLike,
    layer: str | None,
    crs: CRS | None,
    findings: Findings,
    extent: shapely.Geometry | None = None,
) -> Layer:
    """Read a layer, a folder of a KML file or a sheet of a table, without reprojecting it.

    Without a name, it is the file's only layer that can hold labels. `crs` and `extent` are the
    imagery's, which tell whether coordinates without a coordinate system are degrees.
    """
    if is_table(path):
        found = _read_table(path, layer)
    elif is_kml(path):
        found = read_kml(path, layer)
    else:
        name = choose_layer(str(path), layer, partial(_with_labels, str(path)))
        found = _read_named_layer(str(path), name)
    found = _with_crs(found, crs, findings, extent)
    if extent is not None and not is_table(path):
        _check_placed(found, crs, extent)
    return found


def _with_crs(
    layer: Layer, crs: CRS | None, findings: Findings, extent: shapely.Geometry | None = None
) -> Layer:
    """Settle the coordinate system of a layer that states none, and say what was decided.

    It is the imagery's `crs`, unless the coordinates miss the imagery and could be degrees.
    """
    source, vertices = layer.source, shapely.get_coordinates(layer.shapes)
    vertices = vertices[np.isfinite(vertices).all(axis=1)]
    in_range = (np.abs(vertices) <= (360, 90)).all(axis=1)
    projected = crs is not None and crs.is_projected
    if projected and layer.crs == LON_LAT and suffix_of(source) in (".geojson", ".json"):
        # GDAL takes GeoJSON for degrees if it does not say, whatever its coordinates are.
        layer = layer if in_range.any() else replace(layer, crs=None)
    if layer.crs is None and projected and 2 * in_range.sum() > len(vertices):
        lands = extent is not None and len(shapely.STRtree(layer.shapes).query(extent)) > 0
        if not lands:
            findings.notices.append(
                f"{source}: {_lacks_crs(source)}, and its coordinates are taken as WGS 84 degrees."
            )
            return replace(layer, crs=LON_LAT)
    if layer.crs is None or crs is None:
        lacking = "the imagery has no coordinate system" if layer.crs else _lacks_crs(source)
        notice = f"{source}: {lacking}, so both are taken to use the same one."
        findings.notices.append(warning(notice) if layer.crs else notice)
    elif layer.crs == LON_LAT and is_table(source):
        findings.notices.append(f"{source}: coordinates are taken as WGS 84 degrees.")
    else:
        findings.notices += restored_crs(layer.crs, crs, source)[1]
    return layer


def _lacks_crs(source: str) -> str:
    is_shapefile = suffix_of(source) in (".shp", ".zip", ".shz")
    return "it has no coordinate system" + (" (no .prj file)" if is_shapefile else "")


def _check_placed(layer: Layer, crs: CRS | None, extent: shapely.Geometry) -> None:
    """Refuse a layer that states no coordinate system, and misses the imagery in the imagery's."""
    # Longitudes may miss the imagery only in how they are counted.
    if (
        layer.crs
        or not crs
        or crs.is_geographic
        or len(shapely.STRtree(layer.shapes).query(extent))
    ):
        return
    if not shapely.is_missing(layer.shapes).all():
        raise InputError(
            f"No feature of {layer.source} lies on the imagery: {_lacks_crs(layer.source)}, and "
            f"its coordinates ({_span(layer.shapes)}) are not those of the imagery "
            f"({_span(extent)}). Assign its coordinate system in a GIS and save it again, and "
            "check that x and y are not swapped."
        )


def _span(shapes: np.ndarray | shapely.Geometry) -> str:
    left, bottom, right, top = shapely.total_bounds(shapes)
    return f"x {left:.8g} to {right:.8g}, y {bottom:.8g} to {top:.8g}"


def read_area(
    path: PathLike,
    crs: CRS | None,
    findings: Findings | None = None,
    extent: shapely.Geometry | None = None,
) -> shapely.Geometry:
    """The union of the polygons in all layers of a file, reprojected to `crs`. The other arguments
    are those of `read_layer`."""
    polygons = []
    for layer in read_all_shapes(path, crs, findings or Findings(), extent):
        # A long edge that is straight in one system is curved in another.
        valid = repaired(layer.shapes)
        steps = np.nan_to_num(shapely.length(valid) / 256).clip(1e-9)
        layer = replace(layer, shapes=shapely.segmentize(valid, steps)).to_crs(crs)
        parts = simple_parts(repaired(layer.shapes))[0]
        polygons += list(parts[shapely.get_dimensions(parts) == 2])
    if not polygons:
        raise InputError(
            f"{path} holds no polygons that can be placed on the imagery. Draw the area as a "
            "polygon, and check the file's coordinate system."
        )
    return shapely.union_all(polygons)


def read_all_shapes(
    path: PathLike, crs: CRS | None, findings: Findings, extent: shapely.Geometry | None = None
) -> list[Layer]:
    """Every layer of a file that has features. Fields are left out, so their text need not be
    readable. The other arguments are those of `read_layer`."""
    if is_table(path) or is_kml(path):
        return [read_layer(path, None, crs, findings, extent)]
    layers = []
    for name in layer_names(path):
        features = read_features(path, name, columns=[], force_2d=True)
        check_none_skipped(str(path), len(features.fids))
        if len(features.fids):
            layer = Layer(without_keys(str(path)), features.shapes, features.crs, {}, [])
            layers.append(_with_crs(layer, crs, findings, extent))
    return layers


def is_kml(path: PathLike) -> bool:
    """Whether this is a KML or KMZ file on disk or on a web server. GDAL reads any other."""
    return suffix_of(path) in KML_SUFFIXES and Path(readable(path)).is_file()


def layer_names(path: PathLike) -> list[str]:
    """The names of the layers that have geometry. Those of a KML file are its folders."""
    if is_kml(path):
        return list(dict.fromkeys(name for each in _placemarks(path) for name in each.folders))
    return list(geometry_types(path))


def read_kml(path: PathLike, folder: str | None, as_written: bool = False) -> Layer:
    """The placemarks of a KML or KMZ file, or those within the folders of one name."""
    shown, placemarks = without_keys(str(path)), _placemarks(path)
    names = [f"placemark {number}" for number in range(1, len(placemarks) + 1)]
    if folder is not None:
        if not (inside := [at for at, each in enumerate(placemarks) if folder in each.folders]):
            raise InputError(
                f"{shown} has no folder '{folder}'. {suggest(folder, layer_names(path))}"
            )
        placemarks, names = [placemarks[at] for at in inside], [names[at] for at in inside]
    _check_count(shown, len(placemarks))
    columns = placemark_columns(placemarks, as_written)
    shapes = np.array([each.shape for each in placemarks], object)
    return Layer(shown, shapes, LON_LAT, columns, names, incidental=_incidental(columns))


def _placemarks(path: PathLike) -> list[Placemark]:
    return read_placemarks(Path(readable(path)), without_keys(str(path)))


def _incidental(columns: dict[str, list[str]], *last_resorts: str) -> frozenset[str]:
    """The fields of placemarks or waypoints that are unlikely to hold the class."""
    if headings.find(columns, headings.CLASS + headings.CODE):
        return frozenset()
    free = {name: cells for name, cells in columns.items() if not headings.is_never_class(name)}
    return unlikely_classes(free, last_resorts)


def choose_layer(path: str, wanted: str | None, suitable: Callable[[list[str]], list[str]]) -> str:
    """The name of the wanted layer, or else of the only one that `suitable` keeps."""
    names = layer_names(path)
    if wanted is not None:
        if wanted not in names:
            raise InputError(f"{path} has no layer '{wanted}'. {suggest(wanted, names)}")
        return wanted
    names = suitable(names)
    if len(names) != 1:
        raise InputError(f"{path} has several layers: {', '.join(names)}. Name one with --layer.")
    return names[0]


def _with_labels(path: str, names: list[str]) -> list[str]:
    """The layers with features and attributes, or all if none has. An outline holds no labels."""
    if len(names) < 2:
        return names
    if suffix_of(path) == ".gpx":
        filled = [
            name for name in _GPX_LAYERS if len(read_features(path, name, max_features=1).fids)
        ]
        return (filled or names)[:1]
    infos = {name: layer_info(path, name) for name in names}
    return [n for n in names if infos[n]["features"] and len(infos[n]["fields"])] or names


def _read_named_layer(path: str, layer: str) -> Layer:
    features = read_features(path, layer, force_2d=True, max_features=MAX_LABEL_FEATURES + 1)
    if len(features.fids) <= MAX_LABEL_FEATURES:
        check_none_skipped(path, len(features.fids))
    _check_count(path, len(features.fids))
    driver, columns = layer_info(path, layer)["driver"], features.text_columns()
    incidental: frozenset[str] = frozenset()
    if driver == "GPX":
        columns = {name: columns[name] for name in _GPX_TYPED} | columns
        columns["name"] = without_numbers(columns["name"])
        typed = {name: columns[name] for name in _GPX_TYPED}
        if not headings.find(columns, headings.CLASS + headings.CODE):
            incidental = _incidental(typed, "sym") | (columns.keys() - typed.keys())
    return Layer(
        source=without_keys(path),
        shapes=features.shapes,
        crs=features.crs,
        columns=with_names(columns, read_domains(path, layer, driver)),
        names=[f"feature {fid}" for fid in features.fids],
        chip_size=labelled_chip_size(path, layer),
        incidental=incidental,
    )


def _check_count(path: str, count: int) -> None:
    if count > MAX_LABEL_FEATURES:
        raise InputError(f"{path} has more than {MAX_LABEL_FEATURES:,} features. Use a sample.")
    if not count:
        raise InputError(f"{path} has no features. Check that the edits were saved.")


def labelled_chip_size(path: PathLike, layer: str) -> int | None:
    """The side of the chips that were shown, if the labelling app wrote this layer."""
    if suffix_of(path) != ".gpkg":
        return None
    size = (layer_info(path, layer)["layer_metadata"] or {}).get(CHIP_SIZE_TAG, "")
    return int(size) if size.isdecimal() else None


def _read_table(path: PathLike, sheet: str | None) -> Layer:
    places = read_place_table(Path(readable(path)), sheet)
    names = [f"row {row}" for row in places.table.rows]
    return Layer(without_keys(str(path)), places.shapes, places.crs, places.table.columns, names)
