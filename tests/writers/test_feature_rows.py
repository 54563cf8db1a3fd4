"""`predict` with a model of a table: the user's columns come back as they were."""

import csv
import datetime
import sqlite3
from contextlib import closing
from decimal import Decimal

import geopandas
import numpy as np
import openpyxl
import pandas
import pyarrow
import pyarrow.parquet
import pytest
import rasterio
import shapely
from numpy.testing import assert_allclose, assert_array_equal

import rarescene
from rarescene.errors import InputError, OutputError
from rarescene.io.output_files.column_types import column_of_text
from rarescene.mapping import feature_rows
from tests.files import write_photos
from tests.mapping.planted import make_model
from tests.pixel_files import NORTH, WEST, north_up, write

ADDED = ["label", "confidence", "p_high", "p_low", "novelty", "error"]
LONG = 2**53 + 1
DAY, TIME = datetime.date(2020, 2, 29), datetime.datetime(2020, 2, 29, 13, 5)
ZONED = TIME.replace(tzinfo=datetime.UTC)
# The third row has no variable, and the last a category that training never saw.
TEXT = [
    ["plot", "parcel", "note", "Height", "rock", "", "day", "drop"],
    ["007", str(LONG), "=1+1", "-3,5", "G2", "a", "29.02.2020", "-1e-05"],
    ["010", "", ' say "so"; well\nthen', "4,25", "G6", "", "", "-2"],
    ["NA", "3", "#N/A", "NA", "", "", "-", ""],
    ["1.10", "-4", "Müller", "3", "G9", "", "", "0.5"],
]
LABELS = ["low", "high", None, "high"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    random = np.random.default_rng(0)
    height = np.tile([-3.0, 3.0], 30) + random.normal(size=60)
    columns = {"height": height, "rock": random.choice(["G2", "G6"], 60)}
    path = tmp_path_factory.mktemp("model") / "train.csv"
    pandas.DataFrame(columns | {"label": np.where(height > 0, "high", "low")}).to_csv(
        path, index=False
    )
    return rarescene.train(path)


def save(path, rows, delimiter=","):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_ALL).writerows(rows)
    return path


def csv_cells(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def predicted(model, path, ending, **options):
    output = path.with_name(f"out{ending}")
    return output, rarescene.predict(model, path, output=output, **options)


@pytest.fixture
def text(tmp_path):
    return save(tmp_path / "plots.csv", TEXT, ";")


@pytest.fixture
def frame():
    return geopandas.GeoDataFrame(
        {
            "plot": ["007", None],
            "parcel": pandas.array([LONG, None], "Int64"),
            "wet": pandas.array([None, True], "boolean"),
            "seen": [TIME, None],
            "sent": [ZONED, None],
            "height": np.array([-3.1, 3.1], "float32"),
            "rock": ["G2", None],
        },
        geometry=[shapely.Point(WEST + 0.1, NORTH, 7), None],
        crs="EPSG:32633",
    )


def test_a_csv_keeps_every_cell_and_row(model, text):
    output, summary = predicted(model, text, ".csv")
    header, *rows = csv_cells(output)
    assert header == TEXT[0] + ADDED
    escaped = [["'=1+1" if cell == "=1+1" else cell for cell in row] for row in TEXT[1:]]
    assert [row[:8] for row in rows] == escaped
    assert [row[8] or None for row in rows] == LABELS
    assert [bool(row[-1]) for row in rows] == [False, False, True, False]
    assert (summary.total, summary.failed) == (3, 1)
    assert "G9" in " ".join(summary.notices) and "1 of 4 rows" in " ".join(summary.notices)
    expected = model.classify(np.array([[-3.5, 1]])[:, :, None, None]).probabilities[0]
    assert_allclose(np.array(rows[0][10:12], float), expected, atol=1e-6)


def test_an_earlier_output_gets_further_columns(model, text):
    first = predicted(model, text, ".csv")[0].rename(text.with_name("first.csv"))
    output, summary = predicted(model, first, ".csv", coverage=0.9)
    cells = csv_cells(output)
    assert [row[:14] for row in cells] == csv_cells(first)
    assert cells[0][14:] == [
        *(f"{n}_2" for n in ADDED[:-1]),
        "possible",
        "possible_count",
        "error_2",
    ]
    assert "label is label_2" in " ".join(summary.notices) and summary.sets.level == 0.9


def test_in_a_workbook_text_stays_text_and_numbers_are_numbers(model, text):
    sheet = openpyxl.load_workbook(predicted(model, text, ".xlsx")[0]).active
    columns = {cells[0]: list(cells[1:]) for cells in sheet.iter_cols(values_only=True)}
    assert columns["plot"] == ["007", "010", "NA", "1.10"]
    assert columns["parcel"] == [str(LONG), None, 3, -4]
    assert columns["Height"] == [-3.5, 4.25, None, 3] and columns["drop"][:2] == [-1e-5, -2]
    assert columns["note"] == [row[2] for row in TEXT[1:]] and columns["label"] == LABELS
    assert {cell.data_type for cell in sheet["C"]} == {"s"}


def test_a_workbooks_cells_keep_their_types(model, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["height", "rock"])
    book.active.append([0, "G2"])
    rows = [["id", "when", "wet", "height", "rock"], ["12", TIME, True, -3, "G2"]]
    rows.append([12, DAY, False, 2.5, None])
    sheet = book.create_sheet("new")
    for row in [["Survey of 2020"], [], *rows]:
        sheet.append(row)
    book.save(path := tmp_path / "plots.xlsx")
    output = predicted(model, path, ".xlsx", layer="new")[0]
    found = [list(row[:5]) for row in openpyxl.load_workbook(output).active.values]
    assert found == [*rows[:2], [12, datetime.datetime(2020, 2, 29), False, 2.5, None]]
    cells = csv_cells(predicted(model, path, ".csv", layer="new")[0])
    assert [row[1] for row in cells[1:]] == ["2020-02-29T13:05:00", "2020-02-29"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "", "-20"], [1, None, -20]),
        (["0.5", "2", "1e-3"], [0.5, 2.0, 0.001]),
        (["0.30000000000000004"], [0.30000000000000004]),
        *(
            (cells, cells)
            for cells in (
                ["01", "2"],
                ["+49"],
                ["1.1", "1.10"],
                ["12E3"],
                ["1" * 20],
                ["1234567890123456.78"],
                ["1\n2"],
            )
        ),
    ],
)
def test_text_becomes_numbers_only_if_nothing_is_lost(cells, expected):
    assert repr(column_of_text(cells).tolist()) == repr(expected)


def test_parquet_keeps_its_schema(model, tmp_path):
    table = pyarrow.table(
        {
            "height": pyarrow.array([-3, 3], "int8"),
            "rock": pyarrow.array(["G2", "G6"]).dictionary_encode(),
            "cost": [Decimal("1.50"), None],
            "day": [DAY, None],
            "tags": [["a"], []],
        },
        metadata={"made by": "a survey"},
    )
    pyarrow.parquet.write_table(table, path := tmp_path / "plots.parquet")
    found = pyarrow.parquet.read_table(predicted(model, path, ".parquet")[0])
    assert found.select(table.column_names).equals(table) and found.column_names[5:] == ADDED
    assert found.schema.metadata[b"made by"] == b"a survey"
    first = csv_cells(predicted(model, path, ".csv")[0])[1]
    assert first[:6] == ["-3", "G2", "1.5", "2020-02-29", '["a"]', "low"]


@pytest.mark.parametrize("target", [".gpkg", ".parquet"])
@pytest.mark.parametrize("source", [".gpkg", ".parquet"])
def test_types_and_geometry_pass_between_typed_formats(model, frame, tmp_path, source, target):
    path = tmp_path / f"plots{source}"
    frame.to_file(path) if source == ".gpkg" else frame.to_parquet(path)
    output = predicted(model, path, target)[0]
    if target == ".gpkg":
        found = geopandas.read_file(output)
        table = pyarrow.table(geopandas.read_file(output, use_arrow=True).to_arrow())
        with closing(sqlite3.connect(output)) as database:
            parcels = [cell for (cell,) in database.execute("SELECT parcel FROM predictions")]
    else:
        found, table = geopandas.read_parquet(output), pyarrow.parquet.read_table(output)
        parcels = table["parcel"].to_pylist()
    assert found.crs == frame.crs and found.geometry.tolist() == frame.geometry.tolist()
    assert parcels == [LONG, None] and found["label"].tolist() == ["low", "high"]
    assert table.select(["plot", "wet", "seen", "sent"]).to_pydict() == {
        "plot": ["007", None],
        "wet": [None, True],
        "seen": [TIME, None],
        "sent": [ZONED, None],
    }
    assert found["height"].dtype == "float32"


def test_a_layer_keeps_its_ids_and_has_wkt_in_a_csv(model, frame, tmp_path):
    frame.assign(fid=[5, 9]).to_file(path := tmp_path / "plots.gpkg")
    found = geopandas.read_file(predicted(model, path, ".gpkg")[0], fid_as_index=True)
    assert found.index.tolist() == [5, 9]
    row = dict(zip(*csv_cells(predicted(model, path, ".csv")[0])[:2], strict=True))
    assert shapely.from_wkt(row["geometry"]) == frame.geometry[0]
    assert (row["parcel"], row["height"]) == (str(LONG), "-3.1")


def test_coordinates_become_points(model, text, tmp_path):
    rows = [["fid", "lon", "lat", "height", "rock", "Ca", "CA"], ["a", 9.5, 51, 3, "G2", 1, 2]]
    rows.append(["a", "", "", -3, "G2", 3, 4])
    found = geopandas.read_file(predicted(model, save(tmp_path / "a.csv", rows), ".gpkg")[0])
    assert found.crs == "EPSG:4326" and found.geometry.tolist() == [shapely.Point(9.5, 51), None]
    assert found.loc[0, ["fid", "Ca", "CA_2", "label"]].tolist() == ["a", 1, 2, "high"]
    found = geopandas.read_file(predicted(model, text, ".gpkg", overwrite=True)[0])
    assert found["column_6"][0] == "a" and "geometry" not in found


def test_a_users_geopackage_keeps_its_layers(model, text, frame):
    frame.to_file(text.with_name("out.gpkg"), layer="plots")
    for _ in range(2):
        output = predicted(model, text, ".gpkg", overwrite=True)[0]
    assert [len(geopandas.read_file(output, layer=n)) for n in ("plots", "predictions")] == [2, 4]


def test_batches_do_not_change_the_result(model, text, monkeypatch):
    whole = csv_cells(predicted(model, text, ".csv")[0])
    monkeypatch.setattr(feature_rows, "rows_at_once", lambda model: 1)
    assert csv_cells(predicted(model, text, ".csv", overwrite=True)[0]) == whole


@pytest.mark.parametrize("ending", [".csv", ".xlsx", ".parquet", ".gpkg"])
def test_only_an_unchanged_output_is_replaced(model, text, ending):
    output = predicted(model, text, ending)[0]
    with pytest.raises(OutputError, match="--overwrite"):
        predicted(model, text, ending)
    predicted(model, text, ending, overwrite=True)
    with pytest.raises(OutputError, match="input"):
        rarescene.predict(model, output, output=output, overwrite=True)
    if ending == ".gpkg":
        with closing(sqlite3.connect(output)) as database, database:
            database.execute("UPDATE predictions SET note = 'seen'")
    else:
        output.write_bytes(output.read_bytes() + b"\n")
    edited = output.read_bytes()
    with pytest.raises(OutputError, match="never replaced"):
        predicted(model, text, ending, overwrite=True)
    assert output.read_bytes() == edited


def test_a_text_too_long_for_a_workbook_is_refused(model, tmp_path):
    path = save(tmp_path / "a.csv", [["height", "rock", "note"], [1, "G2", "x" * 40_000]])
    with pytest.raises(OutputError, match="row 2, has a text"):
        predicted(model, path, ".xlsx")
    assert [each.name for each in tmp_path.iterdir()] == ["a.csv"]


@pytest.mark.parametrize(
    ("ending", "options", "words"),
    [
        (".tif", {}, "makes no map"),
        (".csv", {"stride": 2}, "--stride does not apply"),
        (".csv", {"bands": [1]}, "--bands does not apply"),
        (".csv", {"scheduler": "local"}, "--scheduler does not apply"),
        (".csv", {"layer": "a"}, "--layer"),
    ],
)
def test_what_cannot_apply_to_a_table_is_refused(model, text, ending, options, words):
    with pytest.raises(InputError, match=words):
        predicted(model, text, ending, **options)


def test_models_refuse_input_of_another_kind(model, text, tmp_path):
    with pytest.raises(InputError, match="model was trained on imagery"):
        predicted(make_model(), text, ".csv")
    with pytest.raises(InputError, match=r"takes variables \(height, rock\)"):
        predicted(model, write_photos(tmp_path / "photos", (1, 1)), ".csv")
    raster = write(tmp_path / "a.tif", np.ones((2, 4, 4), "float32"), names=["height", "rock"])
    for ending, words in ((".csv", "each pixel"), (".xlsx", "only for a table")):
        with pytest.raises(InputError, match=words):
            predicted(model, raster, ending)
    with pytest.raises(InputError, match="the other inputs are not"):
        rarescene.predict(model, raster, text, output=tmp_path / "c.tif")
    with pytest.raises(InputError, match="does not exist"):
        predicted(model, tmp_path / "lost.parquet", ".xlsx")
    with pytest.raises(InputError, match="one at a time"):
        rarescene.predict(model, text, save(tmp_path / "b.csv", TEXT), output=tmp_path / "c.csv")


def test_a_pixel_gets_the_class_of_a_row_with_its_values(model, tmp_path):
    random = np.random.default_rng(1)
    height = random.uniform(-1, 1, (1, 20, 20)).astype("float32")
    rock = random.choice(np.array([1, 2, 6], "uint8"), (1, 10, 10))  # 1 is unseen
    (folder := tmp_path / "layers").mkdir()
    write(folder / "height.tif", height)
    write(folder / "rock.tif", rock, transform=north_up(20))
    with rasterio.open(predicted(model, folder, ".tif")[0]) as mapped:
        codes = mapped.read(1).ravel()
    names = [f"G{code}" for code in rock.repeat(2, 1).repeat(2, 2).ravel()]
    rows = [["rock", "height"], *zip(names, height.ravel(), strict=True)]
    found = pandas.read_csv(predicted(model, save(tmp_path / "a.csv", rows), ".csv")[0])
    assert_array_equal(np.array(model.classes.names)[codes - 1], found["label"])
    with rasterio.open(tmp_path / "out.confidence.tif") as confidence:
        assert_allclose(confidence.read(1).ravel(), found["confidence"], atol=1e-3)
    with rasterio.open(predicted(model, folder, ".tif", stride=9, overwrite=True)[0]) as mapped:
        centres = np.ix_([4, 13, 19], [4, 13, 19])  # or the nearest pixel, at the edge
        assert_array_equal(mapped.read(1), codes.reshape(20, 20)[centres])
