"""Runs the searches for any family: on weighted cross-products, then confirmed by exact refits.

The weights are those of the best model so far, so the cross-products give the score test of adding
a term and the Wald test of dropping one. That repeats until the best model stays the same.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from obligor.algorithms.learners.lasso import Scaled, choose_penalty, cross_validate
from obligor.algorithms.selection.families import Family
from obligor.algorithms.selection.searches import SEARCHES, Found, climb
from obligor.algorithms.selection.subsets import (
    Criterion,
    Prices,
    criterion_of,
    enter,
    neighbours,
    value_after,
)
from obligor.algorithms.solvers.clusters import clustered_products
from obligor.algorithms.solvers.moments import (
    Moments,
    Spreads,
    fold_moments,
    least_squares,
    pooled,
    reciprocal,
)
from obligor.algorithms.solvers.newton import Problem, minimise
from obligor.core.blocks import Block
from obligor.core.passes import Fit, through, together, total
from obligor.settings.selection import FamilySettings, PenaltySettings, SearchSettings

_ROUNDS, _CLOSE_CALL, _CLOSE_CALLS = 4, 1.5, 3
_SAME_WEIGHTS = 0.1  # A model that moved less than this keeps its weights.
MIXES = {"ridge": (0.0,), "lasso": (1.0,), "elastic_net": (0.25, 0.5, 0.75)}


@dataclass(frozen=True)
class Model:
    subset: np.ndarray
    intercept: float
    slopes: np.ndarray
    deviance: float = np.inf

    def score(self, x: np.ndarray) -> np.ndarray:
        return self.intercept + x @ self.slopes


@dataclass(frozen=True)
class Cached:
    """All that the searches need, at one model."""

    family: Family
    by_fold: dict[int, Moments]
    rows: float
    spread: np.ndarray
    """Of the terms, under the rows' own weights."""
    dispersion: float

    @property
    def mean(self) -> np.ndarray:
        return pooled(self.by_fold).mean[:-1]

    def criterion(self, prices: Prices, forced: np.ndarray) -> Criterion:
        dispersion = None if self.family.name == "gaussian" else self.dispersion
        return criterion_of(self.by_fold, prices, dispersion, forced)

    def refit(self, subset: np.ndarray, passes: int = 25) -> Fit[Model]:
        terms, slopes = np.flatnonzero(subset), np.zeros(len(subset))
        moments = pooled(self.by_fold).select(terms)
        line = least_squares(moments)
        intercept, slopes[terms] = line.intercept, line.slopes
        deviance = float(moments.squared_error(line.intercept, line.slopes))
        if self.family.name != "gaussian":
            scale = reciprocal(self.spread[terms])
            problem = Problem(self.family.loss, moments.mean[:-1], scale, l2=1e-3 / self.rows)
            start = np.append(moments.mean[-1], line.slopes * self.spread[terms])
            fitting = minimise(problem, start, passes, settled=0.01 * self.dispersion)
            solution = yield from through(lambda block: block.with_x(block.x[:, terms]), fitting)
            (intercept, slopes[terms]), deviance = (
                problem.in_user_units(solution.beta),
                2 * solution.loss,
            )
        return Model(subset, float(intercept), slopes, deviance)

    def value(self, model: Model, prices: Prices) -> float:
        if self.family.name == "gaussian":
            return self.rows * np.log(max(model.deviance, 1e-300) / self.rows) + prices.of(
                model.subset
            )
        return model.deviance / self.dispersion + prices.of(model.subset)

    def fold_error(self, subset: np.ndarray) -> float:
        """Per row, in units of deviance. The subset itself was chosen on all the folds."""
        by_fold = {at: each.select(np.flatnonzero(subset)) for at, each in self.by_fold.items()}
        if len(by_fold) < 2:
            return np.nan
        lines = {at: least_squares(pooled(by_fold, without=at)) for at in by_fold}
        return float(
            sum(
                by_fold[at].squared_error(each.intercept, each.slopes) for at, each in lines.items()
            )
            / self.rows
        )


def cache(family: Family, model: Model, settings: FamilySettings) -> Fit[Cached]:
    def sums(block: Block) -> tuple[dict[int, Moments], Spreads]:
        working = family.working(model.score(block.x), block)
        return fold_moments(settings.folds, settings.seed, working), Spreads.of(block)

    by_fold, plain = yield from total(sums)
    dispersion = 1.0
    if family.has_dispersion:  # Pearson's, as the full model would leave it.
        whole = pooled(by_fold)
        line = least_squares(whole)
        dispersion = whole.squared_error(line.intercept, line.slopes) / max(
            plain.weight - len(line.kept) - 1, 1
        )
    return Cached(family, by_fold, plain.weight, plain.spread, max(float(dispersion), 1e-300))


@dataclass(frozen=True)
class Path:
    l1_ratio: float
    penalties: np.ndarray
    intercepts: np.ndarray
    slopes: np.ndarray
    errors: np.ndarray
    chosen: int


def penalised_path(cached: Cached, settings: PenaltySettings) -> Path:
    """That of the mix with the least k-fold error. For a GLM it is exact only near the weights."""
    whole, paths = pooled(cached.by_fold), []
    working = (
        None if cached.family.name == "gaussian" else (cached.spread, cached.rows / whole.weight)
    )
    for mix in settings.l1_ratios:
        problem = Scaled(whole, mix, working)
        penalties = problem.largest_penalty() * np.geomspace(
            1, 1e-3 if mix else 1e-5, settings.path_length
        )
        errors, spreads = cross_validate(cached.by_fold, penalties, mix, working)
        lines = problem.in_user_units(problem.path(penalties, 1e-9))
        paths.append(
            Path(mix, penalties, *lines, errors, choose_penalty(errors, spreads, settings.rule))
        )
    return min(paths, key=lambda each: np.nan_to_num(each.errors).min())


def exact_path(cached: Cached, path: Path) -> Fit[Path]:
    """Every penalty's own fit, all in the same passes."""
    if cached.family.name == "gaussian":
        return path
    mean, fits = pooled(cached.by_fold).mean[:-1], {}
    problem = Problem(cached.family.loss, mean, reciprocal(cached.spread))
    for at, (penalty, intercept, slopes) in enumerate(
        zip(path.penalties, path.intercepts, path.slopes, strict=True)
    ):
        own = replace(problem, l1=penalty * path.l1_ratio, l2=penalty * (1 - path.l1_ratio))
        fits[at] = minimise(
            own, np.append(intercept + slopes @ mean, slopes * cached.spread), 25, 1e-5
        )
    lines = [problem.in_user_units(each.beta) for each in (yield from together(fits)).values()]
    return replace(
        path,
        intercepts=np.array([each[0] for each in lines]),
        slopes=np.array([each[1] for each in lines]),
    )


def cross_validated_path(family: Family, start: Model, settings: PenaltySettings) -> Fit[Path]:
    cached = yield from cache(family, start, settings)
    if family.name != "gaussian":  # The folds are weighted at a good model, not at an empty one.
        rough = penalised_path(cached, settings.model_copy(update={"rule": "min"}))
        one = slice(rough.chosen, rough.chosen + 1)
        rough = replace(
            rough,
            penalties=rough.penalties[one],
            intercepts=rough.intercepts[one],
            slopes=rough.slopes[one],
        )
        rough = yield from exact_path(cached, rough)
        cached = yield from cache(
            family, Model(start.subset, rough.intercepts[0], rough.slopes[0]), settings
        )
    return (yield from exact_path(cached, penalised_path(cached, settings)))


@dataclass(frozen=True)
class Outcome:
    model: Model
    value: float
    seconds: float
    found: Found
    path: Path | None = None


@dataclass(frozen=True)
class Searched:
    best: Model
    cached: Cached
    outcomes: dict[str, Outcome]


def _run(
    method: str, cached: Cached, criterion: Criterion, settings: SearchSettings
) -> tuple[Found, float, Path | None]:
    started = time.perf_counter()
    if method in SEARCHES:
        return SEARCHES[method](criterion, settings), time.perf_counter() - started, None
    path = penalised_path(cached, PenaltySettings(l1_ratios=MIXES[method], rule="min"))
    tried = len(MIXES[method]) * len(path.penalties) * len(cached.by_fold)
    found = Found((path.slopes[path.chosen] != 0) | criterion.forced, tried=tried)
    return found, time.perf_counter() - started, path


def _close_calls(criterion: Criterion, subset: np.ndarray) -> list[np.ndarray]:
    """The neighbours that an exact refit might prefer."""
    swept, inside = enter(criterion, subset)
    values = neighbours(criterion, swept, inside) if len(inside) else np.zeros(0)
    close = np.flatnonzero(values < value_after(criterion, swept, inside, -1) + _CLOSE_CALL)
    return [
        inside ^ (np.arange(len(inside)) == term)
        for term in close[np.argsort(values[close])][:_CLOSE_CALLS]
    ]


def search(
    family: Family,
    start: Model,
    prices: Prices,
    forced: np.ndarray,
    methods: Sequence[str],
    settings: SearchSettings,
) -> Fit[Searched]:
    subsets = [each for each in methods if each in SEARCHES]
    exact = family.name == "gaussian" or prices.objective == "kfold"
    leader = "stepwise" if "stepwise" in subsets or not subsets else subsets[0]
    model = start
    for _ in range(_ROUNDS):
        cached = yield from cache(family, model, settings)
        criterion = cached.criterion(prices, forced)
        subset = SEARCHES[leader](criterion, settings).subset
        if family.name == "gaussian" or (model is not start and (subset == model.subset).all()):
            break
        weighted_at, model = model, (yield from cached.refit(subset))
        moved = (model.slopes - weighted_at.slopes) * cached.spread
        if np.linalg.norm(moved) < _SAME_WEIGHTS:
            break

    runs = {name: _run(name, cached, criterion, settings) for name in methods}
    finalists = [runs[name][0].subset for name in subsets or methods]
    if not exact and "stepwise" in subsets:
        finalists += _close_calls(
            criterion, min((runs[name][0] for name in subsets), key=lambda each: each.value).subset
        )
    distinct = {each.tobytes(): each for each in finalists}
    models = {} if model is start else {model.subset.tobytes(): model}
    models |= yield from together(
        {key: cached.refit(each) for key, each in distinct.items() if key not in models}
    )

    def value(each: Model) -> float:
        if prices.objective == "kfold":
            return cached.fold_error(each.subset) * cached.rows / cached.dispersion
        return cached.value(each, prices)

    outcomes = {}
    for name, (found, seconds, path) in runs.items():
        if path:
            shrunk = Model(found.subset, path.intercepts[path.chosen], path.slopes[path.chosen])
            outcomes[name] = Outcome(shrunk, np.nan, seconds, found, path)
        else:
            outcomes[name] = Outcome(
                models[found.subset.tobytes()],
                value(models[found.subset.tobytes()]),
                seconds,
                found,
            )
    return Searched(min((models[key] for key in distinct), key=value), cached, outcomes)


def resampled(
    cached: Cached, prices: Prices, forced: np.ndarray, count: int, seed: int
) -> np.ndarray:
    """Resamples by terms: what a stepwise search keeps in each bootstrap draw of the folds."""
    random, folds = (
        np.random.default_rng(seed),
        [cached.by_fold[at] for at in sorted(cached.by_fold)],
    )
    chosen = np.zeros((count, len(forced)), bool)
    for row in chosen:
        drawn = reduce(
            Moments.__add__, (folds[at] for at in random.integers(len(folds), size=len(folds)))
        )
        found = Found(row)
        climb(
            replace(cached, by_fold={0: drawn}).criterion(
                replace(prices, objective=prices.objective.replace("kfold", "aic")), forced
            ),
            row,
            found,
        )
        row[:] = found.subset
    return chosen


def robust_errors(family: Family, cached: Cached, model: Model) -> Fit[np.ndarray]:
    """Sandwich errors of the model's slopes, which hold under any overdispersion."""
    terms = np.flatnonzero(model.subset)
    moments = pooled(cached.by_fold).select(terms)

    def influence(block: Block) -> np.ndarray:
        slope = family.loss(model.score(block.x) + block.offset, block.y)[1]
        return (block.x[:, terms] - moments.mean[:-1]) * (slope * np.sqrt(block.weight))[:, None]

    products, inverse = (
        (yield from clustered_products(influence, 0, False)),
        least_squares(moments).inverse,
    )
    return np.sqrt(np.diag(inverse @ products @ inverse))
