"""The types of the public functions' inputs, and the libraries that objects in memory need."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias, Union

from rarescene.errors import InputError
from rarescene.outputs import PathLike

# `takes_objects` swaps objects for paths before a function starts, so mypy must let them pass for
# paths. It takes this constant for true, while editors and Python see the real classes.
MYPY = False
if MYPY:
    DataArray: TypeAlias = Any
    Dataset: TypeAlias = Any
    DataFrame: TypeAlias = Any
    GeoDataFrame: TypeAlias = Any
elif TYPE_CHECKING:  # the plain install has none of these
    from geopandas import GeoDataFrame
    from pandas import DataFrame
    from xarray import DataArray, Dataset

RasterLike: TypeAlias = Union[PathLike, "DataArray", "Dataset"]
TableLike: TypeAlias = Union[PathLike, "DataFrame", "GeoDataFrame"]
DataLike: TypeAlias = RasterLike | TableLike


def require(module: str, purpose: str, other_way: str) -> ModuleType:
    """Import a library of the extra `notebook`, or say how to install it or do without."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs {error.name or module}, which is not installed. Run "
            f'pip install ".[notebook]" in rarescene\'s source folder, or {other_way}.'
        ) from None
