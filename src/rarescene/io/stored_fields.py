"""Reading a vector layer with its fields and geometry unchanged, so that they can be copied."""

from dataclasses import dataclass

import numpy as np

from rarescene.io.output_files.column_types import cell_text
from rarescene.io.stored_features import layer_info, read_features, read_undecoded
from rarescene.outputs import PathLike

_EXACT_AS_FLOAT = 2**53


@dataclass(frozen=True, eq=False)
class StoredLayer:
    """The features of a layer, in the order of its rows."""

    shapes: np.ndarray  # with their heights
    fields: dict[str, np.ndarray]  # masked where null. A time with a time zone is text
    dtypes: dict[str, str]  # as stored
    fids: np.ndarray
    key: str | None  # the name of the `fids`, if the file stores them and no field has that name

    @property
    def are_keys(self) -> bool:
        """Whether a GeoPackage can number its features by the `fids`."""
        return len(np.unique(self.fids)) == len(self.fids) and bool(self.fids.min() >= 0)


def read_stored_layer(path: PathLike, layer: str) -> StoredLayer:
    """Read a layer of a file that GDAL opens."""
    features = read_features(path, layer, datetime_as_string=True)
    fields = {}
    for place, (field, values) in enumerate(features.fields.items()):
        dtype = features.dtypes[field]
        fields[field] = _as_stored(values, dtype)
        if dtype == "int64" and values.dtype.kind == "f" and (abs(values) >= _EXACT_AS_FLOAT).any():
            fields[field][~np.isnan(values)] = _read_without_nulls(path, layer, place)
    key, fids = layer_info(path, layer)["fid_column"], features.fids
    if not key and not np.array_equal(fids, np.arange(len(fids))):
        key = "id"  # GeoJSON stores its features' ids, where other formats merely count rows
    if not key or key.casefold() in map(str.casefold, fields):
        key = None
    return StoredLayer(features.shapes, fields, features.dtypes, fids, key)


def _as_stored(values: np.ndarray, dtype: str) -> np.ndarray:
    """Restore a field's type: pyogrio reads integers and booleans as floats if any is null."""
    if values.dtype.kind == "f":
        missing = np.isnan(values)
        return np.ma.array(np.where(missing, 0, values).astype(dtype), mask=missing)
    if values.dtype.kind != "O":
        return values
    texts = np.array([None if value is None else cell_text(value) for value in values], object)
    missing = np.array([text is None for text in texts])
    if dtype.startswith("datetime") and all(map(_is_local_time, texts[~missing])):
        return np.ma.array(texts.astype(dtype), mask=missing)
    return np.ma.array(texts, mask=missing)


def _is_local_time(text: str) -> bool:
    """Return whether a time has no time zone. NumPy has none, so other times stay text."""
    return not set(text.partition("T")[2]) & set("Z+-")


def _read_without_nulls(path: PathLike, layer: str, place: int) -> np.ndarray:
    """Read the integers of the field at this place exactly. As floats, long parcel ids would lose
    their last digits."""
    field = layer_info(path, layer)["fields"][place]  # as GDAL spells it
    quoted = field.replace('"', '""')
    where = f'"{quoted}" IS NOT NULL'
    return read_undecoded(path, layer, columns=[field], where=where).fields[field]
