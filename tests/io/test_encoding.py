"""Text is Unicode, or is in the encoding that the user states."""

import csv

import pytest
from typer.testing import CliRunner

import rarescene
from rarescene.cli.app import app
from rarescene.errors import InputError
from rarescene.io.encoding import text_encoding
from rarescene.io.tables import Layout, read_table
from tests.labelled_files import write_photos, write_ruler

LAYOUT = Layout(["label"], "a label")
POINTS = "x,y,label\n500505,3999505,forêt\n500805,3999105,rivière\n"


def labels_of(path, encoding=None):
    with text_encoding(encoding, [path]):
        return read_table(path, LAYOUT).columns["label"]


@pytest.mark.parametrize("stated", [None, "cp1252", "utf-16-le"])
@pytest.mark.parametrize(
    ("mark", "codec"),
    [("", "utf-8"), *(("\ufeff", f"utf-{n}") for n in ("8", "16-le", "16-be", "32-le", "32-be"))],
)
def test_unicode_is_read_whatever_is_stated(tmp_path, mark, codec, stated):
    (tmp_path / "l.csv").write_bytes((mark + POINTS).encode(codec))
    assert labels_of(tmp_path / "l.csv", stated) == ["forêt", "rivière"]


@pytest.mark.parametrize(
    ("codec", "word"),
    [("cp1252", "cœur"), ("cp1251", "лес"), ("shift_jis", "森"), ("utf-16-le", "лес")],
)
def test_other_text_is_read_in_the_stated_encoding(tmp_path, codec, word):
    (tmp_path / "l.csv").write_bytes(f"label\n{word}\n".encode(codec))
    assert labels_of(tmp_path / "l.csv", codec) == [word]
    with pytest.raises(InputError, match="--encoding"):
        labels_of(tmp_path / "l.csv")


def test_a_stated_encoding_that_does_not_fit_is_named(tmp_path):
    (tmp_path / "l.csv").write_bytes(b"label\n\x81\n")
    with pytest.raises(InputError, match="not cp1252 text"):
        labels_of(tmp_path / "l.csv", "cp1252")


@pytest.mark.parametrize("name", ["klingon", "", "base64", "rot13", "a\0"])
def test_an_unknown_encoding_is_refused(name):
    with pytest.raises(InputError, match="not a known text encoding"):
        rarescene.inspect("scene.tif", labels="l.csv", encoding=name)


@pytest.mark.parametrize("labels", [None, "l.gpkg", "l.xlsx", "l.kml", "l.tif"])
def test_the_option_is_refused_where_no_input_can_use_it(labels):
    with pytest.raises(InputError, match="--encoding is for"):
        rarescene.inspect("scene.tif", labels=labels, encoding="cp1252")
    with pytest.raises(InputError, match="--encoding is for"):
        rarescene.areas("map.tif", labels, encoding="cp1252")


def test_files_in_two_encodings_give_one_set_of_classes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_ruler(tmp_path / "scene.tif")
    (tmp_path / "a.csv").write_bytes(POINTS.encode("cp1252"))
    (tmp_path / "b.csv").write_bytes(POINTS.replace("05,", "55,").encode())
    words = "inspect scene.tif --labels a.csv --labels b.csv --encoding cp1252"
    result = CliRunner().invoke(app, words.split())
    assert result.exit_code == 0 and "forêt" in result.stdout and "Ã" not in result.stdout


def test_train_predict_and_explain_read_a_list_of_images(tmp_path):
    names = [f"pré {n}.png" for n in range(6)]
    write_photos(tmp_path, *names)
    rows = [f"{name},{'éè'[n % 2]}" for n, name in enumerate(names)]
    for name, kept in (("l.csv", rows), ("one.csv", rows[:1])):
        (tmp_path / name).write_bytes("\n".join(["path,label", *kept]).encode("cp1252"))
    settings = ["encode=spectral", "classify=lda"]
    model = rarescene.train(tmp_path / "l.csv", settings=settings, encoding="cp1252")
    assert set(model.classes.names) == {"é", "è"}
    rarescene.predict(model, tmp_path / "l.csv", output=tmp_path / "out.csv", encoding="cp1252")
    with (tmp_path / "out.csv").open(encoding="utf-8") as file:
        assert [row["path"] for row in csv.DictReader(file)] == names
    found = rarescene.explain(model, tmp_path / "one.csv", cells=2, encoding="cp1252")
    assert found.chips[0].name.endswith("pré 0.png")


def test_the_encoding_applies_to_the_table_in_a_folder(tmp_path):
    write_photos(tmp_path, "a.png", "b.png")
    (tmp_path / "l.csv").write_bytes("path,label\na.png,forêt\nb.png,lac\n".encode("cp1252"))
    assert "forêt" in str(rarescene.inspect(tmp_path, encoding="cp1252").classes)
