"""The values of keywords from NumPy, pandas and xarray, such as `features=frame.columns[:3]`."""

from typing import Any

import numpy as np

from rarescene.errors import InputError
from rarescene.io.memory.frames import heading_text

_ONE_COLUMN = {"class_field", "id_field"}
_COLUMNS = {"features", "categorical"}


def plain_value(keyword: str, value: Any) -> Any:
    """A keyword's value in Python's own types, with a frame's columns by their headings as text."""
    if hasattr(value, "to_numpy") or isinstance(value, np.ndarray | np.generic):
        value = np.asarray(value).tolist()
    if keyword in _ONE_COLUMN and value is not None:
        if not isinstance(value, str | int | tuple):
            raise InputError(
                f"{keyword} takes the name of one column, and not its values or a list. Put the "
                f'values in the table, as frame.assign(name=values), and give {keyword}="name".'
            )
        return heading_text(value)
    if keyword in _COLUMNS and isinstance(value, int):
        return [value]
    if keyword in _COLUMNS and isinstance(value, list | tuple):
        return [heading_text(each) if isinstance(each, tuple) else each for each in value]
    return value
