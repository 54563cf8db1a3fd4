"""Which parts of a multi-part feature belong together. Shapes are in pixels.

A field that a track cuts in two is one place. The fields of a whole class, dissolved into one
feature, are many.
"""

import numpy as np
import shapely

from rarescene.model_selection.grouping import linked_groups

_TOUCHING = 0.01  # pixels
_NARROW_GAP = 2.01  # pixels
_NARROW_SHARE = 0.2  # of the smaller part's side, for imagery in which a track is many pixels wide
_MOST_PIECES = 6  # of one place; more are a landscape of fields with tracks between them
_SLIVER = 0.1  # of the largest piece's area; smaller pieces are not counted


def group_parts(parts: np.ndarray, features: np.ndarray) -> np.ndarray:
    """A number from 0 up for each part, shared by the parts of one feature that touch or nearly
    touch. Points are never joined to each other."""
    merged = np.flatnonzero(np.bincount(features)[features] > 1)
    areas, is_point = shapely.area(parts), shapely.get_dimensions(parts) == 0
    reach = np.maximum(_NARROW_GAP, _NARROW_SHARE * np.sqrt(areas))
    extended = merged[~is_point[merged]]
    margins = reach[extended, None] * (-1, -1, 1, 1)
    boxes = shapely.box(*(shapely.bounds(parts[extended]) + margins).T)
    first, second = shapely.STRtree(parts[merged]).query(boxes)
    first, second = extended[first], merged[second]
    # The larger comes first, since it is the one whose outline is worth indexing.
    ordered = (areas[first] > areas[second]) | (areas[first] == areas[second]) & (first != second)
    pairs = np.stack([first, second])[:, ordered & (features[first] == features[second])]
    shapely.prepare(parts[pairs[0]])
    pairs = pairs[:, shapely.dwithin(*parts[pairs], reach[pairs[1]])]

    groups = linked_groups(len(parts), pairs)
    largest = np.zeros(len(parts))
    np.maximum.at(largest, groups, areas)
    pieces = np.bincount(groups, areas >= _SLIVER * largest[groups])
    too_many = pieces[groups[pairs[0]]] > _MOST_PIECES
    too_many[too_many] = ~shapely.dwithin(*parts[pairs[:, too_many]], _TOUCHING)
    return linked_groups(len(parts), pairs[:, ~too_many])
