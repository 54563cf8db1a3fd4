import json

import geopandas
import numpy as np
import pandas as pd
import pyogrio
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rarescene.datasets.feature_tables.reading import read_feature_rows
from rarescene.datasets.load import load_dataset
from rarescene.errors import InputError
from rarescene.io import tables
from rarescene.io.findings import Findings
from rarescene.io.frame_columns import table_of_frame
from rarescene.io.table_formats import read_column_table
from tests.survey_tables import FEATURES, as_frame, features_of, load_table, make_survey, notices_of


def with_gaps(survey):
    survey["stones"] = pd.array(np.arange(len(survey)) * 7 % 40, "Int64")
    survey["drained"] = pd.array(np.arange(len(survey)) % 3 == 0, "boolean")
    survey.loc[[3, 40], ["wetness", "geology", "stones", "drained"]] = None
    return survey


def as_layer(frame):
    points = geopandas.points_from_xy(frame.x, frame.y)
    return geopandas.GeoDataFrame(frame.drop(columns=["x", "y"]), geometry=points, crs=32632)


def titled(frame, path):
    path.write_text("Soil survey,,\nExported,2024-05-01\n\n" + frame.to_csv(index=False) + ",,,\n")


def among_sheets(frame, path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"column": ["x"], "meaning": ["east"]}).to_excel(book, sheet_name="Read me")
        frame.to_excel(book, sheet_name="Profiles", index=False, startrow=2)


def with_commas(cell):
    return f"{cell:,}".removesuffix(".0") if isinstance(cell, float) else cell


def with_wkt(frame, path):
    as_layer(frame).to_wkt().rename(columns={"geometry": "WKT"}).to_csv(path, index=False)


WRITERS = {
    "index.csv": lambda frame, path: frame.to_csv(path),
    "r.csv": lambda frame, path: frame.to_csv(path, na_rep="NA", quoting=1),
    "german.csv": lambda frame, path: frame.to_csv(
        path, sep=";", decimal=",", na_rep="#N/A", index=False, encoding="utf-8-sig"
    ),
    "tabs.txt": lambda frame, path: frame.to_csv(path, sep="\t", na_rep="-9999", encoding="utf-16"),
    "shuffled.csv": lambda frame, path: frame.sample(frac=1, random_state=0).to_csv(path),
    "titled.csv": titled,
    "wkt.csv": with_wkt,
    "text.xlsx": lambda frame, path: frame.astype(object).map(with_commas).to_excel(path),
    "sheets.xlsx": among_sheets,
    "plain.parquet": lambda frame, path: frame.set_axis(frame.index**2).to_parquet(path),
    "declared.parquet": lambda frame, path: frame.astype({"geology": "category"}).to_parquet(path),
    "geo.parquet": lambda frame, path: as_layer(frame).to_parquet(path, write_covering_bbox=True),
    "arrow.parquet": lambda frame, path: as_layer(frame).to_parquet(
        path, geometry_encoding="geoarrow"
    ),
    "layer.gpkg": lambda frame, path: as_layer(frame).to_file(path),
    "table.gpkg": lambda frame, path: pyogrio.write_dataframe(frame, path),
    "layer.shp": lambda frame, path: as_layer(frame).to_file(path),
    "layer.geojson": lambda frame, path: as_layer(frame).to_file(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_samples(name, survey, load, tmp_path):
    expected = load(with_gaps(survey)).samples
    WRITERS[name](survey, tmp_path / name)
    found = load_table(tmp_path / name).samples
    assert found.imagery.bands == expected.imagery.bands
    assert_array_equal(found.values(), expected.values())
    assert_array_equal(found.labels, expected.labels)
    assert_array_equal(found.groups, expected.groups)
    rows = found.chips[0].source
    assert_allclose(np.sort(rows.coordinates[:, 0]), np.sort(survey.x))
    assert rows.crs == ("EPSG:32632" if name.startswith(("layer", "geo", "arrow")) else None)


def test_the_values_are_those_of_the_table(survey, load):
    dataset = load(survey)
    expected = survey[[*FEATURES, "label"]]
    pd.testing.assert_frame_equal(as_frame(dataset.samples), expected, check_dtype=False)
    assert dataset.samples.imagery.tabular
    assert "(elevation, wetness) and the categories of geology (4)" in notices_of(dataset)
    assert min(dataset.samples.chips, key=lambda chip: chip.index).name == "survey.csv: row 2"


def test_a_frame_keeps_its_types(survey):
    frame = as_layer(with_gaps(survey)).astype({"geology": "category"})
    table = table_of_frame(frame)
    assert table.categorical == {"geology"} and "geometry" not in table.columns
    assert table.columns["stones"][:4].tolist() == [0, 7, 14, None]
    assert table.columns["drained"][:4].tolist() == [True, False, False, None]
    assert table.columns["geology"][3] is None and table.shapes[0].x == survey.x[0]


def test_parquet_gives_dates_decimals_and_lists(survey, tmp_path):
    from decimal import Decimal

    survey["wetness"] = [Decimal(f"{value:.2f}") for value in survey.wetness]
    survey["visited"] = pd.date_range("2024-03-01", periods=len(survey), tz="UTC").date
    survey["logged"] = pd.date_range("2024-03-01", periods=len(survey), tz="UTC")
    survey.loc[0, ["visited", "logged"]] = None
    survey["depths"] = [[1, 2]] * len(survey)
    survey.to_parquet(tmp_path / "a.parquet")
    columns = read_column_table(tmp_path / "a.parquet").columns
    assert np.isnat(columns["logged"][0]) and columns["visited"][1] == np.datetime64("2024-03-02")
    dataset = load_table(tmp_path / "a.parquet")
    assert features_of(dataset) == FEATURES and "visited and logged (dates)" in notices_of(dataset)
    assert "depths (lists, not single values)" in notices_of(dataset)
    assert_allclose(as_frame(dataset.samples).wetness, survey.wetness.astype(float), rtol=1e-6)


def test_an_export_of_earth_engine(survey, load):
    places = zip(9 + survey.x / 1e7, survey.y / 1e5 - 9, strict=True)
    export = pd.DataFrame(
        {
            "system:index": [f"{at}_0" for at in survey.index],
            "SR_B4": survey.wetness / 100,
            "SR_B5": survey.elevation / 3000,
            "SR_B6": survey.wetness / 50,
            "landcover": survey.label.map({"gley": 0, "podzol": 1, "ranker": 2}),
            "random": survey.wetness / 20,
            ".geo": [json.dumps({"type": "Point", "coordinates": place}) for place in places],
        }
    )
    samples = load(export).samples
    assert [band.common_name for band in samples.imagery.bands] == ["red", "nir08", "swir16"]
    assert samples.classes.codes == (0, 1, 2) and samples.chips[0].source.in_degrees
    export[".geo"] = '{"type":"MultiPoint","coordinates":[]}'
    assert load(export).samples.chips[0].source.coordinates is None


def test_several_tables_are_one(survey, load, tmp_path):
    paths = [tmp_path / "a.csv", tmp_path / "b.parquet"]
    survey[:35].assign(ph=survey.wetness / 2).to_csv(paths[0], index=False)
    survey[35:].rename(columns=str.upper).iloc[:, ::-1].to_parquet(paths[1])
    together, expected = load_dataset(paths[::-1], {}), load(survey).samples
    assert_array_equal(together.samples.values(), expected.values())
    assert "not every table has them: ph" in notices_of(together)
    assert "b.parquet: row 1" in [chip.name for chip in together.samples.chips]


def test_tables_in_different_coordinate_systems_meet_in_degrees(survey, tmp_path):
    paths = [tmp_path / "a.gpkg", tmp_path / "b.gpkg"]
    as_layer(survey[:35]).to_file(paths[0])
    as_layer(survey[35:]).to_crs(3857).to_file(paths[1])
    rows = load_dataset(paths, {}).samples.chips[0].source
    assert_allclose(rows.coordinates, as_layer(survey).to_crs(4326).get_coordinates())


def test_a_layer_is_chosen_by_its_class_or_by_name(survey, tmp_path):
    path = tmp_path / "a.gpkg"
    as_layer(survey).to_file(path, layer="first")
    as_layer(survey.drop(columns="label")).to_file(path, layer="grid")
    assert len(load_table(path).samples) == 60
    as_layer(make_survey((5, 5, 5))).to_file(path, layer="second")
    assert len(load_table(path, layer="second").samples) == 15
    with pytest.raises(InputError, match=r"first, second\. Name one with --layer"):
        load_table(path)


def test_cells_can_be_had_as_they_were_written(survey, load, tmp_path):
    like = load(survey).samples.imagery
    path = tmp_path / "new.csv"
    path.write_text("Title\n;id;elevation;wetness;geology\n\n0;007;950,5;#N/A;loess\n1;008\n")
    rows, table = read_feature_rows(path, {}, like, Findings())
    assert_array_equal(rows.values, [[950.5, np.nan, 3], [np.nan] * 3])
    assert list(table.as_written())[1:] == [
        ["0", "007", "950,5", "#N/A", "loess"],
        ["1", "008", "", "", ""],
    ]


@pytest.mark.parametrize("name", ["index.csv", "plain.parquet", "layer.gpkg"])
@pytest.mark.parametrize(
    ("limit", "unit"), [("MAX_LABEL_FEATURES", "rows"), ("_MOST_CELLS", "cells")]
)
def test_a_table_past_a_limit_is_refused(name, limit, unit, survey, tmp_path, monkeypatch):
    WRITERS[name](survey, tmp_path / name)
    monkeypatch.setattr(tables, limit, 59)
    with pytest.raises(InputError, match=f"more than 59 {unit}"):
        load_table(tmp_path / name)


@pytest.mark.parametrize("name", ["plain.parquet", "layer.gpkg", "sheets.xlsx"])
def test_a_truncated_file_is_named(name, survey, tmp_path):
    WRITERS[name](survey, path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(InputError, match=f"{name}.* (readable|cannot be read)"):
        load_table(path)
