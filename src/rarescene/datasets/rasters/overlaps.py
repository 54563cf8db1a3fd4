"""Whose ground it is where labels of different classes overlap. Shapes are in pixels.

A polygon that lies within one of another class has its ground to itself, as a point or a line has
its pixels. Ground on which two polygons merely overlap goes to neither. Each pair is judged by the
shapes as they were drawn, so neither their order nor the depth of nesting matters.
"""

from collections.abc import Iterator

import numpy as np
import shapely

from rarescene.datasets.labels.legend import Legend
from rarescene.formatting import count, listing
from rarescene.io.findings import Findings
from rarescene.io.shapes import simple_parts
from rarescene.notices import warning

_WITHIN = 0.75  # the share of a polygon that must lie in another
_ROUNDING = 0.01  # pixels; neighbours whose common edge is out by less do not overlap
_LINE_REACH = 0.75  # pixels; a line passes nearer than this to the centre of every pixel it meets
_THINNEST = 0.25  # pixels; a thinner remnant of a polygon is a sliver
_FEW_PIXELS = 4
_MUCH_DISPUTED = 0.05  # the share of a class's ground


def resolve_overlaps(
    parts: np.ndarray,
    labels: np.ndarray,
    frame: shapely.Polygon,
    legend: Legend,
    findings: Findings,
) -> np.ndarray:
    """Single points, lines and polygons, each less the ground that is not its own. Those that lie
    off the raster's `frame` stay as they are."""
    shapely.prepare(frame)
    near, dimensions = shapely.intersects(frame, parts), shapely.get_dimensions(parts)
    polygons = np.flatnonzero(near & (dimensions == 2))
    if not len(polygons):
        return parts
    tree, areas = shapely.STRtree(parts[polygons]), shapely.area(parts)

    small, large = polygons[tree.query(parts[polygons])]
    ordered = (areas[small] < areas[large]) | (areas[small] == areas[large]) & (small < large)
    small, large = np.stack([small, large])[:, ordered & (labels[small] != labels[large])]
    small, large, shared = _overlapping(parts, small, large)
    nested = _are_nested(areas, small, large, shared)

    marks = np.flatnonzero(near & (dimensions < 2))
    footprints = parts.copy()
    footprints[marks] = _pixels_of(parts[marks])
    specks = np.unique(small[nested & (areas[small] < _FEW_PIXELS)])
    footprints[specks] = _with_own_pixel(parts[specks])
    mark, under = tree.query(footprints[marks])
    mark, under = marks[mark], polygons[under]
    differ = (labels[mark] != labels[under]) & (areas[under] > 1)
    mark, under = mark[differ], under[differ]
    shapely.prepare(parts[under])
    meet = shapely.intersects(parts[under], _shrunk(footprints[mark]))
    mark, under = mark[meet], under[meet]

    own = parts.copy()
    losers = np.concatenate([large, small[~nested], under])
    taken = np.concatenate([footprints[small], parts[large[~nested]], footprints[mark]])
    for loser, rows in _rows_by_value(losers):
        own[loser] = _without(parts[loser], taken[rows])

    inner = np.unique(small[nested])
    if len(inner) or len(mark):
        findings.notices.append(
            "Labels that lie within a polygon of another class have their ground to themselves "
            f"({len(inner) + len(np.unique(mark)):,})."
        )
    if not nested.all():
        disputed = shapely.intersection(shapely.union_all(shared[~nested]), frame)
        pixels = shapely.difference(disputed, shapely.union_all(own[inner])).area
        pairs = np.stack([labels[small], labels[large]])[:, ~nested]
        lost = np.bincount(pairs.ravel(), np.tile(shapely.area(shared[~nested]), 2))
        is_much = (lost > _MUCH_DISPUTED * np.bincount(labels, areas * near)[: len(lost)]).any()
        _note_disputed(pixels, pairs, bool(is_much), legend, findings)
    return own


def _overlapping(
    parts: np.ndarray, small: np.ndarray, large: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Those pairs of polygons that share ground, and that ground. Most pairs are neighbours or lie
    wholly within each other, which is much quicker to test than an intersection is to compute."""
    shapely.prepare(parts[large])
    shared, within = parts[small], shapely.covers(parts[large], parts[small])
    others, inverse = np.unique(small[~within], return_inverse=True)
    crossing = np.zeros(len(small), bool)
    crossing[~within] = shapely.intersects(parts[large[~within]], _shrunk(parts[others])[inverse])
    shared[crossing] = shapely.intersection(shared[crossing], parts[large[crossing]])
    kept = within | crossing
    return small[kept], large[kept], shared[kept]


def _are_nested(
    areas: np.ndarray, small: np.ndarray, large: np.ndarray, shared: np.ndarray
) -> np.ndarray:
    """For each overlapping pair, whether the smaller polygon lies within the larger, or within
    several much larger ones together, as a pond does on the border of two forests."""
    common = shapely.area(shared)
    # Two outlines of one place stick out of each other about equally.
    surrounds = areas[large] - common > np.maximum(4 * (areas[small] - common), 0.01 * areas[large])
    nested = surrounds & (common >= _WITHIN * areas[small])
    hosts = np.flatnonzero(areas[large] >= 2 * areas[small])
    could_be = np.bincount(small[hosts], common[hosts], len(areas)) >= _WITHIN * areas
    could_be[small[nested]] = False
    hosts = hosts[could_be[small[hosts]]]
    for polygon, rows in _rows_by_value(small[hosts]):
        covered = shapely.union_all(shared[hosts[rows]]).area
        nested[hosts[rows]] = covered >= _WITHIN * areas[polygon]
    # What pokes out of one surrounding polygon into the next is still the inner one's.
    pokes = (areas[large] >= 2 * areas[small]) & (common <= (1 - _WITHIN) * areas[small])
    return np.asarray(nested | pokes & np.isin(small, small[nested]))


def _pixels_of(marks: np.ndarray) -> np.ndarray:
    """For each point or line, a polygon that holds the centres of the pixels that it lies on."""
    pixels, is_point = marks.copy(), shapely.get_dimensions(marks) == 0
    corners = np.floor(shapely.get_coordinates(marks[is_point]))
    pixels[is_point] = shapely.box(*corners.T, *(corners + 1).T)
    pixels[~is_point] = shapely.buffer(marks[~is_point], _LINE_REACH, quad_segs=3)
    return pixels


def _with_own_pixel(polygons: np.ndarray) -> np.ndarray:
    """Small polygons, each with the pixel that it is sampled on if it misses that one's centre."""
    pixels = _pixels_of(shapely.point_on_surface(polygons))
    has_centre = shapely.contains(polygons, shapely.centroid(pixels))
    return np.where(has_centre, polygons, shapely.union(polygons, pixels))


def _shrunk(polygons: np.ndarray) -> np.ndarray:
    return np.asarray(shapely.buffer(polygons, -_ROUNDING, join_style="mitre"))


def _without(polygon: shapely.Polygon, taken: np.ndarray) -> shapely.MultiPolygon:
    """What is left of a polygon, without slivers: each of those would be given a sample."""
    pieces, _ = simple_parts(np.array([polygon.difference(shapely.union_all(taken))]))
    areas = shapely.area(pieces)
    wide = (2 * areas >= _THINNEST * shapely.length(pieces)) & (areas >= 1)
    return shapely.MultiPolygon(list(pieces[wide | (areas > polygon.area / 2)]))


def _rows_by_value(values: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    order = np.argsort(values, kind="stable")
    distinct, starts = np.unique(values[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, starts[1:]), strict=False)


def _note_disputed(
    pixels: float, pairs: np.ndarray, is_much: bool, legend: Legend, findings: Findings
) -> None:
    """Say how much ground went to neither class. `pairs` has the (2, overlaps) classes."""
    if not round(pixels) and not is_much:
        return
    classes, counts = np.unique(np.sort(pairs, axis=0), axis=1, return_counts=True)
    names = [
        f"{legend.names[first]} and {legend.names[second]}"
        for first, second in classes.T[np.argsort(-counts, kind="stable")]
    ]
    sentence = (
        f"Polygons of different classes overlap in {count(pairs.shape[1], 'place')} "
        f"({listing(names, 3)}). That ground, {count(round(pixels), 'pixel')}, is given to neither."
    )
    findings.notices.append(warning(sentence) if is_much else sentence)
