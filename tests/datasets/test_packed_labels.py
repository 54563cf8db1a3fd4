"""An archive stands for the one file of labels in it."""

import shutil

import pytest

import rarescene
from rarescene.errors import InputError
from tests.io.test_label_formats import placemarks, write_shapefile
from tests.labelled_files import write_ruler

WRITERS = {
    "kml": lambda folder: placemarks(folder / "l.kml", [], "<name>{label} {n}</name>"),
    "kmz": lambda folder: placemarks(folder / "l.kmz", ["{label}"], ""),
    "shp": write_shapefile,
    "csv": lambda folder: (folder / "l.csv").write_text(
        "x,y,label\n500505,3999505,a\n500805,3999105,b"
    ),
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "survey/__MACOSX").mkdir(parents=True)
    (tmp_path / "survey/__MACOSX/._l.kml").touch()
    (tmp_path / "survey/README.txt").write_text("Labels")
    return tmp_path / "survey"


def classes(folder, labels):
    return rarescene.inspect(write_ruler(folder.parent / "scene.tif"), labels=labels).classes


@pytest.mark.parametrize(
    ("kind", "packing"), [("kml", "zip"), ("kmz", "zip"), ("csv", "zip"), ("shp", "gztar")]
)
def test_packed_labels_are_those_of_the_file(folder, kind, packing):
    WRITERS[kind](folder)
    archive = shutil.make_archive(folder, packing, folder.parent, folder.name)
    assert classes(folder, archive) == classes(folder, folder / f"l.{kind}")


def test_several_files_are_listed(folder):
    WRITERS["kml"](folder)
    WRITERS["kmz"](folder)
    with pytest.raises(InputError, match=r"Name one of them: .*survey\.zip.l\.kml"):
        classes(folder, shutil.make_archive(folder, "zip", folder))


def test_a_raster_beside_a_vector_file_is_ambiguous(folder):
    WRITERS["kml"](folder)
    write_ruler(folder / "mask.tif")
    with pytest.raises(InputError, match=r"Name one of them: .*mask\.tif"):
        classes(folder, shutil.make_archive(folder, "zip", folder))
