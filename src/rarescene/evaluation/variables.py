"""The variables of a table, or of a stack of covariates: their names and their values."""

import numpy as np

from rarescene.imagery import Band, Imagery
from rarescene.io.output_files.fields import distinct

Value = float | str | None  # an amount, the name of a category, or missing

_MOST_IN_NAME = 3


def variable_names(imagery: Imagery) -> list[str]:
    """A distinct name for each variable. A layer without a name is called by its number."""
    return distinct(band.name or f"layer {at}" for at, band in enumerate(imagery.bands, 1))


def joint_name(names: list[str]) -> str:
    """One name for several variables, such as "elevation + slope + 4 more"."""
    if len(names) > _MOST_IN_NAME:
        names = [*names[: _MOST_IN_NAME - 1], f"{len(names) - _MOST_IN_NAME + 1:,} more"]
    return " + ".join(names)


def names_by_code(band: Band) -> dict[int, str]:
    """The name of each of a variable's categories, by its code. A code may be its own name."""
    return {code: str(code) if name is None else name for code, name in band.categories or ()}


def user_value(band: Band, number: float) -> Value:
    """A variable's value as a user would write it: a category by its name, and an amount without
    its `shift` or the digits that single precision adds."""
    if not np.isfinite(number):
        return None
    if band.categories is not None:
        return names_by_code(band).get(int(number), str(int(number)))
    return float(str(np.float32(number))) - band.shift


def value_text(value: Value) -> str:
    """A value for people to read. An amount keeps four digits, or all before the point."""
    if value is None or isinstance(value, str):
        return "missing" if value is None else value
    return f"{value:z,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:z.4g}"
