"""Training and mapping on a GPU, timed beside the CPU and checked against it.

Whole processes are timed. The model that the GPU trained maps a raster of EuroSAT chips on both.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import rasterio
from measuring import rarescene
from mosaics import chip_raster

MOST_CHANGED = 0.005  # of the cells: close calls may fall the other way in half precision


def train(recipe: str, folder: Path, model: Path) -> str:
    table = folder / "train-ir100-a.csv"
    usage = rarescene("train", table, "--recipe", recipe, "-o", model, cold=True)
    metrics = json.loads(rarescene("evaluate", model, folder / "test.csv", "--json").output)
    return f"trains in {usage}; balanced accuracy {metrics['balanced_accuracy']:.1%}"


def compare_maps(model: Path, raster: Path, cells: int, devices: list[str]) -> float:
    """Returns the share of the cells that change class."""
    maps = []
    for device in devices:
        os.environ["RARESCENE_DEVICE"] = device
        output = raster.with_name(f"{device}.tif")
        usage = rarescene("predict", model, raster, "-o", output, "--overwrite")
        print(f"  {device} maps {cells:,} cells in {usage}: {cells / usage.seconds:,.0f} a second")
        maps.append([_read(output), _read(output.with_suffix(".confidence.tif"))])
    (classes, confidence), (expected, expected_confidence) = maps
    same = classes == expected
    difference = np.abs(confidence - expected_confidence)[same]
    print(
        f"  {1 - same.mean():.3%} change class. In 99% of the rest, confidence changes by "
        f"{np.percentile(difference, 99):.4f} or less, and at most by {difference.max():.4f}"
    )
    return 1 - same.mean()


def main(options: argparse.Namespace, work: Path) -> None:
    devices, raster, changed = [options.device, "cpu"], work / "chips.tif", []
    cells = chip_raster(options.data, raster, options.cells)
    for recipe in options.recipes:
        print(recipe)
        for device in devices:
            os.environ["RARESCENE_DEVICE"] = device
            model = work / f"{recipe}-{device}"
            print(f"  {device} {train(recipe, options.data / 'eurosat', model)}")
        changed.append(compare_maps(work / f"{recipe}-{options.device}", raster, cells, devices))
    if max(changed) > MOST_CHANGED:
        sys.exit(f"More than {MOST_CHANGED:.1%} of the cells change class.")


def _read(path: Path) -> np.ndarray:
    with rasterio.open(path) as file:
        return file.read(1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--device", choices=["cuda", "mps"], default="cuda")
    parser.add_argument("--recipes", nargs="+", default=["auto", "fast"])
    parser.add_argument("--cells", type=int, default=50_000)
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args(), Path(scratch))
