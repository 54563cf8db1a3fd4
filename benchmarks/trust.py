"""Whether what `train` reports holds on other data, over fresh long-tailed draws of EuroSAT.

See docs/results.md.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from image_tables import labels_of, write_table

import rarescene

LARGEST, RATIO, SPARE = 300, 60, 300  # so the rarest class has 5 labels
FIRST_SEED = 100  # the published tables take the seeds below


def draw(classes: list[list[Path]], seed: int, work: Path) -> tuple[bool, float]:
    """Some of each class's images are trained on. Of the rest, one test table has the same
    class mix, for calibration, and one is even, for balanced accuracy."""
    rng = np.random.default_rng(seed)
    ranks = rng.permutation(len(classes)) / (len(classes) - 1)
    parts = [], [], []
    for images, share in zip(classes, RATIO**-ranks, strict=True):
        shuffled = [images[at] for at in rng.permutation(len(images))]
        count = round(LARGEST * share)
        rest = shuffled[count:]
        cuts = shuffled[:count], rest[: round((len(images) - LARGEST) * share)], rest[-SPARE:]
        for part, cut in zip(parts, cuts, strict=True):
            part.extend(cut)
    train, same_mix, even = (
        write_table(work / f"{at}.csv", part, label=labels_of(part))
        for at, part in enumerate(parts)
    )

    model = rarescene.train(train, seed=seed)
    low, high = model.metrics["intervals"]["balanced_accuracy"]
    found = rarescene.evaluate(model, even).balanced_accuracy
    error = rarescene.evaluate(model, same_mix).ece
    print(
        f"Draw {seed}: reported {model.metrics['balanced_accuracy']:.1%} ({low:.1%} to "
        f"{high:.1%}), held out {found:.1%}; calibration error {error:.3f}"
    )
    return low <= found <= high, error


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--draws", type=int, default=20)
    arguments = parser.parse_args()
    folders = sorted((arguments.data.resolve() / "eurosat" / "images").iterdir())
    classes = [sorted(folder.iterdir()) for folder in folders]
    with tempfile.TemporaryDirectory() as scratch:
        seeds = range(FIRST_SEED, FIRST_SEED + arguments.draws)
        covered, errors = zip(*(draw(classes, seed, Path(scratch)) for seed in seeds), strict=True)
    print(
        f"The interval held {sum(covered)} times in {len(covered)}. Calibration error: "
        f"mean {np.mean(errors):.3f}, largest {max(errors):.3f}"
    )
