"""A model of one year maps others."""

import json

import numpy as np
import pytest
import rasterio
from affine import Affine

import rarescene
from rarescene.errors import InputError
from tests.years import NAMES, TRANSFORM, fields, points, write_points, write_year

GROUND = fields(0)
LATE = 40  # days, which take each crop most of the way to the next


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("years")
    labels = write_points(folder / "points.csv", points(GROUND))
    rarescene.train(write_year(folder / "2020", 2020, GROUND), labels=labels, output=folder / "m")
    return folder


def mapped(folder, tmp_path, imagery, **options):
    """The class name of each pixel, and the notices."""
    path = tmp_path / "map.tif"
    summary = rarescene.predict(folder / "m", *imagery, output=path, overwrite=True, **options)
    with rasterio.open(path) as file:
        names = json.loads(file.tags()["classes"])
        return np.vectorize(lambda code: names[str(code)])(file.read(1)), " ".join(summary.notices)


def test_a_late_year_is_adapted_and_keeps_its_changes(folder, tmp_path):
    ground = GROUND.copy()
    ground[:4] = (ground[:4] + 1) % 3
    late = [write_year(tmp_path / "2021", 2021, ground, LATE)]
    adapted, notices = mapped(folder, tmp_path, late)
    plain, _ = mapped(folder, tmp_path, late, no_adapt=True)
    assert "2021 is adapted" in notices
    assert np.mean(adapted == NAMES[ground]) > 0.9 > np.mean(plain == NAMES[ground])
    assert np.mean((adapted == NAMES[ground])[:4]) > 0.85


@pytest.mark.parametrize("east", [0, 1000], ids=["same place", "another region"])
def test_other_ground_is_mapped_as_without_adaptation(folder, tmp_path, east):
    ground, transform = fields(5, (0.05, 0.05, 0.9)), TRANSFORM @ Affine.translation(east, 0)
    other = [write_year(tmp_path / "2021", 2021, ground, 5, transform)]
    found, notices = mapped(folder, tmp_path, other)
    assert "is not adapted" in notices
    np.testing.assert_array_equal(found, mapped(folder, tmp_path, other, no_adapt=True)[0])


def test_the_year_is_said_and_can_be_chosen(folder, tmp_path):
    both = [folder / "2020", write_year(tmp_path / "2022", 2022, (GROUND + 1) % 3)]
    latest, notices = mapped(folder, tmp_path, both)
    assert "The map is of 2022" in notices
    assert np.mean(latest == NAMES[(GROUND + 1) % 3]) > 0.9
    chosen, notices = mapped(folder, tmp_path, both, year=2020)
    assert "The map is of 2020" in notices and "adapted" not in notices
    assert np.mean(chosen == NAMES[GROUND]) > 0.9
    with pytest.raises(InputError, match="only in 2020 and 2022"):
        mapped(folder, tmp_path, both, year=2021)


def test_the_training_places_do_not_measure_another_year(folder, tmp_path):
    later = write_year(tmp_path / "2021", 2021, GROUND)
    with pytest.raises(InputError, match="from year to year"):
        rarescene.evaluate(folder / "m", later, labels=folder / "points.csv")


def test_the_reference_is_a_whole_lattice_and_so_shows_no_label(folder):
    pixels = rarescene.load(folder / "m").reference_year.pixels
    np.testing.assert_array_equal(pixels, np.argwhere(np.ones_like(GROUND)))


def test_explain_and_evaluate_see_the_adapted_year(folder, tmp_path):
    late = write_year(tmp_path / "2021", 2021, GROUND, LATE)
    found = rarescene.explain(folder / "m", late, at=TRANSFORM @ (2.5, 2.5))
    assert "2021 is adapted" in " ".join(found.notices)
    labels = write_points(tmp_path / "points.csv", points(GROUND))
    model = rarescene.load(folder / "m").model_copy(update={"record": None})
    adapted, plain = (
        rarescene.evaluate(model, late, labels=labels, no_adapt=off) for off in (False, True)
    )
    assert adapted.overall_accuracy > 0.9 > plain.overall_accuracy
