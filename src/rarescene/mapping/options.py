"""The options that say what to predict."""

from rarescene.data.options import PixelOptions
from rarescene.outputs import PathLike


class PredictOptions(PixelOptions, total=False):
    """How to read pixels and, for a map, how to lay its cells."""

    stride: int | None  # pixels a side of a cell; by default the model's
    aoi: PathLike | None  # polygons; cells outside them are left empty
    scheduler: str | None  # the address of Dask's scheduler, or "local"
