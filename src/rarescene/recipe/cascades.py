"""The stage `cascade`: whether a small network classifies the easy chips before the full model."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from rarescene.classify.auto import BORROW
from rarescene.classify.logistic import Logistic
from rarescene.decide.cascade import TOLERANCE
from rarescene.encode import EncodeMethod
from rarescene.encode.auto import SMALL_BACKBONE, small_input
from rarescene.encode.backbone import Backbone, input_size
from rarescene.errors import RecipeError
from rarescene.imagery import SMALLEST_SCENE
from rarescene.method import Family, Method
from rarescene.samples import Samples
from rarescene.training.losses import LogitAdjusted

SMALL_HEAD = Logistic(loss=LogitAdjusted(), penalty=30, borrow=BORROW)
_SMALL_INPUT = 64  # pixels a side
# Of the nine blocks of ConvNeXt's third stage. They take a quarter of its time on small input, and
# add less to accuracy than the small network's features do.
_BLOCKS_DROPPED = 4
_RARE_TURNS = 2  # on small input, where a few more passes take a fraction of a second
# On small input, the turned chips gain more accuracy than these lower thresholds lose.
_SMALL_INPUT_TOLERANCE = 4.0


class NoCascade(Method):
    """Every chip goes through the whole model."""

    joined: ClassVar[bool] = False

    def resolve(self, samples: Samples, default_methods: bool) -> "NoCascade | SmallFirst":
        return self


class SmallFirst(Method):
    """A small network settles the chips it is sure of, and passes on the rest. For quicker maps."""

    backbone: str = SMALL_BACKBONE
    weights: str | None = None  # as in the stage `encode`
    rare_turns: int | None = Field(default=None, ge=1, le=8)  # likewise
    # The confidence, under equal class priors, from which the small network's class is final.
    sureness: Annotated[float, Field(ge=0.5, le=1)] | Literal["auto"] = "auto"
    # An automatic `sureness` starts at 1 less this many times the full model's balanced error.
    tolerance: float | None = Field(default=None, gt=0, le=8)
    # Whether the full model also reads the small network's features, which every chip has anyway.
    joined: bool | None = None

    @model_validator(mode="after")
    def _have_one_threshold(self) -> Self:
        if self.tolerance and self.sureness != "auto":
            raise ValueError("tolerance is for `sureness: auto`. Give only one of the two.")
        return self

    def resolve(self, samples: Samples, default_methods: bool) -> "NoCascade | SmallFirst":
        """The cascade method to use on these samples, with its automatic settings filled in.
        Refuses chips too small for a backbone."""
        if samples.imagery.season:
            raise RecipeError("A cascade is for scenes, not time series. Use --set cascade=none.")
        if not samples.imagery.fits_backbone:
            raise RecipeError(
                f"A cascade is for scenes of {SMALLEST_SCENE} pixels or more, and these chips "
                f"have {samples.imagery.chip_size}. Use --set cascade=none."
            )
        turns = _RARE_TURNS if default_methods and _has_small_input(samples) else 1
        automatic: dict[str, object] = {"rare_turns": turns, "joined": default_methods}
        if self.sureness == "auto":
            automatic["tolerance"] = _SMALL_INPUT_TOLERANCE if turns > 1 else TOLERANCE
        return self.model_copy(update=automatic | self.model_dump(exclude_none=True))

    def encoder(self, samples: Samples) -> EncodeMethod:
        """The encode method of the small network."""
        settings = self.model_dump(include={"backbone", "weights", "rare_turns"}, exclude_none=True)
        return Backbone(**settings, size=small_input(samples.imagery)).resolve(samples.imagery)[0]

    def adapt(self, method: EncodeMethod, samples: Samples) -> EncodeMethod:
        """One of the default encoders, as it is to run after this cascade's small network."""
        if not isinstance(method, Backbone):
            return method
        dropped = _BLOCKS_DROPPED if self.joined and _has_small_input(samples) else 0
        return method.model_copy(update={"drop_blocks": dropped, "rare_turns": self.rare_turns})


class DefaultCascade(SmallFirst):
    """small-first for scenes under the default methods. Methods of your choice see every chip."""

    def reads_rows(self) -> bool:
        return self == DefaultCascade()  # which is then none

    def resolve(self, samples: Samples, default_methods: bool) -> "NoCascade | SmallFirst":
        scenes = samples.imagery.fits_backbone and not samples.classes.several
        if self != DefaultCascade() or (default_methods and scenes and not samples.imagery.season):
            return SmallFirst(**self.model_dump()).resolve(samples, default_methods)
        return NoCascade()


def _has_small_input(samples: Samples) -> bool:
    return input_size(samples.imagery.chip_size) <= _SMALL_INPUT


CASCADES: Family[NoCascade | SmallFirst] = Family(
    "cascade",
    {
        "auto": f"{__name__}:DefaultCascade",
        "none": f"{__name__}:NoCascade",
        "small-first": f"{__name__}:SmallFirst",
    },
)
