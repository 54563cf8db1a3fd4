"""Accuracy per parcel, and its agreement with --zones."""

import csv

import numpy as np
import pytest

import rarescene
from rarescene.cli.printing import metric_lines
from rarescene.model.majority import majority_classes
from tests.fields import QUICK
from tests.labelled_files import block, point, write_features, write_raster
from tests.report.pages import ParsedReport

LEVELS = {"maize": 100, "hops": 500, "pond": 900}


def write_farm(folder, name, fields, points=(), seed=0):
    """Fields are a label, and what each of their rows of four pixels looks like."""
    pixels, features = np.full((3, 24, 8 * (len(fields) + len(points))), 1300.0), []
    for at, (label, looks) in enumerate(fields):
        levels = np.array([LEVELS[look] for look in looks])
        pixels[:, : len(looks), 8 * at : 8 * at + 4] = levels[:, None]
        features.append((block(0, 8 * at, len(looks), 8 * at + 4), label))
    for at, label in enumerate(points, len(fields)):
        pixels[:, 2, 8 * at] = LEVELS[label]
        features.append((point(2, 8 * at), label))
    pixels += np.random.default_rng(seed).normal(0, 20, pixels.shape)
    raster = write_raster(folder / f"{name}.tif", pixels.astype("float32"))
    return raster, write_features(folder / f"{name}.geojson", features)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("farm")
    fields = [(label, [label] * 4) for label in ["maize", "maize", "hops"] * 5]
    raster, labels = write_farm(folder, "farm", fields, ["pond"] * 6)
    return folder, rarescene.train(
        raster, labels=labels, chip_size=1, output=folder / "model", **QUICK
    )


def test_training_measures_polygons_and_leaves_points_out(trained):
    folder, model = trained
    parcels = model.metrics["parcels"]
    assert (parcels["count"], parcels["other_samples"], parcels["overall_accuracy"]) == (15, 6, 1)
    supports = {name: one["support"] for name, one in parcels["classes"].items()}
    assert supports == {"hops": 5, "maize": 10, "pond": 0}
    assert parcels["classes"]["hops"]["intervals"]["recall"][0] < 0.5  # five fields, not 80 pixels
    printed = "\n".join(metric_lines(model.metrics))
    assert "Per parcel: 15 parcels" in printed and "from a polygon): pond" in printed
    assert "Parcel by parcel 15 parcels" in ParsedReport(folder / "model/report.html").text


def test_a_parcel_counts_once_and_gets_the_class_that_zones_give_it(trained, tmp_path):
    model = trained[1].model_copy(update={"record": None})
    fields = [
        ("maize", ["maize"] * 13 + ["hops"] * 7),
        ("maize", ["hops"] * 2),
        ("hops", ["hops", "maize"]),  # a tie, which the rarer class wins
        ("hops", ["hops", "hops", "pond"]),
    ]
    raster, labels = write_farm(tmp_path, "other", fields, seed=1)
    parcels = rarescene.evaluate(model, raster, labels=labels).parcels
    assert parcels.overall_accuracy == pytest.approx(0.75)
    assert (parcels.classes["maize"].recall, parcels.classes["hops"].recall) == (0.5, 1)

    summary = rarescene.predict(model, raster, zones=labels, output=tmp_path / "zones.csv")
    with (tmp_path / "zones.csv").open(encoding="utf-8-sig") as file:
        rows = [(row["label"], row["label_2"]) for row in csv.DictReader(file)]
    assert rows == [("maize", "maize"), ("maize", "hops"), ("hops", "hops"), ("hops", "hops")]
    assert "Zones by class: hops (3) and maize (1)." in summary.notices
    assert any("the largest class of none: pond" in notice for notice in summary.notices)


def test_points_alone_give_no_parcels(trained, tmp_path):
    raster, labels = write_farm(tmp_path, "points", [], ["maize", "hops"] * 3, seed=1)
    model = trained[1].model_copy(update={"record": None})
    assert rarescene.evaluate(model, raster, labels=labels).parcels is None


def test_a_tie_goes_to_the_rarer_class():
    amounts = np.array([[2, 2, 1], [3, 2, 2], [0, 1, 1]])
    assert majority_classes(amounts, [0.7, 0.2, 0.1]).tolist() == [1, 0, 2]
