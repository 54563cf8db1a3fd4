"""`auto` without and with unlabelled chips, on EuroSAT's three long tails."""

import argparse
import csv
import math
import tempfile
from collections import Counter
from pathlib import Path

import rarescene

LAST_TRAINING_IMAGE = 500
COMMON_CLASSES = 6


def paths_in(table: Path) -> list[Path]:
    with table.open(encoding="utf-8") as file:
        return [table.parent / row["path"] for row in csv.DictReader(file)]


def pool_for(table: Path, kind: str) -> list[Path]:
    """`rest`: images 1 to 500 of each class that the table lacks. `tail`: those of dev.csv, in the
    table's own class mix. `common`: those of dev.csv, without the table's four rarest classes."""
    labelled = paths_in(table)
    if kind == "rest":
        images = set(table.parent.glob("images/*/*.jpg")) - set(labelled)
        return [path for path in images if int(path.stem.split("_")[1]) <= LAST_TRAINING_IMAGE]
    counts, pool = Counter(path.parent for path in labelled), []
    spare = paths_in(table.parent / "dev.csv")
    for folder, count in counts.most_common(None if kind == "tail" else COMMON_CLASSES):
        own = [path for path in spare if path.parent == folder]
        share = count / max(counts.values()) if kind == "tail" else 1
        pool += own[: math.ceil(share * len(own))]
    return pool


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--pool", choices=["rest", "tail", "common"], default="rest")
    arguments = parser.parse_args()
    folder = arguments.data.resolve() / "eurosat"
    for table in sorted(folder.glob("train-ir100-*.csv")):
        paths = pool_for(table, arguments.pool)
        with tempfile.TemporaryDirectory() as scratch:
            pool = Path(scratch, "pool.csv")
            with pool.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows([["path"], *([path] for path in paths)])
            comparison = rarescene.compare(
                table, unlabelled=pool, test=folder / "test.csv", control="auto"
            )
        title = f"{table.name}, with {len(paths):,} unlabelled images on offer"
        print("\n".join([title, *comparison.lines(), ""]), flush=True)
