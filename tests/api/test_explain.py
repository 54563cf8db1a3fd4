import json
from pathlib import Path

import numpy as np
import pyproj
import pytest
from PIL import Image

import rarescene
from rarescene.errors import InputError, OutputError
from rarescene.limits import MAX_EXPLAINED
from tests.files import contents, run, write_photos
from tests.mapping.planted import UTM, make_model, paint, write_photo, write_raster

MODEL = make_model(5, pixel_size=10)
LABELS = np.array([[0, 1], [2, 0]])
FOREST, WATER = (500_155, 4_999_945), (500_055, 4_999_845)
RELEASED = Path(__file__).parents[1] / "model/released/format-1"


@pytest.fixture
def scene(tmp_path):
    return write_raster(tmp_path / "scene.tif", paint(LABELS, side=10))


def labels_of(found):
    return [label for chip in found.chips for label in chip.labels]


def in_degrees(point):
    return pyproj.Transformer.from_crs(UTM, "EPSG:4326", always_xy=True).transform(*point)


def test_the_output_holds_the_numbers_and_a_heat_map_that_is_orange_on_the_patch(tmp_path):
    pixels = np.full((32, 32, 3), 100, np.uint8)
    pixels[4:12, 20:28, 0] = 255
    Image.fromarray(pixels).save(tmp_path / "a.png")
    model = make_model(32, names=("<b>../x", "forest", "water"))
    found = rarescene.explain(model, tmp_path / "a.png", output=tmp_path / "why")
    written = json.loads((tmp_path / "why/explanation.json").read_text())
    assert written == found.model_dump(mode="json")
    (evidence,) = written["chips"][0]["evidence"]
    assert evidence["picture"] == "heat-maps/01-b-x-1.png"
    picture = np.asarray(Image.open(tmp_path / "why" / evidence["picture"]).resize((32, 32)), int)
    orange = picture[..., 0] - picture[..., 2]
    row, column = np.unravel_index(orange.argmax(), orange.shape)
    assert 4 <= row < 12 and 20 <= column < 28
    assert "<b>../x" not in (tmp_path / "why/report.html").read_text()


def test_a_model_of_the_first_format_gets_heat_maps_and_a_reason_for_no_similar_chips(tmp_path):
    model = rarescene.load(RELEASED / "model")
    chip = np.load(RELEASED / "chips.npy")[0]
    write_raster(tmp_path / "chip.tif", chip.astype(model.imagery.dtype))
    found = rarescene.explain(model, tmp_path / "chip.tif", output=tmp_path / "why", cells=3)
    (explained,) = found.chips
    expected = model.classify(chip[None]).probabilities[0]
    np.testing.assert_allclose(list(explained.probabilities.values()), expected, atol=1e-6)
    assert np.shape(explained.evidence[0].heat) == (3, 3)
    assert explained.similar == []
    assert "keeps none" in (tmp_path / "why/report.html").read_text()


@pytest.mark.parametrize(
    "place",
    [
        FOREST,
        [FOREST],
        np.array([FOREST]),
        "500155,4999945",
        " 500155.0, 4999945 ",
        "x 500155.00, y 4999945.00",
        "{},{}".format(*in_degrees(FOREST)),
    ],
)
def test_a_place_as_people_give_it(scene, place):
    assert labels_of(rarescene.explain(MODEL, scene, at=place)) == ["forest"]


def test_files_of_points_in_the_rasters_system_or_in_degrees(scene, tmp_path):
    table, layer = tmp_path / "points.csv", tmp_path / "points.geojson"
    table.write_text("x;y\n{};{}\n{};{}\n".format(*WATER, *FOREST))
    layer.write_text(json.dumps({"type": "Point", "coordinates": in_degrees(WATER)}))
    found = rarescene.explain(MODEL, scene, at=[table, layer])
    assert labels_of(found) == ["water", "forest", "water"]
    assert found.chips[1].name == "row 3 of points.csv"


def test_the_centre_of_a_maps_cell_gives_that_cells_chip(tmp_path):
    pixels, model = paint(LABELS, side=32), make_model(32, pixel_size=10)
    scene = write_raster(tmp_path / "scene.tif", pixels)
    (chip,) = rarescene.explain(model, scene, at=(500_480, 4_999_840), cells=2).chips
    expected = model.classify(pixels[None, :, :32, 32:]).probabilities[0]
    np.testing.assert_allclose(list(chip.probabilities.values()), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--at X,Y"),
        ({"at": FOREST[::-1]}, "not on .*covers x 500000 to 500200"),
        ({"at": "500155,5,4999945,5"}, "neither a file nor a place"),
        ({"at": "missing.gpkg"}, "neither a file nor a place"),
        ({"at": [FOREST] * (MAX_EXPLAINED + 1)}, f"at most {MAX_EXPLAINED}"),
        ({"at": FOREST, "classes": "forrest"}, "Did you mean 'forest'"),
        ({"at": FOREST, "cells": 500}, "from 2 to 32"),
    ],
)
def test_mistakes_are_named_and_leave_no_output(scene, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        rarescene.explain(MODEL, scene, output=tmp_path / "why", **options)
    assert not (tmp_path / "why").exists()


def test_a_place_without_data_is_refused(tmp_path):
    pixels = paint(LABELS, side=10)
    pixels[:, :10, 10:] = 0
    scene = write_raster(tmp_path / "scene.tif", pixels, nodata=0)
    with pytest.raises(InputError, match="no data at x 500155"):
        rarescene.explain(MODEL, scene, at=FOREST)


def test_an_unreadable_image_or_too_many_are_refused(tmp_path):
    (tmp_path / "bad.png").write_bytes(b"")
    with pytest.raises(InputError, match=r"bad\.png"):
        rarescene.explain(MODEL, write_photo(tmp_path / "good.png", 0), tmp_path / "bad.png")
    for number in range(MAX_EXPLAINED):
        (tmp_path / f"{number}.png").touch()
    with pytest.raises(InputError, match=f"at most {MAX_EXPLAINED}"):
        rarescene.explain(MODEL, tmp_path)


def test_an_output_is_replaced_only_on_request_and_never_if_it_holds_an_input(scene, tmp_path):
    output = tmp_path / "why"
    rarescene.explain(MODEL, scene, at=FOREST, output=output)
    before = contents(output)
    with pytest.raises(OutputError, match="--overwrite"):
        rarescene.explain(MODEL, scene, at=WATER, output=output)
    with pytest.raises(OutputError, match="would replace the input"):
        rarescene.explain(MODEL, output / "heat-maps", output=output, overwrite=True)
    rarescene.explain(MODEL, scene, at=FOREST, output=output, overwrite=True)
    assert contents(output) == before


def test_the_command_explains_another_class_without_importing_torch(scene, tmp_path, monkeypatch):
    rarescene.save(MODEL, tmp_path / "model")
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    options = ["--at", "500155,4999945", "--class", "water", "--class", "1", "--json"]
    done = run("explain", tmp_path / "model", scene, *options, "-o", tmp_path / "why")
    (chip,) = json.loads(done.stdout)["chips"]
    assert chip["labels"] == ["forest"]
    assert [evidence["label"] for evidence in chip["evidence"]] == ["water", "urban"]
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported and "torch" not in imported


def test_a_fused_model_is_explained_like_any_other(tmp_path):
    settings = {"encode": "spectral", "classify": "logistic", "validation.folds": 3}
    data = [write_photos(tmp_path / str(seed), (8, 6), seed) for seed in range(3)]
    models = [rarescene.train(folder, settings=settings) for folder in data[:2]]
    fused = rarescene.fuse(models, data[2])
    (chip,) = rarescene.explain(fused, data[0] / "class1/10.png", cells=4).chips
    assert chip.labels == ["class1"]
    assert np.shape(chip.evidence[0].heat) == (4, 4)


def test_a_place_too_long_to_name_a_file_gets_a_message(scene):
    with pytest.raises(InputError, match="neither a file nor a place"):
        rarescene.explain(MODEL, scene, at="1,2 " * 100)
