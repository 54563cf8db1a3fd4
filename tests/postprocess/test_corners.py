"""Outlines from corners, against GEOS's union of the cells."""

import numpy as np
import pytest
import shapely
from affine import Affine
from scipy import ndimage
from shapely.affinity import affine_transform

from rarescene.postprocess.corners import find_corners, polygons_of


@pytest.mark.parametrize("transform", [Affine.identity(), Affine(2, 0, 50, 0, -2, 70)])
@pytest.mark.parametrize("share", [0.3, 0.6, 0.75, 1])
def test_each_patch_is_the_union_of_its_cells(share, transform):
    """At 0.6 and 0.75, a large patch touches itself and its holes across many corners."""
    numbers, count = ndimage.label(np.random.default_rng(0).random((24, 30)) < share)
    corners = find_corners(np.pad(numbers, ((1, 1), (0, 0))) - 1, top=5)
    polygons = polygons_of(corners, transform)
    assert len(polygons) == count and shapely.is_valid(polygons).all()
    for number, polygon in enumerate(polygons, 1):
        rows, columns = np.nonzero(numbers == number)
        cells = shapely.union_all(shapely.box(columns, rows + 5, columns + 1, rows + 6))
        assert polygon.equals(affine_transform(cells, transform.to_shapely()))
        assert polygon.exterior.is_ccw and not any(hole.is_ccw for hole in polygon.interiors)
