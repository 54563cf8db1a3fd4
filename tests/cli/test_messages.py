"""How warnings, notices and help look."""

import json
import logging
import os
import re

import pytest
from typer.testing import CliRunner

import rarescene
from rarescene.cli.app import app
from rarescene.comparison.fit_notices import summarise_notices
from rarescene.notices import about, is_warning, warning
from tests.files import run, write_photos
from tests.report.pages import ParsedReport

QUICK = ["encode=spectral", "classify=lda", "validation.folds=3"]


@pytest.fixture
def photos(tmp_path):
    """Gives one warning, of the raw file, and one notice, of the film."""
    folder = write_photos(tmp_path / "photos", (6, 5, 4))
    for name in ("<b>.cr2", "film.mov"):
        (folder / "class0" / name).write_bytes(b"1")
    return folder


@pytest.mark.parametrize("name", [command.callback.__name__ for command in app.registered_commands])
def test_help_shows_no_python(name):
    text = CliRunner().invoke(app, [name, "--help"]).stdout
    assert "--help" in text and not re.search(
        r"<\w|\b(None|True|False|BOOLEAN|INTEGER|VALUE\n)", text
    )


def test_a_warning_stays_one_under_a_subject():
    assert about("pool", warning("Odd.")) == warning(warning("pool: Odd.")) == "Warning: pool: Odd."
    assert not is_warning(about("pool", "Fine."))
    assert summarise_notices(
        [[warning("Poor: a."), warning("Slow: a.")], [warning("Poor: b.")]]
    ) == [
        "Warning: In 2 of 2 fits: Poor: a.",
        "Warning: In 1 of 2 fits: Slow: a.",
    ]


@pytest.mark.parametrize("colour", [False, True])
def test_the_terminal_marks_warnings(colour, photos):
    plain = {key: value for key, value in os.environ.items() if "COLOR" not in key}
    environment = plain | ({"FORCE_COLOR": "1", "TERM": "xterm"} if colour else {})
    lines = run("inspect", photos, env=environment).stdout.splitlines()
    (raw,), (film,) = ([line for line in lines if word in line] for word in (".cr2", ".mov"))
    assert raw.startswith("\x1b[33m" * colour + "Warning: photos: left out")
    # Older versions of Rich end the warning's colour after the line break.
    assert film.removeprefix("\x1b[0m").startswith("photos: other files")


def test_the_log_and_the_report_mark_warnings(photos, tmp_path, caplog):
    caplog.set_level("INFO", "rarescene")
    rarescene.train(photos, settings=QUICK, output=tmp_path / "model")
    levels = {word: r.levelno for r in caplog.records for word in ("cr2", "mov") if word in r.msg}
    assert levels == {"cr2": logging.WARNING, "mov": logging.INFO}
    page = ParsedReport(tmp_path / "model/report.html")
    assert sum(each.get("class") == "note warning" for each in page.all("p")) == 1
    assert page.text.index("Warning: photos: left out") < page.text.index("Class by class")
    assert (
        "Recall (producer's accuracy)" in page.text and "Precision (user's accuracy)" in page.text
    )


def test_advice_on_shares_names_a_class_of_the_data_and_works(photos, tmp_path):
    rarescene.train(photos, settings=QUICK, output=tmp_path / "first")
    (setting,) = re.findall(r"--set '(.*?)'", ParsedReport(tmp_path / "first/report.html").text)
    assert setting == 'decide.shares={"class2": 0.1}'
    rarescene.train(photos, settings=[*QUICK, setting], output=tmp_path / "second")
    text = ParsedReport(tmp_path / "second/report.html").text
    assert "the mix that you gave" in text and "--set" not in text


def test_advice_on_few_samples_tells_few_labels_from_few_places(photos):
    reasons = " ".join(rarescene.train(photos, settings=QUICK).metrics["trust"]["reasons"])
    assert "Add at least 15 labels" in reasons  # 10 a class, less the 15 that there are
    files = [path.relative_to(photos) for path in sorted(photos.rglob("*.png"))]
    rows = [f"{path},{path.parent},{path.parent}-{row % 2}" for row, path in enumerate(files)]
    (photos / "labels.csv").write_text("\n".join(["path,label,group", *rows]))
    reasons = rarescene.train(photos / "labels.csv", settings=QUICK).metrics["trust"]["reasons"]
    assert "15 samples there form only 6 groups" in " ".join(reasons)


@pytest.mark.parametrize(
    ("name", "advice"), [("a.png", "a folder per class"), ("a.geojson", "Name a raster")]
)
def test_advice_on_a_lone_file_suits_its_kind(name, advice, photos):
    (photos / "class0/0.png").rename(photos / "a.png")
    point = {"type": "Point", "coordinates": [9, 48]}
    feature = {"type": "Feature", "geometry": point, "properties": {"label": "forest"}}
    (photos / "a.geojson").write_text(json.dumps(feature))
    with pytest.raises(rarescene.RaresceneError, match=advice):
        rarescene.inspect(photos / name)
