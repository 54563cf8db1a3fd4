"""Mapping a raster into the files that were asked for: a map, cells, patches or zones."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from rarescene.data.raster import open_raster
from rarescene.data.sources import find_rasters, name_inputs
from rarescene.mapping.cells import Mapper
from rarescene.mapping.drafts import Target
from rarescene.mapping.job import Job
from rarescene.mapping.options import PredictOptions
from rarescene.mapping.sets import Sets
from rarescene.mapping.summary import PredictionSummary, Tally
from rarescene.model.model import Model
from rarescene.outputs import PathLike

_ADVICE = "Write a .csv for a label per image, or a .gpkg for geotagged photos as points."


def map_raster(
    model: Model,
    inputs: Sequence[PathLike],
    options: PredictOptions,
    sets: Sets | None,
    target: Target,
) -> PredictionSummary:
    """Each writer is imported when it is used, for the libraries that it alone needs."""
    advice = f"Leave out --zones. {_ADVICE}" if options.get("zones") else _ADVICE
    rasters, notices = find_rasters(inputs, [options.get("mask")], advice)
    with open_raster(rasters, options, like=model.imagery) as raster:
        mapper = Mapper(model, raster, options)
        sieve = None
        if (hectares := options.get("min_area")) is not None:
            from rarescene.mapping.specks import Sieve

            sieve = Sieve(model, mapper.grid, hectares)
        job = Job(mapper, name_inputs(inputs), sieve, sets)
        target = replace(target, protected=[*target.protected, *rasters, *raster.files])
        if target.path.suffix.lower() in (".tif", ".tiff"):
            summary = _write_map(job, target)
        else:
            write = _polygon_writer(job, options)
            with mapper.resumable(target.path), target.drafts() as (draft,):
                summary = write(draft).summary([target.path])
    summary.notices += notices
    return summary


def _write_map(job: Job, target: Target) -> PredictionSummary:
    from rarescene.mapping.maps import map_files, outdated_files, write_map

    files = map_files(target.path, job.mapper.model.several_labels, with_sets=bool(job.sets))
    outdated = outdated_files(files)
    with job.mapper.resumable(target.path), target.drafts(files[1:], outdated) as drafts:
        return write_map(job, drafts).summary(files)


def _polygon_writer(job: Job, options: PredictOptions) -> Callable[[Path], Tally]:
    if (path := options.get("zones")) is not None:
        from rarescene.mapping.zone_tables import write_zones
        from rarescene.mapping.zones import Zones

        zones = Zones(path, options.get("layer"), job.mapper)
        if job.sieve:  # it needs the cells beyond the zones, to tell a speck from a forest's edge
            job.sieve.hands_on = zones.covers
        else:
            job.mapper.selection = zones
        return partial(write_zones, job, zones)
    if options.get("dissolve"):
        from rarescene.mapping.dissolving import write_patches

        return partial(write_patches, job)

    from rarescene.mapping.geopackage import write_cells

    return partial(write_cells, job)
