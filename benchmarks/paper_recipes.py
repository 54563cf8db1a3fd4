"""Trains a paper's recipe on EuroSAT with an empty cache, for its time and its accuracy.

With --shuffled, the labels are dealt out at random first. Both the figure that `train` reports and
that on the test table should then be at chance.
"""

import argparse
import csv
import json
import tempfile
from pathlib import Path

import numpy as np
from measuring import rarescene

QUICK = ["fusion-quick", "gm-smo-quick", "hfras-quick"]


def shuffled(table: Path, output: Path) -> Path:
    with table.open(encoding="utf-8", newline="") as file:
        paths, labels = zip(*list(csv.reader(file))[1:], strict=True)
    labels = np.random.default_rng(0).permutation(labels)
    rows = zip((table.resolve().parent / path for path in paths), labels, strict=True)
    with output.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("path", "label"), *rows])
    return output


def balanced_accuracy(metrics: str) -> str:
    found = json.loads(metrics)
    low, high = found["intervals"]["balanced_accuracy"]
    return f"{found['balanced_accuracy']:.1%} ({low:.1%} to {high:.1%})"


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
            reported = balanced_accuracy((model / "metrics.json").read_text())
            tested = rarescene("evaluate", model, folder / "test.csv", "--json").output
        print(f"{recipe}: {usage}; reported {reported}; tested {balanced_accuracy(tested)}")
