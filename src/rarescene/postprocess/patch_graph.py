"""The adjacency graph of a map's patches, on which the sieve merges the small ones."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from rarescene.postprocess.cell_runs import CellRuns


@dataclass(frozen=True, eq=False)
class PatchGraph:
    """Patches, and the borders between them. A patch's id is its index in these arrays.

    Methods that merge patches return a new graph, and the new id of each former patch.
    """

    labels: np.ndarray  # (patches,)
    areas: np.ndarray  # (patches,)
    at_edge: np.ndarray  # (patches,) true if the patch may continue in another tile
    pairs: np.ndarray  # (2, borders) ids of neighbours; after `joined`, the lower id is first
    lengths: np.ndarray  # (borders,) in cell sides

    @classmethod
    def of_runs(cls, runs: CellRuns, areas: np.ndarray) -> tuple[Self, np.ndarray]:
        """Return the patches of a tile, and each run's patch id. `areas` are those of the cells."""
        return cls(runs.values, runs.sums(areas), runs.at_edge(), *runs.borders()).joined()

    def __len__(self) -> int:
        return len(self.labels)

    def joined(self) -> tuple[Self, np.ndarray]:
        """Merge all neighbours that have the same label."""
        alike = self.labels[self.pairs[0]] == self.labels[self.pairs[1]]
        count, ids = components(len(self), self.pairs[:, alike])
        labels = np.zeros(count, self.labels.dtype)
        labels[ids] = self.labels
        pairs = ids[self.pairs[:, ~alike]]
        ends = pairs.min(axis=0), pairs.max(axis=0)
        borders = coo_array((self.lengths[~alike], ends), shape=(count, count)).tocsr().tocoo()
        areas = np.bincount(ids, self.areas, count)
        at_edge = np.bincount(ids, self.at_edge, count) > 0
        return type(self)(labels, areas, at_edge, np.stack(borders.coords), borders.data), ids

    def sieved(self, min_area: float) -> tuple[Self, np.ndarray]:
        """Merge each patch under `min_area` into a larger neighbour.

        The smallest go first, so a patch stays if it is large enough once its holes are filled.
        Small patches at the edge are left, as are their neighbours: their true size is unknown.
        """
        graph, ids = self, np.arange(len(self))
        limit = 0.0
        while True:
            undecided = graph.at_edge & (graph.areas < min_area)
            deferred = undecided.copy()
            deferred[graph.pairs[::-1][undecided[graph.pairs]]] = True
            small, targets = graph._merge_targets((graph.areas < min_area) & ~deferred)
            if not len(small):
                return graph, ids
            limit = max(limit, 1.5 * graph.areas[small].min())
            now = graph.areas[small] <= limit
            roots = np.arange(len(graph))
            roots[small[now]] = targets[now]
            while (roots[roots] != roots).any():  # a target may itself be merged into another
                roots = roots[roots]
            graph, new_ids = replace(graph, labels=graph.labels[roots]).joined()
            ids = new_ids[ids]

    def unsettled(self, min_area: float) -> tuple[Self, np.ndarray]:
        """Return the part of a tile's graph that other tiles bear on, and the mask of its patches:
        those at the edge, and those that a remaining small patch may still merge with."""
        may_merge = (self.areas[self.pairs] < min_area).any(axis=0)
        pairs, kept = self.pairs[:, may_merge], self.at_edge.copy()
        kept[pairs] = True
        ids = kept.cumsum(dtype=np.int32) - 1
        patches = self.labels[kept], self.areas[kept], self.at_edge[kept]
        return type(self)(*patches, ids[pairs], self.lengths[may_merge]), kept

    def _merge_targets(self, movable: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the movable patches that have a larger neighbour, and for each of them the larger
        neighbour with the longest border.

        Of two equal patches the higher id counts as larger, so that no two choose each other.
        """
        first, second = self.pairs
        ascending = self.areas[first] <= self.areas[second]
        smaller, larger = np.where(ascending, self.pairs, self.pairs[::-1])
        borders = np.flatnonzero(movable[smaller])
        keys = self.areas[larger[borders]], self.lengths[borders], smaller[borders]
        best_first = borders[np.lexsort(keys)[::-1]]
        patches, starts = np.unique(smaller[best_first], return_index=True)
        return patches, larger[best_first[starts]]


def adjacent_pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Pair up two arrays of the ids of adjoining cells as (2, n), leaving out ids of −1."""
    both = (first >= 0) & (second >= 0)
    return np.stack([first[both], second[both]])


def components(count: int, pairs: np.ndarray) -> tuple[int, np.ndarray]:
    """Return the number of connected components among `count` nodes with these (2, n) edges, and
    the component of each node."""
    links = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(count, count))
    return connected_components(links, directed=False)
