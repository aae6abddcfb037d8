"""How far each column's distribution has moved between two samples."""

import numpy as np
import pandas as pd

from obligor.algorithms.metrics.stability import psi
from obligor.core.columns import ColumnBatch
from obligor.core.passes import total
from obligor.engine.any_frame import Frame, open_frame
from obligor.features.treatments import TreatmentsModel


def stability(treatments: TreatmentsModel, expected: Frame, actual: Frame) -> pd.Series:
    """Each column's population stability index, on the bins that the treatments learned.

    Each special code is a bin of its own. With a bin's shares e and a of the two frames::

        PSI = sum (a - e) log(a / e)

    Parameters
    ----------
    treatments : TreatmentsModel
        Gives the columns and their bins.
    expected : Spark or pandas DataFrame
        The earlier rows. They are weighted if they have the treatments' `weight_col`.
    actual : Spark or pandas DataFrame
        The later rows, likewise.

    Returns
    -------
    pandas.Series
        By column. An index above 0.25 is commonly taken for a real shift.

    Examples
    --------
    >>> from obligor import datasets, features
    >>> loans = datasets.make_loans()
    >>> model = features.Treatments(features_col=["bureau", "home"], label_col="bad").fit(loans)
    >>> index = features.stability(model, loans, loans.eval("bureau = bureau - 50"))
    >>> list(index[index > 0.25].index)
    ['bureau']
    """
    before = _bin_counts(treatments, expected)
    after = _bin_counts(treatments, actual)
    return pd.Series(
        {name: psi(before[name], after[name]) for name in before if name in after}, name="psi"
    )


def _bin_counts(treatments: TreatmentsModel, frame: Frame) -> dict[str, np.ndarray]:
    learned = treatments._learned
    weight = treatments.column_settings.weight_col
    if weight not in frame.columns:
        weight = None
    read = [*treatments._columns_read(frame), *filter(None, [weight])]

    def count(rows: ColumnBatch) -> dict[str, np.ndarray]:
        weighed = rows.take(rows.number(weight) > 0) if weight else rows
        return learned.fitted.bins.count(weighed, weight)

    with open_frame(frame, read, vectors=learned.vectors) as table:
        return table.run(total(count)) or {}
