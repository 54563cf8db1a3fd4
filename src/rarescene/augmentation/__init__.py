"""More chips from the training chips: operations, and class-aware policies that apply them."""

from abc import abstractmethod

from rarescene.method import Context, Family, Method
from rarescene.samples import Samples


class Augmenter(Method):
    """Base class of the methods that add altered copies of the training chips."""

    @abstractmethod
    def augment(self, samples: Samples, context: Context) -> Samples:
        """The given samples in order, followed by copies that are computed when they are read.
        `Samples.plus` builds such a result."""


class NoAugmentation(Augmenter):
    """Uses the chips as they are."""

    def augment(self, samples: Samples, context: Context) -> Samples:
        return samples


AUGMENTERS: Family[Augmenter] = Family(
    "augment",
    {
        "none": f"{__name__}:NoAugmentation",
        "class-aware": "rarescene.augmentation.class_aware:ClassAware",
        "other-years": "rarescene.augmentation.series:OtherYears",
        "repeat": "rarescene.augmentation.repeat:Repeat",
    },
)
