import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rarescene.datasets.feature_tables.columns import ColumnReader
from rarescene.datasets.feature_tables.reading import read_feature_rows
from rarescene.datasets.feature_tables.rows import FeatureRows
from rarescene.datasets.feature_tables.variables import make_bands, values_like, without_fill
from rarescene.datasets.unlabelled import UnlabelledPoolReader
from rarescene.errors import InputError
from rarescene.io.findings import Findings
from rarescene.io.table_formats import read_column_table
from tests.survey_tables import as_frame, make_survey, notices_of

NAN = np.nan


@pytest.fixture
def read(tmp_path):
    """The rows of a table with these cells, beside a column with one `other` number."""

    def rows(cells, other="1", like=None, nodata=None, categorical=False):
        path = tmp_path / "cells.csv"
        path.write_text("value;other\n" + "".join(f"{cell};{other}\n" for cell in cells), "utf-8")
        reader = ColumnReader(read_column_table(path))
        if like:
            values = values_like(reader, ["value"], like.bands, nodata, Findings())
            return FeatureRows(like.bands, values, str)
        columns = {"value": reader.words("value") if categorical else reader.read("value")}
        columns = without_fill("cells", columns, nodata, Findings())
        return FeatureRows(*make_bands("cells", columns, slice(None), nodata), str)

    return rows


@pytest.mark.parametrize(
    ("cells", "other", "expected"),
    [
        (["", "", "", "NA", "NA", "NA", "1.5"], "1", [NAN] * 6 + [1.5]),
        (["NaN", "null", "#N/A", "-", "None", "n/a", "2"], "1", [NAN] * 6 + [2]),
        (["inf", "-Inf", "1e39", "-3.4028235e38", "-9999", "2"], "1", [NAN] * 5 + [2]),
        (["-999", "-980", "-1200"], "1", [-999, -980, -1200]),
        (["1,5", "−2,25", "3"], "1", [1.5, -2.25, 3]),
        (["1,234.5", "987"], "1", [1234.5, 987]),
        (["1.234,5", "987"], "1", [1234.5, 987]),
        (["1 234,5", "12\u00a0000", "1'000"], "1", [1234.5, 12000, 1000]),
        (["1.234", "987"], "0,5", [1234, 987]),
        (["1.234", "987"], "0.5", [1.234, 987]),
        (["1,234", "2,500"], "0.5", [1234, 2500]),
        (["1,234", "2,500"], "0,5", [1.234, 2.5]),
        (["12%", "7.5 %"], "1", [0.12, 0.075]),
    ],
)
def test_numbers_as_users_write_them(cells, other, expected, read):
    assert_array_equal(read(cells, other).values[:, 0], np.float32(expected))


def test_nodata_marks_numbers_and_codes(read):
    assert_array_equal(read(["255", "3"], nodata=255).values[:, 0], [NAN, 3])
    assert_array_equal(read(["255", "3"], nodata=255, categorical=True).values[:, 0], [NAN, 3])
    assert_array_equal(read(["-9999", "3"], nodata=NAN).values[:, 0], [-9999, 3])


def test_large_numbers_keep_their_differences(read):
    trained = read([1_700_000_000 + at for at in range(5)])
    assert_array_equal(trained.values[:, 0], [-2, -1, 0, 1, 2])
    assert read([1_700_000_007], like=trained).values[0, 0] == 5


@pytest.mark.parametrize(
    ("cells", "names", "codes"),
    [
        (["Oak", "oak ", "OAK", "Oak", "ash", "NA", ""], ["ash", "Oak"], [2, 2, 2, 2, 1, NAN, NAN]),
        (["None", "slight", "-"], ["None", "slight"], [1, 2, NAN]),
        (["EU", "NA", "SA"], ["EU", "NA", "SA"], [1, 2, 3]),
        (["TRUE", "False", "None"], ["false", "true"], [1, 0, NAN]),
        (["1", "1.0", "07", "NA"], [None, None], [1, 1, 7, NAN]),
        (["1.1", "1.10", "2"], ["1.1", "1.10", "2"], [1, 2, 3]),
        (["20000001", "20000002"], ["20000001", "20000002"], [1, 2]),
    ],
)
def test_categories_as_users_write_them(cells, names, codes, read):
    rows = read(cells, categorical=True)
    assert [name for _, name in rows.bands[0].categories] == names
    assert_array_equal(rows.values[:, 0], codes)
    for cell, code in zip(cells, codes, strict=True):  # alone, for a model
        assert_array_equal(read([cell], like=rows).values[0, 0], code)


def test_true_and_false_match_one_and_zero(read):
    assert_array_equal(read(["1", "0"], like=read(["false", "true"])).values[:, 0], [1, 0])
    assert_array_equal(read(["TRUE", "FALSE"], like=read(["0", "1"])).values[:, 0], [1, 0])


@pytest.mark.parametrize("rows", [[5], list(range(5, 45))])
def test_a_word_among_numbers_is_named(rows, survey, load):
    model = load(survey)
    survey["wetness"] = survey.wetness.astype(object).mask(survey.index.isin(rows), "wet")
    for like in (None, model):
        with pytest.raises(InputError, match="row 7, column 'wetness': 'wet' is not a number"):
            load(survey, like)


def test_labels_keep_na_and_lose_blanks(survey, load):
    survey["label"] = survey.label.replace({"ranker": "NA"}).mask(survey.index < 2)
    survey.loc[2, ["elevation", "wetness", "geology"]] = None
    dataset = load(survey)
    assert dataset.samples.classes.names == ("gley", "NA", "podzol")
    assert dataset.findings.dropped == {
        "no label": {"(none)": 2},
        "no value in any feature": {"gley": 1},
    }


def test_a_model_finds_its_columns_by_name(survey, load):
    model = load(survey.rename(columns={"wetness": "mean wetness"}))
    new = make_survey(seed=1).rename(columns={"wetness": "mean.wetness"})
    new.loc[:2, "geology"] = "basalt"
    dataset = load(new.rename(columns=str.upper).iloc[:, ::-1].assign(extra="a"), model)
    found = as_frame(dataset.samples)
    assert_allclose(found["mean wetness"], new["mean.wetness"], rtol=1e-6)
    assert found.geology[3:].tolist() == new.geology[3:].tolist() and found.geology[:3].isna().all()
    assert "in 3 rows, GEOLOGY has a category that training never saw (basalt)" in notices_of(
        dataset
    )
    assert "Warning" not in notices_of(dataset)
    assert "Warning" in notices_of(load(new.assign(elevation=new.elevation * 3.28), model))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"wetness": "wetnes"}, {}, "lacks the model's column 'wetness'. Did you mean 'wetnes'"),
        ({}, {"features": ["wetness"]}, "The model fixes the features"),
        ({}, {"class_field": "geology"}, "one of the model's features"),
    ],
)
def test_what_does_not_suit_a_model_is_refused(change, options, message, survey, load):
    with pytest.raises(InputError, match=message):
        load(survey.rename(columns=change), load(survey), **options)


def test_a_band_matches_by_what_it_measures_and_no_other_date_does(survey, load):
    bands = survey[["label"]].assign(
        B4=survey.wetness / 99, B8=survey.elevation / 3000, B12=survey.x / 4e6
    )
    renamed = bands.rename(columns={"B4": "red", "B8": "B08"})
    model = load(bands)
    assert_array_equal(load(renamed, model).samples.values(), model.samples.values())
    dated = survey.rename(columns={"wetness": "ndvi_2020"})
    with pytest.raises(InputError, match="lacks the model's column 'ndvi_2020'"):
        load(survey.rename(columns={"wetness": "ndvi_2021"}), load(dated))


def test_rows_to_predict_stay_in_their_order(survey, load, tmp_path):
    like = load(survey).samples.imagery
    survey[::-1].drop(columns="label").to_parquet(tmp_path / "new.parquet")
    rows, _ = read_feature_rows(tmp_path / "new.parquet", {}, like, Findings())
    assert_array_equal(rows.values[:, 0], np.float32(survey.elevation[::-1]))
    assert_array_equal(rows.coordinates, survey[["x", "y"]][::-1])


def test_a_model_of_one_feature_reads_a_table_of_one_column(survey, load, tmp_path):
    like = load(survey, features=["wetness"]).samples.imagery
    (tmp_path / "new.csv").write_text("Wetness\n3.5\nNA\n")
    rows, _ = read_feature_rows(tmp_path / "new.csv", {}, like, Findings())
    assert_array_equal(rows.values, [[3.5], [NAN]])


def test_unlabelled_rows_keep_clear_of_labelled_ones(survey, load, tmp_path):
    dataset = load(survey.assign(group=survey.index // 2))
    others = make_survey(seed=1).assign(group=100)
    others.loc[0, "group"], others.loc[1, ["x", "y"]] = 3, survey.loc[9, ["x", "y"]].tolist()
    pd.concat([others, survey[:4].assign(x=0)]).drop(columns="label").to_csv(tmp_path / "pool.csv")
    pool = UnlabelledPoolReader([dataset], {}, 0).read([tmp_path / "pool.csv"], 100)
    assert sorted(chip.index for chip in pool.chips) == list(range(2, 60)) and pool.too_close == 6


def test_a_model_stores_no_range_of_the_test_rows(survey, load):
    survey["split"] = np.where(survey.index % 3 == 0, "test", "train")
    survey.loc[survey.split == "test", "elevation"] += 5000
    alone = load(survey[survey.split == "train"].drop(columns="split"))
    assert load(survey).samples.imagery.scaling == alone.samples.imagery.scaling


def test_one_class_whose_rows_are_all_empty_is_refused(survey, load):
    survey["label"] = survey.label.where(survey.label == "gley")
    survey.loc[survey.label == "gley", ["elevation", "wetness", "geology"]] = None
    with pytest.raises(InputError, match=r"No labelled row of .* has a value"):
        load(survey)


def test_rows_of_the_test_split_are_no_background(survey, load):
    survey["label"] = survey.label.where(survey.label == "gley")
    survey["split"] = np.where(survey.index % 3 == 0, "test", "train")
    expected = survey.index[survey.label.isna() & (survey.split == "train")]
    assert sorted(chip.index for chip in load(survey).unlabelled) == expected.tolist()
