"""The two ends of mapping scenes, on real imagery: one image, and a city.

`commands.py` times the other jobs. See docs/results.md. Whole processes are timed.
Run it on an idle machine.
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

from measuring import rarescene
from mosaics import CITY, tile_mosaic


def one_image(data: Path, work: Path) -> None:
    for folder, table in [("eurosat", "train-ir100-a.csv"), ("ucmerced", "train-ir10.csv")]:
        rarescene("train", data / folder / table, "-o", work / "model", "--overwrite")
        images = sorted((data / folder / "images").rglob("*.jpg"))
        seconds = [
            rarescene("predict", work / "model", image, "-o", work / "1.csv", "--overwrite").seconds
            for image in images[:: len(images) // 10]
        ]
        print(
            f"One image of {folder}: median {statistics.median(seconds):.2f} s, "
            f"slowest of {len(seconds)} {max(seconds):.2f} s"
        )


def city(data: Path, work: Path) -> None:
    folder, model = data / "ucmerced", work / "city-model"
    rarescene("train", folder / "train-ir10.csv", "--recipe", "fast", "-o", model)
    metrics = json.loads(rarescene("evaluate", model, folder / "test-50.csv", "--json").output)
    print(f"fast from train-ir10.csv: balanced accuracy {metrics['balanced_accuracy']:.1%}")
    usages = []
    for width, height in [CITY, (5 * CITY[0], 2 * CITY[1])]:
        mosaic = tile_mosaic(data, work / "mosaic", width, height)
        usages.append(rarescene("predict", model, mosaic, "-o", work / "city.tif", "--overwrite"))
        first, last = usages[0], usages[-1]
        print(
            f"{width:,} × {height:,} pixels: {last}; {last.seconds / first.seconds:.1f} times the "
            f"time and {last.gigabytes / first.gigabytes:.2f} times the memory"
        )


PARTS = {part.__name__: part for part in (one_image, city)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.only:
            PARTS[name](arguments.data, Path(scratch))
