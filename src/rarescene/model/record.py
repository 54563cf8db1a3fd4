"""The training record: what a model's owner keeps about the training samples, apart from the model.

A model gets passed on, and the record tells where its labels lie and what they look like.
"""

import hashlib
import json
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from pydantic import NonNegativeFloat, model_validator

from rarescene.model.examples import Examples
from rarescene.model.part import Bytes, Doubles, Floats, Integers, Part, WeightStore
from rarescene.samples import Chip

EARTH = "earth"
RECORD_TAG = "training_record"  # the tag in which a map names the id of its model's record


class Looks(Part):
    """A summary of the training chips at some sites, with a row for each."""

    sites: Integers  # indices into the points of the `Sites`
    labels: Integers
    levels: Floats  # the means of some bands, and the contrast
    patterns: Floats  # grey values in a few cells


class Sites(Part):
    """Where the training samples of one raster, or some geotagged images, lie."""

    system: str  # EARTH, with points in metres from its centre, or else a plane of its own
    points: Doubles  # (n, 3)
    touching: NonNegativeFloat  # another sample this near is on the same spot
    vicinity: NonNegativeFloat  # and this near, it shares pixels or a cluster with one
    looks: Looks | None = None

    @model_validator(mode="after")
    def _are_points(self) -> Self:
        if self.points.shape[1:] != (3,):
            raise ValueError("its sites are not points")
        if looks := self.looks:
            shapes = [each.shape[:-1] for each in (looks.levels, looks.patterns)]
            known = (looks.sites >= 0) & (looks.sites < len(self.points))
            if {looks.labels.shape, *shapes} != {looks.sites.shape} or not known.all():
                raise ValueError("its looks are not those of its sites")
        return self


class TrainingRecord(Part):
    """It lets `evaluate`, `fuse` and `areas` tell training samples from new ones, and `explain`
    show similar ones."""

    id: str = ""  # a digest of the rest, which the model and its maps name
    complete: bool = True  # False if it lacks the places and signatures of some training samples
    fingerprints: Integers = np.zeros((0, 2), np.int32)  # see `fingerprints_of`
    signatures: Bytes = np.zeros((0, 0), np.uint8)  # a row for each image file, as in `Chip`
    groups: tuple[str, ...] = ()  # the user's names
    sites: tuple[Sites, ...] = ()
    examples: Examples | None = None

    @model_validator(mode="after")
    def _are_rows(self) -> Self:
        if self.fingerprints.shape[1:] != (2,) or self.signatures.ndim != 2:
            raise ValueError("its fingerprints or signatures have the wrong shape")
        return self

    @classmethod
    def of(cls, **fields: Any) -> Self:
        """A record with these fields, and the `id` that follows from them."""
        record, store = cls(**fields), WeightStore()
        digest = hashlib.sha256(json.dumps(record.model_dump(mode="json", context=store)).encode())
        for array in store.arrays.values():
            digest.update(array.tobytes())
        return record.model_copy(update={"id": digest.hexdigest()[:32]})

    def joined_with(self, others: Sequence[Self | None]) -> Self:
        """The record of a fused model: the samples of all, and the examples of this one. None
        stands for a model whose record is missing."""
        records = [self, *filter(None, others)]
        signatures = [each.signatures for each in records if len(each.signatures)]
        return self.of(
            complete=all(each and each.complete for each in others),
            fingerprints=np.concatenate([each.fingerprints for each in records]),
            signatures=np.concatenate(signatures or [self.signatures]),
            groups=sorted({group for each in records for group in each.groups}),
            sites=[sites for each in records for sites in each.sites],
            examples=self.examples,
        )

    def holds(self, chips: Sequence[Chip]) -> np.ndarray:
        """Mask of the chips that have the very pixels of a training chip."""
        known, asked = (
            each.view(np.int64)[:, 0] for each in (self.fingerprints, fingerprints_of(chips))
        )
        return np.isin(asked, known)


def fingerprints_of(chips: Sequence[Chip]) -> np.ndarray:
    """(n, 2): 64 bits of each chip's digest. Whoever has the imagery can find the chips by them."""
    digests = b"".join(hashlib.sha256(chip.key.encode()).digest()[:8] for chip in chips)
    return np.frombuffer(digests, "<i4").reshape(-1, 2)
