"""What `auto` stands for where labels describe the pixels of a raster."""

import numpy as np
import pytest

from rarescene.errors import RecipeError
from rarescene.recipe.files import load_recipe
from tests.pixel_models import COARSE, FINE, paint, planted_classes, write_landscape
from tests.synthetic import make_samples

TREES = ["logistic", "extra-trees"]
FOR_COARSE = {
    "encode": ["neighbourhood"],
    "views": ["none"],
    "classify": ["logistic"],
    "decide": ["favour-rare"],
}
FOR_FINE = FOR_COARSE | {
    "encode": ["neighbourhood", "dense"],
    "views": ["turns"],
    "decide": ["best-overlap"],
}


def read(folder, metres, bands=3, **options):
    pixels = paint(planted_classes(), bands)
    if "categorical" in options:
        pixels[-1] = 1 + planted_classes()
    return write_landscape(folder, metres, pixels).samples(**options)


@pytest.fixture(scope="module")
def fine(tmp_path_factory):
    return read(tmp_path_factory.mktemp("fine"), FINE)


def methods_of(samples, settings=()):
    resolved = load_recipe("auto", settings).resolve(samples)
    stored = resolved.model_dump(mode="json")
    assert load_recipe(stored).resolve(samples) == resolved
    return {
        stage: [
            each if isinstance(each, str) else each["method"] for each in np.ravel(stored[stage])
        ]
        for stage in FOR_COARSE
    }


@pytest.mark.parametrize(
    ("metres", "bands", "options", "expected"),
    [
        (COARSE, 5, {}, FOR_COARSE),
        (COARSE, 1, {"chip_size": 1}, FOR_COARSE),
        (FINE, 3, {}, FOR_FINE),
        (FINE, 1, {}, FOR_FINE),
        (FINE, 5, {}, FOR_FINE),
        (COARSE, 4, {"categorical": [4]}, FOR_COARSE | {"encode": ["spectral"], "classify": TREES}),
    ],
)
def test_the_methods_follow_the_imagery(metres, bands, options, expected, tmp_path):
    assert methods_of(read(tmp_path, metres, bands, **options)) == expected


def test_bands_that_the_network_cannot_see_get_the_whole_neighbourhood(fine, tmp_path):
    colour, multispectral = (
        load_recipe("auto").resolve(samples).encode[0]
        for samples in (fine, read(tmp_path, FINE, 5))
    )
    assert (colour.ramps, colour.reach) == (0, 1)
    assert (multispectral.ramps, multispectral.reach) == (None, 7)


@pytest.mark.parametrize("setting", ["augment=class-aware", "views=random-crop"])
def test_altered_chips_have_no_raster_around_them_and_get_no_dense_encoder(fine, setting):
    assert methods_of(fine, [setting])["encode"] == ["neighbourhood"]


def test_small_photos_keep_spectral_statistics_and_trees():
    assert methods_of(make_samples(size=15)) == FOR_COARSE | {
        "encode": ["spectral"],
        "classify": TREES,
    }


@pytest.mark.parametrize(
    ("setting", "kept"),
    [
        ("decide.favour_rare=0.3", {"decide": ["favour-rare"]}),
        ("decide=as-trained", {"decide": ["as-trained"]}),
        ("classify=extra-trees", {"classify": ["extra-trees"]}),
        ("encode=neighbourhood", FOR_COARSE),
    ],
)
def test_what_the_user_chose_is_kept(fine, setting, kept):
    assert methods_of(fine, [setting]) == FOR_FINE | kept


def test_shares_and_minimum_recalls_pass_to_the_default_rule(fine):
    settings = {"decide.shares": {"road": 0.02}, "decide.min_recall": {"road": 0.9}}
    decide = load_recipe("auto", settings).resolve(fine).decide
    assert (decide.shares, decide.min_recall) == ({"road": 0.02}, {"road": 0.9})


def test_many_labels_get_fewer_turns(fine):
    few, some, many = (
        load_recipe("auto").resolve(fine.take(np.arange(count) % len(fine))).views
        for count in (300, 1500, 4000)
    )
    assert len(few.fixed()) > len(some.fixed()) > len(many.fixed()) == 0


def test_a_reach_beyond_the_chip_is_refused(fine):
    with pytest.raises(RecipeError, match=r"reach is 8, but chips reach 7.*--chip-size"):
        load_recipe("auto", {"encode": {"method": "neighbourhood", "reach": 8}}).resolve(fine)


def test_naming_the_views_or_the_rule_overrides_those_of_the_dense_encoder(fine):
    named = methods_of(fine, ["views=none", "decide=favour-rare"])
    assert named == FOR_FINE | {"views": ["none"], "decide": ["favour-rare"]}
    with pytest.raises(RecipeError, match=r"views\.average is for a backbone"):
        methods_of(fine, ["views.average=true"])


def test_best_adds_an_enlarged_network_on_coarse_pixels_and_keeps_their_rule(tmp_path):
    resolved = load_recipe("best").resolve(read(tmp_path, COARSE)).model_dump(mode="json")
    near, dense = resolved["encode"]
    assert (near["method"], dense["method"], dense["enlarge"]) == ("neighbourhood", "dense", True)
    assert resolved["decide"]["method"] == "favour-rare"


def test_a_stack_of_unrelated_layers_keeps_the_trees_that_can_ignore_them(tmp_path):
    image = paint(planted_classes(), 3)
    layers = np.random.default_rng(0).integers(1, 255, (6, *image.shape[1:])).astype(image.dtype)
    samples = write_landscape(tmp_path, COARSE, np.concatenate([image, layers])).samples()
    assert methods_of(samples) == FOR_COARSE | {"encode": ["spectral"], "classify": TREES}
