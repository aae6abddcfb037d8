"""What every fitted learner offers."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from obligor.core.stored import stored


@dataclass(frozen=True, kw_only=True)
class Fitted:
    """Plain data that scores a matrix whose columns are `names`."""

    names: tuple[str, ...]
    dropped: dict[str, str] = field(default_factory=dict)
    """The columns left out, each with the reason."""
    notes: tuple[str, ...] = ()
    """What a validator must know, such as that rows were sampled."""

    def predict(self, x: np.ndarray) -> np.ndarray:
        raise NotImplementedError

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

    def summary(self) -> pd.DataFrame:
        terms = pd.Index(["(intercept)", *self.names], name="term")
        return pd.DataFrame({"coefficient": np.append(self.intercept, self.slopes)}, terms)


@dataclass(frozen=True, kw_only=True)
class Smooth(Fitted):
    """A differentiable function of standardised columns."""

    centre: np.ndarray
    scale: np.ndarray

    def standardised(self, x: np.ndarray) -> np.ndarray:
        return (x - self.centre) * self.scale

    def gradient(self, z: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def contributions(self, x: np.ndarray) -> np.ndarray:
        """Integrated gradients on the line from the mean row, by Gauss-Legendre quadrature."""
        z = self.standardised(x)
        nodes = zip(*np.polynomial.legendre.leggauss(6), strict=True)
        return z * sum(self.gradient(z * (at + 1) / 2) * weight / 2 for at, weight in nodes)
