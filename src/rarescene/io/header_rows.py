"""Finding the header among the top rows of a table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from rarescene.errors import InputError
from rarescene.io.headings import KNOWN, plain
from rarescene.io.number_cells import is_word

_ROWS_SEARCHED = 50

Row = tuple[int, list[str]]  # the number that an editor shows for the row, and its cells
Score = tuple[int, ...]  # the higher, the more like a header


@dataclass(frozen=True)
class Layout:
    """How to recognise a table's header."""

    key: Sequence[str]  # headings, of which the header has at least one
    description: str  # of the columns needed, for the error if there is no header
    # The header may lack the key headings, which then only choose among a workbook's sheets.
    any_headings: bool = False

    def not_found(self, path: object) -> InputError:
        """The error for a table without such a header."""
        return InputError(
            f"{path} has no header row with {self.description}. Rename the columns, or add a "
            "header with commas, semicolons or tabs between its cells."
        )

    def accepts(self, headings: list[str]) -> bool:
        """Whether these can be the headings of such a table."""
        return bool(headings if self.any_headings else known_headings(headings, self))


def find_header(rows: Iterable[Row], layout: Layout) -> tuple[Row, Score]:
    """The row near the top that is most like a header, and its score. It has no cells if no row is
    like one."""
    top = list(islice((row for row in rows if any(row[1])), _ROWS_SEARCHED))
    if layout.any_headings and (found := _by_shape(top))[0][1]:  # or it has a single column
        return found
    likely = [row for row in top if known_headings(row[1], layout)]
    best: Row = max(
        likely,
        key=lambda row: (known_headings(row[1], layout), sum(map(bool, row[1]))),
        default=(0, []),
    )
    return best, (known_headings(best[1], layout),)


def known_headings(cells: list[str], layout: Layout) -> int:
    """The number of known headings in a row, or 0 if it has none of the key headings.

    One key heading is not enough to find the header, since a title may hold that word too.
    """
    headings = {plain(cell) for cell in cells}
    return len(headings & {*KNOWN, *layout.key}) if headings.intersection(layout.key) else 0


def _by_shape(top: list[Row]) -> tuple[Row, Score]:
    """Of the rows that have more cells than all above them, the first with the most words.

    Titles and notes above a header are narrower than it, and the rows below it are no wider. The
    score also counts the rows below that are as long, which the wrong delimiter seldom gives.
    """
    best, most, widest = 0, 0, 0
    for at, (_, cells) in enumerate(top):
        unnamed_index = int(not cells[0])  # as R and pandas write it
        width = sum(map(bool, cells)) + unnamed_index
        words = len(set(filter(is_word, cells))) + unnamed_index
        if width > max(widest, 1) and words > most and any(map(is_word, cells)):
            best, most = at, words
        widest = max(widest, width)
    if not most:
        return (0, []), (0,)
    alike = sum(len(cells) == len(top[best][1]) for _, cells in top[best:])
    return top[best], (alike * most,)
