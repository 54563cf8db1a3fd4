"""A frozen timm backbone as an encoder."""

from functools import partial
from typing import Literal

from pydantic import Field, NonNegativeInt

from rarescene.encode import EncodeMethod, Encoding
from rarescene.encode.dropped_blocks import without_dropped_blocks
from rarescene.encode.graphs import TORCH_EXPORTER, cached_graph
from rarescene.encode.pretrained import STAGE_COUNTS, can_fill, graph_file, pooled_graph
from rarescene.encode.weight_files import sha256_of
from rarescene.encode.weights_input import ChosenInput, WeightsInput
from rarescene.errors import RecipeError, reason_of
from rarescene.imagery import SMALLEST_SCENE, Imagery
from rarescene.limits import MAX_CHIP_SIZE
from rarescene.method import Context
from rarescene.model.architecture import Architecture
from rarescene.model.network import Network, Origin
from rarescene.model.views import TURNS
from rarescene.progress import log, log_notices
from rarescene.samples import Samples

DEFAULT_BACKBONE = "convnext_tiny.fb_in22k"
# Up to this side, the last stage is left with a map of 3 × 3 or less. Dropping it is both quicker
# and more accurate.
_SMALL_INPUT = 96
_SMALLEST_INPUT, LARGEST_INPUT = 64, 224


class Backbone(EncodeMethod, WeightsInput):
    """A frozen pretrained network, pooled over its stages, on the red, green and blue bands."""

    backbone: str = DEFAULT_BACKBONE  # a timm name
    size: int | None = Field(default=None, ge=SMALLEST_SCENE, le=MAX_CHIP_SIZE)  # input side
    drop_stages: NonNegativeInt | None = None  # how many of the last stages to cut off
    drop_blocks: NonNegativeInt = 0  # how many blocks to cut off the last stage that is left
    pool: Literal["stages", "last"] = "stages"
    # Average the features of this many of a chip's eight turns and flips. Each costs one pass.
    turns: int = Field(default=1, ge=1, le=8)
    # The same, for the training chips of classes that have few. Maps take no longer.
    rare_turns: int = Field(default=1, ge=1, le=8)

    def resolve(self, imagery: Imagery) -> tuple[EncodeMethod, ...]:
        size = self.size or input_size(imagery.chip_size)
        drop = int(size <= _SMALL_INPUT) if self.drop_stages is None else self.drop_stages
        resolved = self.model_copy(update={"size": size, "drop_stages": drop})
        resolved._architecture().dropped_blocks()  # refuses blocks that the network lacks
        self.chosen_input(imagery, imagery.rgb)  # and bands that the imagery lacks
        return (resolved,)

    def torch_setting(self) -> str | None:
        return torch_setting_of(self.backbone, self.weights, self.bands)

    def fit(self, samples: Samples, validation: Samples | None, context: Context) -> Encoding:
        assert self.size is not None, "call `resolve` first"
        architecture = self._architecture()
        chosen = self.chosen_input(samples.imagery, samples.imagery.rgb)
        graph, origin = self._graph(architecture, chosen, self.size, context.seed)
        log_notices(self.input_notices(samples.imagery, chosen))
        network = Network(
            graph=graph,
            bands=chosen.bands,
            scale=chosen.scale,
            size=self.size,
            architecture=architecture,
            origin=origin,
            views=TURNS[1 : self.turns],
        )
        turning = network.model_copy(update={"views": TURNS[1 : self.rare_turns]})
        return Encoding(network, for_rare=turning if self.rare_turns > self.turns else None)

    def _architecture(self) -> Architecture:
        settings = self.model_dump(include={"backbone", "drop_stages", "drop_blocks", "pool"})
        return Architecture(**settings)

    def _graph(
        self, architecture: Architecture, chosen: ChosenInput, size: int, seed: int
    ) -> tuple[bytes, Origin]:
        """A shipped graph filled with the weights, or else one that PyTorch exports."""
        name = f"{architecture} {size}"
        if chosen.is_present:
            name += f" {chosen.is_present}"
        elif can_fill(self.backbone, self.weights):
            name += f" {sha256_of(graph_file(self.backbone))}"
            fill = partial(self._fill, architecture, size)
            return cached_graph(name, self.weights, seed, fill)
        export = partial(self._export, architecture, chosen, size, seed)
        return cached_graph(name, self.weights, seed, export, TORCH_EXPORTER)

    def _fill(self, architecture: Architecture, size: int) -> tuple[bytes, Origin]:
        log.info(f"Preparing {self.backbone}.")
        graph, origin = pooled_graph(architecture, self.weights, size)
        return without_dropped_blocks(graph, architecture), origin

    def _export(
        self, architecture: Architecture, chosen: ChosenInput, size: int, seed: int
    ) -> tuple[bytes, Origin]:
        log.info(f"Preparing {self.backbone}.")
        import torch

        from rarescene.encode.weights import load_body
        from rarescene.model.torch_network import PooledBackbone, export

        band_count = len(chosen.bands)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            body, origin = load_body(
                self.backbone, self.weights, band_count, size, chosen.is_present
            )
        try:
            return export(PooledBackbone(body, architecture, band_count), band_count, size), origin
        except (RuntimeError, AssertionError, ValueError) as error:
            native = body.pretrained_cfg["input_size"][-1]  # type: ignore[index]
            reason = reason_of(error)
            raise RecipeError(
                f"{self.backbone} cannot be prepared for {size}-pixel input: {reason}\n"
                f"Try its own size, --set encode.size={native}, or another backbone."
            ) from error


def torch_setting_of(
    backbone: str, weights: str | None, bands: tuple[str, ...] | None = None
) -> str | None:
    """Which of a frozen backbone's settings needs PyTorch, or None if a shipped graph serves."""
    if bands:
        return "weights for the bands of `encode.bands`"
    if can_fill(backbone, weights):
        return None
    if backbone in STAGE_COUNTS:
        return f"the weights '{weights}', which are not a .safetensors file,"
    return f"the backbone '{backbone}', which is not {' or '.join(STAGE_COUNTS)},"


def input_size(side: float, largest: int = LARGEST_INPUT) -> int:
    """The input side for chips of this side: the nearest multiple of 32 from 64 to `largest`."""
    return min(max(round(side / 32) * 32, _SMALLEST_INPUT), largest)
