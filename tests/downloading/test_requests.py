"""Areas, periods and searches, and the requests that are refused."""

import shutil
from datetime import date, datetime

import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine

from rarescene.downloading import plan
from rarescene.errors import InputError, OutputError
from tests.downloading.scenes import (
    LEVELS,
    NORTH,
    UTM,
    WEST,
    landsat,
    moved,
    read,
    sentinel,
    write_area,
)


@pytest.fixture(scope="module")
def may(stac_server):
    times = {"04-30": "23:59:59", "05-01": "00:00:00", "05-15": "10:00:00", "05-31": "23:59:59.5"}
    times |= {"06-01": "00:00:00"}
    return [sentinel(stac_server, f"2023-{d}", time=t, bands=["red"]) for d, t in times.items()]


@pytest.mark.parametrize(
    ("search", "style"), [("POST", "POST"), ("POST", "merge"), ("POST", "GET"), ("GET", "GET")]
)
def test_every_page_is_read_and_both_ends_are_included(server, download, may, search, style):
    server.offer(may, page=1, search=search, next=style)
    assert download(dry_run=True).pending == [date(2023, 5, day) for day in (1, 15, 31)]
    assert len(server.requests("/search")) == 3


def test_a_dry_run_fetches_and_writes_nothing(server, download, may, cube):
    server.offer(may)
    result = download(start=datetime(2023, 5, 1, 12), end="2023/5/31", dry_run=True)
    assert result.estimated_bytes == 3 * 40 * 40 * 2
    assert not cube.exists() and not server.requests("/files/")


def test_pages_that_repeat_end_the_search(server, download, may):
    server.offer(may, page=1, next="repeat")
    with pytest.raises(InputError, match="repeat"):
        download()


def test_empty_results_say_what_to_change(server, download, may, tmp_path, cube):
    server.offer(may)
    with pytest.raises(InputError, match="on other days: widen or move --from and --to"):
        download(start="2022-01-01", end="2022-02-01")
    with pytest.raises(InputError, match=r"longitude 46.000 to 46.100.*x and y are not swapped"):
        download(
            write_area(tmp_path / "swapped.geojson", shapely.box(46, 15, 46.1, 15.1), epsg=4326)
        )
    with pytest.raises(InputError, match="Did you mean 'sentinel-2-l2a'"):
        download(collection="sentinel-2-l2b")
    assert not cube.exists()


def test_a_wrong_catalogue_is_named(server, download, tmp_path):
    with pytest.raises(InputError, match="Did you mean 'planetary-computer'"):
        download(catalog="planetary")
    with pytest.raises(InputError, match="neither the https"):
        download(catalog=str(tmp_path / "usual.geojson"))
    with pytest.raises(InputError, match="HTTP 404"):
        download(catalog=f"{server.host}/other")
    with pytest.raises(InputError, match="cannot be searched"):
        download(catalog=f"{server.catalog}/collections")
    with pytest.raises(InputError, match="does not answer as a STAC API"):
        download(catalog=f"{server.host}/api/sas/v1/token/x")


def test_a_bucket_that_charges_its_readers_is_refused(server, download):
    item = landsat(server, "2023-05-02")
    for asset in item["assets"].values():
        asset["href"] = asset["href"].replace(server.host, "s3://no-such-bucket.invalid")
    server.offer([item])
    with pytest.raises(InputError, match="free at --catalog planetary-computer"):
        download(collection="landsat", catalog="earth-search", dry_run=True)


@pytest.mark.parametrize(
    ("start", "end", "cause"),
    [
        ("2023-05-31", "2023-05-01", "Swap them"),
        ("1990-01-01", "2023-05-01", "33.3 years, and the limit is 5"),
        ("2999-01-01", "2999-02-01", "future"),
        ("01/05/2023", "2023-05-31", "year, month and day"),
        ("2023-02-01", "2023-02-30", "--to 2023-02-30 is no date"),
    ],
)
def test_a_wrong_period_is_refused_without_a_request(server, download, start, end, cause):
    with pytest.raises(InputError, match=cause):
        download(start=start, end=end)
    assert not server.requests()


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        (shapely.box(-20, -35, 52, 37), "limit is 500 km"),
        (shapely.box(-180, -90, 180, 90), "limit is 500 km"),
        (shapely.box(-180, 0, 180, 1), "limit is 500 km"),
        (shapely.box(10, 45, 18, 46), "631 × 1.. km"),
        (shapely.MultiPoint([(15, 46), (0, 0)]), "stray feature"),
        (shapely.box(WEST, NORTH, WEST + 9, NORTH + 9), "nowhere on Earth"),
    ],
)
def test_an_absurd_area_is_refused_without_a_request(server, download, tmp_path, shape, cause):
    with pytest.raises(InputError, match=cause):
        download(write_area(tmp_path / "area.geojson", shape, epsg=4326))
    assert not server.requests()


def test_more_than_the_limit_or_the_disk_is_refused(server, download, may, cube, monkeypatch):
    server.offer(may)
    little = shutil.disk_usage(cube.parent)._replace(free=9000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: little)
    with pytest.raises(OutputError, match="free"):
        download()
    monkeypatch.setattr(plan, "MAX_DOWNLOAD_BYTES", 9000)
    with pytest.raises(InputError, match="the limit is"):
        download()
    assert not cube.exists() and not server.requests("/files/")


def test_the_area_may_be_points_or_a_raster_in_any_crs(server, download, may, tmp_path):
    server.offer(may)
    longitudes, latitudes = moved([WEST + 400, WEST + 700], [NORTH - 400, NORTH - 500], UTM, 4326)
    rows = [f"{x},{y}" for x, y in zip(longitudes, latitudes, strict=True)]
    (tmp_path / "points.csv").write_text("\n".join(["lon,lat", *rows]))
    result = download(tmp_path / "points.csv", dry_run=True)
    assert (result.width, result.height) == pytest.approx((90, 70), abs=2)
    point = write_area(tmp_path / "point.geojson", shapely.Point(WEST + 500, NORTH - 500))
    assert download(point, dry_run=True).width == 60

    profile = {"driver": "GTiff", "width": 30, "height": 20, "count": 1, "dtype": "uint8"}
    transform = Affine(10, 0, WEST + 100, 0, -10, NORTH - 100)
    rasterio.open(tmp_path / "r.tif", "w", crs=25833, transform=transform, **profile).close()
    result = download(tmp_path / "r.tif", dry_run=True)
    assert (result.width, result.height) == (30, 20)
    rasterio.open(tmp_path / "lost.tif", "w", transform=transform, **profile).close()
    with pytest.raises(InputError, match="states no coordinate system"):
        download(tmp_path / "lost.tif")


@pytest.mark.parametrize(
    "shape",
    [
        shapely.box(179.994, -16.803, 180.006, -16.8),
        shapely.box(179.994, -16.803, -179.994, -16.8),
        shapely.box(179.994, -16.803, 180, -16.8) | shapely.box(-180, -16.803, -179.994, -16.8),
    ],
)
def test_an_area_across_the_antimeridian(server, download, cube, tmp_path, shape):
    def tile(name, epsg, longitude):
        west, north = np.round(moved(longitude, -16.797, 4326, epsg), -1)
        return sentinel(server, "2023-05-02", tile=name, epsg=epsg, west=west, north=north)

    server.offer([tile("60KYG", 32760, 179.992), tile("01KAB", 32701, -179.999)])
    result = download(write_area(tmp_path / "fiji.geojson", shape, epsg=4326), bands=["red"])
    assert result.width == pytest.approx(129, abs=2) and not result.notices
    np.testing.assert_allclose(read(cube / "2023-05-02.tif")[0]["red"], LEVELS["red"])


def test_ground_that_no_scene_reaches_is_a_warning(server, download, may, tmp_path):
    server.offer(may)
    area = write_area(tmp_path / "a.geojson", shapely.box(WEST, NORTH - 100, WEST + 4400, NORTH))
    assert "Warning: The scenes reach only 50.0% of the area." in download(area).notices
