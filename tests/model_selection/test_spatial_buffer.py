from dataclasses import replace

import numpy as np
import pytest

import rarescene
from rarescene.errors import InputError
from rarescene.model_selection.distances import from_ground, from_test_samples
from rarescene.model_selection.folds import make_folds
from rarescene.model_selection.hold_out import hold_out
from rarescene.model_selection.spatial_buffer import match_to_ground, narrowest_buffer
from tests.fields import QUICK, in_fields, scattered, write_fields, write_points
from tests.synthetic import make_imagery, make_samples

GROUND = np.random.default_rng(0).integers(0, 1000, (5000, 2))


def placed(pixels, size=15, are_points=True, pixel_size=30):
    samples = make_samples((len(pixels) // 2, len(pixels) - len(pixels) // 2), size=1)
    origins = np.asarray(pixels).astype(int) - (size - 1) // 2
    imagery = make_imagery(size=size).model_copy(update={"pixel_size": pixel_size})
    buffer = narrowest_buffer(imagery, are_points, 1000**2)
    return replace(samples, origins=origins, imagery=imagery, buffer=buffer)


def around(centres, each, spread, seed=1):
    offsets = np.random.default_rng(seed).uniform(-spread, spread, (len(centres), each, 2))
    return (centres[:, None] + offsets).reshape(-1, 2)


def lattice(across):
    return (np.argwhere(np.ones((across, across))) + 0.5) * 1000 / across


@pytest.mark.parametrize("seed", range(5))
def test_well_spread_points_are_tested_as_near_as_the_map_lies(seed):
    samples = placed(np.random.default_rng(seed).integers(0, 1000, (1500, 2)))
    matched = match_to_ground(samples, GROUND)
    assert (matched.groups == samples.groups).all() and matched.clearance == 2
    tested = from_test_samples(matched, make_folds(matched, 5, 0)).quantile(0.5)
    assert 1 <= tested / from_ground(samples, GROUND).quantile(0.5) < 2


@pytest.mark.parametrize(("size", "are_points"), [(15, False), (64, True)])
def test_areas_and_scenes_keep_a_chip_apart(size, are_points):
    assert match_to_ground(placed(lattice(12), size, are_points), GROUND).clearance == size


def test_areas_on_fine_pixels_keep_further_apart_than_a_chip_where_there_is_room():
    areas = placed(lattice(12), are_points=False, pixel_size=0.1)
    assert match_to_ground(areas, GROUND).clearance == 32
    assert match_to_ground(placed(lattice(12), pixel_size=0.1), GROUND).clearance == 2
    assert narrowest_buffer(areas.imagery, False, 300**2) == 15


@pytest.mark.parametrize(("across", "each", "spread"), [(5, 15, 40), (8, 3, 4), (2, 60, 20)])
def test_each_cluster_becomes_a_group(across, each, spread):
    matched = match_to_ground(placed(around(lattice(across), each, spread)), GROUND)
    groups = matched.groups.reshape(-1, each)
    assert (groups == groups[:, :1]).all() and len(set(groups[:, 0])) == across**2


def test_points_in_rows_are_grouped_by_row():
    rows = [(row, column) for row in range(50, 1000, 100) for column in range(400, 600, 5)]
    matched = match_to_ground(placed(rows), GROUND)
    assert len(set(zip(matched.groups, np.array(rows)[:, 0], strict=True))) == 10
    assert len(set(matched.groups)) == 10


def test_clusters_among_scattered_points_are_grouped_and_the_rest_stay_apart():
    pixels = np.vstack([around(lattice(3) + 31, 30, 6), lattice(12)])
    groups = match_to_ground(placed(pixels), GROUND).groups
    assert len(set(groups[:270])) == 9 and len(set(groups[270:])) == 144


def test_labels_in_a_corner_get_a_wide_buffer_that_leaves_enough_to_train_on():
    samples = placed(np.random.default_rng(0).integers(0, 400, (400, 2)))
    matched = match_to_ground(samples, GROUND)
    folds = make_folds(matched, 5, 0)
    assert from_test_samples(matched, folds).values[0] >= matched.buffer >= 30
    assert 1 - folds.excluded.mean() > 0.4 and len(set(matched.groups)) >= 20
    training, held = hold_out(matched, 0.2, 0)
    gaps = abs(matched.origins[training][:, None] - matched.origins[held]).max(axis=2)
    assert gaps.min() >= matched.buffer


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    path = tmp_path_factory.mktemp("fields") / "scene.tif"
    return path, write_fields(path)


def test_fields_whose_classes_were_drawn_by_lot_score_as_chance(scene, tmp_path):
    lots = np.random.default_rng(3).integers(0, 3, (12, 12)).repeat(16, 0).repeat(16, 1)
    labels = write_points(tmp_path / "points.geojson", lots, in_fields())
    metrics = rarescene.train(scene[0], labels=labels, chip_size=1).metrics
    low, high = metrics["intervals"]["balanced_accuracy"]
    assert metrics["groups"] == 36 and low < 1 / 3 < high < 0.7


def test_a_split_that_cuts_through_clusters_is_refused_and_one_by_cluster_is_not(scene, tmp_path):
    def train(rows):
        parts = np.where(rows, "test", "train").tolist()
        labels = write_points(tmp_path / "points.geojson", scene[1], in_fields(), split=parts)
        return rarescene.train(scene[0], labels=labels, chip_size=1, **QUICK).metrics

    with pytest.raises(InputError, match="whole clusters"):
        train(np.arange(360) % 5 == 0)
    metrics = train(np.arange(360) // 10 % 3 == 0)
    assert (metrics["samples"], metrics["groups"]) == (120, 12)


def test_the_report_says_when_most_of_the_raster_is_beyond_its_tests(scene, tmp_path):
    def trust(pixels):
        labels = write_points(tmp_path / "points.geojson", scene[1], pixels)
        return rarescene.train(scene[0], labels=labels, **QUICK).metrics["trust"]

    assert trust(scattered(scene[1], 300))["level"] == "sound"
    corner = trust(scattered(scene[1][:64, :64], 300))
    assert corner["level"] == "unreliable" and "further from the labels" in corner["reasons"][0]


def test_a_split_of_scattered_points_keeps_nearly_all_its_training_labels(scene, tmp_path):
    parts = ["train", "train", "test"] * 200
    labels = write_points(tmp_path / "a.geojson", scene[1], scattered(scene[1], 600), split=parts)
    assert rarescene.inspect(scene[0], labels=labels, chip_size=15).samples > 360
