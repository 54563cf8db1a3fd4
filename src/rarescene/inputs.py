"""The types of the public functions' inputs, and the libraries that objects in memory need."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, TypeAlias, Union

from rarescene.errors import InputError
from rarescene.outputs import PathLike

if TYPE_CHECKING:  # the plain install has none of these
    import geopandas
    import pandas
    import xarray

RasterLike: TypeAlias = Union[PathLike, "xarray.DataArray", "xarray.Dataset"]
TableLike: TypeAlias = Union[PathLike, "pandas.DataFrame", "geopandas.GeoDataFrame"]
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
