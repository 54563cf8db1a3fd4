"""Fitting against a background from which the likely members of the class are left out.

The images or series of a background are usually the very ones to be searched. A head with many
features would learn each of them as a negative, and then miss it. Leaving them out first is the
two-step method of Liu et al., "Building Text Classifiers Using Positive and Unlabeled Examples".
"""

import numpy as np

from rarescene.method import Context
from rarescene.pipeline.fit_stages import FittedPipeline, PipelineFitter
from rarescene.samples import Samples


class TwoStepFitter(PipelineFitter):
    """Fits each training set twice: the second time without the background samples that the first
    fit scores nearer to the typical label than to the typical background sample."""

    def fit_stages(
        self, samples: Samples, validation: Samples | None, context: Context
    ) -> FittedPipeline:
        if not samples.learnable:
            return super().fit_stages(samples, validation, context)
        first = super().fit_stages(samples, validation, Context(context.seed))
        candidates = first.members[0].candidates
        logits = candidates[len(candidates) // 2].scores(self.encode(first.encoders, samples))
        scores, is_label = logits[:, 0] - logits[:, 1], samples.labels == 0
        usual = np.median(scores[~is_label])
        kept = is_label | (scores <= max((np.median(scores[is_label]) + usual) / 2, usual))
        return super().fit_stages(samples.take(kept), validation, context)
