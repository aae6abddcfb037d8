"""The saved income model."""

from dataclasses import dataclass

import numpy as np
from pyspark.sql import types as T

from obligor.data.preparation import REASON, Preparation
from obligor.maths.amounts import AmountCalibration
from obligor.maths.columns import Columns
from obligor.maths.ensemble import Ensemble
from obligor.maths.stored import stored

COVERAGE = 0.8
OUTPUTS: dict[str, T.DataType] = {
    **{f"income_{name}": T.DoubleType() for name in ("estimate", "mean", "low", "high")},
    "segment": T.IntegerType(),
    REASON: T.StringType(),
}


@stored("income")
@dataclass(frozen=True)
class IncomeModel:
    preparation: Preparation
    ensemble: Ensemble
    calibration: AmountCalibration

    def score(self, rows: Columns) -> dict[str, np.ndarray]:
        segment, (scores,) = self.ensemble.predict(rows)
        return in_money(self.calibration, segment, scores)


def in_money(
    calibration: AmountCalibration, segment: np.ndarray, scores: np.ndarray
) -> dict[str, np.ndarray]:
    amounts = calibration.amounts(segment, scores)
    return {f"income_{name}": values for name, values in amounts.items()} | {"segment": segment + 1}
