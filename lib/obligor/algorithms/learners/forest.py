"""Fitted trees as flat arrays on raw values, whoever grew them.

Scoring, contributions and SQL all read these arrays in double precision, so they agree.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from obligor.algorithms.solvers.compiled import HIGHEST, walk_trees
from obligor.core.stored import stored


class Node(NamedTuple):
    """A leaf has no children. A row goes left if its value is under `cut`."""

    value: float
    weight: float
    left: int = -1
    right: int = -1
    column: int = 0
    cut: float = 0.0
    missing_left: bool = False


@stored("forest")
@dataclass(frozen=True)
class Forest:
    """The score is `base` plus one leaf's value from each tree.

    A node's right child follows its left one. A leaf is its own child and sends every row left.
    An inner node's value is the mean of the training rows under it.
    """

    base: float
    roots: np.ndarray
    depths: np.ndarray
    left: np.ndarray
    column: np.ndarray
    cut: np.ndarray
    missing_left: np.ndarray
    value: np.ndarray

    @staticmethod
    def of(base: float, trees: Iterable[Sequence[Node]]) -> "Forest":
        """Each tree's root is its first node."""
        flat: list[list] = []
        roots, depths = [], []

        def place(tree: Sequence[Node], node: Node, at: int) -> tuple[int, float]:
            if node.left < 0:
                flat[at] = [at, 0, 0.0, True, node.value]
                return 0, node.value
            first, children = len(flat), (tree[node.left], tree[node.right])
            flat.extend([[], []])
            below, means = zip(
                *(place(tree, each, first + side) for side, each in enumerate(children)),
                strict=True,
            )
            right_share = (children[1].weight + 1e-30) / (
                children[0].weight + children[1].weight + 2e-30
            )
            mean = means[0] + right_share * (means[1] - means[0])
            flat[at] = [
                first,
                node.column,
                min(max(node.cut, -HIGHEST), HIGHEST),
                node.missing_left,
                mean,
            ]
            return max(below) + 1, mean

        for tree in trees:
            roots.append(len(flat))
            flat.append([])
            depths.append(place(tree, tree[0], roots[-1])[0])
        types = (np.uint32, np.uint32, float, bool, float)
        arrays = (
            np.array(each, kind) for each, kind in zip(zip(*flat, strict=True), types, strict=True)
        )
        return Forest(base, np.array(roots, np.uint32), np.array(depths), *arrays)

    @cached_property
    def is_leaf(self) -> np.ndarray:
        return self.left == np.arange(len(self.left))

    @cached_property
    def _walk(self) -> tuple[np.ndarray, ...]:
        """Each row is laid out twice, with missing as lowest and as highest, to spare a branch."""
        slot = (2 * self.column + ~self.missing_left).astype(np.uint32)
        return (
            self.roots,
            self.depths,
            self.left,
            slot,
            np.where(self.is_leaf, np.inf, self.cut),
            self.value,
        )

    def predict(self, x: np.ndarray) -> np.ndarray:
        scores = np.full(len(x), self.base)
        walk_trees(np.ascontiguousarray(x.T), *self._walk, scores, np.zeros((0, 0)))
        return scores

    def contributions(self, x: np.ndarray) -> np.ndarray:
        """What the splits on each column add along a row's paths. They sum to score minus mean."""
        steps = np.zeros(x.shape)
        walk_trees(np.ascontiguousarray(x.T), *self._walk, np.zeros(len(x)), steps)
        return steps
