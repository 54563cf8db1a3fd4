from dataclasses import replace

import numpy as np
import pytest

from rarescene.explanation.evidence import band_groups, heat_maps, log_odds
from rarescene.explanation.explainer import Explainer
from rarescene.explanation.model_input import ModelInput
from rarescene.imagery import Band
from rarescene.model.decision import Calibration, Thresholds
from tests.explanation.planted import PATCH, ground, model_of, patched_samples
from tests.fits import SPECTRAL
from tests.mapping.planted import make_model
from tests.synthetic import make_imagery, samples_of

NETWORK = {"method": "backbone", "backbone": "test_resnet", "weights": "untrained"}
RECIPES = {
    "spectral": SPECTRAL,
    "network": {"encode": NETWORK, "classify": "logistic"},
    "two encoders and members": {
        "encode": ["spectral", NETWORK],
        "classify": ["logistic", {"method": "extra-trees", "trees": 20}],
        "fuse": "average",
    },
    "votes": {"encode": "spectral", "classify": ["logistic", "lda"], "fuse": "vote"},
}


@pytest.fixture(scope="module", params=RECIPES)
def model(request):
    return model_of(patched_samples(), RECIPES[request.param])


def evidence_of(model, chip, classes=(), cells=None):
    return Explainer(model, classes, cells).explain("chip", ModelInput(np.float32(chip))).evidence


def is_on_patch(peak, corner):
    return all(start <= at <= start + PATCH for at, start in zip(peak, corner, strict=True))


@pytest.mark.parametrize("corner", [(0, 0), (3, 21), (13, 13), (26, 9), (19, 26)])
def test_the_heat_map_peaks_on_a_patch_that_decides_the_class(model, corner):
    (evidence,) = evidence_of(model, ground(np.random.default_rng(1), corner))
    assert evidence.label == "class1"
    assert is_on_patch(evidence.peak, corner)


def test_the_patch_speaks_against_the_other_class(model):
    chip = ground(np.random.default_rng(1), (3, 21))
    against, favouring = evidence_of(model, chip, ["CLASS0 ", "class1"])
    np.testing.assert_allclose(against.heat, -np.array(favouring.heat), atol=2e-3)


def red_patch_on_grey(size=32):
    chip = np.full((3, size, size), 100.0)
    chip[0, 4:8, 20:24] = 228
    return chip


def test_a_probability_that_rounds_to_one_still_has_a_heat_map():
    model = make_model(32)
    sharp = Calibration(sharpness=2000, offset=np.zeros(3))
    model = model.model_copy(
        update={"combiner": model.combiner.model_copy(update={"calibration": sharp})}
    )
    (evidence,) = evidence_of(model, red_patch_on_grey())
    assert evidence.probability == 1
    assert evidence.peak == (6, 22)
    # The patch lifts the mean of red by 128 × 16 / 1024, and a logit is that mean over 50.
    assert evidence.strongest == pytest.approx(2000 * 2 / 50, rel=1e-3)


def test_the_fill_of_an_occluded_part_is_no_evidence_itself():
    plain = np.full((3, 32, 32), 100, np.float32) + np.float32([30, 0, 0])[:, None, None]
    assert np.abs(heat_maps(make_model(32), ModelInput(plain), [0, 1, 2], 8)).max() < 1e-4


def test_missing_pixels_have_no_evidence():
    chip = red_patch_on_grey()
    chip[:, 16:] = np.nan
    (evidence,) = evidence_of(make_model(32), chip)
    assert evidence.peak == (6, 22)
    assert not np.any(evidence.heat[4:])


@pytest.mark.parametrize("size", [1, 5])
def test_a_one_pixel_model_has_all_its_evidence_at_the_centre(size):
    chip = np.tile(np.float32([200, 60, 60])[:, None, None], (1, size, size))
    (evidence,) = evidence_of(make_model(size, window=1), chip)
    expected = np.zeros((size, size))
    expected[size // 2, size // 2] = (200 - 60) / 50  # against the training median, a grey
    np.testing.assert_allclose(evidence.heat, expected, atol=1e-3)


def test_each_label_that_is_present_gets_its_own_heat_map():
    model = make_model(32).model_copy(update={"rule": Thresholds(thresholds=np.full(3, 0.334))})
    chip = red_patch_on_grey()
    chip[1, 24:28, 8:12] = 220
    found = evidence_of(model, chip)
    assert [(each.label, each.peak) for each in found] == [("urban", (6, 22)), ("forest", (26, 10))]


def test_log_odds_of_one_label_and_of_several():
    probabilities = np.array([[0.8, 0.1, 0.1], [1, 1e-40, 0]])
    np.testing.assert_allclose(log_odds(probabilities, [0], False)[:, 0], np.log([4, 1e40]))
    several = log_odds(np.array([[0.8, 0.9, 1, 0]]), range(4), True)[0]
    np.testing.assert_allclose(several[:2], np.log([4, 9]))
    assert np.isfinite(several).all()


def test_the_band_that_decides_the_class_matters_most():
    rng, labels = np.random.default_rng(0), np.arange(90) % 3
    chips = rng.normal(rng.uniform(60, 190, (90, 5, 1, 1)), 5, (90, 5, 5, 5))
    chips[:, 3] = rng.normal(np.array([60, 128, 190])[labels, None, None], 5, (90, 5, 5))
    model = model_of(samples_of(chips, labels, 3), {**SPECTRAL, "classify": "extra-trees"})
    for label in range(3):  # also the class whose values are the median
        (evidence,) = evidence_of(model, chips[label])
        best = max(evidence.bands, key=lambda band: band.evidence)
        assert (evidence.label, best.name, best.bands) == (f"class{label}", "band 4", [4])


def test_bands_are_grouped_if_many_and_not_weighed_in_photos():
    groups = band_groups(make_imagery(200))
    assert len(groups) == 16
    assert np.concatenate(groups).tolist() == list(range(200))
    assert band_groups(make_imagery(3)) == band_groups(make_imagery(1)) == []
    bands = tuple(Band(name=name) for name in ("nir", "red", "green"))
    infrared = make_imagery(3).model_copy(update={"bands": bands})
    assert len(band_groups(infrared)) == 3


def test_a_trained_model_of_several_labels_finds_the_patch():
    samples = patched_samples()
    targets = np.column_stack([np.arange(len(samples)) % 3 > 0, samples.targets[:, 1]])
    classes = samples.classes.model_copy(update={"several": True})
    model = model_of(replace(samples, targets=targets, classes=classes))
    assert model.several_labels
    (evidence,) = evidence_of(model, ground(np.random.default_rng(1), (3, 21)), ["class1"])
    assert is_on_patch(evidence.peak, (3, 21))
