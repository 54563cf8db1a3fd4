"""Trains the papers' recipes at full size on as much of EuroSAT as a CPU allows, and tests them.

Each run is killed once and started again, so that it has to resume from a checkpoint. The models
and checkpoints stay in the output folder.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from image_tables import labels_of, paths_in, write_table
from measuring import with_interval

CLASSES = ["AnnualCrop", "Forest", "HerbaceousVegetation", "Highway", "Industrial", "Pasture"]
CLASSES += ["PermanentCrop", "Residential", "River", "SeaLake"]
# A DCGAN is trained for each class that is smaller than the largest, so `gm-smo` gets only one.
TRAINING = {
    "balanced-augment": "train-ir100-a.csv",
    "hfras": "train-ir100-a.csv",
    "gm-smo": dict.fromkeys(CLASSES, 100) | {"Residential": 20},
    "fusion": {"Highway": 12, "Residential": 8, "River": 4},
}
SECONDS_BEFORE_KILL = 900


def write_split(folder: Path, training: str | dict[str, int], output: Path) -> Counter[str]:
    """A table with a field `split`, so that `train` fits once. Returns the size of each part."""
    if isinstance(training, str):
        chosen = paths_in(folder / training)
    else:
        chosen = [
            folder / f"images/{name}/{name}_{number + 1}.jpg"
            for name, count in training.items()
            for number in range(count)
        ]
    classes = {path.parent for path in chosen}
    tested = [path for path in paths_in(folder / "test.csv") if path.parent in classes]
    images, split = chosen + tested, ["train"] * len(chosen) + ["test"] * len(tested)
    write_table(output, images, label=labels_of(images), split=split)
    return Counter(split)


def train(table: Path, recipe: str, settings: list[str], folder: Path) -> None:
    command = [sys.executable, "-m", "rarescene", "train", table, "--recipe", recipe]
    command += ["-o", folder / "model", *(f"--set={each}" for each in settings)]
    environment = os.environ | {"RARESCENE_CACHE": str(folder / "cache")}
    with suppress(subprocess.TimeoutExpired):
        subprocess.run(command, env=environment, check=True, timeout=SECONDS_BEFORE_KILL)
        return
    subprocess.run(command, env=environment, check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("recipe", choices=TRAINING)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--set", action="append", default=[], help="as for `rarescene train`")
    arguments = parser.parse_args()
    arguments.output.mkdir(exist_ok=True)
    labels = arguments.output / "labels.csv"
    sizes = write_split(arguments.data.resolve() / "eurosat", TRAINING[arguments.recipe], labels)
    start = time.perf_counter()
    train(labels, arguments.recipe, arguments.set, arguments.output)
    minutes = (time.perf_counter() - start) / 60
    metrics = json.loads((arguments.output / "model" / "metrics.json").read_text())
    recalls = {name: round(each["recall"], 3) for name, each in metrics["classes"].items()}
    print(f"{dict(sizes)}: {minutes:.0f} min; {with_interval(metrics)}; recalls {recalls}")
