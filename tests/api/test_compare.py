import csv

import geopandas
import pytest
import shapely
import yaml

import rarescene
from rarescene.comparison import plan, trials
from rarescene.resample import SAMPLERS
from tests.app.services import PLACE, write_scene
from tests.files import write_photos
from tests.report.pages import ParsedReport

QUICK = ["encode=spectral", "classify.penalty=10"]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("photos"), (30, 30, 30), jitter=40)


def results(folder):
    with (folder / "results.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def seen(monkeypatch):
    """The training chips and folds of each run."""
    calls, cross_validate = [], trials.cross_validate

    def spy(fitter, samples, folds, trainable):
        calls.append((folds.assignment.tolist(), sorted(samples.take(trainable).counts)))
        return cross_validate(fitter, samples, folds, trainable)

    monkeypatch.setattr(trials, "cross_validate", spy)
    return calls


def test_recipes_share_folds_and_thinned_training_parts(photos, tmp_path, seen):
    options = {"repeats": 2, "imbalance_ratios": [10], "settings": QUICK}
    rarescene.compare(photos, recipes=["smote"], output=tmp_path / "out", **options)
    assert seen[0] == seen[1] != seen[2] == seen[3]
    assert seen[0][1] == [3, 9, 30]
    rows = results(tmp_path / "out")
    assert list(rows[0])[:4] == ["recipe", "repeat", "status", "seconds"]
    assert [row["recipe"] for row in rows] == ["no-remedy", "smote"] * 2


def test_a_failing_method_is_a_marked_row(photos, tmp_path, monkeypatch):
    monkeypatch.setattr(SAMPLERS["enn"], "resample", lambda *_: 1 / 0)
    rarescene.compare(
        photos, vary=["resample=enn,smote"], settings=QUICK, repeats=1, output=tmp_path / "out"
    )
    assert [row["status"] for row in results(tmp_path / "out")] == ["ok", "failed", "ok"]
    assert "ZeroDivisionError" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_an_interrupted_comparison_resumes_with_the_same_result(photos, monkeypatch, seen):
    def interrupt(*_):
        raise KeyboardInterrupt

    def compared():
        found = rarescene.compare(photos, recipes=["focal", "smote"], settings=QUICK, repeats=1)
        return [line.split()[:3] for line in found.lines()]

    whole = compared()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(SAMPLERS["smote"], "resample", interrupt)
        compared()
    seen.clear()
    assert compared() == whole and len(seen) == 1


def test_test_chips_are_taken_out_of_training(photos, tmp_path, caplog):
    test = write_photos(tmp_path / "test", (4, 4, 4), seed=1)
    (test / "class0" / "again.png").write_bytes((photos / "class0" / "0.png").read_bytes())
    rarescene.compare(photos, test=test, recipes=["smote"], settings=QUICK, repeats=1)
    assert "1 training samples repeat" in caplog.text


def test_a_group_in_the_test_table_is_taken_out_of_training(photos, tmp_path, caplog):
    files = sorted(photos.rglob("*.png"))
    rows = [f"{path},{path.parent.name},field {at // 3}" for at, path in enumerate(files)]
    tested = rows[::9]
    for name, lines in {"test": tested, "train": [r for r in rows if r not in tested]}.items():
        (tmp_path / f"{name}.csv").write_text("\n".join(["path,label,group", *lines]))
    options = {
        "test": tmp_path / "test.csv",
        "recipes": ["no-remedy"],
        "settings": QUICK,
        "repeats": 1,
    }
    rarescene.compare(tmp_path / "train.csv", **options)
    assert "20 training samples repeat, overlap or share a group" in caplog.text


def test_every_output_says_which_rows_did_not_run_as_named(tmp_path):
    """The classes lie far apart, so ADASYN has no border to work on."""
    photos = write_photos(tmp_path / "photos", (20, 6), jitter=2)
    recipes, output = ["adasyn", "smote", "random-over"], tmp_path / "out"
    found = rarescene.compare(photos, recipes=recipes, settings=QUICK, repeats=1, output=output)

    for text in ("\n".join(found.lines()), ParsedReport(output / "report.html").text):
        assert "adasyn (fell back to smote)" in text and "ADASYN finds no neighbour" in text
        assert "smote (see note)" in text and "neighbours are lowered" in text
        assert "random-over (" not in text
    dumped = {row["recipe"]: row for row in found.model_dump()["rankings"][0]["rows"]}
    table = {row["recipe"]: row for row in results(output)}
    for rows, smote in ((dumped, ["smote"]), (table, "smote")):
        assert [rows[name]["status"] for name in recipes] == ["fallback", "ok", "ok"]
        assert rows["adasyn"]["fell_back_to"] == smote
        assert "lowered" in str(rows["smote"]["notices"]) and not rows["random-over"]["notices"]


@pytest.mark.parametrize("on_raster", [True, False])
def test_the_default_set_has_a_plain_random_forest(photos, tmp_path, monkeypatch, on_raster):
    monkeypatch.setattr(plan, "QUICK_SET", ["no-remedy"])
    data, name, options = photos, "random-forest", {}
    if on_raster:
        data, name = write_scene(tmp_path / "scene.tif"), "pixel-forest"
        pixels = [(x, y) for x in (5, 15, 45, 55) for y in (5, 15, 25, 35)]
        points = [shapely.Point(PLACE @ pixel) for pixel in pixels]
        fields = {"label": ["dark"] * 8 + ["bright"] * 8}
        options = {"labels": tmp_path / "points.gpkg"}
        geopandas.GeoDataFrame(fields, geometry=points, crs=32633).to_file(options["labels"])
    settings = [*QUICK, "resample=random-over", "validation.rounds=1"]
    found = rarescene.compare(data, settings=settings, control=name, repeats=1, **options)

    control, forest = (yaml.safe_load(found.recipes[each]) for each in ("no-remedy", name))
    assert [row.status for row in found.rankings[0].rows] == ["ok", "ok"]
    assert (forest["classify"]["method"], forest["resample"]["method"]) == ("random-forest", "none")
    assert forest["encode"]["windows"] == ([1] if on_raster else control["encode"]["windows"])
    assert found.control == name and forest["validation"] == control["validation"]


def test_the_default_single_repeat_advises_five_and_five_need_no_notice(photos):
    options = {"recipes": ["no-remedy"], "settings": [*QUICK, "validation.rounds=1"]}
    default, five = (rarescene.compare(photos, **options, **more) for more in ({}, {"repeats": 5}))
    assert default.repeats == 1 and "Use --repeats 5" in default.notices[0]
    assert five.repeats == 5 and not five.notices
