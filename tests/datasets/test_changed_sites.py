"""Test samples on training sites count only where the imagery shows other things altogether."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from rarescene.datasets.load import load_dataset
from rarescene.datasets.training_samples import record_of, without_training_samples
from rarescene.errors import InputError
from tests.labelled_files import point, write_features, write_raster

PLACES = np.argwhere(np.ones((15, 15))) * 10 + 5
CLASSES = np.random.default_rng(0).integers(3, size=(15, 15))
SIGNAL = 100 * CLASSES.repeat(10, axis=0).repeat(10, axis=1)
THEN, OTHER = 200 * gaussian_filter(
    np.random.default_rng(0).normal(size=(2, 2, 150, 150)), (0, 0, 2, 2)
)


def unseen(folder, details, count=None):
    def load(name, details, count=None, **model):
        places = zip(PLACES[:count].tolist(), CLASSES.ravel(), strict=False)
        features = [(point(*place), {"label": "abc"[label]}) for place, label in places]
        options = {"labels": write_features(folder / f"{name}.geojson", features)}
        scene = write_raster(folder / f"{name}.tif", np.float32(1000 + SIGNAL + details))
        return load_dataset([scene], options, 0, **model)

    training = load("then", THEN).samples
    test = load("now", details, count, like=training.imagery, classes=training.classes)
    return without_training_samples(test, [record_of(training)], "now.geojson", "")


def test_other_ground_of_the_same_classes_is_kept(tmp_path):
    kept = unseen(tmp_path, OTHER)
    assert len(kept.samples) == len(PLACES)
    assert any("training sites were kept" in notice for notice in kept.findings.notices)


@pytest.mark.parametrize(
    ("details", "count"),
    [
        (THEN * 1.3 + 20, None),
        (np.roll(THEN, 1, axis=2), None),
        (THEN[:, ::2, ::2].repeat(2, axis=1).repeat(2, axis=2), None),
        (0.5 * THEN + OTHER, None),
        (np.where(np.arange(150) // 10 % 2, THEN, -THEN), None),
        (np.where(np.arange(150) < 50, THEN + 1, OTHER), None),
        (OTHER, 40),
    ],
    ids=["gain", "shift", "resampled", "another date", "inverted", "a third", "few"],
)
def test_ground_that_the_model_may_remember_is_refused(tmp_path, details, count):
    with pytest.raises(InputError, match="lie on or beside"):
        unseen(tmp_path, details, count)
