"""The penalised likelihood of one cause's monthly logistic hazard."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import nnls

from obligor.algorithms.survival.hazard_loops import sum_influence, sum_months
from obligor.algorithms.survival.hazard_model import HazardLayout, as_odds
from obligor.algorithms.survival.months import MacroSeries
from obligor.algorithms.survival.spells import Spells
from obligor.core.passes import Fit, total


class Blocks(NamedTuple):
    """Something for each kind of effect, in the order of the parameters."""

    slopes: np.ndarray
    """By horizon and column. The last column is the horizon's level."""
    cells: np.ndarray
    """By curve and cell of age."""
    dates: np.ndarray
    vintages: np.ndarray


class _MonthSums(NamedTuple):
    """A slope is a first derivative of the loss. A name with two parts is a second derivative."""

    loss: float
    row_slope: np.ndarray
    row_curvature: np.ndarray
    row_overlap: np.ndarray
    """The part of that curvature which a horizon shares with the next."""
    cell_slope: np.ndarray
    date_slope: np.ndarray
    cell_x: np.ndarray
    date_x: np.ndarray
    vintage_x: np.ndarray
    date_cell: np.ndarray
    vintage_cell: np.ndarray
    vintage_date: np.ndarray


@dataclass(frozen=True)
class Likelihood:
    """What a task needs to sum a block's months at given effects."""

    layout: HazardLayout
    economy: MacroSeries
    """Its months are those of the dates and vintages."""
    horizons: np.ndarray
    effects: Blocks

    def _read(self, spells: Spells) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The centred columns with a 1, the log odds by horizon, and each row's vintage."""
        x = np.ones((len(spells), len(self.layout.centre) + 1))
        np.subtract(spells.x, self.layout.centre, out=x[:, :-1])
        vintage = self.economy.offsets(spells).clip(0, len(self.economy.values) - 1)
        scores = x @ self.effects.slopes.reshape(len(self.horizons), -1).T
        return x, scores + self.effects.vintages[vintage, None], vintage

    def _odds(self) -> tuple[np.ndarray, np.ndarray]:
        by_age = self.effects.cells.reshape(len(self.layout.terms), -1)
        return as_odds(by_age), as_odds(self.effects.dates)

    def sums(self, spells: Spells) -> tuple[float, tuple, tuple]:
        """The loss, the gradient of each block, and the Hessian's blocks below its diagonal."""
        x, scores, vintage = self._read(spells)
        spans = self.layout.spans(spells, self.economy)
        rows = x, scores, self.horizons, spans, spells.term, spells.weight
        sums = _MonthSums(*sum_months(*rows, *self._odds()))
        vintage_slope = np.bincount(vintage, sums.row_slope.sum(axis=1), len(sums.date_slope))
        gradient = (sums.row_slope.T @ x).ravel(), sums.cell_slope, sums.date_slope, vintage_slope
        with_x = (by.reshape(len(by), -1) for by in (sums.cell_x, sums.date_x, sums.vintage_x))
        pairs = sums.date_cell, sums.vintage_cell, sums.vintage_date
        return sums.loss, gradient, (self._products(x, sums), *with_x, *pairs)

    def _products(self, x: np.ndarray, sums: _MonthSums) -> np.ndarray:
        def weighted(weights: np.ndarray) -> np.ndarray:
            scaled = x * np.sqrt(weights)[:, None]
            return scaled.T @ scaled

        products = block_diag(*map(weighted, sums.row_curvature.T))
        for knot in np.flatnonzero(np.diff(self.horizons) > 1):
            pair = slice(knot * x.shape[1], (knot + 2) * x.shape[1])
            products[pair, pair] += np.kron([[-1, 1], [1, -1]], weighted(sums.row_overlap[:, knot]))
        return products

    def influence(self, loadings: Blocks, spells: Spells) -> np.ndarray:
        """Each row's gradient by the slopes, plus its other gradients times their loadings."""
        x, scores, vintage = self._read(spells)
        rows = scores, self.horizons, self.layout.spans(spells, self.economy), spells.term
        by_horizon, loaded = sum_influence(*rows, *self._odds(), loadings.cells, loadings.dates)
        loaded += by_horizon.sum(axis=1, keepdims=True) * loadings.vintages[vintage]
        own = (by_horizon[:, :, None] * x[:, None]).reshape(len(x), -1)
        loaded[:, : own.shape[1]] += own
        return loaded * spells.weight[:, None]


@dataclass
class HazardObjective:
    """Each block's effects are its basis times its parameters, which have a normal prior."""

    layout: HazardLayout
    economy: MacroSeries
    horizons: np.ndarray
    bases: Blocks
    centre: np.ndarray
    precision: np.ndarray
    signs: np.ndarray
    """For each parameter, 1 or -1 if it must have that sign."""
    weight: float
    pull: np.ndarray = field(init=False)
    """Near the last step, the log likelihood is `pull . beta - beta . hessian . beta / 2`,
    if the part of the prior that is linear in `beta` is counted with it."""
    longest_step = 10.0

    def by_block(self, values: np.ndarray) -> Blocks:
        """From rows for each parameter, to rows for each effect."""
        ends = np.cumsum([basis.shape[1] for basis in self.bases])
        return Blocks(*map(np.matmul, self.bases, np.split(values, ends[:-1])))

    def likelihood(self, beta: np.ndarray) -> Likelihood:
        return Likelihood(self.layout, self.economy, self.horizons, self.by_block(beta))

    def evaluate(self, beta: np.ndarray) -> Fit[tuple[float, float, np.ndarray, np.ndarray]]:
        loss, gradients, second = yield from total(self.likelihood(beta).sums)
        x_x, cell_x, date_x, vintage_x, date_cell, vintage_cell, vintage_date = second
        lower = [
            [x_x],
            [cell_x, date_cell.sum(axis=0)],
            [date_x, date_cell, date_cell.sum(axis=1)],
            [vintage_x, vintage_cell, vintage_date, vintage_date.sum(axis=1)],
        ]

        def block(row: int, column: int) -> np.ndarray:
            sums = lower[row][column]
            left = self.bases[row].T
            return (left * sums if sums.ndim == 1 else left @ sums) @ self.bases[column]

        order = range(len(lower))
        done = {(row, column): block(row, column) for row in order for column in range(row + 1)}
        done |= {(column, row): values.T for (row, column), values in done.items()}
        hessian = np.block([[done[row, column] for column in order] for row in order])
        gradient = np.concatenate(list(map(np.matmul, gradients, self.bases)))
        return self.weight, loss, gradient, hessian

    def penalty(self, beta: np.ndarray) -> float:
        away = beta - self.centre
        return away @ self.precision @ away / 2 / self.weight

    def minimum_of_quadratic(
        self, beta: np.ndarray, gradient: np.ndarray, hessian: np.ndarray
    ) -> np.ndarray:
        self.pull = (hessian @ beta - gradient) * self.weight + self.precision @ self.centre
        return self.mode(hessian * self.weight)

    def mode(self, hessian: np.ndarray) -> np.ndarray:
        """The likeliest parameters that have the given signs."""
        signed = np.flatnonzero(self.signs)
        signs = self.signs[signed]
        wanted = np.column_stack([self.pull, np.eye(len(hessian))[:, signed]])
        solved = np.linalg.solve(hessian + self.precision, wanted)
        free = solved[:, 0]
        if (free[signed] * signs >= 0).all():
            return free
        covariance = solved[:, 1:]
        whitening = np.linalg.inv(np.linalg.cholesky(covariance[signed]))
        held = signs * nnls(whitening * signs, whitening @ free[signed])[0]
        beta = free + covariance @ np.linalg.solve(covariance[signed], held - free[signed])
        beta[signed] = held
        return beta
