"""Explaining a time series, in which each class has a planted band and period."""

import json
from datetime import date, timedelta

import numpy as np
import pytest

import rarescene
from rarescene.errors import InputError
from tests.report.pages import ODD_NAMES, ParsedReport
from tests.series import write_rows

PLAIN, RARE = ODD_NAMES[:2]
# The band and the steps, from 1, in which a class is raised.
PLANTED = {"early": ("red", [3, 4]), RARE: ("swir", [9, 10]), PLAIN: ("", [])}


def write_planted(path, counts, seed):
    rng, rows = np.random.default_rng(seed), []
    for sample, label in enumerate(np.repeat(list(PLANTED), counts).tolist()):
        raised, steps = PLANTED[label]
        for step in range(1, 13):
            values = {
                band: rng.normal(0.3, 0.02) + 0.2 * (band == raised and step in steps)
                for band in ("red", "nir", "swir")
            }
            day = date(2020 + seed, 3, 1) + timedelta(10 * (step - 1))
            rows.append({"id": f"p{sample}", "label": label, "date": day, **values})
    return write_rows(path, rows)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    rarescene.train(write_planted(folder / "t.csv", (20, 8, 40), 0), output=folder / "model")
    return rarescene.load(folder / "model")


def strongest(parts):
    return max(parts, key=lambda part: part.evidence)


def test_the_planted_band_and_period_are_found_in_another_year(model, tmp_path):
    table = write_planted(tmp_path / "new.csv", (3, 3, 3), 1)
    found = rarescene.explain(model, table, output=tmp_path / "why")
    assert len(found.chips) == found.overall.samples == 9
    for each in [*found.classes, *(chip.evidence[0] for chip in found.chips)]:
        band, steps = PLANTED[each.label]
        if band:
            period = strongest(each.periods)
            assert (strongest(each.bands).name, period.steps) == (band, steps)
            assert each.bands[np.argmax(period.by_band)].name == band
    periods = sorted(found.overall.periods, key=lambda period: -period.evidence)
    assert {periods[0].name, periods[1].name} == {"21 Mar to 31 Mar", "20 May to 30 May"}
    assert min(found.overall.bands, key=lambda band: band.evidence).name == "nir"
    assert "early is in the period 21 Mar to 31 Mar (+" in found.chips[0].evidence[0].sentence

    written = json.loads((tmp_path / "why/explanation.json").read_text())
    assert written["dates"][0] == "2020-03-01" and not written["chips"][0]["evidence"][0]["heat"]
    assert list(written["chips"][0]["curves"]) == ["NDVI", "red", "nir", "swir"]
    page = ParsedReport(tmp_path / "why/report.html")
    page.assert_safe_and_offline()
    assert page.all("polygon") and not page.all("img") and not (tmp_path / "why/heat-maps").exists()


def test_a_sample_by_its_id_and_why_it_is_not_another_class(model, tmp_path):
    table = write_planted(tmp_path / "new.csv", (1, 1, 1), 1)
    shared = model.model_copy(update={"record": None})
    found = rarescene.explain(shared, table, at="p0", classes=RARE, cells=3, output=tmp_path / "o")
    (chip,), (evidence,) = found.chips, found.chips[0].evidence
    assert chip.labels == ["early"] and found.overall is None and len(evidence.periods) == 3
    assert "Most against it is in the period" in evidence.sentence
    assert not ParsedReport(tmp_path / "o/report.html").all("polygon")
    with pytest.raises(InputError, match=r"no sample 'p9'.* such as p0, p1, p2"):
        rarescene.explain(model, table, at="p9")
    with pytest.raises(InputError, match="--mask does not apply"):
        rarescene.explain(model, table, mask=table)


def test_a_long_table_shows_a_few_of_the_class_asked_for(model, tmp_path):
    found = rarescene.explain(model, write_planted(tmp_path / "n.csv", (4, 5, 45), 1), classes=RARE)
    assert [chip.labels for chip in found.chips] == [[RARE]] * 2
    assert [(mean.label, mean.samples) for mean in found.classes] == [(RARE, 5)]
