"""Naming bands after the variables of a netCDF, HDF or Zarr file."""

import datetime
import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from rasterio.io import DatasetReader

from rarescene.io.bands.names import FileBand

_SUBDATASET = re.compile(r"(?:netcdf|hdf5|hdf4_eos|zarr):.+[:/]\"?([^:/\"]+)\"?", re.IGNORECASE)
_DEFAULT_NAMES = ("Band1", "band_data", "__xarray_dataarray_variable__")  # of GDAL and xarray
_STEP_TAG = re.compile(r"NETCDF_DIM_(\w+)|DIM_(\w+)_VALUE")
_TIME = re.compile(r"t|\w*time\w*|date|day|month|year", re.IGNORECASE)
_TIME_UNITS = re.compile(
    r"(\w+?)s? since (\d+)-(\d+)-(\d+)(?:[ T](\d+):(\d+))?.*", re.IGNORECASE | re.DOTALL
)
_SECONDS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1.0}
_SECONDS |= {"millisecond": 1e-3, "microsecond": 1e-6, "nanosecond": 1e-9}
_YEAR_LENGTHS = {"noleap": 365, "365_day": 365, "all_leap": 366, "366_day": 366, "360_day": 360}


def variable_in(path: str) -> str | None:
    """The variable that the name of a subdataset ends with: "red" for NETCDF:scene.nc:red."""
    found = _SUBDATASET.fullmatch(path)
    return found[1] if found else None


def named_by_variable(
    bands: Sequence[FileBand], dataset: DatasetReader, path: str
) -> list[FileBand]:
    """The bands of a dataset, named after its variable if it is one.

    Each step of a time dimension is a band whose name has the step, so that it matches no other
    time. Bands along any other dimension stay as they are.
    """
    own = dataset.tags(1).get("NETCDF_VARNAME")
    variable = variable_in(path) or (None if own in _DEFAULT_NAMES else own)
    bands = _with_dates(bands, dataset, variable)
    if variable is None:
        return list(bands)
    named = []
    for band in bands:
        step = _time_step(dataset, band.number) if len(bands) > 1 else None
        name = variable if len(bands) == 1 else f"{variable} {step}" if step else band.name
        aliases = (*band.aliases, band.name) if band.name else band.aliases
        named.append(replace(band, name=name, aliases=aliases, variable=variable, time_step=step))
    return named


def time_steps_notice(bands: Sequence[FileBand]) -> str | None:
    """A notice if some bands are the steps of a time dimension."""
    steps = {band.time_step for band in bands if band.time_step}
    if not steps:
        return None
    return (
        f"Each step of the time dimension ({len(steps)} in all) is a band of its own, and matches "
        "only the same step of another file."
    )


def _steps(tags: dict[str, str]) -> dict[str, str]:
    """A band's coordinate along each extra dimension, from its tags."""
    found = [(_STEP_TAG.fullmatch(key), value) for key, value in tags.items()]
    return {key[1] or key[2]: value for key, value in found if key}


def _time_step(dataset: DatasetReader, number: int) -> str | None:
    """A band's place along all extra dimensions, such as "time=31", if one of them is time."""
    steps = _steps(dataset.tags(number))
    if not any(map(_TIME.fullmatch, steps)):
        return None
    return " ".join(f"{dimension}={value}" for dimension, value in sorted(steps.items()))


def _with_dates(
    bands: Sequence[FileBand], dataset: DatasetReader, variable: str | None
) -> list[FileBand]:
    """The bands with their dates and layers, if the dataset has a dimension in CF's time units."""
    if not _steps(dataset.tags(1)):
        return list(bands)
    shared, dated, earlier = dataset.tags(), [], Counter[object]()
    for band in bands:
        tags = dataset.tags(band.number)
        steps = _steps(tags)
        date = layer = None
        for dimension, value in steps.items():
            units = tags.get(f"DIM_{dimension}_UNIT") or shared.get(f"{dimension}#units", "")
            if found := _date(value, units, shared.get(f"{dimension}#calendar", "")):
                date = found
                earlier[value] += 1
                place = earlier[value] - 1
        for dimension, value in steps.items() if date and len(steps) == 2 else ():
            # GDAL gives the values of a netCDF dimension only in one list, if they are text.
            names = shared.get(f"NETCDF_DIM_{dimension}_VALUES", "").strip("{}").split(",")
            if not _TIME.fullmatch(dimension):
                layer = value or names[place % len(names)]
                layer = f"{variable or dimension} {layer}" if layer[:1].isdigit() else layer
        dated.append(replace(band, date=date, layer=layer))
    return dated


def _date(value: str, units: str, calendar: str) -> datetime.date | None:
    """The date of a coordinate in units such as "days since 1990-01-01", or None for any other."""
    if not (found := _TIME_UNITS.fullmatch(units.strip())):
        return None
    if value == str(-(2**63)):  # what GDAL makes of nanoseconds in 64 bits
        return None
    year, month, day, hour, minute = (int(part or 0) for part in found.groups()[1:])
    with suppress(ValueError, KeyError, OverflowError):
        unit, amount = found[1].casefold(), float(value)
        if unit in ("month", "year"):
            years, month = divmod(
                month - 1 + math.floor(amount * (12 if unit == "year" else 1)), 12
            )
            return datetime.date(year + years, month + 1, min(day, 28))
        origin = datetime.datetime(year, month, day, hour, minute)
        elapsed = datetime.timedelta(seconds=amount * _SECONDS[unit])
        if length := _YEAR_LENGTHS.get(calendar.casefold()):  # of a climate model
            years, days = divmod(origin.timetuple().tm_yday - 1 + elapsed.days, length)
            return datetime.date(year + years, 1, 1) + datetime.timedelta(days * 365 // length)
        return (origin + elapsed).date()
    return None
