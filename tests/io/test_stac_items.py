import datetime

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rarescene.errors import InputError
from rarescene.io.products.finding import product_of_item
from tests.io.mock_server import serving
from tests.pixel_files import noise, said, whole, with_holes, write
from tests.product_files import (
    LANDSAT,
    band_folder,
    item,
    reflectance,
    saved,
    sentinel_item,
)

EARTH_SEARCH, COLLECTION_1 = "S2A_33UUP_20230715_0_L2A", "S2A_T33UUP_20230715T101031_L2A"
PLANETARY = "S2A_MSIL2A_20230715T101031_R022_T33UUP_20230715T170000"
ELSEWHERE = "https://example.invalid/scene/"
EXPECTED = np.stack([reflectance(band) for band in ("B02", "B04", "B08", "B11")])
EXPECTED[:, :4] = np.nan


@pytest.mark.parametrize(
    ("identifier", "declared", "properties", "added"),
    [
        (EARTH_SEARCH, -0.1, {"earthsearch:boa_offset_applied": True}, 0),
        (EARTH_SEARCH, -0.1, {"earthsearch:boa_offset_applied": False}, 0),
        (COLLECTION_1, -0.1, {}, 1000),
        (PLANETARY, None, {}, 1000),
        (PLANETARY, None, {"s2:processing_baseline": "03.01"}, 0),
    ],
)
def test_each_catalogue_s_offset_is_applied_once(tmp_path, identifier, declared, properties, added):
    properties = {"s2:processing_baseline": "05.09", **properties}
    content = sentinel_item(identifier, ELSEWHERE, declared, **properties)
    path = saved(band_folder(tmp_path, added=added) / "item.json", content)
    for given in (path, tmp_path):
        pixels, source = whole(given)
        assert_allclose(pixels, EXPECTED, atol=1e-6)
        assert len(source.notices) == 1 and said(source, "15 July 2023")


def test_earth_search_s_denial_is_a_warning_if_no_pixel_is_dark():
    facts = {"s2:processing_baseline": "04.00", "earthsearch:boa_offset_applied": False}
    product = product_of_item(sentinel_item(EARTH_SEARCH, ELSEWHERE, -0.1, **facts))
    assert "0.1 too high" in product.settled(lambda band: np.array([1200, 3000])).notices[0]
    assert not product.settled(lambda band: np.array([300, 3000])).notices


def test_an_item_from_a_search_is_described_and_signed_without_a_request():
    keys = {"red": "SR_B4", "lwir11": "ST_B10", "qa_pixel": "QA_PIXEL", "qa": "ST_QA"}
    assets = {key: {"href": f"{ELSEWHERE}{LANDSAT}_{name}.TIF"} for key, name in keys.items()}
    product = product_of_item(
        item("LC08_L2SP_195026_20230715_02_T1", assets), sign="{}?sig=1".format
    )
    assert (product.sensor, product.date) == ("Landsat 8", datetime.date(2023, 7, 15))
    red, thermal = product.bands
    assert (red.common_name, red.storage.offset, thermal.by_default) == ("red", -0.2, False)
    assert red.path.endswith("B4.TIF?sig=1") and product.quality.path.endswith("PIXEL.TIF?sig=1")


def test_an_item_on_a_server_reads_its_assets_there_and_no_local_file(tmp_path):
    content = sentinel_item(COLLECTION_1, offset=-0.1)
    band_folder(tmp_path, added=1000, bands=["B02", "B03", "B04", "B08", "B11"])
    content["assets"]["green"] = {"href": (tmp_path / "B03.tif").as_uri()}
    saved(tmp_path / "item.json", content)
    with serving(tmp_path) as server:
        server.behave(query="sig=SECRET")
        pixels, source = whole(f"{server.address}/item.json?sig=SECRET")
    assert_allclose(pixels, EXPECTED, atol=1e-6)
    assert not said(source, "SECRET")


@pytest.mark.parametrize("version", ["1.0", "1.1"])
def test_an_unknown_collection_is_read_by_its_own_metadata(tmp_path, version):
    (tmp_path / "data").mkdir()
    stored, flags = noise(2, dtype="int16"), np.ones((1, 40, 50), "uint8")
    stored[:, 30], flags[:, :5], flags[:, 5] = -1, 4, 5
    write(tmp_path / "data" / "image.tif", stored)
    write(tmp_path / "data" / "flags.tif", flags)
    write(tmp_path / "data" / "angle.tif", flags)
    bands = {
        "1.0": {
            "eo:bands": [{"name": "a", "common_name": "red"}, {"name": "b", "common_name": "nir"}],
            "raster:bands": [{"scale": 0.002, "offset": 0.01, "nodata": -1}] * 2,
        },
        "1.1": {
            "bands": [
                {"name": "a", "eo:common_name": "red"},
                {"name": "b", "eo:common_name": "nir"},
            ],
            "raster:scale": 0.002,
            "raster:offset": 0.01,
            "nodata": -1,
        },
    }[version]
    classes = [(1, "cloud_free"), (4, "cloud"), (5, "snow")]
    assets = {
        "image": {"href": "./data/image.tif", **bands},
        "sun": {"href": "data/angle.tif"},
        "flags": {
            "href": "data/flags.tif",
            "classification:classes": [{"value": n, "name": name} for n, name in classes],
        },
    }
    pixels, source = whole(saved(tmp_path / "item.json", item("scene-7", assets)))
    assert_allclose(
        pixels, with_holes(stored * 0.002 + 0.01, (stored < 0) | (flags == 4)), atol=1e-6
    )
    assert [band.common_name for band in source.bands] == ["red", "nir"]


def test_the_items_of_a_saved_search_are_products(tmp_path):
    band_folder(tmp_path / "a", added=1000)
    band_folder(tmp_path / "b", added=1000, west=500_360)
    east = COLLECTION_1.replace("UUP", "UVP")
    items = [sentinel_item(COLLECTION_1, "a/", -0.1), sentinel_item(east, "b/", -0.1)]
    path = saved(tmp_path / "search.json", {"type": "FeatureCollection", "features": items})
    assert_allclose(whole(path)[0], np.dstack([EXPECTED, EXPECTED]), atol=1e-6)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (item("a", {"red": {"href": "red.tif"}}), "None of the files"),
        (item("a", {"visual": {"href": f"{ELSEWHERE}a.tif"}}), "no asset with bands"),
        (item("a", {"red": {}}), "lacks 'href'"),
        (item("a", {"red": {"href": f"{ELSEWHERE}a.tif"}}, datetime="July"), "July"),
    ],
)
def test_an_unusable_item_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        whole(saved(tmp_path / "item.json", content))
