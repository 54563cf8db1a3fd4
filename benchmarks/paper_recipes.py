"""Trains a paper's recipe on EuroSAT with an empty cache, for its time and its accuracy.

With --shuffled, the labels are dealt out at random first. Both the figure that `train` reports and
that on the test table should then be at chance.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from image_tables import labels_of, paths_in, write_table
from measuring import rarescene, with_interval

QUICK = ["fusion-quick", "gm-smo-quick", "hfras-quick"]


def shuffled(table: Path, output: Path) -> Path:
    images = paths_in(table)
    labels = np.random.default_rng(0).permutation(labels_of(images))
    return write_table(output, images, label=labels)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--recipes", nargs="+", default=QUICK)
    parser.add_argument("--shuffled", action="store_true")
    arguments = parser.parse_args()
    folder = arguments.data / "eurosat"
    for recipe in arguments.recipes:
        with tempfile.TemporaryDirectory() as scratch:
            table, model = folder / "train-tiny.csv", Path(scratch, "model")
            if arguments.shuffled:
                table = shuffled(table, Path(scratch, "shuffled.csv"))
            usage = rarescene("train", table, "--recipe", recipe, "-o", model, cold=True)
            reported = json.loads((model / "metrics.json").read_text())
            tested = json.loads(rarescene("evaluate", model, folder / "test.csv", "--json").output)
        print(
            f"{recipe}: {usage}; reported {with_interval(reported)}; tested {with_interval(tested)}"
        )
