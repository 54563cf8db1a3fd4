"""Explaining a model of a raster's pixels that sees no farther than its chip."""

import numpy as np
import pytest
from PIL import Image

import rarescene
from rarescene.errors import InputError
from rarescene.explanation.hiding import with_part_hidden
from tests.mapping.planted import NORTH_UP, predict, read_map, write_raster

LONE_ROOF = 20, 45


@pytest.fixture(scope="module")
def raster(tmp_path_factory):
    """Red roofs on the left, and green fields with one red pixel on the right."""
    pixels = np.random.default_rng(0).integers(90, 110, (3, 60, 60), np.uint8)
    pixels[0, :, :30] += 100
    pixels[1, :, 30:] += 100
    pixels[:, *LONE_ROOF] = 200, 100, 100
    return write_raster(tmp_path_factory.mktemp("raster") / "in.tif", pixels)


@pytest.fixture(scope="module", params=[5, 2])
def model(request, raster):
    labels = raster.with_name("labels.csv")
    pixels = [(row, column) for row in range(2, 60, 8) for column in (3, 15, 29, 30, 41, 56)]
    rows = [(*place(*pixel), "roof" if pixel[1] < 30 else "field") for pixel in pixels]
    labels.write_text("x,y,label\n" + "".join(f"{x},{y},{name}\n" for x, y, name in rows))
    settings = {"encode": "neighbourhood", "validation.folds": 3}
    return rarescene.train(raster, labels=labels, chip_size=request.param, settings=settings)


def place(row, column):
    return NORTH_UP @ (column + 0.5, row + 0.5)


def test_a_pixel_is_explained_with_the_probability_that_the_map_gives_it(model, raster, tmp_path):
    predict(model, raster, tmp_path / "map.tif")
    confidence, pixels = read_map(tmp_path / "map.confidence.tif"), [(0, 0), (59, 30), LONE_ROOF]
    found = rarescene.explain(model, raster, at=[place(*pixel) for pixel in pixels])
    explained = [chip.probabilities[chip.labels[0]] for chip in found.chips]
    assert explained == pytest.approx([confidence[pixel] for pixel in pixels], rel=1e-3)


def test_a_pixel_that_is_unlike_its_surroundings_is_the_evidence(model, raster):
    found = rarescene.explain(model, raster, at=place(*LONE_ROOF), classes="roof")
    (evidence,), centre = found.chips[0].evidence, (found.chip_size - 1) // 2
    assert evidence.peak == (centre + 0.5, centre + 0.5)
    assert evidence.is_local


def test_a_hidden_centre_becomes_the_ground_around_it(model):
    size = model.imagery.chip_size
    chip, centre = np.full((3, size, size), 40, np.float32), (size - 1) // 2
    chip[:, centre, centre], chip[:, -1, -1] = 200, np.nan
    hidden = with_part_hidden(model, chip, *[slice(centre, centre + 1)] * 2)
    chip[:, centre, centre] = 40
    np.testing.assert_array_equal(hidden, chip)


def test_a_chip_gets_a_label_but_a_large_photo_does_not(model, tmp_path):
    size = model.imagery.chip_size
    for name, side, colour in (("roof", size, (200, 100, 100)), ("field", 40, (100, 200, 100))):
        (tmp_path / name).mkdir()
        Image.new("RGB", (side, side), colour).save(tmp_path / name / "a.png")
    assert rarescene.explain(model, tmp_path / "roof").chips[0].labels == ["roof"]
    with pytest.raises(InputError, match=r"chips across.*\.tif"):
        predict(model, tmp_path / "field", tmp_path / "labels.csv")
    with pytest.raises(InputError, match=r"chips across.*--labels"):
        rarescene.evaluate(model, tmp_path)
