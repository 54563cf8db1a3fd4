"""The description of a backbone that is stored beside its ONNX graph."""

from typing import Literal

from pydantic import Field, NonNegativeInt

from rarescene.errors import RecipeError
from rarescene.model.part import Part

_CONVNEXT, _CONVNEXT_BLOCKS = "convnext_tiny", (3, 3, 9, 3)  # the blocks of each stage


class Architecture(Part):
    """Which timm network a graph holds, so that PyTorch can run its weights on a GPU."""

    backbone: str
    drop_stages: NonNegativeInt  # how many of the last stages are cut off
    # stages: the mean and deviation of every stage, joined. last: the mean of the last one.
    pool: Literal["stages", "last"]
    stage_width: int | None = Field(default=None, ge=1, le=4096)  # a 1 × 1 convolution comes first
    drop_blocks: NonNegativeInt = 0  # how many blocks are cut off the end of the last stage kept

    def stages_kept(self, stage_count: int) -> int:
        """How many of the backbone's stages are left after `drop_stages`."""
        if self.drop_stages >= stage_count:
            raise RecipeError(
                f"encode.drop_stages is {self.drop_stages}, but {self.backbone} has "
                f"{stage_count} stages."
            )
        return stage_count - self.drop_stages

    def dropped_blocks(self) -> list[str]:
        """timm's names for the modules that `drop_blocks` cuts off, in their order."""
        if not self.drop_blocks:
            return []
        if self.backbone.partition(".")[0] != _CONVNEXT:
            raise RecipeError(
                f"encode.drop_blocks is for {_CONVNEXT}, and not for {self.backbone}. "
                "Use encode.drop_stages."
            )
        stage = self.stages_kept(len(_CONVNEXT_BLOCKS)) - 1
        count = _CONVNEXT_BLOCKS[stage]
        if self.drop_blocks >= count:
            raise RecipeError(
                f"encode.drop_blocks is {self.drop_blocks}, but stage {stage + 1} of "
                f"{self.backbone} has {count} blocks."
            )
        return [f"stages.{stage}.blocks.{at}" for at in range(count - self.drop_blocks, count)]
