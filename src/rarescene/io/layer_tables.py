"""Reading the attributes of a vector layer as a `ColumnTable`."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from rarescene.errors import InputError, suggest
from rarescene.io import headings
from rarescene.io.column_tables import ColumnTable, numbered_name
from rarescene.io.field_domains import read_domains, with_names
from rarescene.io.stored_features import (
    check_none_skipped,
    geometry_types,
    layer_info,
    query,
    read_features,
)
from rarescene.io.tables import check_table_size
from rarescene.urls import suffix_of

_ATTRIBUTE_TABLES = """
    SELECT table_name FROM gpkg_contents
    WHERE data_type = 'attributes' AND table_name != 'layer_styles'"""


def choose_layer(path: str, layer: str | None, key: Sequence[str]) -> str:
    """The named layer, or else the only one with a `key` heading, or the only one with rows."""
    names = list(geometry_types(path))
    if suffix_of(path) == ".gpkg":
        names += [name for (name,) in query(path, _ATTRIBUTE_TABLES)]
    if layer is not None:
        if layer not in names:
            raise InputError(f"{path} has no layer '{layer}'. {suggest(layer, names)}")
        return layer
    if len(names) > 1:
        infos = {name: layer_info(path, name) for name in names}
        filled = [name for name in names if infos[name]["features"] and len(infos[name]["fields"])]
        names = [n for n in filled if headings.find(infos[n]["fields"], key)] or filled or names
    if not names:
        raise InputError(f"{path} has no layer. Check that it was saved whole.")
    if len(names) > 1:
        raise InputError(f"{path} has several layers: {', '.join(names)}. Name one with --layer.")
    return names[0]


def read_layer_table(path: str, layer: str) -> ColumnTable:
    """The layer's fields, with names in place of coded values, and its geometry."""
    info = layer_info(path, layer)
    check_table_size(path, info["features"], len(info["fields"]))
    features = read_features(path, layer, force_2d=True)
    check_table_size(path, len(features.fids), len(features.fields))
    check_none_skipped(path, len(features.fids))
    if not len(features.fids):
        raise InputError(f"{path} has no features. Check that the edits were saved.")
    columns = {
        name: _with_nulls(values, features.dtypes[name]) for name, values in features.fields.items()
    }
    domains = read_domains(path, layer, info["driver"])
    coded = [name for name in columns if name.casefold() in map(str.casefold, domains)]
    for name in coded:
        codes = ["" if code is None else str(code) for code in columns[name].tolist()]
        columns[name] = np.array(with_names({name: codes}, domains)[name], object)
    return ColumnTable(
        path,
        columns,
        partial(numbered_name, "feature", features.fids),
        features.shapes,
        features.crs,
        frozenset(coded),
        layer=layer,
    )


def _with_nulls(values: np.ndarray, stored: str) -> np.ndarray:
    """pyogrio gives floats for a field of whole numbers or booleans that has nulls."""
    if values.dtype.kind == "f" and str(stored).startswith(("int", "bool")):
        return np.ma.array(np.nan_to_num(values).astype(stored), mask=np.isnan(values))
    return values
