"""From the command line to a map."""

import json

import numpy as np
import pytest
import rasterio
import shapely
from typer.testing import CliRunner

import rarescene
from rarescene.cli.app import app
from rarescene.errors import InputError
from tests.downloading.scenes import NORTH, WEST, read, sentinel, write_area


def season(server, year, provider):
    """Wheat in the west greens early and maize in the east late. A cloud drifts southwards."""

    def scene(month):
        def ground(band, x, y):
            green = np.exp(-((month - np.where(x < WEST + 400, 5, 8)) ** 2) / 2)
            noise = np.random.default_rng(month).normal(0, 0.005, x.shape)
            return noise + (0.2 + 0.3 * green if band == "nir" else 0.12 - 0.08 * green)

        def cloud(x, y):
            return (NORTH - y) // 80 == month - 2

        content = {"ground": ground, "cloud": cloud, "bands": ["red", "nir"]}
        return sentinel(server, f"{year}-{month:02}-{year % 10 + 10}", provider, **content)

    return [scene(month) for month in range(3, 11)]


def test_the_command_says_the_size_first(server, cube, tmp_path, caplog):
    server.offer([sentinel(server, "2023-05-02")])
    area = write_area(tmp_path / "area.geojson")
    command = ["download", "--aoi", area, "--from", "2023-05-01", "--to", "2023-05-02", "-o", cube]
    command = [*map(str, command), "--bands", "B04,nir"]
    assert "1 date from 2023-05-02" in CliRunner().invoke(app, command).stdout
    (size,) = (record for record in caplog.records if "1 date to fetch, up to" in record.message)
    assert size.created < server.requests("/files/")[0].time
    assert json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)["dates"] == [
        "2023-05-02"
    ]


def test_a_model_of_one_season_maps_another_from_another_provider(server, download, tmp_path):
    server.offer(season(server, 2023, "earth-search"))
    cube = download(start="2023-03-01", end="2023-10-31").folder
    places = [(x, y) for x in (245, 335, 465, 555) for y in range(225, 600, 50)]
    points = [shapely.Point(WEST + x, NORTH - y) for x, y in places]
    crops = ["wheat" if x < 400 else "maize" for x, _ in places]
    model = rarescene.train(
        cube, labels=write_area(tmp_path / "crops.geojson", *points, crop=crops)
    )
    assert [(band.common_name, band.sensor) for band in model.imagery.dated_bands] == [
        ("red", "Sentinel-2"),
        ("nir", "Sentinel-2"),
    ]

    server.offer(season(server, 2022, "pc"), signing="token")
    earlier = download(start="2022-03-01", end="2022-10-31", output=tmp_path / "2022")
    rarescene.predict(model, earlier.folder, output=tmp_path / "map.tif")
    with rasterio.open(tmp_path / "map.tif") as file:
        codes = {name: int(code) for code, name in json.loads(file.tags()["classes"]).items()}
    mapped, x, _ = read(tmp_path / "map.tif")
    expected = np.where(x < WEST + 400, codes["wheat"], codes["maize"])
    assert (mapped["class"] == expected).mean() > 0.95


def test_train_refuses_an_unfinished_download(server, download, cube, tmp_path):
    server.offer([sentinel(server, "2023-05-02")], fault=503, where="/files")
    with pytest.raises(InputError, match="HTTP 503"):
        download()
    with pytest.raises(InputError, match="is unfinished"):
        rarescene.train(cube, labels=tmp_path / "usual.geojson")
