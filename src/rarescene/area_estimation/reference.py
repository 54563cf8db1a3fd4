"""Reading the user's labelled reference points, placing them on a map, and checking that they are a
random sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from rarescene.area_estimation.class_map import NO_CLASS, ClassMap
from rarescene.area_estimation.estimators import ReferenceSample
from rarescene.area_estimation.reference_labels import match_labels, refuse_synonyms
from rarescene.area_estimation.reference_strata import DESIGN_FIELDS, Strata, field, find_strata
from rarescene.area_estimation.results import Design
from rarescene.area_estimation.training_points import near_training
from rarescene.datasets.labels.fields import read_attributes
from rarescene.datasets.labels.legend import check_class_count
from rarescene.datasets.labels.unlabelled_codes import without_markers
from rarescene.datasets.training_samples import refuse_too_few
from rarescene.errors import InputError
from rarescene.formatting import count, listed
from rarescene.io import headings
from rarescene.io.findings import Findings
from rarescene.io.reprojection import shapes_on
from rarescene.io.shapes import footprint
from rarescene.io.vectors import Layer, read_layer
from rarescene.model.record import Sites
from rarescene.notices import warning
from rarescene.outputs import PathLike

_DRAW_ADVICE = "Draw points with `rarescene sample`, and label those."
_FEW = 10  # points in a stratum, below which a normal interval is rough
_DESIGN_NOTICES = {
    "assumed": warning(
        "These points do not carry a design from `rarescene sample`. They are assumed to be a "
        "simple random sample of this map, or one stratified by its classes. If they were chosen "
        "by eye, every figure here is biased and the intervals mean nothing."
    ),
    "redrawn": "This is not the map that the points were drawn from. The estimates allow for that "
    "by keeping the strata of the draw.",
}


@dataclass(frozen=True, eq=False)
class CheckedReference:
    """A reference sample that has passed the checks, with what the user should be told about it."""

    names: list[str]  # the map's classes, then those that only the points have
    sample: ReferenceSample
    design: Design
    notices: list[str]
    seen_in_training: int  # points that were left out, as on or beside training samples


def read_reference(
    path: PathLike,
    class_map: ClassMap,
    class_field: str | None,
    layer_name: str | None,
    sites: Sequence[Sites] = (),
) -> CheckedReference:
    """Read labelled points from a vector file or a table. `sites` are the places where the map's
    model was trained."""
    findings = Findings()
    grid = class_map.grid
    extent = footprint(grid.transform, grid.width, grid.height)
    layer = read_layer(path, layer_name, class_map.crs, findings, extent)
    if class_map.crs.is_projected or class_map.crs.is_geographic:  # not a site's own grid
        layer = replace(layer, shapes=shapes_on(layer, grid, class_map.source))
    _refuse_training_labels(layer)
    check_class_count(layer.source, len(set(field(layer, "stratum"))))
    names, truth = _reference_classes(layer, class_map, class_field, findings)
    layer, truth = _without_repeats(layer, truth, findings)
    points = _coordinates(layer)
    mapped = class_map.classes_at(points)
    strata = find_strata(layer, mapped, class_map)
    if (mapped == NO_CLASS).all():
        raise InputError(
            f"No point of {path} lies on a class of {class_map.source}. Check that both state the "
            "right coordinate system, and that longitude and latitude are not swapped."
        )

    used = (truth != NO_CLASS) & (mapped != NO_CLASS)
    seen, is_drawn = np.zeros(len(used), bool), strata.design != "assumed"
    seen[used], on_training = near_training(
        sites, class_map, points[used], mapped[used], truth[used], is_drawn
    )
    refuse_too_few(layer.source, seen[used], _DRAW_ADVICE)
    used &= ~seen
    sampled = strata.hectares > 0
    sample = ReferenceSample(
        stratum_hectares=strata.hectares[sampled],
        strata=(np.cumsum(sampled) - 1)[strata.of_points[used]],
        mapped=mapped[used],
        truth=truth[used],
        class_count=len(names),
    )
    refuse_synonyms(layer.source, names, sample, class_map)
    notices = [_DESIGN_NOTICES[strata.design]] if strata.design in _DESIGN_NOTICES else []
    notices += findings.notices + on_training + _left_out_notices(truth, mapped)
    notices += _check_strata(layer, strata, used, seen)
    if extra := names[len(class_map.names) :]:
        notices.append(
            warning(
                f"The points have classes that the map lacks: {listed(extra)}. Their ground "
                "counts as mapped wrongly. Leave a label empty where the class could not be told."
            )
        )
    return CheckedReference(names, sample, strata.design, notices, int(seen.sum()))


def _refuse_training_labels(layer: Layer) -> None:
    """Refuse a file that shows signs of being training labels. A plain list of points passes, since
    nothing in it says how they were chosen."""
    if layer.chip_size is not None:  # `label` picks doubtful and rare chips on purpose
        raise InputError(
            f"{layer.source} holds training labels from `rarescene label`, which are no random "
            "sample. Draw points with `rarescene sample`, and label those with "
            "`rarescene label --points`."
        )
    if (shapely.get_num_coordinates(layer.shapes) > 1).any():
        raise InputError(
            f"{layer.source} holds polygons, lines or groups of points, as training labels do. "
            "Areas can be corrected only by single points that were drawn at random. "
            f"{_DRAW_ADVICE}"
        )
    splits = {split.casefold() for split in field(layer, "split")}
    if splits & {"train", "training"}:
        raise InputError(
            f"{layer.source} marks points as training labels. The map has learnt those, so they "
            f"would hide its mistakes. {_DRAW_ADVICE}"
        )


def _reference_classes(
    layer: Layer, class_map: ClassMap, class_field: str | None, findings: Findings
) -> tuple[list[str], np.ndarray]:
    columns = {
        heading: cells
        for heading, cells in layer.columns.items()
        if headings.plain(heading) not in DESIGN_FIELDS
    }
    own = headings.find(columns, ["label"]) if field(layer, "stratum") else None
    if own and class_field is None:  # the field that `sample` left to be filled in
        labels, codes = columns[own], [""] * len(layer.names)
    else:
        attributes = read_attributes(layer.source, columns, class_field, findings, layer.incidental)
        labels, codes = list(attributes.labels), list(attributes.codes)
    labels = without_markers(layer.source, labels, class_map.codes.tolist(), findings)
    names, truth = match_labels(layer.source, labels, codes, class_map, findings.notices)
    if (truth == NO_CLASS).all():
        raise InputError(
            f"{layer.source} has no labelled points. Fill in the field '{class_field or 'label'}' "
            "with `rarescene label RASTER --points`, in a GIS or in a spreadsheet."
        )
    return names, truth


def _without_repeats(
    layer: Layer, truth: np.ndarray, findings: Findings
) -> tuple[Layer, np.ndarray]:
    """Keep one row for each drawn point, in a file that joins the copies of several
    interpreters."""
    numbers = field(layer, "id")
    if not numbers or not field(layer, "stratum"):
        return layer, truth
    kept: dict[tuple[str, bytes], int] = {}
    for row, key in enumerate(zip(numbers, shapely.to_wkb(layer.shapes), strict=True)):
        earlier = kept.setdefault(key, row)
        if truth[earlier] == NO_CLASS:
            kept[key] = row
        elif truth[row] not in (NO_CLASS, truth[earlier]):
            raise InputError(
                f"{layer.source}: {layer.names[earlier]} and {layer.names[row]} give point "
                f"{key[0]} different labels. Settle on one."
            )
    rows = list(kept.values())
    if repeats := len(truth) - len(rows):
        findings.notices.append(f"Left out: {count(repeats, 'repeat')} of the same points.")
    columns = {heading: [cells[row] for row in rows] for heading, cells in layer.columns.items()}
    names = [layer.names[row] for row in rows]
    return replace(layer, shapes=layer.shapes[rows], columns=columns, names=names), truth[rows]


def _coordinates(layer: Layer) -> np.ndarray:
    points = np.full((len(layer.shapes), 2), np.nan)
    coordinates, owners = shapely.get_coordinates(layer.shapes, return_index=True)
    points[owners] = coordinates
    if field(layer, "stratum") and len(owners) < len(points):
        name = layer.names[np.isnan(points[:, 0]).argmax()]
        raise InputError(f"{layer.source}, {name}: there are no coordinates. Restore them.")
    return points


def _left_out_notices(truth: np.ndarray, mapped: np.ndarray) -> list[str]:
    notices = []
    if outside := int((mapped == NO_CLASS).sum()):
        notices.append(f"Left out: {count(outside, 'point')} off the map or on nodata.")
    if blank := int(((truth == NO_CLASS) & (mapped != NO_CLASS)).sum()):
        notices.append(
            f"Left out: {count(blank, 'point')} without a label. That does no harm if labelling "
            "went in order and stopped, but passing over hard points flatters the map."
        )
    return notices


def _check_strata(layer: Layer, strata: Strata, used: np.ndarray, seen: np.ndarray) -> list[str]:
    """Refuse a sample that has an empty stratum, and return a notice on strata with few points."""
    points = np.bincount(strata.of_points[used], minlength=len(strata.names))
    sampled = strata.hectares > 0
    if empty := [strata.names[each] for each in np.flatnonzero(sampled & (points == 0))]:
        remedy = _DRAW_ADVICE if strata.design == "assumed" else "Label more of the sample."
        apart = " clear of training samples" if seen.any() else ""
        raise InputError(
            f"{layer.source} has no labelled point{apart} on the ground mapped as "
            f"{listed(empty)}, which could therefore be of any class. {remedy}"
        )
    if few := [strata.names[each] for each in np.flatnonzero(sampled & (points < _FEW))]:
        return [
            warning(
                f"Fewer than {_FEW} labelled points lie on the ground mapped as {listed(few)}, so "
                "the intervals are rough there."
            )
        ]
    return []
