"""The pool of unlabelled chips leaks no labelled chip."""

import shutil

import numpy as np
import openpyxl
import pytest
from PIL import Image

from rarescene.datasets.load import load_dataset
from rarescene.datasets.unlabelled import UnlabelledPoolReader
from rarescene.errors import InputError
from tests.labelled_files import (
    load_ground,
    point,
    shifted,
    write_features,
    write_photo,
    write_photos,
    write_raster,
    write_ruler,
)

# Chips of 32 pixels on these straddle four cells of the lattice, and fill one.
POINTS = [(point(31, 31), "a"), (point(111, 111), "b")]
FREE = {(row, column) for row in range(0, 128, 32) for column in range(0, 128, 32)} - {
    *((0, 0), (0, 32), (32, 0), (32, 32), (96, 96))
}


def drawn(datasets, sources=(), most=100, seed=0, **options):
    return UnlabelledPoolReader(datasets, options, seed).read(sources, most)


def names(pool):
    return sorted(chip.name.replace("\\", "/").rsplit("/", 1)[-1] for chip in pool.chips)


def corners(pool):
    """The chips' upper left corners, as the pixels of a ruler raster record them."""
    return {tuple(chip.source.read([chip.index])[0, :, 0, 0].astype(int)) for chip in pool.chips}


def write_cut(path, top, left, offset=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.indices((128, 128))[:, top : top + 32, left : left + 32] + offset
    return write_raster(path, pixels.astype(np.uint16), shifted(top, left))


@pytest.fixture
def ground(tmp_path):
    labels = write_features(tmp_path / "labels.geojson", POINTS)
    return load_ground(write_ruler(tmp_path / "ruler.tif", 128), labels, 32)


@pytest.fixture
def photos(tmp_path):
    return write_photos(tmp_path / "photos", "a/1.png", "a/2.png", "b/3.png", "b/4.png")


def test_a_raster_brings_the_cells_that_no_labelled_chip_overlaps(ground):
    pool = drawn([ground])
    assert corners(pool) == FREE and pool.too_close == 5


def test_a_second_file_of_labels_is_kept_clear_of_too(ground, tmp_path):
    labels = write_features(tmp_path / "t.geojson", [(point(15, 100), "a"), (point(79, 15), "b")])
    test = load_ground(tmp_path / "ruler.tif", labels, 32)
    assert corners(drawn([ground, test])) == FREE - {(0, 64), (0, 96), (64, 0)}


def test_another_date_on_another_grid_is_kept_clear_by_its_place(ground, tmp_path):
    (tmp_path / "later").mkdir()
    pixels = np.indices((128, 128))[:, :, 32:].astype(np.uint16) + 1
    write_raster(tmp_path / "later" / "scene.tif", pixels, shifted(0, 32))
    expected = {(row + 1, column + 1) for row, column in FREE if column}
    for source in (tmp_path / "later", tmp_path / "later" / "scene.tif"):
        assert corners(drawn([ground], [source])) == expected


def test_chip_files_and_rasters_are_kept_clear_of_each_other(ground, tmp_path):
    write_cut(tmp_path / "cuts" / "a" / "over.tif", 40, 40, offset=1)
    write_cut(tmp_path / "cuts" / "b" / "apart.tif", 0, 96, offset=1)
    assert names(drawn([ground], [tmp_path / "cuts"])) == ["apart.tif"]
    found = corners(drawn([load_dataset([tmp_path / "cuts"], {})], [tmp_path / "ruler.tif"]))
    assert (96, 0) in found
    assert not found & {(32, 32), (32, 64), (64, 32), (64, 64), (0, 96)}


def test_a_mask_holds_when_the_labelled_raster_is_named_again(tmp_path):
    clouds = (np.indices((128, 128))[0] < 96).astype(np.uint8)
    clouds[:48, :48] = 0
    mask = write_raster(tmp_path / "clouds.tif", clouds)
    labels = write_features(tmp_path / "labels.geojson", POINTS)
    ground = load_ground(write_ruler(tmp_path / "ruler.tif", 128), labels, 32, mask=mask)
    pool = drawn([ground], [tmp_path / "ruler.tif"], mask=mask)
    assert corners(pool) == {(96, 0), (96, 32), (96, 64)}


def test_copies_and_groups_of_training_and_test_images_are_left_out(photos, tmp_path):
    for seed, name in enumerate(["blank", "new"], 10):
        write_photo(photos / f"{name}.png", seed)
    shutil.copy(photos / "a/1.png", photos / "copy-of-training.png")
    shutil.copy(photos / "b/4.png", photos / "copy-of-test.png")
    shutil.copy(photos / "new.png", photos / "new2.png")
    table = photos / "table.csv"
    table.write_text(
        "path,label,group,split\na/1.png,a,,train\na/2.png,a,,train\nb/3.png,b,,train\n"
        "b/4.png,b,farm,test\nblank.png,,farm,train\n"
    )
    pool = drawn([load_dataset([table], {})], [photos])
    assert names(pool) in (["new.png"], ["new2.png"]) and pool.too_close == 7


def test_a_photo_taken_beside_a_labelled_one_is_left_out(photos, tmp_path):
    def tagged(path, seed, seconds):
        exif = Image.Exif()
        exif[0x8825] = {1: "N", 2: (50.0, 0.0, seconds), 3: "E", 4: (8.0, 0.0, 0.0)}
        write_photo(path, seed, exif=exif)

    tagged(photos / "a" / "tagged.jpg", 10, 0.0)
    tagged(tmp_path / "pool" / "3m.jpg", 11, 0.1)
    tagged(tmp_path / "pool" / "30m.jpg", 12, 1.0)
    assert names(drawn([load_dataset([photos], {})], [tmp_path / "pool"])) == ["30m.jpg"]


def test_a_capped_draw_follows_the_seed(photos, tmp_path):
    for seed in range(10, 30):
        write_photo(tmp_path / "pool" / f"{seed}.png", seed)
    datasets = [load_dataset([photos], {})]
    first, again, other = (names(drawn(datasets, [tmp_path / "pool"], 5, s)) for s in (0, 0, 1))
    assert len(first) == 5 and first == again != other


def test_notices_do_not_show_the_users_folders(photos, tmp_path):
    write_photo(tmp_path / "pool" / "good.png", 10)
    (tmp_path / "pool" / "notes.docx").write_text("no picture")
    (notice,) = drawn([load_dataset([photos], {})], [tmp_path / "pool"]).findings.notices
    assert notice.startswith("pool: other files")


def test_a_bad_image_is_named_or_skipped(photos, tmp_path):
    write_photo(tmp_path / "pool" / "good.png", 10)
    (tmp_path / "pool" / "bad.png").write_text("no picture")
    datasets = [load_dataset([photos], {})]
    with pytest.raises(InputError, match=r"bad\.png cannot be used.*--skip-bad"):
        drawn(datasets, [tmp_path / "pool"])
    assert names(drawn(datasets, [tmp_path / "pool"], skip_bad=True)) == ["good.png"]


def test_a_field_and_a_sheet_need_not_be_in_every_label_table(photos, tmp_path):
    for seed, name in enumerate(["same-farm", "other-farm"], 10):
        write_photo(photos / f"{name}.png", seed)
    book = openpyxl.Workbook()
    sheet = book.create_sheet("spring")
    for row in [("path", "cover", "group"), ("a/1.png", "a", "farm"), ("b/3.png", "b", "")]:
        sheet.append(row)
    book.save(photos / "first.xlsx")
    other = openpyxl.Workbook()
    for row in [("path", "label", "group"), ("a/2.png", "a", ""), ("same-farm.png", "", "farm")]:
        other.active.append(row)
    other.save(photos / "second.xlsx")
    (photos / "third.csv").write_text("path,label\nb/4.png,b\n")
    tables = [photos / name for name in ("first.xlsx", "second.xlsx", "third.csv")]
    options = {"labels": tables, "class_field": "cover", "layer": "spring"}
    pool = drawn([load_dataset([photos], options)], [photos], **options)
    assert names(pool) == ["other-farm.png"]
