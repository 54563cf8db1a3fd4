"""timm backbones in PyTorch: pooling their stages, exporting to ONNX, and loading back."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import timm
import torch
from torch import nn

from rarescene.errors import ModelError, RecipeError
from rarescene.model.architecture import Architecture
from rarescene.model.gpu_settings import gpu_in_use
from rarescene.model.runtime import session

_STAGES_OF_A_TRANSFORMER = 4


class PooledBackbone(nn.Module):
    """A timm network that normalises its input and pools its stages into one vector."""

    mean: torch.Tensor
    std: torch.Tensor

    def __init__(self, body: nn.Module, architecture: Architecture, band_count: int) -> None:
        """`body` is a whole timm model without a classifier, as `create_body` makes one."""
        super().__init__()
        self.body: Any = body
        self.architecture = architecture
        config: Any = body.pretrained_cfg
        for name in ("mean", "std"):
            values = torch.tensor(config[name], dtype=torch.float32)
            if len(values) != band_count:
                values = values.mean().repeat(band_count)
            self.register_buffer(name, values[:, None, None])
        self.stages = self._choose_stages()
        for name in architecture.dropped_blocks():
            body.set_submodule(name, nn.Identity())
        self.mixers = nn.ModuleList()
        if architecture.stage_width:
            info: Any = body.feature_info
            widths = (info[stage]["num_chs"] for stage in self.stages)
            self.mixers.extend(nn.Conv2d(width, architecture.stage_width, 1) for width in widths)

    def forward(self, chips: torch.Tensor) -> torch.Tensor:
        chips = self.normalise(chips)
        if not self.stages:
            return self.body.forward_head(self.body.forward_features(chips), pre_logits=True)
        maps = self.body.forward_intermediates(
            chips, indices=self.stages, stop_early=True, intermediates_only=True
        )
        if self.architecture.pool == "last":
            return maps[-1].mean(dim=(2, 3))
        if self.mixers:
            maps = [mixer(stage) for mixer, stage in zip(self.mixers, maps, strict=True)]
        return torch.cat([part for stage in maps for part in self.stage_statistics(stage)], dim=1)

    def normalise(self, chips: torch.Tensor) -> torch.Tensor:
        """Values near 0..1, standardised as they were when the backbone was pretrained."""
        return (chips - self.mean) / self.std

    @staticmethod
    def stage_statistics(stage: torch.Tensor) -> list[torch.Tensor]:
        """The mean and the standard deviation of each channel of a feature map, (n, channels)."""
        if stage.dtype == torch.float16:  # too narrow for squares, and for the constant below
            stage = stage.float()
        mean = stage.mean(dim=(2, 3), keepdim=True)
        # The small constant keeps the gradient finite where a channel is flat.
        deviation = ((stage - mean).square().mean(dim=(2, 3)) + 1e-8).sqrt()
        return [mean.flatten(1), deviation]

    def _choose_stages(self) -> list[int]:
        """Indices for timm's `forward_intermediates`; none if the network is to run whole."""
        name, drop = self.architecture.backbone, self.architecture.drop_stages
        if self.architecture.pool == "last" and not drop:
            return []
        if not hasattr(self.body, "forward_intermediates"):
            raise RecipeError(
                f"timm does not expose the stages of {name}. "
                "Use --set encode.pool=last --set encode.drop_stages=0."
            )
        info = self.body.feature_info
        stages = list(range(len(info)))
        if len({stage["reduction"] for stage in info}) == 1:  # a plain transformer has only blocks
            ends = np.linspace(0, len(info), _STAGES_OF_A_TRANSFORMER + 1)[1:]
            stages = sorted({int(np.ceil(end)) - 1 for end in ends})
        return stages[: self.architecture.stages_kept(len(stages))]


def create_body(backbone: str, band_count: int, size: int, **options: Any) -> nn.Module:
    """A timm model without its classifier. `options` go to `timm.create_model`."""
    options |= {"num_classes": 0, "in_chans": band_count}
    if timm.get_pretrained_cfg_value(backbone, "fixed_input_size"):
        options["img_size"] = size
    return timm.create_model(backbone, **options)


def export(module: nn.Module, band_count: int, size: int) -> bytes:
    """The module as an ONNX graph. Weights stay unfolded and keep their names, for `restore`."""
    return export_graph(module, torch.zeros(2, band_count, size, size), "chips", "features")


def export_graph(
    module: nn.Module,
    example: torch.Tensor,
    input_name: str,
    *output_names: str,
    free_axes: dict[str, dict[int, str]] | None = None,
) -> bytes:
    """A module of one input as an ONNX graph. `free_axes` names, for the input and each output,
    the axes of any length. By default these are the batch axes."""
    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            module.cpu().float().eval(),
            (example,),
            graph,  # type: ignore[arg-type]
            input_names=[input_name],
            output_names=list(output_names),
            dynamic_axes=free_axes or {name: {0: "n"} for name in (input_name, *output_names)},
            do_constant_folding=False,
            opset_version=17,
            dynamo=False,
        )
    return graph.getvalue()


@gpu_in_use()
def restore(
    graph: bytes, architecture: Architecture, band_count: int, size: int, device: str
) -> nn.Module:
    """A PyTorch module with the weights of a stored graph, checked to give the graph's features."""
    # Names with a source, such as hf-hub:, would have timm fetch what a stranger's model points at.
    if ":" in architecture.backbone or not timm.is_model(architecture.backbone):
        raise ModelError(
            f"The installed timm has no network '{architecture.backbone}'. "
            "Set RARESCENE_DEVICE=cpu to run this model."
        )
    body = create_body(architecture.backbone, band_count, size)
    module = PooledBackbone(body, architecture, band_count)
    # The graph holds only the weights that the chosen stages use, so the rest are absent from it.
    module.load_state_dict(_weights_of(graph), strict=False)
    module.to(device).eval()

    def run(inputs: np.ndarray) -> np.ndarray:
        with torch.inference_mode():
            return module(torch.from_numpy(inputs).to(device)).cpu().numpy()

    # If timm has renamed a weight, its layer would otherwise run on random values.
    if not agrees_with_graph(run, graph, band_count, size):
        raise ModelError(
            "PyTorch does not reproduce this model's network. Set RARESCENE_DEVICE=cpu to run it."
        )
    return module


def _weights_of(graph: bytes) -> dict[str, torch.Tensor]:
    parsed = onnx.load_from_string(graph).graph
    weights = {
        tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor))
        for tensor in parsed.initializer
    }
    for node in parsed.node:  # the exporter stores equal tensors once
        if node.op_type == "Identity" and node.input[0] in weights:
            weights[node.output[0]] = weights[node.input[0]]
    return weights


def agrees_with_graph(
    run: Callable[[np.ndarray], np.ndarray], graph: bytes, band_count: int, size: int
) -> bool:
    """Whether `run` gives the features of the graph to within 1%, on a chip of noise."""
    probe = np.random.default_rng(0).random((1, band_count, size, size), np.float32)
    expected, found = session(graph).run(None, {"chips": probe})[0], run(probe)
    return found.shape == expected.shape and bool(
        np.linalg.norm(found - expected) <= 0.01 * np.linalg.norm(expected)
    )
