"""`label`: a local web app that collects training labels, or reference labels for `areas`."""

import os
import shlex
from pathlib import Path
from typing import Unpack

from pydantic import BaseModel

from rarescene.data.options import DataOptions
from rarescene.errors import InputError, OutputError
from rarescene.labelling.desk import Desk
from rarescene.labelling.opening import Job, open_desk
from rarescene.labelling.pool import RasterPool
from rarescene.labelling.server import listen, serve
from rarescene.labelling.teaching import TeachingDesk
from rarescene.outputs import PathLike
from rarescene.recipe.files import Overrides, RecipeLike, load_recipe

CANDIDATES, MOST_CANDIDATES = 20_000, 200_000


class LabelSummary(BaseModel):
    """What `label` returns."""

    file: Path
    counts: dict[str, int]  # labels per class, with those of earlier runs
    next_step: str  # the command that uses them


def label(
    *data: PathLike,
    output: PathLike,
    points: PathLike | None = None,
    recipe: RecipeLike = "auto",
    settings: Overrides = (),
    max_chips: int = CANDIDATES,
    seed: int = 0,
    port: int | None = None,
    browser: bool = True,
    **options: Unpack[DataOptions],
) -> LabelSummary:
    """Serve the app until the user finishes or interrupts it.

    `output` is a .gpkg for a raster or a .csv for images. If an earlier run wrote it, the work
    carries on. `labels=` names labels to start from, and `points=` a sample to label blind.
    """
    if unknown := options.keys() - DataOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument '{min(unknown)}'")
    job = Job(
        data=data,
        output=Path(output).resolve(),
        options=options,
        recipe=load_recipe(recipe, settings),
        max_chips=max_chips,
        seed=seed,
        points=Path(points) if points else None,
    )
    _check(job)
    with listen(port) as listener, open_desk(job) as desk:
        next_step = shlex.join(["rarescene", *_next_step(job, desk, os.fspath(output))])
        serve(desk, listener, next_step, browser)
        return LabelSummary(file=Path(output), counts=desk.ledger.counts(), next_step=next_step)


def _check(job: Job) -> None:
    if not job.data:
        raise InputError("Name the data: a raster, or a folder of images.")
    if job.output.suffix.lower() not in ((".gpkg",) if job.points else (".gpkg", ".csv")):
        raise OutputError(
            f"{job.output}: end the name in .gpkg for points on a raster, or in .csv for a folder "
            "of images."
        )
    if job.points and job.labels:
        raise InputError("Reference points are labelled blind. Leave out --labels or --points.")
    if not 2 <= job.max_chips <= MOST_CANDIDATES:
        raise InputError(f"--max-chips is {job.max_chips}. Give from 2 to {MOST_CANDIDATES:,}.")
    if not 0 <= job.seed < 2**31:
        raise InputError(f"The seed is {job.seed}. Give one from 0 to {2**31 - 1}.")


def _next_step(job: Job, desk: Desk, output: str) -> list[str]:
    if not isinstance(desk, TeachingDesk):
        return ["areas", "MAP", "--reference", output]
    words, options = ["train", output], dict(job.options)
    if isinstance(desk.pool, RasterPool):
        words = ["train", *(os.fspath(path) for path in job.data), "--labels", output]
        options.pop("chip_size", None)  # the labels' file tells it
    for key in ("chip_size", "bands", "rgb", "nodata", "mask"):
        if (value := options.get(key)) is not None:
            text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
            words += [f"--{key.replace('_', '-')}", text]
    return [*words, "-o", "model"]
