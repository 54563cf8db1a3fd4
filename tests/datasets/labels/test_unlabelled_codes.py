import json

import numpy as np
import pytest
import rasterio

from rarescene.classes import Classes
from rarescene.datasets.labels.unlabelled_codes import unlabelled_codes
from rarescene.datasets.load import load_dataset
from tests.labelled_files import (
    by_pixel,
    load_ground,
    said,
    write_photos,
    write_raster,
    write_ruler,
)

CODES = np.kron([[0, 1], [2, -1]], np.ones((4, 4), int))


@pytest.fixture
def ruler(tmp_path):
    return write_ruler(tmp_path / "ruler.tif", 8)


def marked(path, marker, dtype, **profile):
    return write_raster(path, np.where(CODES < 0, marker, CODES).astype(dtype), **profile)


@pytest.mark.parametrize(
    ("codes", "unlabelled"),
    [
        ([0, 1, 255], [255]),
        ([-1, 0, 1], [-1]),
        ([-9999, -100, 1, 2, 65535], [-9999, -100, 65535]),
        ([10, 20, 30, 200, 255], [255]),
        ([1, 255], [255]),
        ([0, 255], []),
        ([-1, 1], []),
        ([-1, 0, 255], [-1]),
        ([0, 128, 255], []),
        ([-2, -1, 0, 1], []),
        (range(300), []),
        ([1, 2, 200], []),
    ],
)
def test_markers_are_told_from_codes(codes, unlabelled):
    assert unlabelled_codes(codes) == unlabelled


@pytest.mark.parametrize(
    ("marker", "dtype"),
    [(255, "uint8"), (-100, "int16"), (2**31 - 1, "int32"), (np.finfo("f4").min, "float32")],
)
def test_an_undeclared_marker_gives_the_samples_of_a_declared_one(ruler, tmp_path, marker, dtype):
    declared = load_ground(ruler, marked(tmp_path / "d.tif", 9, "uint8", nodata=9))
    dataset = load_ground(ruler, marked(tmp_path / "l.tif", marker, dtype))
    assert by_pixel(dataset.samples) == by_pixel(declared.samples)
    assert f'{marker:.10g} is taken to mean "not labelled"' in said(dataset)


def test_a_name_or_another_nodata_value_or_the_model_keeps_the_class(ruler, tmp_path):
    kept = load_ground(ruler, marked(tmp_path / "d.tif", 255, "uint8", nodata=9)).samples
    assert kept.classes.codes == (0, 1, 2, 255)
    path = marked(tmp_path / "l.tif", 255, "uint8")
    scored = load_dataset([ruler], {"labels": path}, like=kept.imagery, classes=kept.classes)
    assert scored.samples.counts.tolist() == [16] * 4
    with rasterio.open(path, "r+") as file:
        file.update_tags(classes=json.dumps({255: "cloud"}))
    assert load_ground(ruler, path).samples.classes.names == ("0", "1", "2", "cloud")


def test_a_code_and_a_marker_are_one_class(ruler, tmp_path):
    path = write_raster(tmp_path / "l.tif", np.where(CODES < 0, 255, 1).astype("uint8"))
    dataset = load_ground(ruler, path)
    assert dataset.samples.classes.names == ("1", "other") and not dataset.findings.dropped


@pytest.mark.parametrize(
    ("labels", "kept"),
    [
        *((["1", "2", word], 2) for word in ("-100", "NA", "<Null>", "-3.4028235e+38")),
        (["wood", "lake", "NA"], 3),
        (["1", "2", "none"], 3),
    ],
)
def test_markers_in_a_table_of_images(tmp_path, labels, kept):
    write_photos(tmp_path, "0.png", "1.png", "2.png")
    rows = "".join(f"{n}.png,{label}\n" for n, label in enumerate(labels))
    (tmp_path / "l.csv").write_text(f"path,label\n{rows}")
    dataset = load_dataset([tmp_path / "l.csv"], {})
    assert set(dataset.samples.classes.names) == set(labels[:kept])
    assert ('"not labelled"' in said(dataset)) == (kept == 2)


def test_an_image_keeps_a_marker_that_is_a_class_of_the_model(tmp_path):
    write_photos(tmp_path, "1/a.png", "2/b.png", "255/c.png")
    imagery = load_dataset([tmp_path], {}).samples.imagery
    classes = Classes(names=("1", "2", "255"), codes=(1, 2, 255))
    assert len(load_dataset([tmp_path], {}, like=imagery, classes=classes).samples) == 3
