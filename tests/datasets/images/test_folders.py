import shutil

import numpy as np
import pytest
from PIL import Image

from rarescene.classes import Classes
from rarescene.datasets.images.folders import list_images
from rarescene.datasets.load import load_dataset
from rarescene.errors import InputError
from rarescene.model_selection.folds import make_folds
from tests.labelled_files import by_file, said, write_photo, write_photos


def test_litter_is_never_a_class_or_a_sample(tmp_path):
    write_photos(tmp_path, "water/a.PNG", "forest/b.png", "forest/2020/c.JPG", "loose.png")
    write_photos(tmp_path, ".ipynb_checkpoints/d.png", "__MACOSX/water/e.png", "water/._a.png")
    (tmp_path / "empty").mkdir()
    for name in ("Thumbs.db", "a.PNG.aux.xml", "a.pgw", "f.mov"):
        (tmp_path / "water" / name).write_text("")
    dataset = load_dataset([tmp_path], {})
    assert by_file(dataset.samples) == {"a.PNG": "water", "b.png": "forest", "c.JPG": "forest"}
    assert dataset.samples.classes == Classes(names=("forest", "water"), codes=(1, 2))
    assert dataset.findings.dropped == {"no label": {"(none)": 1}}
    assert "(1 .mov)" in said(dataset)


@pytest.mark.parametrize("given", [["."], ["zip"], ["zip/set/train", "zip/set/ship"]])
def test_wrappers_and_class_folders_one_by_one(tmp_path, given):
    write_photos(tmp_path / "zip/set", "train/a.png", "ship/b.png")
    dataset = load_dataset([tmp_path / folder for folder in given], {})
    assert by_file(dataset.samples) == {"a.png": "train", "b.png": "ship"}
    assert dataset.test is None


def test_numbered_folders_keep_their_codes(tmp_path):
    write_photos(tmp_path, "10/a.png", "02/b.png", "0/c.png")
    classes = load_dataset([tmp_path], {}).samples.classes
    assert classes == Classes(names=("0", "2", "10"), codes=(0, 2, 10))


@pytest.fixture
def split(tmp_path):
    write_photos(
        tmp_path,
        *("train/forest/a.png", "train/water/b.png", "train/sand/c.png", "Val/forest/d.png"),
        *("test/Water/e.png", "test/lava/f.png"),
    )
    shutil.copy(tmp_path / "test/Water/e.png", tmp_path / "train/water/leak.png")
    return tmp_path


def test_the_users_split_is_kept_less_what_leaks(split):
    dataset = load_dataset([split], {})
    assert set(by_file(dataset.samples)) == {"a.png", "b.png", "c.png", "d.png"}
    assert dataset.samples.classes.names == ("forest", "sand", "water")
    assert dataset.test.classes.names == ("forest", "sand", "water", "lava")
    assert by_file(dataset.test) == {"e.png": "water", "f.png": "lava"}
    assert dataset.findings.dropped == {"too close to a test sample": {"water": 1}}
    assert "test is kept for testing, and train and val trained on" in said(dataset)


def test_val_is_the_test_set_where_there_is_no_other(split):
    dataset = load_dataset([split / "train", split / "Val"], {})
    assert by_file(dataset.test) == {"d.png": "forest"}


def test_a_model_is_scored_on_the_test_part_by_name(split):
    imagery = load_dataset([split], {}).samples.imagery
    dataset = load_dataset([split], {}, like=imagery, classes=Classes.numbered(["WATER", "ice"]))
    assert by_file(dataset.samples) == {"e.png": "WATER", "f.png": "lava"}
    assert dataset.test is None
    assert "only its test part" in said(dataset)
    assert "no class 'lava' (1 label)" in said(dataset)
    with pytest.raises(InputError, match="no usable label of the classes ice, snow"):
        load_dataset([split], {}, like=imagery, classes=Classes.numbered(["ice", "snow"]))


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a.png"], "folder per class"),
        (["train/forest/a.png", "extra/forest/b.png"], "extra beside train"),
        ([], "holds no images"),
    ],
)
def test_layouts_that_cannot_be_trained_on(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        load_dataset([write_photos(tmp_path, *names)], {})


def test_all_bad_images_are_named_or_skipped(tmp_path):
    write_photos(tmp_path, "forest/a.png", "forest/cut.png", "water/b.png", "water/empty.jpg")
    cut = tmp_path / "forest/cut.png"
    cut.write_bytes(cut.read_bytes()[:100])
    (tmp_path / "water/empty.jpg").write_bytes(b"")
    with pytest.raises(InputError, match=r"(?s)--skip-bad.*cut\.png.*empty\.jpg"):
        load_dataset([tmp_path], {})
    dataset = load_dataset([tmp_path], {"skip_bad": True})
    assert by_file(dataset.samples) == {"a.png": "forest", "b.png": "water"}
    assert dataset.findings.dropped == {"unreadable image": {"forest": 1, "water": 1}}
    assert (dataset.samples.read([1])[0, 0] == np.array(Image.open(dataset.files[2]))[..., 0]).all()


def test_copies_share_a_fold_and_conflicts_are_listed(tmp_path):
    write_photos(tmp_path, "forest/a.png", "forest/b.png", "water/c.png")
    copy = write_photo(tmp_path / "water/copy.bmp", seed=0)
    dataset = load_dataset([tmp_path], {})
    pair = {str(tmp_path / "forest/a.png"): "forest", str(copy): "water"}
    assert dataset.findings.duplicates == [list(pair)]
    assert dataset.findings.conflicts == [pair]
    folds = make_folds(dataset.samples, 5, 0)
    assert (folds.count, folds.assignment[0]) == (3, folds.assignment[3])


def test_photos_taken_metres_apart_are_one_group(tmp_path):
    for seed, seconds in enumerate([0.0, 0.1, 10.0, 20.0]):  # a second of latitude is 31 m
        exif = Image.Exif()
        exif[0x8825] = {1: "N", 2: (48.0, 0.0, seconds), 3: "E", 4: (11.0, 0.0, 0.0)}
        write_photo(tmp_path / f"class{seed // 2}/{seed}.jpg", seed, exif=exif)
    assert load_dataset([tmp_path], {}).samples.groups.tolist() == [0, 0, 1, 2]


def test_images_are_listed_from_files_folders_and_tables(tmp_path):
    write_photos(tmp_path, "set/b/2.png", "set/a/1.png", "set/.hidden/3.png", "4.png")
    (tmp_path / "set/a/loop").symlink_to(tmp_path / "set")
    (tmp_path / "list.csv").write_text("Images\n\nfile\nz.png\nset\\a\\1.png\n")
    found = list_images([tmp_path / "set", tmp_path / "4.png", tmp_path / "list.csv"])
    assert [path.relative_to(tmp_path).as_posix() for path in found] == [
        *("set/a/1.png", "set/b/2.png", "4.png", "z.png", "set/a/1.png")
    ]
    with pytest.raises(InputError, match="does not exist"):
        list(list_images([tmp_path / "absent"]))
