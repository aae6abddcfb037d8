"""The filters that see columns together, on a sample of rows held by the driver."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from scipy.special import chdtri

from obligor.algorithms.learners.trees import grow_on_codes
from obligor.algorithms.selection.cart import tree_importance
from obligor.algorithms.selection.placebos import FilterScores, with_twins
from obligor.algorithms.selection.searches import BestSubset, climb
from obligor.algorithms.selection.subsets import Prices, criterion_of
from obligor.algorithms.solvers.compiled import MISSING_BIN
from obligor.algorithms.solvers.moments import Moments, least_squares, reciprocal
from obligor.core.blocks import Block
from obligor.settings.selection import Filter, FunnelSettings

_CHUNK_ROWS = 8192  # Only so many rows are held as floats at once.
_CLUSTER_CORRELATION = 0.7  # Such columns share half their variance.


def clusters_of(correlation: np.ndarray) -> np.ndarray:
    """Each column's cluster, by average linkage down to an absolute correlation of 0.7."""
    if len(correlation) < 2:
        return np.zeros(len(correlation), int)
    distances = squareform((1 - np.abs(correlation)).clip(0), checks=False)
    return fcluster(linkage(distances, "average"), 1 - _CLUSTER_CORRELATION, "distance") - 1


def leading_component(correlation: np.ndarray) -> tuple[float, np.ndarray]:
    """Its share of the variance, and its loadings."""
    values, vectors = np.linalg.eigh(correlation)
    return float(values[-1] / len(values)), vectors[:, -1] * np.sign(vectors[:, -1].sum() or 1)


class _WithPlacebos(NamedTuple):
    codes: np.ndarray
    """The columns, then every draw's shuffled twins, with the rows last."""
    draws: list[np.ndarray]
    """Each draw's columns among those."""
    twins: list[np.ndarray]


@dataclass(frozen=True)
class SampleFilters:
    rows: Block
    """Bin numbers, with missing as `MISSING_BIN`, and standardised residuals with their weights."""
    labelled: Block
    """The same rows' own target and weights."""
    settings: FunnelSettings

    def scores(self, wanted: Filter) -> FilterScores:
        match wanted.method:
            case "stepwise":
                return self._stepwise(wanted.without_leaders)
            case "pairs":
                return self._pairs()
            case "components":
                return self._components()
            case "tree":
                return self._tree(wanted.criterion)
        return self.boosted()[0]

    def _held_out(self, draw: int) -> np.ndarray:
        return self.rows.folds(3, self.settings.seed + draw // 3) == draw % 3

    @cached_property
    def _with_placebos(self) -> _WithPlacebos:
        real = self.rows.x.shape[1]
        parts = [self.rows.x.T]
        twins = []
        for draw in range(self.settings.draws):
            codes, copied = with_twins(self.rows.x, draw, self.settings.seed)
            parts.append(codes[:, real:].T.copy())
            twins.append(copied)
        own = real + np.arange(np.size(twins)).reshape(len(twins), -1)
        draws = [np.append(np.arange(real), copies) for copies in own]
        return _WithPlacebos(np.vstack(parts), draws, twins)

    @cached_property
    def _ranks(self) -> np.ndarray:
        """Columns by bins: standardised mid-ranks, with missing at the mean."""
        counts = np.array(
            [np.bincount(codes, minlength=256) for codes in self._with_placebos.codes], float
        )
        counts[:, MISSING_BIN] = 0
        ranks = np.cumsum(counts, axis=1) - counts / 2 - counts.sum(axis=1, keepdims=True) / 2
        ranks[:, MISSING_BIN] = 0
        spread = np.sqrt((counts * ranks**2).sum(axis=1) / len(self.rows))
        return (ranks * reciprocal(spread)[:, None]).astype(np.float32)

    def _chunks(self) -> Iterator[Block]:
        codes = self._with_placebos.codes
        firsts = range(0, len(self.rows), _CHUNK_ROWS)
        for first, part in zip(firsts, self.rows.slices(_CHUNK_ROWS), strict=True):
            own = codes[:, first : first + _CHUNK_ROWS]
            yield part.with_x(np.array(list(map(np.take, self._ranks, own))).T)

    @cached_property
    def moments(self) -> Moments:
        return reduce(Moments.__add__, map(Moments.of, self._chunks()))

    def _entries(self, indices: np.ndarray, objective: str) -> list[tuple[int, float]]:
        prices = Prices(objective, self.labelled.weight.sum())
        nothing = np.zeros(len(indices), bool)
        criterion = criterion_of({0: self.moments.select(indices)}, prices, None, nothing)
        return climb(criterion, nothing, BestSubset(nothing), only=True)

    def _stepwise(self, without_leaders: int) -> FilterScores:
        """A column's score is what it gains in AIC on entry."""
        _, draws, twins = self._with_placebos
        scores = []
        for indices in draws:
            left = np.arange(len(indices))
            if without_leaders:
                leaders = self._entries(indices, "bic")[:without_leaders]
                left = np.delete(left, [term for term, _ in leaders])
            scores.append(np.zeros(len(indices)))
            for term, gain in self._entries(indices[left], "aic"):
                scores[-1][left[term]] = gain
        return FilterScores.of(scores, twins, 0.0)

    @cached_property
    def pair_scores(self) -> np.ndarray:
        """The chi-square of every product, against what the columns by themselves leave."""
        strong = [term for term, _ in self._entries(np.arange(self.rows.x.shape[1]), "bic")]
        line = least_squares(self.moments.select(strong))
        size = len(self._ranks)
        sums, variances = np.zeros((2, size, size))
        for part in self._chunks():
            residual = part.weight * (part.y - line.predict(part.x[:, strong]))
            sums += (part.x.T * residual.astype(np.float32)) @ part.x
            # The mean of the seen and the expected square: one lucky rare row then proves nothing.
            spread = np.sqrt((residual**2 + part.weight) / 2).astype(np.float32)
            squares = part.x**2 * spread[:, None]
            variances += squares.T @ squares
        return sums**2 * reciprocal(variances) * (1 - np.eye(size))

    def _pairs(self) -> FilterScores:
        _, draws, twins = self._with_placebos
        scores = [self.pair_scores[np.ix_(columns, columns)].max(axis=1) for columns in draws]
        return FilterScores.of(scores, twins, float(chdtri(1, 0.1 / len(draws[0]) ** 2)))

    def _components(self) -> FilterScores:
        """A cluster's leading component is tested, and the score goes to its chief column."""
        _, draws, twins = self._with_placebos
        correlation = self.moments.correlation
        cluster = clusters_of(correlation[:-1, :-1])
        scores = np.zeros(len(correlation) - 1)
        for members in (np.flatnonzero(cluster == label) for label in np.unique(cluster)):
            explained, loadings = leading_component(correlation[np.ix_(members, members)])
            r2 = (loadings @ correlation[members, -1]) ** 2 / (explained * len(members) or 1)
            scores[members[np.abs(loadings).argmax()]] = r2 * self.labelled.weight.sum()
        return FilterScores.of(
            [scores[columns] for columns in draws], twins, float(chdtri(1, 0.05))
        )

    def _tree(self, criterion: str) -> FilterScores:
        """An amount's classes are its quartiles."""
        y = self.labelled.y
        codes, draws, twins = self._with_placebos
        edges = np.unique(np.append(np.quantile(y, [0.25, 0.5, 0.75], method="lower"), y.min()))
        classes = np.searchsorted(edges, y)
        codes = np.minimum(codes, np.where(codes == MISSING_BIN, 0, codes).max() + 1)
        weight = self.labelled.weight
        scores = [
            tree_importance(codes[indices].T, classes, weight, self._held_out(draw), criterion)
            for draw, indices in enumerate(draws)
        ]
        return FilterScores.of(scores, twins, 0.0)

    def boosted(self) -> tuple[FilterScores, Counter]:
        """A score is the rise in held-out chi-square when the column's contribution is taken out.

        Also counts how often each pair of columns is split on, one just under the other.
        """
        scores = []
        twins = []
        pairs = Counter[tuple[int, int]]()
        for draw in range(self.settings.draws):
            codes, copied = with_twins(self.rows.x, draw, self.settings.seed)
            rows = self.rows.with_x(codes)
            held_out = self._held_out(draw)
            seed = self.settings.seed + draw
            forest = grow_on_codes(rows.take(~held_out), self.settings.trees, seed)
            splits = np.flatnonzero(~forest.is_leaf)
            rises = np.zeros(codes.shape[1])
            for part in rows.take(held_out).slices(_CHUNK_ROWS):
                x = np.where(part.x == MISSING_BIN, np.nan, part.x)
                steps = forest.contributions(x)
                error = part.y - forest.predict(x)
                rises += part.weight @ steps**2 + 2 * (part.weight * error) @ steps
            scores.append(3 * rises)
            twins.append(copied)
            for child in (forest.left[splits], forest.left[splits] + 1):
                inner = ~forest.is_leaf[child]
                both = np.sort(forest.column[[splits[inner], child[inner]]], axis=0)
                pairs.update((a, b) for a, b in both.T.tolist() if a < b < self.rows.x.shape[1])
        return FilterScores.of(scores, twins, 0.0), pairs
