"""The default encoders, chosen from the chips' size and bands."""

from typing import Self

from pydantic import Field, model_validator

from rarescene.encode import EncodeMethod
from rarescene.encode.backbone import (
    DEFAULT_BACKBONE,
    LARGEST_INPUT,
    Backbone,
    input_size,
    torch_setting_of,
)
from rarescene.encode.columns import ColumnValues
from rarescene.encode.pretrained import holds_weights
from rarescene.encode.spectral import SpectralStatistics
from rarescene.encode.temporal import TemporalKernels
from rarescene.imagery import Imagery

SMALL_BACKBONE = "mobilenetv2_100.ra_in1k"
_LARGEST_SMALL_INPUT = 128
# DINOv2 does well on a few patches, and adds nothing on large chips. SigLIP needs its own size.
_DINO, _SIGLIP = "vit_base_patch14_dinov2.lvd142m", "vit_base_patch16_siglip_224.webli"
_LARGEST_CHIP_FOR_DINO = 96
_DINO_PATCH, _FEWEST_PATCHES = 14, 6
_DINO_ENLARGEMENT, _CONVNEXT_ENLARGEMENT = 1.5, 2
_MANY_KERNELS = 256


class DefaultEncoder(Backbone):
    """Chooses by the data: neighbourhood and dense for pixels; else backbone, temporal or columns.

    Multispectral scenes get both a backbone and spectral statistics.
    """

    # Without defaults, so that any value is the user's choice and overrides those made here.
    backbone: str | None = None  # type: ignore[assignment]
    turns: int | None = Field(default=None, ge=1, le=8)  # type: ignore[assignment]
    small: bool = False  # use a network that is some ten times quicker
    large: bool = False  # use larger networks, on larger input and turned, which is far slower

    @model_validator(mode="after")
    def _be_one_size(self) -> Self:
        if self.small and self.large:
            raise ValueError("choose either small or large.")
        return self

    def torch_setting(self) -> str | None:
        if self.large and not self.backbone:
            return "`large`, as in the recipe `best`, on scenes"
        default = SMALL_BACKBONE if self.small else DEFAULT_BACKBONE
        return torch_setting_of(self.backbone or default, self.weights, self.bands)

    def backbone_settings(self) -> dict[str, object]:
        """The settings of a backbone that the user chose."""
        return self.model_dump(exclude={"small", "large"}, exclude_defaults=True)

    def reads_rows(self) -> bool:
        return not self.backbone_settings()

    def suits_pixels(self) -> bool:
        """Whether no setting asks for a network of scenes. A file of the small network's weights
        does not, since the dense encoder is made of those."""
        if self.weights and self.backbone_settings().keys() == {"weights"}:
            return holds_weights(SMALL_BACKBONE, self.weights)
        return not self.backbone_settings()

    def resolve(self, imagery: Imagery) -> tuple[EncodeMethod, ...]:
        chosen = self.backbone_settings()
        if imagery.tabular and not chosen:
            return (ColumnValues(),)
        spectral = SpectralStatistics().resolve(imagery)
        if imagery.season and not chosen:
            return (TemporalKernels(kernels=_MANY_KERNELS) if self.large else TemporalKernels(),)
        if not imagery.fits_backbone and not chosen:
            return spectral

        first, *others = self._networks(imagery)
        others = [] if self.backbone else others  # the user's network stands for all
        methods = [Backbone.model_validate(each) for each in (first | chosen, *others)]
        networks = tuple(method.resolve(imagery)[0] for method in methods)
        has_codes = any(band.categories for band in imagery.bands)
        sees_everything = len(imagery.bands) <= 3 and imagery.fits_backbone and not has_codes
        return networks if sees_everything else networks + spectral

    def _networks(self, imagery: Imagery) -> list[dict[str, object]]:
        """The default settings of each backbone. The user's settings override the first one's."""
        if self.small:
            return [{"backbone": SMALL_BACKBONE, "size": small_input(imagery)}]
        if not self.large:
            return [{"backbone": DEFAULT_BACKBONE}]
        side = imagery.chip_size
        first = {"backbone": DEFAULT_BACKBONE, "size": input_size(_CONVNEXT_ENLARGEMENT * side)}
        siglip = {"backbone": _SIGLIP, "size": LARGEST_INPUT}
        if side > _LARGEST_CHIP_FOR_DINO:
            return [each | {"turns": 2} for each in (first, siglip)]
        patches = max(round(_DINO_ENLARGEMENT * side / _DINO_PATCH), _FEWEST_PATCHES)
        dino = {"backbone": _DINO, "size": patches * _DINO_PATCH}
        turned = [each | {"drop_stages": 1, "turns": 4} for each in (first, dino)]
        return [*turned, siglip | {"rare_turns": 8}]  # it is too slow to turn every chip


def small_input(imagery: Imagery) -> int:
    """The input side of the small network."""
    return input_size(imagery.chip_size, _LARGEST_SMALL_INPUT)
