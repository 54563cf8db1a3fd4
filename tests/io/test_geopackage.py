import os
import sqlite3
from contextlib import closing
from pathlib import Path, PureWindowsPath

import numpy as np
import pytest
import shapely

from rarescene.errors import InputError
from rarescene.io.geopackage import connect, write_layer
from rarescene.io.stored_features import geometry_types, read_features
from rarescene.io.vectors import CHIP_SIZE_TAG, labelled_chip_size

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Windows forbids these names")


@pytest.mark.parametrize(
    "path",
    [
        Path("50%20 #1 ?mode=memory&x=林.gpkg"),
        Path("file:labels.gpkg"),
        Path("café.gpkg"),
        PureWindowsPath("//server/share/labels.gpkg"),
        PureWindowsPath("//?/C:/labels.gpkg"),
    ],
    ids=ascii,
)
def test_a_path_reaches_the_system_letter_for_letter(tmp_path, monkeypatch, path):
    """Here a Windows path is one odd name, which shows what SQLite made of it."""
    monkeypatch.chdir(tmp_path)
    with closing(connect(path, "rwc")) as database:
        database.execute("CREATE TABLE a (b)")
    assert [file.name for file in tmp_path.iterdir()] == [str(path)]


def test_two_leading_slashes_name_no_host_and_modes_hold(tmp_path):
    path = Path(f"/{tmp_path}/labels.gpkg")
    with pytest.raises(sqlite3.OperationalError, match="unable to open"):
        connect(path, "rw")
    connect(path, "rwc").close()
    with closing(connect(path, "ro")) as database, pytest.raises(sqlite3.Error, match="readonly"):
        database.execute("CREATE TABLE a (b)")


@pytest.mark.filterwarnings("error")
def test_a_layer_is_created_empty_appended_to_and_read_back(tmp_path):
    path, nothing = tmp_path / "a.gpkg", np.empty(0, object)
    fields = {"label": nothing, "votes": np.empty(0, int)}
    write_layer(path, "a", nothing, fields, geometry_type="Point", metadata={CHIP_SIZE_TAG: "9"})
    assert len(read_features(path, "a").fids) == 0

    points = shapely.points([(1, 2), (3, 4)])
    votes = np.ma.array([5, 6], mask=[False, True])
    fields = {"label": np.array([" oak ", None]), "votes": votes}
    write_layer(path, "a", points, fields, geometry_type="Point", append=True)
    write_layer(path, "totals", None, {"count": np.array([2])})

    features = read_features(path, "a")
    assert features.shapes.tolist() == points.tolist()
    assert features.text_columns() == {"label": ["oak", ""], "votes": ["5.0", ""]}
    assert features.dtypes["votes"] == "int64"
    assert geometry_types(path) == {"a": "Point"}
    assert labelled_chip_size(path, "a") == 9
    with pytest.raises(InputError, match=r"a\.gpkg cannot be read"):
        read_features(path, "absent")
