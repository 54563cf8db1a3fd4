import numpy as np
import pytest

from rarescene.covariates import covariate_bands, is_covariate_stack
from rarescene.encode.spectral_channels import choose_channels
from rarescene.imagery import Band, Imagery
from rarescene.io.bands.identity import identify_names
from rarescene.io.scaling import fit_scaling

RNG = np.random.default_rng(0)
BRIGHTNESS = RNG.uniform(500, 3000, 400)


def alike():
    return BRIGHTNESS * RNG.uniform(0.5, 1.5) + RNG.normal(0, 50, 400)


def unrelated(low=0, high=100):
    return RNG.uniform(low, high, 400)


def stack(layers, pixel_size=30, codes=()):
    names, values = zip(*layers, strict=True)
    bands = [
        Band(name=band.name, categories=[(1, None)]) if band.name in codes else band
        for band in identify_names(names)
    ]
    return Imagery(
        bands=bands,
        unit="pixel",
        dtype="float32",
        rgb=(0, 0, 0),
        scaling=fit_scaling(np.array(values), "float32"),
        chip_size=15,
        pixel_size=pixel_size,
    )


TERRAIN = [("elevation", unrelated(200, 900)), ("slope", unrelated(0, 30)), ("twi", unrelated())]
COLOURS = [(name, alike()) for name in ("blue", "green", "red", "nir")]
CLIMATE = [(f"bio{number}", unrelated()) for number in range(1, 10)]


@pytest.mark.parametrize(
    "layers",
    [
        TERRAIN,
        TERRAIN[:2],
        [*TERRAIN, ("ndvi", unrelated(0, 1)), ("thermal", unrelated())],
        CLIMATE,
        [*COLOURS, *TERRAIN, *CLIMATE],
        [(f"A{number:02}", unrelated(-1, 1)) for number in range(64)],
        [(None, unrelated(-1, 1)) for _ in range(64)],
    ],
)
def test_these_are_covariates(layers):
    assert is_covariate_stack(stack(layers))


@pytest.mark.parametrize(
    "layers",
    [
        TERRAIN[:1],
        COLOURS,
        [*COLOURS, *TERRAIN],
        [(None, unrelated()) for _ in range(6)],
        [(f"band_{number}", unrelated()) for number in range(1, 7)],
        [(f"Layer_{number}", alike()) for number in range(1, 5)],
        [(name, alike()) for name in ("azul", "verde", "rojo")],
        [("VV", unrelated(-20, -5)), ("VH", unrelated(-30, -10)), TERRAIN[0]],
        [(f"ortho {number}", unrelated()) for number in (1, 2, 3)] + TERRAIN[:1],
    ],
)
def test_these_are_images(layers):
    assert not is_covariate_stack(stack(layers))


def test_fine_colours_are_an_image_among_any_number_of_covariates():
    assert not is_covariate_stack(stack([*COLOURS, *TERRAIN, *CLIMATE], pixel_size=0.5))


def test_ratios_are_only_of_the_bands_of_an_image():
    imagery = stack([*TERRAIN, *COLOURS, ("geology", np.ones(400))], codes=["geology"])
    assert covariate_bands(imagery) == [0, 1, 2, 7]
    ratios = choose_channels(imagery, [1], 32, 8).ratios
    assert len(ratios) == 6
    assert {band for ratio in ratios for band in (*ratio.first, *ratio.second)} == {3, 4, 5, 6}
    assert not choose_channels(stack(TERRAIN), [1], 32, 8).ratios
