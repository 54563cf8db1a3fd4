"""Chips to features: frozen and fine-tuned backbones, spectral statistics, temporal kernels, and
the cache."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from rarescene.imagery import Imagery
from rarescene.method import Context, Family, Method
from rarescene.model.heads import Dense
from rarescene.model.model import Encoder
from rarescene.samples import Samples


@dataclass(frozen=True, eq=False)
class Encoding:
    """What an encode method gives: the encoder, and the head that was trained with it, if any."""

    encoder: Encoder
    head: Dense | None = None  # the classifier trained along with it, on unstandardised features
    for_rare: Encoder | None = None  # takes its place for the training chips of rare classes


class EncodeMethod(Method):
    """Base class of the methods that load or train an encoder."""

    # A method that does not learn may read only `samples.imagery`. One fit serves all folds.
    learns: ClassVar[bool] = False

    def resolve(self, imagery: Imagery) -> "tuple[EncodeMethod, ...]":
        """The concrete methods for this imagery, with every automatic setting filled in."""
        return (self,)

    @abstractmethod
    def fit(self, samples: Samples, validation: Samples | None, context: Context) -> Encoding:
        """Make the encoder. `validation` is given when the recipe sets `validation.holdout`."""


ENCODERS: Family[EncodeMethod] = Family(
    "encode",
    {
        "auto": "rarescene.encode.auto:DefaultEncoder",
        "backbone": "rarescene.encode.backbone:Backbone",
        "alexnet": "rarescene.encode.alexnet:AlexNet",
        "finetune": "rarescene.encode.finetune:FineTune",
        "lstm-gru": "rarescene.encode.recurrent:LstmGru",
        "columns": "rarescene.encode.columns:ColumnValues",
        "dense": "rarescene.encode.dense:DenseBackbone",
        "neighbourhood": "rarescene.encode.neighbourhood:NeighbourhoodMeans",
        "spectral": "rarescene.encode.spectral:SpectralStatistics",
        "temporal": "rarescene.encode.temporal:TemporalKernels",
    },
)
