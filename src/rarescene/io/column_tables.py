"""A table as named NumPy columns, whatever format it came from."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class ColumnTable:
    """A table's columns, each in the type that it is stored in."""

    source: str  # for messages
    # Numbers, booleans, datetime64, or objects such as text, where None and "" are empty. Whole
    # numbers and booleans with nulls are masked arrays. A look-up may unpack the column anew.
    columns: Mapping[str, np.ndarray]
    row_name: Callable[[int], str]  # such as "row 12", by which a user finds a row in the table
    shapes: np.ndarray | None = None  # the geometry of a layer, with None where a row has none
    crs: str | None = None  # of the shapes
    categorical: frozenset[str] = frozenset()  # the columns that are declared to be categories
    # Of a CSV file or a workbook, as in `PackedTable`.
    as_written: Callable[[], Iterator[list[Any]]] | None = None
    delimiter: str | None = None
    joined: Callable[[str], str] | None = None
    layer: str | None = None  # of a vector file

    def __len__(self) -> int:
        return self._length

    @cached_property
    def _length(self) -> int:
        first = next(iter(self.columns.values()), self.shapes)
        return 0 if first is None else len(first)

    def cell_name(self, heading: str, index: int) -> str:
        """The name of a cell in a message."""
        return f"{self.source}, {self.row_name(index)}, column '{heading}'"


def numbered_name(noun: str, numbers: np.ndarray, index: int) -> str:
    """The name of a row by its number in the file, such as "row 12"."""
    return f"{noun} {numbers[index]}"
