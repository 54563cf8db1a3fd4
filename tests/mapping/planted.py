"""A model made by hand, and rasters and photos whose classes are known."""

import csv
import warnings
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from PIL import Image

from rarescene.classes import Classes
from rarescene.io.output_files.drafts import Destination
from rarescene.mapping.rasters import cell_grid, predict_windows
from rarescene.model.decision import Calibration, Rule, Standardiser
from rarescene.model.heads import Dense
from rarescene.model.members import Average, Inputs, Member
from rarescene.model.model import Model
from rarescene.model.novelty import Novelty
from rarescene.model.spectral import Spectral
from rarescene.pipeline.predict import predict_to
from tests.synthetic import make_imagery

NAMES = ("urban", "forest", "water")
COLOURS = np.array([(200, 60, 60), (60, 200, 60), (60, 60, 200)], np.uint8)
UTM = "EPSG:32633"
NORTH_UP = Affine(10, 0, 500_000, 0, -10, 5_000_000)


def make_model(chip=8, window=None, names=NAMES, codes=(1, 2, 3), pixel_size=None):
    """The class is the band with the highest mean in the window. Novelty is the distance from
    those means to the nearest of COLOURS, over 120."""
    window = window or chip
    imagery = make_imagery(3, chip).model_copy(update={"pixel_size": pixel_size})
    width = 3 if window == 1 else 6
    means = np.eye(width)[:, :: width // 3]
    plain = Standardiser(centre=np.zeros(width), scale=np.where(means.any(axis=1), 1, 1e9))
    unchanged = Calibration(sharpness=1, offset=np.zeros(3))
    head = Dense(weights=(means / 50,), biases=(np.zeros(3),), mix=np.full(3, 1 / 3))
    return Model(
        classes=Classes(names=names, codes=codes),
        imagery=imagery,
        recipe={},
        seed=0,
        tuned={},
        mix=head.mix.tolist(),
        encoders=(Spectral(windows=(window,), band_groups=3, ratio_groups=1),),
        members=(
            Member(
                inputs=Inputs(encoders=(0,), standardiser=plain), head=head, calibration=unchanged
            ),
        ),
        combiner=Average(weights=np.ones(1), calibration=unchanged),
        rule=Rule(utility=np.eye(3)),
        novelty=Novelty(standardiser=plain, axes=means, examples=COLOURS, unit=120),
    )


def random_labels(rows, columns, seed=0):
    return np.random.default_rng(seed).integers(3, size=(rows, columns))


def paint(labels, side=1, noise=20):
    """(3, height, width) pixels, with a square of each label's colour."""
    flat = np.moveaxis(COLOURS[np.kron(labels, np.ones((side, side), int))], -1, 0)
    return (flat + np.random.default_rng(0).integers(-noise, noise + 1, flat.shape)).astype("uint8")


def write_raster(path, pixels, transform=NORTH_UP, crs=UTM, **profile):
    path.parent.mkdir(exist_ok=True)
    count, height, width = pixels.shape
    profile |= {"count": count, "height": height, "width": width, "dtype": pixels.dtype}
    with (
        warnings.catch_warnings(action="ignore"),
        rasterio.open(path, "w", "GTiff", crs=crs, transform=transform, **profile) as file,
    ):
        file.write(pixels)
    return path


def write_labels(path, labels, transform=NORTH_UP, crs=UTM):
    """A pixel for each label, and a missing one for −1."""
    labels = np.asarray(labels)
    return write_raster(path, paint(labels) * (labels >= 0), transform, crs, nodata=0)


def write_photo(path, label, position=None, side=8):
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    if position:
        east, north = position
        exif[0x8825] = {1: "N", 2: (north, 0.0, 0.0), 3: "E", 4: (east, 0.0, 0.0)}
    Image.new("RGB", (side, side), tuple(COLOURS[label].tolist())).save(path, exif=exif)
    return path


def predict(model, inputs, output, overwrite=False, protected=(), **options):
    inputs = inputs if isinstance(inputs, list) else [inputs]
    return predict_to(model, inputs, Destination(Path(output), overwrite, protected), options)


def count_cells(model, source, stride):
    """Classify an open raster without writing anything, and return the number of cells."""
    windows = predict_windows(model, source, cell_grid(model, source, stride))
    return sum(len(window.predictions) for window in windows)


def read_table(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def read_map(path):
    with warnings.catch_warnings(action="ignore"), rasterio.open(path) as file:
        return file.read(1, masked=True)
