"""Intervals and tests of a figure whose error is normal."""

from scipy.special import ndtr, ndtri

Z_95 = float(ndtri(0.975))
"""Standard errors on each side of a 95% interval."""


def two_sided_p_value(difference: float, standard_error: float) -> float:
    """Of no true difference. Without any error, it is 1 if there is none, and else 0."""
    if standard_error == 0:
        return float(difference == 0)
    return float(2 * ndtr(-abs(difference) / standard_error))
