"""Columns that are made when they are looked up, so that a large table takes little memory."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

Column = TypeVar("Column")

BETWEEN_CELLS = "\0"  # which cleaning has removed from every cell
_CELLS_IN_A_BLOCK = 20_000


class LazyColumns(Mapping[str, Column]):
    """Columns by heading. Each is made anew by its function whenever it is looked up."""

    def __init__(self, makers: Mapping[str, Callable[[], Column]]) -> None:
        self._makers = makers

    def __getitem__(self, heading: str) -> Column:
        return self._makers[heading]()

    def __contains__(self, heading: object) -> bool:
        return heading in self._makers

    def __iter__(self) -> Iterator[str]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)


class PackedCells:
    """Rows of text, kept as one string for each column of a block of rows. A string for each cell
    would take ten times the memory."""

    def __init__(self, width: int) -> None:
        self._blocks: list[list[str]] = [[] for _ in range(width)]
        self._waiting: list[Sequence[str]] = []

    def append(self, cells: list[str]) -> None:
        """Add a row. A short one is filled up with blanks, and a long one is cut."""
        width = len(self._blocks)
        self._waiting.append(cells if len(cells) == width else (cells + [""] * width)[:width])
        if len(self._waiting) * width >= _CELLS_IN_A_BLOCK:
            self._pack()

    def column(self, index: int) -> list[str]:
        """The cells of one column."""
        return self.joined(index).split(BETWEEN_CELLS)

    def joined(self, index: int) -> str:
        """The cells of one column as one string."""
        self._pack()
        return BETWEEN_CELLS.join(self._blocks[index])

    def _pack(self) -> None:
        for blocks, cells in zip(self._blocks, zip(*self._waiting, strict=True), strict=False):
            blocks.append(BETWEEN_CELLS.join(cells))
        self._waiting = []
