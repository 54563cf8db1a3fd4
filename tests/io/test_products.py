import datetime
import pickle

import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose, assert_array_equal
from pyproj import Transformer

from rarescene.datasets.images.folders import list_images
from rarescene.datasets.input_kinds import find_rasters
from rarescene.errors import InputError
from rarescene.io.products.finding import find_products
from rarescene.io.rasters.band_choice import read_headers
from rarescene.io.source import open_source
from rarescene.io.sources.files import open_files
from rarescene.io.sources.products import open_products
from rarescene.pipeline.archive_inputs import takes_archives
from tests.pixel_files import NORTH, UTM, WEST, north_up, said, whole, write
from tests.product_files import (
    CLOUD,
    LANDSAT,
    ORDER,
    SENTINEL,
    SIDE,
    band_folder,
    counts,
    landsat,
    landsat_numbers,
    layer,
    packed,
    reflectance,
    safe,
)

FOUR = ("B02", "B04", "B08", "B11")
LEVEL_1C = SENTINEL.replace("L2A", "L1C")


def read(*inputs, like=None, **options):
    """The pixels and the source, opened as a command opens them."""
    paths, notices = find_rasters(inputs, [options.get("mask")], "")
    pixels, source = whole(paths, like, **options)
    source.notices += notices
    return pixels, source


def described(*inputs, **options):
    return read(*inputs, **options)[1].describe(5)


def landsat_values(numbers=range(1, 8), scale=2.75e-05, offset=-0.2, hidden_rows=3):
    values = np.stack([landsat_numbers(number) * scale + offset for number in numbers])
    values[:, :hidden_rows] = values[..., -1] = np.nan
    return values


def sentinel_values(bands=FOUR, hidden_rows=4):
    values = np.stack([reflectance(band) for band in bands])
    values[:, :hidden_rows] = np.nan
    return values


def assert_values(pixels, expected):
    assert_allclose(pixels, expected, atol=1e-6)


@pytest.mark.parametrize("mtl", ["txt", "json", "xml", None])
def test_landsat_level_2_is_reflectance_without_cloud_and_shadow(tmp_path, mtl):
    pixels, source = read(landsat(tmp_path, mtl=mtl))
    assert_values(pixels, landsat_values())
    assert [band.common_name for band in source.bands][3:5] == ["red", "nir08"]
    (notice,) = source.notices
    assert all(words in notice for words in (LANDSAT, "15 July 2023", "B4 red", "QA_PIXEL masks"))


@pytest.mark.parametrize("mtl", ["txt", "json", "xml"])
def test_landsat_level_1_is_corrected_for_the_sun_and_opens_by_its_mtl(tmp_path, mtl):
    name = LANDSAT.replace("L2SP", "L1TP")
    landsat(tmp_path, name, mtl, numbers=[2, 4])
    write(tmp_path / f"{name}_B8.TIF", np.ones((1, 72, 72), "uint16"), transform=north_up(15))
    pixels, _ = read(tmp_path / f"{name}_MTL.{mtl}")
    assert_values(pixels, landsat_values([2, 4], 4e-05, -0.2))  # the sine of 30° is a half


def test_landsat_level_1_without_its_mtl_says_that_it_is_no_reflectance(tmp_path):
    pixels, source = read(landsat(tmp_path, LANDSAT.replace("L2SP", "L1TP"), None, [4]))
    assert_array_equal(pixels, landsat_values([4], 1.0, 0))
    assert said(source, "Warning") and said(source, "digital numbers")


def test_landsat_5_serves_a_model_of_landsat_8(tmp_path):
    like = described(landsat(tmp_path / "8"), bands=["nir", "red"])
    old = landsat(tmp_path / "5", LANDSAT.replace("LC08", "LT05"), numbers=[1, 2, 3, 4, 5, 7])
    assert_values(read(old, like=like)[0], landsat_values([4, 3]))


def test_thermal_bands_are_read_on_request_and_for_a_model_that_has_them(tmp_path):
    pixels, source = read(landsat(tmp_path), bands=["B10", "red"])
    assert_allclose(pixels[0, 5, 5], 44000 * 0.00341802 + 149)
    assert_array_equal(read(tmp_path, like=source.describe(5))[0], pixels)


def test_band_files_named_one_by_one_are_those_bands_of_their_product(tmp_path):
    landsat(tmp_path)
    files = [tmp_path / f"{LANDSAT}_SR_B{number}.TIF" for number in (5, 4, 3)]
    assert_values(read(*files)[0], landsat_values([5, 4, 3]))
    assert_values(read(*sorted(tmp_path.glob("*.TIF")))[0], landsat_values())


def test_a_model_of_stored_numbers_reads_a_product_as_a_plain_stack(tmp_path):
    files = sorted(landsat(tmp_path).glob("*.TIF"))
    with open_files(read_headers(files, {}, None), {}) as stack:
        like = stack.describe(5).model_copy(update={"as_stored": True})
    pixels, _ = read(tmp_path, like=like)
    assert len(pixels) == 10
    assert_array_equal(pixels[like.band_names.index("SR B4"), :, :-1], landsat_numbers(4)[:, :-1])


def test_options_act_on_a_product(tmp_path):
    folder = landsat(tmp_path / "scene")
    assert_values(read(folder, keep_clouds=True)[0], landsat_values(hidden_rows=0))
    lake = np.zeros((1, SIDE, SIDE), "uint8")
    lake[:, 3:9] = 1
    mask = write(tmp_path / "lake.tif", lake, transform=north_up(30))
    assert_values(read(folder, mask=mask)[0], landsat_values(hidden_rows=9))
    pixels, _ = read(folder, bands=["B4"], nodata=12050)
    assert_array_equal(np.isnan(pixels[0, 3:, :-1]), landsat_numbers(4)[3:, :-1] == 12050)
    with pytest.raises(InputError, match="--keep-clouds is for a satellite product"):
        read(mask, keep_clouds=True)
    with pytest.raises(InputError, match="Leave out --categorical"):
        read(folder, categorical=["B4"])


def test_a_product_without_its_quality_layer_is_read_with_a_warning(tmp_path):
    (landsat(tmp_path) / f"{LANDSAT}_QA_PIXEL.TIF").unlink()
    pixels, source = read(tmp_path)
    assert_values(pixels, landsat_values(hidden_rows=0))
    assert said(source, "Warning: No cloud mask")


def test_bands_that_were_converted_to_reflectance_are_not_converted_again(tmp_path):
    landsat(tmp_path, numbers=[])
    values = (landsat_numbers(4) * 2.75e-05 - 0.2).astype("float32")
    write(tmp_path / f"{LANDSAT}_SR_B4.TIF", values[None], transform=north_up(30))
    assert_values(read(tmp_path)[0], landsat_values([4]))


def test_other_rasters_are_stacked_beside_a_product(tmp_path):
    heights = np.arange(SIDE**2, dtype="float32").reshape(1, SIDE, SIDE)
    dem = write(tmp_path / "elevation.tif", heights, transform=north_up(30))
    folder = landsat(tmp_path / "scene")
    pixels, source = read(folder, dem, bands=["red", "elevation"])
    assert_values(pixels[0], landsat_values([4])[0])
    assert_array_equal(pixels[1, 3:, :-1], heights[0, 3:, :-1])
    assert_array_equal(read(dem, folder, like=source.describe(5))[0], pixels)
    assert read(tmp_path)[1].band_names[-2:] == ("B7", "elevation")


def test_damaged_metadata_and_missing_bands_are_refused(tmp_path):
    mtl = landsat(tmp_path / "a", LANDSAT) / f"{LANDSAT}_MTL.txt"
    mtl.write_text(mtl.read_text()[:200])
    with pytest.raises(InputError, match=r"MTL\.txt cannot be read as a product's metadata"):
        read(tmp_path / "a")
    root = safe(tmp_path, LEVEL_1C, bands=[])
    next(root.rglob("*TCI.jp2")).unlink()
    with pytest.raises(InputError, match="none of its bands"):
        read(root)


@pytest.mark.parametrize("name", [SENTINEL, SENTINEL.replace("N0509", "N0214")])
def test_a_safe_gives_each_band_once_at_its_finest(tmp_path, name):
    bands = [band for band in ORDER if band != "B10"]
    root = safe(tmp_path, name, bands)
    pixels, source = read(root)
    assert_values(pixels, sentinel_values(bands))
    assert source.band_names[7:10] == ("B8", "B8A", "B9")
    assert len(source.notices) == 1
    assert find_products([root]).products[0].date == datetime.date(2023, 7, 15)
    assert_array_equal(read(root / "MTD_MSIL2A.xml")[0], pixels)
    assert read(root, bands=["B11", "B12"])[1].pixel_size == pytest.approx(20, 0.01)


def test_windows_overviews_and_copies_of_a_product_agree(tmp_path):
    bands = ("B01", "B02", "B11")
    expected = sentinel_values(bands)
    with open_source([safe(tmp_path, bands=bands)], {}) as source:
        source.describe(5)  # after which small windows are kept
        assert_values(source.read_once(3, 7, 11, 13), expected[:, 3:14, 7:20])
        assert source.read_once(0, 0, 4, 9) is None
        assert_array_equal(np.isnan(source.read_reduced(2)), np.isnan(expected[:, 1::2, 1::2]))
        with pickle.loads(pickle.dumps(source)) as copy:
            assert_values(copy.read(0, 0, SIDE, SIDE), expected)
        assert source.key != read(tmp_path, keep_clouds=True)[1].key


def test_level_1c_masks_its_clouds_in_either_form(tmp_path):
    expected = sentinel_values(hidden_rows=6)
    new = safe(tmp_path / "new", LEVEL_1C)
    flags = np.zeros((3, 6, 6), "uint8")
    flags[0, 0, :3] = flags[1, 0, 3:] = flags[2, 1] = 1  # cloud, cirrus and snow
    layer(next(new.glob("GRANULE/*")) / "QI_DATA" / "MSK_CLASSI_B00.jp2", flags, 60)
    assert_values(read(new)[0], expected)

    old = safe(tmp_path / "old", LEVEL_1C.replace("N0509", "N0206"))
    ring = shapely.get_coordinates(shapely.box(WEST, NORTH - 60, WEST + 360, NORTH)).ravel()
    (quality := next(old.glob("GRANULE/*")) / "QI_DATA").mkdir()
    (quality / "MSK_CLOUDS_B00.gml").write_text(
        '<Mask xmlns:gml="http://www.opengis.net/gml/3.2"><gml:Polygon><gml:exterior>'
        f'<gml:posList srsDimension="2">{" ".join(map(str, ring))}</gml:posList>'
        "</gml:exterior></gml:Polygon></Mask>"
    )
    assert_values(read(packed(old, "zip"))[0], expected)
    surface = described(safe(tmp_path / "surface"))
    assert said(read(new, like=surface)[1], "Warning: Top-of-atmosphere reflectance")


@pytest.mark.parametrize(
    ("folder", "name", "added", "is_sure"),
    [
        ("bands", "{}.tif", 0, True),  # dark pixels rule the offset out
        ("bands", "{}.tif", 1000, False),
        ("bands", "T33UUP_20230715T101031_{}.jp2", 1000, True),  # ESA's own, and recent
        ("bands", "T33UUP_20190715T101031_{}.jp2", 0, True),
        ("bands", "T33UUP_20190715T101031_{}.jp2", 1000, False),  # processed again
        (SENTINEL, "{}.tif", 1000, True),
        (SENTINEL, "{}.tif", 0, True),  # a converter subtracted it
        ("S2A_33UUP_20230715_0_L2A", "{}.tif", 0, True),
        ("S2A_T33UUP_20230715T101031_L2A", "{}.tif", 1000, True),
    ],
)
def test_the_offset_of_bands_without_metadata_is_certain_or_warned_of(
    tmp_path, folder, name, added, is_sure
):
    pixels, source = read(band_folder(tmp_path / folder, name, added))
    assert_values(pixels, sentinel_values())
    assert said(source, "off by 0.1") != is_sure


def test_numbered_files_that_nothing_shows_to_be_a_product_stay_a_stack(tmp_path):
    assert read(band_folder(tmp_path, scl=False))[1].dtype == "uint16"


def test_tiles_of_one_day_keep_their_own_offsets_and_fill_each_others_clouds(tmp_path):
    safe(tmp_path, suffix=".tif")
    east = SENTINEL.replace("N0509", "N0301").replace("UUP", "UVP")
    safe(tmp_path, east, ("B02", "B04", "B08"), ".tif", west=WEST + 300)
    pixels, source = read(tmp_path)
    one = sentinel_values(FOUR[:3])
    assert_values(pixels, np.dstack([one, one[..., 6:]]))
    assert said(source, "joined") and said(source, "Only the bands that all products have")


def test_scenes_are_joined_across_utm_zones_and_on_a_given_grid(tmp_path):
    landsat(tmp_path, numbers=[4], west=735_000)
    west, north = Transformer.from_crs(UTM, 32634, always_xy=True).transform(737_000, NORTH)
    other = LANDSAT.replace("195026", "195027")
    landsat(tmp_path, other, numbers=[4], west=west, crs="EPSG:32634", added=5000)
    assert abs(north - NORTH) < 500
    pixels, source = read(tmp_path)
    assert_values(
        pixels[0, :, :SIDE][np.isfinite(pixels[0, :, :SIDE])].max(), 12096 * 2.75e-05 - 0.2
    )
    assert (pixels > 0.26).sum() == pytest.approx(33 * 35, rel=0.05)  # the second one's clear part
    part = source.grid.part(5, 10, 20, 70)
    with open_products(find_products([tmp_path]).products, {}, grid=part) as on_part:
        assert_allclose(on_part.read(0, 0, 20, 70), pixels[:, 5:25, 10:80], atol=1e-4)


def test_a_reprocessed_twin_is_used_once(tmp_path):
    landsat(tmp_path, LANDSAT.replace("20230720_02_T1", "20230715_02_RT"), added=3000)
    pixels, source = read(landsat(tmp_path))
    assert_values(pixels, landsat_values())
    assert said(source, "a newer product has its scene")
    old = safe(tmp_path, SENTINEL.replace("N0509", "N0214"), ["B04"], ".tif")
    new = safe(tmp_path, SENTINEL, ["B04"], ".tif")
    assert said(read(old, new, packed(new, "zip"))[1], f"product {SENTINEL}, of")


def test_clips_of_one_product_are_tiles(tmp_path):
    landsat(tmp_path / "a", numbers=[4])
    landsat(tmp_path / "b", numbers=[4], west=WEST + 30 * SIDE)
    assert_values(read(tmp_path)[0], np.dstack([landsat_values([4])] * 2))


def test_sentinel_2_serves_a_model_of_landsat(tmp_path):
    like = described(landsat(tmp_path / "landsat", numbers=[2, 4, 5, 6]))
    bands = ("B02", "B04", "B8A", "B11")
    pixels, _ = read(safe(tmp_path, bands=(*bands, "B08"), suffix=".tif"), like=like)
    averages = sentinel_values(bands).reshape(4, 12, 3, 12, 3).mean(axis=(2, 4))
    assert_allclose(pixels[:, 2:], averages[:, 2:], atol=1e-5)


def test_a_command_reads_an_archive_in_place(tmp_path, monkeypatch):
    archive = packed(landsat(tmp_path / "scene"), "tar", inside=True)
    monkeypatch.setattr("rarescene.io.archives.unpacking.unpack", None)
    command = takes_archives(lambda *data: read(*data)[0])
    assert_values(command(archive), landsat_values())
    with pytest.raises(InputError, match="is a satellite product"):
        list(list_images([archive]))
    (downloads := tmp_path / "downloads").mkdir()
    archive.rename(downloads / archive.name)
    assert_values(command(downloads), landsat_values())


def test_a_tar_whose_names_gdal_cannot_find_is_unpacked(tmp_path):
    archive = packed(landsat(tmp_path / "forêt"), "tar")
    assert_values(takes_archives(lambda *data: read(*data)[0])(archive), landsat_values())


def test_a_folder_inside_a_safe_has_its_offset_and_its_mask(tmp_path, monkeypatch):
    monkeypatch.chdir(next(safe(tmp_path, suffix=".tif").rglob("R10m")))
    pixels, source = read(".")
    assert_values(pixels, sentinel_values(FOUR[:3]))
    assert said(source, "as no bands of imagery")


def test_a_safe_of_2016_holds_several_tiles(tmp_path):
    for tile, west in (("32UNU", WEST), ("32UPU", WEST + 360)):
        name = f"S2A_OPER_MSI_L1C_TL_SGS__20160607T154000_A004990_T{tile}"
        band = tmp_path / "GRANULE" / f"{name}_N02.02" / "IMG_DATA" / f"{name}_B04.jp2"
        layer(band, counts("B04"), 10, west)
    (metadata := tmp_path / "S2A_OPER_MTD_SAFL1C_PDMC_20160607T050846_R022.xml").write_text(
        "<a><PRODUCT_START_TIME>2016-06-06T10:20:26Z</PRODUCT_START_TIME>"
        "<QUANTIFICATION_VALUE>10000</QUANTIFICATION_VALUE></a>"
    )
    pixels, source = read(metadata)
    assert_values(pixels[0], np.hstack([reflectance("B04")] * 2))
    assert said(source, "6 June 2016")


def test_a_product_that_is_all_cloud_is_refused_as_such(tmp_path):
    flags = np.full((1, SIDE, SIDE), CLOUD, "uint16")
    write(landsat(tmp_path) / f"{LANDSAT}_QA_PIXEL.TIF", flags, transform=north_up(30))
    with pytest.raises(InputError, match="no clear pixel"):
        described(tmp_path)


def test_a_model_remembers_that_clouds_were_kept(tmp_path):
    like = described(landsat(tmp_path), keep_clouds=True)
    assert_values(read(tmp_path, like=like)[0], landsat_values(hidden_rows=0))
