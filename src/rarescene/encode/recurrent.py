"""The LSTM + GRU encoder of the recipe `hfras`: its settings.

From "HFRAS: design of a high-density feature representation model for effective augmentation of
satellite images". The network is in `recurrent_network`, its training in `recurrent_training`.
"""

from functools import partial
from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import Field

from rarescene.encode import EncodeMethod, Encoding
from rarescene.imagery import Imagery
from rarescene.method import Context, Workload
from rarescene.samples import Samples
from rarescene.training.losses import AnyLoss, CrossEntropy
from rarescene.training.schedule import Schedule

if TYPE_CHECKING:
    from rarescene.encode.recurrent_network import RecurrentNetwork

_LARGEST_AUTOMATIC_PATCH = 4  # the LSTM learns the pixels of larger ones by heart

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
        from rarescene.encode.recurrent_training import fit_network

        create = partial(self.create_network, samples.imagery)
        return fit_network(create, self, self.loss, self.dropout, samples, validation, context)

    def seconds(self, workload: Workload) -> float:
        from rarescene.encode.recurrent_training import seconds_per_chip

        create = partial(self.create_network, workload.samples.imagery)
        return self.epochs * workload.count * seconds_per_chip(create, self.batch_size)
