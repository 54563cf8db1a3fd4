from types import SimpleNamespace

import numpy as np
import pytest
import shapely
from affine import Affine
from numpy.testing import assert_allclose
from rasterio.crs import CRS

from rarescene.errors import InputError
from rarescene.io.crs import LON_LAT, transformer
from rarescene.io.grid import Grid
from rarescene.io.reprojection import outlines_on, shapes_on

PROJECTIONS = ["EPSG:32760", "EPSG:32701", "EPSG:3857"]
ACROSS = shapely.box(179.99, -16.82, -179.99, -16.81)  # as a file in degrees has it


def layer(shapes, crs=LON_LAT):
    return SimpleNamespace(source="labels.gpkg", shapes=np.array(shapes, object), crs=crs)


def local(name):
    return f'LOCAL_CS["{name}",UNIT["metre",1]]'


def at_fiji(crs, turns=0):
    """100 × 100 pixels of about 100 m, with 180° down the middle."""
    x, y = transformer(LON_LAT, crs).transform(180, -16.8)
    size = 0.001 if crs == LON_LAT else 100
    corner = Affine(size, 0, x + 360 * turns - 50 * size, 0, -size, y + 50 * size)
    return Grid(CRS.from_user_input(crs), corner, 100, 100)


def share_on(grid, shape):
    frame = shapely.Polygon(np.column_stack(grid.outline(grid.crs)))
    return shape.intersection(frame).area / frame.area


@pytest.mark.parametrize("place", [shapes_on, outlines_on])
@pytest.mark.parametrize(
    "grid",
    [at_fiji(LON_LAT), at_fiji(LON_LAT, -1), *map(at_fiji, PROJECTIONS)],
)
def test_a_polygon_across_the_antimeridian_stays_whole(grid, place):
    in_utm = shapely.transform(
        ACROSS, transformer(LON_LAT, "EPSG:32760").transform, interleaved=False
    )
    split = shapely.multipolygons(
        [shapely.box(179.99, -16.82, 180, -16.81), shapely.box(-180, -16.82, -179.99, -16.81)]
    )
    in_degrees = layer([ACROSS, shapely.box(179.99, -16.82, 180.01, -16.81), split, None])
    *shapes, missing = place(in_degrees, grid, "scene.tif")
    shapes += [*place(layer([in_utm], "EPSG:32760"), grid, "scene.tif")]
    shares = [share_on(grid, shapely.make_valid(shape, method="structure")) for shape in shapes]
    assert missing is None and 0.019 < shares[0] < 0.027
    assert_allclose(shares, shares[0], rtol=1e-3)


def test_longitudes_are_counted_as_a_grid_from_0_to_360_counts_them():
    grid = Grid(CRS.from_epsg(4326), Affine(1, 0, 0, 0, -1, 90), 360, 180)
    point, seam = shapes_on(layer([shapely.Point(-70, 5), shapely.box(-2, 0, 1, 1)]), grid, "a")
    assert (point.x, point.y) == (290, 5)
    assert seam.equals(shapely.box(0, 0, 1, 1) | shapely.box(358, 0, 360, 1))


@pytest.mark.parametrize("crs", [LON_LAT, "EPSG:32760", "EPSG:3857"])
def test_an_outline_of_the_world_covers_a_raster_and_one_far_away_does_not(crs):
    grid = at_fiji(crs)
    world, far = outlines_on(
        layer([shapely.box(-180, -80, 180, 80), shapely.box(-20, -30, 10, 30)]), grid, "a"
    )
    assert share_on(grid, world) == pytest.approx(1)
    assert far is None or not share_on(grid, far)


@pytest.mark.parametrize("name", ["WGS 84 / UTM zone 60S", "WGS_1984_UTM_Zone_60S"])
def test_a_local_system_with_a_real_name_is_reprojected(name):
    point = shapely.Point(transformer(LON_LAT, "EPSG:32760").transform(180.01, -16.8))
    (moved,) = shapes_on(layer([point], local(name)), at_fiji(LON_LAT), "scene.tif")
    assert_allclose([moved.x, moved.y], [180.01, -16.8])


def test_a_site_grid_matches_only_its_namesake_and_is_blamed():
    site = Grid(CRS.from_wkt(local("Mine grid")), Affine.scale(2, -2), 9, 9)
    points = [shapely.Point(1, -2)]
    assert shapes_on(layer(points, local("Mine_Grid")), site, "scene.tif")[0] == points[0]
    with pytest.raises(InputError, match=r"^scene\.tif is in .* 'Mine grid'"):
        shapes_on(layer(points), site, "scene.tif")
    with pytest.raises(InputError, match=r"^labels\.gpkg is in .* 'foo'"):
        shapes_on(layer(points, local("foo")), at_fiji(LON_LAT), "scene.tif")
