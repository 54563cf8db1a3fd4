import json
from datetime import date, timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rarescene
from rarescene.datasets.load import load_dataset
from rarescene.errors import InputError
from tests.series import STEPS, make_rows, without, write_rows

ROWS = make_rows()
VALUES = np.array([[row["red"], row["nir"]] for row in ROWS], np.float32).reshape(25, -1)


@pytest.fixture
def load(tmp_path):
    def read(rows, like=None, delimiter=",", **options):
        path = write_rows(tmp_path / "series.csv", rows, delimiter)
        model = {"like": like.imagery, "classes": like.classes} if like else {}
        return load_dataset([path], options, **model)

    return read


def values_of(dataset):
    return dataset.samples.read(range(len(dataset.samples)))[:, :, 0, 0]


def changed(change, rows=ROWS):
    return [row | change(row) for row in rows]


def test_a_sample_is_one_pixel_with_each_steps_bands(load):
    dataset = load(ROWS)
    imagery = dataset.samples.imagery
    assert_array_equal(values_of(dataset), VALUES)
    assert (imagery.chip_size, imagery.season.steps, imagery.season.start.month) == (1, STEPS, 11)
    assert [band.common_name for band in imagery.dated_bands] == ["red", "nir"]
    assert dict(zip(dataset.samples.classes.names, dataset.samples.counts, strict=True)) == {
        "early": 12,
        "late": 5,
        "middle": 8,
    }


def as_sits(row):
    start = row["date"].replace(year=2019 + row["id"] % 3, month=11, day=1)
    period = {"start_date": start, "end_date": start + timedelta(180)}
    return period | {"cube": "MOD13Q1", "Index": row["date"]}


def point(row):
    return json.dumps({"type": "Point", "coordinates": [row["longitude"], row["latitude"]]})


def image_id(row):
    return f"{row['date']:%Y%m%d}T101421_{row['date']:%Y%m%d}T101955_T32UNU"


def milliseconds(row):
    return f"{(row['date'] - date(1970, 1, 1)).days * 86_400_000 + 37_000_000:.9E}"


PLACE = ("longitude", "latitude")
SPELLINGS = {
    "shuffled": [ROWS[at] for at in np.random.default_rng(0).permutation(len(ROWS))],
    "no id": without(ROWS, "id"),
    "no place": without(ROWS, *PLACE),
    "an id of rows": [row | {"id": at} for at, row in enumerate(ROWS)],
    "an id of images": changed(lambda row: {"id": image_id(row)}),
    "sits": without(changed(as_sits), "id", "date"),
    "Earth Engine's time": without(
        changed(lambda row: {"system:time_start": milliseconds(row), ".geo": point(row)}),
        *("id", "date", *PLACE),
    ),
    "Earth Engine's index alone": without(
        changed(
            lambda row: {
                "system:index": f"{image_id(row)}_{row['id']:020x}_0",
                ".geo": '{"type":"MultiPoint","coordinates":[]}',
            }
        ),
        *("id", "date", *PLACE),
    ),
    "day first": changed(lambda row: {"date": f"{row['date']:%d/%m/%Y}"}),
    "month first": changed(lambda row: {"date": f"{row['date']:%m/%d/%Y}"}),
    "decimal commas": changed(lambda row: {"red": str(row["red"]).replace(".", ",")}),
    "a label on the first row": [
        row | {"label": ""} if at % STEPS else row for at, row in enumerate(ROWS)
    ],
    "bookkeeping": changed(
        lambda row: {
            "year": row["date"].year,
            "farm_id": row["id"] // 2,
            "CLOUDY_PIXEL_PERCENTAGE": row["date"].day,
            "sown": len(row["label"]) / 2,
            "satellite": "S2A",
            "empty": "",
        }
    ),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_other_spellings_give_the_same_samples(load, name):
    dataset = load(SPELLINGS[name])
    assert_array_equal(values_of(dataset), VALUES)
    assert_array_equal(dataset.samples.labels, [0] * 12 + [2] * 8 + [1] * 5)


def test_the_wide_table_of_sits_gives_the_same_samples(load):
    wide = [
        without([first], "date", "red", "nir")[0]
        | {"start_date": first["date"], "end_date": ROWS[at * STEPS + STEPS - 1]["date"]}
        | {
            f"{name}{step + 1}": ROWS[at * STEPS + step][band]
            for name, band in (("B04", "red"), ("B08", "nir"))
            for step in range(STEPS)
        }
        for at, first in enumerate(ROWS[::STEPS])
    ]
    dataset = load(wide)
    assert_array_equal(values_of(dataset), VALUES)
    assert dataset.samples.imagery.band_names[:2] == ("B04", "B08")


@pytest.mark.parametrize(
    "gap", [None, {"red": "", "nir": "NA"}, {"red": -9999, "nir": -9999}, {"SCL": 9}]
)
def test_a_hidden_date_is_filled_from_its_neighbours(load, gap):
    rows = changed(lambda row: {"SCL": 4})
    rows[5:6] = [] if gap is None else [rows[5] | gap]
    expected = VALUES.copy()
    expected[0, 10:12] = (VALUES[0, 8:10] + VALUES[0, 12:14]) / 2
    assert_allclose(values_of(load(rows)), expected, atol=1e-6)


def test_a_class_can_be_a_number_of_which_a_marker_means_no_label(load):
    codes = {"early": 1, "middle": 2, "late": -9999}
    dataset = load(without(changed(lambda row: {"crop": codes[row["label"]]}), "label"))
    assert_array_equal(values_of(dataset), VALUES[:20])
    assert dataset.samples.classes.codes == (1, 2)


def test_two_rows_of_one_day_are_averaged(load):
    rows = [*ROWS, ROWS[0] | {"red": ROWS[0]["red"] + 0.2, "nir": ""}]
    assert_allclose(values_of(load(rows))[0, :2], VALUES[0, :2] + (0.1, 0), atol=1e-6)


def test_samples_with_too_little_are_dropped_and_counted(load):
    rows = ROWS[:4] + ROWS[STEPS : 2 * STEPS : 11] + ROWS[2 * STEPS :]
    rows[-1] = rows[-1] | {"label": "early"}
    dataset = load(rows)
    assert_array_equal(values_of(dataset), VALUES[2:-1])
    assert dataset.findings.dropped == {
        "dates cover too little of the season": {"early": 1},
        "too few clear dates": {"early": 1},
        "several classes in one season": {"late": 1},
    }


@pytest.mark.parametrize("dropped", [(), ("id",)])
def test_one_place_in_several_years_gives_samples_of_one_group(load, dropped):
    moved = {1: 10.0, 2: 10.0, 13: 10.12, 24: 10.2301}
    rows = changed(lambda row: {"longitude": moved.get(row["id"], row["longitude"])})
    samples = load(without(rows, *dropped)).samples
    assert_array_equal(samples.read(range(25))[:, :, 0, 0], VALUES)
    together = [np.flatnonzero(samples.groups == group).tolist() for group in set(samples.groups)]
    assert sorted(each for each in together if len(each) > 1) == [[0, 1, 2], [12, 13], [23, 24]]


def test_the_pixels_of_one_polygon_are_samples_of_one_group(load):
    samples = load(changed(lambda row: {"id": row["label"]})).samples
    assert (len(samples), len(set(samples.groups))) == (25, 3)


def test_id_field_and_group_are_never_bands(load):
    rows = without(changed(lambda row: {"tag": row["id"], "group": row["id"] // 2}), "id", *PLACE)
    dataset = load(rows, id_field="tag")
    assert_array_equal(values_of(dataset), VALUES)
    assert len(set(dataset.samples.groups)) == 13


def test_a_column_that_never_changes_stands_beside_the_series(load):
    dataset = load([{"elevation": 100 + row["id"]} | row for row in ROWS])
    assert [band.name for band in dataset.samples.imagery.undated_bands] == ["elevation"]
    assert_array_equal(values_of(dataset), np.column_stack([VALUES, 100 + np.arange(25)]))


@pytest.mark.parametrize("option", ["features", "bands"])
def test_columns_can_be_chosen(load, option):
    assert_array_equal(values_of(load(ROWS, **{option: ["NIR"]})), VALUES[:, 1::2])


def test_a_model_finds_its_bands_by_identity_and_its_steps_among_other_dates(load):
    like = load(ROWS).samples
    rows = make_rows(first_day=date(2010, 11, 1), shift=5)
    rows = [row | {"B8": row["nir"], "B12": 0.1, "B4": row["red"]} for row in rows]
    found = values_of(load(without(rows, "red", "nir"), like))
    days, nir = np.arange(STEPS) * 16, [row["nir"] for row in rows[:STEPS]]
    assert_allclose(found[0, 1::2], np.interp(days, days + 5, nir), atol=1e-6)


def first_row(change):
    return [ROWS[0] | change, *ROWS[1:]]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (first_row({"red": "cloud"}), {}, "row 2, column 'red': 'cloud' is not a number"),
        (first_row({"date": "spring"}), {}, "row 2, column 'date': cannot read 'spring'"),
        (first_row({"date": ""}), {}, "row 2, column 'date': the date is missing"),
        (first_row({"id": ""}), {}, "row 2, column 'id': the id is missing"),
        (changed(lambda row: {"date": f"{row['date']:01/%m/%Y}"}), {}, "day or the month first"),
        (without(ROWS, "id", *PLACE), {}, "--id-field"),
        (without(ROWS, "red", "nir"), {}, "no column of numbers"),
        (ROWS, {"id_field": "idd"}, "Did you mean 'id'"),
        (ROWS, {"features": ["ndvi"]}, "no band called 'ndvi'"),
        (ROWS, {"chip_size": 5}, "--chip-size does not apply"),
        (ROWS, {"mask": "clouds.tif"}, "--mask does not apply"),
    ],
)
def test_bad_input_is_refused_with_its_cause(load, rows, options, message):
    with pytest.raises(InputError, match=message):
        load(rows, **options)


@pytest.mark.parametrize(
    ("form", "index"),
    [("{}_%Y_%m_%d", "plot"), ("%Y%m%dT101421_%Y%m%dT101955_T32UNU_{}", "system:index")],
)
def test_dates_may_be_in_the_headings(form, index, load):
    dates, wide = [row["date"] for row in ROWS[:STEPS]], {}
    for at, row in enumerate(ROWS):
        sample = wide.setdefault(row["id"], {index: row["id"], "label": row["label"]})
        sample |= {dates[at % STEPS].strftime(form).format(b): row[b] for b in ("red", "nir")}
    dataset = load(list(wide.values()))
    assert_array_equal(values_of(dataset), VALUES)
    assert dataset.samples.imagery.season.start == dates[0]


def test_a_date_is_the_only_usual_heading_that_is_needed(load):
    named = changed(lambda row: {"plot": row["id"], "Datum": row["date"], "Frucht": row["label"]})
    rows = without(named, "id", "date", "label", *PLACE)
    assert_array_equal(values_of(load(rows, class_field="Frucht")), VALUES)


def test_rows_of_different_bands_are_not_averaged(load):
    rows = [row | {"band": band, "value": row[band]} for row in ROWS for band in ("red", "nir")]
    with pytest.raises(InputError, match="a row for each band"):
        load(without(rows, "red", "nir"))


def test_series_are_not_exported_as_pictures(tmp_path):
    with pytest.raises(InputError, match="other-years"):
        rarescene.augment(write_rows(tmp_path / "series.csv", ROWS), output=tmp_path / "chips")
