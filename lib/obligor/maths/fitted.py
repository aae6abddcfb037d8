"""What every fitted learner offers."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd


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

    def summary(self) -> pd.DataFrame:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Line(Fitted):
    """Coefficients are in the user's units."""

    intercept: float
    slopes: np.ndarray

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.intercept + x @ self.slopes

    def summary(self) -> pd.DataFrame:
        terms = pd.Index(["(intercept)", *self.names], name="term")
        return pd.DataFrame({"coefficient": np.append(self.intercept, self.slopes)}, terms)
