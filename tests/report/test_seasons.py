"""Seasonal curves, dates and gaps in the reports of `inspect` and `train`."""

from datetime import date

import numpy as np
import pytest

import rarescene
from rarescene.datasets.load import load_dataset
from rarescene.io.findings import ClearDates
from rarescene.report.season_charts import calendar_axis, class_charts
from rarescene.report.seasonal_curves import ClassCurves
from rarescene.report.series_summary import summarise_dates
from rarescene.season import Season
from tests.report.pages import ODD_NAMES, ParsedReport
from tests.series import PEAKS, STEPS, make_rows, write_rows


def test_ndvi_is_computed_and_each_class_peaks_at_its_time(tmp_path):
    rows = make_rows()
    samples = load_dataset([write_rows(tmp_path / "t.csv", rows)], {}).samples
    curves = ClassCurves.of_samples(samples)
    assert curves.bands.names == ["NDVI", "red", "nir"]
    assert {name: curves.median(name)[0].argmax() for name in PEAKS} == PEAKS
    late = [(one["nir"] - one["red"]) / (one["nir"] + one["red"]) for one in rows[-5 * STEPS :]]
    assert curves.median("late")[0] == pytest.approx(np.median(np.reshape(late, (5, -1)), 0), 1e-4)
    ndvi, *_ = class_charts(curves, dict.fromkeys(PEAKS, "#000"))
    assert len({(chart.y.low, chart.y.high) for chart in ndvi.by_class}) == 1


@pytest.mark.parametrize(
    ("step_days", "steps", "marks"),
    [
        (16, 12, {16: "Dec", 78: "Feb", 138: "Apr"}),
        (5, 4, {0: "15 Nov", 10: "25 Nov"}),
        (60, 13, {16: "Dec 2019", 382: "Dec 2020"}),
    ],
)
def test_the_axis_follows_the_calendar(step_days, steps, marks):
    season = Season(start=date(2019, 11, 15), step_days=step_days, steps=steps)
    assert calendar_axis(season, 4).names == marks


def test_clear_dates_and_gaps_worked_out_on_paper():
    season = Season(start=date(2020, 1, 1), step_days=10, steps=6)
    days = {7: [0, 1, 10, 20, 50], 8: [0, 10, 10], 9: [40, 50]}
    clear = ClearDates(
        np.array(["2020-01-01", "2020-02-20"], "datetime64[D]"),
        np.repeat(list(days), list(map(len, days.values()))),
        np.concatenate(list(days.values())).astype(float),
    )
    found = summarise_dates(season, clear)
    assert found.clear_dates.model_dump() == {"least": 2, "median": 2, "most": 5}
    assert found.longest_gap_days.model_dump() == {"least": 30, "median": 40, "most": 40}
    assert found.clear_shares == pytest.approx(np.array([2, 2, 1, 0, 1, 2]) / 3)
    assert "most samples share: 21 Jan to 10 Feb." in found.describe(season)


def test_inspect_draws_curves_and_no_contact_sheets(tmp_path):
    names = dict(zip(PEAKS, ODD_NAMES, strict=False))
    rows = [row | {"label": names[row["label"]]} for row in make_rows()]
    del rows[5:7]
    summary = rarescene.inspect(write_rows(tmp_path / "t.csv", rows), output=tmp_path / "out")
    assert summary.bands == ["red", "nir"] and summary.season.steps == STEPS
    assert (summary.dates.clear_dates.least, summary.dates.longest_gap_days.most) == (10, 48)
    page = ParsedReport(tmp_path / "out/report.html")
    page.assert_safe_and_offline()
    assert not page.all("img") and not (tmp_path / "out/classes").exists()
    titles = [chart["aria-label"] for chart in page.all("svg")]
    assert [titles.count(name) for name in names.values()] == [3, 3, 3]
    assert "Samples with a clear date at each step" in titles


def test_only_the_training_record_shows_single_samples(tmp_path):
    rows = make_rows((14, 10, 1))
    for row in rows[:STEPS]:
        row["label"] = "middle"
    del rows[STEPS : 2 * STEPS - 1]
    rarescene.train(write_rows(tmp_path / "t.csv", rows), output=tmp_path / "model")
    own = ParsedReport(tmp_path / "model-training-record/report.html")
    shared = ParsedReport(tmp_path / "model/report.html")
    titles = [{chart["aria-label"] for chart in page.all("svg")} for page in (own, shared)]
    assert titles[0] - titles[1] == {"NDVI by date", "late"}
    assert "Perhaps early" in own.text and "id 0," in own.text and "id 1," in own.text
    assert "t.csv: id" not in shared.text and "one or two places: late" in shared.text
