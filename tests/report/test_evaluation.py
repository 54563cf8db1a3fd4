from dataclasses import replace

import numpy as np

from rarescene.classes import Classes
from rarescene.datasets.dataset import Dataset
from rarescene.evaluation.metrics import measure
from rarescene.evaluation.scored import Scored
from rarescene.evaluation.suspects import rank_suspects
from rarescene.exhibits import Curves, Gallery, Table
from rarescene.io.findings import Findings
from rarescene.report.evaluation import EvaluationReport, write_report
from rarescene.samples import Predictions, one_hot
from tests.report.pages import ODD_NAMES, ParsedReport
from tests.synthetic import make_samples


def evaluation_of(samples, chosen, tested=slice(None), unmeasured=None):
    size = len(samples.classes)
    probabilities = 0.999 * one_hot(chosen, size) + 0.001 / size
    scored = Scored(samples, Predictions(probabilities, chosen, np.zeros(len(chosen)))).take(tested)
    return EvaluationReport(
        title="A model",
        protocol="Five folds.",
        dataset=Dataset(samples, Findings(dropped={"off the raster": {"class0": 3}}), ()),
        scored=scored,
        metrics=measure(scored, unmeasured=unmeasured or {}),
        recipe_yaml="classify: <logistic>",
        tuned={"strength": 0.012345678},
        seed=7,
        shares_given=False,
        suspects=rank_suspects(scored),
    )


def page_of(evaluation, tmp_path):
    write_report(evaluation, tmp_path / "report.html")
    page = ParsedReport(tmp_path / "report.html")
    page.assert_safe_and_offline()
    return page


def test_the_report_states_planted_figures(tmp_path):
    samples = make_samples((30, 10, 5))
    chosen = samples.labels.copy()
    chosen[-2:] = 0
    page = page_of(evaluation_of(samples, chosen), tmp_path)
    for fact in (
        "Balanced accuracy 86.7%",
        "Overall accuracy 95.6%",
        "hardest class to find is class2: 3 of 5 samples",
        "Imbalance ratio 6.0",
        "Dropped 3 labels (off the raster)",
        "For 2 labels",
        "chip 44",
        "decide.shares",
        "classify: <logistic>",
        "strength 0.01235",
    ):
        assert fact in page.text
    assert len(page.all("img")) == 4  # each mistake is also a suspect


def test_odd_names_stay_text_everywhere(tmp_path):
    samples = replace(make_samples((6, 5, 4, 3), size=9), classes=Classes.numbered(ODD_NAMES))
    evaluation = evaluation_of(samples, np.roll(samples.labels, 1))
    evaluation.title = name = ODD_NAMES[0]
    evaluation.exhibits = [
        Curves("Learning", name, name, [1, 2, 3], {name: [1, float("nan"), 1], "empty": []}),
        Table("Costs", name, [name], [["12 of them"]]),
        Gallery("Kinds", name, {name: samples.chips[:2], "none": []}),
    ]
    page = page_of(evaluation, tmp_path)
    assert all(text in page.text for text in [*ODD_NAMES, "Learning", "12 of them", "Kinds"])
    assert "yellow frame" in page.text


def test_unmeasured_and_never_chosen_classes_are_said_to_be_so(tmp_path):
    samples = make_samples((6, 6, 1))
    evaluation = evaluation_of(samples, np.zeros(13, int), slice(12), {"class2": "one polygon"})
    page = page_of(evaluation, tmp_path)
    assert "Not measured: one polygon" in page.text
    assert "never chosen" in page.text
    assert "do not show that the model does better" in page.text


def test_one_measured_class_or_none(tmp_path):
    samples = make_samples((6, 1))
    evaluation = evaluation_of(samples, samples.labels, slice(6))
    assert "100% of the one measured class" in page_of(evaluation, tmp_path).text
    nothing = replace(evaluation, scored=None, metrics=None, suspects=())
    assert "No class could be measured" in page_of(nothing, tmp_path).text


def test_hundreds_of_classes_make_a_small_page(tmp_path):
    samples = make_samples((2,) * 300, size=4)
    chosen = np.where(samples.labels == 250, 7, samples.labels)
    page = page_of(evaluation_of(samples, chosen), tmp_path)
    assert "class250 class7 2 100%" in page.text  # among the commonest confusions
    assert (tmp_path / "report.html").stat().st_size < 1_000_000
