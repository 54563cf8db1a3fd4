"""What `explain` returns, and writes to explanation.json.

Evidence is in log-odds: a part with evidence 1 makes the class's odds e times higher. The
variables of a table or of covariates have changes of probability instead, which add up.
"""

import datetime
from dataclasses import dataclass, field

from PIL import Image
from pydantic import BaseModel, PrivateAttr

from rarescene.displayed import Displayed
from rarescene.evaluation.importance import Importance
from rarescene.evaluation.variables import Value
from rarescene.model.model import Model

DECISIVE = 0.5  # log-odds


class BandEvidence(BaseModel):
    """The evidence from one band, or from several neighbouring ones."""

    name: str
    bands: list[int]  # among the model's, from 1
    evidence: float


class PeriodEvidence(BaseModel):
    """The evidence from some neighbouring steps of a time series."""

    name: str  # such as "14 Sep to 1 Nov"
    steps: list[int]  # from 1
    evidence: float  # of all bands together
    by_band: list[float]  # in the order of `bands`, whose undated ones come last and have none


class VariableEvidence(BaseModel):
    """How far one variable moves the probability of a class."""

    name: str
    value: Value  # in a class's mean, the median or the commonest; in the overall mean, None
    change: float


class SeasonEvidence(BaseModel):
    """The evidence in the periods and bands of a time series."""

    sentence: str
    periods: list[PeriodEvidence] = []
    bands: list[BandEvidence] = []  # each on all dates


class MeanEvidence(SeasonEvidence):
    """The mean evidence of samples for the class that they are predicted as."""

    label: str | None  # None for the mean over all classes
    samples: int
    curves: dict[str, list[float]] = {}  # the samples' median, by band
    variables: list[VariableEvidence] = []  # in place of periods and bands; the largest first


class Evidence(BaseModel):
    """The evidence for one class in one chip. Negative values speak against the class."""

    label: str
    probability: float
    heat: list[list[float]] = []  # cells in rows, from the upper left; none for a pixel or row
    peak: tuple[float, float] | None = None  # row and column in the chip; None without support
    bands: list[BandEvidence] = []  # empty for grey and colour photos
    picture: str | None = None  # the PNG, relative to the output folder
    periods: list[PeriodEvidence] = []  # of a time series
    sentence: str | None = None  # on its periods and bands, or its variables
    baseline: float | None = None  # the probability that the changes of `variables` start from
    variables: list[VariableEvidence] = []  # of a table or of covariates; the largest first

    @property
    def strongest(self) -> float:
        """The evidence at the peak."""
        return max(map(max, self.heat), default=0)

    @property
    def is_local(self) -> bool:
        """Whether a single part of the chip has strong evidence."""
        return self.strongest >= DECISIVE


class SimilarChip(BaseModel):
    """One of the training chips that the model keeps."""

    example: int  # its index among the kept chips
    name: str
    labels: list[str]
    similarity: float  # 1 for the same features
    values: dict[str, Value] = {}  # of a table or of covariates


class Explanation(BaseModel):
    """The prediction for one image or place, and the evidence behind it."""

    name: str
    labels: list[str]  # as `predict` gives them: one, unless the model has several labels
    probabilities: dict[str, float]
    novelty: float  # above 1 where the chip is unlike those of training
    evidence: list[Evidence]
    similar: list[SimilarChip]
    curves: dict[str, list[float]] = {}  # of a time series: each band's value at each step


@dataclass
class ChipPictures:
    """What a notebook needs to draw explanations. It is no part of their JSON or equality."""

    model: Model | None = field(default=None, compare=False)
    chips: list[Image.Image] = field(default_factory=list, compare=False)


class Explanations(Displayed, BaseModel):
    """The explanations of all chips, in the order of the images or places."""

    chips: list[Explanation]
    chip_size: int  # the side in pixels that a heat map covers; images are resized to it
    cell_edges: list[int]  # the pixels at which a heat map's cells start, and where the last ends
    notices: list[str]
    dates: list[datetime.date] = []  # of a time series' steps, in the year of training
    overall: MeanEvidence | None = None  # of several samples of a time series or of variables
    classes: list[MeanEvidence] = []  # likewise
    # For training rows, the model's held-out importance, from which the means are then taken.
    importance: Importance | None = None
    _pictures: ChipPictures = PrivateAttr(default_factory=ChipPictures)
