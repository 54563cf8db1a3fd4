"""A model on the GPU, checked against the CPU and timed.

    python benchmarks/gpu.py DATA MODEL [DEVICE]

MODEL is one for 64-pixel RGB chips, as from EuroSAT. DEVICE is cuda unless it is given.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import rasterio
from measuring import rarescene
from mosaics import chip_raster

CELLS = 50_000
MOST_CHANGED = 0.005  # of the cells: close calls may fall the other way in half precision


def main(data: Path, model: Path, device: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        cells = chip_raster(data, folder / "chips.tif", CELLS)
        maps = {}
        for name in (device, "cpu"):
            os.environ["RARESCENE_DEVICE"] = name
            output = folder / f"{name}.tif"
            usage = rarescene("predict", model, folder / "chips.tif", "-o", output, "--overwrite")
            print(f"{name}: {cells / usage.seconds:,.0f} cells/s, {usage}")
            maps[name] = _read(output), _read(output.with_suffix(".confidence.tif"))
    (classes, confidence), (expected, expected_confidence) = maps[device], maps["cpu"]
    same = classes == expected
    difference = np.abs(confidence - expected_confidence)[same].max()
    print(f"{1 - same.mean():.3%} of cells change class, and confidence by up to {difference:.4f}")
    if 1 - same.mean() > MOST_CHANGED:
        sys.exit(f"That is more than {MOST_CHANGED:.1%}.")


def _read(path: Path) -> np.ndarray:
    with rasterio.open(path) as file:
        return file.read(1)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3] if sys.argv[3:] else "cuda")
