"""Reading parts of an xarray variable, whether it is in memory, in a file or made by Dask."""

import math
import sys
import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

Step = tuple[int, ...]  # a band's index along each dimension but y and x
_Key = tuple[int, ...]  # a chunk's index along every dimension

_LEAST_CACHE, _MOST_CACHE = 2**28, 2**30  # bytes
_BYTES_AT_ONCE = 2**27
_MOST_PLANNED = 200_000  # chunks whose tasks are all held in memory
_USUAL_CHUNK = 512  # pixels a side, of an array that Dask has not cut up
_LEAST_LATTICE, _MOST_LATTICE = 3, 12  # chunks a side


class ChunkCache:
    """The chunks that were used last, for all the variables of one object.

    It grows whenever a chunk that it dropped is needed again, as happens if a map's windows are
    lower than the chunks.
    """

    def __init__(self) -> None:
        self.total_bytes = 0  # of the object
        self.lock = threading.RLock()
        self._chunks: OrderedDict[Hashable, np.ndarray] = OrderedDict()
        self._dropped: OrderedDict[Hashable, int] = OrderedDict()  # the bytes of each
        self._bytes, self._dropped_bytes, self._room = 0, 0, _LEAST_CACHE

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle without the chunks."""
        return ChunkCache, (), {"total_bytes": self.total_bytes}

    @property
    def holds_all(self) -> bool:
        """Whether the object is so small that no chunk is ever computed twice."""
        return self.total_bytes <= _LEAST_CACHE

    def get(self, key: Hashable) -> np.ndarray | None:
        """The chunk, if it is kept."""
        if key in self._chunks:
            self._chunks.move_to_end(key)
        return self._chunks.get(key)

    def add(self, key: Hashable, chunk: np.ndarray) -> None:
        """Keep a chunk, in place of those that were unused for longest."""
        if size := self._dropped.pop(key, 0):
            self._dropped_bytes -= size
            self._room = min(self._room + size, _MOST_CACHE)
        while self._chunks and self._bytes + chunk.nbytes > self._room:
            oldest, dropped = self._chunks.popitem(last=False)
            self._dropped[oldest] = dropped.nbytes
            self._bytes -= dropped.nbytes
            self._dropped_bytes += dropped.nbytes
        while self._dropped_bytes > _MOST_CACHE:  # no cache would have kept these
            self._dropped_bytes -= self._dropped.popitem(last=False)[1]
        self._chunks[key] = chunk
        self._bytes += chunk.nbytes

    def clear(self) -> None:
        """Drop all chunks."""
        with self.lock:
            self._chunks.clear()
            self._bytes = 0


class ChunkedArray:
    """A variable, with its dimensions in the order of `dims`, which end in y and x."""

    def __init__(self, variable: Any, dims: Sequence[Hashable], cache: ChunkCache) -> None:
        self._variable, self._dims, self.cache = variable, tuple(dims), cache
        self._scheduler: str | None = None  # by default the user's
        self.dtype: np.dtype = variable.dtype
        self.shape = tuple(variable.sizes[dim] for dim in dims)
        self.is_dask = variable.chunks is not None
        self.is_loaded = not self.is_dask and bool(getattr(variable, "_in_memory", False))
        if self.is_dask:
            self._edges = [np.cumsum([0, *variable.chunksizes[dim]]) for dim in dims]
        else:
            sides = [1] * (len(dims) - 2) + [_USUAL_CHUNK] * 2
            self._edges = [
                np.append(np.arange(0, size, side), size)
                for size, side in zip(self.shape, sides, strict=True)
            ]
        *_, rows, columns = largest = [int(np.diff(edges).max()) for edges in self._edges]
        self.chunk_shape = rows, columns
        self._chunk_bytes = math.prod(largest) * self.dtype.itemsize
        cache.total_bytes += variable.nbytes

    @cached_property
    def is_on_cluster(self) -> bool:
        """Whether it was persisted on a Dask cluster, and so only its client can read it."""
        distributed = sys.modules.get("distributed")
        return bool(self.is_dask and distributed and distributed.futures_of(self._variable.data))

    def read(self, steps: Sequence[Step], rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The (steps, rows, columns) values at ascending rows and columns, as a new array."""
        values = np.empty((len(steps), len(rows), len(columns)), self.dtype.newbyteorder("="))
        if self.is_loaded:
            whole = self._in_order(self._variable.values)
            down, across = _as_slice(rows), _as_slice(columns)
            for out, step in zip(values, steps, strict=True):
                out[...] = _part(whole[step], down, across)
            return values
        by_chunk: dict[_Key, list[tuple[int, Step]]] = {}
        for at, step in enumerate(steps):
            places = [_place(*pair) for pair in zip(self._edges, step, strict=False)]
            key = tuple(chunk for chunk, _ in places)
            by_chunk.setdefault(key, []).append((at, tuple(index for _, index in places)))
        row_spans, column_spans = _spans(self._edges[-2], rows), _spans(self._edges[-1], columns)
        keys = [(*own, r, c) for r, c, own in product(row_spans, column_spans, by_chunk)]
        for key, chunk in self._chunks(keys):
            (to_rows, down), (to_columns, across) = row_spans[key[-2]], column_spans[key[-1]]
            for at, step in by_chunk[key[:-2]]:
                values[at, to_rows, to_columns] = _part(chunk[step], down, across)
        return values

    @property
    def lattice(self) -> int | None:
        """How many chunks a side an overview is made from, or None if it is made from all.

        Skipping pixels saves Dask no work, so the overview of a large array skips chunks.
        """
        if not self.is_dask or self.cache.holds_all:
            return None
        counts = [len(edges) - 1 for edges in self._edges[-2:]]
        affordable = math.isqrt(_MOST_CACHE * math.prod(counts) // self.cache.total_bytes)
        side = min(max(affordable, _LEAST_LATTICE), _MOST_LATTICE)
        return side if side < max(counts) else None

    def within_lattice(self, indices: np.ndarray, axis: int) -> np.ndarray:
        """For an overview: each row or column, moved to the nearest in the `lattice` of chunks."""
        edges, side = self._edges[axis], self.lattice
        if side is None or len(_spans(edges, indices)) <= side:
            return indices
        centres = indices[0] + (np.arange(side) + 0.5) * np.ptp(indices) / side
        chunks = np.searchsorted(edges, centres, "right") - 1
        nearest = chunks[np.searchsorted((centres[1:] + centres[:-1]) / 2, indices)]
        return np.asarray(indices.clip(edges[nearest], edges[nearest + 1] - 1))

    def samples(self) -> Iterator[np.ndarray]:
        """All values, some rows at a time, if they are in memory. Otherwise the middle chunk."""
        if not self.is_loaded:
            yield next(self._chunks([tuple((len(edges) - 1) // 2 for edges in self._edges)]))[1]
            return
        whole = self._in_order(self._variable.values)
        for step, row in product(np.ndindex(self.shape[:-2]), self._edges[-2][:-1]):
            yield whole[step][row : row + _USUAL_CHUNK]

    def _chunks(self, keys: Sequence[_Key]) -> Iterator[tuple[_Key, np.ndarray]]:
        """Yield the chunks in any order. Dask computes several of the missing ones at once."""
        with self.cache.lock:
            kept = {key: self.cache.get((self, key)) for key in keys}
        missing = [key for key in keys if kept[key] is None]
        while kept:
            key, chunk = kept.popitem()
            if chunk is not None:
                yield key, chunk
        at_once = max(1, _BYTES_AT_ONCE // self._chunk_bytes)
        for start in range(0, len(missing), at_once):
            with self.cache.lock:  # another thread may have computed some meanwhile
                found = {k: self.cache.get((self, k)) for k in missing[start : start + at_once]}
                new = [key for key, chunk in found.items() if chunk is None]
                for key, chunk in zip(new, self._computed(new), strict=True):
                    self.cache.add((self, key), chunk)
                    found[key] = chunk
            yield from ((key, chunk) for key, chunk in found.items() if chunk is not None)

    def _computed(self, keys: Sequence[_Key]) -> list[np.ndarray]:
        if not keys:
            return []
        is_local = self.is_dask and not self.is_on_cluster
        if is_local and self._variable.data.npartitions <= _MOST_PLANNED:
            parts = self._from_graph(keys)
        else:
            parts = [self._variable.isel(self._slices(key)).data for key in keys]
            if self.is_dask:
                import dask

                parts = list(dask.compute(*parts, scheduler=self._scheduler))
        return [self._in_order(np.asarray(part)) for part in parts]

    def _slices(self, key: _Key) -> dict[Hashable, slice]:
        places = zip(self._dims, self._edges, key, strict=True)
        return {dim: slice(*edges[at : at + 2].tolist()) for dim, edges, at in places}

    def _from_graph(self, keys: Sequence[_Key]) -> list[Any]:
        """Compute chunks from a graph that is optimised once. Dask's `compute` goes through the
        whole graph at every call, which takes far longer than a chunk does."""
        from dask.base import get_scheduler
        from dask.optimization import cull

        array, graph = self._optimised
        order = [self._dims.index(dim) for dim in self._variable.dims]
        names = [(array.name, *(key[axis] for axis in order)) for key in keys]
        compute = get_scheduler(scheduler=self._scheduler, collections=[array])
        return list(compute(cull(graph, names)[0], names))

    @cached_property
    def _optimised(self) -> tuple[Any, dict[Any, Any]]:
        import dask

        (array,) = dask.optimize(self._variable.data)
        return array, dict(array.dask)

    def __getstate__(self) -> dict[str, Any]:
        """A copy computes its own chunks. On a worker, it would otherwise wait for tasks that need
        the threads which are waiting for it."""
        state = {name: value for name, value in vars(self).items() if name != "_optimised"}
        return state | {"_scheduler": "synchronous"}

    def _in_order(self, values: np.ndarray) -> np.ndarray:
        return values.transpose(self._variable.get_axis_num(self._dims))


def _place(edges: np.ndarray, index: int) -> tuple[int, int]:
    """The chunk that holds an index along one dimension, and the index within it."""
    chunk = int(edges.searchsorted(index, "right")) - 1
    return chunk, index - int(edges[chunk])


def _spans(edges: np.ndarray, indices: np.ndarray) -> dict[int, tuple[slice, slice | np.ndarray]]:
    """For each chunk that holds some of the ascending indices: which they are, and where in it."""
    starts = indices.searchsorted(edges)
    spans = {}
    for chunk in np.flatnonzero(np.diff(starts)).tolist():
        own = slice(starts[chunk], starts[chunk + 1])
        spans[chunk] = own, _as_slice(indices[own] - edges[chunk])
    return spans


def _as_slice(indices: np.ndarray) -> slice | np.ndarray:
    """The indices as a slice if they follow each other, since that is far quicker to copy."""
    is_run = len(indices) and (np.diff(indices) == 1).all()
    return slice(indices[0], indices[-1] + 1) if is_run else indices


def _part(band: np.ndarray, rows: slice | np.ndarray, columns: slice | np.ndarray) -> np.ndarray:
    are_listed = isinstance(rows, np.ndarray) and isinstance(columns, np.ndarray)
    return band[np.ix_(rows, columns)] if are_listed else band[rows, columns]  # type: ignore[arg-type]
