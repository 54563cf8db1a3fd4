"""`areas`: a map's hectares by class, corrected for its mistakes if reference points are given."""

from contextlib import ExitStack
from pathlib import Path

from rarescene.errors import InputError
from rarescene.evaluation.area_results import Areas, corrected_areas, counted_areas
from rarescene.mapping.class_map import open_class_map
from rarescene.mapping.reference import read_reference
from rarescene.outputs import PathLike, new_folder, protect_inputs
from rarescene.progress import log
from rarescene.report.areas import write_areas


def areas(
    map: PathLike,
    reference: PathLike | None = None,
    *,
    class_field: str | None = None,
    layer: str | None = None,
    nodata: float | None = None,
    output: PathLike | None = None,
    overwrite: bool = False,
) -> Areas:
    """Measure the classes of a map. With `reference`, labelled random points, the hectares are
    bias-corrected and come with intervals and accuracies; without, they are plain pixel counts.
    With `output`, write report.html, areas.csv and areas.json there."""
    if reference is None and (class_field or layer):
        raise InputError("--class-field and --layer describe the points. Give --reference too.")
    with ExitStack() as stack:
        if output is not None:
            inputs = filter(None, [map, reference])
            folder = stack.enter_context(
                new_folder(output, "area report", overwrite=overwrite, inputs=inputs)
            )
        class_map = stack.enter_context(open_class_map(map, nodata))
        result = counted_areas(class_map.names, class_map.cells, class_map.hectares)
        if reference is not None:
            points = read_reference(reference, class_map, class_field, layer)
            result = corrected_areas(result, points.names, points.sample, points.design)
            result.notices[:0] = points.notices
        if output is not None:
            protect_inputs(output, class_map.files)
            write_areas(result, folder, Path(map).name, Path(reference or "").name)
    for notice in result.notices:
        log.warning(notice)
    return result
