"""The saved income model."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pyspark.sql import types as T

from obligor.algorithms.ensemble.amounts import AmountCalibration
from obligor.core.columns import ColumnBatch
from obligor.core.sql import cases, clipped, number
from obligor.core.stored import stored
from obligor.data.scoring_inputs import REASON
from obligor.workflows.common.model import EnsembleModel

COVERAGE = 0.8
"""Of the interval. A much wider one would tell a lender little."""
OUTPUTS: dict[str, T.DataType] = {
    **{f"income_{name}": T.DoubleType() for name in ("estimate", "mean", "low", "high")},
    "segment": T.IntegerType(),
    REASON: T.StringType(),
}


@stored("income")
@dataclass(frozen=True)
class IncomeModel(EnsembleModel):
    outputs: ClassVar = OUTPUTS

    calibration: AmountCalibration

    def score(self, rows: ColumnBatch) -> dict[str, np.ndarray]:
        segment, (scores,) = self.ensemble.predict(rows)
        return in_money(self.calibration, segment, scores)

    def outputs_sql(self, segment: str, score: str) -> dict[str, str]:
        calibration = self.calibration
        scale = calibration.scale

        def back(shift: str) -> str:
            held = clipped(f"{score} + {shift}", scale.least, scale.most)
            return (
                f"POWER({held} * {number(scale.power)} + 1, {number(1 / scale.power)})"
                if scale.power
                else f"EXP({held})"
            )

        def by_segment(values: np.ndarray) -> str:
            return cases([(f"{segment} = {n}", number(value)) for n, value in enumerate(values, 1)])

        estimate = back(number(calibration.median_residual))
        return {
            "income_estimate": estimate,
            "income_mean": f"{back('0')} * {by_segment(calibration.smearing)}",
            "income_low": f"LEAST({back(by_segment(calibration.low_residual))}, {estimate})",
            "income_high": f"GREATEST({back(by_segment(calibration.high_residual))}, {estimate})",
            "segment": segment,
        }


def in_money(
    calibration: AmountCalibration, segment: np.ndarray, scores: np.ndarray
) -> dict[str, np.ndarray]:
    amounts = calibration.amounts(segment, scores)
    return {f"income_{name}": values for name, values in amounts.items()} | {"segment": segment + 1}
