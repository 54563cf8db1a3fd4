"""Maps of pixels are what training saw, however the work is divided."""

from dataclasses import dataclass

import numpy as np
import pytest
import shapely
from rasterio.windows import Window
from sklearn.metrics import jaccard_score

import rarescene
from rarescene.encode.store import FeatureStore
from rarescene.errors import ModelError
from rarescene.mapping.windows import WindowPredictor
from rarescene.model import cell_descriptors, dense_stage, pixel_grid, stage_maps
from rarescene.model.model import Model
from tests.fits import fitted
from tests.labelled_files import write_features
from tests.mapping.planted import read_map
from tests.pixel_models import (
    COARSE,
    FIELD,
    FINE,
    ROAD,
    WATER,
    Landscape,
    mapped,
    paint,
    planted_classes,
    use_small_network,
    write_landscape,
)

SETTINGS = {
    "": {},
    "trees": {"classify": {"method": "extra-trees", "trees": 10}},
    "two heads": {"classify": ["logistic", "lda"], "fuse": "average"},
    "each": {"fuse.members": "each"},
}


@dataclass
class Case:
    land: Landscape
    model: Model
    whole: np.ndarray


@pytest.fixture(scope="module")
def case_of(tmp_path_factory):
    cases = {}

    def case(name):
        if name not in cases:
            ground, _, head = name.partition(" ")
            metres = FINE if ground == "fine" else COARSE
            land = write_landscape(tmp_path_factory.mktemp(ground), metres)
            model = land.train(SETTINGS[head])
            cases[name] = Case(land, model, mapped(model, land.raster))
        return cases[name]

    return case


@pytest.fixture
def case(request, case_of):
    return case_of(request.param)


def on(*names):
    return pytest.mark.parametrize("case", names, indirect=True)


DEFAULTS = on("coarse", "fine")
WITH_TREES = on("coarse", "fine", "coarse trees", "fine trees")


def assert_maps_what_training_saw(model, samples, whole):
    store = FeatureStore()
    expected = model.judge([store.features(encoder, samples) for encoder in model.encoders])
    found = whole[*(samples.origins + (model.imagery.chip_size - 1) // 2).T]
    np.testing.assert_array_equal(found[:, 0], expected.labels)
    np.testing.assert_allclose(found[:, 1], expected.novelty, rtol=1e-3, atol=1e-3)
    np.testing.assert_allclose(found[:, 2:], expected.probabilities, atol=1e-3)


@on("coarse", "fine", "coarse trees", "fine trees", "fine two heads", "fine each")
def test_a_labelled_pixel_is_mapped_as_training_saw_it(case):
    """The labels include two corners and two pixels beside a hole."""
    assert_maps_what_training_saw(case.model, case.land.samples(), case.whole)


@pytest.mark.parametrize("metres", [COARSE, FINE])
@pytest.mark.parametrize(
    "settings",
    [
        {"select": "random-subset"},
        {"decide": {"method": "least-cost", "costs": {"road": 50, "field": {"water": 9}}}},
        {"decide.shares": {"road": 0.001}, "classify.loss": "cross-entropy"},
    ],
    ids=["selection", "costs", "shares"],
)
def test_a_linear_head_maps_without_features_what_it_would_with_them(
    metres, settings, tmp_path, monkeypatch
):
    land = write_landscape(tmp_path, metres, paint(planted_classes(), noise=90))
    model = land.train(settings)
    with monkeypatch.context() as patch:
        patch.setattr(Model, "judge", lambda *_: pytest.fail("the features were made"))
        whole = mapped(model, land.raster)
    assert_maps_what_training_saw(model, land.samples(), whole)


@pytest.mark.parametrize("metres", [COARSE, FINE])
def test_a_class_without_samples_is_never_mapped(metres, tmp_path, monkeypatch):
    use_small_network(monkeypatch)
    land = write_landscape(tmp_path, metres)
    samples = land.samples()
    model = fitted(samples.take(samples.labels != ROAD), {"validation.folds": 3}, "auto").model()
    whole = mapped(model, land.raster)
    assert_maps_what_training_saw(model, samples, whole)
    assert np.nanmax(whole[..., 2 + ROAD]) < 1e-6 and not (whole[..., 0] == ROAD).any()


@WITH_TREES
def test_windows_tiles_and_threads_change_no_bit(case, monkeypatch):
    monkeypatch.setenv("RARESCENE_THREADS", "3")
    monkeypatch.setattr(WindowPredictor, "shape", (149, 53))  # so some windows are one row high
    monkeypatch.setattr(pixel_grid, "_TILE_VALUES", 2**17)
    monkeypatch.setattr(stage_maps, "_TILE", (37, 29))
    monkeypatch.setattr(cell_descriptors, "_TILE", (7, 5))
    monkeypatch.setattr(dense_stage, "_TILE", 16)
    np.testing.assert_array_equal(mapped(case.model, case.land.raster), case.whole)


@WITH_TREES
def test_a_window_of_one_pixel_changes_no_bit(case, monkeypatch):
    monkeypatch.setenv("RARESCENE_THREADS", "1")
    monkeypatch.setattr(WindowPredictor, "shape", (149, 169))
    np.testing.assert_array_equal(mapped(case.model, case.land.raster), case.whole)


@on("fine")
def test_a_cluster_changes_no_bit(case, monkeypatch):
    monkeypatch.setenv("RARESCENE_THREADS", "1")
    found = mapped(case.model, case.land.raster, scheduler="local")
    np.testing.assert_array_equal(found, case.whole)


@on("coarse", "fine", "coarse trees")
def test_the_confidence_alone_is_the_probability_of_the_chosen_class(case):
    found, valid = (
        mapped(case.model, case.land.raster, all_probabilities=False),
        case.land.pixels[0] > 0,
    )
    expected = case.whole[valid]
    expected[:, 2] = expected[np.arange(len(expected)), 2 + expected[:, 0].astype(int)]
    np.testing.assert_array_equal(found[valid].astype("float32"), expected[:, :3].astype("float32"))


@DEFAULTS
@pytest.mark.parametrize("dtype", ["uint8", "float64"])
def test_a_crop_agrees_with_the_whole_away_from_its_edges(case, dtype, tmp_path, monkeypatch):
    """A window in the middle of the whole has no missing pixel, and so keeps the file's type."""
    reach = case.model.reach
    pixels = paint(planted_classes(*[2 * reach + 60] * 2), len(case.land.pixels), noise=30)
    pixels = (pixels + np.random.default_rng(0).random(pixels.shape) / 2).astype(dtype)
    crop = mapped(case.model, case.land.write(tmp_path / "crop.tif", pixels[:, 13:, 7:], 13, 7))
    monkeypatch.setattr(WindowPredictor, "windows", lambda _: [Window(reach, reach, 60, 60)])
    whole = mapped(case.model, case.land.write(tmp_path / "whole.tif", pixels))
    inner = np.s_[reach:-reach, reach:-reach]
    np.testing.assert_array_equal(crop[inner], whole[13:, 7:][inner])


@DEFAULTS
def test_an_area_of_interest_is_a_part_of_the_whole_map(case, tmp_path):
    corners = [case.land.grid @ corner for corner in [(37, 141), (131, 21)]]
    aoi = write_features(tmp_path / "aoi.geojson", [(shapely.box(*corners[0], *corners[1]), {})])
    rarescene.predict(case.model, case.land.raster, output=tmp_path / "whole.tif")
    rarescene.predict(case.model, case.land.raster, output=tmp_path / "part.tif", aoi=aoi)
    for name in ("tif", "confidence.tif", "novelty.tif"):
        whole, part = (read_map(tmp_path / f"{each}.{name}") for each in ("whole", "part"))
        np.testing.assert_array_equal(part.data, whole.data[21:141, 37:131])
        np.testing.assert_array_equal(part.mask, case.land.pixels[0, 21:141, 37:131] == 0)


@on("coarse", "fine", "coarse trees")
@pytest.mark.parametrize("stride", [2, 7, 32, 65])
def test_a_wide_cell_gets_its_centre_or_else_the_nearest_valid_pixel(case, stride):
    found = mapped(case.model, case.land.raster, stride)
    assert found.shape[:2] == (-(-150 // stride), -(-170 // stride))
    for row, column in np.ndindex(found.shape[:2]):
        own = case.whole[row * stride :, column * stride :][:stride, :stride]
        valid = np.argwhere(np.isfinite(own[..., 0]))
        if not len(valid):
            assert np.isnan(found[row, column]).all()
            continue
        nearest = valid[np.square(valid - stride // 2).sum(axis=1).argmin()]
        np.testing.assert_array_equal(found[row, column], own[*nearest], f"cell {row}, {column}")


@DEFAULTS
@pytest.mark.parametrize("stride", [110, 140])
def test_a_very_wide_cell_never_gets_the_class_of_a_missing_pixel(case, stride):
    found = mapped(case.model, case.land.raster, stride)
    assert np.isfinite(found[0, 0]).all()
    for row, column in np.argwhere(np.isfinite(found[..., 0])):
        own = case.whole[row * stride :, column * stride :][:stride, :stride]
        assert (own == found[row, column]).all(axis=2).any()


@pytest.mark.parametrize("metres", [COARSE, FINE])
def test_a_thin_road_and_a_shore_have_no_halo_and_a_hole_stays_empty(metres, tmp_path):
    land = write_landscape(tmp_path, metres, counts=(220, 12, 70))
    model = land.train({"validation.folds": 5, "validation.rounds": None})
    labels, valid = mapped(model, land.raster)[..., 0], land.pixels[0] > 0
    np.testing.assert_array_equal(np.isfinite(labels), valid)
    iou = jaccard_score(land.classes[valid], labels[valid], average=None)
    assert (iou > [0.98, 0.85, 0.98]).all()  # one pixel more at each side of the road gives 0.6


@on("coarse")
def test_wild_pixels_are_unfamiliar_and_harm_no_neighbour(case, tmp_path):
    pixels, wild = case.land.pixels.astype(np.float32), np.s_[10::25, 8::25]
    holed = pixels.copy()
    pixels[1, *wild], holed[:, *wild] = np.where(pixels[1, *wild], 1e20, 0), 0
    found, expected = (
        mapped(case.model, case.land.write(tmp_path / f"{name}.tif", each))
        for name, each in [("wild", pixels), ("holed", holed)]
    )
    assert np.isfinite(found[case.land.pixels[0] > 0]).all() and np.nanmin(found[wild][..., 1]) > 1
    found[wild] = np.nan
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("metres", [COARSE, FINE])
def test_a_rare_class_far_beyond_the_usual_values_is_found(metres, tmp_path):
    """Like ships in radar: a thousandth of the pixels, and fifty times as bright."""
    classes = np.where(planted_classes() == WATER, WATER, FIELD)
    classes[10::25, 8::40] = ROAD
    pixels = paint(classes).astype(np.uint16) * np.where(classes == ROAD, 50, 1).astype(np.uint16)
    land = write_landscape(tmp_path, metres, pixels, classes, counts=(40, 8, 20))
    found = mapped(land.train(), land.raster)[..., 0] == ROAD
    assert found[classes == ROAD].mean() >= 0.9
    assert found[classes != ROAD].mean() < 0.02


@pytest.mark.parametrize("metres", [COARSE, FINE])
@pytest.mark.parametrize("constant", [np.s_[1], np.s_[:]], ids=["band", "raster"])
def test_constant_values_give_finite_probabilities(metres, constant, tmp_path):
    pixels = paint(planted_classes())
    pixels[constant] = 77
    land = write_landscape(tmp_path, metres, pixels)
    whole = mapped(land.train(), land.raster)
    assert np.isfinite(whole).all()
    np.testing.assert_allclose(whole[..., 2:].sum(axis=2), 1, atol=1e-5)
    if pixels.std():
        assert (whole[..., 0] == land.classes).mean() > 0.97


@DEFAULTS
def test_a_stored_model_maps_the_same_and_its_recipe_trains_it_again(case, tmp_path):
    rarescene.save(case.model, tmp_path / "model")
    stored = rarescene.load(tmp_path / "model")
    again = case.land.train(recipe=stored.recipe)
    assert again.recipe == case.model.recipe
    for model in (stored, again):
        np.testing.assert_array_equal(mapped(model, case.land.raster), case.whole)


def changed(part, path, change):
    """A copy of a part, with one of its nested fields changed and not validated."""
    if not path:
        return change(part)
    first, *rest = path
    if isinstance(first, int):
        return (*part[:first], changed(part[first], rest, change), *part[first + 1 :])
    return part.model_copy(update={first: changed(getattr(part, first), rest, change)})


def shortened(array):
    return array[:-1]


# By the path of an encoder's field. A trailing space lets a field come twice.
DAMAGES = {
    "0.centre": shortened,
    "0.scale": lambda scale: scale * np.nan,
    "0.scale ": np.zeros_like,
    "0.directions": lambda _: np.ones((2, 3), np.float32),
    "0.steps": lambda _: (2,),
    "0.steps ": lambda _: (1, 10**9),
    "1.low": shortened,
    "1.span": np.zeros_like,
    "1.whitening": np.ravel,
    "1.bands": lambda _: (0, 1, 3),
    "1.stages": lambda stages: stages[:1],
    "1.stages ": lambda stages: stages[::-1],
    "1.stages.0.halo": lambda halo: halo + 1,
    "1.stages.1.stride": lambda _: 4,
    "1.stages.2.channels": lambda channels: channels + 1,
    "1.stages.2.graph": lambda graph: graph[:-9],
    "1.codebook.biases": shortened,
    "1.codebook.weights": lambda weights: weights[:, :-1].copy(),
}


@on("fine")
@pytest.mark.parametrize("field", DAMAGES)
def test_encoders_whose_parts_do_not_fit_are_refused_despite_right_checksums(case, field, tmp_path):
    path = [int(key) if key.isdecimal() else key for key in field.strip().split(".")]
    rarescene.save(changed(case.model, ["encoders", *path], DAMAGES[field]), tmp_path / "model")
    with pytest.raises(ModelError, match=r"is damaged|is refused"):
        rarescene.load(tmp_path / "model")
