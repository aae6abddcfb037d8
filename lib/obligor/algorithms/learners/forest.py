"""Fitted trees as flat arrays on raw values, whoever grew them.

Scoring, contributions and SQL all read these arrays in double precision, so they agree.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from obligor.algorithms.preprocessing.unseen import UNSEEN
from obligor.algorithms.solvers.compiled import HIGHEST, compiled, walk_trees
from obligor.core.sql import QueryBuilder, cases, number, summed
from obligor.core.stored import stored

_TINY_WEIGHT = 1e-30  # Gives two children without weight equal shares.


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
    An inner node's value is the mean of the training rows under it. A row whose value is `UNSEEN`
    goes down both sides of a split, in the training rows' shares.
    """

    base: float
    roots: np.ndarray
    depths: np.ndarray
    left: np.ndarray
    column: np.ndarray
    cut: np.ndarray
    missing_left: np.ndarray
    value: np.ndarray
    right_share: np.ndarray = field(default_factory=lambda: np.zeros(0))
    """Empty in a model of format 1, whose design marks nothing as unseen."""

    @staticmethod
    def of(base: float, trees: Iterable[Sequence[Node] | np.ndarray]) -> "Forest":
        """A tree is its nodes, root first, or an array with a row of the same fields for each."""
        tables = [np.asarray(tree, float) for tree in trees]
        value, weight, left, right, column, cut, missing_left = np.concatenate(tables).T.copy()
        sizes = list(map(len, tables))
        roots = np.cumsum([0, *sizes[:-1]])
        tree = np.repeat(np.arange(len(tables)), sizes)
        is_split = left >= 0
        left, right = (child.astype(int) + roots[tree] for child in (left, right))

        levels = [roots]  # Each holds the children of the one before, in pairs.
        depths = np.zeros(len(tables), int)
        while len(splits := levels[-1][is_split[levels[-1]]]):
            depths[tree[splits]] = len(levels)
            levels.append(np.column_stack([left[splits], right[splits]]).ravel())
        share = np.zeros(len(value))
        for level in reversed(levels):
            splits = level[is_split[level]]
            children = left[splits], right[splits]
            lower, upper = (weight[child] + _TINY_WEIGHT for child in children)
            share[splits] = upper / (lower + upper)
            lower, upper = (value[child] for child in children)
            value[splits] = lower + share[splits] * (upper - lower)

        order = np.concatenate(levels)
        order = order[np.argsort(tree[order], kind="stable")]
        position = np.zeros(len(value), np.uint32)
        position[order] = np.arange(len(order))
        is_split = is_split[order]
        return Forest(
            base,
            position[roots],
            depths,
            left=position[np.where(is_split, left[order], order)],
            column=np.where(is_split, column[order], 0).astype(np.uint32),
            cut=np.where(is_split, cut[order].clip(-HIGHEST, HIGHEST), 0.0),
            missing_left=(missing_left[order] > 0) | ~is_split,
            value=value[order],
            right_share=share[order],
        )

    @cached_property
    def is_leaf(self) -> np.ndarray:
        return self.left == np.arange(len(self.left))

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        """Each row is laid out twice, with missing as lowest and as highest, to spare a branch."""
        slot = (2 * self.column + ~self.missing_left).astype(np.uint32)
        cut = np.where(self.is_leaf, np.inf, self.cut)
        return self.roots, self.depths, self.left, slot, cut, self.value

    def _walk(self, x: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The scores. Unless `steps` is empty, it receives the contributions."""
        scores = np.full(len(x), self.base)
        unseen = np.flatnonzero((x == UNSEEN).any(axis=1) & bool(len(self.right_share)))
        finite = np.minimum(x, HIGHEST) if len(unseen) else x
        walk_trees(np.ascontiguousarray(finite.T), *self._arrays, scores, steps)
        if len(unseen):
            own_steps = _walk_both_ways(x[unseen], *self._arrays, self.right_share)
            scores[unseen] = self.mean + own_steps.sum(axis=1)
            if steps.size:
                steps[unseen] = own_steps
        return scores

    @property
    def mean(self) -> float:
        """The score of the average training row."""
        return self.base + self.value[self.roots].sum()

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self._walk(x, np.zeros((0, 0)))

    def contributions(self, x: np.ndarray) -> np.ndarray:
        """What the splits on each column add along a row's paths. They sum to score minus mean."""
        steps = np.zeros(x.shape)
        self._walk(x, steps)
        return steps

    def sql(self, query: QueryBuilder, x: Sequence[str]) -> str:
        """Each subtree is written once, and is evaluated only for the rows that reach it."""
        marker = number(UNSEEN)
        unseen = query.add([cases([(f"{column} = {marker}", "1")], "0") for column in x])
        lowered = query.add(
            [cases([(f"{column} = {marker}", f"-{marker}")], column) for column in x]
        )

        def tree(node: int) -> str:
            if self.is_leaf[node]:
                return number(self.value[node])
            child = self.left[node]
            column = self.column[node]
            cut = number(self.cut[node])

            def split(value: str, left: str, right: str) -> tuple[list[tuple[str, str]], str]:
                # A null fails either test, and so takes the second branch.
                if self.missing_left[node]:
                    return [(f"{value} >= {cut}", right)], left
                return [(f"{value} < {cut}", left)], right

            left = tree(child)
            right = tree(child + 1)
            branches, otherwise = split(x[column], left, right)
            if not len(self.right_share):
                return cases(branches, otherwise)
            if self.is_leaf[child] and self.is_leaf[child + 1]:
                mean = (f"{unseen[column]} = 1", number(self.value[node]))
                return cases([mean, *branches], otherwise)
            # An unseen value is lowest in the first test and highest in the second: it passes both.
            share = self.right_share[node]
            left = f"(1 - {unseen[column]} * {number(share)}) * {left}"
            right = f"(1 - {unseen[column]} * {number(1 - share)}) * {right}"
            sides = split(lowered[column], left, "0"), split(x[column], "0", right)
            return summed([cases(*side) for side in sides])

        return summed([number(self.base), *query.add(list(map(tree, self.roots)))])


@compiled
def _walk_both_ways(
    x: np.ndarray,
    roots: np.ndarray,
    _depths: np.ndarray,
    left: np.ndarray,
    slot: np.ndarray,
    cut: np.ndarray,
    value: np.ndarray,
    right_share: np.ndarray,
) -> np.ndarray:
    """The contributions of rows that have unseen values, which themselves contribute nothing."""
    steps = np.zeros(x.shape)
    for row in range(len(x)):
        waiting = [(np.int64(root), 1.0) for root in roots]
        while waiting:
            node, weight = waiting.pop()
            child = np.int64(left[node])
            if child == node:
                continue
            column = slot[node] >> 1
            cell = x[row, column]
            if cell == UNSEEN:
                waiting.append((child, weight * (1 - right_share[node])))
                waiting.append((child + 1, weight * right_share[node]))
            else:
                child += np.int64(slot[node] & 1 == 1 if np.isnan(cell) else cell >= cut[node])
                steps[row, column] += weight * (value[child] - value[node])
                waiting.append((child, weight))
    return steps
