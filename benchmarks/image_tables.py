"""Reading and writing tables of images that lie in a folder per class."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path


def paths_in(table: Path) -> list[Path]:
    """The images that a table lists."""
    with table.open(encoding="utf-8", newline="") as file:
        return [table.parent / row["path"] for row in csv.DictReader(file)]


def labels_of(images: Iterable[Path]) -> list[str]:
    return [image.parent.name for image in images]


def write_table(table: Path, images: Sequence[Path], **columns: Iterable[str]) -> Path:
    """Write the column `path`, and then the given ones."""
    rows = zip((image.resolve() for image in images), *columns.values(), strict=True)
    with table.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("path", *columns), *rows])
    return table
