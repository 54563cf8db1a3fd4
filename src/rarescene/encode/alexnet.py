"""torchvision's AlexNet as a frozen encoder. timm has no AlexNet."""

import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

from rarescene.encode import EncodeMethod, Encoding
from rarescene.encode.graphs import UNTRAINED, cached_graph
from rarescene.errors import WeightsError, reason_of
from rarescene.method import Context
from rarescene.model.network import Network
from rarescene.progress import log
from rarescene.samples import Samples

_SIZE = 224  # its dense layers are tied to the grid of this input


class AlexNet(EncodeMethod):
    """The last 4,096-wide layer of a frozen AlexNet, on the red, green and blue bands."""

    weights: str | None = None  # a local file in place of the download, or `untrained`

    def fit(self, samples: Samples, validation: Samples | None, context: Context) -> Encoding:
        graph = cached_graph(
            "alexnet", self.weights, context.seed, partial(self._export, context.seed)
        )
        return Encoding(Network(graph=graph, bands=samples.imagery.rgb, size=_SIZE))

    def _export(self, seed: int) -> bytes:
        log.info("Preparing AlexNet.")
        import torch
        from torchvision.models import AlexNet_Weights, alexnet

        from rarescene.model.torch_network import export

        if self.weights == UNTRAINED:
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(seed)
                network = alexnet()
        else:
            with torch.device("meta"):  # no values but those loaded
                network = alexnet()
            _load(network, self.weights)
        del network.classifier[-1]

        # A batch norm with fixed statistics is the normalisation that the weights expect.
        preset = AlexNet_Weights.IMAGENET1K_V1.transforms()
        normalise = torch.nn.BatchNorm2d(3, eps=1e-12)
        normalise.running_mean = torch.tensor(preset.mean)
        normalise.running_var = torch.tensor(preset.std) ** 2
        return export(torch.nn.Sequential(normalise, network), 3, _SIZE)


def _load(network: Any, file: str | None) -> None:
    """Only tensors are read: whatever else a pickle holds is refused, not run."""
    import torch
    from safetensors.torch import load_file

    if file is None:
        network.load_state_dict(_download(), assign=True)
        return
    try:
        if Path(file).suffix.lower() == ".safetensors":
            state = load_file(file)
        else:
            state = torch.load(file, map_location="cpu", weights_only=True)
        network.load_state_dict(state, assign=True)
    except Exception as error:  # each reader raises its own kinds
        raise WeightsError(
            f"{file} does not hold weights for AlexNet. Give the state dict of torchvision's "
            "alexnet, with 1,000 classes and nothing but tensors, as .pth or .safetensors."
        ) from error


def _download() -> Any:
    from torchvision.models import AlexNet_Weights

    published = AlexNet_Weights.IMAGENET1K_V1
    try:
        with redirect_stdout(sys.stderr):  # torch announces a download on stdout
            return published.get_state_dict(
                progress=sys.stderr.isatty(), check_hash=True, weights_only=True
            )
    except Exception as error:  # the network, the disk and the reader each raise their own kinds
        raise WeightsError(
            f"Cannot download the weights of AlexNet: {reason_of(error)}\n"
            f"Connect to the internet, or fetch {published.url} elsewhere and name it with "
            "--set encode.weights=FILE (encode.0.weights if it is the first of several encoders)."
        ) from error
