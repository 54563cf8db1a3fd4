"""Predicting for a raster: windows flow from the model, through the sieve, into a writer.

The area of interest, the sieve and the zones are imported only if they are asked for, since their
libraries take longer to import than a small map takes to make.
"""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from rarescene.datasets.input_kinds import find_rasters
from rarescene.errors import InputError
from rarescene.formatting import count
from rarescene.io.cell_grid import CellGrid, CellSelection
from rarescene.io.options import flags_in_use
from rarescene.io.output_files.drafts import Destination
from rarescene.io.source import RasterSource, open_source
from rarescene.mapping.predict_options import PredictOptions
from rarescene.mapping.rasters import cell_grid, predict_windows
from rarescene.mapping.resume import MapCheckpoint
from rarescene.mapping.summary import ClassCounts, PredictionSummary
from rarescene.outputs import PathLike
from rarescene.writers.base import MapMetadata, PredictionMetadata
from rarescene.writers.formats import writer_class
from rarescene.writers.kept_result import KeptResult

if TYPE_CHECKING:
    from rarescene.io.series.source import SeriesSource
    from rarescene.mapping.aoi import AreaOfInterest

_ADVICE = "Write a .csv for a label per image, or a .gpkg for geotagged photos as points."


def predict_raster(
    inputs: Sequence[PathLike],
    options: PredictOptions,
    metadata: PredictionMetadata,
    destination: Destination,
    content: str,
) -> PredictionSummary:
    """Open the inputs as one raster, classify it, and write its `cells`, `patches` or `zones`."""
    advice = _ADVICE if metadata.model.reach is None else "Map one image at a time."
    advice = f"Leave out --zones. {advice}" if options.get("zones") else advice
    paths, notices = find_rasters(inputs, [options.get("mask")], advice)
    with open_source(paths, options, like=metadata.model.imagery) as source:
        protected = [*destination.protected, *paths, *source.files]
        destination = replace(destination, protected=protected)
        if metadata.model.imagery.season:
            from rarescene.pipeline.map_year import series_to_map

            source = series_to_map(cast("SeriesSource", source), metadata.model, options)
        summary = _predict(source, options, metadata, destination, content)
    summary.notices += notices
    return summary


def _predict(
    source: RasterSource,
    options: PredictOptions,
    metadata: PredictionMetadata,
    destination: Destination,
    content: str,
) -> PredictionSummary:
    model = metadata.model
    grid, aoi = _cells_to_map(source, cell_grid(model, source, options.get("stride")), options)
    selection: CellSelection | None = aoi
    outline = aoi.outline if aoi else None
    sieve = zones = None
    if (hectares := options.get("min_area")) is not None:
        from rarescene.postprocess.sieve import Sieve

        sieve = Sieve(model, grid, outline, hectares)
    if (path := options.get("zones")) is not None:
        from rarescene.postprocess.zones import Zones

        zones = Zones(path, options.get("layer"), source, grid, aoi)
        # The sieve needs the cells beyond the zones, to tell a small patch from a forest's edge.
        selection = selection if sieve else zones
    cell_metres = source.pixel_size * grid.stride if source.pixel_size else None
    metadata = MapMetadata(
        model, metadata.input_name, metadata.sets, grid, cell_metres, zones, outline
    )

    counts = ClassCounts(model.classes)
    chunks = None
    if isinstance(destination, KeptResult) and content == "cells":
        from rarescene.pipeline.lazy_map import can_be_read_later, dask_chunks, keep_lazy_map

        # The sieve, and a cluster that the options name, make the whole map at once.
        chunks = dask_chunks(source)
        if chunks and not sieve and not options.get("scheduler") and can_be_read_later(source):
            keep_lazy_map(source, selection, metadata, destination)
            return counts.summary([], list(source.notices))
    with MapCheckpoint(destination.path) as checkpoint, ExitStack() as stack:
        writer = writer_class(destination.path, content)(destination, metadata, stack)
        clear_dates = None
        if season := model.imagery.season:
            from rarescene.mapping.series import ClearDates

            clear_dates = ClearDates(season, writer.write_clear_dates)
        windows = predict_windows(
            model,
            source,
            grid,
            selection,
            all_probabilities=bool(
                writer.needs_probabilities or sieve or metadata.sets or model.several_labels
            ),
            scheduler=options.get("scheduler"),
            checkpoint=None if isinstance(destination, KeptResult) else checkpoint,
            take_clear_dates=clear_dates.add if clear_dates else None,
        )
        stack.enter_context(closing(windows))
        if sieve:
            windows = stack.enter_context(closing(sieve.apply(windows, writer.draft.parent, zones)))
        for window in windows:
            writer.write(window)
            counts.add(window.predictions)
        if not counts.total:
            checkpoint.remove_if_used()
            raise _nothing_to_map(source, selection, metadata, options)
        notices = [*source.notices, *([clear_dates.notice()] if clear_dates else [])]
        notices += [*(sieve.notices() if sieve else []), *writer.finish(counts)]
    if chunks and isinstance(destination, KeptResult):
        array = destination.results.pop()
        destination.results.append(array.chunk(dict(zip(array.dims[-2:], chunks, strict=True))))
    summary = counts.summary(writer.files, notices)
    summary.specks = sieve.summary() if sieve else None
    return summary


def _nothing_to_map(
    source: RasterSource,
    selection: CellSelection | None,
    metadata: PredictionMetadata,
    options: PredictOptions,
) -> InputError:
    where = f" in {selection.name}" if selection else ""
    if season := metadata.model.imagery.season:
        where += f" with {count(season.fewest_dates, 'clear date')}"
    given = [f", and {flag}" for flag in flags_in_use(options, ("nodata", "mask", "stride"))]
    return InputError(
        f"{metadata.input_name} has no valid pixel{where}, so there is nothing to map. "
        f"Check its nodata value ({source.nodata}){''.join(given)}."
    )


def _cells_to_map(
    source: RasterSource, grid: CellGrid, options: PredictOptions
) -> "tuple[CellGrid, AreaOfInterest | None]":
    """Return the grid cropped to the area of interest, and that area, if the options name one."""
    if (path := options.get("aoi")) is None:
        return grid, None
    from rarescene.mapping.aoi import AreaOfInterest

    area = AreaOfInterest(path, source, grid)
    return area.grid, area
