import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from rasterio._env import PROJDataFinder

from tests.pixel_files import noise, write

pytestmark = pytest.mark.skipif(not PROJDataFinder().search_wheel(), reason="needs a wheel")

USE_ALL_THREE = """
import os, sys, rasterio
from concurrent.futures import ThreadPoolExecutor
if sys.argv[3] == "used before":
    rasterio.open(sys.argv[1]).close()
from rarescene.io.source import open_source
from rarescene.io.areas_of_interest import read_area
def work():
    with open_source([sys.argv[1]], {}) as raster:
        area = read_area(sys.argv[2], raster.grid, raster.name, [])
        print(raster.crs.to_epsg(), round(raster.pixel_size), round(area.bounds[0]))
work()
ThreadPoolExecutor().submit(work).result()
print(any(name in os.environ for name in ("PROJ_LIB", "PROJ_DATA")))
"""
AREA = '{"type": "Polygon", "coordinates": [[[15, 45], [15.1, 45], [15.1, 45.1], [15, 45]]]}'


@pytest.mark.parametrize(
    ("variable", "database", "rasterio"),
    [
        ("PROJ_LIB", "older", "unused"),
        ("PROJ_DATA", "older", "used before"),
        ("PROJ_DATA", "absent", "unused"),
        ("PROJ_DATA", "right", "unused"),
    ],
)
def test_a_foreign_database_is_set_aside_and_a_right_one_kept(
    tmp_path, variable, database, rasterio
):
    if database != "absent":
        shutil.copy(Path(PROJDataFinder().search_wheel(), "proj.db"), tmp_path)
    if database == "older":
        with closing(sqlite3.connect(tmp_path / "proj.db")) as tables, tables:
            tables.execute("UPDATE metadata SET value = 1 WHERE key LIKE '%VERSION.MINOR'")
    (area := tmp_path / "area.geojson").write_text(AREA)
    command = [sys.executable, "-c", USE_ALL_THREE, write(tmp_path / "a.tif", noise()), area]
    foreign = {variable: str(tmp_path), "GDAL_DATA": str(tmp_path)}
    done = subprocess.run(
        [*command, rasterio], env=os.environ | foreign, capture_output=True, text=True
    )
    assert done.stdout.splitlines() == ["32633 10 500000"] * 2 + [str(database == "right")]
    assert not done.stderr
