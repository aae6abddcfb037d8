"""The search for terms beyond the plain columns: transforms, products, and steps."""

from collections.abc import Callable
from functools import partial
from itertools import combinations

import numpy as np

from obligor.algorithms.preprocessing.bins import bin_codes, find_cuts
from obligor.algorithms.preprocessing.design import TRANSFORMS, Number, Product
from obligor.algorithms.solvers import losses
from obligor.algorithms.solvers.moments import Moments, first_best, least_squares, reciprocal
from obligor.algorithms.solvers.newton import Problem, minimise
from obligor.core.blocks import Block
from obligor.core.passes import run

_PRODUCT_FACTORS = 10  # Their 45 pairs are few enough to try, and seldom miss a strong product.


def forward_terms(
    products: np.ndarray,
    spanned: np.ndarray,
    price: Callable[[float], np.ndarray | float],
    most: int,
) -> list[int]:
    """Forward selection: the terms, in order of entry, whose gain in squares exceeds their price.

    `products` are those of the terms and then y, net of the model so far. A term is passed over
    once its square falls to `spanned`. `price` is given the residual sum of squares.
    """
    chosen: list[int] = []
    while len(chosen) < min(most, len(spanned)):
        squares = np.diag(products)[:-1]
        gains = products[-1, :-1] ** 2 / np.where(squares > spanned, squares, np.inf)
        gains -= price(products[-1, -1])
        if gains.max() <= 0:
            break
        best = first_best(gains)
        chosen.append(best)
        products = products - np.outer(products[best], products[best]) / squares[best]
    return chosen


def search_transform(
    above_floor: np.ndarray, y: np.ndarray, weight: np.ndarray
) -> tuple[str | None, float]:
    """The transform that fits y best, if it gains more than BIC asks of a parameter."""
    rows = weight.sum()
    typical = np.average(above_floor, weights=weight)
    options = [("root", 0.0), ("square", 0.0)]
    if typical > 0:
        options += [("log", typical * part) for part in (0.01, 0.1, 0.5)]
        options += [("reciprocal", typical * part) for part in (0.1, 0.5)]
    flag = ((y == 0) | (y == 1)).all()
    if flag:  # Fine bins stand in for the rows.
        bins = bin_codes(above_floor[:, None], [find_cuts(above_floor, weight, 100)])[:, 0]
        weight, *sums = (np.bincount(bins, weight * series) for series in (1, above_floor, y))
        above_floor, y, weight = (
            series[weight > 0] for series in (*sums * reciprocal(weight), weight)
        )
    deviance = partial(_logistic_deviance if flag else _normal_deviance, y, weight)
    scores = [deviance(TRANSFORMS[name].apply(above_floor + shift)) for name, shift in options]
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


def search_products(numbers: list[Number], rows: Block, most: int) -> list[Product]:
    """Forward selection by BIC among products of the strongest columns."""
    moments = Moments.of(rows)
    strength = np.abs(least_squares(moments).slopes) * moments.spread[:-1]
    leaders = [column for column in np.argsort(-strength)[:_PRODUCT_FACTORS] if strength[column]]
    pairs = list(combinations(sorted(leaders), 2))
    centred = rows.x - moments.mean[:-1]
    products = [centred[:, left] * centred[:, right] for left, right in pairs]
    moments = Moments.of(rows.with_x(np.column_stack([centred, *products])))
    # What is left of the products and y once the columns themselves are accounted for.
    base = len(numbers)
    cross = moments.scatter[:base, base:]
    explained = cross.T @ least_squares(moments.select(range(base))).inverse @ cross
    original = np.diag(moments.scatter)[base:]
    penalty = np.log(moments.weight) + 2 * np.log(max(len(pairs), 1))

    def price(rss: float) -> float:
        return penalty * max(rss, 1e-9 * original[-1]) / moments.weight

    left_over = moments.scatter[base:, base:] - explained
    chosen = [pairs[index] for index in forward_terms(left_over, 1e-6 * original[:-1], price, most)]
    centres = rows.weight @ rows.x / rows.weight.sum()
    return [Product(numbers[a], numbers[b], centres[a], centres[b]) for a, b in chosen]
