"""The header that an array would have as a file: its bands' names, dates, units and categories.

It is written as a VRT, with a time dimension in the tags that GDAL gives to a netCDF variable.
"""

import copy
import json
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import pandas as pd
import xarray
from affine import Affine
from rasterio.crs import CRS
from rasterio.dtypes import dtype_rev, typename_fwd

from rarescene.errors import InputError
from rarescene.io.arrays.origin import Origin, band_numbers
from rarescene.io.memory.array_dataset import ArrayBand
from rarescene.io.memory.chunks import ChunkedArray
from rarescene.io.memory.stored_numbers import stored_numbers

_DEFAULT_NAME = re.compile(
    r"band_data|band_?\d+|\d+|__xarray_\w+|[\w-]+-[0-9a-f]{32}", re.IGNORECASE
)
_TIME = re.compile(r"t|\w*time\w*|dates?", re.IGNORECASE)
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]")
_KEPT_OF_FILE = ("Description", "UnitType", "ColorInterp", "Metadata")
_OF_CODES = ("ColorTable", "CategoryNames", "GDALRasterAttributeTable")
_WAVELENGTHS = ("wavelength", "center_wavelength", "central_wavelength")
_COLOURS = ("Red", "Green", "Blue", "Alpha")


def own_name(array: Any) -> str | None:
    """An array's name, unless a library made it up."""
    name = "" if array.name is None else str(array.name)
    return name if name and not _DEFAULT_NAME.fullmatch(name) else None


def time_dim(array: Any, dims: Sequence[Hashable]) -> Hashable | None:
    """The one of these dimensions that is time."""
    dated = (dim for dim in dims if dim in array.coords and _are_times(array[dim]))
    return next(dated, None) or next((dim for dim in dims if _TIME.fullmatch(str(dim))), None)


def date_of(array: Any) -> str | None:
    """The date of an array that has a single time, such as "2024-02-01"."""
    for own in array.coords.values():
        if own.size == 1 and own.dtype.kind == "M" and _TIME.fullmatch(str(own.name)):
            return str(own.values.ravel()[0].astype("datetime64[D]"))
    return None


def describe_bands(
    array: Any, pixels: ChunkedArray, dims: Sequence[Hashable], origin: Origin | None, name: str
) -> tuple[list[ArrayBand], list[Element], dict[str, str]]:
    """An array's bands, the header of each, and the tags that they share. `dims` are its dimensions
    beside y and x: time, one of bands, both in this order, or none."""
    time = time_dim(array, dims)
    layers = next((dim for dim in dims if dim != time), None)
    count = array.sizes[layers] if layers is not None else 1
    numbers = stored_numbers(array, pixels, origin.has_mask if origin else True, name)
    names = _band_names(array, layers, count, origin)
    units, scales, offsets = (
        _per_band(array, key, count) for key in ("units", "scales", "offsets")
    )
    shared = _shared_tags(array)
    times = _times(array, time, shared, name) if time is not None else []
    if times and origin and names == [None]:  # files were joined, such as ndvi_2024-02-01.tif
        names = [origin.band_in_file_name]
    if times and not any(names) and _repeats_a_day(array[time]):  # or they would be more bands
        names = [f"layer{number}" for number in range(1, count + 1)]

    bands, headers = [], []
    for step in np.ndindex(pixels.shape[:-2]):
        at = step[-1] if layers is not None else 0
        own = numbers
        if not numbers.is_scaled and (scales[at], offsets[at]) != (None, None):
            own = replace(
                own, scale=float(scales[at] or own.scale), offset=float(offsets[at] or own.offset)
            )
        header, tags = Element("VRTRasterBand"), _band_tags(array, layers, at)
        if origin:
            kept = _KEPT_OF_FILE + (_OF_CODES if origin.dtype == own.dtype else ())
            header.extend(copy.deepcopy(each) for each in origin.bands[at] if each.tag in kept)
        elif own.dtype == np.uint8 and count in (3, 4) and not times:  # as GDAL would save it
            _set(header, "ColorInterp", _COLOURS[at])
        description = names[at]
        if times:
            tags["NETCDF_DIM_time"] = times[step[0]]
            if description:
                tags["NETCDF_DIM_band" if count > 1 else "NETCDF_VARNAME"] = description
                description += f" time={times[step[0]]}"
        _set(header, "Description", description)
        _set(header, "UnitType", units[at] or header.findtext("UnitType"))
        _set(header, "NoDataValue", own.nodata)
        _set(header, "Scale", own.scale)
        _set(header, "Offset", own.offset)
        _add_tags(header, tags)
        header.set("dataType", typename_fwd[dtype_rev[own.dtype.name]])
        bands.append(ArrayBand(pixels, step, own))
        headers.append(header)
    return bands, headers, shared


def as_header(
    shape: Sequence[int],
    crs: CRS | None,
    transform: Affine,
    bands: Sequence[Element],
    tags: Mapping[str, str],
) -> bytes:
    """The VRT of a raster with this height and width."""
    header = Element("VRTDataset", rasterYSize=str(shape[0]), rasterXSize=str(shape[1]))
    if not transform.is_identity:
        _set(header, "SRS", crs and crs.to_wkt())
        _set(header, "GeoTransform", ", ".join(map(str, transform.to_gdal())))
    _add_tags(header, tags)
    for number, band in enumerate(bands, 1):
        band.set("band", str(number))
        header.append(band)
    return tostring(header, encoding="utf-8")


def _per_band(array: Any, key: str, count: int) -> list[Any]:
    """An attribute for each band. One that lists all the bands of a file is picked by number."""
    value, numbers = array.attrs.get(key), band_numbers(array)
    if not isinstance(value, list | tuple | np.ndarray):
        return [value] * count
    if len(numbers) == count and max(numbers) <= len(value):
        return [value[number - 1] for number in numbers]
    return list(value) if len(value) == count else [None] * count


def _band_names(
    array: Any, dim: Hashable | None, count: int, origin: Origin | None
) -> list[str | None]:
    """The bands' names: by their coordinate, the array's name, `long_name` or their file."""
    for key in (dim,) if dim is not None else ("band", "variable", "bands"):
        if key in array.coords and array[key].size == count and array[key].dtype.kind in "OSUM":
            labels = array[key].values.ravel()
            return [each.decode() if isinstance(each, bytes) else str(each) for each in labels]
    if count == 1 and own_name(array):
        return [own_name(array)]
    given = array.attrs.get("long_name")
    if origin:
        listed = [given] * len(origin.descriptions) if isinstance(given, str) else given
        if listed is None or tuple(listed) == origin.descriptions:
            return [band.findtext("Description") for band in origin.bands]
        if len(listed) == count and not isinstance(given, str):  # the user's own, for these bands
            return [name and str(name) for name in listed]
    if isinstance(given, str) and count > 1:  # of the whole, or of the first of joined arrays
        return [None] * count
    return [name and str(name) for name in _per_band(array, "long_name", count)]


def _band_tags(array: Any, dim: Hashable | None, at: int) -> dict[str, str]:
    tags: dict[str, str] = {}
    if "flag_values" in array.attrs:
        codes, meanings = array.attrs["flag_values"], array.attrs.get("flag_meanings", "")
        if not isinstance(codes, str):
            codes = " ".join(str(int(code)) for code in np.ravel(codes))
        if not isinstance(meanings, str):
            meanings = " ".join("_".join(str(each).split()) for each in meanings)
        tags |= {"flag_values": codes, "flag_meanings": meanings}
    tags |= {
        key: str(array.attrs[key]) for key in ("flag_masks", "standard_name") if key in array.attrs
    }
    for key in _WAVELENGTHS:
        if key in array.coords and array[key].dims == (() if dim is None else (dim,)):
            tags["wavelength"] = str(array[key].values.ravel()[at])
            if units := array[key].attrs.get("units") or array.attrs.get("wavelength_units"):
                tags["wavelength_units"] = str(units)
    return tags


def _shared_tags(array: Any) -> dict[str, str]:
    """The attributes and single coordinates that are text, such as a sensor's name."""
    facts = {
        key: own.item()
        for key, own in array.coords.items()
        if own.dtype.kind == "U" and not own.ndim
    }
    facts |= array.attrs
    if isinstance(classes := facts.get("classes"), Mapping):
        facts["classes"] = json.dumps({str(code): str(name) for code, name in classes.items()})
    return {str(key): value for key, value in facts.items() if isinstance(value, str)}


def _are_times(coordinate: Any) -> bool:
    is_date = coordinate.dtype.kind == "O" and hasattr(coordinate.values[0], "timetuple")
    return (
        coordinate.dtype.kind == "M" or is_date or " since " in str(coordinate.attrs.get("units"))
    )


def _repeats_a_day(times: Any) -> bool:
    return len({str(each)[:10] for each in times.values}) < len(times)


def _times(array: Any, dim: Hashable, shared: dict[str, str], name: str) -> list[str]:
    """Each step of time as netCDF would store it. Their units are added to the `shared` tags."""
    times = array[dim].variable.to_base_variable()
    if times.dtype.kind in "OSU" and not hasattr(times.values[0], "calendar"):  # unless of cftime
        try:
            times = xarray.Variable(dim, pd.to_datetime(times.values.astype(str), format="ISO8601"))
        except ValueError:
            raise InputError(
                f"The coordinates {dim} of {name} are no dates, such as 2024-02-01. Assign them "
                "with pandas.to_datetime, or rename that dimension to band."
            ) from None
    if times.dtype.kind == "M":
        dates = pd.DatetimeIndex(times.data).tz_localize(None)
        if dates.hasnans:
            raise InputError(f"A step of {dim} in {name} has no date. Assign it, or drop the step.")
        units = times.encoding.get("units", "")
        # Steps in fractions of a second would be too large for GDAL's tags.
        kept = {"units": units} if re.match("days|hours|minutes|seconds", units) else {}
        times = xarray.Variable(dim, dates.floor("s"), encoding=kept | {"dtype": np.dtype(float)})
    times = xarray.coders.CFDatetimeCoder().encode(times)
    shared |= {
        f"time#{key}": str(times.attrs[key]) for key in ("units", "calendar") if key in times.attrs
    }
    return [f"{value:.16g}" for value in times.values.tolist()]


def _set(parent: Element, tag: str, value: object) -> None:
    """Give an element one child with this text, or none for None."""
    for child in parent.findall(tag):
        parent.remove(child)
    if value is not None:
        SubElement(parent, tag).text = _NOT_IN_XML.sub("", str(value))


def _add_tags(parent: Element, tags: Mapping[str, str]) -> None:
    domain = next((each for each in parent.findall("Metadata") if not each.get("domain")), None)
    domain = SubElement(parent, "Metadata") if domain is None else domain
    for key, value in tags.items():
        SubElement(domain, "MDI", key=_NOT_IN_XML.sub("", key)).text = _NOT_IN_XML.sub("", value)
