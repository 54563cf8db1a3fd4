"""The hectares of a map add up to its area of interest, not to the cells that it touches."""

import shutil

import geopandas
import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from pyproj import Geod
from rasterio import Affine
from shapely.affinity import affine_transform

import rarescene
from rarescene.area_estimation.class_map import open_class_map
from rarescene.area_estimation.sampling import draw_cells
from tests.mapping.planted import (
    NAMES,
    NORTH_UP,
    UTM,
    make_model,
    paint,
    predict,
    random_labels,
    write_raster,
)

LABELS = random_labels(5, 5)
RING = shapely.Point(20, 20).buffer(15.3) - shapely.Point(22, 19).buffer(4)  # in pixels


def map_area(folder, name, area=RING, transform=NORTH_UP, crs=UTM, stride=8, **options):
    source = write_raster(folder / "in.tif", paint(LABELS, 8), transform, crs)
    placed = affine_transform(area, transform.to_shapely())
    geopandas.GeoDataFrame(geometry=[placed], crs=crs).to_file(folder / "area.gpkg")
    options |= {"aoi": folder / "area.gpkg", "stride": stride}
    return predict(make_model(), source, folder / name, **options)


def planted_hectares(area=RING):
    rows, columns = np.indices(LABELS.shape).reshape(2, -1) * 8
    within = shapely.area(shapely.box(columns, rows, columns + 8, rows + 8) & area)
    return dict(zip(NAMES, np.bincount(LABELS.ravel(), within) / 100, strict=True))


def hectares(path, **options):
    return {name: row.hectares for name, row in rarescene.areas(path, **options).classes.items()}


def test_classes_add_up_after_the_map_is_moved_and_with_a_reference_sample(tmp_path):
    map_area(tmp_path, "map.tif")
    (tmp_path / "area.gpkg").unlink()
    path = shutil.move(tmp_path / "map.tif", tmp_path / "moved.tif")
    assert hectares(path) == pytest.approx(planted_hectares())
    rarescene.sample(path, output=tmp_path / "points.gpkg", size=12)
    points = geopandas.read_file(tmp_path / "points.gpkg", layer="points")
    assert points.weight.sum() == pytest.approx(RING.area / 100)
    points.assign(label=points.stratum).to_file(tmp_path / "labelled.gpkg")
    assert hectares(path, reference=tmp_path / "labelled.gpkg") == pytest.approx(planted_hectares())


def test_cells_that_barely_touch_the_area_are_seldom_sampled(tmp_path):
    map_area(tmp_path, "map.tif", shapely.box(7.99, 7.99, 32.01, 32.01))
    with open_class_map(tmp_path / "map.tif") as found:
        drawn = [draw_cells(found, np.ones(3, int), seed).centres for seed in range(5)]
    within = affine_transform(shapely.box(8, 8, 32, 32), NORTH_UP.to_shapely())
    assert shapely.contains_xy(within, np.concatenate(drawn)).all()


def test_in_degrees_and_at_a_stride_that_overhangs_the_raster(tmp_path):
    degrees = Affine(0.001, 0, 15, 0, -0.001, 60)
    map_area(tmp_path, "map.tif", shapely.box(3.5, 2, 90, 90), degrees, "EPSG:4326", stride=7)
    metres, _ = Geod(ellps="WGS84").geometry_area_perimeter(
        shapely.box(15.0035, 59.96, 15.04, 59.998)
    )
    assert sum(hectares(tmp_path / "map.tif").values()) == pytest.approx(metres / 1e4, rel=1e-4)


@pytest.mark.parametrize("dissolve", [False, True])
def test_cells_and_patches_end_at_the_outline(tmp_path, dissolve):
    wavy = RING.segmentize(0.05)  # long enough to be cut in halves
    summary = map_area(tmp_path, "map.gpkg", wavy, dissolve=dissolve, min_area=1e-9)
    frame = pyogrio.read_dataframe(tmp_path / "map.gpkg")
    assert (frame.area.groupby(frame.label).sum() / 1e4).to_dict() == pytest.approx(
        planted_hectares()
    )
    assert {name: row.before for name, row in summary.specks.items()} == pytest.approx(
        planted_hectares()
    )
    if dissolve:
        assert frame.hectares.tolist() == pytest.approx((frame.area / 1e4).tolist())


def test_an_intricate_outline_is_exact_and_takes_no_room(tmp_path):
    plots = shapely.buffer(shapely.points(np.mgrid[1:40:2, 1:40:2].reshape(2, -1).T), 0.7)
    map_area(tmp_path, "map.tif", shapely.multipolygons(plots))
    assert hectares(tmp_path / "map.tif") == pytest.approx(
        planted_hectares(shapely.multipolygons(plots))
    )
    with rasterio.open(tmp_path / "map.tif") as file:
        assert len(file.tags()["area_of_interest"]) < 500


def test_an_edited_map_is_measured_anew_and_a_resampled_one_gets_a_warning(tmp_path):
    map_area(tmp_path, "map.tif")
    with rasterio.open(tmp_path / "map.tif") as file:
        codes, transform, tags = file.read(), file.transform, file.tags()
    for name, scale in (("edited.tif", 1), ("coarse.tif", 2)):
        edited = np.where(codes == 255, codes, 2)
        write_raster(tmp_path / name, edited, transform @ Affine.scale(scale), nodata=255)
        with rasterio.open(tmp_path / name, "r+") as file:
            file.update_tags(**tags)
    assert hectares(tmp_path / "edited.tif")["forest"] == pytest.approx(RING.area / 100)
    assert "count in full" in rarescene.areas(tmp_path / "coarse.tif").notices[-1]
