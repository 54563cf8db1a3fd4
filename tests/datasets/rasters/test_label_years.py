"""Labels with dates or periods are each read in their own year."""

import json
from datetime import date

import numpy as np
import pytest
import shapely

from rarescene.datasets.load import load_dataset
from rarescene.errors import InputError
from tests.years import NAMES, PEAKS, TRANSFORM, fields, points, write_points, write_year

CLASSES = {2019: fields(0), 2020: (fields(0) + 1) % 3, 2021: fields(2)}
OUTSIDE = "outside the imagery's period"
FORMS = {
    "period": lambda year: {"start_date": f"{year}-01-01", "end_date": f"{year}-12-31"},
    "year": lambda year: {"Year": year},
    "date": lambda year: {"date": f"15/07/{year}"},
}


@pytest.fixture(scope="module")
def years(tmp_path_factory):
    folder = tmp_path_factory.mktemp("years")
    for year, classes in CLASSES.items():
        write_year(folder, year, classes)
    return folder


def load(imagery, tmp_path, *tables, **options):
    paths = [write_points(tmp_path / f"{at}.csv", rows) for at, rows in enumerate(tables)]
    return load_dataset(imagery, {"labels": paths, "chip_size": 1, **options})


def assert_peaks_fit_labels(samples):
    days = samples.read(range(len(samples)))[..., 0, 0].argmax(1) * samples.imagery.season.step_days
    peaks = np.array([PEAKS[name] for name in samples.classes.names])[samples.labels]
    assert abs(days - peaks).max() < 30


def dropped(dataset):
    return {why: sum(counts.values()) for why, counts in dataset.findings.dropped.items()}


@pytest.mark.parametrize("form", FORMS.values(), ids=list(FORMS))
def test_each_label_gets_its_own_year(years, tmp_path, form):
    rows = [row for year in (2019, 2020) for row in points(CLASSES[year], **form(year))]
    late = points(CLASSES[2019], **form(2024))[:5]
    dataset = load([years], tmp_path, [*points(CLASSES[2019])[:2], *late, *rows])
    samples = dataset.samples
    assert (len(samples), samples.imagery.season.steps) == (72, 12)
    assert_peaks_fit_labels(samples)
    assert dropped(dataset) == {OUTSIDE: 5, "no date or period": 2}
    assert not dataset.findings.conflicts
    places = map(tuple, samples.origins.tolist())
    assert len(set(zip(places, samples.groups.tolist(), strict=True))) == 36


def test_a_file_for_each_year_keeps_the_labels_that_repeat(years, tmp_path):
    tables = [points(CLASSES[year], year=year) for year in (2019, 2021)]
    assert len(load([years], tmp_path, *tables).samples) == 72


@pytest.mark.parametrize(
    "form",
    [
        lambda year: {"start_date": f"{year}-09-14", "end_date": f"{year + 1}-08-29"},
        lambda year: {"year": f"{year}/{year - 1999}"},
        lambda year: {"year": year + 1},
    ],
)
def test_a_season_may_cross_new_year(tmp_path, form):
    for year, classes in CLASSES.items():
        write_year(tmp_path / "cube", date(year, 9, 14), classes)
    rows = [row for year in CLASSES for row in points(CLASSES[year], **form(year))]
    samples = load([tmp_path / "cube"], tmp_path, rows).samples
    assert (len(samples), samples.imagery.season.start.month) == (108, 9)
    assert_peaks_fit_labels(samples)


@pytest.mark.parametrize("form", ["period", "year"])
def test_a_parcel_has_a_class_in_each_year_and_one_group(years, tmp_path, form):
    features = [
        {
            "type": "Feature",
            "properties": {"crop": NAMES[classes[row, 0]], **FORMS[form](year)},
            "geometry": shapely.box(
                *TRANSFORM @ (0, row), *TRANSFORM @ (4, row + 4)
            ).__geo_interface__,
        }
        for year, classes in CLASSES.items()
        for row in range(0, 24, 8)
    ]
    crs = {"type": "name", "properties": {"name": "EPSG:32633"}}
    path = tmp_path / "parcels.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": features}))
    samples = load_dataset([years], {"labels": path, "chip_size": 1}).samples
    assert (len(samples), len(set(samples.groups))) == (9 * 16, 3)
    assert_peaks_fit_labels(samples)


@pytest.mark.parametrize("form", FORMS.values(), ids=list(FORMS))
def test_one_years_imagery_drops_the_other_years_labels(years, tmp_path, form):
    rows = [row for year in CLASSES for row in points(CLASSES[year], **form(year))]
    dataset = load(sorted(years.glob("*2020-*")), tmp_path, rows)
    assert dropped(dataset) == {OUTSIDE: 72}
    assert_peaks_fit_labels(dataset.samples)


@pytest.mark.parametrize("when", ["2021-03-01", "2023-06-01", "last spring"])
def test_the_date_of_a_survey_loses_no_label(years, tmp_path, when):
    dataset = load(sorted(years.glob("*2020-*")), tmp_path, points(CLASSES[2020], date=when))
    assert len(dataset.samples) == 36


def test_a_single_date_loses_no_label(years, tmp_path):
    rows = points(CLASSES[2020], **FORMS["period"](2015))
    assert len(load([years / "NDVI_2020-01-10.tif"], tmp_path, rows).samples) == 36


def test_periods_that_all_miss_the_imagery_are_refused(years, tmp_path):
    with pytest.raises(InputError, match="hold from 2015-01-01 to 2015-12-31"):
        load([years], tmp_path, points(CLASSES[2020], **FORMS["period"](2015)))


def test_a_year_that_is_the_class_chooses_no_season(years, tmp_path):
    rows = [row | {"year": 2019 + at % 3} for at, row in enumerate(points(CLASSES[2019], crop=""))]
    assert load([years], tmp_path, rows, class_field="year").samples.imagery.season.steps > 30
