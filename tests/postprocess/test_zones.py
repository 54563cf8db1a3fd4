"""A row of figures for each zone."""

import json
import sqlite3
from contextlib import closing

import geopandas
import numpy as np
import pyogrio
import pytest
import shapely
from affine import Affine
from pyproj import Geod
from shapely import box
from shapely.affinity import affine_transform

from rarescene.errors import InputError, OutputError
from rarescene.postprocess import zonal_statistics
from tests.mapping.planted import (
    NAMES,
    NORTH_UP,
    UTM,
    make_model,
    predict,
    random_labels,
    read_table,
    write_labels,
)

MODEL = make_model(chip=1)
LABELS = [[0, 0, 1, 1, 1, 2], [0, 0, 1, 1, -1, 2], *[[0] * 6] * 4]


@pytest.fixture
def raster(tmp_path):
    return write_labels(tmp_path / "in.tif", LABELS)


def write_zones(path, in_cells, crs=UTM, layer=None, **fields):
    shapes = [shape and affine_transform(shape, NORTH_UP.to_shapely()) for shape in in_cells]
    geopandas.GeoDataFrame(fields, geometry=shapes, crs=UTM).to_crs(crs).to_file(path, layer=layer)
    return path


def write_features(path, *features):
    """All with the same outline, in degrees."""
    outline = json.loads(write_zones(path, [box(0, 0, 2, 2)], 4326).read_text())["features"][0]
    collection = {"type": "FeatureCollection", "features": [outline | each for each in features]}
    path.write_text(json.dumps(collection))
    return path


@pytest.mark.parametrize(("name", "crs"), [("z.gpkg", UTM), ("z.geojson", 4326), ("z.shp", 3035)])
def test_figures_worked_out_on_paper(tmp_path, raster, small_windows, name, crs):
    shapes = {
        "halves": box(1.5, 0, 3.5, 2),
        "overlapping": box(1, 0, 6, 2),
        "tiny": box(5.1, 0.1, 5.2, 0.2),
        "partly off": box(5, -2, 7, 2),
        "two parts": box(0, 0, 1, 1) | box(2, 0, 4, 1),
        "on nodata": box(4, 1, 5, 2),
        "far": box(90, 90, 91, 91),
        "none": None,
    }
    zones = write_zones(tmp_path / name, shapes.values(), crs, name=list(shapes))
    summary = predict(MODEL, raster, tmp_path / "out.gpkg", zones=zones)

    found = geopandas.read_file(tmp_path / "out.gpkg")
    assert found.crs == crs and found["name"].tolist() == list(shapes)
    assert found.geom_equals(geopandas.read_file(zones).geometry)[:-1].all()
    assert found["label"].fillna("").tolist() == [
        *["forest", "forest", "water", "water", "forest"],
        *[""] * 3,
    ]
    cells = np.array([[1, 3, 0], [2, 5, 2], [0, 0, 0.01], [0, 0, 2], [1, 2, 0]])
    hectares, shares = (found[[start + name for name in NAMES]] for start in ("ha_", "share_"))
    assert hectares[:5].to_numpy() == pytest.approx(cells / 100, abs=1e-5)
    assert shares[:5].to_numpy() == pytest.approx(cells / cells.sum(axis=1)[:, None], abs=1e-4)
    assert hectares[5:].isna().all(axis=None) and shares[5:].isna().all(axis=None)
    assert found["mapped_ha"].tolist() == pytest.approx(
        [*cells.sum(axis=1) / 100, 0, 0, 0], abs=1e-5
    )
    assert found["mapped_share"].tolist() == pytest.approx([1, 0.9, 1, 0.25, 1, 0, 0, 0], abs=1e-4)
    said = " ".join(summary.notices)
    assert "2 of 8 zones have no mapped cell" in said and "2 of 8 zones are only partly" in said


def test_only_cells_in_a_zone_and_in_the_area_are_classified(tmp_path, raster):
    zones = write_zones(tmp_path / "z.gpkg", [box(1, 0, 4, 1)])
    area = write_zones(tmp_path / "a.gpkg", [box(2, 0, 6, 6)])
    assert predict(MODEL, raster, tmp_path / "a.csv", zones=zones).total == 3
    assert predict(MODEL, raster, tmp_path / "b.csv", zones=zones, aoi=area).total == 2
    (row,) = read_table(tmp_path / "b.csv")
    assert (row["share_forest"], float(row["mapped_share"])) == ("1.0", pytest.approx(2 / 3))


def test_thousands_of_zones_on_a_turned_map(tmp_path):
    labels, turned = random_labels(50, 60), NORTH_UP @ Affine.rotation(20)
    raster = write_labels(tmp_path / "in.tif", labels, turned)
    cells = [box(column, row, column + 1, row + 1) for row, column in np.ndindex(50, 60)]
    shapes = [affine_transform(cell, turned.to_shapely()) for cell in cells]
    geopandas.GeoDataFrame(geometry=shapes, crs=UTM).to_file(tmp_path / "z.gpkg")
    predict(MODEL, raster, tmp_path / "out.csv", zones=tmp_path / "z.gpkg")
    assert [int(row["code"]) for row in read_table(tmp_path / "out.csv")] == [*labels.ravel() + 1]


def test_hectares_are_true_in_degrees(tmp_path):
    raster = write_labels(tmp_path / "in.tif", LABELS, Affine(0.01, 0, 15, 0, -0.01, 60), 4326)
    zone = box(15.005, 59.95, 15.02, 59.99)
    geopandas.GeoDataFrame(geometry=[zone], crs=4326).to_file(tmp_path / "z.gpkg")
    predict(MODEL, raster, tmp_path / "out.csv", zones=tmp_path / "z.gpkg")
    metres, _ = Geod(ellps="WGS84").geometry_area_perimeter(zone)
    assert float(read_table(tmp_path / "out.csv")[0]["ha_urban"]) == pytest.approx(
        metres / 1e4, 1e-5
    )


def test_a_zone_beyond_the_horizon_is_not_torn_across_the_map(tmp_path, raster):
    zones = [box(14, 45, 16, 46), box(-175, -10, -155, 10), box(-180, -90, 180, -60)]
    geopandas.GeoDataFrame(geometry=zones, crs=4326).to_file(tmp_path / "z.gpkg")
    predict(MODEL, raster, tmp_path / "out.csv", zones=tmp_path / "z.gpkg")
    assert [row["mapped_ha"] for row in read_table(tmp_path / "out.csv")] == ["0.35", "0.0", "0.0"]


def test_own_fields_come_through_whatever_they_are_called(tmp_path, raster):
    own = {"fid": "a", "geom": 1.5, "Label": "=1+1", "label": "NA", "register": 2**60 + 1}
    own |= {"owned": True, "sown": "2024-03-01", "seen": "2024-03-01T10:00:00+02:00"}
    features = {"id": 70, "properties": own}, {"id": 9, "properties": {"fid": "a"}}
    zones = write_features(tmp_path / "z.geojson", *features)
    summary = predict(MODEL, raster, tmp_path / "out.gpkg", zones=zones)
    predict(MODEL, raster, tmp_path / "out.csv", zones=zones)

    with closing(sqlite3.connect(tmp_path / "out.gpkg")) as database:
        columns = "id, fid, geom, Label, label_2, register, owned, sown, seen, label_3"
        rows = database.execute(f"SELECT {columns} FROM zones ORDER BY id DESC").fetchall()
    assert rows == [(70, *own.values(), "urban"), (9, "a", *[None] * 7, "urban")]
    kinds = pyogrio.read_info(tmp_path / "out.gpkg")["dtypes"].tolist()
    assert kinds[4:7] == ["int64", "bool", "datetime64[D]"]
    assert "label is label_3" in summary.notices[-1]
    first = list(read_table(tmp_path / "out.csv")[0].values())
    assert first[:8] == ["70", "a", "1.5", "'=1+1", "NA", str(2**60 + 1), "True", "2024-03-01"]


def test_repeated_numbers_lists_and_times_are_kept(tmp_path, raster):
    own = {"crops": ["rye", "oats"], "seen": "2024-03-01T10:00:00", "from": "08:30:00"}
    zones = write_features(tmp_path / "z.geojson", *[{"id": 5, "properties": own}] * 2)
    predict(MODEL, raster, tmp_path / "out.gpkg", zones=zones)
    found = geopandas.read_file(tmp_path / "out.gpkg")
    texts = found[list(own)].astype(str).to_numpy().tolist()
    assert texts == [['["rye", "oats"]', "2024-03-01 10:00:00", "08:30:00"]] * 2


def test_a_geopackage_keeps_its_numbers_and_heights(tmp_path, raster):
    shapes = shapely.force_3d([box(0, 0, 1, 1), box(2, 0, 3, 1)], 7)
    zones = write_zones(tmp_path / "z.gpkg", shapes, fid=[4, 11])
    predict(MODEL, raster, tmp_path / "out.gpkg", zones=zones)
    found = geopandas.read_file(tmp_path / "out.gpkg", fid_as_index=True)
    assert found["label"].to_dict() == {4: "urban", 11: "forest"} and found.has_z.all()


def test_a_layer_is_chosen_only_if_it_is_the_one_with_polygons(tmp_path, raster):
    zones = write_zones(tmp_path / "z.gpkg", [shapely.Point(1, 1)], layer="wells")
    with pytest.raises(InputError, match="holds no polygons"):
        predict(MODEL, raster, tmp_path / "a.csv", zones=zones)
    write_zones(zones, [box(0, 0, 1, 1)], layer="towns")
    assert predict(MODEL, raster, tmp_path / "a.csv", zones=zones).counts["urban"] == 1
    write_zones(zones, [box(2, 0, 3, 1)], layer="woods")
    with pytest.raises(InputError, match=r"towns, woods.*--layer"):
        predict(MODEL, raster, tmp_path / "b.csv", zones=zones)
    assert predict(MODEL, raster, tmp_path / "b.csv", zones=zones, layer="woods").counts["forest"]


def test_a_raster_without_a_place_gives_shares_but_no_hectares(tmp_path):
    raster = write_labels(tmp_path / "in.tif", LABELS, NORTH_UP, None)
    zones = write_zones(tmp_path / "z.gpkg", [box(1, 0, 5, 1)])
    predict(MODEL, raster, tmp_path / "out.csv", zones=zones)
    (row,) = read_table(tmp_path / "out.csv")
    assert (row["share_forest"], row["ha_forest"], row["mapped_ha"]) == ("0.75", "", "")


def test_mistakes_are_refused_before_the_work(tmp_path, raster, no_work):
    zones = write_zones(tmp_path / "z.gpkg", [box(50, 50, 60, 60)])
    for name, options, message in [
        ("a.csv", {}, r"No zone.*z\.gpkg.*x 500500 to 500600.*x 500000 to 500060"),
        ("a.tif", {}, r"\.gpkg or \.csv"),
        ("a.gpkg", {"dissolve": True}, "do not go together"),
        ("a.gpkg", {"coverage": 0.9}, "do not go together"),
    ]:
        with pytest.raises(InputError, match=message):
            predict(MODEL, raster, tmp_path / name, zones=zones, **options)
    with pytest.raises(OutputError, match="would replace the input"):
        predict(MODEL, raster, zones, overwrite=True, zones=zones)


@pytest.mark.parametrize("options", [{}, {"min_area": 0.01}])
def test_ground_beyond_the_raster_is_unmapped_though_the_last_cell_reaches_there(tmp_path, options):
    raster = write_labels(tmp_path / "in.tif", np.zeros((6, 10), int))  # cells reach to 8 and 16
    zones = write_zones(
        tmp_path / "z.gpkg", [box(11, 1, 15, 5), box(8, 4, 12, 8), box(10, 0, 12, 2)]
    )
    predict(make_model(), raster, tmp_path / "out.csv", stride=8, zones=zones, **options)
    found = [
        (row["label"], float(row["mapped_share"]), float(row["mapped_ha"]))
        for row in read_table(tmp_path / "out.csv")
    ]
    assert found == [("", 0, 0), ("urban", 0.25, 0.04), ("", 0, 0)]


def test_the_cause_is_named_if_no_zone_can_be_mapped(tmp_path, raster):
    on_nodata = write_zones(tmp_path / "gap.gpkg", [box(4, 1, 5, 2)])
    elsewhere = write_zones(tmp_path / "aoi.gpkg", [box(0, 4, 2, 6)])
    (tmp_path / "z.csv").write_text('WKT,name\n"POLYGON ((0 0, 1 0, 1 1, 0 0))",a\n')
    for options, message in [
        ({"zones": on_nodata}, "no valid pixel in the zones"),
        ({"zones": on_nodata, "aoi": elsewhere}, "which --aoi has cropped"),
        ({"zones": tmp_path / "z.csv"}, r"No zone of .*z\.csv overlaps"),
    ]:
        with pytest.raises(InputError, match=message):
            predict(MODEL, raster, tmp_path / "out.csv", **options)


def test_the_figures_do_not_depend_on_the_strips_that_a_window_is_summed_in(tmp_path, monkeypatch):
    labels = random_labels(12, 10)
    labels[4:6] = labels[8, 3] = -1
    raster = write_labels(tmp_path / "in.tif", labels)
    zone = shapely.Point(NORTH_UP @ (5.2, 6.3)).buffer(47)
    geopandas.GeoDataFrame(geometry=[zone], crs=UTM).to_file(tmp_path / "z.gpkg")
    predict(make_model(chip=1), raster, tmp_path / "whole.csv", zones=tmp_path / "z.gpkg")
    monkeypatch.setattr(zonal_statistics, "_VALUES_AT_ONCE", 1)
    predict(make_model(chip=1), raster, tmp_path / "rows.csv", zones=tmp_path / "z.gpkg")
    assert read_table(tmp_path / "rows.csv") == read_table(tmp_path / "whole.csv")
