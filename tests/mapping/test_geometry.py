"""Cells land on the right ground, and take the right pixels."""

import csv
import json

import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.warp import transform_geom

from rarescene.errors import InputError
from rarescene.io.source import open_source
from rarescene.mapping.aoi import AreaOfInterest
from rarescene.mapping.rasters import cell_grid, predict_windows
from tests.mapping.planted import (
    NAMES,
    NORTH_UP,
    UTM,
    make_model,
    paint,
    predict,
    random_labels,
    read_map,
    write_raster,
)


def write_area(path, in_pixels):
    on_ground = shapely.affinity.affine_transform(in_pixels, NORTH_UP.to_shapely())
    geometry = transform_geom(UTM, "EPSG:4326", shapely.geometry.mapping(on_ground))
    path.write_text(json.dumps({"type": "Feature", "properties": {}, "geometry": geometry}))
    return path


def test_a_raster_tiled_from_chips_gives_their_classes_at_their_places(tmp_path, small_windows):
    model, rng = make_model(), np.random.default_rng(0)
    pixels = rng.integers(1, 255, (3, 5 * 8, 7 * 8), np.uint8)  # close calls, all of them
    centres = {}
    for row, column in np.ndindex(5, 7):
        chip = pixels[:, row * 8 : row * 8 + 8, column * 8 : column * 8 + 8]
        place = NORTH_UP @ Affine.translation(column * 8, row * 8)
        write_raster(tmp_path / "chips" / f"{row}-{column}.tif", chip, place)
        centres[f"chips/{row}-{column}.tif"] = (500_040 + column * 80, 4_999_960 - row * 80)
    predict(model, tmp_path / "chips", tmp_path / "chips.csv")
    with (tmp_path / "chips.csv").open() as file:
        table = list(csv.DictReader(file))
    assert len(table) == 35 and {row["label"] for row in table} == set(NAMES)
    places = [centres[row["path"]] for row in table]

    def sample(name):
        with rasterio.open(tmp_path / name) as file:
            return [value.item() for value in file.sample(places)]

    for source in (write_raster(tmp_path / "whole.tif", pixels), tmp_path / "chips"):
        predict(model, source, tmp_path / "map.tif", overwrite=True, stride=8)
        assert [NAMES[code - 1] for code in sample("map.tif")] == [row["label"] for row in table]
        for column in ("confidence", "novelty"):
            expected = [float(row[column]) for row in table]
            assert sample(f"map.{column}.tif") == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("chip", "stride", "shape"),
    [(8, 8, (37, 43)), (8, 3, (25, 31)), (5, 1, (9, 11)), (4, 7, (40, 36)), (8, 8, (3, 5))],
)
def test_each_cell_is_its_centred_chip(tmp_path, small_windows, chip, stride, shape):
    rng = np.random.default_rng(1)
    pixels = rng.integers(1, 255, (3, *shape), np.uint8)
    pixels[:, rng.random(shape) < 0.3] = 0
    pixels[:, 8:20, 6:24] = 0
    source = write_raster(tmp_path / "in.tif", pixels, nodata=0)
    summary = predict(make_model(chip), source, tmp_path / "map.tif", stride=stride)
    found, confidence = read_map(tmp_path / "map.tif"), read_map(tmp_path / "map.confidence.tif")

    assert found.shape == tuple(-(-side // stride) for side in shape)
    rows, columns = np.indices(shape)
    for row, column in np.ndindex(found.shape):
        top, left = (index * stride - (chip - stride) // 2 for index in (row, column))
        seen = (top <= rows) & (rows < top + chip) & (left <= columns) & (columns < left + chip)
        seen &= pixels[0] > 0
        if not (seen & (rows // stride == row) & (columns // stride == column)).any():
            assert found[row, column] is confidence[row, column] is np.ma.masked
            continue
        odds = np.exp(pixels[:, seen].mean(axis=1) / 50)
        rounding = 2.5e-4 if stride == 1 else 1e-5
        assert confidence[row, column] == pytest.approx(odds.max() / odds.sum(), abs=rounding)
        assert odds[found[row, column] - 1] == pytest.approx(odds.max())
    assert sum(summary.counts.values()) == found.count()


@pytest.mark.parametrize(
    ("transform", "crs"),
    [
        (NORTH_UP @ Affine.rotation(30), UTM),
        (Affine(10, 0, 500_000, 0, 10, 5_000_000), UTM),
        (Affine(1e-4, 0, 15, 0, -1e-4, 60), "EPSG:4326"),
        (NORTH_UP, "+proj=eqearth +lon_0=11"),
        (Affine.identity(), None),
    ],
    ids=["rotated", "south-up", "degrees", "no code", "no place"],
)
def test_cells_land_on_the_right_ground(tmp_path, transform, crs):
    labels = random_labels(4, 6)
    source = write_raster(tmp_path / "in.tif", paint(labels, 8), transform, crs)
    predict(make_model(), source, tmp_path / "map.tif", stride=8)
    places = [transform @ (column * 8 + 1, row * 8 + 7) for row, column in np.ndindex(4, 6)]
    with rasterio.open(tmp_path / "map.tif") as file:
        assert file.crs == (crs and rasterio.CRS.from_user_input(crs))
        assert [value.item() for value in file.sample(places)] == list(labels.ravel() + 1)


def test_control_points_alone_are_warped(tmp_path):
    points = [
        rasterio.control.GroundControlPoint(row, column, *(NORTH_UP @ (column, row)))
        for row, column in [(0, 0), (0, 16), (16, 0), (16, 16)]
    ]
    source = write_raster(tmp_path / "in.tif", paint([[0, 1], [2, 0]], 8), None, gcps=points)
    predict(make_model(), source, tmp_path / "map.tif", stride=8)
    with rasterio.open(tmp_path / "map.tif") as file:
        assert list(file.sample([NORTH_UP @ (12, 4), NORTH_UP @ (4, 12)])) == [2, 3]


def test_a_spectral_model_maps_every_pixel_by_default(tmp_path):
    labels = random_labels(9, 13)
    source = write_raster(tmp_path / "in.tif", paint(labels))
    predict(make_model(chip=5, window=1), source, tmp_path / "map.tif")
    assert (read_map(tmp_path / "map.tif") == labels + 1).all()


def test_finer_pixels_are_mapped_in_cells_of_the_trained_size(tmp_path):
    labels = random_labels(3, 4)
    source = write_raster(tmp_path / "in.tif", paint(labels, 16), NORTH_UP @ Affine.scale(0.5))
    summary = predict(make_model(pixel_size=10), source, tmp_path / "map.tif", stride=8)
    with rasterio.open(tmp_path / "map.tif") as file:
        assert file.res == pytest.approx((80, 80), rel=0.01)
        assert (file.read(1)[:3, :4] == labels + 1).all()
    assert any("resampled" in notice.lower() for notice in summary.notices)


def test_an_area_crops_the_map_but_not_the_chips(tmp_path, small_windows):
    source = write_raster(tmp_path / "in.tif", paint(random_labels(40, 40)))
    # An L along cell edges, but for its right end, which reaches a little into one more cell.
    shape = shapely.box(8, 4, 12, 32) | shapely.box(8, 28, 36.5, 32)
    area = write_area(tmp_path / "area.geojson", shape)
    predict(make_model(), source, tmp_path / "all.tif", stride=4)
    predict(make_model(), source, tmp_path / "part.tif", stride=4, aoi=area)

    inside = np.zeros((7, 8), bool)
    inside[:, 0] = inside[-1] = True
    part, whole = (read_map(tmp_path / f"{name}.confidence.tif") for name in ("part", "all"))
    assert (~part.mask == inside).all()
    assert part[inside].tolist() == pytest.approx(whole[1:8, 2:10][inside].tolist())
    with rasterio.open(tmp_path / "part.tif") as file:
        assert file.transform == Affine(40, 0, 500_080, 0, -40, 4_999_960)


@pytest.mark.parametrize("seed", range(4))
def test_an_area_keeps_the_cells_that_it_overlaps(tmp_path, small_windows, seed):
    centre = shapely.Point(np.random.default_rng(seed).uniform(10, 50, 2))
    ring = centre.buffer(25, quad_segs=2) - centre.buffer(14, quad_segs=3)
    source = write_raster(tmp_path / "in.tif", paint(random_labels(60, 60)))
    path = write_area(tmp_path / "area.geojson", ring)
    kept = set()
    with open_source([source], {}) as raster:
        area = AreaOfInterest(path, raster, cell_grid(make_model(), raster, 3))
        for window in area.grid.windows(4, 5):
            corner = (area.grid.top + window.row_off, area.grid.left + window.col_off)
            kept |= set(map(tuple, np.argwhere(area.covers(window)) + corner))
    for row, column in np.ndindex(20, 20):
        overlap = shapely.box(column * 3, row * 3, column * 3 + 3, row * 3 + 3) & ring
        if not 0 < overlap.area < 1e-3:
            assert ((row, column) in kept) == (overlap.area > 0)


def test_windows_outside_the_area_are_not_read(tmp_path, small_windows, monkeypatch):
    source = write_raster(tmp_path / "in.tif", paint(random_labels(16, 16), 8))
    corners = shapely.box(1, 1, 2, 2) | shapely.box(125, 125, 200, 200)
    area = write_area(tmp_path / "area.geojson", corners)
    with open_source([source], {}) as raster:
        reads, read = [], raster.read_once
        monkeypatch.setattr(raster, "read_once", lambda *box: reads.append(box) or read(*box))
        aoi = AreaOfInterest(area, raster, cell_grid(make_model(), raster, 8))
        windows = list(predict_windows(make_model(), raster, aoi.grid, aoi))
    assert reads == [(0, 0, 32, 32), (96, 96, 32, 32)]
    assert [len(window.predictions) for window in windows] == [1, 1]


def test_an_area_elsewhere_is_refused_with_both_extents(tmp_path):
    source = write_raster(tmp_path / "in.tif", paint([[0]], 8))
    area = write_area(tmp_path / "area.geojson", shapely.box(100, 0, 200, 10))
    with pytest.raises(InputError, match=r"area\.geojson.*501000 to 502000.*500000 to 500080"):
        predict(make_model(), source, tmp_path / "map.tif", aoi=area)


def test_nothing_to_map_is_an_error(tmp_path):
    source = write_raster(tmp_path / "in.tif", np.zeros((3, 8, 8), np.uint8), nodata=0)
    with pytest.raises(InputError, match=r"in\.tif.*no valid pixel"):
        predict(make_model(), source, tmp_path / "map.tif")
    with pytest.raises(InputError, match="--stride is 0"):
        predict(make_model(), source, tmp_path / "map.tif", stride=0)
    assert [path.name for path in tmp_path.iterdir()] == ["in.tif"]
