"""A map of tiles in an archive resumes, although each run unpacks them to another folder."""

import shutil

import pytest

import rarescene
from tests.mapping import test_resuming
from tests.mapping.networks import noise
from tests.mapping.planted import make_model, write_raster

classified = test_resuming.classified


@pytest.mark.parametrize("packing", ["zip", "gztar"])
def test_a_map_of_an_archive_resumes(tmp_path, classified, monkeypatch, packing):
    (tmp_path / "scene").mkdir()
    write_raster(tmp_path / "scene/in.tif", noise(48, 48))
    archive = shutil.make_archive(tmp_path / "scene", packing, tmp_path, "scene")
    monkeypatch.setattr(
        test_resuming,
        "predict",
        lambda model, inputs, **rest: rarescene.predict(model, inputs, **rest),
    )
    job = {"model": make_model(), "stride": 8, "output": tmp_path / "a/map.tif"}
    job["inputs"] = f"{archive}/scene"
    test_resuming.interrupt(job)
    resumed = test_resuming.finish(job, classified)
    assert 0 < resumed < len(classified) - resumed
