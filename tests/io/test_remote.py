import json
import logging
import os
import signal
import subprocess
import sys
import time
import traceback
import zipfile
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pyogrio
import pytest
import rasterio.shutil
import shapely
from numpy.testing import assert_array_equal
from rasterio._env import del_gdal_config
from rasterio.windows import Window

from rarescene import inspect
from rarescene.area_estimation.class_map import open_class_map
from rarescene.datasets.rasters.label_raster import open_labels
from rarescene.errors import InputError
from rarescene.io import gdal
from rarescene.io.findings import Findings
from rarescene.io.remote import vsi
from rarescene.io.remote.retries import set_timeouts
from rarescene.io.remote.web_files import download
from rarescene.io.source import open_source
from rarescene.io.vectors import read_layer
from tests.io.mock_server import serving
from tests.pixel_files import NORTH, UTM, WEST, noise, photo, whole, write

KEY = "sv=2024&sig=SECRET%2Fa/SECRET"
PIXELS = noise(3, 260, 260)
VALID = noise(1, 260, 260, seed=1)[0] > 60
CODES = noise(1, 260, 260, high=4)
POINTS = 1000


def _describe(path, band):
    text = f'<PAMDataset><PAMRasterBand band="1">{band}</PAMRasterBand></PAMDataset>'
    Path(f"{path}.aux.xml").write_text(text)


def _make_files(folder):
    write(folder / "cog.tif", PIXELS, driver="COG", blocksize=128)
    write(folder / "inner-mask.tif", PIXELS, valid=VALID, compress="deflate")
    with rasterio.open(write(folder / "edited.tif", PIXELS[:1]), "r+") as dataset:
        dataset.nodata = 7  # which moves the header to the end of the file
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False):
        write(folder / "masked.tif", PIXELS, valid=VALID)
    with rasterio.Env(TIFF_USE_OVR=True), rasterio.open(folder / "masked.tif", "r+") as dataset:
        dataset.build_overviews([2], rasterio.enums.Resampling.average)
    _describe(write(folder / "nodata.tif", PIXELS[:1]), "<NoDataValue>7</NoDataValue>")
    photo(folder / "placed.png", PIXELS)
    (folder / "placed.pgw").write_text(f"10\n0\n0\n-10\n{WEST + 5}\n{NORTH - 5}\n")
    write(folder / "grid.asc", PIXELS[:1, :70], driver="AAIGrid")
    write(folder / "raw.bsq", PIXELS, driver="ENVI", nodata=7)
    write(folder / "a.jp2", PIXELS, driver="JP2OpenJPEG", blockxsize=128, blockysize=128)
    names = "".join(f"<Category>{name}</Category>" for name in ("", "wood", "marsh", "town"))
    _describe(write(folder / "codes.tif", CODES), f"<CategoryNames>{names}</CategoryNames>")
    with zipfile.ZipFile(folder / "all.zip", "w") as archive:
        for path in [*folder.glob("masked.*"), *folder.glob("nodata.*"), *folder.glob("placed.*")]:
            archive.write(path, path.name)
    places = shapely.to_wkb(shapely.points(WEST + np.arange(POINTS), NORTH))
    labels = [np.array(["wood", "marsh"] * (POINTS // 2), object)]
    for name in ("points.shp", "points.gpkg", "points.geojson"):
        pyogrio.raw.write(folder / name, places, labels, ["label"], geometry_type="Point", crs=UTM)
    (folder / "points.csv").write_text("lon,lat,label\n15,45,wood\n15.1,45,marsh\n")


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    _make_files(folder)
    with serving(folder) as server:
        yield server


@pytest.fixture
def server(running, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("GDAL_HTTP_LOW_SPEED_TIME", "1")
    monkeypatch.setenv("GDAL_HTTP_RETRY_DELAY", "0.01")
    afresh(running)
    return running


def afresh(server, **rules):
    vsi.clear_cache()
    download.cache_clear()
    server.behave(**rules)


def facts(path):
    with open_source([path], {}) as raster:
        pixels = raster.read(0, 0, raster.height, raster.width)
        overview = raster.overview(130).pixels
        return pixels.tobytes(), overview.tobytes(), raster.transform, raster.crs, raster.nodata


def features(path):
    layer = read_layer(path, None, rasterio.CRS.from_string(UTM), Findings())
    return shapely.to_wkt(layer.shapes).tolist(), layer.crs, layer.columns


WITH_SIDECARS = ["masked.tif", "nodata.tif", "placed.png"]
RASTERS = ["cog.tif", "inner-mask.tif", "edited.tif", "grid.asc", "raw.bsq", "a.jp2"]
VECTORS = ["points.shp", "points.gpkg", "points.geojson", "points.csv"]


def test_the_sidecars_of_these_tests_matter(server):
    assert_array_equal(np.isnan(whole(server.folder / "masked.tif")[0][0]), ~VALID)
    assert whole(server.folder / "nodata.tif")[1].nodata == "value 7"
    assert whole(server.folder / "placed.png")[1].transform.c == WEST


@pytest.mark.parametrize("name", WITH_SIDECARS + RASTERS + VECTORS)
@pytest.mark.parametrize(("query", "missing"), [("", 404), ("", 200), (KEY, 403)])
def test_a_url_gives_what_the_file_gives(server, name, query, missing):
    server.behave(query=query, missing=missing)
    read = features if name in VECTORS else facts
    assert read(f"{server.address}/{name}?{query}".rstrip("?")) == read(server.folder / name)


@pytest.mark.parametrize("name", WITH_SIDECARS)
@pytest.mark.parametrize(
    "form",
    [
        "/vsizip/{folder}/all.zip/{name}",
        "zip://{folder}/all.zip!{name}",
        "/vsizip//vsicurl/{address}/all.zip/{name}",
        "zip+{address}/all.zip?{key}!{name}",
        "/vsicurl?max_retry=1&url={encoded}",
    ],
)
def test_archives_and_gdal_s_own_paths_keep_their_sidecars(server, name, form):
    encoded = quote(f"{server.address}/{name}?{KEY}", safe="")
    path = form.format(name=name, key=KEY, encoded=encoded, **vars(server))
    assert facts(path) == facts(server.folder / name)


def test_a_cog_costs_two_requests_for_sidecars_however_often_it_is_opened(server):
    assert whole(f"{server.address}/cog.tif")[1].files == ()
    others = [name for _, name, *_ in server.requests() if name != "cog.tif"]
    assert others == ["cog.tif.aux.xml", "cog.tif.msk"]


@pytest.mark.parametrize("name", WITH_SIDECARS + RASTERS + VECTORS[:2])
@pytest.mark.parametrize("fault", ["drop", "drop in body"])
def test_whichever_request_breaks_off_the_result_is_the_same(server, name, fault):
    read = features if name in VECTORS else facts
    expected = read(server.folder / name)
    read(f"{server.address}/{name}")
    for after in range(len(server.requests())):
        afresh(server, fault=fault, after=after, times=1)
        assert read(f"{server.address}/{name}") == expected, server.requests()


@pytest.mark.parametrize("name", ["cog.tif", "inner-mask.tif", "a.jp2", "raw.bsq", "points.gpkg"])
@pytest.mark.parametrize("fault", ["drop in body", 503, 403])
def test_a_server_that_fails_for_good_in_mid_read_is_an_error(server, name, fault):
    is_downloaded = name in ("raw.bsq", "points.gpkg")  # in one request, after that for its size
    server.behave(fault=fault, ending=name, **{"after" if is_downloaded else "offset": 1})
    with pytest.raises(InputError, match=f"{name} cannot be read"):
        (features if name in VECTORS else facts)(f"{server.address}/{name}")


@pytest.mark.parametrize("ending", [".msk", ".aux.xml"])
@pytest.mark.parametrize("fault", ["drop", 503])
def test_a_sidecar_that_fails_does_not_pass_for_a_missing_one(server, ending, fault):
    server.behave(fault=fault, ending=ending)
    with pytest.raises(InputError, match=f"masked.tif{ending}"):
        whole(f"{server.address}/masked.tif")


@pytest.mark.parametrize(
    ("fault", "offset", "times"),
    [(503, 0, 3), (429, 0, 3), (503, 1, 3), ("stall", 0, 1), ("stall in body", 1, 1)],
)
def test_a_transient_fault_is_retried(server, fault, offset, times):
    server.behave(fault=fault, offset=offset, times=times)
    assert_array_equal(whole(f"{server.address}/cog.tif")[0], PIXELS)
    assert server.faults() == times


@pytest.mark.parametrize(("status", "advice"), [(403, "not expired"), (404, "Check the address")])
def test_a_refusal_is_not_asked_again(server, status, advice):
    server.behave(fault=status)
    with pytest.raises(InputError, match=rf"cog\.tif cannot be read.*{status}.*{advice}"):
        whole(f"{server.address}/cog.tif")
    assert server.faults() == 1


@pytest.mark.parametrize(("read", "name"), [(facts, "cog.tif"), (features, "points.gpkg")])
def test_a_stall_ends_after_the_user_s_own_number_of_retries(server, monkeypatch, read, name):
    # After a download, rasterio has put the earlier value back as an option, which hides this one.
    del_gdal_config("GDAL_HTTP_MAX_RETRY")
    monkeypatch.setenv("GDAL_HTTP_MAX_RETRY", "1")
    server.behave(fault="stall")
    with pytest.raises(InputError, match=f"{name} cannot be read.*server is silent"):
        read(f"{server.address}/{name}")
    assert server.faults() == 2


@pytest.mark.parametrize(("own", "silence"), [({}, "15"), ({"GDAL_HTTP_TIMEOUT": "600"}, None)])
def test_a_user_s_timeout_replaces_the_default(monkeypatch, own, silence):
    monkeypatch.setenv("GDAL_HTTP_LOW_SPEED_TIME", "")  # so that it is put back
    monkeypatch.delenv("GDAL_HTTP_LOW_SPEED_TIME")
    with rasterio.Env(**own):
        set_timeouts()
    assert os.environ.get("GDAL_HTTP_LOW_SPEED_TIME") == silence


def _in_a_vrt(server, folder):
    vrt = folder / "scene.vrt"
    vrt.write_text(
        '<VRTDataset rasterXSize="260" rasterYSize="260"><VRTRasterBand dataType="Byte" band="1">'
        f"<SimpleSource><SourceFilename>/vsicurl/{server.address}/cog.tif</SourceFilename>"
        "</SimpleSource></VRTRasterBand></VRTDataset>"
    )
    return vrt


def test_the_sources_of_a_local_vrt_are_retried(server, tmp_path):
    server.behave(fault="drop in body", times=2, offset=1)
    assert_array_equal(whole(_in_a_vrt(server, tmp_path))[0], PIXELS[:1])
    assert server.faults() == 2


def test_a_vrt_on_the_server_finds_its_source_and_that_one_s_mask(server):
    rasterio.shutil.copy(server.folder / "masked.tif", server.folder / "view.vrt", driver="VRT")
    expected = whole(server.folder / "masked.tif")[0]
    assert_array_equal(whole(f"{server.address}/view.vrt")[0], expected)


def test_a_vrt_s_source_that_once_failed_to_open_is_never_read_as_zeros(server, tmp_path):
    vrt = _in_a_vrt(server, tmp_path)
    with open_source([vrt], {}) as other:
        other.read(0, 0, 1, 1)  # while any source is open, GDAL remembers those that failed
        for _ in range(20):
            afresh(server, fault=403)
            with pytest.raises(InputError, match="403"):
                whole(vrt)
            afresh(server, fault="drop", times=2)
            assert_array_equal(whole(vrt)[0], PIXELS[:1])


def test_a_file_that_is_decoded_once_is_retried(server, monkeypatch):
    monkeypatch.setattr(gdal, "_KEPT_WHOLE_BYTES", 1000)
    expected = facts(server.folder / "placed.png")
    server.behave(fault="drop in body", times=2, offset=1)
    assert facts(f"{server.address}/placed.png") == expected
    assert server.faults() == 2


def test_label_rasters_and_maps_keep_their_names_and_are_retried(server):
    address = f"{server.address}/codes.tif?{KEY}"
    server.behave(fault="drop in body", times=1, offset=1)
    with (
        open_source([server.folder / "cog.tif"], {}) as raster,
        open_labels(address, None, raster) as labels,
    ):
        assert_array_equal(labels.tiles[0].read(Window(0, 0, 260, 260)), CODES[0])
    assert labels.tiles[0].names[2] == "marsh" and server.faults() == 1
    afresh(server, fault="drop in body", times=1, offset=1)
    with open_class_map(address) as found:
        assert found.names == ["wood", "marsh", "town"]
        assert_array_equal(found.cells, np.bincount(CODES.ravel())[1:])
    assert server.faults() == 1


@pytest.mark.parametrize(("read", "name"), [(facts, "cog.tif"), (features, "points.shp")])
@pytest.mark.parametrize("rules", [{"fault": 503}, {"fault": "drop in body", "after": 4}])
def test_no_key_shows_in_a_traceback_or_a_log(server, caplog, read, name, rules):
    server.behave(**rules)
    address = f"{server.address}/{name}?{KEY}".replace("//", "//ann:SECRET@")
    with caplog.at_level(logging.DEBUG), pytest.raises(InputError) as raised:
        read(address)
    shown = "".join(traceback.format_exception(raised.value)) + caplog.text
    assert f"{server.address}/{name}" in shown and "SECRET" not in shown


READ_IN_A_THREAD = """
import sys
from rarescene.io.source import open_source
from rarescene.threads import ahead
with open_source([sys.argv[1]], {}) as raster:
    with ahead(lambda row: raster.read(row, 0, 130, 260), [0, 130]) as read:
        list(read)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
@pytest.mark.parametrize(
    ("case", "rules"),
    [
        ("areas", {"fault": "stall"}),
        ("areas", {"fault": "stall", "ending": ".aux.xml"}),
        ("areas", {"fault": "stall in body", "offset": 1}),
        ("reference", {"fault": "stall in body"}),
        ("thread", {"fault": "stall in body", "offset": 1}),
    ],
    ids=json.dumps,
)
def test_ctrl_c_ends_a_stalled_read(server, monkeypatch, tmp_path, case, rules):
    monkeypatch.setenv("GDAL_HTTP_LOW_SPEED_TIME", "600")
    server.behave(**rules)
    areas = ["-m", "rarescene", "areas", "-o", tmp_path / "areas"]
    points = f"{server.address}/points.gpkg"
    arguments = {
        "areas": [*areas, f"{server.address}/codes.tif"],
        "reference": [*areas, server.folder / "codes.tif", "--reference", points],
        "thread": ["-c", READ_IN_A_THREAD, f"{server.address}/cog.tif"],
    }[case]
    with subprocess.Popen([sys.executable, *arguments], stderr=subprocess.PIPE) as process:
        try:
            while not server.faults() and process.poll() is None:
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            said = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == (-signal.SIGINT if case == "thread" else 130), said
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("form", ["/vsizip/{folder}/all.zip/{name}", "{address}/{name}?{key}"])
def test_an_address_without_labels_is_named_as_typed_but_for_its_key(server, form):
    path = form.format(name="cog.tif", key=KEY, **vars(server))
    with pytest.raises(InputError, match="comes without labels") as raised:
        inspect(path)
    assert str(raised.value).startswith(path.partition("?")[0])
    assert KEY not in str(raised.value)
