"""`train`: from labelled data to a model and its report."""

import math
from typing import Unpack

from rarescene.api.reading import announce, optional_folder, read
from rarescene.api.training_run import TrainingRun
from rarescene.cluster import connect
from rarescene.data.options import DataOptions
from rarescene.encode.store import FeatureStore
from rarescene.model.model import Model
from rarescene.outputs import PathLike
from rarescene.recipe.attempts import Workbench
from rarescene.recipe.files import Overrides, RecipeLike, file_of, load_recipe


def train(
    *data: PathLike,
    output: PathLike | None = None,
    recipe: RecipeLike = "auto",
    settings: Overrides = (),
    seed: int = 0,
    scheduler: str | None = None,
    overwrite: bool = False,
    **options: Unpack[DataOptions],
) -> Model:
    """Measure a recipe on held-out labels, then fit it to all of them.

    `data` is a folder per class, a `path,label` table, or rasters with `labels=`. With `output`,
    the model is stored there with metrics.json, report.html and suspects.csv. With `scheduler`,
    a Dask cluster makes the features.
    """
    chosen = load_recipe(recipe, settings)
    inputs = [*data, options.get("labels"), file_of(recipe)]
    with optional_folder(output, "model", overwrite, inputs) as folder, connect(scheduler):
        dataset = read(data, options, output, seed)
        announce(dataset)
        bench = Workbench(chosen.resolve(dataset.samples), seed, FeatureStore())
        run = TrainingRun.of(bench, dataset)
        model, nodata = run.model(), options.get("nodata")
        if nodata is not None and math.isfinite(nodata):
            model = model.model_copy(update={"nodata": nodata})
        if output and folder:
            run.write(model, folder, output)
    return model
