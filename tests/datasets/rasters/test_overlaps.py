"""Labels that lie on each other, and features of several parts."""

import itertools

import numpy as np
import pytest
import shapely

from rarescene.datasets.rasters.feature_parts import group_parts
from tests.labelled_files import (
    block,
    by_pixel,
    load_ground,
    on_grid,
    point,
    said,
    write_features,
    write_raster,
    write_ruler,
)


@pytest.fixture
def load(tmp_path):
    ruler = write_ruler(tmp_path / "ruler.tif", 64)

    def load(*files, **options):
        paths = [write_features(tmp_path / f"{n}.geojson", own) for n, own in enumerate(files)]
        return load_ground(ruler, paths, **options)

    return load


def painted(*blocks):
    """The class of each pixel, where later blocks are painted over earlier ones."""
    pixels = {}
    for (top, left, bottom, right), label in blocks:
        pixels |= dict.fromkeys(itertools.product(range(top, bottom), range(left, right)), label)
    return {pixel: label for pixel, label in pixels.items() if label}


def drawn(*blocks):
    return [(block(*bounds), label) for bounds, label in blocks]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_an_island_in_a_pond_in_a_forest_whatever_the_order_and_files(load, order):
    blocks = [((0, 0, 9, 9), "forest"), ((1, 1, 7, 7), "water"), ((2, 2, 6, 6), "forest")]
    features = drawn(*(blocks[index] for index in order))
    for dataset in (load(features), load(features[:1], features[1:])):
        assert by_pixel(dataset.samples) == painted(*blocks)
        assert len(dataset.samples) == 81 and not dataset.findings.conflicts


@pytest.mark.parametrize("pond", [(1, 1, 4, 6), (1, 3, 4, 7)], ids=["pokes out", "on the border"])
def test_a_pond_between_two_polygons_has_its_ground(load, pond):
    blocks = [((0, 0, 6, 5), "forest"), ((0, 5, 6, 10), "crop"), (pond, "water")]
    assert by_pixel(load(drawn(*blocks)).samples) == painted(*blocks)


def test_points_lines_and_specks_have_their_pixels(load):
    road = on_grid(shapely.LineString([(0, 4.5), (5, 4.5)]))
    marks = [(point(1, 1), "hut"), (road, "road"), (block(2.1, 3.1, 2.4, 3.4), "well")]
    dataset = load([(block(0, 0, 6, 5), "forest"), *marks])
    expected = painted(((0, 0, 6, 5), "forest"), ((4, 0, 5, 5), "road"))
    found = by_pixel(dataset.samples)
    assert found.items() <= (expected | {(1, 1): "hut", (2, 3): "well"}).items()
    assert len(found) == len(dataset.samples) and dataset.samples.counts[1:].tolist() == [1, 5, 1]


def test_ground_that_merely_overlaps_goes_to_neither_and_is_counted(load):
    blocks = [((0, 0, 5, 6), "forest"), ((0, 3, 5, 8), "crop")]
    dataset = load(drawn(*blocks, ((1, 4, 2, 5), "water")))
    expected = painted(*blocks, ((0, 3, 5, 6), None), ((1, 4, 2, 5), "water"))
    assert by_pixel(dataset.samples) == expected
    assert "1 place (crop and forest). That ground, 14 pixels" in said(dataset)


def test_one_outline_with_two_classes_gives_nothing(load):
    twins = drawn(((0, 0, 5, 5), "forest"), ((0, 0.05, 5, 5.05), "crop"))
    dataset = load([*twins, (point(60, 60), "far"), (point(30, 30), "crop")])
    assert by_pixel(dataset.samples) == {(60, 60): "far", (30, 30): "crop"}
    assert dataset.findings.dropped == {
        "covered by labels of other classes": {"crop": 1, "forest": 1}
    }


def test_cover_does_not_count_the_forest_under_a_lake(load):
    features = drawn(((0, 0, 24, 24), "forest"), ((8, 8, 16, 16), "water"))
    samples = load(features, chip_size=8, min_cover=0.2).samples
    assert samples.targets.sum(axis=0).tolist() == [8, 1]


def test_a_polygon_on_a_label_raster_has_its_ground(tmp_path):
    ruler = write_ruler(tmp_path / "ruler.tif", 30)
    raster = write_raster(tmp_path / "l.tif", np.ones((30, 30), "uint8"))
    features = [(block(0, 0, 20, 20), 2), (block(25, 25, 26, 26), 2)]  # the first is thinned
    found = by_pixel(
        load_ground(ruler, [raster, write_features(tmp_path / "l.geojson", features)]).samples
    )
    assert {label for pixel, label in found.items() if max(pixel) < 20} == {"2"}
    assert list(found.values()).count("1") == 900 - 401


def test_merged_features_give_the_samples_and_groups_of_plain_ones(load):
    fields = [block(row, column, row + 7, column + 7) for row in (0, 20) for column in (0, 20, 40)]
    points = [point(50, column) for column in range(0, 70, 10)] + [point(50, 99)]
    plain = load([(one, "field") for one in fields] + [(one, "tree") for one in points])
    for merged in (
        [(shapely.MultiPolygon(fields), "field"), (shapely.MultiPoint(points), "tree")],
        [(shapely.GeometryCollection(fields), "field"), (shapely.MultiPoint(points), "tree")],
    ):
        dataset = load(merged)
        assert by_pixel(dataset.samples) == by_pixel(plain.samples)
        assert np.array_equal(dataset.samples.groups, plain.samples.groups)
        assert dataset.findings.dropped == plain.findings.dropped == {"off the raster": {"tree": 1}}


def test_a_field_cut_by_a_track_is_one_place_and_a_landscape_is_many():
    def groups(*boxes):
        parts = shapely.box(*np.transpose(boxes))
        return len(set(group_parts(parts, np.zeros(len(parts), int))))

    assert groups((0, 0, 5, 5), (7, 0, 12, 5)) == 1
    assert groups((0, 0, 500, 500), (560, 0, 900, 500)) == 1
    assert groups((0, 0, 5, 5), (9, 0, 14, 5)) == 2
    assert groups(*[(x, 0, x + 5, 5) for x in range(0, 60, 6)]) == 10


def test_a_marker_in_a_field_is_no_class(load):
    labels = [1, 2, -9999, 255, 1]
    dataset = load([(point(9 * n, 0), label) for n, label in enumerate(labels)])
    assert dataset.samples.classes.codes == (1, 2)
    assert '-9999 and 255 are taken to mean "not labelled"' in said(dataset)
    named = [{"label": name, "code": code} for name, code in (("a", 1), ("b", 2), ("cloud", 255))]
    dataset = load([(point(9 * n, 0), fields) for n, fields in enumerate(named)])
    assert dataset.samples.classes.codes == (1, 2, 255)
