"""The sieve removes patches under a minimum area."""

import geopandas
import numpy as np
import pytest
from affine import Affine
from scipy import ndimage
from shapely import box

from rarescene.errors import InputError
from rarescene.postprocess import sieve
from tests.mapping.planted import (
    NORTH_UP,
    UTM,
    make_model,
    predict,
    random_labels,
    read_map,
    read_table,
    write_labels,
)

MODEL = make_model(chip=1)
# Cells have 0.01 ha. The pond of three crosses a seam between windows; -1 is nodata.
LABELS = np.array(
    [
        [1, 1, 1, 1, 1, 1, -1, 2],
        [1, 2, 1, 2, 2, 1, -1, -1],
        [1, 1, 1, 1, 2, 1, 0, 0],
        [1, -1, 1, 1, 1, 2, 0, 0],
        [1, 1, 1, 1, 1, 1, 0, 0],
    ]
)
SIEVED = LABELS.copy()
SIEVED[1, 1] = SIEVED[3, 5] = 1


@pytest.fixture
def raster(tmp_path):
    return write_labels(tmp_path / "in.tif", LABELS)


def patch_sizes(codes):
    """Return, for each cell, the number of cells in its patch."""
    sizes = np.zeros(codes.shape, int)
    for code in np.unique(codes):
        numbers, _ = ndimage.label(codes == code)
        sizes += np.bincount(numbers.ravel())[numbers] * (numbers > 0)
    return sizes


@pytest.mark.parametrize("tile", [1, 2, 4, 512])
def test_small_patches_go_and_nodata_stays(tmp_path, raster, small_windows, monkeypatch, tile):
    monkeypatch.setattr(sieve, "_TILE", tile)
    summary = predict(MODEL, raster, tmp_path / "map.tif", min_area=0.03)
    assert np.array_equal(read_map(tmp_path / "map.tif").filled(0), SIEVED + 1)
    assert summary.counts == {"urban": 6, "forest": 26, "water": 4}
    water = {"before": 0.06, "removed": 0.02, "gained": 0}
    assert summary.specks["water"].model_dump() == pytest.approx(water)
    assert summary.specks["forest"].gained == pytest.approx(0.02)
    assert "33% of water" in summary.notices[-1]
    assert set(tmp_path.iterdir()) == {raster, *summary.files}


def test_confidence_is_that_of_the_class_shown(tmp_path, raster, small_windows):
    predict(MODEL, raster, tmp_path / "plain.gpkg")
    predict(MODEL, raster, tmp_path / "cells.gpkg", min_area=0.03)
    predict(MODEL, raster, tmp_path / "map.tif", min_area=0.03)
    plain, cells = (geopandas.read_file(tmp_path / f"{name}.gpkg") for name in ("plain", "cells"))
    expected = [plain[f"p_{label}"][row] for row, label in enumerate(cells["label"])]
    assert cells["confidence"].tolist() == expected and cells["novelty"].equals(plain["novelty"])
    confidence = read_map(tmp_path / "map.confidence.tif")
    assert sorted(confidence.compressed()) == pytest.approx(sorted(expected), rel=5e-4)
    assert np.array_equal(confidence.filled(1) < 0.2, SIEVED != LABELS)


@pytest.mark.parametrize(("cells", "tile"), [(2, 512), (7, 16), (60, 512), (60, 16)])
def test_no_small_patch_is_left_in_noise_and_no_large_one_changes(
    tmp_path, monkeypatch, cells, tile
):
    monkeypatch.setattr(sieve, "_TILE", tile)
    labels = random_labels(70, 60)
    labels[:16, 16:32] = -1
    raster = write_labels(tmp_path / "in.tif", labels)
    predict(MODEL, raster, tmp_path / "map.tif", min_area=cells / 100)
    found, large = (
        read_map(tmp_path / "map.tif").filled(0).astype(int) - 1,
        patch_sizes(labels) >= cells,
    )
    assert patch_sizes(found).min() >= cells
    assert np.array_equal(found[large], labels[large])


def test_a_small_patch_joins_the_longest_border_and_holes_are_filled_first(tmp_path):
    labels = np.array([[0] * 9, [0, 2, 2, 2, 0, 0, 1, 1, 1], [0, 2, 1, 2, 0, 0, 2, 1, 1]])
    labels = np.vstack([labels, labels[1], [0, 0, 0, 0, 0, 0, 1, 1, 1]])
    predict(MODEL, write_labels(tmp_path / "in.tif", labels), tmp_path / "map.tif", min_area=0.09)
    labels[2, 2], labels[2, 6] = 2, 1
    assert np.array_equal(read_map(tmp_path / "map.tif"), labels + 1)


def test_polygons_and_zones_show_the_same_map(tmp_path, raster, small_windows):
    predict(MODEL, raster, tmp_path / "patches.gpkg", min_area=0.03, dissolve=True)
    assert sorted(geopandas.read_file(tmp_path / "patches.gpkg")["cells"]) == [1, 3, 6, 26]
    # One speck of water, and one cell of the town, which is no speck though the zone cuts it off.
    zone = box(*NORTH_UP @ (5, 4), *NORTH_UP @ (7, 3))
    geopandas.GeoDataFrame(geometry=[zone], crs=UTM).to_file(tmp_path / "z.gpkg")
    summary = predict(MODEL, raster, tmp_path / "z.csv", min_area=0.03, zones=tmp_path / "z.gpkg")
    (row,) = read_table(tmp_path / "z.csv")
    assert [row["ha_urban"], row["ha_forest"], row["ha_water"]] == ["0.01", "0.01", "0.0"]
    assert (summary.total, summary.specks["water"].removed) == (2, pytest.approx(0.01))


def test_the_area_is_on_the_ground(tmp_path):
    """At 60° north, a cell of Web Mercator has a quarter of its nominal hectare."""
    raster = write_labels(tmp_path / "in.tif", LABELS, Affine(100, 0, 0, 0, -100, 8.4e6), 3857)
    predict(MODEL, raster, tmp_path / "map.tif", min_area=0.7)
    assert np.array_equal(read_map(tmp_path / "map.tif").filled(0), SIEVED + 1)


def test_an_area_below_one_cell_is_said_to_do_nothing(tmp_path, raster):
    summary = predict(MODEL, raster, tmp_path / "map.tif", min_area=0.01)
    assert summary.counts["water"] == 6 and "removed nothing" in summary.notices[-1]


def test_senseless_areas_are_refused(tmp_path, raster, no_work):
    for area in (-1, 0, float("nan"), 5000, 1e308):
        with pytest.raises(InputError, match="--min-area is"):
            predict(MODEL, raster, tmp_path / "map.tif", min_area=area)
    placeless = write_labels(tmp_path / "placeless.tif", LABELS, crs=None)
    with pytest.raises(InputError, match="no coordinate system"):
        predict(MODEL, placeless, tmp_path / "map.tif", min_area=1)
