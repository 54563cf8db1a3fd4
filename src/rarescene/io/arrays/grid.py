"""Where the pixels of an xarray object lie on the ground."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from affine import Affine
from rasterio.crs import CRS
from rasterio.errors import CRSError
from rioxarray.exceptions import RioXarrayError

from rarescene.errors import InputError, reason_of
from rarescene.formatting import listing

_X_NAMES = ("x", "lon", "long", "longitude", "easting")
_Y_NAMES = ("y", "lat", "latitude", "northing")
_OF_ZARR = {"compressor", "compressors"}  # keys of an encoding
_UNEVEN = 0.01  # of a pixel, by which a coordinate may lie off the grid
_EXACT = 1e-6  # of a pixel


def spatial_dims(array: Any) -> tuple[Hashable, Hashable] | None:
    """The names of the dimensions y and x, or None if either is missing."""
    try:
        y, x = array.rio.y_dim, array.rio.x_dim
    except RioXarrayError:
        y, x = (
            next((dim for dim in array.dims if str(dim).casefold() in names), None)
            for names in (_Y_NAMES, _X_NAMES)
        )
    return (y, x) if y in array.dims and x in array.dims else None


def no_grid_error(array: Any, name: str) -> InputError:
    """The error for an object without the dimensions y and x."""
    return InputError(
        f"{name} has the dimensions {listing(map(str, array.dims), 8) or 'of one number'}, and a "
        'raster needs y and x. Name them with rename({"row": "y", "column": "x"}). For a table, '
        "give to_dataframe()."
    )


def crs_of(array: Any, name: str) -> CRS | None:
    """The coordinate system, where rioxarray, odc-stac or stackstac put it."""
    try:
        if crs := array.rio.crs:
            return crs
        for key in ("epsg", "proj:epsg", "proj:code"):
            if key in array.coords and not array[key].ndim and (code := array[key].item()):
                return CRS.from_user_input(code)
    except (CRSError, RioXarrayError, ValueError) as error:
        raise InputError(
            f"The coordinate system of {name} cannot be read ({reason_of(error)}). Set it with "
            "rio.write_crs."
        ) from None
    return None


def placed(array: Any, dims: tuple[Hashable, Hashable], name: str) -> tuple[Any, Affine]:
    """The array with its rows as GDAL would show them, and its transform. North is up, unless it
    was down in a GeoTIFF or a Zarr store.

    Coordinates decide, since a subset keeps the transform that was stored for the whole. That one
    only supplies the last digits.
    """
    stored, (y, x) = _stored_transform(array), dims
    if not (x in array.coords and y in array.coords):
        return array, _without_axes(array, dims, stored, name)
    usual = stored or Affine(np.nan, 0, 0, 0, np.nan, 0)
    if _step(array[x], usual.a, name) < 0 and not usual.a < 0:
        array = array.isel({x: slice(None, None, -1)})
    is_south_up = usual.e > 0 and (usual.is_identity or "rasterio_dtype" in array.encoding)
    is_south_up |= not _OF_ZARR.isdisjoint(array.encoding)
    if _step(array[y], usual.e, name) > 0 and not is_south_up:
        array = array.isel({y: slice(None, None, -1)})
    across, down = _step(array[x], usual.a, name), _step(array[y], usual.e, name)
    transform = Affine(across, 0, float(array[x][0]), 0, down, float(array[y][0]))
    slack = max(_rounding(array[x]) / abs(across), _rounding(array[y]) / abs(down), _EXACT)
    # stackstac gives the pixels' corners unless it is asked for their centres.
    if stored and "spec" in array.attrs:
        corner = np.array(~stored @ (transform.c, transform.f))
        steps = np.array([across / stored.a, down / stored.e])
        if np.allclose([*corner, *steps], np.rint([*corner, *steps]), rtol=0, atol=slack):
            transform @= Affine.translation(*(0.5 / steps))
    transform @= Affine.translation(-0.5, -0.5)
    return array, _snapped(transform, stored, [array.sizes[x], array.sizes[y]], slack)


def _stored_transform(array: Any) -> Affine | None:
    mapping = array.coords.get(array.rio.grid_mapping)
    text = None if mapping is None else mapping.attrs.get("GeoTransform")
    try:
        if text is not None:
            stored = Affine.from_gdal(*map(float, text.split() if isinstance(text, str) else text))
        else:
            stored = Affine(*map(float, tuple(array.attrs["transform"])[:6]))
    except (KeyError, TypeError, ValueError):
        return None
    return None if stored.is_degenerate else stored


def _step(axis: Any, stored: float, name: str) -> float:
    """The distance between pixels along an axis, which must be the same all along it."""
    if axis.dtype.kind not in "iuf":
        raise InputError(f"The coordinates {axis.name} of {name} are no numbers. Assign numbers.")
    values = axis.values.astype(float)
    if len(values) == 1:
        if np.isnan(stored):
            raise InputError(
                f"{name} has one coordinate {axis.name}, which tells no pixel size. Give a larger "
                "part, or state it with rio.write_transform."
            )
        return stored
    step = (values[-1] - values[0]) / (len(values) - 1)
    error = np.abs(values - np.linspace(values[0], values[-1], len(values))).max()
    if not (step and error <= max(_UNEVEN * abs(step), _rounding(axis))):
        raise InputError(
            f"The coordinates {axis.name} of {name} are not evenly spaced, so its pixels lie on no "
            "grid. Sort them, and bring it onto even ones with reindex or interp."
        )
    return float(step)


def _rounding(axis: Any) -> float:
    """How far the type of some coordinates may have moved them."""
    return float(np.spacing(np.abs(axis.values).max())) if axis.dtype.kind == "f" else 0


def _without_axes(
    array: Any, dims: tuple[Hashable, Hashable], stored: Affine | None, name: str
) -> Affine:
    """The transform of a rotated array, or of one without coordinates."""
    on_grid = [key for key, own in array.coords.items() if set(own.dims) == set(dims)]
    height, width = (array.sizes[dim] for dim in dims)
    if {"xc", "yc"} <= set(on_grid) and min(height, width) > 1:
        x, y = (array[key].transpose(*dims).values for key in ("xc", "yc"))
        (a, b, c), (d, e, f) = (
            (
                (own[0, -1] - own[0, 0]) / (width - 1),
                (own[-1, 0] - own[0, 0]) / (height - 1),
                own[0, 0],
            )
            for own in (x, y)
        )
        transform = Affine(a, b, c, d, e, f) @ Affine.translation(-0.5, -0.5)
        return _snapped(transform, stored, [width, height], _EXACT)
    if stored and not stored.is_identity:
        return stored
    is_swath = any(str(key).casefold() in _X_NAMES for key in on_grid)
    if is_swath or any("gcps" in own.attrs for own in array.coords.values()):
        raise InputError(
            f"{name} is placed by control points or by coordinates for each pixel, and not on a "
            "grid. Warp it onto one with rio.reproject, or give its file's path."
        )
    return Affine.identity()


def _snapped(transform: Affine, stored: Affine | None, size: list[int], slack: float) -> Affine:
    """The transform in terms of the stored one, if its pixels are some of those."""
    if stored is None:
        return transform
    relative = ~stored @ transform
    whole = Affine(*(round(2 * value) / 2 for value in relative[:6]))
    corners = np.array([[0, size[0], 0], [0, 0, size[1]]])
    is_close = np.allclose(relative @ corners, whole @ corners, rtol=0, atol=2 * slack)
    return stored @ whole if is_close else transform
