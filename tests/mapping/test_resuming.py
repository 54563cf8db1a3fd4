"""An interrupted map goes on from where it was, and never from another job's work."""

import errno
import logging
import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import rasterio.shutil
import shapely

from rarescene.errors import InputError, OutputError
from rarescene.io.output_files.geotiff import CogWriter
from rarescene.mapping import resume, window_size
from rarescene.mapping.summary import ClassCounts
from rarescene.mapping.windows import WindowPredictor
from tests.files import contents
from tests.mapping.networks import noise
from tests.mapping.planted import make_model, predict, write_raster
from tests.mapping.test_geometry import write_area

WINDOWS = 9
KILLED = """
import os, signal, sys
from pathlib import Path
from rarescene.mapping import window_size
from rarescene.mapping import resume
from rarescene.mapping.summary import ClassCounts
from tests.mapping.planted import make_model, predict

window_size._BLOCK_VALUES, resume._QUIET_SECONDS = 3 * 16**2, 0
add = ClassCounts.add
ClassCounts.add = lambda counts, found: (
    os.kill(os.getpid(), signal.SIGKILL) if counts.total == 16 else add(counts, found)
)
predict(make_model(), sys.argv[1], Path(sys.argv[2]), stride=8)
"""


@pytest.fixture(autouse=True)
def classified(monkeypatch, caplog):
    """Small windows, each kept at once. Lists those that are classified."""
    monkeypatch.setattr(window_size, "_BLOCK_VALUES", 3 * 16**2)
    monkeypatch.setattr(resume, "_QUIET_SECONDS", 0)
    monkeypatch.setattr("rarescene.writers.maps.write_picture", blank_picture)
    caplog.set_level(logging.INFO, "rarescene")
    windows, classify = [], WindowPredictor.classify
    monkeypatch.setattr(
        WindowPredictor,
        "classify",
        lambda *given: windows.append(given[1].window) or classify(*given),
    )
    return windows


def blank_picture(path, *_):
    path.touch()
    return []


@pytest.fixture
def job(tmp_path):
    source = write_raster(tmp_path / "in.tif", noise(48, 48))
    return {"model": make_model(), "inputs": source, "stride": 8, "output": tmp_path / "a/map.tif"}


def interrupt(job, cells=16):
    add = ClassCounts.add

    def add_or_stop(counts, predictions):
        if counts.total >= cells:
            raise KeyboardInterrupt
        add(counts, predictions)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ClassCounts, "add", add_or_stop)
        predict(**job)


def finish(job, classified):
    """Checks the result against a run from scratch. Returns how many windows were classified."""
    classified.clear()
    summary, output = predict(**job), job["output"]
    count, fresh = len(classified), output.parent.with_name("fresh") / output.name
    assert summary.counts == predict(**job | {"output": fresh}).counts
    assert contents(output.parent) == contents(fresh.parent)
    return count


def test_a_map_resumes_as_often_as_it_is_interrupted(job, classified, caplog):
    interrupt(job, 8)
    interrupt(job, 24)
    assert [path.name for path in job["output"].parent.iterdir()] == [".map.tif.resume"]
    assert finish(job, classified) == WINDOWS - 6
    assert "Resuming an interrupted map: 24 cells" in caplog.text


@pytest.mark.skipif(sys.platform == "win32", reason="no SIGKILL")
def test_a_killed_map_resumes(job, classified):
    command = [sys.executable, "-c", KILLED, job["inputs"], job["output"]]
    assert subprocess.run(command, cwd=Path(__file__).parents[2]).returncode == -signal.SIGKILL
    assert finish(job, classified) == WINDOWS - 4


def test_a_map_that_fails_while_it_is_compressed_is_not_classified_again(job, classified):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(CogWriter, "finish", lambda *_: 1 / 0)
        predict(**job)
    assert finish(job, classified) == 0


@pytest.mark.parametrize(
    ("damage", "kept"),
    [
        (lambda stored: stored[:-5], 3),
        (lambda stored: stored[:-5] + b"other", 3),
        (lambda stored: stored + b"\xff" * 99, 4),
        (lambda stored: stored * 2, 4),
        (lambda stored: b"", 0),
    ],
    ids=["torn", "altered", "rubbish", "repeated", "empty"],
)
def test_only_sound_records_are_taken(job, classified, damage, kept):
    interrupt(job)
    path = job["output"].with_name(".map.tif.resume")
    path.write_bytes(damage(path.read_bytes()))
    interrupt(job, 4 * kept)
    assert finish(job, classified) == WINDOWS - kept


def test_a_torn_first_record_is_not_taken_for_another_job(job, classified, caplog):
    interrupt(job)
    path = job["output"].with_name(".map.tif.resume")
    path.write_bytes(path.read_bytes()[:60])
    assert finish(job, classified) == WINDOWS
    assert "interrupted map" not in caplog.text


@pytest.mark.parametrize(
    "change", [{"model": make_model(window=4)}, {"nodata": 7}, {"bands": [3, 2, 1]}, {"stride": 7}]
)
def test_another_model_or_option_starts_anew(job, classified, caplog, change):
    interrupt(job)
    assert finish(job | change, classified) >= WINDOWS
    assert "starts anew" in caplog.text and "Resuming" not in caplog.text


@pytest.mark.parametrize("through_vrt", [False, True])
def test_a_changed_file_starts_anew_even_with_its_old_date(job, classified, through_vrt):
    source = job["inputs"]
    if through_vrt:
        job["inputs"] = source.with_suffix(".vrt")
        rasterio.shutil.copy(source, job["inputs"], driver="VRT")
    interrupt(job)
    before = source.stat()
    write_raster(source, noise(48, 48, seed=1))
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert finish(job, classified) == WINDOWS


def test_the_same_band_number_of_another_file_starts_anew(job, classified, tmp_path):
    files = [tmp_path / "first.tif", tmp_path / "second.tif"]
    job["inputs"] = [write_raster(path, noise(48, 48, seed)[:2]) for seed, path in enumerate(files)]
    interrupt(job | {"bands": [1, 3, 2]})
    assert finish(job | {"bands": [1, 3, 4]}, classified) == WINDOWS


def test_pixels_without_a_file_are_compared_themselves(job, classified):
    pixels = noise(48, 48)
    with rasterio.MemoryFile(filename="in.tif") as remote:
        job["inputs"] = remote.name
        rasterio.shutil.copy(write_raster(job["output"].parents[1] / "x.tif", pixels), remote.name)
        interrupt(job)
        with rasterio.open(remote.name, "r+") as file:
            file.write(pixels[:, :1, :1] // 2 + 1, window=((0, 1), (40, 41)))  # in the third window
        assert finish(job, classified) == WINDOWS - 2


def test_an_edited_area_is_noticed(job, classified, tmp_path):
    whole = shapely.box(0, 0, 48, 48)
    job["aoi"] = write_area(tmp_path / "area.geojson", whole)
    interrupt(job)
    write_area(job["aoi"], whole - shapely.box(15, -1, 25, 9))
    assert finish(job, classified) == WINDOWS - 1


def test_the_checkpoint_leaves_the_disk_to_the_outputs(job, classified, monkeypatch, caplog):
    monkeypatch.setattr(resume.shutil, "disk_usage", lambda _: SimpleNamespace(free=4))
    interrupt(job)
    assert "short of room" in caplog.text
    assert finish(job, classified) == WINDOWS - 1


def test_a_run_stopped_before_its_first_record_is_not_called_another_job(job, classified, caplog):
    job["output"].parent.mkdir()
    job["output"].with_name(".map.tif.resume").touch()
    assert finish(job, classified) == WINDOWS
    assert "interrupted" not in caplog.text


def test_a_full_disk_keeps_the_windows_that_were_done(job, classified, caplog):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    interrupt(job)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(OutputError, match="No space"):
        patch.setattr(resume.MapCheckpoint, "_write", full)
        patch.setattr(CogWriter, "finish", full)
        predict(**job)
    assert "can only be resumed from here" in caplog.text
    assert finish(job, classified) == WINDOWS - 4


def test_a_slip_in_the_options_keeps_them_too(job, classified, tmp_path):
    interrupt(job)
    clouds = write_raster(tmp_path / "clouds.tif", noise(48, 48)[:1] * 0 + 1)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(InputError, match="valid"):
        patch.setattr(resume, "_QUIET_SECONDS", float("inf"))
        predict(**job, mask=clouds)
    assert finish(job, classified) == WINDOWS - 4
