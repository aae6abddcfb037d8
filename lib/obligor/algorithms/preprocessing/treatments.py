"""Learning how each raw column is treated: codes, imputation, caps, transforms and products."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from obligor.algorithms.metrics.stability import StabilityBins
from obligor.algorithms.preprocessing.bins import bin_codes, find_cuts, weighted_quantiles
from obligor.algorithms.preprocessing.design import (
    TRANSFORMS,
    Design,
    Inputs,
    Number,
    Product,
    Term,
    sources,
)
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.algorithms.preprocessing.pruning import prune_collinear
from obligor.algorithms.preprocessing.unseen import LEAST_LEVEL_ROWS
from obligor.algorithms.solvers import losses
from obligor.algorithms.solvers.moments import Moments, least_squares, reciprocal
from obligor.algorithms.solvers.newton import Problem, minimise
from obligor.algorithms.training_rows import TrainingSchema, sample
from obligor.core.blocks import Block
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, run, through, total
from obligor.core.stored import stored
from obligor.settings.features import TreatmentSettings
from obligor.settings.registry import Reads

_PRODUCT_FACTORS = 10


@stored("treatments")
@dataclass(frozen=True)
class FittedTreatments:
    inputs: Inputs
    treated: Design
    """Complete, capped, transformed and pruned, for regressions, splines and networks."""
    raw: Design
    """For trees, which need none of that: only codes and categories are taken apart."""
    coded: Design
    """For learners that bin each raw column themselves."""
    candidates: Design
    """`treated` before pruning."""
    inflation: dict[str, float]
    dropped: dict[str, str]
    missing_share: dict[str, float]
    bins: StabilityBins
    notes: tuple[str, ...]

    def design(self, reads: Reads) -> Design:
        if reads == "marked":
            return self.treated.marked()
        return {"treated": self.treated, "raw": self.raw, "coded": self.coded}[reads]

    def summary(self) -> pd.DataFrame:
        """Every term that was made, and its fate."""

        def describe(term: Term) -> dict[str, object]:
            row: dict[str, object] = {"term": term.name, "column": ", ".join(sources(term))}
            if isinstance(term, Number):
                row["missing_share"] = self.missing_share[term.column]
                row |= {"fill": term.fill, "floor": term.floor, "cap": term.cap}
            fate = f"dropped: {self.dropped[term.name]}" if term.name in self.dropped else "kept"
            return row | {"vif": self.inflation.get(term.name), "fate": fate}

        columns = ["term", "column", "missing_share", "fill", "floor", "cap", "vif", "fate"]
        table = pd.DataFrame(map(describe, self.candidates.terms), columns=columns)
        return table.mask(table.isin([np.inf, -np.inf]))


def fit_treatments(profile: DataProfile, settings: TreatmentSettings) -> Fit[FittedTreatments]:
    """Runs on the raw columns that `found` surveyed."""
    known = common_levels(profile, settings)
    numbers = Design(tuple(Number(name, profile.special[name]) for name in profile.numbers))
    drawing = sample(
        TrainingSchema(numbers.names, profile.rows), settings.sample_rows, settings.seed
    )
    rows = yield from through(partial(profile.block, numbers), drawing)

    treated = [
        _treat_number(profile, name, values, rows, settings)
        for name, values in zip(profile.numbers, rows.x.T, strict=True)
    ]
    terms: list[Term] = []
    for number in treated:
        terms += [number, *profile.flags(number.column, missing=True)]
    for name, levels in known.items():
        terms += profile.indicators(name, levels, without_first=True)
    if settings.interactions and len(treated) > 1:
        columns = ColumnBatch.of(dict(zip(profile.numbers, rows.x.T, strict=True)))
        rows_treated = rows.with_x(Design(tuple(treated)).matrix(columns))
        terms += _search_products(treated, rows_treated, settings.interactions)

    candidates = Design(tuple(terms))
    moments = yield from through(partial(profile.block, candidates), total(Moments.of))
    candidates = Design(tuple(terms), profile.unseen(known), tuple(moments.mean[:-1].tolist()))
    inflation, dropped = prune_collinear(candidates.names, moments, settings)
    deciles = [find_cuts(values, rows.weight, 10) for values in rows.x.T]
    note = (
        f"Medians, caps, transforms and interactions came from a sample of {len(rows):,} "
        f"of {profile.rows:,} rows."
    )
    return FittedTreatments(
        inputs=profile.inputs(known),
        treated=candidates.select(inflation),
        raw=profile.design(known, impute=False),
        coded=profile.coded(known),
        candidates=candidates,
        inflation=inflation,
        dropped=dropped,
        missing_share={
            name: summary.missing / profile.label.present
            for name, summary in profile.numbers.items()
        },
        bins=StabilityBins(numbers, tuple(deciles), known),
        notes=(note,) if len(rows) < profile.rows else (),
    )


def common_levels(
    profile: DataProfile, settings: TreatmentSettings | None = None
) -> dict[str, tuple[str, ...]]:
    """The categories of each text column that are kept apart."""
    settings = settings or TreatmentSettings()
    least = max(settings.min_level_share * profile.label.present, LEAST_LEVEL_ROWS)
    return {
        name: tuple(level for level, weight in weights.items() if weight >= least)[
            : settings.max_levels
        ]
        for name, weights in profile.levels.items()
    }


def _treat_number(
    profile: DataProfile, name: str, values: np.ndarray, rows: Block, settings: TreatmentSettings
) -> Number:
    present, summary = ~np.isnan(values), profile.numbers[name]
    number = Number(name, profile.special[name], summary.mean)
    if not present.any():
        return number
    values, y, weight = values[present], rows.y[present], rows.weight[present]
    shares = [settings.cap_share, 0.5, 1 - settings.cap_share]
    floor, median, cap = weighted_quantiles(values, weight, shares)
    if floor == cap or not settings.cap_share:  # Capping a rare flag would erase it.
        floor, cap = summary.least, summary.most
    number = replace(number, fill=median)
    if settings.cap_share:
        number = replace(number, floor=floor, cap=cap)
    if settings.transforms and floor < cap:
        transform, shift = _search_transform(np.clip(values, floor, cap) - floor, y, weight)
        if transform:
            return replace(number, floor=floor, transform=transform, shift=shift - floor)
    return number


def _search_transform(
    above_floor: np.ndarray, y: np.ndarray, weight: np.ndarray
) -> tuple[str | None, float]:
    """The transform that fits y best, if it gains more than BIC asks of a parameter."""
    rows, typical = weight.sum(), np.average(above_floor, weights=weight)
    options = [("root", 0.0), ("square", 0.0)]
    if typical > 0:
        options += [("log", typical * part) for part in (0.01, 0.1, 0.5)]
        options += [("reciprocal", typical * part) for part in (0.1, 0.5)]
    flag = ((y == 0) | (y == 1)).all()
    if flag:  # Fine bins stand in for the rows.
        bins = bin_codes(above_floor[:, None], [find_cuts(above_floor, weight, 100)])[:, 0]
        weight, *sums = (np.bincount(bins, weight * each) for each in (1, above_floor, y))
        above_floor, y, weight = (each[weight > 0] for each in (*sums * reciprocal(weight), weight))
    deviance = partial(_logistic_deviance if flag else _normal_deviance, y, weight)
    scores = [deviance(TRANSFORMS[name][0](above_floor + shift)) for name, shift in options]
    if deviance(above_floor) - min(scores) > np.log(rows):
        return options[int(np.argmin(np.round(scores, 6)))]
    return None, 0.0


def _standardised(values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    centred = values - weight @ values / weight.sum()
    return centred / (np.sqrt((weight * centred) @ centred / weight.sum()) or 1)


def _normal_deviance(y: np.ndarray, weight: np.ndarray, values: np.ndarray) -> float:
    correlation = (weight * _standardised(y, weight)) @ _standardised(values, weight) / weight.sum()
    return weight.sum() * np.log(max(1 - correlation**2, 1e-9))


def _logistic_deviance(y: np.ndarray, weight: np.ndarray, values: np.ndarray) -> float:
    rows = Block(_standardised(values, weight)[:, None], y, weight, np.zeros(len(y), np.uint64))
    problem = Problem(losses.logistic, np.zeros(1), np.ones(1), l2=1e-9)
    start = np.array([losses.log_odds(np.average(y, weights=weight)), 0])
    return 2 * run(minimise(problem, start, 12, 1e-5), [rows]).loss


def _search_products(numbers: list[Number], rows: Block, most: int) -> list[Product]:
    """Forward selection by BIC among products of the strongest columns."""
    moments = Moments.of(rows)
    strength = np.abs(least_squares(moments).slopes) * moments.spread[:-1]
    leaders = [each for each in np.argsort(-strength)[:_PRODUCT_FACTORS] if strength[each]]
    pairs = list(combinations(sorted(leaders), 2))
    centred = rows.x - moments.mean[:-1]
    products = [centred[:, left] * centred[:, right] for left, right in pairs]
    moments = Moments.of(rows.with_x(np.column_stack([centred, *products])))
    # What is left of the products and y once the columns themselves are accounted for.
    base = len(numbers)
    inverse, cross = (
        least_squares(moments.select(range(base))).inverse,
        moments.scatter[:base, base:],
    )
    left_over = moments.scatter[base:, base:] - cross.T @ inverse @ cross
    original = np.diag(moments.scatter)[base:]
    price = np.log(moments.weight) + 2 * np.log(max(len(pairs), 1))
    chosen = []
    for _ in range(min(most, len(pairs))):
        squares = np.diag(left_over)
        gains = left_over[-1] ** 2 / np.where(squares > 1e-6 * original, squares, np.inf)
        best = int(gains[:-1].argmax())
        if gains[best] <= price * max(squares[-1], 1e-9 * original[-1]) / moments.weight:
            break
        chosen.append(pairs[best])
        left_over = left_over - np.outer(left_over[best], left_over[best]) / squares[best]
    centres = rows.weight @ rows.x / rows.weight.sum()
    return [Product(numbers[a], numbers[b], centres[a], centres[b]) for a, b in chosen]
