"""The stage `cascade`: whether a small network classifies the easy chips before the full model."""

from typing import Annotated, Literal

from pydantic import Field

from rarescene.classify.auto import BORROW
from rarescene.classify.logistic import Logistic
from rarescene.encode import EncodeMethod
from rarescene.encode.auto import SMALL_BACKBONE, small_input
from rarescene.encode.backbone import Backbone
from rarescene.errors import RecipeError
from rarescene.imagery import SMALLEST_SCENE
from rarescene.method import Family, Method
from rarescene.samples import Samples
from rarescene.training.losses import LogitAdjusted

SMALL_HEAD = Logistic(loss=LogitAdjusted(), penalty=100, borrow=BORROW)


class NoCascade(Method):
    """Every chip goes through the whole model."""

    def resolve(self, samples: Samples, default_methods: bool) -> "NoCascade | SmallFirst":
        return self


class SmallFirst(Method):
    """A small network settles the chips it is sure of, and passes on the rest. For quicker maps."""

    backbone: str = SMALL_BACKBONE
    weights: str | None = None  # as in the stage `encode`
    # The confidence, under equal class priors, from which the small network's class is final.
    sureness: Annotated[float, Field(ge=0.5, le=1)] | Literal["auto"] = "auto"

    def resolve(self, samples: Samples, default_methods: bool) -> "NoCascade | SmallFirst":
        """The cascade method to use on these samples. Refuses chips too small for a backbone."""
        if samples.imagery.season:
            raise RecipeError("A cascade is for scenes, not time series. Use --set cascade=none.")
        if not samples.imagery.fits_backbone:
            raise RecipeError(
                f"A cascade is for scenes of {SMALLEST_SCENE} pixels or more, and these chips "
                f"have {samples.imagery.chip_size}. Use --set cascade=none."
            )
        return self

    def encoder(self, samples: Samples) -> EncodeMethod:
        """The encode method of the small network."""
        size = small_input(samples.imagery)
        small = Backbone(backbone=self.backbone, weights=self.weights, size=size)
        return small.resolve(samples.imagery)[0]


class DefaultCascade(SmallFirst):
    """small-first for scenes under the default methods. Methods of your choice see every chip."""

    def resolve(self, samples: Samples, default_methods: bool) -> "NoCascade | SmallFirst":
        scenes = samples.imagery.fits_backbone and not samples.classes.several
        if self != DefaultCascade() or (default_methods and scenes and not samples.imagery.season):
            return SmallFirst(**self.model_dump()).resolve(samples, default_methods)
        return NoCascade()


CASCADES: Family[NoCascade | SmallFirst] = Family(
    "cascade",
    {
        "auto": f"{__name__}:DefaultCascade",
        "none": f"{__name__}:NoCascade",
        "small-first": f"{__name__}:SmallFirst",
    },
)
