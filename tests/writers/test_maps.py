"""The files of a map."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import rasterio
from affine import Affine
from PIL import Image
from scipy.ndimage import binary_opening

from rarescene import fonts
from rarescene.classes import Classes
from rarescene.errors import InputError
from rarescene.io.cell_grid import CellGrid
from rarescene.io.output_files.geotiff import BandProfile, CogWriter
from rarescene.mapping.summary import ClassCounts
from rarescene.palette import as_hex, class_colours
from rarescene.writers import map_canvas
from rarescene.writers import map_picture as picture
from rarescene.writers.maps import class_band, rounded
from tests.mapping.planted import (
    NAMES,
    NORTH_UP,
    UTM,
    make_model,
    paint,
    predict,
    random_labels,
    read_map,
    write_photo,
    write_raster,
)


def extent_of(path, colour):
    """Top, left, height and width of a colour in a picture, but for its legend."""
    pixels = np.asarray(Image.open(path).convert("RGB"))
    large_patches = binary_opening((pixels == colour).all(axis=-1), np.ones((40, 1)))
    rows, columns = np.nonzero(large_patches)
    return rows.min() - 32, columns.min() - 32, np.ptp(rows) + 1, np.ptp(columns) + 1


def test_files_and_summary(tmp_path):
    pixels = paint([[0, 0, 1, 0]], 8)
    pixels[:, :, 24:] = np.array([255, 250, 250])[:, None, None]  # a cloud
    source = write_raster(tmp_path / "in.tif", pixels)
    summary = predict(make_model(), source, tmp_path / "out" / "v1.2.tif", stride=8)
    endings = [".tif", ".confidence.tif", ".novelty.tif", ".qml", ".png"]
    assert summary.files == [tmp_path / "out" / f"v1.2{ending}" for ending in endings]
    assert set((tmp_path / "out").iterdir()) == set(summary.files)
    assert summary.counts == {"urban": 3, "forest": 1, "water": 0}
    assert (summary.unfamiliar_share, summary.failed) == (0.25, 0)
    assert (read_map(summary.files[2]) > 1).tolist() == [[False, False, False, True]]


@pytest.mark.parametrize(
    ("codes", "dtype"),
    [
        ((0, 255, 7), "uint8"),
        ((0, 300, 65535), "uint16"),
        ((-1, 0, 5), "int32"),
        ((3301010101, 70000, 1), "uint32"),
        ((-1, 2**40, 0), "int64"),
    ],
)
def test_codes_survive(tmp_path, codes, dtype):
    pixels = paint([[0, 1, 2, 0]], 8)
    pixels[:, :, 24:] = 0
    source = write_raster(tmp_path / "in.tif", pixels, nodata=0)
    model = make_model(codes=codes)
    summary = predict(model, source, tmp_path / "map.tif", stride=8)
    with rasterio.open(tmp_path / "map.tif") as file:
        assert file.read(1, masked=True).tolist() == [[*codes, None]]
        assert file.dtypes == (dtype,)
        assert json.loads(file.tags()["classes"]) == dict(zip(map(str, codes), NAMES, strict=True))
        if dtype in ("uint8", "uint16"):
            table = file.colormap(1)
            assert [table[code][:3] for code in codes] == class_colours(model.classes)
        else:
            assert any("map.qml" in notice for notice in summary.notices)


def test_rounding_keeps_three_digits_and_the_side_of_one():
    values = np.random.default_rng(0).lognormal(0, 3, 1000).astype(np.float32)
    assert rounded(values) == pytest.approx(values, rel=2**-11)
    assert rounded(values, upwards=True) == pytest.approx(values, rel=2**-10)
    assert not (rounded(values).view(np.uint32) % 2**13).any()
    near_one = np.float32([0, 0.99999994, 1, 1.0000001, np.inf])
    assert rounded(near_one).tolist() == [0, 1, 1, 1, np.inf]
    assert rounded(near_one, upwards=True).tolist() == [0, 1, 1, 1 + 2**-10, np.inf]


def test_only_a_per_pixel_map_is_rounded(tmp_path):
    pixels = np.random.default_rng(0).integers(1, 255, (3, 20, 20), np.uint8)
    source = write_raster(tmp_path / "in.tif", pixels)
    for stride in (1, 2):
        summary = predict(make_model(chip=1), source, tmp_path / f"{stride}.tif", stride=stride)
        confidence, novelty = (read_map(path).compressed() for path in summary.files[1:3])
        for values in (confidence, novelty):
            assert np.array_equal(values, rounded(values)) == (stride == 1)
        assert (novelty > 1).mean() == summary.unfamiliar_share


def test_a_full_byte_of_codes_leaves_room_for_nodata():
    band = class_band(Classes(names=tuple(map(str, range(256))), codes=tuple(range(256))))
    assert (band.dtype, band.nodata) == ("uint16", 65535)


def test_a_cog_whose_overviews_invent_no_class(tmp_path):
    labels = random_labels(40, 1100)
    source = write_raster(tmp_path / "in.tif", paint(labels))
    predict(make_model(chip=1, codes=(10, 50, 200)), source, tmp_path / "map.tif")
    with rasterio.open(tmp_path / "map.tif") as file:
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert file.overviews(1) == [2, 4]
    with rasterio.open(tmp_path / "map.tif", overview_level=1) as overview:
        assert set(np.unique(overview.read())) == {10, 50, 200}
    with rasterio.open(tmp_path / "map.confidence.tif") as file:
        assert file.overviews(1) == [4]
        assert np.isin(file.read(out_shape=(1, 10, 275)), file.read()).all()


def test_overviews_of_larger_cells_are_means_without_the_nodata(tmp_path):
    pixels = np.random.default_rng(0).integers(1, 255, (3, 4, 1200), np.uint8)
    pixels[:, :2, :2] = 0
    source = write_raster(tmp_path / "in.tif", pixels, nodata=0)
    predict(make_model(chip=2), source, tmp_path / "map.tif", stride=2)
    means = read_map(tmp_path / "map.confidence.tif").reshape(2, 300, 2).mean(axis=(0, 2))
    with rasterio.open(tmp_path / "map.confidence.tif", overview_level=0) as overview:
        assert overview.read(1)[0] == pytest.approx(means.data)


def test_a_map_that_may_pass_4_gb_is_a_bigtiff(tmp_path, monkeypatch):
    """Compressing gigabytes takes too long, so this stops at GDAL's decision."""
    asked = {}
    monkeypatch.setattr(rasterio.shutil, "copy", lambda *_, **options: asked.update(options))
    monkeypatch.setattr(CogWriter, "_check", lambda _: None)
    monkeypatch.setattr(CogWriter, "_build_overviews", lambda *_: None)
    monkeypatch.setattr("rarescene.io.output_files.checksums.fill_in", lambda _: None)
    grid = CellGrid(UTM, NORTH_UP, stride=1, chip_size=1, rows=40_000, columns=40_000)
    layer = CogWriter(
        tmp_path / "map.tif", grid, BandProfile(("novelty",), "float32", np.nan, "AVERAGE")
    )
    layer.close()
    (scratch,) = tmp_path.iterdir()
    assert scratch.read_bytes()[:4] == b"II+\0"
    layer.finish()
    assert asked["bigtiff"] == "IF_SAFER"


def test_awkward_names_stay_text(tmp_path):
    names = ('<b>"a" & b/c</b>', r"$\frac{$ = 5", "森林 лес")
    model = make_model(names=names, codes=(0, 4, 9))
    source = write_raster(tmp_path / "in.tif", paint([[0, 1, 2]], 8))
    predict(model, source, tmp_path / "map.tif", stride=8)
    entries = ElementTree.parse(tmp_path / "map.qml").iterfind("pipe/*/colorPalette/paletteEntry")
    colours = map(as_hex, class_colours(model.classes))
    assert [(entry.get("value"), entry.get("label"), entry.get("color")) for entry in entries] == [
        *zip("049", names, colours, strict=True)
    ]
    with rasterio.open(tmp_path / "map.tif") as file:
        assert tuple(json.loads(file.tags()["classes"]).values()) == names


@pytest.mark.parametrize(
    ("transform", "crs", "water"),
    [
        (NORTH_UP, UTM, (0, 750, 250, 250)),
        (Affine(10, 0, 500_000, 0, 10, 5_000_000), UTM, (250, 750, 250, 250)),
        (Affine(1e-4, 0, 15, 0, -1e-4, 60), "EPSG:4326", (0, 750, 500, 250)),
        (Affine.identity(), None, (0, 750, 250, 250)),
        (NORTH_UP @ Affine.rotation(90), None, (750, 250, 250, 250)),
    ],
    ids=["north-up", "south-up", "degrees at 60 north", "no place", "turned"],
)
def test_the_picture_is_enlarged_with_north_up_and_true_shapes(tmp_path, transform, crs, water):
    source = write_raster(tmp_path / "in.tif", paint([[0, 0, 0, 2], [0] * 4], 8), transform, crs)
    model = make_model()
    predict(model, source, tmp_path / "map.tif", stride=8)
    found = extent_of(tmp_path / "map.png", class_colours(model.classes)[2])
    assert found == pytest.approx(water, abs=1)


def test_the_scale_bar_has_its_stated_length(tmp_path):
    source = write_raster(tmp_path / "in.tif", paint(random_labels(3, 5), 8))  # 400 m wide
    predict(make_model(), source, tmp_path / "map.tif", stride=8)
    pixels = np.asarray(Image.open(tmp_path / "map.png").convert("L"))
    assert (pixels[-32 - 3, 32 + 1000 :] < 60).sum() == pytest.approx(1000 * 50 / 400, abs=2)


def test_a_long_legend_keeps_the_largest_classes_and_adds_up():
    counts = ClassCounts(Classes.numbered(f"kind {index}" for index in range(1000)))
    counts.counts[:] = np.arange(1000)
    counts.total = counts.counts.sum()
    entries = picture._legend_entries(counts)
    assert [entry.name.text for entry in entries[:2]] == ["kind 999", "kind 998"]
    assert entries[-1].name.text == "975 more classes"
    assert sum(entry.share for entry in entries) == pytest.approx(1)


def test_a_name_that_no_font_can_show_gives_way_to_its_code(tmp_path, source, monkeypatch):
    monkeypatch.setattr(fonts, "_system_fonts", list)
    model = make_model(names=("Łąka\nmokra", "лес", "水域"), codes=(4, 5, 6))
    captions = [map_canvas.class_caption(model.classes, index) for index in range(3)]
    assert [caption.text for caption in captions] == ["Łąka mokra", "лес", "class 6"]
    assert "No installed font" in " ".join(predict(model, source, tmp_path / "map.tif").notices)
    short = captions[0].within(60)
    assert short.width <= 60 and short.text.startswith("Łą") and short.text.endswith("…")


def test_a_map_is_made_without_the_slow_imports(tmp_path, source):
    script = (
        "import sys; from tests.mapping.planted import make_model, predict\n"
        "predict(make_model(), *sys.argv[1:])\n"
        "assert not {'matplotlib', 'rich', 'urllib.request'} & set(sys.modules)"
    )
    command = [sys.executable, "-c", script, source, tmp_path / "map.tif"]
    subprocess.run(command, check=True, cwd=Path(__file__).parents[2], capture_output=True)


def test_a_preview_beside_tiles_is_left_out_of_the_mosaic(tmp_path):
    write_raster(tmp_path / "tiles" / "a.tif", paint([[0]], 8))
    write_raster(
        tmp_path / "tiles" / "b.tif", paint([[2]], 8), NORTH_UP @ Affine.translation(16, 0)
    )
    write_photo(tmp_path / "tiles" / "preview.jpg", 1)
    summary = predict(make_model(), tmp_path / "tiles", tmp_path / "map.tif", stride=8)
    assert read_map(tmp_path / "map.tif").tolist() == [[1, None, 3]]
    assert any("preview.jpg" in notice for notice in summary.notices)


def test_plain_photos_make_no_map_unless_there_is_one(tmp_path):
    photos = [write_photo(tmp_path / "photos" / f"{label}.png", label) for label in range(3)]
    for inputs in (tmp_path / "photos", photos):
        with pytest.raises(InputError, match=r"not georeferenced.*\.csv"):
            predict(make_model(), inputs, tmp_path / "map.tif")
    predict(make_model(), photos[1], tmp_path / "map.tif", stride=4)
    assert read_map(tmp_path / "map.tif").tolist() == [[2, 2], [2, 2]]
