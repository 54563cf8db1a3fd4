import json

import numpy as np
import pytest
import rasterio
from rasterio import Affine

from rarescene.classes import Classes
from rarescene.datasets.load import load_dataset
from rarescene.errors import InputError
from tests.labelled_files import GRID, by_pixel, load_ground, shifted, write_raster, write_ruler

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

CODES = np.full((20, 20), 255, np.uint8)
CODES[2:4, 3:6], CODES[10:19, 10:20], CODES[19, 0] = 0, 7, 2


def planted(codes, unlabelled=255):
    pixels = np.argwhere(codes != unlabelled).tolist()
    return {(row, column): str(int(codes[row, column])) for row, column in pixels}


@pytest.fixture
def ruler(tmp_path):
    return write_ruler(tmp_path / "ruler.tif", 20)


@pytest.fixture
def labels(tmp_path):
    return write_raster(tmp_path / "labels.tif", CODES, nodata=255)


def test_codes_survive_and_unlabelled_ground_is_no_class(ruler, labels):
    dataset = load_ground(ruler, labels)
    assert by_pixel(dataset.samples) == planted(CODES)
    assert dataset.samples.classes == Classes(names=("0", "2", "7"), codes=(0, 2, 7))
    assert dataset.samples.shares is None
    assert labels in dataset.files


@pytest.mark.parametrize("mark", ["nan", "mask", "alpha"])
def test_other_marks_of_unlabelled_ground(ruler, tmp_path, mark):
    path, valid = tmp_path / "l.tif", CODES != 255
    if mark == "nan":
        write_raster(path, np.where(valid, CODES, np.nan).astype(np.float32))
    elif mark == "alpha":
        write_raster(path, np.stack([CODES, valid * np.uint8(255)]), alpha="yes")
    else:
        with rasterio.open(write_raster(path, CODES), "r+") as file:
            file.write_mask(valid)
    assert by_pixel(load_ground(ruler, path).samples) == planted(CODES)


def test_labels_on_another_grid_and_system(ruler, tmp_path):
    shifted = "+proj=tmerc +lon_0=-81 +k=0.9996 +x_0=0 +datum=WGS84"
    codes = np.array([[0, 300], [5, 0]], np.uint16)
    path = write_raster(tmp_path / "l.tif", codes, Affine(20, 0, 40, 0, -20, 3_999_970), shifted)
    expected = np.full((20, 20), -1)
    expected[3:7, 4:8] = np.kron(codes, np.ones((2, 2)))
    assert by_pixel(load_ground(ruler, path).samples) == planted(expected, -1)


def test_imagery_and_labels_that_are_not_georeferenced(tmp_path):
    raster = write_ruler(tmp_path / "r.tif", 20, transform=None, crs=None)
    path = write_raster(tmp_path / "l.tif", CODES, None, None, nodata=255)
    assert by_pixel(load_ground(raster, path).samples) == planted(CODES)
    with pytest.raises(InputError, match="20 × 10 pixels"):
        load_ground(raster, write_raster(path, CODES[:10], None, None))


def test_pixels_on_nodata_are_counted(tmp_path, labels):
    dataset = load_ground(write_ruler(tmp_path / "r.tif", 20, nodata=3), labels)
    assert dataset.findings.dropped == {"on nodata": {"0": 4}}
    assert dataset.samples.counts.tolist() == [2, 1, 90]


CATEGORIES = "".join(f"<Category>{name}</Category>" for name in ["Sea", "", "Ice", *"----", "Bog"])
TABLE = (
    '<FieldDefn index="0"><Name>Value</Name><Type>0</Type><Usage>5</Usage></FieldDefn>'
    '<FieldDefn index="1"><Name>Class_Name</Name><Type>2</Type><Usage>2</Usage></FieldDefn>'
    '<Row index="0"><F>7</F><F>Bog</F></Row><Row index="1"><F>0</F><F>Sea</F></Row>'
    '<Row index="2"><F>2</F><F>Ice</F></Row>'
)


@pytest.mark.parametrize(
    "xml",
    [
        f"<CategoryNames>{CATEGORIES}</CategoryNames>",
        f"<GDALRasterAttributeTable>{TABLE}</GDALRasterAttributeTable>",
        None,
    ],
)
def test_names_in_the_file_go_with_the_codes(ruler, labels, xml):
    if xml:
        sidecar = f'<PAMDataset><PAMRasterBand band="1">{xml}</PAMRasterBand></PAMDataset>'
        labels.with_suffix(".tif.aux.xml").write_text(sidecar)
    else:
        with rasterio.open(labels, "r+") as file:
            file.update_tags(classes=json.dumps({0: "Sea", 2: "Ice", 7: "Bog"}))
    classes = load_ground(ruler, labels).samples.classes
    assert classes == Classes(names=("Sea", "Ice", "Bog"), codes=(0, 2, 7))


def test_common_classes_are_capped_and_the_true_mix_is_kept(tmp_path):
    codes = np.ones((600, 600), np.uint8)
    codes[450:], codes[508:518, 508:518] = 2, 3
    raster, path = write_ruler(tmp_path / "r.tif", 600), write_raster(tmp_path / "l.tif", codes)
    samples = load_ground(raster, path).samples
    assert samples.counts.tolist() == [1950, 1950, 100]
    assert samples.shares * 600**2 == pytest.approx([270_000, 89_900, 100])
    drawn = by_pixel(samples)
    assert all(str(codes[pixel]) == name for pixel, name in drawn.items())
    columns = np.array([column for (_, column), name in drawn.items() if name == "1"])
    assert np.mean(columns >= 512) == pytest.approx(88 / 600, abs=0.03)
    assert by_pixel(load_ground(raster, path).samples) == drawn

    classes = Classes(names=("rare", "top"), codes=(3, 1))
    scored = load_dataset([raster], {"labels": path}, 0, samples.imagery, classes).samples
    assert scored.counts.tolist() == [100, 9950, 9950]
    assert scored.shares * 600**2 == pytest.approx([100, 270_000, 89_900])


def test_scene_chips_are_mostly_of_their_class(tmp_path):
    codes = np.ones((64, 128), np.uint8)
    codes[:, 64:], codes[3, 3] = 2, 3
    raster = write_ruler(tmp_path / "r.tif", 128)
    samples = load_ground(raster, write_raster(tmp_path / "l.tif", codes), 32).samples
    assert samples.counts.tolist() == [9, 9, 1]
    for (row, column), label in zip(samples.origins[1:], samples.labels[1:], strict=True):
        assert (codes[row : row + 32, column : column + 32] == label + 1).mean() > 0.99


def test_more_than_255_classes(ruler, tmp_path):
    codes = np.arange(400, dtype=np.int16).reshape(20, 20) * 2
    samples = load_ground(ruler, write_raster(tmp_path / "l.tif", codes)).samples
    assert samples.classes.codes == tuple(range(0, 800, 2))


@pytest.mark.parametrize(
    ("codes", "transform", "message"),
    [
        (np.arange(1600, dtype=np.int16).reshape(40, 40), GRID, "more than 1,000 different"),
        (np.full((40, 40), 1.5, np.float32), GRID, "1.5, which is not a class code"),
        (np.stack([CODES] * 5), GRID, "5 bands"),
        (np.stack([CODES * np.uint16(9)] * 3), GRID, "8-bit colours"),
        (np.where(CODES == 255, 0, CODES), GRID, "--nodata 0"),
        (CODES, shifted(0, 100), "x 501000 to 501200.*x 500000 to 500400"),
    ],
)
def test_rasters_that_are_not_labels(tmp_path, codes, transform, message):
    raster = write_ruler(tmp_path / "r.tif", 40)
    with pytest.raises(InputError, match=message):
        load_ground(raster, write_raster(tmp_path / "l.tif", codes, transform))
