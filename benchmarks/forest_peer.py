"""The peer for coarse imagery: scikit-learn's 100-tree random forest on single pixels.

Prints JSON. The rasters are one file of several bands, or a file for each band.
"""

import argparse
import json
import pickle
import time
from contextlib import ExitStack
from itertools import product
from pathlib import Path

import numpy as np
import rasterio
from rasterio.windows import Window
from sklearn.ensemble import RandomForestClassifier

TREES, BLOCK, NODATA = 100, 512, 255


def read_bands(files: list, window: Window | None = None) -> np.ma.MaskedArray:
    """(bands, rows, columns)."""
    return np.ma.concatenate([file.read(window=window, masked=True) for file in files])


def train(options: argparse.Namespace, files: list) -> dict:
    """On the pixels that `rarescene train` takes."""
    from rarescene.datasets.load import load_dataset  # here, so that `predict` does not pay for it

    samples = load_dataset(options.rasters, {"labels": options.labels}, 0, None, None).samples
    rows, columns = np.transpose([chip.source.pixels[chip.index] for chip in samples.chips])
    pixels = read_bands(files).data[:, rows, columns].T
    forest = RandomForestClassifier(TREES, n_jobs=-1, random_state=0).fit(pixels, samples.labels)
    options.model.write_bytes(pickle.dumps((forest, list(samples.classes.names))))
    return {"samples": len(pixels)}


def predict(options: argparse.Namespace, files: list) -> dict:
    forest, names = pickle.loads(options.model.read_bytes())
    (height, width), seconds, count = files[0].shape, 0.0, 0
    layout = {"crs": files[0].crs, "transform": files[0].transform, "tiled": True}
    layout |= {"dtype": "uint8", "nodata": NODATA, "compress": "deflate"}
    with rasterio.open(options.output, "w", "GTiff", width, height, 1, **layout) as output:
        output.update_tags(classes=json.dumps(dict(enumerate(names))))
        for top, left in product(range(0, height, BLOCK), range(0, width, BLOCK)):
            window = Window(left, top, min(BLOCK, width - left), min(BLOCK, height - top))
            bands = read_bands(files, window)
            valid = ~np.ma.getmaskarray(bands).any(axis=0)
            classes = np.full(valid.shape, NODATA, np.uint8)
            if valid.any():
                pixels = np.ascontiguousarray(bands.data[:, valid].T, np.float32)
                start = time.perf_counter()
                classes[valid] = forest.predict(pixels)
                seconds += time.perf_counter() - start
                count += len(pixels)
            output.write(classes, 1, window=window)
    return {"predict_seconds": seconds, "valid_pixels": count}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for function, option in [(train, "--labels"), (predict, "--output")]:
        command = commands.add_parser(function.__name__)
        command.add_argument("model", type=Path)
        command.add_argument("rasters", type=Path, nargs="+")
        command.add_argument(option, type=Path, required=True)
        command.set_defaults(run=function)
    arguments = parser.parse_args()
    with ExitStack() as stack:
        opened = [stack.enter_context(rasterio.open(path)) for path in arguments.rasters]
        print(json.dumps(arguments.run(arguments, opened)))
