"""A recipe without and with unlabelled images, on EuroSAT's long tails and on five labels a class.

Settings are chosen with `--scored dev.csv`. No pool holds an image that is labelled or scored.
"""

import argparse
import logging
import math
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from image_tables import labels_of, paths_in, write_table

import rarescene

LAST_TRAINING_IMAGE = 500
COMMON_CLASSES = 6
FEW_LABELS, DRAWS = 5, 5
POOLS = {
    "ir9": "the images of train-ir9.csv, from 638 down to 68 a class",
    "all": "images 1 to 500 of each class",
    "tail": "images from 501 on, in the class mix of the labels",
    "common": "images 1 to 500, without the four classes that have the fewest labels",
}


def training_images(folder: Path) -> list[Path]:
    images = sorted(folder.glob("images/*/*.jpg"))
    return [path for path in images if int(path.stem.split("_")[1]) <= LAST_TRAINING_IMAGE]


def label_sets(folder: Path, kind: str) -> list[list[Path]]:
    """The labelled images of each draw."""
    if kind == "ir100":
        return [paths_in(table) for table in sorted(folder.glob("train-ir100-*.csv"))]
    images, draws = training_images(folder), []
    for seed in range(DRAWS):
        shuffled = [images[at] for at in np.random.default_rng(seed).permutation(len(images))]
        classes = dict.fromkeys(path.parent for path in shuffled)
        by_class = [[path for path in shuffled if path.parent == each] for each in classes]
        draws.append([path for own in by_class for path in own[:FEW_LABELS]])
    return draws


def pool_for(folder: Path, labelled: list[Path], kind: str) -> list[Path]:
    counts = Counter(path.parent for path in labelled)
    if kind == "ir9":
        return paths_in(folder / "train-ir9.csv")
    if kind == "tail":
        spare, pool = paths_in(folder / "dev.csv"), []
        for each, count in counts.items():
            own = [path for path in spare if path.parent == each]
            pool += own[: math.ceil(count / max(counts.values()) * len(own))]
        return pool
    kept = dict(counts.most_common(COMMON_CLASSES if kind == "common" else None))
    return [path for path in training_images(folder) if path.parent in kept]


def measure(labelled: list[Path], pool: list[Path], scored: Path, recipe: str) -> tuple[float, ...]:
    """The balanced accuracy on the table `scored`, and the seconds that `train` took."""
    with tempfile.TemporaryDirectory() as scratch:
        table = write_table(Path(scratch, "labels.csv"), labelled, label=labels_of(labelled))
        unlabelled = write_table(Path(scratch, "pool.csv"), pool) if pool else None
        start = time.perf_counter()
        model = rarescene.train(table, unlabelled=unlabelled, recipe=recipe)
        seconds = time.perf_counter() - start
    return 100 * rarescene.evaluate(model, scored).balanced_accuracy, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--labels", choices=["ir100", "five"], default="ir100")
    parser.add_argument(
        "--pools",
        nargs="+",
        choices=["none", *POOLS],
        default=["none", *POOLS],
        help="; ".join(f"{name}: {meaning}" for name, meaning in POOLS.items()),
    )
    parser.add_argument("--scored", choices=["test.csv", "dev.csv"], default="test.csv")
    parser.add_argument("--recipe", default="auto")
    arguments = parser.parse_args()
    logging.getLogger("rarescene").setLevel(logging.ERROR)
    folder = arguments.data.resolve() / "eurosat"
    scored = folder / arguments.scored
    for kind in arguments.pools:
        results, sizes = [], []
        for labelled in label_sets(folder, arguments.labels):
            offered = [] if kind == "none" else pool_for(folder, labelled, kind)
            pool = sorted(set(offered) - {*labelled, *paths_in(scored)})
            results.append(measure(labelled, pool, scored, arguments.recipe))
            sizes.append(len(pool))
        accuracies, seconds = np.transpose(results)
        print(
            f"{kind}, {min(sizes):,} to {max(sizes):,} images: {accuracies.mean():.1f} "
            f"({', '.join(f'{each:.1f}' for each in accuracies)}), {seconds.mean():.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()
