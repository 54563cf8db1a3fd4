"""Reading a file of zones, with the geometry and fields unchanged so that they can be copied."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import shapely
from rasterio.crs import CRS

from rarescene.errors import InputError
from rarescene.io.findings import Findings
from rarescene.io.stored_features import geometry_types
from rarescene.io.stored_fields import read_stored_layer
from rarescene.io.tables import is_table, is_text_table
from rarescene.io.vectors import Layer, choose_layer, is_kml, read_kml, read_layer
from rarescene.outputs import PathLike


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
    stored = read_stored_layer(path, name)
    if not stored.key:
        return ZoneFile(layer, stored.shapes, stored.fields, None)
    fields = {stored.key: stored.fids, **stored.fields}
    return ZoneFile(layer, stored.shapes, fields, stored.key if stored.are_keys else None)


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
