"""Reading a file of zones, with the geometry and fields unchanged so that they can be copied."""

import json
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import shapely
from rasterio.crs import CRS

from rarescene.errors import InputError
from rarescene.io.findings import Findings
from rarescene.io.stored_features import geometry_types, layer_info, read_features, read_undecoded
from rarescene.io.tables import is_table, is_text_table
from rarescene.io.vectors import Layer, choose_layer, is_kml, read_kml, read_layer
from rarescene.outputs import PathLike

_EXACT_AS_FLOAT = 2**53


@dataclass(frozen=True, eq=False)
class ZoneFile:
    """The features of a layer of zones."""

    layer: Layer  # two-dimensional shapes, to overlay on a map
    geometries: np.ndarray  # with their heights
    fields: dict[str, np.ndarray]  # masked where null
    key: str | None  # the field that holds the features' ids


def read_zones(
    path: PathLike,
    wanted: str | None,
    crs: CRS | None,
    findings: Findings,
    extent: shapely.Geometry | None = None,
) -> ZoneFile:
    """Read the layer named `wanted`, or else the only polygon layer. `crs` and `extent` are the
    imagery's."""
    if is_kml(path):
        return _with_text_fields(read_kml(path, wanted, findings, as_written=True))
    if is_table(path):
        if wanted is not None and is_text_table(path):
            raise InputError(
                f"--layer chooses among layers or sheets, and there are none in {path}. "
                "Leave it out."
            )
        return _with_text_fields(read_layer(path, wanted, crs, findings, extent))
    name = choose_layer(str(path), wanted, partial(_with_polygons, str(path)))
    layer = read_layer(path, name, crs, findings, extent)
    features = read_features(path, name, datetime_as_string=True)
    fields = {}
    for place, (field, values) in enumerate(features.fields.items()):
        dtype = features.dtypes[field]
        fields[field] = _as_stored(values, dtype)
        if dtype == "int64" and values.dtype.kind == "f" and (abs(values) >= _EXACT_AS_FLOAT).any():
            fields[field][~np.isnan(values)] = _read_without_nulls(path, name, place)
    key, fids = layer_info(path, name)["fid_column"], features.fids
    if not key and not np.array_equal(fids, np.arange(len(fids))):
        key = "id"  # GeoJSON stores its features' ids, where other formats merely count rows
    if not key or key.casefold() in map(str.casefold, fields):
        return ZoneFile(layer, features.shapes, fields, None)
    is_key = len(np.unique(fids)) == len(fids) and fids.min() >= 0
    return ZoneFile(layer, features.shapes, {key: fids, **fields}, key if is_key else None)


def _with_text_fields(layer: Layer) -> ZoneFile:
    """The zones of a file whose fields have no types."""
    texts = {name: np.array(cells, object) for name, cells in layer.columns.items()}
    fields = ((name, np.ma.array(cells, mask=cells == "")) for name, cells in texts.items())
    return ZoneFile(layer, layer.shapes, dict(fields), None)


def _with_polygons(path: str, names: list[str]) -> list[str]:
    kinds = geometry_types(path)
    names = [name for name in names if "Point" not in kinds[name] and "Line" not in kinds[name]]
    if not names:
        raise InputError(
            f"{path} holds no polygons. Give --zones a file of fields or districts; points and "
            "lines become zones when they are buffered."
        )
    return names


def _as_stored(values: np.ndarray, dtype: str) -> np.ndarray:
    """Restore a field's type: pyogrio reads integers and booleans as floats if any is null."""
    if values.dtype.kind == "f":
        missing = np.isnan(values)
        return np.ma.array(np.where(missing, 0, values).astype(dtype), mask=missing)
    if values.dtype.kind != "O":
        return values
    texts = np.array([_text(value) for value in values], object)
    missing = np.array([text is None for text in texts])
    if dtype.startswith("datetime") and all(map(_is_local_time, texts[~missing])):
        return np.ma.array(texts.astype(dtype), mask=missing)
    return np.ma.array(texts, mask=missing)


def _is_local_time(text: str) -> bool:
    """Return whether a time has no time zone. NumPy has none, so other times stay text."""
    return not set(text.partition("T")[2]) & set("Z+-")


def _text(value: Any) -> str | None:
    if isinstance(value, np.ndarray):
        return json.dumps(value.tolist(), ensure_ascii=False)
    if isinstance(value, bytes):
        return value.hex()
    return None if value is None else str(value)


def _read_without_nulls(path: PathLike, layer: str, place: int) -> np.ndarray:
    """Read the integers of the field at this place exactly. As floats, long parcel ids would lose
    their last digits."""
    field = layer_info(path, layer)["fields"][place]  # as GDAL spells it
    quoted = field.replace('"', '""')
    where = f'"{quoted}" IS NOT NULL'
    return read_undecoded(path, layer, columns=[field], where=where).fields[field]
