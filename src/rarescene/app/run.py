"""One run of `label`: serve the app, then summarise the labels and say how to use them."""

import os
import shlex
from pathlib import Path

from pydantic import BaseModel

from rarescene.app.candidates import RasterCandidates
from rarescene.app.opening import open_service
from rarescene.app.options import LabellingOptions, flag
from rarescene.app.server import listen, serve
from rarescene.app.service import LabellingService
from rarescene.app.training_labels import TrainingLabelService
from rarescene.io.archives.paths import user_text
from rarescene.io.encoding import takes_encoding
from rarescene.outputs import PathLike
from rarescene.urls import without_keys


class LabelSummary(BaseModel):
    """What `label` returns."""

    file: Path
    counts: dict[str, int]  # labels per class, with those of earlier runs
    next_step: str  # the command that uses them


def run_labelling(
    options: LabellingOptions, output: PathLike, port: int | None, browser: bool
) -> LabelSummary:
    """Serve the app until the user is done. `output` is the output's path as the user spelt it."""
    with listen(port) as listener, open_service(options) as service:
        words = _next_step(options, service, os.fspath(output))
        next_step = shlex.join(["rarescene", *map(without_keys, map(user_text, words))])
        serve(service, listener, next_step, browser)
        counts = service.annotations.counts()
        return LabelSummary(file=Path(output), counts=counts, next_step=next_step)


def _next_step(options: LabellingOptions, service: LabellingService, output: str) -> list[str]:
    """The words of the command that uses the labels, with the same reading options."""
    if not isinstance(service, TrainingLabelService):
        return ["areas", "MAP", "--reference", output]
    words, reading = ["train", output], dict(options.reading)
    if isinstance(service.candidates, RasterCandidates):
        words = ["train", *(os.fspath(path) for path in options.data), "--labels", output]
        reading.pop("chip_size", None)  # `train` reads it from the labels' file
    if not any(map(takes_encoding, words[1:])):  # `train` would refuse the option
        reading.pop("encoding", None)
    for key in ("chip_size", "bands", "rgb", "categorical", "nodata", "mask", "encoding"):
        if (value := reading.get(key)) is not None:
            text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
            words += [flag(key), text]
    words += [flag("keep_clouds")] if reading.get("keep_clouds") else []
    return [*words, "-o", "model"]
