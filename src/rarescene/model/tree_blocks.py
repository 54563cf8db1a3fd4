"""Evaluates stored decision trees, one block of trees at a time.

A forest is far larger than a processor's cache, so evaluating it whole spends most of the time
waiting for memory. A block fits the cache, so all rows go through one block before the next.
"""

from dataclasses import dataclass
from itertools import pairwise
from threading import Lock
from typing import Any, Self

import numpy as np

from rarescene.model.one_operator import graph_of
from rarescene.model.runtime import session

_BLOCK_NODES = 20_000
# Up to this many rows in all, NumPy evaluates a forest before ONNX Runtime would have started.
_FEW_ROWS = 4000
# Starting it takes longer for larger trees, and its copy of a forest is several times the size.
_ROWS_PER_NODE = 2  # of an average tree


class TreeEvaluator:
    """Adds up the votes of the leaves that rows reach. Threads may share one evaluator.

    NumPy and ONNX Runtime both add in 32 bits and in the order of the trees. So a row's sums are
    the same to the bit with either library, and whatever other rows come with it.
    """

    def __init__(self) -> None:
        self._rows_seen = 0
        self._sessions: list[Any] = []
        self._lock = Lock()

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        """A copy starts afresh, since locks and sessions cannot be copied."""
        return type(self), ()

    def sums(self, forest: "TreeBlock", features: np.ndarray) -> np.ndarray:
        """Map features (n, width) to sums (n, classes). Every call must give the same `forest`."""
        features = np.ascontiguousarray(features, np.float32)
        with self._lock:
            self._rows_seen += len(features)
            if not self._sessions and self._rows_seen > _most_rows_for_numpy(forest):
                self._sessions = [session(block.graph()) for block in _blocks_of(forest)]
            sessions = self._sessions
        sums = np.zeros((len(features), forest.class_count), np.float32)
        if sessions:
            for block_session in sessions:
                sums += block_session.run(None, {"features": features})[0]
        else:
            for block in _blocks_of(forest):
                sums += block.sums(features)
        return sums


@dataclass(frozen=True, eq=False)
class TreeBlock:
    """Consecutive trees, in the arrays that `heads.Trees` describes. Nodes count from 0."""

    class_count: int
    tree: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    vote_node: np.ndarray
    vote_class: np.ndarray
    vote_value: np.ndarray

    def between(self, start: int, stop: int) -> Self:
        """The block of the nodes from `start` up to `stop`, which must be whole trees."""
        votes = np.flatnonzero((start <= self.vote_node) & (self.vote_node < stop))
        return type(self)(
            class_count=self.class_count,
            tree=self.tree[start:stop],
            feature=self.feature[start:stop],
            threshold=self.threshold[start:stop],
            left=self.left[start:stop] - start,
            right=self.right[start:stop] - start,
            vote_node=self.vote_node[votes] - start,
            vote_class=self.vote_class[votes],
            vote_value=self.vote_value[votes],
        )

    def sums(self, features: np.ndarray) -> np.ndarray:
        """Add up the leaves' votes in NumPy, which is slow per row but needs no start-up."""
        roots = _roots(self.tree)
        rows = np.tile(np.arange(len(features)), len(roots))
        nodes = np.repeat(roots, len(features))
        moving = np.arange(len(nodes))
        while len(moving := moving[self.feature[nodes[moving]] >= 0]):
            at = nodes[moving]
            goes_left = features[rows[moving], self.feature[at]] <= self.threshold[at]
            nodes[moving] = np.where(goes_left, self.left[at], self.right[at])
        votes = np.zeros((len(self.tree), self.class_count), np.float32)
        np.add.at(votes, (self.vote_node, self.vote_class), self.vote_value)
        sums = np.zeros((len(features), self.class_count), np.float32)
        for leaves in nodes.reshape(len(roots), len(features)):
            sums += votes[leaves]
        return sums

    def graph(self) -> bytes:
        """The block as an ONNX graph from `features` to the sums of the leaves' votes."""
        splits = self.feature >= 0
        integers = {
            "nodes_treeids": self.tree,
            "nodes_nodeids": np.arange(len(self.tree)),
            "nodes_featureids": self.feature * splits,
            "nodes_truenodeids": self.left * splits,
            "nodes_falsenodeids": self.right * splits,
            "target_treeids": self.tree[self.vote_node],
            "target_nodeids": self.vote_node,
            "target_ids": self.vote_class,
        }
        reals = {"nodes_values": self.threshold, "target_weights": self.vote_value}
        modes = {"nodes_modes": np.where(splits, b"BRANCH_LEQ", b"LEAF")}
        attributes = [
            {"name": name, "type": kind.upper(), kind: values.tolist()}
            for kind, arrays in (("ints", integers), ("floats", reals), ("strings", modes))
            for name, values in arrays.items()
        ]
        node = {
            "op_type": "TreeEnsembleRegressor",
            "domain": "ai.onnx.ml",
            "input": ["features"],
            "output": ["sums"],
            "attribute": [{"name": "n_targets", "type": "INT", "i": self.class_count}, *attributes],
        }
        return graph_of(node, {"features": "FLOAT", "sums": "FLOAT"})


def _most_rows_for_numpy(forest: TreeBlock) -> float:
    return max(_FEW_ROWS, _ROWS_PER_NODE * len(forest.tree) / max(len(_roots(forest.tree)), 1))


def _blocks_of(forest: TreeBlock) -> list[TreeBlock]:
    """Split a forest into blocks that fit the cache. Blocks without votes are left out."""
    roots = _roots(forest.tree)
    starts = roots[np.unique(roots // _BLOCK_NODES, return_index=True)[1]].tolist()
    blocks = (forest.between(*span) for span in pairwise([*starts, len(forest.tree)]))
    return [block for block in blocks if len(block.vote_node)]


def _roots(tree: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(tree, prepend=tree[:1] - 1))
