"""The fitter for `fuse`, whose members are models that are already trained."""

from collections.abc import Mapping

import numpy as np

from rarescene.encode import Encoding
from rarescene.encode.store import FeatureStore, encoder_key
from rarescene.method import Context
from rarescene.model.decision import uncalibrated
from rarescene.model.members import SubModel
from rarescene.model.model import Encoder, Model
from rarescene.pipeline.fit_stages import FittedPipeline, PipelineFitter
from rarescene.pipeline.members import MemberCandidates
from rarescene.recipe.schema import Recipe
from rarescene.samples import Samples


class EnsembleFitter(PipelineFitter):
    """Returns the same trained models for every training set, so that only calibration, fusion and
    the decision rule are fitted."""

    def __init__(self, models: Mapping[str, Model], recipe: Recipe, seed: int) -> None:
        super().__init__(recipe, seed, FeatureStore())
        self._encoders: list[Encoder] = []
        self._members = []
        keys: list[str] = []
        for name, model in models.items():
            own = [encoder_key(encoder, model.imagery) for encoder in model.encoders]
            for encoder, key in zip(model.encoders, own, strict=True):
                if key not in keys:
                    keys.append(key)
                    self._encoders.append(encoder)
            submodel = SubModel(
                encoders=list(map(keys.index, own)),
                members=model.members,
                combiner=model.combiner,
                mix=np.array(model.mix),
                calibration=uncalibrated(model.classes),
            )
            self._members.append(MemberCandidates(name, [submodel], [{}]))

    def fit_candidates(self, samples: Samples, validation: Samples | None = None) -> FittedPipeline:
        return FittedPipeline(tuple(self._encoders), self._members, Context(self.seed))

    def frozen_encodings(self, samples: Samples) -> list[Encoding]:
        return [Encoding(encoder) for encoder in self._encoders]
