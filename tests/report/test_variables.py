import json

import numpy as np
import pytest

import rarescene
from rarescene.report.dataset_summary import summarise_with_values
from rarescene.report.inspection import write_inspection
from tests.planted_rows import dataset_of, planted_columns
from tests.report.pages import ODD_NAMES, ParsedReport, assert_speaks_of_variables


def test_summary_has_each_variable_in_all_and_by_class():
    columns = {
        "depth": np.array([0.1, 0.2, 0.3, np.nan, 7, 9]),
        "rock": np.array(["lime", "lime", "sand", "lime", "bog", "bog"]),
    }
    summary = summarise_with_values(dataset_of(columns, np.array([0, 0, 0, 0, 1, 1]), ("a", "b")))
    dumped = json.loads(summary.model_dump_json())
    depth, rock = dumped["variables"].values()
    assert (dumped["kind"], dumped["categorical"], dumped["rgb"]) == ("table", ["rock"], None)
    assert (depth["kind"], depth["minimum"], depth["maximum"]) == ("amount", 0.1, 9)
    assert depth["missing_share"] == pytest.approx(1 / 6)
    assert [one["percentiles"]["50"] for one in depth["classes"].values()] == [0.2, 8]
    assert [one["missing_share"] for one in depth["classes"].values()] == [0.25, 0]
    assert list(rock["categories"].items()) == [("lime", 3), ("bog", 2), ("sand", 1)]
    assert rock["classes"]["b"]["categories"] == {"bog": 2}
    text = "\n".join(summary.lines())
    assert "6 rows of 2 classes" in text and "0.1 to 9, median 0.3" in text
    assert_speaks_of_variables(text)


def test_inspection_shows_variables_and_places_but_no_pictures(tmp_path):
    columns, labels = planted_columns()
    places = np.random.default_rng(0).random((len(labels), 2)) * (9000, 3000) + 3.5e6
    places[0] = np.nan
    summary = write_inspection(dataset_of(columns, labels, coordinates=places), tmp_path)
    page = ParsedReport(tmp_path / "report.html")
    page.assert_safe_and_offline()
    assert_speaks_of_variables(page.text)
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"] and not page.all("img")
    assert [each.variables for each in summary.correlated] == [["height", "height_srtm"]]
    association = {name: one.class_association for name, one in summary.variables.items()}
    assert min(association["height"], association["rock"]) > 0.6
    assert max(association["noise"], association["surveyor"]) < 0.25
    dots = np.array([(dot["cx"], dot["cy"]) for dot in page.all("circle")], float)
    assert len(dots) == len(labels) - 1
    width, height = np.ptp(dots, axis=0) / np.ptp(places[1:], axis=0)
    assert width == pytest.approx(height, rel=0.01)


def test_names_of_columns_and_categories_stay_text(tmp_path):
    labels = np.arange(40) % 4
    columns = {name: labels + np.arange(40) / 50 for name in ODD_NAMES[:3]}
    columns[ODD_NAMES[3]] = np.array(ODD_NAMES)[labels]
    places = np.column_stack([np.arange(40.0), np.zeros(40)])
    write_inspection(dataset_of(columns, labels, ODD_NAMES, places), tmp_path)
    page = ParsedReport(tmp_path / "report.html")
    page.assert_safe_and_offline()
    assert all(name in page.text for name in ODD_NAMES)


def test_a_wide_table_with_empty_and_constant_columns_stays_short(tmp_path):
    labels, rng = np.arange(60) % 2, np.random.default_rng(0)
    columns = {f"v{at}": rng.normal(size=60) for at in range(200)}
    columns |= {"empty": np.full(60, np.nan), "constant": np.ones(60)}
    columns["of one class"] = np.where(labels, np.nan, 1.0 + np.arange(60))
    columns["v150"] += 9 * labels
    summary = write_inspection(dataset_of(columns, labels, ("a", "b")), tmp_path)
    page = ParsedReport(tmp_path / "report.html")
    page.assert_safe_and_offline()
    assert len(page.all("figure")) == 24 and len(summary.lines()) < 80
    assert next(bold["title"] for bold in page.all("b") if "title" in bold) == "v150"
    assert "no values" in page.text and "always 1" in page.text


def test_a_column_that_was_shifted_to_keep_its_digits_is_shown_as_written(tmp_path):
    rows = "".join(f"{'ab'[at % 2]},{1_700_000_000 + at * 7 % 20}.5\n" for at in range(20))
    (tmp_path / "t.csv").write_text(f"label,seconds\n{rows}")
    seconds = rarescene.inspect(tmp_path / "t.csv").variables["seconds"]
    assert (seconds.minimum, seconds.maximum) == (1_700_000_000.5, 1_700_000_019.5)
