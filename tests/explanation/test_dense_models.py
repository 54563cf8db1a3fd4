"""Explaining a model that reads the raster far around each pixel."""

import numpy as np
import pytest
from PIL import Image

import rarescene
from rarescene.errors import InputError
from rarescene.model.decision import Standardiser
from rarescene.model.dense_network import DenseNetwork
from rarescene.model.dense_stage import Stage
from rarescene.model.heads import Dense
from rarescene.model.members import Inputs
from rarescene.model.novelty import Novelty
from rarescene.model.one_operator import graph_of
from tests.mapping.planted import NORTH_UP, make_model, predict, read_map, write_raster

RED_SPOT = np.s_[0, 36:45, 59:68]  # two cells of the heat map to the right of pixel (40, 49)


@pytest.fixture(scope="module")
def model():
    """Each stage averages the colours, and the class is the last stage's brightest colour."""
    sizes = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}
    node = {"op_type": "AveragePool", "input": ["cells"], "output": ["stage"]}
    node["attribute"] = [{"name": name, "type": "INTS", "ints": sizes[name]} for name in sizes]
    graph = graph_of(node, {"cells": "FLOAT", "stage": "FLOAT"})
    stage = Stage(graph=graph, channels=3, stride=2, halo=2)
    colours = {"low": np.zeros(3), "span": np.full(3, 255), "flat": np.full(3, 0.4)}
    encoder = DenseNetwork(stages=[stage] * 4, bands=(0, 1, 2), whitening=np.eye(3), **colours)
    plain = Standardiser(centre=np.zeros(encoder.width), scale=np.ones(encoder.width))
    last = np.eye(encoder.width)[:, -9:-6]
    head = Dense(weights=(20 * last,), biases=(np.zeros(3),), mix=np.full(3, 1 / 3))
    planted = make_model(chip=15)
    inputs = Inputs(encoders=(0,), standardiser=plain)
    member = planted.members[0].model_copy(update={"inputs": inputs, "head": head})
    novelty = Novelty(standardiser=plain, axes=last, examples=np.eye(3), unit=1)
    parts = {"encoders": (encoder,), "members": (member,), "novelty": novelty}
    return planted.model_copy(update=parts)


@pytest.fixture
def raster(tmp_path):
    pixels = np.random.default_rng(0).integers(90, 110, (3, 80, 90), np.uint8)
    pixels[RED_SPOT] = 255
    return write_raster(tmp_path / "in.tif", pixels)


def place(row, column):
    return NORTH_UP @ (column + 0.5, row + 0.5)


def test_a_pixel_is_explained_with_the_probability_that_the_map_gives_it(model, raster, tmp_path):
    predict(model, raster, tmp_path / "map.tif")
    confidence, pixels = read_map(tmp_path / "map.confidence.tif"), [(0, 0), (35, 50), (43, 67)]
    found = rarescene.explain(model, raster, at=[place(*pixel) for pixel in pixels], cells=2)
    explained = [chip.probabilities[chip.labels[0]] for chip in found.chips]
    assert explained == pytest.approx([confidence[pixel] for pixel in pixels], rel=1e-3)


def test_the_heat_map_reaches_evidence_beyond_the_chip(model, raster, tmp_path):
    found = rarescene.explain(model, raster, at=[place(40, 49)], output=tmp_path / "why")
    (evidence,) = found.chips[0].evidence
    assert (found.chip_size, found.cell_edges[5:7]) == (77, [35, 42])
    assert (evidence.label, evidence.peak) == ("urban", (38.5, 52.5))


def test_the_heat_map_leaves_missing_ground_out(model, tmp_path):
    pixels = np.random.default_rng(0).integers(90, 110, (3, 80, 90), np.uint8)
    pixels[:, :, :49] = 0
    raster = write_raster(tmp_path / "in.tif", pixels, nodata=0)
    (evidence,) = rarescene.explain(model, raster, at=place(40, 49), cells=3).chips[0].evidence
    heat = np.array(evidence.heat)
    assert not heat[:, 0].any()
    assert heat[:, 1:].any()


@pytest.fixture
def photos(tmp_path):
    for name, colour in {"urban": "red", "forest": "green"}.items():
        (tmp_path / "photos" / name).mkdir(parents=True)
        Image.new("RGB", (15, 15), colour).save(tmp_path / "photos" / name / "a.png")
    return tmp_path / "photos"


def test_whole_images_are_refused_with_what_to_do_instead(model, photos, tmp_path):
    with pytest.raises(InputError, match=r"none to a whole image.*--at X,Y"):
        rarescene.explain(model, photos)
    with pytest.raises(InputError, match=r"none to a whole image.*\.tif"):
        predict(model, photos, tmp_path / "labels.csv")
    with pytest.raises(InputError, match=r"none to a whole image.*--labels"):
        rarescene.evaluate(model, photos)


def test_a_photo_is_mapped_and_explained_by_column_and_row(model, tmp_path):
    photo = Image.new("RGB", (90, 60), (20, 200, 20))
    photo.paste((200, 20, 20), (0, 0, 45, 60))
    photo.save(tmp_path / "photo.png")
    predict(model, tmp_path / "photo.png", tmp_path / "map.tif")
    found = rarescene.explain(model, tmp_path / "photo.png", at=[(5, 30), (85, 30)], cells=2)
    assert [chip.labels for chip in found.chips] == [["urban"], ["forest"]]
    codes = read_map(tmp_path / "map.tif")
    assert (codes[30, 5], codes[30, 85]) == model.classes.codes[:2]
