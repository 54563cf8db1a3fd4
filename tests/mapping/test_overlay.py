"""Exact sums over polygons, against GEOS's areas of their intersections with the cells."""

import numpy as np
import pytest
import shapely
from rasterio.windows import Window

from rarescene.mapping import overlay
from rarescene.mapping.overlay import Overlay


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
        Overlay(polygons).add(window, values[window.toslices()], sums)
    assert sums == pytest.approx(np.einsum("prc,rck->pk", parts, values), abs=1e-9)
    for polygon, covered in zip(polygons, parts, strict=True):
        found = Overlay(np.array([polygon, None])).covers(Window(2, 1, 6, 5))
        assert np.array_equal(found, covered[1:6, 2:] > 0)
