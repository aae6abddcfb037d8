"""Multivariate adaptive regression splines (Friedman 1991): search, then prune by GCV."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from obligor.algorithms.learners.fitted import Fitted, coefficient_table
from obligor.algorithms.learners.mars_search import (
    KnotGrid,
    Term,
    basis,
    basis_moments,
    gcv,
    search_terms,
)
from obligor.algorithms.preprocessing.bins import spread_values
from obligor.algorithms.solvers.moments import Moments, least_squares
from obligor.algorithms.training_rows import TrainingSchema, sample
from obligor.core.passes import Fit, run_in_threads, through, total
from obligor.core.sql import QueryBuilder, number, weighted
from obligor.core.stored import stored
from obligor.settings.learners import MARSSettings

_KNOT_SAMPLE_ROWS = 200_000  # Candidate knots are quantiles, which more rows would hardly move.
_PART_ROWS = 12_800  # Enough parts to share among threads, each a whole number of tiles.


@stored("mars")
@dataclass(frozen=True, kw_only=True)
class Splines(Fitted):
    terms: tuple[Term, ...]
    intercept: float
    slopes: np.ndarray
    centre: np.ndarray
    rss: float
    gcv: float
    r2: float

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.intercept + basis(self.terms, x) @ self.slopes

    def contributions(self, x: np.ndarray) -> np.ndarray:
        """A product's share is split equally among its columns."""
        shares = np.zeros((len(self.terms), len(self.names)))
        for index, term in enumerate(self.terms):
            shares[index, [column for column, _, _ in term]] = self.slopes[index] / len(term)
        return (basis(self.terms, x) - self.centre) @ shares

    def term_names(self) -> list[str]:
        def hinge(name: str, knot: float, sign: int) -> str:
            name = f"[{name}]" if " " in name and not name.endswith(")") else name
            if sign < 0:
                return f"h({knot:.10g} - {name})"
            return f"h({name} {'-' if knot >= 0 else '+'} {abs(knot):.10g})"

        return [
            " * ".join(hinge(self.names[column], knot, sign) for column, knot, sign in term)
            for term in self.terms
        ]

    def formula(self) -> str:
        """The model as text, with h(z) = max(0, z)."""
        lines = [
            f"  {'-' if slope < 0 else '+'} {abs(slope):.7g} * {name}"
            for slope, name in zip(self.slopes, self.term_names(), strict=True)
        ]
        return "\n".join([f"{self.intercept:.7g}", *lines])

    def sql(self, query: QueryBuilder, x: Sequence[str]) -> str:
        def hinge(column: int, knot: float, sign: int) -> str:
            return f"GREATEST({sign} * ({x[column]} - {number(knot)}), 0)"

        products = [" * ".join(hinge(*factor) for factor in term) for term in self.terms]
        return weighted(self.intercept, self.slopes, products)

    def describe(self) -> dict[str, object]:
        size = f"{len(self.terms) + 1} terms; GCV {self.gcv:.5g}, R2 {self.r2:.4f}"
        return {"description": f"MARS with {size}", "formula": self.formula()}

    def summary(self) -> pd.DataFrame:
        return coefficient_table(self.term_names(), self.intercept, self.slopes)


def fit_mars(schema: TrainingSchema, settings: MARSSettings) -> Fit[Splines]:
    rows = yield from sample(schema, settings.search_rows or _KNOT_SAMPLE_ROWS, settings.seed)
    knots = [spread_values(column, rows.weight, settings.max_knots) for column in rows.x.T]
    constant = [name for name, own in zip(schema.names, knots, strict=True) if len(own) < 2]
    penalty = settings.knot_penalty
    if penalty is None:
        penalty = 2 if settings.degree == 1 else 3
    terms: tuple[Term, ...] = ()
    notes: tuple[str, ...] = ()
    if len(constant) < len(knots):
        grid = KnotGrid(knots)
        max_terms = settings.max_terms or min(max(2 * len(knots) + 1, 21), 61)
        search = search_terms(grid, settings.degree, max_terms, settings.min_gain, penalty)
        if settings.search_rows is None:
            terms = yield from through(grid.bin, search)
        else:
            terms = run_in_threads(search, [grid.bin(part) for part in rows.slices(_PART_ROWS)])
            what = "Pruning and coefficients used all rows. Knots were searched on"
            notes = schema.sample_note(what, len(rows))
    del rows
    moments = yield from total(basis_moments, terms)
    pruned = prune(schema.names, terms, moments, penalty)
    return replace(pruned, notes=notes, dropped=dict.fromkeys(constant, "constant"))


def prune(
    names: tuple[str, ...], terms: Sequence[Term], moments: Moments, knot_penalty: float
) -> Splines:
    """Drops the least useful term until none is left, and returns the model of least GCV."""
    kept = least_squares(moments).kept
    total_squares = moments.scatter[-1, -1]
    models = []
    while True:
        reduced = moments.select(kept)
        line = least_squares(reduced)
        # The floor keeps rounding from ranking models that all fit perfectly.
        rss = max(float(reduced.squared_error(line.intercept, line.slopes)), 1e-13 * total_squares)
        models.append(
            Splines(
                names=names,
                terms=tuple(terms[index] for index in kept),
                intercept=line.intercept,
                slopes=line.slopes,
                centre=reduced.mean[:-1],
                rss=rss,
                gcv=gcv(rss, moments.weight, len(kept) + 1, knot_penalty),
                r2=1 - rss / total_squares if moments.spread[-1] else np.nan,
            )
        )
        if not kept:
            return min(reversed(models), key=lambda model: model.gcv)
        del kept[np.argmin(line.slopes**2 / np.maximum(np.diag(line.inverse), 1e-300))]
