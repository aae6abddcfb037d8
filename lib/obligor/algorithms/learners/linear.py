"""Ordinary least squares in one pass. Weights are frequencies: weight 2 is the row twice."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtr

from obligor.algorithms.learners.fitted import LinearFit
from obligor.algorithms.solvers.moments import Moments, least_squares, why_dropped
from obligor.algorithms.training_rows import TrainingSchema
from obligor.core.blocks import Block
from obligor.core.passes import Fit, total
from obligor.core.stored import stored
from obligor.settings.learners import LinearSettings

# Past this variance inflation, or this close to a perfect fit, cross-products lose digits.
_NEEDS_REFINING = 1e4
_ILL_CONDITIONED = 1e9  # Past this, refining too leaves few digits.


@stored("ols")
@dataclass(frozen=True, kw_only=True)
class OLS(LinearFit):
    standard_errors: np.ndarray
    """The intercept's first."""
    rss: float
    r2: float
    adjusted_r2: float
    degrees_of_freedom: float

    def describe(self) -> dict[str, object]:
        fit = f"R2 {self.r2:.4f}, adjusted {self.adjusted_r2:.4f}"
        return {"description": f"Least squares; {fit}"}

    def summary(self) -> pd.DataFrame:
        table = super().summary().assign(std_error=self.standard_errors)
        table["t"] = table["coefficient"] / table["std_error"]
        table["p_value"] = 2 * stdtr(self.degrees_of_freedom, -table["t"].abs())
        return table


def fit_linear(schema: TrainingSchema, settings: LinearSettings) -> Fit[OLS]:
    moments = yield from total(Moments.of)
    line = least_squares(moments)
    centre = moments.mean[:-1]
    total_squares = moments.scatter[-1, -1]
    slopes = line.slopes
    level = moments.mean[-1]
    rss = float(moments.squared_error(line.intercept, slopes))
    inflation = (np.diag(line.inverse) * np.diag(moments.scatter)[:-1]).max(initial=1)
    if inflation > _NEEDS_REFINING or rss * _NEEDS_REFINING < total_squares:
        residuals = yield from total(_residual_moments, moments.mean, slopes)
        correction = line.inverse @ residuals.scatter[:-1, -1]
        rss = max(residuals.scatter[-1, -1] - correction @ residuals.scatter[:-1, -1], 0.0)
        slopes = slopes + correction
        level = level + residuals.mean[-1]

    freedom = moments.weight - len(line.kept) - 1
    noise = rss / freedom if freedom > 0 else np.nan
    intercept_variance = 1 / moments.weight + centre @ line.inverse @ centre
    variances = np.append(intercept_variance, np.diag(line.inverse))
    total_squares = total_squares if moments.spread[-1] else np.nan
    notes = (
        f"The columns are ill-conditioned (variance inflation {inflation:.0e}), "
        "so the coefficients may have few correct digits.",
    )
    return OLS(
        names=schema.names,
        dropped=why_dropped(schema.names, moments.spread, line.kept),
        notes=notes if inflation > _ILL_CONDITIONED else (),
        intercept=level - slopes @ centre,
        slopes=slopes,
        centre=centre,
        standard_errors=np.sqrt(np.where(variances > 0, variances * noise, np.nan)),
        rss=rss,
        r2=1 - rss / total_squares,
        adjusted_r2=1 - noise * (moments.weight - 1) / total_squares,
        degrees_of_freedom=freedom,
    )


def _residual_moments(mean: np.ndarray, slopes: np.ndarray, block: Block) -> Moments:
    centred = block.x - mean[:-1]
    residuals = block.y - mean[-1] - centred @ slopes
    return Moments.of(Block(centred, residuals, block.weight, block.key))
