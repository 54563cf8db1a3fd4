"""Drawing cells from a map, window by window."""

import numpy as np

from rarescene.area_estimation import sampling
from rarescene.area_estimation.class_map import open_class_map
from tests.mapping.planted import write_raster


def test_sorting_only_the_likely_cells_draws_the_same_ones(tmp_path, monkeypatch):
    codes = np.random.default_rng(0).choice(
        [-100, 0, 7, 100], (1, 40, 50), p=[0.7, 0.2, 0.09, 0.01]
    )
    path = write_raster(tmp_path / "map.tif", codes.astype(np.int8), nodata=0)
    with open_class_map(path) as class_map:
        assert class_map.cells.tolist() == [(codes == code).sum() for code in (-100, 7, 100)]
        wanted = np.array([30, 0, class_map.cells[2]])
        sorted_all = sampling.draw_cells(class_map, wanted, seed=0)
        monkeypatch.setattr(sampling, "_FEW_CELLS", 0)
        drawn = sampling.draw_cells(class_map, wanted, seed=0)
    assert np.array_equal(np.bincount(drawn.classes), wanted)
    assert np.array_equal(drawn.centres, sorted_all.centres)
