"""Photos from phones, and the count of the files that are not read."""

import sys
import warnings

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image

from rarescene.datasets.load import load_dataset
from rarescene.errors import InputError
from rarescene.imagery import Imagery
from rarescene.io.images.decoding import decode
from rarescene.io.images.passed_over import passed_over
from rarescene.io.images.reader import ImageReader, survey_images
from rarescene.model.resizing import resize
from rarescene.notices import is_warning
from rarescene.threads import limited_to
from tests.labelled_files import write_photos
from tests.mapping.planted import make_model, predict, read_table, write_photo

UPRIGHT = np.zeros((96, 64, 3), np.uint8)
UPRIGHT[:48, :32], UPRIGHT[48:] = (200, 40, 40), (40, 40, 200)


def write_sideways(path, kind):
    """UPRIGHT as a camera on its side stores it, at 2.5° W and 50.25° N."""
    exif, tags = Image.Exif(), ExifTags.GPS
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.IFD.GPSInfo] = {
        tags.GPSLatitudeRef: "N",
        tags.GPSLatitude: (50.0, 15.0, 0.0),
        tags.GPSLongitudeRef: "W",
        tags.GPSLongitude: (2.0, 30.0, 0.0),
    }
    image = Image.fromarray(np.rot90(UPRIGHT))
    if kind == "HEIF":
        pillow_heif.encode(
            "RGB", image.size, image.tobytes(), path, exif=exif.tobytes(), quality=95
        )
    else:
        second = {"save_all": True, "append_images": [image.rotate(180)]} if kind == "MPO" else {}
        image.save(path, kind, exif=exif.tobytes(), quality=95, **second)
    return path


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("a.HEIC", "HEIF"),
        ("a.hif", "HEIF"),
        ("a.jpg", "HEIF"),
        ("a.avif", "AVIF"),
        ("a.mpo", "MPO"),
    ],
)
def test_a_phones_photo_is_upright_and_has_its_position(name, kind, tmp_path):
    decoded = decode(write_sideways(tmp_path / name, kind), 64, None)
    assert np.abs(decoded.pixels.transpose(1, 2, 0) - UPRIGHT).mean() < 4
    assert decoded.position == pytest.approx((-2.5, 50.25))


@pytest.mark.parametrize(("name", "kind"), [("a.heic", "HEIF"), ("a.avif", "AVIF")])
@pytest.mark.parametrize("share", [0.03, 0.4, 0.75])
def test_a_photo_that_is_cut_short_is_unreadable(name, kind, share, tmp_path):
    path = write_sideways(tmp_path / name, kind)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=f"{name} cannot be read as an image"):
        decode(path, 64, None)


def test_without_the_library_the_error_names_it(tmp_path, monkeypatch):
    path = write_sideways(tmp_path / "a.heic", "HEIF")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(InputError, match="pip install pillow-heif"):
        decode(path, 64, None)


def test_files_that_may_be_images_are_counted_in_a_warning(tmp_path):
    write_photos(tmp_path, "forest/a.png", "water/b.png")
    names = "c.CR2 d.cr2 e.ppm IMG_1 a.dng a.mov a.xmp README more.zip"
    for name in names.split():
        (tmp_path / "forest" / name).write_bytes(b"1")
    lost, packed, others = passed_over(tmp_path)
    assert is_warning(lost) and "4 files" in lost and "2 .cr2, 1 .ppm, 1 without an ending" in lost
    assert is_warning(packed) and "1 archive" in packed
    assert not is_warning(others) and "(1 .dng, 1 .mov)" in others  # a.png stands for a.dng
    assert any("2 .cr2" in notice for notice in load_dataset([tmp_path], {}).findings.notices)


def test_photos_that_are_still_in_icloud_are_counted(tmp_path):
    write_photos(tmp_path, "forest/a.png")
    for name in (".IMG_1.HEIC.icloud", ".DS_Store"):
        (tmp_path / "forest" / name).write_bytes(b"1")
    (lost,) = passed_over(tmp_path)
    assert is_warning(lost) and "1 file" in lost and "download them from iCloud" in lost


def test_predict_counts_them_too(tmp_path):
    photos = tmp_path / "photos"
    photos.mkdir()
    (photos / "raw.nef").write_bytes(b"1")
    with pytest.raises(InputError, match=r"no images.*1 \.nef"):
        predict(make_model(), photos, tmp_path / "out.csv")
    write_photo(photos / "a.png", 0)
    (photos / "b.heic").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    summary = predict(make_model(), photos, tmp_path / "out.csv")
    assert [bool(row["error"]) for row in read_table(tmp_path / "out.csv")] == [False, True]
    assert any(is_warning(notice) and "1 .nef" in notice for notice in summary.notices)


@pytest.fixture(scope="module")
def large_photo(tmp_path_factory):
    """Smooth colours, 1,400 × 1,300 pixels, stored on its side."""
    path, exif = tmp_path_factory.mktemp("large") / "photo.jpg", Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    colours = np.random.default_rng(0).integers(30, 220, (6, 6, 3), np.uint8)
    Image.fromarray(colours).resize((1400, 1300), Image.Resampling.BICUBIC).save(path, exif=exif)
    return path


def test_a_large_photo_is_shrunk_in_8_bits_unless_the_model_was_not(large_photo):
    survey = survey_images([large_photo], {"chip_size": 100})
    assert "resized to 100 × 100" in survey.notices[0]
    earlier = Imagery(**survey.imagery.model_dump(exclude={"shrinks_photos"}))
    (chip,), as_before = survey.source.read([0]), ImageReader(earlier, {}).chip(large_photo)
    with Image.open(large_photo) as image:
        image.draft(None, (200, 200))
        whole = np.rot90(np.asarray(image, np.float32), -1).transpose(2, 0, 1)
    assert np.array_equal(as_before, resize(np.ascontiguousarray(whole), 100))
    assert np.array_equal(chip, chip.round()) and np.abs(chip - as_before).mean() < 2


def test_nodata_in_a_large_photo_does_not_bleed_into_other_pixels(tmp_path):
    pixels = np.full((1100, 1100, 3), 200, np.uint8)
    pixels[:, :550] = 0
    Image.fromarray(pixels).save(tmp_path / "photo.png", compress_level=1)
    (chip,) = survey_images([tmp_path / "photo.png"], {"chip_size": 50, "nodata": 0}).source.read(
        [0]
    )
    assert np.isnan(chip[..., :25]).all() and chip[..., 25:] == pytest.approx(200)


def test_photos_decoded_side_by_side_give_the_same_survey(large_photo, tmp_path):
    (tmp_path / "broken.jpg").write_bytes(b"no picture")
    paths = [large_photo, tmp_path / "broken.jpg", write_sideways(tmp_path / "small.jpg", "JPEG")]
    surveys, filters = [], list(warnings.filters)
    for threads in (1, 3):
        with limited_to(threads):
            surveys.append(survey_images(paths, {"chip_size": 300}))
    assert [bool(facts.error) for facts in surveys[1].facts] == [False, True, False]
    assert surveys[0].facts == surveys[1].facts and surveys[0].imagery == surveys[1].imagery
    assert warnings.filters == filters
