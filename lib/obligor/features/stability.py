"""How far each column's distribution has moved between two samples."""

import pandas as pd
from pyspark.sql import DataFrame

from obligor.algorithms.metrics.stability import psi
from obligor.core.passes import total
from obligor.engine.table import open_table
from obligor.features.treatments import TreatmentsModel


def stability(treatments: TreatmentsModel, expected: DataFrame, actual: DataFrame) -> pd.Series:
    """Each column's population stability index, on the bins that the treatments learned."""
    learned, counts = treatments._learned, []
    for frame in (expected, actual):
        with open_table(frame, treatments._columns_read(frame), vectors=learned.vectors) as table:
            counts.append(table.run(total(learned.fitted.bins.count)) or {})
    before, after = counts
    return pd.Series(
        {name: psi(before[name], after[name]) for name in before if name in after}, name="psi"
    )
