"""The default recipes on real data, timed with whatever the cache holds. See docs/results.md."""

import argparse
import csv
import json
import tempfile
from pathlib import Path

import numpy as np
import rasterio
from image_tables import labels_of, paths_in, write_table
from measuring import rarescene, with_interval
from sklearn.metrics import accuracy_score, balanced_accuracy_score, roc_auc_score


def scenes(train: Path, test: Path, model: Path, recipe: str) -> None:
    usage = rarescene("train", train, "--recipe", recipe, "-o", model, "--overwrite")
    metrics = json.loads(rarescene("evaluate", model, test, "--json").output)
    worst = min(found["recall"] for found in metrics["classes"].values())
    own = json.loads((model / "metrics.json").read_text())["balanced_accuracy"]
    print(
        f"{train.name}, {recipe}: balanced {with_interval(metrics)}, worst class {worst:.1%}, "
        f"reported by train {own:.1%}; train {usage}"
    )


def eurosat(options: argparse.Namespace, work: Path) -> None:
    folder = options.data / "eurosat"
    tables = [folder / f"train-ir100-{draw}.csv" for draw in "abc"]
    for recipe in options.recipes:
        for table in tables:
            scenes(table, folder / "test.csv", work / "model", recipe)


def ucmerced(options: argparse.Namespace, work: Path) -> None:
    folder = options.data / "ucmerced"
    for recipe in options.recipes:
        for name in ("train-50.csv", "train-ir10.csv"):
            scenes(folder / name, folder / "test-50.csv", work / "model", recipe)


def five_folds(options: argparse.Namespace, work: Path) -> None:
    """All of UC Merced, as `train` itself measures it."""
    for recipe in options.recipes:
        model = work / f"five-folds-{recipe}"
        usage = rarescene(
            "train", options.data / "ucmerced/images", "--recipe", recipe, "-o", model
        )
        metrics = json.loads((model / "metrics.json").read_text())
        matrix = np.array(metrics["confusion_matrix"])
        print(
            f"UC Merced in five folds, {recipe}: {with_interval(metrics, 'overall_accuracy')}, "
            f"{matrix.sum() - matrix.trace()} of {matrix.sum()} wrong; train {usage}"
        )


def north_carolina(options: argparse.Namespace, work: Path) -> None:
    folder = options.data / "north-carolina"
    raster, points = folder / "landsat_multiband.tif", folder / "landsat96_points.shp"
    with rasterio.open(folder / "strata.tif") as file:
        truth = file.read(1, masked=True)
    seeds = {"pixel-forest": "0", "auto": "01234", "best": "012"}
    recipes = [name for name in seeds if name in ("pixel-forest", *options.recipes)]
    for recipe, seed in ((name, seed) for name in recipes for seed in seeds[name]):
        settings = ["--class-field", "id", "--recipe", recipe, "--seed", seed, "--overwrite"]
        usage = rarescene("train", raster, "--labels", points, *settings, "-o", work / "model")
        rarescene("predict", work / "model", raster, "-o", work / "map.tif", "--overwrite")
        with rasterio.open(work / "map.tif") as file:
            mapped = file.read(1, masked=True)
        both = ~(truth.mask | mapped.mask)
        pair = truth.data[both].astype(int), mapped.data[both]
        print(
            f"North Carolina, {recipe}, seed {seed}: overall {accuracy_score(*pair):.1%}, "
            f"balanced {balanced_accuracy_score(*pair):.1%}; train {usage}"
        )


def rasters(options: argparse.Namespace, work: Path) -> None:
    jobs = [
        ("zion", "landsat_b*.tif", "nlcd.tif"),
        ("indian-pines", "cube.tif", "labels.tif"),
        ("north-carolina", "landsat_multiband.tif", "landsat96_polygons.shp"),
    ]
    for name, pattern, labels in jobs:
        files, model = sorted((options.data / name).glob(pattern)), work / name
        data = [*files, "--labels", options.data / name / labels]
        training = rarescene("train", *data, "-o", model)
        mapping = rarescene("predict", model, *files, "-o", work / f"{name}.tif")
        forest = work / f"{name}-forest"
        rarescene("train", *data, "--recipe", "pixel-forest", "-o", forest)
        ours, theirs = (json.loads((each / "metrics.json").read_text()) for each in (model, forest))
        print(
            f"{name}: balanced {ours['balanced_accuracy']:.1%}, forest on pixels "
            f"{theirs['balanced_accuracy']:.1%}, {len(ours['unmeasured'])} of "
            f"{len(ours['classes'])} classes unmeasured; train {training}; map {mapping}"
        )


def suspects(options: argparse.Namespace, work: Path) -> None:
    images = paths_in(options.data / "eurosat" / "train-ir9.csv")
    labels, rng = labels_of(images), np.random.default_rng(0)
    classes = sorted(set(labels))
    flipped = rng.choice(len(images), round(0.05 * len(images)), replace=False)
    for at in flipped:
        labels[at] = rng.choice([name for name in classes if name != labels[at]])
    write_table(work / "flipped.csv", images, label=labels)
    rarescene("train", work / "flipped.csv", "-o", work / "flipped")
    ranked = _rows(work / "flipped-training-record" / "suspects.csv")[: round(0.07 * len(images))]
    top = {Path(row["path"]).name for row in ranked}
    found = np.mean([images[at].name in top for at in flipped])
    print(f"Suspects: {found:.1%} of {len(flipped)} flipped labels are in the top 7%")


def novelty(options: argparse.Namespace, work: Path) -> None:
    model, scores = work / "familiar", []
    rarescene("train", options.data / "eurosat" / "train-ir100-a.csv", "-o", model)
    for table in ("eurosat/test.csv", "ucmerced/test-50.csv"):
        rarescene("predict", model, options.data / table, "-o", work / "out.csv", "--overwrite")
        scores.append(np.array([float(row["novelty"]) for row in _rows(work / "out.csv")]))
    area = roc_auc_score(np.repeat([0, 1], [*map(len, scores)]), np.concatenate(scores))
    shares = " and ".join(f"{np.mean(each > 1):.1%}" for each in scores)
    print(f"Novelty: area under the ROC curve {area:.3f}; above 1: {shares}")


def _rows(table: Path) -> list[dict[str, str]]:
    with table.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


PARTS = {
    part.__name__: part
    for part in (eurosat, ucmerced, five_folds, north_carolina, rasters, suspects, novelty)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--recipes", nargs="+", default=["auto", "fast"])
    parser.add_argument("--keep", type=Path, help="a folder to leave the models and maps in")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part in arguments.only:
            PARTS[part](arguments, arguments.keep or Path(scratch))
