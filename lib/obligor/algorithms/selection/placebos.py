"""The rows as the filters see them: columns as bin numbers, beside placebos, against a residual."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from obligor.algorithms.preprocessing.binning import Bins
from obligor.algorithms.selection.families import Family
from obligor.core.blocks import Block, Draw, uniform

FINE_BINS = 32  # Enough to show a column's shape.
NOISE_COLUMNS = 5  # They check the shuffled placebos against pure noise.
_LEAST_TWINS = 30  # With fewer placebos, their 95th percentile means little.
_MOST_TWINS = 100  # More would only slow the filters.


def donors(keys: np.ndarray, draw: int, seed: int, count: int) -> np.ndarray:
    """For each key, one of `count` rows. Its values make a placebo wherever the key's row is."""
    return (uniform(keys + np.uint64(draw), Draw.PLACEBO, seed) * count).astype(np.intp)


@dataclass(frozen=True)
class BinCoder:
    """After the columns come some of pure noise, then the conditions on rows, as 0 or 1."""

    bins: Sequence[Bins]
    seed: int

    @property
    def sizes(self) -> list[int]:
        return [*(binning.size for binning in self.bins), *[FINE_BINS + 1] * NOISE_COLUMNS]

    def __call__(self, block: Block) -> Block:
        real = len(self.bins)
        flags = block.x[:, len(self.bins) :]
        codes = np.empty((len(block), block.x.shape[1] + NOISE_COLUMNS), np.uint8, order="F")
        for index, bins in enumerate(self.bins):
            codes[:, index] = bins.index(block.x[:, index])
        for index in range(NOISE_COLUMNS):
            codes[:, real + index] = donors(block.key, 1000 + index, self.seed, FINE_BINS)
        codes[:, real + NOISE_COLUMNS :] = flags > 0
        return block.with_x(codes)


@dataclass(frozen=True)
class FilterTarget:
    """What a filter ranks against. Squares of the standardised residual are in chi-square units."""

    family: Family
    condition: int | None
    above: float | None
    intercept: float = 0.0
    dispersion: float = 1.0
    middle: float = 0.0
    """KS and information value set the rows above this against the rest."""

    def fitted(self, rows: Block) -> "FilterTarget":
        target = self if self.above is None else replace(self, family=Family("binomial"))
        rows = target.rows(rows)
        target = replace(target, intercept=target.family.intercept(rows))
        residuals = target.residuals(rows)
        median = np.median(rows.y)
        middle = median if median < rows.y.max() else np.nextafter(median, -np.inf)
        dispersion = residuals.weight @ residuals.y**2 / rows.weight.sum() or 1.0
        return replace(target, dispersion=dispersion, middle=middle)

    def rows(self, block: Block) -> Block:
        if self.condition is not None:
            block = block.take(block.x[:, self.condition] > 0)
        if self.above is None:
            return block
        return Block(block.x, (block.y > self.above).astype(float), block.weight, block.key)

    def residuals(self, rows: Block) -> Block:
        working = self.family.working(self.intercept, rows)
        return replace(working, y=(working.y - self.intercept) / np.sqrt(self.dispersion))


@dataclass(frozen=True)
class FilterScores:
    """A filter's scores, as draws by columns. Higher is better."""

    real: np.ndarray
    placebos: np.ndarray
    twins: np.ndarray
    """The column that each placebo copies."""
    usual_threshold: float
    """The score above which the method would keep a column, had it no placebos to go by."""

    @staticmethod
    def of(
        scores: Sequence[np.ndarray], twins: Sequence[np.ndarray], usual_threshold: float
    ) -> "FilterScores":
        """Each draw's scores are those of the columns, then of their twins."""
        real, placebos = np.hsplit(np.array(scores), [len(scores[0]) - len(twins[0])])
        return FilterScores(real, placebos, np.array(twins), usual_threshold)

    def with_noise(self, count: int) -> "FilterScores":
        """Moves the last columns, which are noise, among the placebos."""
        real, noise = np.hsplit(self.real, [self.real.shape[1] - count])
        twins = np.where(self.twins < real.shape[1], self.twins, -1)
        twins = np.pad(twins, ((0, 0), (0, count)), constant_values=-1)
        return FilterScores(real, np.hstack([self.placebos, noise]), twins, self.usual_threshold)

    def wins(self, share: float) -> np.ndarray:
        """For each column, the share of draws in which it beats that share of the placebos."""
        bars = np.quantile(self.placebos, share, axis=1, method="higher")
        return (self.real > np.maximum(bars, 0)[:, None]).mean(axis=0)


def with_twins(codes: np.ndarray, draw: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns and then shuffled copies of some, and which those are."""
    random = np.random.default_rng([seed, draw])
    real = codes.shape[1]
    twins = np.resize(random.permutation(real), int(np.clip(real, _LEAST_TWINS, _MOST_TWINS)))
    return np.vstack([codes.T, *(random.permutation(codes[:, twin]) for twin in twins)]).T, twins
