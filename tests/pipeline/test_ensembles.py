"""The encoders of the models that `fuse` joins."""

import numpy as np

from rarescene.pipeline.ensembles import EnsembleFitter
from rarescene.recipe.files import load_recipe
from tests.fits import fitted
from tests.model.test_temporal import series_samples


def test_encoders_that_hold_arrays_are_shared_only_if_those_are_equal():
    samples = series_samples(count=24)
    quick = {"encode": {"method": "temporal", "kernels": 16}, "validation.rounds": 1}
    model = fitted(samples, quick, "auto").model()
    (encoder,) = model.encoders
    equal, other = (
        model.model_copy(update={"encoders": (encoder.model_copy(update={"centre": centre}),)})
        for centre in (np.copy(encoder.centre), encoder.centre + 1)
    )
    fitter = EnsembleFitter({"a": model, "b": other, "c": equal}, load_recipe("auto"), seed=0)
    members = fitter.fit_candidates(samples).members
    assert len(fitter.frozen_encoders(samples)) == 2
    assert [tuple(member.candidates[0].encoders) for member in members] == [(0,), (1,), (0,)]
