"""Every command takes an archive as it takes the folder, and names its files by the archive."""

import shutil
import tempfile
from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio

import rarescene
from rarescene.errors import InputError
from rarescene.io.archives.paths import on_disk, removing_copies
from tests.app.services import opened
from tests.files import contents, write_photos
from tests.labelled_files import UTM, shifted, write_raster
from tests.mapping.planted import read_table

QUICK = ["encode=spectral", "classify=lda", "validation.folds=3"]
SCRATCH = "rarescene-archive-"


def pack(name, folder, wrapped=False):
    stem, _, ending = name.partition(".")
    inside = (".", folder) if wrapped else (folder,)
    shutil.make_archive(stem, {"zip": "zip", "tar": "tar", "tar.gz": "gztar"}[ending], *inside)
    return name


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    photos = write_photos(tmp_path_factory.mktemp("other"), (6, 5, 4), seed=3)
    return rarescene.train(photos, settings=QUICK)


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch, caplog):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    monkeypatch.chdir(tmp_path)
    caplog.set_level("INFO", "rarescene")
    yield write_photos(Path("photos"), (6, 5, 4))
    assert not list((tmp_path / "scratch").glob(f"{SCRATCH}*"))
    assert not any(SCRATCH in record.getMessage() for record in caplog.get_records("call"))
    assert not [name for name, data in contents(tmp_path).items() if SCRATCH.encode() in data]


@pytest.mark.parametrize(("name", "wrapped"), [("photos.zip", True), ("set.tar.gz", False)])
def test_training_gives_the_figures_of_the_folder(name, wrapped, photos):
    shutil.copy(photos / "class0/0.png", photos / "class0/twin.png")
    (photos / "class0/raw.cr2").write_bytes(b"1")
    shutil.copytree(photos / "class0", photos / "__MACOSX")
    expected = rarescene.train(photos, settings=QUICK).metrics
    model = rarescene.train(pack(name, photos, wrapped), settings=QUICK, output="model")
    assert model.metrics == expected
    suspects = next(Path().glob("model*/suspects.csv"))
    assert all(row["path"].startswith(f"../{name}/") for row in read_table(suspects))
    assert rarescene.inspect(suspects).samples == 16
    summary = rarescene.inspect(name, output="findings")
    assert summary.notices[0].startswith(f"Warning: {name}: left out 1 file")
    assert Path(summary.duplicates[0][0]).parts[0] == name


def test_splits_and_classes_may_be_inside_or_be_archives_themselves(photos):
    write_photos(Path("set/test"), (2, 2, 2), seed=1)
    shutil.copytree(photos, "set/train")
    expected = rarescene.inspect("set")
    assert expected.test_samples == 6
    assert rarescene.inspect(pack("all.zip", "set", wrapped=True)) == expected
    parts = pack("train.zip", "set/train"), pack("test.tar", "set/test")
    assert rarescene.inspect(*parts) == expected
    classes = [pack(f"{folder.name}.zip", folder) for folder in photos.iterdir()]
    assert rarescene.inspect(*classes) == rarescene.inspect("all.zip/set/train")


def test_a_table_inside_gives_the_labels(photos):
    Path("flat/images").mkdir(parents=True)
    rows = ["path,label"]
    for path in photos.rglob("*.png"):
        shutil.copy(path, "flat/images")
        rows.append(f"images/{path.name},{path.parent.name}")
    Path("flat/labels.csv").write_text("\n".join(rows))
    expected, archive = rarescene.inspect(photos).classes, pack("flat.zip", "flat")
    assert rarescene.inspect(archive).classes == expected
    assert rarescene.inspect("flat.zip/labels.csv").classes == expected
    assert rarescene.inspect(archive, labels="flat.zip/labels.csv").classes == expected


def test_outputs_and_errors_name_the_files_in_the_archive(model, photos):
    assert rarescene.evaluate(model, pack("a.zip", photos)) == rarescene.evaluate(model, photos)
    (explained,) = rarescene.explain(model, "a.zip/class0/0.png", cells=2, output="why").chips
    assert Path(explained.name) == Path("a.zip/class0/0.png")
    (photos / "class0/bad.png").write_bytes(b"no picture")
    summary = rarescene.predict(model, pack("b.zip", photos), output="packed.csv")
    rarescene.predict(model, photos, output="plain.csv")
    assert Path("packed.csv").read_text() == Path("plain.csv").read_text().replace(
        "photos", "b.zip"
    )
    assert "b.zip/class0/bad.png cannot be read" in summary.notices[0]
    with pytest.raises(InputError, match=r"\s b\.zip/class0/bad\.png cannot be read"):
        rarescene.inspect("b.zip")


def test_test_sets_and_unlabelled_images_may_be_archives(photos):
    test, pool = write_photos(Path("test"), (2, 2, 2), 1), write_photos(Path("pool"), (3, 3, 3), 2)
    shutil.copy(photos / "class0/0.png", pool / "twin.png")
    found = []
    for inputs in ((photos, test, pool), [pack(f"{x}.zip", x) for x in (photos, test, pool)]):
        keywords = {"test": inputs[1], "unlabelled": [inputs[2]], "settings": QUICK}
        (ranking,) = rarescene.compare(inputs[0], **keywords).rankings
        found.append({row.recipe: row.balanced_accuracy for row in ranking.rows})
    assert found[0] == found[1] and len(found[0]) > 1


def test_zipped_tiles_give_the_map_of_their_folder(model):
    Path("tiles").mkdir()
    for index, pixels in enumerate(np.random.default_rng(0).integers(1, 255, (2, 3, 64, 64), "u1")):
        write_raster(f"tiles/{index}.tif", pixels, shifted(0, 64 * index))
    maps = []
    for name, source in {"a.tif": "tiles", "b.tif": pack("tiles.zip", "tiles", True)}.items():
        rarescene.predict(model, source, output=name, stride=16)
        with rasterio.open(name) as file:
            maps.append((file.transform, file.read().tolist()))
    assert maps[0] == maps[1] and np.shape(maps[0][1]) == (1, 4, 8)


def test_labels_of_zipped_photos_open_again(photos):
    archive = Path(pack("photos.zip", photos))
    with removing_copies(), opened(on_disk(archive), Path("labels.csv").resolve()) as app:
        app.label([0, 1], "a")
        app.label([13, 14], "b")
    assert all(row["path"].startswith("photos.zip/class") for row in read_table(Path("labels.csv")))
    with removing_copies(), opened(on_disk(archive), Path("labels.csv").resolve()) as app:
        assert app.counts() == {"a": 2, "b": 2}
    assert rarescene.inspect("labels.csv").samples == 4


def test_other_kinds_of_archive_are_named():
    Path("photos.7z").write_bytes(b"7z")
    with pytest.raises(InputError, match=r"photos\.7z is a kind of archive that is not read"):
        rarescene.inspect("photos.7z")


def test_a_zipped_shapefile_is_read_in_place(photos):
    write_raster("scene.tif", np.random.default_rng(0).integers(1, 255, (3, 20, 20), "u1"))
    points = geopandas.points_from_xy(500_015 + 40 * np.arange(4), [3_999_905] * 4, crs=UTM)
    Path("points").mkdir()
    geopandas.GeoDataFrame({"label": [*"aabb"]}, geometry=points).to_file("points/points.shp")
    shutil.copy(photos / "class0/0.png", "points/preview.png")
    assert rarescene.inspect("scene.tif", labels=pack("points.zip", "points")).samples == 4
