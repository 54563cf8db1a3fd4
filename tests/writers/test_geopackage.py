"""Cells as polygons, and photos as points."""

import re

import geopandas
import numpy as np
import pytest
import shapely
from affine import Affine

from rarescene.classes import Classes
from rarescene.errors import InputError, OutputError
from rarescene.io.output_files.fields import class_fields, name_lists
from rarescene.writers import geopackage
from tests.mapping.planted import (
    NAMES,
    NORTH_UP,
    UTM,
    make_model,
    paint,
    predict,
    random_labels,
    read_table,
    write_photo,
    write_raster,
)


@pytest.mark.parametrize(
    ("transform", "crs"), [(NORTH_UP @ Affine.rotation(30), UTM), (Affine.identity(), None)]
)
def test_cells_are_polygons_on_their_ground(tmp_path, small_windows, transform, crs):
    labels, codes = random_labels(3, 7), (0, -4, 2**40)
    pixels = paint(labels, 8)
    pixels[:, :8, :8] = 0
    source = write_raster(tmp_path / "in.tif", pixels, transform, crs, nodata=0)
    predict(make_model(codes=codes), source, tmp_path / "out.gpkg", stride=8)

    cells = geopandas.read_file(tmp_path / "out.gpkg")
    assert len(cells) == 20 and cells.crs == crs
    assert cells.area.tolist() == pytest.approx([64 * abs(transform.determinant)] * 20)
    assert cells.exterior.is_ccw.all()
    for row, column in list(np.ndindex(3, 7))[1:]:
        place = shapely.Point(transform @ (column * 8 + 1, row * 8 + 7))
        (cell,) = cells[cells.contains(place)].to_dict("records")
        label = labels[row, column]
        assert (cell["label"], cell["code"]) == (NAMES[label], codes[label])
        assert cell["confidence"] == cell[f"p_{NAMES[label]}"] > 0.8
        assert cell["novelty"] < 1


def test_a_large_window_is_written_in_parts(tmp_path, monkeypatch):
    pixels = paint(random_labels(5, 7))
    pixels[:, 2, 3] = 0
    source = write_raster(tmp_path / "in.tif", pixels, nodata=0)
    predict(make_model(chip=1), source, tmp_path / "whole.gpkg")
    monkeypatch.setattr(geopackage, "_CELLS_AT_ONCE", 8)
    predict(make_model(chip=1), source, tmp_path / "parts.gpkg")
    whole, parts = (geopandas.read_file(tmp_path / f"{name}.gpkg") for name in ("whole", "parts"))
    assert len(whole) == 34 and parts.equals(whole)


def test_too_many_cells_are_refused_before_the_work(tmp_path, no_work):
    source = write_raster(tmp_path / "in.tif", np.full((3, 1500, 1400), 9, np.uint8))
    with pytest.raises(OutputError, match=r"2,100,000 cells.*2,000,000.*--dissolve.*--stride 2"):
        predict(make_model(chip=1), source, tmp_path / "out.gpkg")
    assert list(tmp_path.iterdir()) == [source]


def test_the_advice_for_too_many_cells_works(tmp_path, monkeypatch):
    monkeypatch.setattr(geopackage, "MAX_CELL_POLYGONS", 100)
    model, output = make_model(chip=1), tmp_path / "out.gpkg"
    source = write_raster(tmp_path / "in.tif", paint(random_labels(40, 41)))
    with pytest.raises(OutputError) as refusal:
        predict(model, source, output)
    stride = int(re.search(r"--stride (\d+)", str(refusal.value))[1])
    assert predict(model, source, output, stride=stride).total == 64
    assert predict(model, source, output, overwrite=True, dissolve=True).total == 40 * 41
    corners = [shapely.box(*NORTH_UP @ (at, at), *NORTH_UP @ (at + 3, at + 3)) for at in (0, 37)]
    geopandas.GeoSeries(corners, crs=UTM).to_file(tmp_path / "area.gpkg")
    assert predict(model, source, output, overwrite=True, aoi=tmp_path / "area.gpkg").total == 18


def test_geotagged_photos_are_points_and_the_rest_keep_a_row(tmp_path):
    write_photo(tmp_path / "photos" / "a.jpg", 2, position=(15.0, 47.0))
    (tmp_path / "photos" / "b.jpg").touch()
    write_photo(tmp_path / "photos" / "c.jpg", 1)
    summary = predict(make_model(), tmp_path / "photos", tmp_path / "out.gpkg")

    points = geopandas.read_file(tmp_path / "out.gpkg")
    assert points.crs == "EPSG:4326"
    assert points.geometry.tolist() == [shapely.Point(15, 47), None, None]
    assert points["path"].tolist() == [f"photos/{name}.jpg" for name in "abc"]
    assert points["code"].fillna(-1).tolist() == [3, -1, 2]
    assert points["label"].isna().tolist() == points["error"].notna().tolist() == [0, 1, 0]
    assert summary.failed == 1
    assert any("1 of 2 images have no GPS" in notice for notice in summary.notices)


def test_photos_without_any_position_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"GPS.*\.csv"):
        predict(make_model(), write_photo(tmp_path / "a.jpg", 0), tmp_path / "out.gpkg")
    assert not (tmp_path / "out.gpkg").exists()


def test_field_names_are_plain_and_distinct():
    names = ['a "b"', "A/b", "a_b_2", "森林", "<>", "x" * 80]
    expected = ["p_a_b", "p_A_b_2", "p_a_b_2_2", "p_森林", "p_", "p_" + "x" * 50]
    assert class_fields("p_", Classes.numbered(names)) == expected


def test_a_list_of_names_can_be_taken_apart():
    classes = Classes.numbered(["a", 'b; "c"', "d"])
    lists = name_lists(np.array([[1, 1, 0], [0, 0, 0]], bool), classes)
    assert lists.tolist() == ['a; "b; ""c"""', ""]


def test_tables_and_layers_name_probabilities_alike(tmp_path):
    model = make_model(names=("Bare soil", "bare-soil", "=Forêt"))
    photo = write_photo(tmp_path / "a.jpg", 1, position=(10.0, 50.0))
    for name in ("out.csv", "out.gpkg", "out.csv"):  # the table is still known as rarescene's own
        predict(model, photo, tmp_path / name, overwrite=True)
    (row,), layer = read_table(tmp_path / "out.csv"), geopandas.read_file(tmp_path / "out.gpkg")
    for columns in (row, layer.columns):
        found = [name for name in columns if name.startswith("p_")]
        assert found == ["p_Bare_soil", "p_bare_soil_2", "p_Forêt"]
    assert row["p_bare_soil_2"] == row["confidence"]
