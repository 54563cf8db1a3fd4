import json

import numpy as np
import pytest
from PIL import Image

import rarescene
from rarescene.cli.printing import metric_lines
from rarescene.errors import InputError, RecipeError
from rarescene.spreadsheets import csv_rows
from tests.report.pages import ODD_NAMES, ParsedReport
from tests.synthetic import make_label_sets

SPECTRAL = {"encode": "spectral", "validation.folds": 3}
NAMES = ODD_NAMES[:3]


def write_table(folder, seed):
    """The last label is on one image alone."""
    samples = make_label_sets(count=60, jitter=22, seed=seed)
    folder.mkdir()
    with csv_rows(folder / "labels.csv", ["image", *NAMES, "lone"]) as write:
        for row, chip in enumerate(samples.read(range(60))):
            Image.fromarray(np.moveaxis(chip, 0, -1).astype("uint8")).save(folder / f"{row}.png")
            write([row, *samples.targets[row].astype(int), int(row == 0)])
    return folder / "labels.csv"


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder = tmp_path_factory.mktemp("label-sets")
    return [write_table(folder / str(seed), seed) for seed in range(2)]


def test_train_evaluate_and_inspect(tables, tmp_path):
    settings = SPECTRAL | {"classify": ["logistic", "lda"], "decide.min_recall": {NAMES[0]: 0.9}}
    rarescene.train(tables[0], output=tmp_path / "m", settings=settings)
    metrics = json.loads((tmp_path / "m" / "metrics.json").read_text(encoding="utf-8"))
    assert 0.7 < metrics["mean_average_precision"] < 1
    assert metrics["unmeasured"] == {"lone": "it has only one independent sample"}
    assert "\nMean average precision" in "\n".join(metric_lines(metrics))
    page = ParsedReport(tmp_path / "m" / "report.html")
    page.assert_safe_and_offline()
    assert "Micro F1" in page.text and "members beside" in page.text
    assert "overall accuracy" not in page.text.lower() and "Balanced" not in page.text

    found = rarescene.evaluate(tmp_path / "m", tables[1], output=tmp_path / "e")
    assert found.samples == 60 and found.classes[NAMES[0]].recall > 0.8

    summary = rarescene.inspect(tables[0], output=tmp_path / "i")
    assert [summary.classes[name].samples for name in NAMES] == [30, 18, 6]
    assert summary.labels_per_sample == pytest.approx(55 / 60)


def test_models_fuse_by_their_mean_and_not_by_vote(tables, tmp_path):
    models = [tmp_path / "logistic", tmp_path / "lda"]
    for model in models:
        rarescene.train(tables[0], output=model, settings=SPECTRAL | {"classify": model.name})
    fused = rarescene.fuse(models, tables[1])
    assert fused.several_labels and fused.metrics["mean_average_precision"] > 0.7
    with pytest.raises(RecipeError, match="vote needs one label per chip"):
        rarescene.fuse(models, tables[1], settings={"fuse": "vote"})


def test_no_frame_singles_out_a_pixel_of_a_small_chip(tables, tmp_path):
    rarescene.inspect(tables[0], output=tmp_path / "i", chip_size=9)
    rarescene.train(tables[0], output=tmp_path / "m", settings=SPECTRAL, chip_size=9)
    found = rarescene.explain(tmp_path / "m", tables[0].with_name("0.png"), output=tmp_path / "x")
    for folder in "imx":
        assert "yellow frame" not in ParsedReport(tmp_path / folder / "report.html").text
    heat = np.asarray(Image.open(tmp_path / "x" / found.chips[0].evidence[0].picture))
    assert not (heat == (255, 235, 59)).all(axis=-1).any()


def test_augment_refuses(tables, tmp_path):
    with pytest.raises(InputError, match="`augment` needs one label per chip"):
        rarescene.augment(tables[0], output=tmp_path / "more")
    assert not (tmp_path / "more").exists()
