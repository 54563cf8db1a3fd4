import pytest

import rarescene
from rarescene.downloading import catalogs, retries
from tests.downloading.scenes import write_area
from tests.downloading.stac_server import serving


@pytest.fixture(scope="session")
def stac_server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("stac")) as server:
        yield server


@pytest.fixture(autouse=True)
def server(stac_server, monkeypatch):
    """The mock, which stands in for every catalogue that has a name. Nothing waits for long."""
    monkeypatch.setattr(retries, "WAITS", (0.001,) * len(retries.WAITS))
    monkeypatch.setitem(catalogs.ADDRESSES, "earth-search", stac_server.catalog)
    other_name = stac_server.catalog.replace("127.0.0.1", "localhost")
    monkeypatch.setitem(catalogs.ADDRESSES, "planetary-computer", other_name)
    stac_server.offer([])
    return stac_server


@pytest.fixture
def cube(tmp_path):
    return tmp_path / "cube"


@pytest.fixture
def download(tmp_path, cube):
    """Downloads May 2023 for the usual area to `cube`, unless told otherwise."""
    usual = write_area(tmp_path / "usual.geojson")

    def run(aoi=usual, start="2023-05-01", end="2023-05-31", **options):
        return rarescene.download(aoi, start, end, **{"output": cube} | options)

    return run
