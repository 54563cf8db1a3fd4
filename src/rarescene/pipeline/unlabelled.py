"""Reading unlabelled imagery, for the commands that can learn from it."""

from collections.abc import Iterable, Sequence
from os import PathLike as OsPath

from rarescene.datasets.dataset import Dataset
from rarescene.datasets.input_kinds import name_inputs
from rarescene.datasets.unlabelled import UnlabelledPool, UnlabelledPoolReader
from rarescene.errors import InputError
from rarescene.io.options import DataOptions
from rarescene.notices import about
from rarescene.outputs import PathLike
from rarescene.progress import log_notices
from rarescene.recipe.schema import Recipe
from rarescene.recipe.self_training import SelfTraining

Unlabelled = PathLike | Sequence[PathLike] | None


def paths_of(unlabelled: Unlabelled) -> list[PathLike]:
    """The argument `unlabelled` as a list, whether it is None, one path or several."""
    return [unlabelled] if isinstance(unlabelled, str | OsPath) else list(unlabelled or ())


def read_pool(
    sources: Sequence[PathLike],
    recipes: Iterable[Recipe],
    datasets: Sequence[Dataset],
    options: DataOptions,
    seed: int,
) -> UnlabelledPool:
    """Draw as many unlabelled chips as any recipe asks for, none overlapping a labelled chip.

    Notices are logged, and added to the findings of the first data set.
    """
    most = 0
    for recipe in recipes:
        if isinstance(recipe.unlabelled, SelfTraining):
            recipe.refuse_unsuited(datasets[0].samples.classes, ["unlabelled"])
            most = max(most, recipe.unlabelled.most)
    if not most:
        return UnlabelledPool()
    pool = UnlabelledPoolReader(datasets, options, seed).read(sources, most)
    left_out = f"{pool.too_close:,} repeat, overlap or share a group with labelled chips"
    if not pool.chips:
        raise InputError(
            f"{name_inputs(sources) if sources else 'The raster'} has no unlabelled chip to learn "
            f"from ({left_out}). Give other imagery as --unlabelled, or train without it."
        )
    capped = ", the most that unlabelled.most allows" if len(pool.chips) == most else ""
    summary = f"{len(pool.chips):,} unlabelled chips were drawn{capped}."
    summary += f" Another {left_out}, and are left out." if pool.too_close else ""
    remarks = [about("Unlabelled imagery", each) for each in dict.fromkeys(pool.findings.notices)]
    if datasets[0].samples.imagery.unit == "pixel":
        remarks.append("Self-training is meant for scenes. On pixels it has shown no gain.")
    notices = [summary, *remarks]
    log_notices(notices)
    datasets[0].findings.notices.extend(notices)
    return pool
