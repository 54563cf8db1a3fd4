"""The LSTM + GRU encoder of the recipe `hfras`: its settings.

From "HFRAS: design of a high-density feature representation model for effective augmentation of
satellite images". The network is in `recurrent_network`.
"""

from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np
from pydantic import Field

from rarescene.encode import EncodeMethod, Encoding
from rarescene.imagery import Imagery
from rarescene.method import Context, Workload
from rarescene.model.heads import Dense
from rarescene.model.network import Network
from rarescene.samples import Samples
from rarescene.training.losses import AnyLoss, CrossEntropy
from rarescene.training.schedule import Schedule
from rarescene.training.training_set import chip_examples

if TYPE_CHECKING:
    from rarescene.encode.recurrent_network import RecurrentNetwork

_LARGEST_AUTOMATIC_PATCH = 4  # the LSTM learns the pixels of larger ones by heart
_VALUES_FOR_WHITENING = 2**21

_Gain = Annotated[float, Field(ge=0.01, le=100)]
_Width = Annotated[int, Field(ge=1, le=1024)]


class LstmGru(EncodeMethod, Schedule):
    """Trains an LSTM, a GRU and a convolution from scratch, on a chip's patches in all bands."""

    learns: ClassVar[bool] = True
    needs_torch: ClassVar[bool] = True

    grid: int = Field(default=8, ge=1, le=32)  # patches a side
    patch: int | None = Field(default=None, ge=1, le=32)  # pixels a side; the chip is resized
    whiten: bool | None = None  # the patches. By default for scenes, where textures count
    hidden: _Width = 64  # the state of the LSTM, and of the GRU
    channels: _Width = 128  # of the convolution, and so the width of the features
    input_gain: _Gain = 1.0  # U
    recurrent_gain: _Gain = 1.0  # W
    dropout: float = Field(default=0.2, ge=0, lt=1)
    loss: AnyLoss = CrossEntropy()

    def resolve(self, imagery: Imagery) -> "tuple[LstmGru]":
        grid, patch = self.layout(imagery)
        settled = {"grid": grid, "patch": patch, "whiten": self.whitens(imagery)}
        return (self.model_copy(update=settled),)

    def whitens(self, imagery: Imagery) -> bool:
        return imagery.unit == "scene" if self.whiten is None else self.whiten

    def layout(self, imagery: Imagery) -> tuple[int, int]:
        """Patches a side, and pixels a side of each."""
        grid = min(self.grid, imagery.chip_size)
        return grid, self.patch or min(round(imagery.chip_size / grid), _LARGEST_AUTOMATIC_PATCH)

    def create_network(self, imagery: Imagery) -> "RecurrentNetwork":
        """The untrained network. Its random weights come from torch's global generator."""
        from rarescene.encode.recurrent_network import RecurrentNetwork

        layout, gains = self.layout(imagery), (self.input_gain, self.recurrent_gain)
        return RecurrentNetwork(
            imagery, layout, self.hidden, self.channels, gains, self.whitens(imagery)
        )

    def fit(self, samples: Samples, validation: Samples | None, context: Context) -> Encoding:
        import torch
        from torch import nn

        from rarescene.model.torch_network import export
        from rarescene.training.hardware import seeded
        from rarescene.training.supervised import TrainingTask, train

        with seeded(context.seed):
            network = self.create_network(samples.imagery)
            dense = nn.Linear(self.channels, len(samples.classes))
        objective = self.loss.objective(samples.counts, samples.classes)
        bands, size = tuple(range(network.band_count)), network.size
        task = TrainingTask(
            training=chip_examples(samples, bands, size),
            validation=chip_examples(validation, bands, size) if validation else None,
            objective=objective,
            schedule=self,
            seed=context.seed,
        )
        if network.whitening:
            count = max(_VALUES_FOR_WHITENING // (len(bands) * size**2), 1)
            rows = np.random.default_rng(context.seed).permutation(len(samples))[:count]
            chips = torch.from_numpy(task.training.read(rows))
            network.whitening.fit(network.standard_patches(chips))
        classifier = nn.Sequential(network, nn.Dropout(self.dropout), dense)
        context.exhibits.append(train(classifier, task, "Training LSTM + GRU").curves())

        graph = export(network.exportable(), len(bands), size)
        weights, bias = dense.weight.detach().numpy().T, dense.bias.detach().numpy()
        return Encoding(
            Network(graph=graph, bands=bands, size=size),
            head=Dense(weights=(weights,), biases=(bias,), mix=objective.mix),
        )

    def seconds(self, workload: Workload) -> float:
        import torch

        from rarescene.training.hardware import seeded
        from rarescene.training.pace import seconds_per_example

        with seeded(0):
            network = self.create_network(workload.samples.imagery)
        batch = torch.zeros(self.batch_size, network.band_count, network.size, network.size)
        return self.epochs * workload.count * seconds_per_example(network, batch)
