"""The types of the public functions' inputs."""

from typing import TYPE_CHECKING, Any, TypeAlias, Union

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
