"""How often EuroSAT's prediction sets hold the true class, class by class. See docs/results.md.

A class's floor is the k-th lowest of its n held-out scores. So the number of its test images that
are covered has a beta-binomial distribution, whose central 95% is the sampling error shown.
"""

import argparse
import csv
import tempfile
from pathlib import Path

import numpy as np
from scipy.stats import betabinom

import rarescene

TABLES = ["train-ir100-a.csv", "train-ir100-b.csv", "train-ir100-c.csv", "train-ir9.csv"]
PREDICTED_LEVEL = 0.9
LEVELS = (0.8, PREDICTED_LEVEL, 0.95)


def rows_of(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def sets_by_level(model: rarescene.Model, test: Path, work: Path) -> dict[float, np.ndarray]:
    """One level as `predict` lists it, and the others from the probabilities in its table."""
    table, names = work / "sets.csv", model.classes.names
    rarescene.predict(model, test, output=table, coverage=PREDICTED_LEVEL, overwrite=True)
    rows = rows_of(table)
    probabilities = np.array([[float(row[f"p_{name}"]) for name in names] for row in rows])
    sets = {level: model.coverage.possible(probabilities, level) for level in LEVELS}
    listed = [[name in row["possible"].split("; ") for name in names] for row in rows]
    return sets | {PREDICTED_LEVEL: np.array(listed)}


def report(model: rarescene.Model, possible: np.ndarray, truth: np.ndarray, level: float) -> None:
    sizes = possible.sum(axis=1)
    print(f"  level {level}: {sizes.mean():.2f} classes a set, {(sizes == 0).mean():.1%} empty")
    for index, name in enumerate(model.classes.names):
        covered, held = possible[truth == name, index], len(model.coverage.scores[index])
        if model.coverage.too_small(level)[index]:
            verdict = "always kept" if possible[:, index].all() else "NOT ALWAYS KEPT"
        else:
            rank = int(round((held + 1) * (1 - level), 9))
            low, high = betabinom.interval(0.95, len(covered), held + 1 - rank, rank)
            side = "BELOW" if covered.sum() < low else "above" if covered.sum() > high else "within"
            verdict = f"{side} {low / len(covered):.1%} to {high / len(covered):.1%}"
        print(f"    {name:21}{held:4} held out, covered {covered.mean():6.1%}, {verdict}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds eurosat/")
    parser.add_argument("--recipe", default="auto")
    parser.add_argument("--tables", nargs="+", default=TABLES)
    options = parser.parse_args()
    folder = options.data / "eurosat"
    truth = np.array([row["label"] for row in rows_of(folder / "test.csv")])
    for table in options.tables:
        with tempfile.TemporaryDirectory() as work:
            output = Path(work) / "model"
            model = rarescene.train(folder / table, recipe=options.recipe, output=output)
            print(table)
            for level, possible in sets_by_level(model, folder / "test.csv", Path(work)).items():
                report(model, possible, truth, level)


if __name__ == "__main__":
    main()
