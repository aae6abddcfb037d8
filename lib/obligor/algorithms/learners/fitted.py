"""What every fitted learner offers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pandas as pd

from obligor.core.sql import QueryBuilder, number, weighted
from obligor.core.stored import stored
from obligor.errors import ObligorError


@dataclass(frozen=True, kw_only=True)
class Fitted:
    """Plain data that scores a matrix whose columns are `names`."""

    names: tuple[str, ...]
    dropped: dict[str, str] = field(default_factory=dict)
    """The columns left out, each with the reason."""
    notes: tuple[str, ...] = ()
    """What a validator must know, such as that rows were sampled."""
    tuned: dict[str, float] = field(default_factory=dict)
    """The settings that held-out rows chose, by name."""

    has_terms: ClassVar[bool] = True
    """`summary` has a row for each term, and so belongs in a report."""

    def predict(self, x: np.ndarray) -> np.ndarray:
        """An amount, or log odds."""
        raise NotImplementedError

    def sql(self, query: QueryBuilder, x: Sequence[str]) -> str:
        """What `predict` gives, from the query's columns `x`. May add steps to the query."""
        raise ObligorError(f"A {type(self).__name__} cannot be written as SQL.")

    def describe(self) -> dict[str, object]:
        """A `description` in one line, and any other columns for a report's table of models."""
        return {"description": "Fitted by Spark ML"}

    def contributions(self, x: np.ndarray) -> np.ndarray:
        """What each column adds to each row's prediction, against the average training row."""
        raise NotImplementedError

    def summary(self) -> pd.DataFrame:
        raise NotImplementedError


@stored("line")
@dataclass(frozen=True, kw_only=True)
class LinearFit(Fitted):
    """Coefficients are in the user's units."""

    intercept: float
    slopes: np.ndarray
    centre: np.ndarray

    def contributions(self, x: np.ndarray) -> np.ndarray:
        return (x - self.centre) * self.slopes

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.intercept + x @ self.slopes

    def sql(self, query: QueryBuilder, x: Sequence[str]) -> str:
        return weighted(self.intercept, self.slopes, x)

    def summary(self) -> pd.DataFrame:
        return coefficient_table(self.names, self.intercept, self.slopes)


def coefficient_table(names: Sequence[str], intercept: float, slopes: np.ndarray) -> pd.DataFrame:
    terms = pd.Index(["(intercept)", *names], name="term")
    return pd.DataFrame({"coefficient": np.append(intercept, slopes)}, terms)


@dataclass(frozen=True, kw_only=True)
class Smooth(Fitted):
    """A differentiable function of standardised columns."""

    centre: np.ndarray
    scale: np.ndarray
    has_terms: ClassVar[bool] = False

    def standardised(self, x: np.ndarray) -> np.ndarray:
        return (x - self.centre) * self.scale

    def standardised_sql(self, query: QueryBuilder, x: Sequence[str]) -> list[str]:
        columns = zip(x, map(number, self.centre), map(number, self.scale), strict=True)
        return query.add([f"({value} - {centre}) * {scale}" for value, centre, scale in columns])

    def gradient(self, z: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def contributions(self, x: np.ndarray) -> np.ndarray:
        """Integrated gradients on the line from the mean row, by Gauss-Legendre quadrature."""
        z = self.standardised(x)
        nodes = zip(*np.polynomial.legendre.leggauss(6), strict=True)
        return z * sum(self.gradient(z * (index + 1) / 2) * weight / 2 for index, weight in nodes)
