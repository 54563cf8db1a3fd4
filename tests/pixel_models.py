"""A landscape with a thin road and a shore, and models of its pixels that need no download."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import shapely
from affine import Affine
from onnx import TensorProto, helper, numpy_helper

import rarescene
from rarescene.datasets.load import load_dataset
from rarescene.encode import Encoding
from rarescene.encode.codebook import fit_codebook
from rarescene.encode.dense import DenseBackbone
from rarescene.io.source import open_source
from rarescene.mapping.rasters import cell_grid, predict_windows
from rarescene.model.dense_network import DenseNetwork
from rarescene.model.dense_stage import Stage
from tests.labelled_files import write_features, write_raster

NAMES = ("field", "road", "water")
FIELD, ROAD, WATER = range(3)
FINE, COARSE = 1, 30  # metres
CHIP = {"chip_size": 15}  # the default on a raster of a usual size
HOLE = np.s_[60:75, 20:50]
_COLOURS = np.array([(80, 140, 60, 190, 120), (170, 165, 160, 130, 180), (30, 60, 130, 30, 25)])


def small_stage(inputs, channels, stride, seed=0):
    """A random convolution that sees one stride to each side, and a ReLU."""
    side = 2 * stride + 1
    kernel = np.random.default_rng(seed).normal(0, 1 / side, (channels, inputs, side, side))
    sizes = {"strides": [stride] * 2, "pads": [stride] * 4}
    graph = helper.make_graph(
        [
            helper.make_node("Conv", ["cells", "kernel"], ["sums"], **sizes),
            helper.make_node("Relu", ["sums"], ["stage"]),
        ],
        "stage",
        [helper.make_tensor_value_info("cells", TensorProto.FLOAT, [1, inputs, None, None])],
        [helper.make_tensor_value_info("stage", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(kernel.astype(np.float32), "kernel")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    return Stage(graph=model.SerializeToString(), channels=channels, stride=stride, halo=stride)


def small_network(codebook=True):
    """A dense encoder of bytes, with the strides of the real one."""
    network = DenseNetwork(
        stages=[small_stage(3, 4, 4), small_stage(4, 5, 2), small_stage(5, 3, 2)],
        bands=(0, 1, 2),
        low=np.zeros(3),
        span=np.full(3, 255),
        flat=np.full(3, 0.4),
        whitening=np.diag([5, 6, 7]),
    )
    if not codebook:
        return network
    block = np.pad(paint(planted_classes()), [(0, 0), *[(network.reach,) * 2] * 2], "reflect")
    cells = network.descriptors(block).astype(float)
    codebook = fit_codebook(cells, np.diag(1 / cells.std(axis=1).clip(1e-3)), 64, 14, 0)
    return network.model_copy(update={"codebook": codebook})


def use_small_network(monkeypatch):
    """Let the method `dense` give `small_network` in place of MobileNet."""
    monkeypatch.setattr(DenseBackbone, "fit", lambda *_: Encoding(small_network()))


def planted_classes(height=150, width=170):
    """Fields, a road of 3 pixels that runs down through them, and water beyond a wavy shore."""
    rows, columns = np.indices((height, width))
    classes = np.where(columns > 120 + 10 * np.sin(rows / 12), WATER, FIELD)
    classes[np.abs(columns - 60 - rows // 5) <= 1] = ROAD
    return classes


def paint(classes, bands=3, noise=8):
    colours = np.moveaxis(_COLOURS[classes, :bands], -1, 0)
    return np.random.default_rng(0).normal(colours, noise).clip(1, 255).astype(np.uint8)


def grid_of(metres):
    return Affine(metres, 0, 600_000 + 5 * metres, 0, -metres, 4_200_000 - 11 * metres)


@dataclass
class Landscape:
    raster: Path
    labels: Path
    pixels: np.ndarray  # as in the raster, where 0 is missing
    classes: np.ndarray
    grid: Affine

    def train(self, settings=(), **options):
        settings = {"validation.folds": 3, "validation.rounds": 1, "examples": 0, **dict(settings)}
        with pytest.MonkeyPatch.context() as patch:
            use_small_network(patch)
            return rarescene.train(
                self.raster, labels=self.labels, settings=settings, **CHIP | options
            )

    def samples(self, **options):
        return load_dataset([self.raster], {"labels": self.labels, **CHIP, **options}).samples

    def write(self, path, pixels, top=0, left=0):
        """Other pixels on the same grid, from this row and column on."""
        return write_raster(path, pixels, self.grid @ Affine.translation(left, top), nodata=0)


def write_landscape(folder, metres, pixels=None, classes=None, counts=(40, 12, 20)):
    """By default the planted classes with a hole. Points lie at random in each class, and also in
    the corners and beside the hole."""
    classes = planted_classes() if classes is None else classes
    if pixels is None:
        pixels = paint(classes, 3 if metres == FINE else 5)
        pixels[:, *HOLE] = 0
    rng, grid, valid = np.random.default_rng(0), grid_of(metres), pixels.any(axis=0)
    places = [(0, 0), np.subtract(classes.shape, 1), (59, 30), (66, 50)]
    for label, count in enumerate(counts):
        places += list(rng.permutation(np.argwhere(valid & (classes == label)))[:count])
    points = [
        (shapely.Point(grid @ (column + 0.5, row + 0.5)), NAMES[classes[row, column]])
        for row, column in places
    ]
    raster = write_raster(folder / "scene.tif", pixels, grid, nodata=0)
    return Landscape(
        raster, write_features(folder / "points.geojson", points), pixels, classes, grid
    )


def mapped(model, path, stride=None, **options):
    """The (rows, columns, values) of a map: the label, the novelty and then the probabilities.
    They are NaN where a cell has no class."""
    with open_source([path], {}, model.imagery) as raster:
        grid = cell_grid(model, raster, stride)
        width = len(model.classes) if options.get("all_probabilities", True) else 1
        values = np.full((grid.rows, grid.columns, 2 + width), np.nan)
        for each in predict_windows(model, raster, grid, **options):
            found = each.predictions
            columns = np.column_stack([found.labels, found.novelty, found.probabilities])
            values[each.window.toslices()][each.mask] = columns
    return values
