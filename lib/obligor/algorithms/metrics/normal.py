"""Intervals and tests of a figure whose error is normal."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

Z_95 = float(ndtri(0.975))
"""Standard errors on each side of a 95% interval."""


def p_value_of(z: float | np.ndarray | pd.Series) -> np.ndarray:
    """Two-sided, of one z-score or a column of them."""
    return 2 * ndtr(-np.abs(z))


def two_sided_p_value(difference: float, standard_error: float) -> float:
    """Of no true difference. Without any error, it is 1 if there is none, and else 0."""
    if standard_error == 0:
        return float(difference == 0)
    return float(p_value_of(difference / standard_error))
