"""Labels that describe the pixels of a drone's orthomosaic."""

import numpy as np
import pytest
import shapely
from rasterio import Affine

from rarescene.datasets.load import load_dataset
from rarescene.datasets.training_samples import record_of, seen_in_training
from rarescene.datasets.unlabelled import UnlabelledPoolReader
from rarescene.model_selection.distances import labelled_pixels
from rarescene.report.pictures import thumbnails
from tests.labelled_files import write_features, write_raster

GRID = Affine(0.05, 0, 500_000, 0, -0.05, 4_000_000)


@pytest.fixture(scope="module")
def ortho(tmp_path_factory):
    """16 bits and four bands, with a bright bar from column 660 on."""
    pixels = np.random.default_rng(0).integers(500, 510, (4, 600, 1200), np.uint16)
    pixels[:, :, 660:720] += 2500
    return write_raster(tmp_path_factory.mktemp("drone") / "ortho.tif", pixels, GRID)


def load(ortho, folder, features, **model):
    """Load features that are given in pixels."""
    placed = [
        (shapely.transform(shape, lambda x, y: GRID @ (x, y), interleaved=False), name)
        for shape, name in features
    ]
    return load_dataset([ortho], {"labels": write_features(folder / "a.json", placed)}, **model)


def test_samples_are_bounded_and_reach_the_edges_of_a_straight_road(ortho, tmp_path):
    roads = [(shapely.box(0, top, 1200, top + 20), "road") for top in range(0, 400, 40)]
    samples = load(ortho, tmp_path, [*roads, (shapely.box(0, 400, 1200, 600), "field")]).samples
    assert samples.counts.tolist() == [2000, 2000]
    across = np.bincount(labelled_pixels(samples)[samples.labels == 1, 0] % 40)
    assert len(across) == 20 and across.min() > 60  # of 100 on average


def test_a_point_or_line_weighs_in_the_class_mix_as_a_polygon_does(ortho, tmp_path):
    fields = [(shapely.box(left, 0, left + 300, 300), "field") for left in (0, 400)]
    road = (shapely.LineString([(0, 400), (1200, 400)]), "road")
    samples = load(ortho, tmp_path, [*fields, road, (shapely.Point(900, 500), "tree")]).samples
    assert samples.shares == pytest.approx([0.5, 0.25, 0.25], abs=0.001)


def test_a_picture_shows_the_surroundings_with_the_pixel_framed(ortho, tmp_path):
    points = [(shapely.Point(600.5, 300.5), "a"), (shapely.Point(200.5, 300.5), "b")]
    samples = load(ortho, tmp_path, points).samples
    chips = samples.take(samples.labels == 0).chips
    picture = np.asarray(next(thumbnails(chips, samples.imagery, side=241)))
    assert picture[0, 175, 2] < 50 < 200 < picture[0, 185, 2]  # the bar, 3 m from the label
    frame = np.argwhere((picture == (255, 235, 59)).all(axis=-1))
    assert frame.mean(axis=0) == pytest.approx([120, 120], abs=1) and np.ptp(frame) < 20


def points_at(places):
    return [(shapely.Point(x + 0.5, y + 0.5), "ab"[int(x > 600)]) for x, y in places.tolist()]


def test_test_points_within_view_of_training_points_are_seen_unless_chance_put_them_there(
    ortho, tmp_path
):
    sites = np.argwhere(np.ones((8, 4))) * 150 + 60
    trained = load(ortho, tmp_path, points_at(sites)).samples
    model, record = {"like": trained.imagery, "classes": trained.classes}, record_of(trained)
    beside = load(ortho, tmp_path, points_at(sites + 20), **model)  # their chips do not overlap
    assert seen_in_training(beside, record).all()
    anywhere = np.random.default_rng(0).integers((1200, 600), size=(300, 2))
    assert not seen_in_training(load(ortho, tmp_path, points_at(anywhere), **model), record).any()


def test_unlabelled_pixels_lie_out_of_view_of_labelled_ones(ortho, tmp_path):
    sites = np.argwhere(np.ones((8, 4))) * 150 + 60
    dataset = load(ortho, tmp_path, points_at(sites))
    chips = UnlabelledPoolReader([dataset], {}, 0).read([], 1000).chips
    drawn = np.array([chip.source.pixels[chip.index] for chip in chips])
    assert 32 <= np.abs(drawn[:, None] - sites[:, ::-1]).max(axis=2).min() < 40
