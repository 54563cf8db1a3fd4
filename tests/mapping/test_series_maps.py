"""Maps of a series: gaps, clear dates, and results that do not depend on how the work is cut."""

from collections import Counter
from datetime import date, timedelta

import numpy as np
import pyogrio.raw
import pytest
import rasterio
import shapely
from numpy.testing import assert_allclose, assert_array_equal

import rarescene
from rarescene.datasets.load import load_dataset
from rarescene.datasets.unlabelled import UnlabelledPoolReader
from rarescene.io.rasters import raster_file
from rarescene.io.series import series_reader, windows
from rarescene.mapping import resume, window_size
from rarescene.mapping.series import SeriesPredictor
from rarescene.mapping.summary import ClassCounts
from tests.app.services import opened
from tests.fields import NAMES, scattered, write_points
from tests.labelled_files import block, write_features, write_raster

SIDE, STEPS = 48, 8
TRUTH = (np.arange(SIDE)[:, None] // 12 + np.arange(SIDE) // 12) % 3
INSIDE = np.outer(*[np.isin(np.arange(SIDE) % 12, range(1, 11))] * 2)
CLEAR_DATES = np.full((SIDE, SIDE), STEPS)
CLEAR_DATES[:20], CLEAR_DATES[32:, 30:] = STEPS - 1, 2
QUICK = {"validation.folds": 3, "encode": {"method": "temporal", "kernels": 16}}


def write_series(folder, year, cloudy):
    folder.mkdir()
    rng = np.random.default_rng(year)
    for step in range(STEPS):
        ndvi = np.exp(-((step - 1.5 - 2 * TRUTH) ** 2) / 4) + rng.normal(0, 0.02, TRUTH.shape)
        if cloudy:
            ndvi[: 20 * (step == 3)] = ndvi[32:, 30 : SIDE * (step > 1)] = np.nan
        path = folder / f"ndvi_{date(year, 4, 1) + timedelta(20 * step)}.tif"
        write_raster(path, ndvi[None].astype("f4"), tiled=True, blockxsize=16, blockysize=16)
    return folder


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("series")
    labels = write_points(folder / "points.gpkg", TRUTH, scattered(TRUTH, 90))
    clean = write_series(folder / "2021", 2021, cloudy=False)
    rarescene.train(clean, labels=labels, output=folder / "model", settings=QUICK)
    return rarescene.load(folder / "model"), write_series(folder / "2022", 2022, cloudy=True)


@pytest.fixture(scope="module")
def whole(job, tmp_path_factory):
    path = tmp_path_factory.mktemp("map") / "map.tif"
    return rarescene.predict(*job, output=path), layers(path)


@pytest.fixture
def small_windows(monkeypatch):
    monkeypatch.setattr(series_reader, "_WINDOW_PIXELS", 16**2)
    monkeypatch.setattr(window_size, "_PART_VALUES", 60 * STEPS)


def layers(path):
    found = []
    for ending in (".tif", ".confidence.tif", ".clear-dates.tif"):
        with rasterio.open(path.with_suffix(ending)) as file:
            found.append(file.read(1))
    return found


def test_gaps_are_bridged_and_counted(job, whole):
    summary, (classes, _, clear_dates) = whole
    assert_array_equal(clear_dates, CLEAR_DATES)
    assert_array_equal(classes == 255, CLEAR_DATES < 3)
    codes = np.array([job[0].classes.codes[job[0].classes.names.index(name)] for name in NAMES])
    assert (classes == codes[TRUTH])[INSIDE & (CLEAR_DATES > 2)].mean() > 0.98
    assert any("12.5% of all cells have fewer than 3" in notice for notice in summary.notices)


@pytest.mark.parametrize("threads", ["1", "3"])
def test_windows_threads_and_scratch_files_change_nothing(
    threads, job, whole, small_windows, tmp_path, monkeypatch
):
    monkeypatch.setenv("RARESCENE_THREADS", threads)
    monkeypatch.setattr(windows, "_MEMORY_BYTES", 3000)
    rarescene.predict(*job, output=tmp_path / "map.tif")
    for found, expected in zip(layers(tmp_path / "map.tif"), whole[1], strict=True):
        assert_allclose(found, expected, atol=1e-5)


def test_each_block_is_read_once_although_chips_overlap(job, small_windows, tmp_path, monkeypatch):
    blocks, read, classify = Counter(), raster_file.read_bands, SeriesPredictor.windows

    def counted(dataset, numbers, window, shape):
        rows, columns = (range(a // 16, -(-b // 16)) for a, b in window.toranges())
        blocks.update((dataset.name, row, column) for row in rows for column in columns)
        return read(dataset, numbers, window, shape)

    def start_counting(predictor):
        monkeypatch.setattr(raster_file, "read_bands", counted)
        return classify(predictor)

    monkeypatch.setattr(SeriesPredictor, "windows", start_counting)
    rarescene.predict(*job, output=tmp_path / "map.tif")
    assert job[0].imagery.chip_size == 3
    assert list(blocks.values()) == [1] * STEPS * 9


def test_an_interrupted_map_resumes_with_its_clear_dates(
    job, whole, small_windows, tmp_path, monkeypatch
):
    done, add, classify = [], ClassCounts.add, SeriesPredictor.classify

    def interrupt(counts, predictions):
        if counts.total > SIDE**2 / 2:
            raise KeyboardInterrupt
        add(counts, predictions)

    monkeypatch.setattr(resume, "_QUIET_SECONDS", 0)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ClassCounts, "add", interrupt)
        rarescene.predict(*job, output=tmp_path / "map.tif")
    monkeypatch.setattr(SeriesPredictor, "classify", lambda *a: done.append(1) or classify(*a))
    rarescene.predict(*job, output=tmp_path / "map.tif")
    assert 0 < len(done) < 5
    for found, expected in zip(layers(tmp_path / "map.tif"), whole[1], strict=True):
        assert_allclose(found, expected, atol=1e-5)


def test_clear_dates_follow_an_area_a_stride_and_the_sieve(job, small_windows, tmp_path):
    area = write_features(tmp_path / "area.gpkg", [(block(6, 12, 42, 48), {"name": "a"})])
    options = {"aoi": area, "stride": 3, "min_area": 0.2}
    for name in ("map.tif", "map.tif", "cells.gpkg"):
        rarescene.predict(*job, output=tmp_path / name, overwrite=True, **options)
    classes, _, clear_dates = layers(tmp_path / "map.tif")
    assert_array_equal(clear_dates, CLEAR_DATES[7:42:3, 13::3])
    meta, _, cells, fields = pyogrio.raw.read(tmp_path / "cells.gpkg")
    x, y = shapely.get_coordinates(shapely.centroid(shapely.from_wkb(cells))).T
    column = fields[list(meta["fields"]).index("clear_dates")]
    assert_array_equal(column[np.lexsort((x.round(), -y.round()))], clear_dates[classes != 255])


def test_the_labelling_app_shows_a_series(job, tmp_path):
    with opened(job[1], tmp_path / "labels.gpkg", max_chips=20) as page:
        view = page.service.candidates.view
        assert view.imagery.season.steps == STEPS and len(set(view.imagery.rgb)) == 3
        page.label(page.batch()[:2], "crop")
    assert len(pyogrio.raw.read(tmp_path / "labels.gpkg")[2]) == 2


def test_an_unlabelled_series_takes_its_masks_from_the_same_folder(job, tmp_path):
    (masks := tmp_path / "masks").mkdir()
    labelled, other = job[1].with_name("2021"), job[1]
    options = {"labels": job[1].with_name("points.gpkg"), "mask": masks}
    for year, expected in ((labelled, "lacks masks"), (other, "its own mask")):
        for path in year.iterdir():
            write_raster(masks / path.name, np.zeros((1, SIDE, SIDE), "uint8"))
        pool = UnlabelledPoolReader([load_dataset([labelled], options)], options, 0).read(
            [other], 5
        )
        assert pool.chips and any(expected in notice for notice in pool.findings.notices)
