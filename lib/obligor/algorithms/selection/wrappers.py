"""Runs the searches for any family: on weighted cross-products, then confirmed by exact refits.

The weights are those of the best model so far, so the cross-products give the score test of adding
a term and the Wald test of dropping one. That repeats until the best model stays the same.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from obligor.algorithms.learners.lasso import ScaledProblem, choose_penalty, cross_validate
from obligor.algorithms.selection.families import Family
from obligor.algorithms.selection.searches import SEARCHES, BestSubset, climb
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

_ROUNDS = 4  # Of reweighting. Two usually settle the subset.
_CLOSE_CALL = 1.5  # In deviance: about how far a score or Wald test can be from an exact refit.
_CLOSE_CALLS = 3  # Each costs a refit.
_SAME_WEIGHTS = 0.1  # A model that moved less than this keeps its weights.
MIXES = {"ridge": (0.0,), "lasso": (1.0,), "elastic_net": (0.25, 0.5, 0.75)}


@dataclass(frozen=True)
class SubsetFit:
    subset: np.ndarray
    intercept: float
    slopes: np.ndarray
    deviance: float = np.inf

    def padded(self, terms: int) -> "SubsetFit":
        """With this many more terms, all left out."""
        return SubsetFit(
            np.pad(self.subset, (0, terms)), self.intercept, np.pad(self.slopes, (0, terms))
        )

    def score(self, x: np.ndarray) -> np.ndarray:
        return self.intercept + x @ self.slopes


@dataclass(frozen=True)
class CrossProducts:
    """All that the searches need, at one model."""

    family: Family
    by_fold: dict[int, Moments]
    rows: float
    spread: np.ndarray
    """Of the terms, under the rows' own weights."""
    dispersion: float

    @cached_property
    def mean(self) -> np.ndarray:
        return pooled(self.by_fold).mean[:-1]

    def criterion(self, prices: Prices, forced: np.ndarray) -> Criterion:
        dispersion = None if self.family.name == "gaussian" else self.dispersion
        return criterion_of(self.by_fold, prices, dispersion, forced)

    def refit(self, subset: np.ndarray, passes: int = 25) -> Fit[SubsetFit]:
        terms = np.flatnonzero(subset)
        slopes = np.zeros(len(subset))
        moments = pooled(self.by_fold).select(terms)
        line = least_squares(moments)
        intercept = line.intercept
        slopes[terms] = line.slopes
        deviance = float(moments.squared_error(line.intercept, line.slopes))
        if self.family.name != "gaussian":
            scale = reciprocal(self.spread[terms])
            problem = Problem(self.family.loss, moments.mean[:-1], scale, l2=1e-3 / self.rows)
            start = np.append(moments.mean[-1], line.slopes * self.spread[terms])
            fitting = minimise(problem, start, passes, settled=0.01 * self.dispersion)
            solution = yield from through(lambda block: block.with_x(block.x[:, terms]), fitting)
            intercept, slopes[terms] = problem.in_user_units(solution.beta)
            deviance = 2 * solution.loss
        return SubsetFit(subset, float(intercept), slopes, deviance)

    def value(self, model: SubsetFit, prices: Prices) -> float:
        if self.family.name == "gaussian":
            fit = self.rows * np.log(max(model.deviance, 1e-300) / self.rows)
            return fit + prices.of(model.subset)
        return model.deviance / self.dispersion + prices.of(model.subset)

    def fold_error(self, subset: np.ndarray) -> float:
        """Per row, in units of deviance. The subset itself was chosen on all the folds."""
        by_fold = {
            index: moments.select(np.flatnonzero(subset)) for index, moments in self.by_fold.items()
        }
        if len(by_fold) < 2:
            return np.nan
        error = 0.0
        for fold, held_out in by_fold.items():
            line = least_squares(pooled(by_fold, without=fold))
            error += float(held_out.squared_error(line.intercept, line.slopes))
        return error / self.rows


def cross_products(
    family: Family, model: SubsetFit, settings: FamilySettings
) -> Fit[CrossProducts]:
    def sums(block: Block) -> tuple[dict[int, Moments], Spreads]:
        working = family.working(model.score(block.x), block)
        return fold_moments(settings.folds, settings.seed, working), Spreads.of(block)

    by_fold, plain = yield from total(sums)
    dispersion = 1.0
    if family.has_dispersion:  # Pearson's, as the full model would leave it.
        whole = pooled(by_fold)
        line = least_squares(whole)
        freedom = max(plain.weight - len(line.kept) - 1, 1)
        dispersion = float(whole.squared_error(line.intercept, line.slopes) / freedom)
    return CrossProducts(family, by_fold, plain.weight, plain.spread, max(dispersion, 1e-300))


@dataclass(frozen=True)
class PenaltyPath:
    l1_ratio: float
    penalties: np.ndarray
    intercepts: np.ndarray
    slopes: np.ndarray
    errors: np.ndarray
    chosen: int

    @property
    def model(self) -> SubsetFit:
        slopes = self.slopes[self.chosen]
        return SubsetFit(slopes != 0, self.intercepts[self.chosen], slopes)


def penalised_path(products: CrossProducts, settings: PenaltySettings) -> PenaltyPath:
    """That of the mix with the least k-fold error. For a GLM it is exact only near the weights."""
    whole = pooled(products.by_fold)
    paths = []
    gaussian = products.family.name == "gaussian"
    working = None if gaussian else (products.spread, products.rows / whole.weight)
    for mix in settings.l1_ratios:
        problem = ScaledProblem(whole, mix, working)
        depth = 1e-3 if mix else 1e-5
        penalties = problem.largest_penalty() * np.geomspace(1, depth, settings.path_length)
        errors, spreads = cross_validate(products.by_fold, penalties, mix, working)
        lines = problem.in_user_units(problem.path(penalties, 1e-9))
        chosen = choose_penalty(errors, spreads, settings.rule)
        paths.append(PenaltyPath(mix, penalties, *lines, errors, chosen))
    return min(paths, key=lambda path: np.nan_to_num(path.errors).min())


def _exact_line(
    products: CrossProducts, path: PenaltyPath, step: int
) -> Fit[tuple[float, np.ndarray]]:
    """The intercept and slopes of one penalty's own fit."""
    l1 = path.penalties[step] * path.l1_ratio
    l2 = path.penalties[step] * (1 - path.l1_ratio)
    problem = Problem(products.family.loss, products.mean, reciprocal(products.spread), l1, l2)
    slopes = path.slopes[step]
    start = np.append(path.intercepts[step] + slopes @ problem.mean, slopes * products.spread)
    return problem.in_user_units((yield from minimise(problem, start, 25, 1e-5)).beta)


def cross_validated_path(
    family: Family, start: SubsetFit, settings: PenaltySettings
) -> Fit[PenaltyPath]:
    products = yield from cross_products(family, start, settings)
    if family.name == "gaussian":
        return penalised_path(products, settings)
    # The folds are weighted at a good model, not at an empty one.
    rough = penalised_path(products, settings.model_copy(update={"rule": "min"}))
    line = yield from _exact_line(products, rough, rough.chosen)
    products = yield from cross_products(family, SubsetFit(start.subset, *line), settings)
    path = penalised_path(products, settings)
    fits = {step: _exact_line(products, path, step) for step in range(len(path.penalties))}
    intercepts, slopes = zip(*(yield from together(fits)).values(), strict=True)
    return replace(path, intercepts=np.array(intercepts), slopes=np.array(slopes))


@dataclass(frozen=True)
class SearchResult:
    model: SubsetFit
    value: float
    seconds: float
    search: BestSubset
    path: PenaltyPath | None = None


@dataclass(frozen=True)
class SearchResults:
    best: SubsetFit
    products: CrossProducts
    outcomes: dict[str, SearchResult]


def _run(
    method: str, products: CrossProducts, criterion: Criterion, settings: SearchSettings
) -> SearchResult:
    """Without a value yet, and for a search among subsets, without coefficients."""
    started = time.perf_counter()
    if method in SEARCHES:
        best = SEARCHES[method](criterion, settings)
        unfitted = SubsetFit(best.subset, 0.0, np.zeros(len(best.subset)))
        return SearchResult(unfitted, np.nan, time.perf_counter() - started, best)
    path = penalised_path(products, PenaltySettings(l1_ratios=MIXES[method], rule="min"))
    tried = len(MIXES[method]) * len(path.penalties) * len(products.by_fold)
    best = BestSubset(path.model.subset | criterion.forced, tried=tried)
    shrunk = replace(path.model, subset=best.subset)
    return SearchResult(shrunk, np.nan, time.perf_counter() - started, best, path)


def _close_calls(criterion: Criterion, subset: np.ndarray) -> list[np.ndarray]:
    """The neighbours that an exact refit might prefer."""
    swept, inside = enter(criterion, subset)
    values = neighbours(criterion, swept, inside) if len(inside) else np.zeros(0)
    close = np.flatnonzero(values < value_after(criterion, swept, inside, -1) + _CLOSE_CALL)
    closest = close[np.argsort(values[close])][:_CLOSE_CALLS]
    return [inside ^ (np.arange(len(inside)) == term) for term in closest]


def search(
    family: Family,
    start: SubsetFit,
    prices: Prices,
    forced: np.ndarray,
    methods: Sequence[str],
    settings: SearchSettings,
) -> Fit[SearchResults]:
    subsets = [method for method in methods if method in SEARCHES]
    exact = family.name == "gaussian" or prices.objective == "kfold"
    leader = "stepwise" if "stepwise" in subsets or not subsets else subsets[0]
    model = start
    for _ in range(_ROUNDS):
        products = yield from cross_products(family, model, settings)
        criterion = products.criterion(prices, forced)
        subset = SEARCHES[leader](criterion, settings).subset
        if family.name == "gaussian" or (model is not start and (subset == model.subset).all()):
            break
        weighted_at = model
        model = yield from products.refit(subset)
        moved = (model.slopes - weighted_at.slopes) * products.spread
        if np.linalg.norm(moved) < _SAME_WEIGHTS:
            break

    outcomes = {name: _run(name, products, criterion, settings) for name in methods}
    finalists = [outcomes[name].search.subset for name in subsets or methods]
    if not exact and "stepwise" in subsets:
        leading = min((outcomes[name].search for name in subsets), key=lambda best: best.value)
        finalists += _close_calls(criterion, leading.subset)
    distinct = {subset.tobytes(): subset for subset in finalists}
    models = {} if model is start else {model.subset.tobytes(): model}
    refits = {key: products.refit(subset) for key, subset in distinct.items() if key not in models}
    models |= yield from together(refits)

    def value(fitted: SubsetFit) -> float:
        if prices.objective == "kfold":
            return products.fold_error(fitted.subset) * products.rows / products.dispersion
        return products.value(fitted, prices)

    for name in subsets:
        refitted = models[outcomes[name].search.subset.tobytes()]
        outcomes[name] = replace(outcomes[name], model=refitted, value=value(refitted))
    return SearchResults(min((models[key] for key in distinct), key=value), products, outcomes)


def resampled(
    products: CrossProducts, prices: Prices, forced: np.ndarray, count: int, seed: int
) -> np.ndarray:
    """Resamples by terms: what a stepwise search keeps in each bootstrap draw of the folds."""
    random = np.random.default_rng(seed)
    folds = [products.by_fold[index] for index in sorted(products.by_fold)]
    chosen = np.zeros((count, len(forced)), bool)
    prices = replace(prices, objective=prices.objective.replace("kfold", "aic"))
    for row in chosen:
        drawn = [folds[fold] for fold in random.integers(len(folds), size=len(folds))]
        resample = replace(products, by_fold={0: reduce(Moments.__add__, drawn)})
        best = BestSubset(row)
        climb(resample.criterion(prices, forced), row, best)
        row[:] = best.subset
    return chosen


def robust_errors(family: Family, products: CrossProducts, model: SubsetFit) -> Fit[np.ndarray]:
    """Sandwich errors of the model's slopes, which hold under any overdispersion."""
    terms = np.flatnonzero(model.subset)
    moments = pooled(products.by_fold).select(terms)

    def influence(block: Block) -> np.ndarray:
        slope = family.loss(model.score(block.x) + block.offset, block.y)[1]
        return (block.x[:, terms] - moments.mean[:-1]) * (slope * np.sqrt(block.weight))[:, None]

    middle = yield from clustered_products(influence, 0, False)
    inverse = least_squares(moments).inverse
    return np.sqrt(np.diag(inverse @ middle @ inverse))
