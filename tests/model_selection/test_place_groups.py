import numpy as np
import pytest
from pyproj import Geod

from rarescene.model_selection.folds import make_folds
from rarescene.model_selection.grouping import on_a_plane
from rarescene.model_selection.place_groups import group_by_place
from tests.planted_rows import dataset_of


def farms(count, each, spread=30):
    rng = np.random.default_rng(0)
    farm = np.repeat(np.arange(count), each)
    centres = np.column_stack([np.arange(count) % 6, np.arange(count) // 6]) * 2000
    centres = centres + rng.uniform(-300, 300, centres.shape)
    return centres[farm] + rng.normal(0, spread, (len(farm), 2)), farm


@pytest.mark.parametrize("count", [60, 500, 20_000])
def test_scattered_places_are_left_alone(count):
    places = np.random.default_rng(0).uniform(0, 5000, (count, 2))
    assert group_by_place(places, np.arange(count)) is None


@pytest.mark.parametrize(("count", "each"), [(8, 30), (30, 12), (36, 200)])
def test_the_samples_of_a_farm_stay_together(count, each):
    places, farm = farms(count, each)
    clusters = group_by_place(places, np.arange(len(farm)))
    assert count / 2 < len(np.unique(clusters)) <= count
    assert all(len(set(clusters[farm == one])) == 1 for one in range(count))


def test_a_transect_can_be_grouped():
    along = np.concatenate([start + np.arange(10.0) for start in range(0, 25_000, 1000)])
    clusters = group_by_place(np.column_stack([along, along]), np.arange(len(along)))
    assert (np.ptp(clusters.reshape(25, 10), axis=1) == 0).all()


def test_coordinates_give_spatial_folds_and_rows_without_them_are_kept():
    places, farm = farms(30, 8)
    places[:5] = np.nan
    columns = {"farm": farm + np.random.default_rng(0).uniform(0, 0.9, len(farm))}
    samples = dataset_of(columns, farm % 3, coordinates=places).samples
    folds, farm = make_folds(samples, 5, 0), samples.values()[:, 0].astype(int)
    assert len(samples) == 240
    assert all(len(set(folds.assignment[farm == one])) == 1 for one in range(1, 30))


def test_equal_rows_are_copies_only_where_values_tell_rows_apart():
    rng = np.random.default_rng(0)
    labels, amounts = np.tile(np.arange(100) % 2, 2), np.tile(rng.normal(size=(3, 100)), 2)
    copied = dataset_of(dict(zip("abc", amounts, strict=True)), labels).samples
    coded = dataset_of({"rock": rng.choice(["lime", "sand"], 200)}, labels).samples
    assert [len(np.unique(each.groups)) for each in (copied, coded)] == [100, 200]


def test_the_folds_of_a_large_table_share_out_a_rare_class():
    labels = np.repeat([0, 1, 2], [5600, 390, 10])
    samples = dataset_of({"a": np.arange(6000.0)}, labels).samples
    folds = make_folds(samples, 5, 0)
    counts = np.array([samples.take(folds.testing(fold)).counts for fold in range(5)])
    np.testing.assert_allclose(counts, [[1120, 78, 2]] * 5, rtol=0.02)


def test_degrees_become_metres_across_the_date_line():
    lon_lat = np.array([[179.9, 65], [-179.8, 65.1], [np.nan, np.nan]])
    first, second, unknown = on_a_plane(lon_lat)
    metres = Geod(ellps="WGS84").inv(*lon_lat[0], *lon_lat[1])[2]
    assert np.linalg.norm(first - second) == pytest.approx(metres, rel=0.01)
    assert np.isnan(unknown).all()
