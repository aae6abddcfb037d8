"""The few loops that neither NumPy nor BLAS can do. All are single-threaded, as Spark tasks are."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np

MISSING_BIN = 255  # The last value of a byte.
HIGHEST = 1.7e308  # Above any real value, yet below the largest double, which is SQL's infinity.


def compiled(function: Callable[..., Any]) -> Any:
    """Cached on disk, if Numba has a writable folder."""
    with suppress(RuntimeError, OSError):
        cached = numba.njit(cache=True, nogil=True)(function)
        if numba.config.DISABLE_JIT:
            return cached
        # For a package in a zip file, Numba would not try its folder until the first call.
        os.makedirs(cached.stats.cache_path, exist_ok=True)
        if os.access(cached.stats.cache_path, os.W_OK):
            return cached
    return numba.njit(nogil=True)(function)


@compiled
def bin_column(values: np.ndarray, cuts: np.ndarray, codes: np.ndarray) -> None:
    """Counts the cuts at or below each value. `cuts` is padded to 256 with infinity.

    NaN and infinity, which marks an unseen value, get `MISSING_BIN`.
    """
    count = np.searchsorted(cuts, np.inf)
    for first in range(0, len(values), 2048):
        part = values[first : first + 2048]
        own = codes[first : first + 2048]
        own[:] = 0
        for cut in cuts[: count if count < 32 else 0]:  # With so few, comparing each is quicker.
            for row in range(len(part)):
                own[row] += part[row] >= cut
        step = 128 if count >= 32 else 0
        while step:  # All rows take each step of a binary search together, to overlap their waits.
            ahead = cuts[step - 1 :]
            for row in range(len(part) if step <= count else 0):
                own[row] += step * (ahead[own[row]] <= part[row])
            step //= 2
        for row in range(len(part)):
            own[row] = own[row] if part[row] < np.inf else MISSING_BIN


@compiled
def sum_by_bin(
    codes: np.ndarray, x: np.ndarray, factors: np.ndarray, pairs: np.ndarray, bins: int
) -> np.ndarray:
    """For each column and bin, the products of each pair of `factors`: plain, and times x.

    All matrices have their rows last.
    """
    series = -(-len(pairs) // 8) * 8
    rows = x.shape[1]  # Whole vectors of the processor.
    sums = np.zeros((len(codes), bins, 2, series))
    tile = np.zeros((512, series))
    for first in range(0, rows, 512):  # A tile of rows stays in cache for all columns.
        last = min(first + 512, rows)
        for item, (left, right) in enumerate(pairs):
            for row in range(first, last):
                tile[row - first, item] = factors[left, row] * factors[right, row]
        for column in range(len(codes)):
            own = sums[column]
            indices = codes[column, first:last]
            scales = x[column, first:last]
            for row in range(last - first):
                code = indices[row]
                scale = scales[row]
                for item in range(series):
                    own[code, 0, item] += tile[row, item]
                    own[code, 1, item] += tile[row, item] * scale
    return sums[..., : len(pairs)]


@compiled
def descend(
    gram: np.ndarray, target: np.ndarray, l1: float, l2: float, beta: np.ndarray, tolerance: float
) -> None:
    """Minimises b'Gb/2 - target'b + l1 |b| + l2 b'b/2 in place, by coordinate descent.

    Each sweep has a new order. In a fixed one, many correlated columns need thousands of sweeps.
    """
    size = len(beta)
    order = np.arange(len(beta))
    draw = 1
    slope = target.copy()
    for column in range(size):
        for other in range(size if beta[column] != 0 else 0):
            slope[other] -= gram[column, other] * beta[column]
    for _ in range(100_000):
        largest_move = 0.0
        for index in range(1, size):
            draw = draw * 48271 % 2147483647
            swapped = draw % (index + 1)
            order[index], order[swapped] = order[swapped], order[index]
        for index in range(size):
            column = int(order[index])
            pull = slope[column] + gram[column, column] * beta[column]
            excess = abs(pull) - l1
            new = np.sign(pull) * excess / (gram[column, column] + l2) if excess > 0 else 0.0
            move = new - beta[column]
            if move != 0:
                beta[column] = new
                largest_move = max(largest_move, abs(move))
                products = gram[column]
                for other in range(size):
                    slope[other] -= products[other] * move
        if largest_move <= tolerance:
            return


@compiled
def count_pairs(
    outcome: np.ndarray, score_rank: np.ndarray, ranks: int, lower: np.ndarray, upper: np.ndarray
) -> np.ndarray:
    """Concordant, discordant and score-tied pairs among those whose sorted outcomes differ.

    A pair counts for `lower` of its row of lesser outcome, times `upper` of the other.
    """
    tree = np.zeros(ranks + 1)  # A Fenwick tree of the scores of lower outcomes.
    at_rank = np.zeros(ranks)
    counts = np.zeros(3)
    added = 0
    weight = 0.0
    for row in range(len(outcome)):
        while outcome[added] < outcome[row]:
            at_rank[score_rank[added]] += lower[added]
            weight += lower[added]
            node = score_rank[added] + 1
            while lower[added] and node <= ranks:
                tree[node] += lower[added]
                node += node & -node
            added += 1
        below = 0.0
        node = score_rank[row]
        while node > 0:
            below += tree[node]
            node -= node & -node
        tied = at_rank[score_rank[row]]
        counts[0] += upper[row] * below
        counts[1] += upper[row] * (weight - below - tied)
        counts[2] += upper[row] * tied
    return counts


@compiled
def add_classes(index: np.ndarray, y: np.ndarray, weight: np.ndarray, counts: np.ndarray) -> None:
    """Adds each row's weight to its bin's goods or bads."""
    for row in range(len(index)):
        counts[index[row], np.uint8(y[row])] += weight[row]


_TILE = 64  # Rows that walk a tree together, so that the processor overlaps their waits.


@compiled
def walk_trees(
    x: np.ndarray,
    roots: np.ndarray,
    depths: np.ndarray,
    left: np.ndarray,
    slot: np.ndarray,
    cut: np.ndarray,
    value: np.ndarray,
    scores: np.ndarray,
    steps: np.ndarray,
) -> None:
    """Adds every tree's leaf to each row's score. `x` is columns by rows; see `Forest`.

    Unless `steps` (rows by columns) is empty, each split's change in value is credited there.
    """
    tile = np.zeros((_TILE, 2 * len(x) + 2))
    index = np.zeros(_TILE, np.uint32)
    credit = steps.size > 0
    for first in range(0, len(scores), _TILE):
        rows = min(_TILE, len(scores) - first)
        for column in range(len(x)):
            for row in range(rows):
                cell = x[column, first + row]
                tile[row, 2 * column] = cell if cell == cell else -np.inf
                tile[row, 2 * column + 1] = cell if cell == cell else HIGHEST
        for tree in range(len(roots)):
            index[:] = roots[tree]
            for _ in range(depths[tree]):
                for row in range(rows):
                    node = index[row]
                    index[row] = left[node] + np.uint32(tile[row, slot[node]] >= cut[node])
                    if credit:
                        steps[first + row, slot[node] >> 1] += value[index[row]] - value[node]
            for row in range(rows):
                scores[first + row] += value[index[row]]


@compiled
def add_rows(index: np.ndarray, factor: np.ndarray, x: np.ndarray, sums: np.ndarray) -> None:
    """Adds each row of x, times its factor, to its bin. Both matrices have columns first."""
    rows = np.flatnonzero(factor)
    for column in range(len(x) if len(rows) else 0):
        values = x[column]
        own = sums[column]
        for row in rows:
            own[np.uint64(index[np.uint64(row)])] += factor[np.uint64(row)] * values[np.uint64(row)]


@compiled
def add_series(codes: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    """For each column of `sums` and each bin, sums `values`, which is rows by series."""
    for first in range(0, len(values), 1024):
        for column in range(len(sums)):
            for row in range(first, min(first + 1024, len(values))):
                own = sums[column, codes[column, row]]
                source = values[row]
                for item in range(len(source)):
                    own[item] += source[item]


@compiled
def count_by_class(
    codes: np.ndarray, rows: np.ndarray, classes: np.ndarray, weight: np.ndarray, counts: np.ndarray
) -> None:
    """Columns by bins by classes. `classes` and `weight` are those of `rows`."""
    for column in range(len(codes)):
        own = counts[column]
        values = codes[column]
        for index in range(len(rows)):
            own[values[np.uint64(rows[index])], np.uint64(classes[index])] += weight[index]


@compiled
def add_scaled(
    sums: np.ndarray, values: np.ndarray, shift: float, factor: float, missing: float
) -> None:
    for row in range(len(sums)):
        scaled = (values[row] - shift) * factor
        sums[row] += scaled if scaled == scaled else missing


@compiled
def without_code(values: np.ndarray, code: float) -> np.ndarray:
    kept = np.empty(len(values))
    for row in range(len(values)):
        kept[row] = np.nan if values[row] == code else values[row]
    return kept


@compiled
def filled_and_capped(values: np.ndarray, fill: float, floor: float, cap: float) -> np.ndarray:
    """One loop without branches. NumPy's `where` stalls on scattered gaps."""
    treated = np.empty(len(values))
    for row in range(len(values)):
        value = values[row] if values[row] == values[row] else fill
        treated[row] = floor if value < floor else cap if value > cap else value
    return treated
