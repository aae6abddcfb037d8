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

LITERAL_LOG_ODDS = 18.42068073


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
class Span:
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
        return (
            np.array([self.stage(each).effect(x) for each in np.eye(self.width)])
            .reshape(self.width, len(x))
            .T
        )


def find_spans(columns: Sequence[str], signs: Mapping[str, int]) -> Fit[list[Span]]:
    def extremes(rows: ColumnBatch) -> dict[tuple[str, float], int]:
        """Each block's two least values and its greatest show whether there are three."""
        values = {name: np.unique(rows.number(name)) for name in columns}
        return {
            (name, float(each)): 1 for name, own in values.items() for each in (*own[:2], own[-1])
        }

    found = yield from total(extremes)
    values = {name: sorted(value for column, value in found if column == name) for name in columns}
    return [
        Span(name, own[0], own[-1], len(own) > 2, signs.get(name, 0))
        for name, own in values.items()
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
        effects = (each.effect(rows.number(each.column)) for each in self.stages)
        return np.cumsum([self.personal(rows), *effects], axis=0)

    def summary(self) -> pd.DataFrame:
        parts = ["intercept", "linear", "quadratic"]
        rows = [[getattr(each, name) for name in parts] for each in self.stages]
        return pd.DataFrame(
            rows, pd.Index([each.column for each in self.stages], name="stage"), parts
        )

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


def fit_stages(profile: DataProfile, model: Staged, spans: Sequence[Span]) -> Fit[Staged]:
    """Each is a logistic regression with the stages before it as offset."""
    for span in spans:

        def block(
            rows: ColumnBatch, plain: Block, span: Span = span, before: Staged = model
        ) -> Block:
            return replace(
                plain, x=span.basis(rows.number(span.column)), offset=before.log_odds(rows)[-1]
            )

        shape, signs = (
            TrainingSchema(("",) * span.width, profile.rows),
            np.full(span.width, span.sign),
        )
        problem, solution, _, _ = yield from through(
            _on(profile, block), solve_logistic(shape, LogisticSettings(), signs)
        )
        intercept, slopes = problem.in_user_units(solution.beta)
        model = replace(model, stages=(*model.stages, span.stage(slopes, intercept)))
    return model


def fit_literal(profile: DataProfile, model: Staged, spans: Sequence[Span]) -> Fit[Staged]:
    """The source's recipe: least squares with no intercept, on +-18.42 less the log odds."""
    scales = np.array([[max(abs(each.low), abs(each.high)) or 1.0] for each in spans]) ** [-1, -2]

    def products(rows: ColumnBatch, plain: Block) -> np.ndarray:
        powers = [
            rows.number(each.column) ** power * scale[power - 1]
            for each, scale in zip(spans, scales, strict=True)
            for power in (1, 2)
        ]
        x = np.array([*powers, LITERAL_LOG_ODDS * (2 * plain.y - 1) - model.personal(rows)])
        return x * plain.weight @ x.T

    summed = yield from total(_on(profile, products))  # type: ignore[arg-type]
    slopes, stages = np.zeros(2 * len(spans)), []
    for place, (span, scale) in enumerate(zip(spans, scales, strict=True)):
        own = slice(2 * place, 2 * place + 2)
        slopes[own] = np.linalg.lstsq(
            summed[own, own], summed[own, -1] - summed[own, :-1] @ slopes, 1e-12
        )[0]
        stages.append(Stage(span.column, -np.inf, np.inf, 0.0, *(slopes[own] * scale)))
    return replace(model, stages=tuple(stages))


@dataclass(frozen=True)
class Joint:
    model: Staged
    spans: Sequence[Span]
    covariance: np.ndarray
    """Of the spans' slopes."""

    def contrast(
        self, place: int, x: np.ndarray, reference: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """One stage's change in log odds from the reference, and its standard error."""
        span, stage = self.spans[place], self.model.stages[place]
        first = sum(each.width for each in self.spans[:place])
        own, start = slice(first, first + span.width), np.array([reference])
        gaps = span.basis(x) - span.basis(start)
        return stage.effect(x) - stage.effect(start), np.sqrt(
            np.abs((gaps @ self.covariance[own, own] * gaps).sum(axis=1))
        )


def fit_joint(
    profile: DataProfile, design: Design, spans: Sequence[Span], sandwich: bool = False
) -> Fit[Joint]:
    """Where cycling the stages ends. With `sandwich`, weights are sampling weights."""

    def block(rows: ColumnBatch, plain: Block) -> Block:
        offered = (each.basis(rows.number(each.column)).T for each in spans)
        return plain.with_x(np.vstack([*offered, design.matrix(rows).T]).T)

    view, ends = _on(profile, block), np.cumsum([each.width for each in spans])
    signs = np.pad(
        np.repeat([each.sign for each in spans], np.diff(ends, prepend=0)), (0, len(design.terms))
    )
    solving = solve_logistic(
        TrainingSchema(("",) * len(signs), profile.rows), LogisticSettings(), signs
    )
    problem, solution, kept, _ = yield from through(view, solving)
    intercept, slopes = problem.in_user_units(solution.beta)
    *own, personal = np.split(slopes, ends)
    *centres, centre = np.split(problem.mean, ends)
    # Each stage is zero at the average offer, so that the first holds an applicant's own risk.
    stages = tuple(
        span.stage(each, -each @ mean) for span, each, mean in zip(spans, own, centres, strict=True)
    )
    intercept += slopes[: ends[-1]] @ problem.mean[: ends[-1]]
    dropped = {
        name: "constant or collinear"
        for at, name in enumerate(design.names, ends[-1])
        if at not in kept
    }
    first = LinearFit(
        names=design.names, dropped=dropped, intercept=intercept, slopes=personal, centre=centre
    )

    free = np.append(True, (problem.scale > 0) & ((signs == 0) | (slopes != 0)))
    inverse = np.zeros_like(solution.hessian)
    inverse[np.ix_(free, free)] = np.linalg.pinv(
        solution.hessian[np.ix_(free, free)], hermitian=True
    )
    loadings = inverse[:, 1 : ends[-1] + 1] * problem.scale[: ends[-1]]
    covariance = loadings.T @ solution.hessian @ loadings
    if sandwich:

        def influence(rows: Block) -> np.ndarray:
            x = np.column_stack([np.ones(len(rows)), (rows.x - problem.mean) * problem.scale])
            return (
                x
                @ loadings
                * (rows.weight * losses.logistic(x @ solution.beta, rows.y)[1])[:, None]
            )

        covariance = yield from through(view, clustered_products(influence, 0, False))
    return Joint(Staged(design, first, stages), spans, covariance)
