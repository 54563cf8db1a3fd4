"""Labels that describe the pixels of a drone's orthomosaic."""

import numpy as np
import pytest
import shapely
from rasterio import Affine

from rarescene.datasets.load import load_dataset
from rarescene.model_selection.distances import labelled_pixels
from rarescene.report.pictures import thumbnails
from tests.labelled_files import write_features, write_raster

GRID = Affine(0.05, 0, 500_000, 0, -0.05, 4_000_000)


@pytest.fixture(scope="module")
def ortho(tmp_path_factory):
    """16 bits and four bands, with a bright bar from column 660 on."""
    pixels = np.full((4, 600, 1200), 500, np.uint16)
    pixels[:, :, 660:720] = 3000
    return write_raster(tmp_path_factory.mktemp("drone") / "ortho.tif", pixels, GRID)


def load(ortho, folder, features):
    """Load features that are given in pixels."""
    placed = [
        (shapely.transform(shape, lambda x, y: GRID @ (x, y), interleaved=False), name)
        for shape, name in features
    ]
    return load_dataset([ortho], {"labels": write_features(folder / "a.json", placed)}).samples


def test_samples_are_bounded_and_reach_the_edges_of_a_straight_road(ortho, tmp_path):
    roads = [(shapely.box(0, top, 1200, top + 20), "road") for top in range(0, 400, 40)]
    samples = load(ortho, tmp_path, [*roads, (shapely.box(0, 400, 1200, 600), "field")])
    assert samples.counts.tolist() == [2000, 2000]
    across = np.bincount(labelled_pixels(samples)[samples.labels == 1, 0] % 40)
    assert len(across) == 20 and across.min() > 60  # of 100 on average


def test_a_point_or_line_weighs_in_the_class_mix_as_a_polygon_does(ortho, tmp_path):
    fields = [(shapely.box(left, 0, left + 300, 300), "field") for left in (0, 400)]
    road = (shapely.LineString([(0, 400), (1200, 400)]), "road")
    samples = load(ortho, tmp_path, [*fields, road, (shapely.Point(900, 500), "tree")])
    assert samples.shares == pytest.approx([0.5, 0.25, 0.25], abs=0.001)


def test_a_picture_shows_the_surroundings_with_the_pixel_framed(ortho, tmp_path):
    points = [(shapely.Point(600.5, 300.5), "a"), (shapely.Point(200.5, 300.5), "b")]
    samples = load(ortho, tmp_path, points)
    chips = samples.take(samples.labels == 0).chips
    picture = np.asarray(next(thumbnails(chips, samples.imagery, side=241)))
    assert picture[0, 175, 2] < 50 < 200 < picture[0, 185, 2]  # the bar, 3 m from the label
    frame = np.argwhere((picture == (255, 235, 59)).all(axis=-1))
    assert frame.mean(axis=0) == pytest.approx([120, 120], abs=1) and np.ptp(frame) < 20
