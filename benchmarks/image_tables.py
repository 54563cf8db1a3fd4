"""Reading and writing tables of images that lie in a folder per class."""

import csv
from collections.abc import Iterable
from pathlib import Path


def paths_in(table: Path) -> list[Path]:
    """The images that a table lists."""
    with table.open(encoding="utf-8", newline="") as file:
        return [table.parent / row["path"] for row in csv.DictReader(file)]


def write_table(table: Path, images: Iterable[Path], labelled: bool = True) -> Path:
    """Write the column `path`, and if `labelled`, each image's folder as its `label`."""
    rows = [("path", "label"), *((image, image.parent.name) for image in images)]
    with table.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(row if labelled else row[:1] for row in rows)
    return table
