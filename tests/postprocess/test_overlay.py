"""Exact sums over polygons, against GEOS's areas of their intersections with the cells."""

import numpy as np
import pytest
import shapely
from rasterio.windows import Window

from rarescene.postprocess import overlay
from rarescene.postprocess.overlay import Overlay


@pytest.mark.parametrize("on_the_grid", [False, True])
def test_sums_are_weighted_by_the_covered_part_of_each_cell(monkeypatch, on_the_grid):
    monkeypatch.setattr(overlay, "_AT_ONCE", 7)
    random = np.random.default_rng(0)
    sizes = random.choice([0.05, 1, 6], (40, 1, 1))
    rings = random.uniform(-1, 9, (40, 1, 2)) + sizes * random.normal(size=(40, 6, 2))
    polygons = shapely.polygons(rings.round() if on_the_grid else rings)
    polygons = shapely.make_valid(polygons, method="structure", keep_collapsed=False)
    polygons[0] = shapely.box(-5, -5, 20, 20) - shapely.box(1.5, 1, 6, 5.5)
    values = random.uniform(size=(7, 8, 2))
    rows, columns = np.indices((7, 8))
    cells = shapely.box(columns, rows, columns + 1, rows + 1)
    parts = shapely.area(shapely.intersection(polygons[:, None, None], cells))

    sums = np.zeros((40, 2))
    for window in (Window(0, 0, 5, 3), Window(5, 0, 3, 3), Window(0, 3, 8, 4)):
        Overlay(polygons).add(window, values[window.toslices()].transpose(2, 0, 1), sums)
    assert sums == pytest.approx(np.einsum("prc,rck->pk", parts, values), abs=1e-9)
    for polygon, covered in zip(polygons, parts, strict=True):
        found = Overlay(np.array([polygon, None])).covers(Window(2, 1, 6, 5))
        assert np.array_equal(found, covered[1:6, 2:] > 0)


def test_a_long_outline_is_cut_only_for_the_windows_that_it_crosses(monkeypatch):
    district = shapely.Point(50, 50).buffer(48, quad_segs=500)
    windows = [Window(x, y, 10, 10) for x in range(0, 100, 10) for y in range(0, 100, 10)]
    boxes = [shapely.box(x, y, x + 10, y + 10) for x, y, *_ in map(Window.flatten, windows)]
    cut, intersection = [], shapely.intersection
    monkeypatch.setattr(
        shapely, "intersection", lambda shapes, box: cut.extend(shapes) or intersection(shapes, box)
    )
    laid, sums = Overlay(np.array([district])), np.zeros((1, 1))
    for window in windows:
        laid.add(window, [np.ones((10, 10))], sums)
    assert sums.item() == pytest.approx(district.area)
    assert len(cut) == shapely.intersects(district.exterior, boxes).sum() < 50
