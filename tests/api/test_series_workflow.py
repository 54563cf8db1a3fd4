import csv
from datetime import date

import numpy as np
import pyogrio.raw
import pytest

import rarescene
from rarescene.errors import InputError, OutputError, RecipeError
from tests.series import STEPS, make_rows, without, write_rows

QUICK = {"validation.folds": 3, "encode": {"method": "temporal", "kernels": 16}}
OTHER_YEAR = make_rows(seed=1, first_day=date(2023, 11, 1), shift=6)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("series")
    table = write_rows(folder / "training.csv", make_rows())
    rarescene.train(table, output=folder / "model", settings={"validation.folds": 3})
    return rarescene.load(folder / "model"), table


def test_the_default_is_the_temporal_encoder_which_carries_over_to_other_dates(trained, tmp_path):
    model, _ = trained
    assert model.recipe["encode"]["method"] == "temporal"
    thinned = [row for at, row in enumerate(OTHER_YEAR) if at % 5]
    assert rarescene.evaluate(model, write_rows(tmp_path / "t.csv", thinned)).overall_accuracy == 1


def test_training_places_are_not_scored_even_in_another_year(trained, tmp_path):
    rows = [row | {"latitude": 45} if row["id"] < 3 else row for row in OTHER_YEAR]
    assert (
        rarescene.evaluate(trained[0], write_rows(tmp_path / "t.csv", rows)).seen_in_training == 3
    )


def test_values_times_ten_thousand_are_converted(trained, tmp_path):
    rows = [row | {band: round(row[band] * 1e4) for band in ("red", "nir")} for row in OTHER_YEAR]
    assert (
        rarescene.evaluate(trained[0], write_rows(tmp_path / "t.csv", rows)).overall_accuracy == 1
    )


def test_each_sample_gets_a_row_and_a_point(trained, tmp_path):
    table = write_rows(tmp_path / "new.csv", without(OTHER_YEAR[STEPS - 2 :], "label"))
    for name in ("out.csv", "out.gpkg") * 2:
        summary = rarescene.predict(trained[0], table, output=tmp_path / name, overwrite=True)
        assert (summary.total, summary.failed) == (24, 1)
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    labels = [row["label"] for row in OTHER_YEAR[STEPS::STEPS]]
    assert [row["label"] for row in rows] == ["", *labels]
    assert (rows[0]["error"], rows[0]["clear_dates"]) == ("too few clear dates", "2")
    assert [rows[1][key] for key in ("id", "longitude", "start_date")] == [
        "1",
        "10.01",
        "2024-11-01",
    ]
    meta, _, points, fields = pyogrio.raw.read(tmp_path / "out.gpkg", layer="samples")
    assert fields[list(meta["fields"]).index("label")].tolist() == [None, *labels]
    assert all(points)


def test_a_table_of_series_is_never_replaced_or_mapped(trained, tmp_path):
    model, table = trained
    other = write_rows(tmp_path / "mine.csv", OTHER_YEAR)
    with pytest.raises(OutputError):
        rarescene.predict(model, table, output=other, overwrite=True)
    with pytest.raises(InputError, match="makes no map"):
        rarescene.predict(model, table, output=tmp_path / "map.tif")
    with pytest.raises(InputError, match="--stride does not apply"):
        rarescene.predict(model, table, output=tmp_path / "out.csv", stride=2)


def test_dates_from_another_part_of_the_year_are_refused(trained, tmp_path):
    table = write_rows(tmp_path / "summer.csv", make_rows(first_day=date(2020, 4, 1)))
    with pytest.raises(InputError, match="cover too little of the season"):
        rarescene.predict(trained[0], table, output=tmp_path / "out.csv")


def test_remedies_and_unlabelled_series_work(trained, tmp_path):
    pool = write_rows(tmp_path / "pool.csv", without(OTHER_YEAR + make_rows()[:STEPS], "label"))
    settings = QUICK | {"resample": "smote", "augment": {"method": "other-years", "copies": 1}}
    model = rarescene.train(trained[1], unlabelled=pool, settings=settings)
    assert model.metrics["balanced_accuracy"] == 1
    assert 0 < model.tuned["model-labelled chips"] <= 25


def test_pixel_forest_reads_every_date_and_band(trained):
    settings = {"validation.folds": 3, "classify.trees": 5}
    model = rarescene.train(trained[1], recipe="pixel-forest", settings=settings)
    chips = np.random.default_rng(0).uniform(0.1, 0.2, (3, 2 * STEPS, 1, 1)).astype(np.float32)
    features = model.encoders[0].encode(chips, model.imagery)
    assert (np.sort(features) == np.sort(chips[:, :, 0, 0])).all()


@pytest.mark.parametrize(
    "setting",
    ["encode=backbone", "augment=class-aware", "views=random-crop", "cascade=small-first"],
)
def test_methods_for_pictures_are_refused(trained, setting):
    with pytest.raises(RecipeError, match="time series"):
        rarescene.train(trained[1], settings=[setting])
