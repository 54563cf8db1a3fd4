from dataclasses import replace

import geopandas
import numpy as np
import pyproj
import pytest
import rasterio
import shapely
from rasterio.crs import CRS

from rarescene.classes import Classes
from rarescene.datasets.load import load_dataset
from rarescene.errors import InputError
from rarescene.io import vectors
from rarescene.io.areas_of_interest import read_area
from rarescene.io.grid import Grid
from rarescene.model_selection.folds import make_folds
from rarescene.model_selection.leaks import without_leaks
from tests.labelled_files import (
    GRID,
    UTM,
    block,
    by_pixel,
    load_ground,
    on_grid,
    point,
    said,
    shifted,
    write_features,
    write_raster,
    write_ruler,
)

PLANTED = {(0, 0): "a", (20, 70): "b", (99, 40): "a"}
POINTS = [(point(*pixel), label) for pixel, label in PLANTED.items()]


@pytest.fixture
def ruler(tmp_path):
    return write_ruler(tmp_path / "ruler.tif")


@pytest.fixture
def load(ruler, tmp_path):
    def load(features, **options):
        return load_ground(ruler, write_features(tmp_path / "l.geojson", features), **options)

    return load


def frame(features=POINTS):
    shapes, labels = zip(*features, strict=True)
    return geopandas.GeoDataFrame({"label": labels}, geometry=list(shapes), crs=UTM)


@pytest.mark.parametrize("size", [1, 4, 5, 32])
def test_chips_are_centred_on_their_points(load, size):
    dataset = load(POINTS, chip_size=size)
    assert by_pixel(dataset.samples) == PLANTED
    assert (dataset.samples.origins == np.array(list(PLANTED)) - (size - 1) // 2).all()
    assert dataset.samples.chips[1].name == "x 500705.00, y 3999795.00"
    assert f"A chip is {size} pixel" in said(dataset)


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3035", "+proj=laea +lat_0=36 +lon_0=-80"])
@pytest.mark.parametrize("name", ["l.gpkg", "l.shp"])
def test_labels_are_reprojected(ruler, tmp_path, crs, name):
    frame().to_crs(crs).to_file(tmp_path / name)
    dataset = load_ground(ruler, tmp_path / name)
    assert by_pixel(dataset.samples) == PLANTED
    assert set(tmp_path.glob("l.*")) <= set(dataset.files)


def test_imagery_on_a_northing_first_grid(tmp_path):
    raster = write_ruler(tmp_path / "r.tif", crs="EPSG:2180")
    frame().set_crs(2180, allow_override=True).to_crs(4326).to_file(tmp_path / "l.geojson")
    assert by_pixel(load_ground(raster, tmp_path / "l.geojson").samples) == PLANTED


def test_labels_elsewhere_show_both_extents(load):
    with pytest.raises(InputError, match=r"x 10 to 30, y 20 to 40.*x 500000 to 501000"):
        load([(shapely.Point(10, 20), "a"), (shapely.Point(30, 40), "b")])


def test_dropped_labels_are_counted_by_reason_and_class(tmp_path):
    raster = write_ruler(tmp_path / "r.tif", nodata=50)
    lost = [(point(50, 3), "a"), (point(-1, 3), "b"), (point(3, 100), "c"), (point(3, 200), "c")]
    labels = write_features(tmp_path / "l.json", [*POINTS, *lost, (None, "a"), (point(9, 9), None)])
    dataset = load_ground(raster, labels)
    assert dataset.samples.classes.names == ("a", "b")
    assert dataset.findings.dropped == {
        "no label": {"(none)": 1},
        "no geometry": {"a": 1},
        "off the raster": {"b": 1, "c": 2},
        "on nodata": {"a": 1},
    }


def test_points_on_nearly_the_same_pixel_are_one_group(load):
    dataset = load([(point(5, 5), "a"), (point(5, 5), "b"), (point(5, 6), "a"), (point(5, 9), "b")])
    assert dataset.samples.groups.tolist() == [0, 0, 0, 1]
    assert [sorted(conflict.values()) for conflict in dataset.findings.conflicts] == [["a", "b"]]


def test_polygons_give_the_pixels_inside_them(load):
    ring = block(10, 10, 13, 13).difference(block(11, 11, 12, 12))
    parts = shapely.MultiPolygon([block(30, 30, 31, 32), block(60, 98, 61, 120)])
    speck = on_grid(shapely.box(80.1, 70.1, 80.2, 70.2))
    road = on_grid(shapely.LineString([(0, 90.5), (3, 90.5)]))
    samples = load([(ring, "ring"), (parts, "parts"), (speck, "speck"), (road, "road")]).samples
    expected = {(row, column): "ring" for row in (10, 11, 12) for column in (10, 11, 12)}
    del expected[11, 11]
    expected |= dict.fromkeys([(30, 30), (30, 31), (60, 98), (60, 99)], "parts")
    expected |= dict.fromkeys([(90, 0), (90, 1), (90, 2)], "road")
    assert by_pixel(samples) == expected | {(70, 80): "speck"}
    assert (
        len(set(zip(samples.groups, samples.labels, strict=True))) == len(set(samples.groups)) == 5
    )


def test_both_halves_of_a_bow_tie_count(load):
    tie = on_grid(shapely.Polygon([(0, 0), (8, 6), (8, 0), (0, 6)]))
    dataset = load([(tie, "tie"), (point(50, 50), "b")])
    assert {(3, 0), (3, 7)} <= set(by_pixel(dataset.samples))
    assert "repaired" in said(dataset)


def test_a_huge_polygon_does_not_swamp_the_rest_whatever_the_order(load):
    features = [(block(20, 0, 100, 100), "huge")]
    features += [(block(0, left, 5, left + 5), "small") for left in (0, 20, 40)]
    samples = load(features).samples
    assert samples.counts.tolist() == [75, 75]
    assert by_pixel(load(features[::-1]).samples) == by_pixel(samples)


def test_a_polygon_mostly_on_nodata_still_gives_chips(tmp_path):
    pixels = np.ones((60, 60), np.uint8)
    pixels[:, 1:50] = 0
    raster = write_raster(tmp_path / "r.tif", pixels, nodata=0)
    features = [(block(0, 0, 60, 50), "a"), (point(5, 55), "b")]
    samples = load_ground(raster, write_features(tmp_path / "l.json", features)).samples
    assert set(samples.origins[samples.labels == 0, 1]) == {-2}


def test_scene_chips_lie_mostly_inside_their_polygon(load):
    features = [(block(0, 0, 32, 32), "tile"), (block(36, 0, 100, 64), "big")]
    samples = load([*features, (block(4, 80, 7, 83), "small")], chip_size=32).samples
    origins = {name: samples.origins[samples.labels == n] for n, name in enumerate("bst")}
    assert origins["t"].tolist() == [[0, 0]]
    assert origins["s"].tolist() == [[5 - 15, 81 - 15]]
    assert origins["b"].tolist() == [[row, left] for row in (36, 52, 68) for left in (0, 16, 32)]


def test_flat_water_is_not_one_group_nor_a_leak(tmp_path):
    raster = write_raster(tmp_path / "r.tif", np.full((100, 100), 7, np.uint16))
    features = [(point(10 + 8 * n, 10 + 8 * n), "ab"[n % 2]) for n in range(10)]
    samples = load_ground(raster, write_features(tmp_path / "l.json", features)).samples
    assert len({chip.key for chip in samples.chips}) == 1
    assert make_folds(samples, 5, 0).count == 5
    assert without_leaks(samples.take(np.arange(9)), samples.take([9])).all()


def test_overlap_is_found_on_another_raster_of_the_same_ground(load, tmp_path):
    training = load(POINTS).samples
    crop = write_ruler(tmp_path / "crop.tif", 50, transform=shifted(10, 50))
    labels = write_features(tmp_path / "t.json", [(point(24, 74), "a"), (point(13, 54), "b")])
    test = load_dataset([crop], {"labels": labels}, 0, training.imagery, training.classes).samples
    assert without_leaks(replace(training, buffer=5), test).tolist() == [True, False, True]
    assert without_leaks(training, test).all()  # the windows of points on pixels may overlap


@pytest.mark.parametrize("class_field", [None, "id", "LABEL"])
def test_codes_and_names_that_pair_off_are_used_together(load, class_field):
    rows = [(300, "sea"), (0, "land"), (300, "Sea"), (300, "sea")]
    features = [
        (point(9 * n, 0), {"id": code, "label": name, "plot": n, "height": n / 3})
        for n, (code, name) in enumerate(rows)
    ]
    classes = load(features, class_field=class_field).samples.classes
    assert classes == Classes(names=("land", "sea"), codes=(0, 300))


def test_the_only_sensible_field_is_taken_or_the_choices_listed(load):
    rows = [{"fid": n, "by": "me", "area": n + 0.5, "kind": 2.0 + n % 2} for n in range(4)]
    features = [(point(9 * n, 0), row) for n, row in enumerate(rows)]
    assert load(features).samples.classes == Classes(names=("2", "3"), codes=(2, 3))
    for n, row in enumerate(rows):
        row["soil"] = "clay" if n < 2 else "sand"
    with pytest.raises(InputError, match=r"kind, soil.*--class-field"):
        load(features)


def test_the_only_sensible_layer_is_taken_or_the_choices_listed(ruler, tmp_path):
    path = tmp_path / "l.gpkg"
    frame()[["geometry"]].to_file(path, layer="outline")
    frame().to_file(path, layer="may")
    assert by_pixel(load_ground(ruler, path).samples) == PLANTED
    frame(POINTS[:2]).to_file(path, layer="june")
    with pytest.raises(InputError, match=r"may, june.*--layer"):
        load_ground(ruler, path)
    assert len(load_ground(ruler, path, layer="june").samples) == 2


@pytest.mark.parametrize(
    ("header", "form", "in_degrees"),
    [
        ("longitude,latitude,label", "{x},{y},{label}", True),
        ("Lat;Lon;Class", "{y};{x};{label}", True),
        ("lat (°),long (°),label", "{y}°N,{west} W,{label}", True),
        ("X,Y,label", "{x},{y},{label}", True),
        ("easting,northing,label", "{x},{y},{label}", False),
    ],
)
def test_tables_of_coordinates(ruler, tmp_path, header, form, in_degrees):
    move = pyproj.Transformer.from_crs(UTM, 4326 if in_degrees else UTM, always_xy=True)
    lines = [header]
    for shape, label in POINTS:
        x, y = move.transform(shape.x, shape.y)
        line = form.format(x=x, y=y, west=-x, label=label)
        lines.append(line.replace(".", ",") if ";" in form else line)
    (tmp_path / "l.csv").write_text("\n".join(lines), encoding="utf-8")
    assert by_pixel(load_ground(ruler, tmp_path / "l.csv").samples) == PLANTED


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("l.csv", b"x;y;label\n500,705;3999795;a\n", "row 2: cannot read '500,705'"),
        ("l.csv", b"lon,lat,label\n36.14,-80.99,a\n", "not swapped"),
        ("l.csv", b"lon,label\n1,a\n", "longitude and latitude"),
        ("l.geojson", b'{"type": "FeatureCollection", "features": [{', "cannot be read"),
        ("l.geojson", b'{"type": "FeatureCollection", "features": []}', "no features"),
        ("l.xlsx", b"text", "not a readable workbook"),
    ],
)
def test_faulty_label_files_are_explained(ruler, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_ground(ruler, tmp_path / name)


def test_geojson_in_another_encoding_is_refused(ruler, tmp_path):
    path = write_features(tmp_path / "l.geojson", POINTS)
    path.write_bytes(path.read_bytes().replace(b'"b"', '"prés"'.encode("cp1252")))
    with pytest.raises(InputError, match="UTF-8"):
        load_ground(ruler, path)


def test_a_mistyped_feature_is_not_lost_in_silence(ruler, tmp_path):
    path = write_features(tmp_path / "l.geojson", POINTS)
    path.write_text(path.read_text().replace('"Feature"', '"feature"', 1))
    with pytest.raises(InputError, match="only 2 of its 3 features"):
        load_ground(ruler, path)


def test_too_many_features_are_refused(load, monkeypatch):
    monkeypatch.setattr(vectors, "MAX_LABEL_FEATURES", 2)
    with pytest.raises(InputError, match="more than 2 features"):
        load(POINTS)


def test_a_raster_needs_labels(ruler):
    with pytest.raises(InputError, match="--labels"):
        load_dataset([ruler], {})


def test_an_area_is_the_union_of_polygons_in_the_given_system(tmp_path):
    features = [(block(0, 0, 10, 10), "a"), (block(5, 0, 20, 10), "b"), *POINTS]
    frame(features).to_crs(4326).to_file(tmp_path / "area.gpkg")
    grid = Grid(CRS.from_string(UTM), GRID, 50, 50)
    area = read_area(tmp_path / "area.gpkg", grid, "scene.tif", [])
    assert area.symmetric_difference(block(0, 0, 20, 10)).area < 1
    with pytest.raises(InputError, match="no polygons"):
        read_area(write_features(tmp_path / "points.json", POINTS), grid, "scene.tif", [])


@pytest.mark.parametrize(("side", "chip_size"), [(0, 256), (10, 32), (70, 64), (300, 256)])
def test_the_default_scene_fits_the_polygons_of_a_drone_flight(tmp_path, side, chip_size):
    grid = rasterio.Affine(0.05, 0, 0, 0, -0.05, 40)
    ortho = write_raster(tmp_path / "ortho.tif", np.ones((1, 640, 320), np.uint8), grid)
    centres = {"crop": shapely.Point(8, 32), "weed": shapely.Point(8, 16)}
    plots = [
        (centre.buffer(side * 0.025, cap_style="square") if side else centre, name)
        for name, centre in centres.items()
    ]
    labels = write_features(tmp_path / "plots.json", plots)
    dataset = load_ground(ortho, labels, chip_size=None, unit="scene")
    assert dataset.samples.imagery.chip_size == chip_size
