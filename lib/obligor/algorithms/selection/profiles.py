"""Each column by itself, from one pass over all rows: its profile, KS and information value."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from obligor.algorithms.preprocessing.woe import woe_and_iv
from obligor.algorithms.selection.placebos import (
    FINE_BINS,
    NOISE_COLUMNS,
    BinCoder,
    FilterScores,
    FilterTarget,
    donors,
)
from obligor.algorithms.solvers.compiled import add_series
from obligor.algorithms.survival.grid import share
from obligor.core.blocks import Block
from obligor.core.passes import Fit, total

WEIGHT, HIGH, CURVATURE, RESIDUAL, TARGET = range(5)
_USUAL_IV = 0.02  # Under this, scorecard builders call a column useless.


def _series(target: FilterTarget, rows: Block) -> np.ndarray:
    working = target.residuals(rows)
    high = rows.weight * (rows.y > target.middle)
    residual = working.weight * working.y
    return np.column_stack([rows.weight, high, working.weight, residual, rows.weight * rows.y])


@dataclass(frozen=True)
class Profiles:
    sums: np.ndarray
    """Draws by columns by bins by series. After draw 0, each row has a donor's target."""
    ordinary: np.ndarray
    """Each column's bins that have an order."""

    @staticmethod
    def fit(target: FilterTarget, sample: Block, coder: BinCoder, draws: int) -> Fit["Profiles"]:
        sizes = coder.sizes
        lent = _series(target, target.rows(sample))

        def sums(block: Block) -> np.ndarray:
            rows = target.rows(block)
            borrowed = (
                lent[donors(rows.key, draw, coder.seed, len(lent))] for draw in range(draws)
            )
            values = np.hstack([_series(target, rows), *borrowed])
            summed = np.zeros((len(sizes), max(sizes), values.shape[1]))
            add_series(np.ascontiguousarray(rows.x.T), values, summed)
            return summed

        summed = yield from total(sums)
        by_draw = np.moveaxis(summed.reshape(*summed.shape[:2], draws + 1, -1), 2, 0)
        ordinary = [bins.ordinary * (bins.levels is None) for bins in coder.bins]
        return Profiles(by_draw, np.array(ordinary + [FINE_BINS] * NOISE_COLUMNS))

    def _ordered(self, series: int) -> np.ndarray:
        return self.sums[..., series] * (np.arange(self.sums.shape[2]) < self.ordinary[:, None])

    def _profile(self) -> tuple[np.ndarray, float]:
        """The stronger of two tests, as a normal score: any difference among bins, and a trend."""
        weight = self.sums[..., CURVATURE]
        residual = self.sums[..., RESIDUAL]
        mean = share(residual.sum(axis=2), weight.sum(axis=2))[..., None]
        squares = share((residual - mean * weight) ** 2, weight).sum(axis=2)
        freedom = np.maximum((weight > 0).sum(axis=2) - 1, 1)
        weight = self._ordered(CURVATURE)
        residual = self._ordered(RESIDUAL)
        rank = np.cumsum(weight, axis=2) - weight / 2 - weight.sum(axis=2, keepdims=True) / 2
        trend = share((rank * residual).sum(axis=2) ** 2, (weight * rank**2).sum(axis=2))
        stronger = np.maximum(_normal_score(squares, freedom), _normal_score(trend, 1))
        return stronger, float(_normal_score(chdtri(1, 0.05), 1))

    def _ks(self) -> tuple[np.ndarray, float]:
        high = self._ordered(HIGH)
        classes = np.array([high, self._ordered(WEIGHT) - high])
        reached = share(np.cumsum(classes, axis=3), classes.sum(axis=3, keepdims=True))
        sizes = np.maximum(classes[:, 0].sum(axis=2).max(axis=1), 1)
        # 1.358 is Kolmogorov's critical value at 5%.
        return np.abs(reached[0] - reached[1]).max(axis=2), 1.358 * np.sqrt((1 / sizes).sum())

    def _iv(self) -> tuple[np.ndarray, float]:
        high = self.sums[..., HIGH]
        counts = np.stack([(self.sums[..., WEIGHT] - high).clip(0), high], axis=3)
        return np.array([[woe_and_iv(own).iv.sum() for own in draw] for draw in counts]), _USUAL_IV

    def scores(self, method: str, columns: np.ndarray) -> FilterScores:
        methods = {"profile": self._profile, "ks": self._ks, "iv": self._iv}
        scores, usual_threshold = methods[method]()
        real, *placebos = scores[:, columns]
        twins = [np.arange(len(columns))] * len(placebos)
        return FilterScores.of(
            [np.append(real, draw) for draw in placebos], twins, float(usual_threshold)
        )


def _normal_score(squares: np.ndarray, freedom: np.ndarray | int) -> np.ndarray:
    """Wilson and Hilferty's, which does not underflow as a p-value would."""
    return (np.cbrt(squares / freedom) - 1 + 2 / (9 * freedom)) * np.sqrt(4.5 * freedom)
