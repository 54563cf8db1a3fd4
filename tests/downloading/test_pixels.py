"""What the downloaded files hold, and how little is fetched for them."""

from datetime import date

import numpy as np
import pytest
import rasterio
import shapely

from rarescene.errors import InputError
from tests.downloading.scenes import (
    LEVELS,
    NORTH,
    UTM,
    WEST,
    folder_of,
    landsat,
    moved,
    read,
    sentinel,
    write_area,
)
from tests.pixel_files import whole


def slope(band, x, y):
    return LEVELS.get(band, 0.1) + (x - WEST) / 1e5 + (NORTH - y) / 5e4


def in_the_west(x, y):
    return x < WEST + 300


@pytest.mark.parametrize(
    ("provider", "baseline"),
    [("earth-search", "05.09"), ("c1", "05.09"), ("pc", "05.09"), ("pc", "03.01")],
)
def test_each_provider_gives_reflectance_without_clouds(server, download, cube, provider, baseline):
    item = sentinel(
        server, "2023-05-02", provider, baseline=baseline, ground=slope, cloud=in_the_west
    )
    server.offer([item])
    result = download(collection=item["collection"])
    values, x, y = read(cube / "2023-05-02.tif")
    assert list(values) == result.bands == ["blue", "green", "red", "nir", "swir16"]
    assert x.shape == (40, 40) and (x[0, 0], y[0, 0]) == (WEST + 205, NORTH - 205)
    for band, found in values.items():
        expected = np.where(in_the_west(x, y), np.nan, slope(band, x, y))
        np.testing.assert_allclose(found, expected, atol=2e-4 if band == "swir16" else 6e-5)


@pytest.mark.parametrize("added", [True, False])
def test_an_offset_that_the_item_leaves_open_is_told_from_the_pixels(server, download, cube, added):
    item = sentinel(server, "2023-05-02", "pc", baseline="05.09" if added else "03.01")
    del item["properties"]["s2:processing_baseline"], item["properties"]["s2:product_uri"]
    server.offer([item], signing="token")
    result = download()
    np.testing.assert_allclose(read(cube / "2023-05-02.tif")[0]["red"], LEVELS["red"])
    assert any("offset" in notice for notice in result.notices) == added


def test_landsat_comes_signed_and_its_satellites_share_band_names(server, download, cube):
    items = [
        landsat(server, "2023-05-02", "LE07"),
        landsat(server, "2023-05-10", cloud=in_the_west),
    ]
    server.offer(items, signing="token")
    result = download(collection="landsat")
    assert "localhost" in result.catalog and result.collection == "landsat-c2-l2"
    seventh, (eighth, x, y) = read(cube / "2023-05-02.tif")[0], read(cube / "2023-05-10.tif")
    assert list(seventh) == list(eighth) == ["blue", "green", "red", "nir08", "swir16", "swir22"]
    assert x[0, 1] - x[0, 0] == 30
    for band in ("red", "nir08"):
        np.testing.assert_allclose(seventh[band], LEVELS[band], atol=1e-4)
        expected = np.where(in_the_west(x, y), np.nan, LEVELS[band])
        np.testing.assert_allclose(eighth[band], expected, atol=1e-4)


def test_temperature_is_kept_in_kelvin(server, download, cube):
    server.offer([landsat(server, "2023-05-10", cloud=in_the_west)], signing="token")
    download(collection="landsat", bands=["B4", "lwir11"])
    values, x, y = read(cube / "2023-05-10.tif")
    expected = np.where(in_the_west(x, y), np.nan, 290.1)
    np.testing.assert_allclose(values["lwir11"], expected, atol=0.01)


def test_only_the_chosen_bands_are_fetched_at_their_finest_size(server, download, cube):
    server.offer([sentinel(server, "2023-05-02")])
    assert download(bands=["B11", "coastal"]).width == 20
    assert list(read(cube / "2023-05-02.tif")[0]) == ["swir16", "coastal"]
    names = {each.path.rpartition("/")[2] for each in server.requests("/files/")}
    assert names == {"B11.tif", "B01.tif", "SCL.tif"}


@pytest.mark.parametrize(
    ("bands", "cause"), [(["nri"], "no band called 'nri'"), (["B4", "red"], "each once")]
)
def test_wrong_bands_are_refused_before_anything_is_written(server, download, cube, bands, cause):
    server.offer([sentinel(server, "2023-05-02")])
    with pytest.raises(InputError, match=cause):
        download(bands=bands)
    assert not cube.exists()


def test_only_the_windows_of_the_area_are_fetched(server, download, tmp_path, cube):
    item = sentinel(server, "2023-05-02", bands=["red"], metres=20_480, ground=slope)
    server.offer([item])
    whole = 2048**2 * 2
    download()
    assert 0 < sum(each.size for each in server.requests("B04")) < whole / 100

    server.offer([item])
    corners = [shapely.Point(WEST + far, NORTH - far).buffer(90) for far in (200, 16_000)]
    result = download(write_area(tmp_path / "two.geojson", *corners), output=tmp_path / "two")
    assert sum(each.size for each in server.requests("B04")) < whole / 6
    values, x, y = read(tmp_path / "two" / "2023-05-02.tif")
    inside = shapely.contains_xy(shapely.union_all(corners), x, y)
    np.testing.assert_allclose(values["red"][inside], slope("red", x, y)[inside], atol=6e-5)
    assert result.estimated_bytes == 2 * np.isfinite(values["red"]).sum()


def test_no_band_is_fetched_of_a_date_that_is_clouded_over_the_area(
    server, download, cube, tmp_path
):
    area = shapely.Polygon(
        [(WEST + 200, NORTH - 200), (WEST + 600, NORTH - 200), (WEST + 200, NORTH - 600)]
    )
    clouded = sentinel(server, "2023-05-02", cloud=lambda x, y: x - WEST + NORTH - y < 900)
    server.offer([clouded, sentinel(server, "2023-05-07")])
    result = download(write_area(tmp_path / "triangle.geojson", area))
    assert (result.clouded, result.dates) == ([date(2023, 5, 2)], [date(2023, 5, 7)])
    assert {each.path.rpartition("/")[2] for each in server.requests(folder_of(clouded))} == {
        "SCL.tif"
    }
    assert [file.name for file in cube.glob("*.tif")] == ["2023-05-07.tif"]


def test_clouds_on_every_date_are_an_error(server, download):
    server.offer([sentinel(server, "2023-05-02", cloud=lambda x, y: x > 0)])
    with pytest.raises(InputError, match=r"none has a clear pixel.*Widen"):
        download()


def test_tiles_of_one_day_are_joined_across_zones_and_offsets(server, download, cube, tmp_path):
    east, north = 732_000, 5_100_000  # where zone 33 meets zone 34

    def ground(band, x, y):
        return 0.1 + (x - east) / 1e4

    def from_34(function):
        return lambda *given: function(*given[:-2], *moved(*given[-2:], 32634, UTM))

    def cloud(x, y):
        return (x > east + 1500) & (y > north - 400)

    west_34, north_34 = np.round(moved(east + 900, north + 100, UTM, 32634), -1)
    first = sentinel(server, "2023-05-02", "pc", "33TYL", "03.01", west=east, ground=ground)
    place = {"epsg": 32634, "west": west_34, "north": north_34}
    content = {"ground": from_34(ground), "cloud": from_34(cloud)}
    server.offer([sentinel(server, "2023-05-02", "pc", "34TBR", **place, **content), first])
    area = shapely.box(east + 100, north - 800, east + 1800, north - 200)
    assert download(write_area(tmp_path / "wide.geojson", area)).crs == "EPSG:32633"
    values, x, y = read(cube / "2023-05-02.tif")
    clear = ~cloud(x + 20, y + 20)
    np.testing.assert_allclose(values["red"][clear], ground("red", x, y)[clear], atol=7e-4)
    assert np.isnan(values["red"][cloud(x - 20, y - 20)]).all()


@pytest.mark.parametrize("baseline", ["04.00", "05.09"])
def test_a_reprocessed_twin_is_used_once(server, download, cube, baseline):
    old = sentinel(server, "2023-05-02", "pc", baseline=baseline)
    new = sentinel(server, "2023-05-02", "pc", processed="180000", ground=slope, cloud=in_the_west)
    server.offer([old, new])
    download()
    values, x, y = read(cube / "2023-05-02.tif")
    expected = np.where(in_the_west(x, y), np.nan, slope("red", x, y))
    np.testing.assert_allclose(values["red"], expected, atol=6e-5)
    assert not server.requests(folder_of(old))


def test_the_two_parts_of_a_split_tile_are_joined(server, download, cube):
    first = sentinel(server, "2023-05-02", empty=in_the_west)
    second = sentinel(server, "2023-05-02", processed="120001", empty=lambda x, y: x > WEST + 400)
    server.offer([first, second])
    download()
    np.testing.assert_allclose(read(cube / "2023-05-02.tif")[0]["red"], LEVELS["red"])
    with rasterio.open(cube / "2023-05-02.tif") as file:
        assert set(file.tags()["stac_items"].split()) == {first["id"], second["id"]}
        assert [colour.name for colour in file.colorinterp[:3]] == ["blue", "green", "red"]


def test_items_without_a_projection_or_a_quality_layer_are_read(server, download, cube):
    item = sentinel(server, "2023-05-02", empty=in_the_west)
    del item["assets"]["scl"], item["properties"]["proj:epsg"]
    server.offer([item])
    assert "clouds are not masked" in download().notices[-1]
    values, x, y = read(cube / "2023-05-02.tif")
    np.testing.assert_allclose(values["red"], np.where(in_the_west(x, y), np.nan, LEVELS["red"]))


def test_a_pass_across_midnight_is_one_date(server, download, cube):
    east = sentinel(server, "2023-05-02", time="23:59:55", empty=in_the_west)
    west = sentinel(server, "2023-05-03", tile="33TWK", time="00:00:09")
    server.offer([east, west, sentinel(server, "2023-05-04", time="00:00:09")])
    assert download().dates == [date(2023, 5, 2), date(2023, 5, 4)]
    np.testing.assert_allclose(read(cube / "2023-05-02.tif")[0]["red"], LEVELS["red"])


def test_a_download_has_its_bands_by_their_numbers_too(server, download, cube):
    server.offer([sentinel(server, "2023-05-02")])
    download()
    pixels, _ = whole(cube / "2023-05-02.tif", bands=["B08", "B4"])
    np.testing.assert_allclose(pixels[:, 0, 0], [LEVELS["nir"], LEVELS["red"]], rtol=1e-6)
