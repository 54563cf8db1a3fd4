"""The graph of a tile's patches, against SciPy's labelling and a count of cell sides."""

from collections import Counter

import numpy as np
import pytest
from scipy import ndimage

from rarescene.postprocess.cell_runs import CellRuns
from rarescene.postprocess.patch_graph import PatchGraph


@pytest.mark.parametrize("shape", [(1, 1), (1, 30), (30, 1), (17, 23)])
def test_areas_borders_and_edges_are_those_of_the_cells(shape):
    random = np.random.default_rng(1)
    values, areas = random.choice(4, shape, p=[0.1, 0.6, 0.2, 0.1]), random.random(shape)
    runs = CellRuns.of(values)
    graph, run_ids = PatchGraph.of_runs(runs, areas)
    ids = runs.painted(run_ids)

    assert len(graph) == sum(ndimage.label(values == value)[1] for value in (1, 2, 3))
    assert np.array_equal(np.append(graph.labels, 0)[ids], values)
    assert graph.areas == pytest.approx(np.bincount(ids[ids >= 0], areas[ids >= 0]))
    outer = {*ids[0], *ids[-1], *ids[:, 0], *ids[:, -1]} - {-1}
    assert set(np.flatnonzero(graph.at_edge)) == outer
    sides = Counter(
        (min(pair), max(pair))
        for first, second in [(ids[1:], ids[:-1]), (ids[:, 1:], ids[:, :-1])]
        for pair in zip(first.flat, second.flat, strict=True)
        if 0 <= min(pair) < max(pair)
    )
    assert dict(zip(map(tuple, graph.pairs.T), graph.lengths, strict=True)) == sides


def test_patches_within_a_tile_that_are_large_enough_are_settled():
    values = np.ones((9, 9), int)
    values[2:4, 2:4] = values[5:7, 5:7] = values[0, 8] = 2
    graph, _ = PatchGraph.of_runs(CellRuns.of(values), np.ones(1))
    unsettled, _ = graph.unsettled(min_area=3)
    assert unsettled.areas.tolist() == [72, 1] and unsettled.pairs.tolist() == [[0], [1]]
