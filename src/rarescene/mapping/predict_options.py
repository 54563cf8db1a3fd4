"""The options of `predict`, and the checks of their values and combinations."""

import math
from collections.abc import Sized

from rarescene.errors import InputError
from rarescene.inputs import TableLike
from rarescene.io.options import PixelOptions, flags_in_use

RASTER_OPTIONS = ("stride", "aoi", "zones", "min_area", "dissolve", "year", "no_adapt")
_INCOMPATIBLE = {
    ("zones", "dissolve"): "each writes polygons of its own",
    ("zones", "coverage"): "a prediction set describes one cell, not a zone",
    ("dissolve", "coverage"): "a prediction set describes one cell, not a patch",
}


class PredictOptions(PixelOptions, total=False):
    """The keyword options of `rarescene.predict`, which documents each of them."""

    stride: int | None  # pixels a side of a cell; by default the model's
    aoi: TableLike | None  # polygons; cells outside them are left empty
    zones: TableLike | None  # polygons, each of which gets its classes' shares
    layer: str | None  # of the zones, or the sheet or layer of a table of features
    min_area: float | None  # hectares; smaller patches take the class of a neighbour
    dissolve: bool  # a polygon per patch, not per cell
    coverage: float | None  # the share of each class's chips whose set is to hold that class
    id_field: str | None  # in a table of series, the column that says which sample a row is of
    year: int | None  # in which the season to map starts
    no_adapt: bool  # do not adapt a series of another year to the model
    scheduler: str | None  # the address of Dask's scheduler, or "local"


def check_options(options: PredictOptions, of_table: bool = False) -> None:
    """Refuse values that are out of range, and options that do not go together. `of_table` says
    that the input is a table of features."""
    _check_values(options)
    for (first, second), reason in _INCOMPATIBLE.items():
        if len(flags_in_use(options, (first, second))) == 2:
            raise InputError(
                f"--{first} and --{second} do not go together: {reason}. Use one at a time."
            )
    if flags_in_use(options, ["layer", "zones"]) == ["--layer"] and not of_table:
        raise InputError(
            "--layer names a layer of the file of --zones, or of a table of features. Give one of "
            "those, or leave it out."
        )


def _check_values(options: PredictOptions) -> None:
    for key, value in options.items():
        if isinstance(value, Sized) and not len(value):  # as a shell gives for an unset variable
            (flag,) = flags_in_use(options, [key])
            raise InputError(f"{flag} is empty. Give a value, or leave it out.")
    if (stride := options.get("stride")) is not None and stride < 1:
        raise InputError(f"--stride is {stride}. Give a cell's side in pixels: 1 or more.")
    if (area := options.get("min_area")) is not None and not 0 < area < math.inf:
        raise InputError(f"--min-area is {area:g}. Give hectares above 0, such as 0.5.")
    if (level := options.get("coverage")) is not None and not 0 < level < 1:
        raise InputError(f"--coverage is {level:g}. Give a share between 0 and 1, such as 0.9.")
