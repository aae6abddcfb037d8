"""Risk in stages: personal features first, then each term of the offer, linear and quadratic."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from obligor.algorithms.learners.fitted import Fitted, LinearFit
from obligor.algorithms.learners.logistic import solve_logistic
from obligor.algorithms.learners.registry import fit_learner
from obligor.algorithms.preprocessing.design import Design
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.algorithms.solvers import losses
from obligor.algorithms.solvers.clusters import clustered_products
from obligor.algorithms.training_rows import TrainingSchema
from obligor.core.blocks import Block
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, total
from obligor.core.stored import stored
from obligor.settings.base import Settings
from obligor.settings.learners import LogisticSettings

LITERAL_LOG_ODDS = 18.42068073  # The source's log odds of a certain outcome: ln(10^8).
_CLEAR_ERRORS = 2.33  # An effect this many standard errors below zero is chance one time in 100.


@stored("offer_stage")
@dataclass(frozen=True)
class Stage:
    """intercept + linear * x + quadratic * x^2, continued in straight lines beyond the data."""

    column: str
    low: float
    high: float
    intercept: float = 0.0
    linear: float = 0.0
    quadratic: float = 0.0

    def effect(self, x: np.ndarray) -> np.ndarray:
        inside = np.clip(x, self.low, self.high)
        return self.intercept + self.linear * x + self.quadratic * inside * (2 * x - inside)


@dataclass(frozen=True)
class StageBasis:
    """A stage's two columns are built so that their coefficients are its slopes at the two ends.

    The stage is monotone just when those have one sign. With two values it has one column.
    """

    column: str
    low: float
    high: float
    curved: bool
    sign: int = 0

    @property
    def width(self) -> int:
        return (self.low < self.high) + self.curved

    def stage(self, slopes: np.ndarray, intercept: float = 0.0) -> Stage:
        """`intercept` is the effect at the low end."""
        first, last = (slopes[0], slopes[-1]) if self.width else (0.0, 0.0)
        quadratic = (last - first) / (2 * (self.high - self.low) or 1)
        linear = first - 2 * quadratic * self.low
        intercept -= (linear + quadratic * self.low) * self.low
        return Stage(self.column, self.low, self.high, intercept, float(linear), float(quadratic))

    def basis(self, x: np.ndarray) -> np.ndarray:
        columns = np.array([self.stage(slopes).effect(x) for slopes in np.eye(self.width)])
        return columns.reshape(self.width, len(x)).T


def find_spans(columns: Sequence[str], signs: Mapping[str, int]) -> Fit[list[StageBasis]]:
    def extremes(rows: ColumnBatch) -> dict[tuple[str, float], int]:
        """Each block's two least values and its greatest show whether there are three."""
        distinct = {name: np.unique(rows.number(name)) for name in columns}
        return {(name, float(end)): 1 for name, x in distinct.items() for end in (*x[:2], x[-1])}

    ends = yield from total(extremes)
    values = {name: sorted(value for column, value in ends if column == name) for name in columns}
    return [
        StageBasis(name, x[0], x[-1], len(x) > 2, signs.get(name, 0)) for name, x in values.items()
    ]


@stored("staged")
@dataclass(frozen=True)
class Staged:
    design: Design
    first: Fitted
    stages: tuple[Stage, ...]

    def personal(self, rows: ColumnBatch) -> np.ndarray:
        return self.first.predict(self.design.matrix(rows))

    def log_odds(self, rows: ColumnBatch) -> np.ndarray:
        """Stages by rows, each with all those before it."""
        effects = (stage.effect(rows.number(stage.column)) for stage in self.stages)
        return np.cumsum([self.personal(rows), *effects], axis=0)

    def summary(self) -> pd.DataFrame:
        parts = ["intercept", "linear", "quadratic"]
        rows = [(stage.intercept, stage.linear, stage.quadratic) for stage in self.stages]
        index = pd.Index([stage.column for stage in self.stages], name="stage")
        return pd.DataFrame(rows, index, parts)

    @property
    def dropped(self) -> dict[str, str]:
        return self.first.dropped

    @property
    def notes(self) -> tuple[str, ...]:
        return self.first.notes


def fit_first(profile: DataProfile, design: Design, settings: Settings) -> Fit[Staged]:
    fitting = fit_learner(profile.shape(design, True), settings)
    return Staged(design, (yield from through(partial(profile.block, design), fitting)), ())


def _on(
    profile: DataProfile, make: Callable[[ColumnBatch, Block], Block]
) -> Callable[[ColumnBatch], Block]:
    return lambda rows: make(profile.roles.usable(rows), profile.block(Design(()), rows))


def fit_stages(profile: DataProfile, model: Staged, spans: Sequence[StageBasis]) -> Fit[Staged]:
    """Each is a logistic regression with the stages before it as offset."""

    def block(span: StageBasis, before: Staged, rows: ColumnBatch, plain: Block) -> Block:
        offset = before.log_odds(rows)[-1]
        return replace(plain, x=span.basis(rows.number(span.column)), offset=offset)

    for span in spans:
        schema = TrainingSchema(("",) * span.width, profile.rows)
        solving = solve_logistic(schema, LogisticSettings(), np.full(span.width, span.sign))
        view = _on(profile, partial(block, span, model))
        problem, solution, _, _ = yield from through(view, solving)
        intercept, slopes = problem.in_user_units(solution.beta)
        model = replace(model, stages=(*model.stages, span.stage(slopes, intercept)))
    return model


def fit_literal(profile: DataProfile, model: Staged, spans: Sequence[StageBasis]) -> Fit[Staged]:
    """The source's recipe: least squares with no intercept, on +-18.42 less the log odds."""
    scales = np.array([[max(abs(span.low), abs(span.high)) or 1.0] for span in spans]) ** [-1, -2]

    def products(rows: ColumnBatch, plain: Block) -> np.ndarray:
        powers = [
            rows.number(span.column) ** power * scale[power - 1]
            for span, scale in zip(spans, scales, strict=True)
            for power in (1, 2)
        ]
        x = np.array([*powers, LITERAL_LOG_ODDS * (2 * plain.y - 1) - model.personal(rows)])
        return x * plain.weight @ x.T

    summed = yield from total(_on(profile, products))  # type: ignore[arg-type]
    slopes = np.zeros(2 * len(spans))
    stages = []
    for index, (span, scale) in enumerate(zip(spans, scales, strict=True)):
        own = slice(2 * index, 2 * index + 2)
        unexplained = summed[own, -1] - summed[own, :-1] @ slopes
        slopes[own] = np.linalg.lstsq(summed[own, own], unexplained, 1e-12)[0]
        stages.append(Stage(span.column, -np.inf, np.inf, 0.0, *(slopes[own] * scale)))
    return replace(model, stages=tuple(stages))


@dataclass(frozen=True)
class JointFit:
    model: Staged
    spans: Sequence[StageBasis]
    covariance: np.ndarray
    """Of the spans' slopes."""

    def contrast(
        self, index: int, x: np.ndarray, reference: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """One stage's change in log odds from the reference, and its standard error."""
        span = self.spans[index]
        stage = self.model.stages[index]
        first = sum(span.width for span in self.spans[:index])
        own = slice(first, first + span.width)
        start = np.array([reference])
        gaps = span.basis(x) - span.basis(start)
        variance = (gaps @ self.covariance[own, own] * gaps).sum(axis=1)
        return stage.effect(x) - stage.effect(start), np.sqrt(np.abs(variance))

    def falls_with(self, column: str, values: np.ndarray) -> bool:
        """Whether the log odds clearly fall from the lowest tenth of these to the highest."""
        index = [span.column for span in self.spans].index(column)
        low, high = np.quantile(values, [0.1, 0.9])
        if low == high:
            low = self.spans[index].low
            high = self.spans[index].high
        (change,), (error,) = self.contrast(index, np.array([high]), low)
        return bool(change < -_CLEAR_ERRORS * error)


def fit_joint(
    profile: DataProfile, design: Design, spans: Sequence[StageBasis], sandwich: bool = False
) -> Fit[JointFit]:
    """Where cycling the stages ends. With `sandwich`, weights are sampling weights."""

    def block(rows: ColumnBatch, plain: Block) -> Block:
        offered = (span.basis(rows.number(span.column)).T for span in spans)
        return plain.with_x(np.vstack([*offered, design.matrix(rows).T]).T)

    view = _on(profile, block)
    ends = np.cumsum([span.width for span in spans])
    signs = np.repeat([span.sign for span in spans], [span.width for span in spans])
    signs = np.pad(signs, (0, len(design.terms)))
    schema = TrainingSchema(("",) * len(signs), profile.rows)
    solving = solve_logistic(schema, LogisticSettings(), signs)
    problem, solution, kept, _ = yield from through(view, solving)
    intercept, slopes = problem.in_user_units(solution.beta)
    *own, personal = np.split(slopes, ends)
    *centres, centre = np.split(problem.mean, ends)
    # Each stage is zero at the average offer, so that the first holds an applicant's own risk.
    stages = tuple(
        span.stage(beta, -beta @ mean) for span, beta, mean in zip(spans, own, centres, strict=True)
    )
    intercept += slopes[: ends[-1]] @ problem.mean[: ends[-1]]
    dropped = {
        name: "constant or collinear"
        for index, name in enumerate(design.names, ends[-1])
        if index not in kept
    }
    first = LinearFit(
        names=design.names, dropped=dropped, intercept=intercept, slopes=personal, centre=centre
    )

    free = np.append(True, (problem.scale > 0) & ((signs == 0) | (slopes != 0)))
    inverse = np.zeros_like(solution.hessian)
    cells = np.ix_(free, free)
    inverse[cells] = np.linalg.pinv(solution.hessian[cells], hermitian=True)
    loadings = inverse[:, 1 : ends[-1] + 1] * problem.scale[: ends[-1]]
    covariance = loadings.T @ solution.hessian @ loadings
    if sandwich:

        def influence(rows: Block) -> np.ndarray:
            x = np.column_stack([np.ones(len(rows)), (rows.x - problem.mean) * problem.scale])
            residuals = rows.weight * losses.logistic(x @ solution.beta, rows.y)[1]
            return x @ loadings * residuals[:, None]

        covariance = yield from through(view, clustered_products(influence, 0, False))
    return JointFit(Staged(design, first, stages), spans, covariance)
