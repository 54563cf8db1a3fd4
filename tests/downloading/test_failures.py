"""Busy servers, expired signatures, resuming, and catalogues that cannot be trusted."""

import json
import logging
import subprocess
import sys
import time
from datetime import date

import numpy as np
import pytest
import shapely

from rarescene.downloading import retries
from rarescene.downloading.folder import DownloadFolder
from rarescene.errors import InputError, OutputError, ServerError
from rarescene.io.unfinished_downloads import MARKER, check_finished
from tests.downloading.scenes import LEVELS, NORTH, WEST, folder_of, read, sentinel, write_area
from tests.downloading.stac_server import SECRET

DAYS = ["2023-05-02", "2023-05-12", "2023-05-22"]
PIXELS = 2**14  # the first byte that is not fetched with a file's header


@pytest.fixture(scope="module")
def items(stac_server):
    return [sentinel(stac_server, day, bands=["red", "nir"]) for day in DAYS]


def assert_whole(cube, days=DAYS):
    check_finished([cube])
    assert sorted(file.stem for file in cube.rglob("*.tif")) == days
    for day in days:
        for band, values in read(cube / f"{day}.tif")[0].items():
            np.testing.assert_allclose(values, LEVELS[band])


def fresh(server):
    """Items whose files GDAL has not cached."""
    return [sentinel(server, day, bands=["red", "nir"]) for day in DAYS]


@pytest.mark.parametrize("fault", [429, 502, "drop"])
@pytest.mark.parametrize(
    ("where", "offset"), [("/search", 0), ("/token", 0), ("/files", 0), ("/files", PIXELS)]
)
def test_a_passing_fault_is_outlasted(server, download, cube, fault, where, offset):
    item = sentinel(server, DAYS[0], bands=["red"])
    server.offer([item], signing="token", fault=fault, where=where, offset=offset, times=3)
    download()
    assert [each.status for each in server.requests()].count(fault) == 3
    assert_whole(cube, DAYS[:1])


@pytest.mark.parametrize("where", ["/search", "/files"])
def test_retry_after_is_honoured(server, download, monkeypatch, where):
    monkeypatch.setattr(retries, "pause", (pauses := []).append)
    item = sentinel(server, DAYS[0], bands=["red"])
    server.offer([item], fault=429, where=where, times=4, retry_after="17")
    download()
    assert max(pauses) == 17
    server.offer([item], fault=429, retry_after="7200")
    with pytest.raises(ServerError, match="pause of 120 minutes"):
        download()


@pytest.mark.parametrize("signing", ["token", "presigned"])
def test_expired_signatures_are_renewed_and_never_shown(server, download, cube, caplog, signing):
    caplog.set_level(logging.DEBUG, "rarescene")
    caplog.set_level(logging.DEBUG, "urllib3")
    caplog.set_level(logging.DEBUG, "pystac_client")
    server.offer(fresh(server), signing=signing, uses=11)
    result = download(catalog=f"{server.catalog}?key={SECRET}")
    assert_whole(cube)
    assert 403 in [each.status for each in server.requests()]
    stored = b"".join(file.read_bytes() for file in cube.iterdir())
    assert SECRET not in caplog.text + result.model_dump_json() + str(stored)


def test_a_signature_that_never_works_is_an_error_without_it(server, download, items):
    server.offer(items, signing="token", uses=0)
    with pytest.raises(InputError, match="HTTP 403") as raised:
        download()
    assert SECRET not in str(raised.value)


def test_a_failed_download_is_not_used_and_resumes(server, download, cube):
    items = fresh(server)
    server.offer(items, fault=503, where=f"{folder_of(items[2])}/B08")
    with pytest.raises(ServerError, match=r"HTTP 503, after 7 attempts.*finished dates are kept"):
        download()
    assert sorted(file.stem for file in cube.rglob("*.tif")) == DAYS[:2]
    for inputs in ([cube], list(cube.glob("*.tif"))):
        with pytest.raises(InputError, match="unfinished"):
            check_finished(inputs)
    server.offer(items)
    assert "still unfinished" in download(end=DAYS[1]).notices[-1]
    assert (cube / MARKER).exists() and not server.requests("/files/")
    assert download().fetched == [date(2023, 5, 22)]
    assert_whole(cube)


def test_a_killed_download_resumes(server, download, cube, tmp_path):
    items = fresh(server)
    server.offer(items, fault="stall", where=f"{folder_of(items[1])}/B08")
    command = [sys.executable, "-m", "rarescene", "download", "--catalog", server.catalog]
    command += ["--aoi", tmp_path / "usual.geojson", "--from", DAYS[0], "--to", DAYS[2], "-o", cube]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            while not (server.requests(f"{folder_of(items[1])}/B08") and _written(cube) == 2):
                assert process.poll() is None
                time.sleep(0.05)
            server.offer(items)
            with pytest.raises(OutputError, match="Another download"):
                download()
        finally:
            process.kill()
    assert (cube / MARKER).exists() and not (cube / f"{DAYS[1]}.tif").exists()
    download()
    assert_whole(cube)
    assert {each.path.split("/")[2] for each in server.requests("/files/")} == {folder_of(items[1])}


def _written(cube):
    record = cube / "download.json"
    return record.read_text().count('"written"') if record.exists() else 0


@pytest.mark.parametrize("damage", ["missing", "cut short", "no band", "no quality"])
def test_a_bad_file_costs_only_its_date(server, download, cube, damage):
    items = fresh(server)
    file = server.folder / "files" / folder_of(items[0]) / "B08.tif"
    if damage == "missing":
        file.unlink()
    elif damage == "cut short":
        file.write_bytes(file.read_bytes()[:2000])
    else:
        del items[0]["assets"]["nir" if damage == "no band" else "scl"]
    server.offer(items)
    with pytest.raises(InputError, match=r"lacks 2023-05-02\..*--skip-bad"):
        download()
    assert (cube / MARKER).exists()
    result = download(skip_bad=True)
    assert result.bad == [date(2023, 5, 2)] and not result.fetched
    assert_whole(cube, DAYS[1:])


def test_a_longer_period_extends_the_folder(server, download, cube):
    items = [*fresh(server), sentinel(server, "2023-05-03", cloud=lambda x, y: x > 0)]
    server.offer(items)
    download(end=DAYS[1], bands=["nir", "red"])
    server.offer(items)
    assert download().fetched == [date(2023, 5, 22)]
    assert {each.path.split("/")[2] for each in server.requests("/files/")} == {folder_of(items[2])}
    assert_whole(cube)
    assert "also holds 2 dates outside this period" in download(start=DAYS[2]).notices[0]


def test_a_date_is_fetched_again_if_it_has_a_new_scene_or_no_file(server, download, cube, items):
    server.offer(items)
    download()
    (cube / f"{DAYS[0]}.tif").unlink()
    newer = sentinel(server, DAYS[1], baseline="05.11", processed="120001", bands=["red", "nir"])
    server.offer([*items, newer])
    assert download().fetched == [date(2023, 5, 2), date(2023, 5, 12)]
    assert_whole(cube)


def test_another_request_is_refused(server, download, cube, tmp_path, items):
    server.offer(items)
    download()
    before = {file: file.read_bytes() for file in cube.iterdir()}
    other = write_area(tmp_path / "b.geojson", shapely.box(WEST, NORTH - 600, WEST + 600, NORTH))
    for change, cause in [
        ({"aoi": other}, "another area"),
        ({"bands": ["red"]}, r"other bands \(red and nir\)"),
        ({"collection": "sentinel-2-c1-l2a"}, "another collection"),
        ({"catalog": "planetary-computer"}, "another catalogue"),
    ]:
        with pytest.raises(OutputError, match=cause):
            download(**change)
    assert before == {file: file.read_bytes() for file in cube.iterdir()}


def test_a_users_files_are_left_alone(server, download, cube, tmp_path, items):
    server.offer(items)
    for output, cause in [
        (tmp_path, "new or empty folder"),
        (tmp_path / "usual.geojson", "a file"),
    ]:
        with pytest.raises(OutputError, match=cause):
            download(output=output)
    download(end=DAYS[0])
    for day in DAYS[:2]:
        with (cube / f"{day}.tif").open("ab") as file:
            file.write(b"mine")
    assert sum("is left alone" in notice for notice in download().notices) == 2
    assert all((cube / f"{day}.tif").read_bytes().endswith(b"mine") for day in DAYS[:2])
    assert DownloadFolder(cube).is_done(date(2023, 5, 22), [items[2]["id"]])


def test_names_from_the_server_decide_no_path(server, download, cube, tmp_path):
    item = sentinel(server, DAYS[0], bands=["red"])
    item["id"], item["assets"]["../../red"] = "../../escaped", item["assets"].pop("red")
    server.offer([item])
    download()
    assert_whole(cube, DAYS[:1])
    assert {path.name for path in tmp_path.iterdir()} == {"cube", "usual.geojson"}


@pytest.mark.parametrize("way", ["path", "file:", "/vsi", "vrt"])
def test_a_catalogue_cannot_have_a_local_raster_read(server, download, cube, way):
    item = sentinel(server, DAYS[0], bands=["red"])
    local = server.folder / "files" / folder_of(item) / "B04.tif"
    if way == "vrt":
        private = local.rename(local.with_name("private.tif"))
        local.write_text(
            '<VRTDataset rasterXSize="120" rasterYSize="120"><SRS>EPSG:32633</SRS>'
            f"<GeoTransform>{WEST},10,0,{NORTH},0,-10</GeoTransform>"
            '<VRTRasterBand dataType="UInt16" band="1"><SimpleSource>'
            f"<SourceFilename>{private}</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>"
        )
    else:
        prefix = {"path": "", "file:": "file://", "/vsi": "/vsisubfile/0,"}[way]
        item["assets"]["red"]["href"] = f"{prefix}{local}"
    server.offer([item])
    with pytest.raises(InputError, match="GeoTIFF or JPEG 2000"):
        download()
    assert not list(cube.glob("*.tif"))


@pytest.mark.parametrize("prefix", ["", "file://"])
def test_a_catalogue_cannot_have_a_local_page_read(server, download, tmp_path, items, prefix):
    (page := tmp_path / "page.json").write_text(json.dumps({"features": items[1:]}))
    server.offer(items, page=1, next=f"{prefix}{page}")
    with pytest.raises(ServerError, match="not on a web server"):
        download()
