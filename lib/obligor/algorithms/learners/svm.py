"""A support vector machine with a Gaussian kernel, in time linear in the rows.

Nystroem features on cluster centres stand in for the kernel, so the model holds no borrower's row.
The squared hinge loss is minimised by Newton's method, and held-out rows give Platt's scaling.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.cluster.vq import kmeans2

from obligor.algorithms.ensemble.calibration import platt_scaling
from obligor.algorithms.learners.fitted import Smooth
from obligor.algorithms.solvers import losses
from obligor.algorithms.solvers.moments import Moments, reciprocal, why_dropped
from obligor.algorithms.solvers.newton import Problem, minimise
from obligor.algorithms.training_rows import TrainingSchema, sample
from obligor.core.blocks import Block, Draw
from obligor.core.passes import Fit, run, through
from obligor.core.sql import QueryBuilder, summed, weighted
from obligor.core.stored import stored
from obligor.settings.learners import SVMSettings

_CLUSTERED_ROWS = 20_000  # A hundred for each landmark, by default.
_LEAST_CLUSTER = 5  # The centre of fewer rows could point to a borrower.
_HELD_OUT_SHARE = 0.15  # Platt's scaling has only two parameters.


@stored("svm")
@dataclass(frozen=True, kw_only=True)
class KernelMachine(Smooth):
    """Log odds = intercept + sum(weights * exp(-gamma * |z - landmark|^2)), z standardised."""

    landmarks: np.ndarray
    gamma: float
    intercept: float
    weights: np.ndarray

    def kernel(self, z: np.ndarray) -> np.ndarray:
        exponent = (self.landmarks @ z.T).T * 2
        exponent -= (z * z).sum(axis=1)[:, None]
        exponent -= (self.landmarks**2).sum(axis=1)
        exponent *= self.gamma
        return np.exp(exponent, out=exponent)

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.intercept + self.kernel(self.standardised(x)) @ self.weights

    def gradient(self, z: np.ndarray) -> np.ndarray:
        pulls = self.kernel(z) * self.weights
        return 2 * self.gamma * (pulls @ self.landmarks - pulls.sum(axis=1)[:, None] * z)

    def sql(self, query: QueryBuilder, x: Sequence[str]) -> str:
        z = self.standardised_sql(query, x)
        (length,) = query.add([summed([f"{column} * {column}" for column in z])])

        def kernel(landmark: np.ndarray) -> str:
            factors = [-self.gamma, *(2 * self.gamma * landmark)]
            return f"EXP({weighted(-self.gamma * (landmark @ landmark), factors, [length, *z])})"

        return weighted(self.intercept, self.weights, query.add(list(map(kernel, self.landmarks))))

    def describe(self) -> dict[str, object]:
        kernel = f"Gaussian kernel on {len(self.weights)} cluster centres"
        return {"description": f"{kernel}, gamma {self.gamma:.3g}"}

    def summary(self) -> pd.DataFrame:
        return pd.DataFrame({"landmarks": [len(self.weights)], "gamma": self.gamma})


def _cluster_centres(z: np.ndarray, count: int, seed: int) -> np.ndarray:
    count = min(count, len(z) // (2 * _LEAST_CLUSTER))
    if count < 1 or not z.any():
        return np.zeros((1, z.shape[1]))
    start = z[np.random.default_rng(seed).choice(len(z), count, replace=False)]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "One of the clusters is empty")
        centres, cluster = kmeans2(np.ascontiguousarray(z), start, 5, minit="matrix")
    return centres[np.bincount(cluster, minlength=count) >= _LEAST_CLUSTER]


def fit_svm(schema: TrainingSchema, settings: SVMSettings) -> Fit[KernelMachine]:
    rows = yield from sample(schema, settings.start_rows, settings.seed)
    moments = Moments.of(rows)
    scale = reciprocal(moments.spread[:-1])
    z = (rows.x[:_CLUSTERED_ROWS] - moments.mean[:-1]) * scale
    landmarks = _cluster_centres(z, settings.landmarks, settings.seed)
    machine = KernelMachine(
        names=schema.names,
        dropped=why_dropped(schema.names, moments.spread, np.flatnonzero(scale)),
        centre=moments.mean[:-1],
        scale=scale,
        landmarks=landmarks,
        gamma=settings.gamma or 1 / max(2 * int(np.count_nonzero(scale)), 1),
        intercept=0.0,
        weights=np.zeros(len(landmarks)),
    )
    strengths, axes = np.linalg.eigh(machine.kernel(landmarks))
    distinct = strengths > 1e-6 * strengths.max()
    whitening = axes[:, distinct] / np.sqrt(strengths[distinct])

    def held_out(block: Block) -> np.ndarray:
        return block.uniform(Draw.EARLY_STOPPING, settings.seed) < _HELD_OUT_SHARE

    def features(holds_out: bool, block: Block) -> Block:
        block = block.take(~held_out(block)) if holds_out else block
        return block.with_x((whitening.T @ machine.kernel(machine.standardised(block.x)).T).T)

    check = rows.take(held_out(rows))
    holds_out = 0 < check.y.sum() < len(check) < len(rows)  # A tiny table has no rows to spare.
    view = partial(features, holds_out)
    size = whitening.shape[1]
    l2 = len(rows) / (2 * settings.cost * moments.weight * schema.rows)
    problem = Problem(losses.squared_hinge, np.zeros(size), np.ones(size), l2=l2)
    beta = run(minimise(problem, np.zeros(size + 1), 20, 1e-6), [view(rows)]).beta
    sampled = "Landmarks and Platt's scaling" if settings.full_passes else "The whole fit"
    notes = schema.sample_note(f"{sampled} came from", len(rows))
    if notes and settings.full_passes:
        beta = (yield from through(view, minimise(problem, beta, settings.full_passes, 1e-2))).beta
    machine = replace(machine, intercept=beta[0], weights=whitening @ beta[1:])
    check = check if holds_out else rows
    scores = check.with_x(machine.predict(check.x)[:, None])
    platt = run(platt_scaling(firmness=0.1), [scores])
    weights = platt.slope * machine.weights
    return replace(machine, notes=notes, intercept=float(platt.apply(beta[0])), weights=weights)
