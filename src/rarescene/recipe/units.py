"""Which recipes are made for scenes. On fine imagery, labels describe scenes for those recipes."""

from collections.abc import Iterable, Iterator

from rarescene.augmentation import AUGMENTERS
from rarescene.augmentation.views import VIEWERS, Turns
from rarescene.encode import ENCODERS, EncodeMethod
from rarescene.encode.auto import DefaultEncoder
from rarescene.encode.spectral import SpectralStatistics
from rarescene.generate import GENERATORS
from rarescene.imagery import PIXEL_CHIP
from rarescene.recipe.cascades import DefaultCascade, NoCascade
from rarescene.recipe.schema import Recipe
from rarescene.search import SEARCHES

_PIXEL_ENCODERS = ("dense", "neighbourhood", "temporal")


def need_for_scenes(recipes: Iterable[Recipe]) -> str:
    """A clause of a notice that names the first method that is made for scenes, or "" if the
    recipes have none."""
    names = (name for recipe in recipes for name in _scene_methods(recipe))
    return f"{name} is made for scenes" if (name := next(names, "")) else ""


def _scene_methods(recipe: Recipe) -> Iterator[str]:
    """The methods that make, alter or encode a chip as a picture."""
    for family in (SEARCHES, GENERATORS, AUGMENTERS, VIEWERS):
        if recipe.does(family.stage) and not isinstance(getattr(recipe, family.stage), Turns):
            yield f"`{family.stage}: {family.name_of(getattr(recipe, family.stage))}`"
    yield from filter(None, map(_scene_encoder, recipe.encode))
    if recipe.cascade not in (NoCascade(), DefaultCascade()):
        yield "a cascade"


def _scene_encoder(method: EncodeMethod) -> str | None:
    """The words for an encoder that needs a scene, or None if the chip of a pixel will do."""
    if isinstance(method, DefaultEncoder):
        return None if method.suits_pixels() else "a backbone of your choice"
    if isinstance(method, SpectralStatistics):
        widest = max(method.windows, default=0)
        return f"a window of {widest} pixels" if widest > PIXEL_CHIP else None
    name = ENCODERS.name_of(method)
    return None if name in _PIXEL_ENCODERS else f"`encode: {name}`"
