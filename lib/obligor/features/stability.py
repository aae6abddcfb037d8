"""How far each column's distribution has moved between two samples."""

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame

from obligor.algorithms.metrics.stability import psi
from obligor.core.columns import ColumnBatch
from obligor.core.passes import total
from obligor.engine.table import open_table
from obligor.features.treatments import TreatmentsModel


def stability(treatments: TreatmentsModel, expected: DataFrame, actual: DataFrame) -> pd.Series:
    """Each column's population stability index, on the bins that the treatments learned.

    Each special code is a bin of its own. A frame is weighted if it has the `weight_col`.
    """
    before = _bin_counts(treatments, expected)
    after = _bin_counts(treatments, actual)
    return pd.Series(
        {name: psi(before[name], after[name]) for name in before if name in after}, name="psi"
    )


def _bin_counts(treatments: TreatmentsModel, frame: DataFrame) -> dict[str, np.ndarray]:
    learned = treatments._learned
    weight = treatments.column_settings.weight_col
    if weight not in frame.columns:
        weight = None
    read = [*treatments._columns_read(frame), *filter(None, [weight])]

    def count(rows: ColumnBatch) -> dict[str, np.ndarray]:
        weighed = rows.take(rows.number(weight) > 0) if weight else rows
        return learned.fitted.bins.count(weighed, weight)

    with open_table(frame, read, vectors=learned.vectors) as table:
        return table.run(total(count)) or {}
