"""The survival forest's loops over rows and trees.

`codes` is rows by columns of bin numbers. A row of `nodes` is a node's left child (0 for a leaf;
the right child follows the left), its column, its last left bin, and whether missing goes left.
"""

import numpy as np

from obligor.algorithms.solvers.compiled import MISSING_BIN, compiled


@compiled
def in_bag(key: np.uint64, salt: np.uint64, limit: np.uint64) -> np.bool_:
    mixed = (key ^ salt) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0x94D049BB133111EB)
    return mixed >> np.uint64(32) < limit


@compiled
def _descend(
    codes: np.ndarray,
    rows: np.ndarray,
    nodes: np.ndarray,
    root: int,
    depth: int,
    reached: np.ndarray,
) -> None:
    """All rows take each step together, so that the processor overlaps their waits."""
    reached[:] = root
    for _ in range(depth):
        for index in range(len(rows)):
            node = reached[index]
            left = nodes[node, 0]
            code = codes[rows[index], nodes[node, 1]]
            right = (code > nodes[node, 2]) & ((code != MISSING_BIN) | (nodes[node, 3] == 0))
            reached[index] = left + right if left else node


@compiled
def find_leaves(codes: np.ndarray, nodes: np.ndarray, trees: int, depth: int) -> np.ndarray:
    """Trees by rows. Tree t's root is node t."""
    leaves = np.empty((trees, len(codes)), np.int32)
    rows = np.arange(len(codes))
    for tree in range(trees):
        _descend(codes, rows, nodes, tree, depth, leaves[tree])
    return leaves


@compiled
def sum_level(
    codes: np.ndarray,
    keys: np.ndarray,
    spans: np.ndarray,
    values: np.ndarray,
    salts: np.ndarray,
    limit: np.uint64,
    nodes: np.ndarray,
    depth: int,
    first: int,
    columns: np.ndarray,
    hazards: np.ndarray,
    bins: int,
) -> tuple:
    """For the nodes from `first` on, one for each row of `columns`: life tables and histograms.

    A row of `spans` is a spell's first and last time bin and its status; one of `values` is its
    weight and the shares of those two bins that it misses. `hazards` is nodes by time bins, plus
    one, by causes, and cumulative. A histogram's cell is the weight, then each cause's events,
    then each cause's expected events.
    """
    count = len(columns)
    tables = np.zeros((count, hazards.shape[1], 4))
    histograms = np.zeros((count, columns.shape[1], bins + 1, 5))
    rows = np.empty(len(codes), np.int64)
    reached = np.empty(len(codes), np.int32)
    for tree in range(len(salts)):
        drawn = 0
        for row in range(len(codes)):
            rows[drawn] = row
            drawn += in_bag(keys[row], salts[tree], limit)
        _descend(codes, rows[:drawn], nodes, tree, depth, reached[:drawn])
        for index in range(drawn):
            row = rows[index]
            node = reached[index] - first
            if node < 0 or node >= count:
                continue
            low = spans[row, 0]
            high = spans[row, 1]
            status = spans[row, 2]
            weight = values[row, 0]
            before = values[row, 1]
            after = values[row, 2]
            tables[node, low, 0] += weight
            tables[node, high + 1, 0] -= weight
            tables[node, low, 3] += weight * before
            tables[node, high, 3] += weight * after
            if status:
                tables[node, high, status] += weight
            own = hazards[node]
            one = own[high + 1, 0] * (1 - after) + own[high, 0] * after
            one = weight * (one - own[low, 0] * (1 - before) - own[low + 1, 0] * before)
            two = own[high + 1, 1] * (1 - after) + own[high, 1] * after
            two = weight * (two - own[low, 1] * (1 - before) - own[low + 1, 1] * before)
            for tried in range(columns.shape[1]):
                code = min(codes[row, columns[node, tried]], bins)
                histograms[node, tried, code, 0] += weight
                histograms[node, tried, code, 3] += one
                histograms[node, tried, code, 4] += two
                if status:
                    histograms[node, tried, code, status] += weight
    return tables, histograms


@compiled
def best_splits(histograms: np.ndarray, least: float, cause_weights: np.ndarray) -> np.ndarray:
    """Each node's log-rank statistic, tried column, last left bin, and side for missing."""
    best = np.zeros((len(histograms), 4))
    bins = histograms.shape[2] - 1
    for node in range(len(histograms)):
        for tried in range(histograms.shape[1]):
            cells = histograms[node, tried]
            whole = cells.sum(axis=0)
            gaps = cells[bins, 0] > 0
            for missing_left in range(1 + gaps):
                left = cells[bins] * missing_left
                for last in range(bins):
                    left += cells[last]
                    if not cells[last, 0] or min(left[0], whole[0] - left[0]) < least - 1e-9:
                        continue
                    statistic = 0.0
                    for cause in range(2):
                        events = whole[1 + cause]
                        part = left[3 + cause] / max(whole[3 + cause], 1e-300)
                        if events > 0 and 1e-9 < part < 1 - 1e-9:
                            gap = left[1 + cause] - events * part
                            variance = events * part * (1 - part)
                            statistic += cause_weights[cause] * gap**2 / variance
                    if statistic > best[node, 0] * (1 + 1e-9) + 1e-9:
                        side = missing_left if gaps else int(2 * left[0] >= whole[0])
                        best[node, 0] = statistic
                        best[node, 1] = tried
                        best[node, 2] = last
                        best[node, 3] = side
    return best


@compiled
def sum_leaves(leaves: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each row's sum over the trees of its leaves' rows of `values`."""
    sums = np.zeros((leaves.shape[1], values.shape[1]))
    for row in range(leaves.shape[1]):
        for tree in range(len(leaves)):
            source = values[leaves[tree, row]]
            for item in range(len(source)):
                sums[row, item] += source[item]
    return sums


@compiled
def out_of_bag(keys: np.ndarray, salts: np.ndarray, limit: np.uint64) -> np.ndarray:
    outside = np.empty((len(salts), len(keys)), np.bool_)
    for tree in range(len(salts)):
        for row in range(len(keys)):
            outside[tree, row] = not in_bag(keys[row], salts[tree], limit)
    return outside
