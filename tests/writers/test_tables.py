"""A label per image, as a CSV."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from affine import Affine

from rarescene.datasets.images.folders import list_images
from rarescene.errors import InputError
from rarescene.imagery import Imagery
from rarescene.model.model import Model
from tests.mapping.planted import (
    NORTH_UP,
    make_model,
    paint,
    predict,
    read_table,
    write_photo,
    write_raster,
)


def test_rows_keep_their_order_around_bad_images(tmp_path, monkeypatch):
    monkeypatch.setattr(Imagery, "batch_size", 2)
    for name, label in {"a": 2, "e": 0, "f": 1}.items():
        write_photo(tmp_path / "photos" / f"{name}.png", label)
    for name in "bcd":  # the second batch is all bad
        (tmp_path / "photos" / f"{name}.png").write_bytes(b"\x89PNG")
    summary = predict(make_model(), tmp_path / "photos", tmp_path / "out.csv")

    rows = read_table(tmp_path / "out.csv")
    assert ",".join(rows[0]) == "path,label,confidence,p_urban,p_forest,p_water,novelty,error"
    assert [row["path"] for row in rows] == [f"photos/{name}.png" for name in "abcdef"]
    assert [row["label"] for row in rows] == ["water", "", "", "", "urban", "forest"]
    assert [bool(row["error"]) for row in rows] == [False, True, True, True, False, False]
    expected = 1 / (1 + 2 * np.exp(-140 / 50))
    assert float(rows[0]["confidence"]) == float(rows[0]["p_water"]) == pytest.approx(expected)
    assert (summary.failed, summary.unfamiliar_share) == (3, 0)
    assert summary.counts == {"urban": 1, "forest": 1, "water": 1}


def test_no_readable_image_is_an_error(tmp_path):
    (tmp_path / "photos").mkdir()
    with pytest.raises(InputError, match="photos"):
        predict(make_model(), tmp_path / "photos", tmp_path / "out.csv")
    for name in "ab":
        (tmp_path / "photos" / f"{name}.png").touch()
    with pytest.raises(InputError, match=r"None of the 2 images.*a\.png"):
        predict(make_model(), tmp_path / "photos", tmp_path / "out.csv")
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("output", ["out.csv", "photos/out.csv", "results/out.csv", "../out.csv"])
def test_paths_resolve_when_the_table_is_read_back(tmp_path, monkeypatch, output):
    photos = [write_photo(tmp_path / "here" / "photos" / name, 0) for name in ("=1.png", "é,.png")]
    monkeypatch.chdir(tmp_path / "here")
    predict(make_model(), "photos", output)
    assert [(Path(output).parent / row["path"]).resolve() for row in read_table(output)] == photos
    assert [path.resolve() for path in list_images([output])] == photos


def test_names_are_no_formulas(tmp_path):
    model = make_model(names=("=1+1", "b", "c"))
    predict(model, write_photo(tmp_path / "a.png", 0), tmp_path / "out.csv")
    assert read_table(tmp_path / "out.csv")[0]["label"] == "'=1+1"


def test_a_landscape_is_not_shrunk_into_one_chip(tmp_path):
    source = write_raster(tmp_path / "in.tif", paint([[0, 1, 2]], 8))
    for model in (make_model(), make_model(pixel_size=10)):
        with pytest.raises(InputError, match=r"in\.tif.*about 3 .*\.tif or \.gpkg"):
            predict(model, source, tmp_path / "out.csv")


def test_one_scene_in_more_pixels_is_labelled(tmp_path):
    finer = write_raster(tmp_path / "a.tif", paint([[1]], 32), NORTH_UP @ Affine.scale(0.25))
    photo = write_photo(tmp_path / "b.png", 2, side=100)
    predict(make_model(pixel_size=10), [finer, photo], tmp_path / "out.csv")
    assert [row["label"] for row in read_table(tmp_path / "out.csv")] == ["forest", "water"]


@pytest.mark.parametrize("option", [{"stride": 4}, {"min_area": 1}])
def test_options_for_maps_are_not_ignored(tmp_path, option):
    with pytest.raises(InputError, match="--" + min(option).replace("_", "-")):
        predict(make_model(), write_photo(tmp_path / "a.png", 0), tmp_path / "out.csv", **option)


def test_a_cluster_gives_the_same_table(tmp_path, monkeypatch):
    monkeypatch.setattr(Imagery, "batch_size", 16)
    monkeypatch.setenv("RARESCENE_THREADS", "1")
    for number in range(7):
        write_photo(tmp_path / "photos" / f"{number}.png", number % 3)
    (tmp_path / "photos" / "3a.png").touch()
    monkeypatch.chdir(tmp_path)
    predict(make_model(), "photos", "here.csv")
    monkeypatch.setattr(Model, "judge", lambda *_: pytest.fail("classified in this process"))
    predict(make_model(), "photos", "there.csv", scheduler="local")
    assert read_table("there.csv") == read_table("here.csv")


def test_an_address_gets_advice(tmp_path):
    with pytest.raises(InputError, match="Download it"):
        predict(make_model(), "/vsimem/a.png", tmp_path / "out.csv")


def test_labelling_imports_no_slow_library(tmp_path):
    script = (
        "import sys; from tests.mapping.planted import make_model, predict;"
        "predict(make_model(), *sys.argv[1:]); print(*sys.modules)"
    )
    photo = write_photo(tmp_path / "a.png", 0)
    command = [sys.executable, "-c", script, photo, tmp_path / "out.csv"]
    loaded = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True).split()
    assert not {
        "torch",
        "pandas",
        "matplotlib",
        "sklearn",
        "pyogrio",
        "pyproj",
        "shapely",
        "scipy",
        "distributed",
    } & set(loaded)
