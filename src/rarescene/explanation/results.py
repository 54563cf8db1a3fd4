"""What `explain` returns, and writes to explanation.json.

Evidence is in log-odds: 1 means that without it the class's odds would be e times lower.
"""

from pydantic import BaseModel

_DECISIVE = 0.5  # log-odds


class BandEvidence(BaseModel):
    """Of one band, or of several neighbouring ones."""

    name: str
    bands: list[int]  # among the model's, from 1
    evidence: float


class Evidence(BaseModel):
    """For one class in one chip. Negative values speak against the class."""

    label: str
    probability: float
    heat: list[list[float]]  # cells in rows, from the upper left
    peak: tuple[float, float] | None  # row and column in the chip's pixels; None if nothing is for
    bands: list[BandEvidence]  # empty for grey and colour photos
    picture: str | None = None  # the PNG, relative to the output folder

    @property
    def strongest(self) -> float:
        """The evidence at the peak."""
        return max(map(max, self.heat))

    @property
    def is_local(self) -> bool:
        """Whether some one part of the chip matters much."""
        return self.strongest >= _DECISIVE


class SimilarChip(BaseModel):
    """One of the training chips that the model keeps."""

    example: int  # its index among those
    name: str
    labels: list[str]
    similarity: float  # 1 for the same features


class Explanation(BaseModel):
    """Of one image or place."""

    name: str
    labels: list[str]  # as `predict` gives them: one, unless the model has several labels
    probabilities: dict[str, float]
    novelty: float  # above 1 where the chip is unlike those of training
    evidence: list[Evidence]
    similar: list[SimilarChip]


class Explanations(BaseModel):
    """In the order of the images or places."""

    chips: list[Explanation]
    chip_size: int  # pixels a side; images are resized to it
    cell_edges: list[int]  # the pixels at which a heat map's cells start, and where the last ends
    notices: list[str]
