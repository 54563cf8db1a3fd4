"""The command that `label` prints can be run as it is."""

import shlex

import pytest

import rarescene
from rarescene.app import run
from tests.labelled_files import write_photos, write_ruler


@pytest.mark.parametrize(
    ("data", "output", "kept"), [("photos", "out.csv", True), ("scene.tif", "out.gpkg", False)]
)
def test_the_encoding_is_kept_where_train_takes_it(tmp_path, monkeypatch, data, output, kept):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(run, "serve", lambda *_: None)
    write_photos(tmp_path / "photos", "a.png", "b.png")
    write_ruler(tmp_path / "scene.tif")
    rows = "path,label\na.png,forêt\nb.png,pré"
    if data == "scene.tif":
        rows = "x,y,label\n500505,3999505,forêt\n500805,3999105,pré"
    (tmp_path / "old.csv").write_bytes(rows.encode("cp1252"))
    options = {"labels": "old.csv", "encoding": "cp1252", "settings": ["encode=spectral"]}
    summary = rarescene.label(data, output=output, max_chips=2, browser=False, **options)
    assert summary.counts == {"forêt": 1, "pré": 1}
    assert ("--encoding" in shlex.split(summary.next_step)) == kept
