"""Creating the layers of a GeoPackage, and opening one as an SQLite database."""

import os
import sqlite3
import warnings
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Literal
from urllib.parse import quote

import numpy as np

Mode = Literal["ro", "rw", "rwc"]  # read; also write; also create
_UTC = 100  # GDAL's code for that time zone


def connect(path: PurePath, mode: Mode) -> sqlite3.Connection:
    """Connect to a GeoPackage. Unless the mode is `rwc`, a missing file is an error."""
    # SQLite takes a mode only in a URI, and refuses the host name that `Path.as_uri` gives a
    # Windows network path. With its slashes escaped too, a path reaches the system unchanged.
    return sqlite3.connect(f"file:{quote(os.fsencode(path), safe='')}?mode={mode}", uri=True)


def write_layer(
    path: PurePath,
    layer: str,
    geometries: np.ndarray | None,
    fields: Mapping[str, np.ndarray],
    *,
    geometry_type: str | None = None,
    crs: str | None = None,
    append: bool = False,
    key_column: str = "fid",
    geometry_column: str = "geom",
    metadata: dict[str, str] | None = None,
    in_utc: Sequence[str] = (),
) -> None:
    """Create a layer, and the file if there is none, or append features to the layer.

    `geometries` are shapely's, and may be empty. With None, the layer is a table without geometry.
    Masked values in `fields` become nulls. A field named as `key_column` numbers the features.
    Times are local, unless their field is named in `in_utc`.
    Raises pyogrio's `DataSourceError` or `DataLayerError`.
    """
    import pyogrio.raw  # slow to import, and not needed by callers of `connect`
    import shapely

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        pyogrio.raw.write(
            str(path),
            None if geometries is None else shapely.to_wkb(geometries),
            field_data=[np.ma.getdata(values) for values in fields.values()],
            field_mask=[np.ma.getmaskarray(values) for values in fields.values()],
            fields=list(fields),
            layer=layer,
            driver="GPKG",
            geometry_type=geometry_type,
            promote_to_multi=(geometry_type or "").startswith("Multi"),
            crs=crs,
            append=append,
            layer_metadata=metadata,
            gdal_tz_offsets={name: np.full(len(fields[name]), _UTC) for name in in_utc},
            dataset_options={"VERSION": "1.2"},  # later ones make older GIS programs warn
            layer_options={"FID": key_column, "GEOMETRY_NAME": geometry_column},
        )
