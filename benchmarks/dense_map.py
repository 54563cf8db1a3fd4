"""Maps of the three Dubai scenes against a ResNet-18 U-Net. See docs/results.md.

Both learn from a scene's points alone and are scored against `truth.tif`. Whole processes are
timed, on the CPU and on all its cores. Run it on an idle machine.
"""

import argparse
import json
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from maps import confusion_matrix, quickest, repeat_raster
from measuring import Usage, rarescene, run

unet = partial(run, sys.executable, Path(__file__).with_name("unet_peer.py"))


def mean_iou(mapped: Path, scene: Path, who: str) -> float:
    """Also prints it, with each class's."""
    points = json.loads((scene / "points.geojson").read_text())["features"]
    codes = {point["properties"]["label"]: point["properties"]["code"] for point in points}
    counts = confusion_matrix(mapped, scene / "truth.tif", codes)
    right = counts.diagonal()
    iou = 100 * right / (counts.sum(axis=0)[:-1] + counts.sum(axis=1) - right)
    each = ", ".join(f"{name} {value:.0f}" for name, value in zip(codes, iou, strict=True))
    print(f"  {who}: mean IoU {iou.mean():.1f} ({each})")
    return iou.mean()


def compare_speed(trained: Path, raster: Path, work: Path, runs: int) -> list[Usage]:
    """Maps the raster with both models of the folder `trained`, to rarescene.tif and unet.tif."""
    model, weights = trained / "model", trained / "unet.pt"
    ours, theirs = quickest(
        runs,
        partial(rarescene, "predict", model, raster, "-o", work / "rarescene.tif", "--overwrite"),
        partial(unet, "predict", weights, raster, work / "unet.tif"),
    )
    network = json.loads(theirs.output)["network_seconds"]
    print(
        f"  rarescene maps in {ours.seconds:.1f} s, {ours.gigabytes:.2f} GB; the U-Net in "
        f"{theirs.seconds:.1f} s, {theirs.gigabytes:.2f} GB, its network alone in {network:.1f} s: "
        f"{theirs.seconds / ours.seconds:.2f} and {network / ours.seconds:.2f} times as long"
    )
    return [ours, theirs]


def measure(scene: Path, options: argparse.Namespace, work: Path) -> list[float]:
    """The mean IoU of rarescene and of the U-Net, and the seconds of their maps."""
    work.mkdir(parents=True, exist_ok=True)
    raster, points, model = scene / "scene.tif", scene / "points.geojson", work / "model"
    training = rarescene("train", raster, "--labels", points, "-o", model, "--overwrite", cold=True)
    print(f"{scene.name}\n  rarescene trains in {training}")
    if options.unet_maps:  # a network's speed does not depend on what it has learnt
        unet("train", raster, points, work / "unet.pt", "--steps=1")
    else:
        usage = unet("train", raster, points, work / "unet.pt")
        print(f"  The U-Net trains in {usage} on {json.loads(usage.output)['device']}")
    usages = compare_speed(work, raster, work, options.runs)
    theirs = options.unet_maps / f"{scene.name}.tif" if options.unet_maps else work / "unet.tif"
    ious = [mean_iou(work / "rarescene.tif", scene, "rarescene"), mean_iou(theirs, scene, "U-Net")]
    return ious + [usage.seconds for usage in usages]


def main(options: argparse.Namespace, work: Path) -> None:
    scenes = [options.data / "dubai" / f"scene-{number}" for number in options.scenes]
    rows = [measure(scene, options, work / scene.name) for scene in scenes]
    our_iou, their_iou, our_seconds, their_seconds = np.mean(rows, axis=0)
    print(
        f"Mean IoU {our_iou:.1f}, the U-Net's {their_iou:.1f}. The U-Net takes "
        f"{their_seconds / our_seconds:.2f} times as long"
    )
    if options.larger:
        name, raster = scenes[0].name, work / "larger.tif"
        pixels = repeat_raster(scenes[0] / "scene.tif", raster, options.larger)
        print(f"{name} repeated to {pixels / 1e6:.1f} megapixels")
        compare_speed(work / name, raster, work, runs=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--unet-maps",
        type=Path,
        help="a folder with the maps of trained U-Nets, as scene-1.tif and so on. Without it they "
        "are trained, which takes over half an hour each on two cores",
    )
    parser.add_argument("--scenes", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--runs", type=int, default=3, help="of each map; the quickest counts")
    parser.add_argument(
        "--larger", type=float, default=10, help="times the first scene's area; 0 leaves it out"
    )
    parser.add_argument("--keep", type=Path, help="a folder to leave the models and the maps in")
    arguments = parser.parse_args()
    os.environ["RARESCENE_DEVICE"] = "cpu"
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments, arguments.keep or Path(scratch))
