"""Whether as many accounts go bad as their PDs say: by group, and by Hosmer and Lemeshow's test."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from obligor.algorithms.metrics.normal import p_value_of
from obligor.algorithms.metrics.ranking import Reader
from obligor.core.passes import Fit, total


def calibration_terms(
    bad: np.ndarray, weight: np.ndarray, probability: np.ndarray
) -> dict[str, np.ndarray]:
    """Their sums over any group of rows are what `calibration_of` takes."""
    variance = weight * probability * (1 - probability)
    return {
        "goods": weight * (1 - bad),
        "bads": weight * bad,
        "expected": weight * probability,
        "goods_squared": weight**2 * (1 - bad),
        "bads_squared": weight**2 * bad,
        "variance_from_goods": variance * probability,
        "variance_from_bads": variance * (1 - probability),
    }


def calibration_of(sums: pd.DataFrame) -> pd.DataFrame:
    """For each group, bads against those expected, with a two-sided test.

    Without weights the variance is the sum of PD times (1 - PD). Sampling may have weighted goods
    and bads differently, so each class's part of that is scaled by its own typical weight.
    """
    weight = sums["goods"] + sums["bads"]
    variance = 0.0
    for outcome in ("goods", "bads"):
        squared = sums[f"{outcome}_squared"]
        overall = squared.sum() / (sums[outcome].sum() or np.nan)
        typical_weight = (squared / sums[outcome]).fillna(overall).fillna(1)
        variance = variance + sums[f"variance_from_{outcome}"] * typical_weight
    z = (sums["bads"] - sums["expected"]) / variance**0.5
    return pd.DataFrame(
        {
            "mean_pd": sums["expected"] / weight,
            "bad_rate": sums["bads"] / weight,
            "bad_rate_error": variance**0.5 / weight,
            "z": z,
            "p_value": p_value_of(z),
        }
    )


def sums_by_band(read: Reader, cuts: np.ndarray) -> Fit[pd.DataFrame]:
    """The calibration terms of each band of PD that has rows, riskiest first."""

    def sums(block: Any) -> dict[str, np.ndarray]:
        bad, weight, probability, *_ = read(block)
        band = np.searchsorted(cuts, probability)
        terms = calibration_terms(bad, weight, probability)
        return {name: np.bincount(band, term, len(cuts) + 1) for name, term in terms.items()}

    bands = pd.DataFrame((yield from total(sums)))
    return bands[bands["goods"] + bands["bads"] > 0][::-1].reset_index(drop=True)


def calibration_test(bands: pd.DataFrame) -> dict[str, float]:
    """Of rows that the model was not fitted on, so every band is a degree of freedom."""
    chi_square = float((calibration_of(bands)["z"] ** 2).sum())
    overall = calibration_of(bands.sum().to_frame().T).iloc[0]
    expected = bands["expected"].sum()
    return {
        "chi_square": chi_square,
        "bands": len(bands),
        "p_value": float(chdtrc(len(bands), chi_square)),
        "mean_gap": float((bands["bads"] - bands["expected"]).abs().sum() / expected),
        "actual_to_expected": float(bands["bads"].sum() / expected),
        "level_p_value": float(overall["p_value"]),
    }
