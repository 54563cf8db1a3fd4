"""Naming bands after the variables of a netCDF, HDF or Zarr file."""

import re
from collections.abc import Sequence
from dataclasses import replace

from rasterio.io import DatasetReader

from rarescene.io.bands.names import FileBand

_SUBDATASET = re.compile(r"(?:netcdf|hdf5|hdf4_eos|zarr):.+[:/]\"?([^:/\"]+)\"?", re.IGNORECASE)
_DEFAULT_NAMES = ("Band1", "band_data", "__xarray_dataarray_variable__")  # of GDAL and xarray
_STEP_TAG = re.compile(r"NETCDF_DIM_(\w+)|DIM_(\w+)_VALUE")
_TIME = re.compile(r"t|\w*time\w*|date|day|month|year", re.IGNORECASE)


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


def _time_step(dataset: DatasetReader, number: int) -> str | None:
    """A band's place along all extra dimensions, such as "time=31", if one of them is time."""
    found = [(_STEP_TAG.fullmatch(key), value) for key, value in dataset.tags(number).items()]
    steps = {key[1] or key[2]: value for key, value in found if key}
    if not any(map(_TIME.fullmatch, steps)):
        return None
    return " ".join(f"{dimension}={value}" for dimension, value in sorted(steps.items()))
