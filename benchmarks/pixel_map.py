"""Per-pixel maps of Landsat scenes against a 100-tree random forest. See docs/results.md.

Both learn from the same labelled pixels, and map the scene repeated to many megapixels. Whole
processes are timed, on the CPU and on all its cores. Run it on an idle machine.
"""

import argparse
import json
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import pyogrio
from maps import confusion_matrix, quickest, repeat_raster
from measuring import Usage, rarescene, run

SCENES = {  # the rasters and the labels
    "north-carolina": ("landsat_multiband.tif", "landsat96_points.shp"),
    "zion": ("landsat_b*.tif", "nlcd.tif"),
}

forest = partial(run, sys.executable, Path(__file__).with_name("forest_peer.py"))


def map_with_rarescene(rasters: list[Path], work: Path) -> Usage:
    output = work / "rarescene.tif"
    return rarescene("predict", work / "model", *rasters, "-o", output, "--overwrite")


def map_with_forest(rasters: list[Path], work: Path) -> Usage:
    return forest("predict", work / "forest.pickle", *rasters, "--output", work / "forest.tif")


def repeated(rasters: list[Path], folder: Path, megapixels: float) -> list[Path]:
    folder.mkdir(exist_ok=True)
    for path in rasters:
        repeat_raster(path, folder / path.name, pixels=megapixels * 1e6)
    return [folder / path.name for path in rasters]


def score(rasters: list[Path], points: Path, work: Path) -> None:
    """Against North Carolina's land-cover map, whose values are the points' `id`."""
    meta, _, _, columns = pyogrio.raw.read(points, read_geometry=False)
    fields = dict(zip(meta["fields"], columns, strict=True))
    codes = dict(zip(fields["label"], fields["id"], strict=True))
    for who, draw_map in [("rarescene", map_with_rarescene), ("forest", map_with_forest)]:
        draw_map(rasters, work)
        counts = confusion_matrix(work / f"{who}.tif", points.with_name("strata.tif"), codes)
        counts = counts[:, :-1]  # the land-cover map reaches beyond the imagery
        print(
            f"  {who} against strata.tif: overall {counts.trace() / counts.sum():.1%}, balanced "
            f"{(counts.diagonal() / counts.sum(axis=1)).mean():.1%}, on {counts.sum():,} pixels"
        )


def measure(name: str, options: argparse.Namespace, work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    folder, (pattern, label_file) = options.data / name, SCENES[name]
    rasters, labels, model = sorted(folder.glob(pattern)), folder / label_file, work / "model"
    usage = rarescene("train", *rasters, "--labels", labels, "-o", model, "--overwrite", cold=True)
    metrics = json.loads((model / "metrics.json").read_text())
    print(
        f"{name}\n  rarescene trains in {usage}; in spatial folds, overall "
        f"{metrics['overall_accuracy']:.1%}, balanced {metrics['balanced_accuracy']:.1%}"
    )
    forest("train", work / "forest.pickle", *rasters, "--labels", labels)
    if name == "north-carolina":
        score(rasters, labels, work)

    large = repeated(rasters, work / "repeated", options.megapixels)
    maps = (partial(draw_map, large, work) for draw_map in (map_with_rarescene, map_with_forest))
    ours, theirs = quickest(options.runs, *maps)
    found = json.loads(theirs.output)
    print(
        f"  {options.megapixels} megapixels, {found['valid_pixels'] / 1e6:.1f} of them valid: "
        f"rarescene {ours.seconds:.1f} s, {ours.gigabytes:.2f} GB; the forest "
        f"{theirs.seconds:.1f} s, {theirs.gigabytes:.2f} GB, its `predict` alone "
        f"{found['predict_seconds']:.1f} s: {theirs.seconds / ours.seconds:.2f} and "
        f"{found['predict_seconds'] / ours.seconds:.2f} times as long"
    )
    if options.larger:
        megapixels = options.larger * options.megapixels
        usage = map_with_rarescene(repeated(rasters, work / "repeated", megapixels), work)
        print(f"  {megapixels:g} megapixels: rarescene {usage}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=SCENES, default=SCENES)
    parser.add_argument("--megapixels", type=float, default=16.6)
    parser.add_argument("--runs", type=int, default=2, help="of each map; the quickest counts")
    parser.add_argument("--larger", type=float, help="also map so many times the area, for memory")
    parser.add_argument("--keep", type=Path, help="a folder to leave the models and the maps in")
    arguments = parser.parse_args()
    os.environ["RARESCENE_DEVICE"] = "cpu"
    with tempfile.TemporaryDirectory() as scratch:
        for scene in arguments.only:
            measure(scene, arguments, (arguments.keep or Path(scratch)) / scene)
