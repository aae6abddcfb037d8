"""What drives a model: each column's contribution, and the outcome and prediction by its bins."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pandas as pd

from obligor.algorithms.ensemble.competition import Ensemble
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, total
from obligor.data.samples import drawn_share

_ROWS = 20_000
"""Contributions are slow to work out, and this many fix their means."""
_SHAPES = 12
"""Four rows of three charts."""
_LEAST_BIN_ROWS = 20
"""A smaller bin's figures could point to a borrower, and are only noise."""


def find_drivers(
    ensemble: Ensemble,
    rows_in_all: int,
    figures: Callable[[ColumnBatch, np.ndarray], Mapping[str, np.ndarray]],
    weight_column: str | None = None,
    slope: float = 1.0,
) -> Fit[dict[str, pd.DataFrame]]:
    """The columns by mean absolute contribution, and the leading ones' means by bin.

    `figures` gives what to average, from the rows and their raw scores. Contributions are
    multiplied by `slope`. Spark ML's regressors have none, so their columns are ranked by how far
    each bin's mean score is from that of all rows.
    """
    bins = ensemble.treatments.bins
    names = ensemble.treatments.inputs.names
    is_opaque = any(ensemble.members[index].model is None for index in ensemble.in_use())

    def sums(rows: ColumnBatch) -> dict[str, dict[str, np.ndarray]]:
        weight = rows.number(weight_column) if weight_column else np.ones(len(rows))
        _, (scores,) = ensemble.predict(rows)
        contributions = slope * ensemble.contributions(rows).T
        terms = {"rows": np.ones(len(rows)), "weight": weight}
        terms |= {name: weight * values for name, values in figures(rows, scores).items()}
        by_column = {}
        for name, index in bins.index(rows):
            own = weight * (scores if is_opaque else contributions[names.index(name)])
            by_column[name] = {
                term: np.bincount(index, values, len(bins.labels[name]))
                for term, values in (terms | {"contribution": own, "size": np.abs(own)}).items()
            }
        return by_column

    summed = yield from through(partial(drawn_share, _ROWS / rows_in_all), total(sums))
    for by_bin in summed.values() if is_opaque else ():
        mean = by_bin["contribution"].sum() / by_bin["weight"].sum()
        by_bin["contribution"] -= mean * by_bin["weight"]
        by_bin["size"] = np.abs(by_bin["contribution"])
    sizes = [by_bin.pop("size").sum() / by_bin["weight"].sum() for by_bin in summed.values()]
    top = pd.DataFrame({"column": list(summed), "mean_contribution": sizes})
    top = top.sort_values("mean_contribution", ascending=False, kind="stable", ignore_index=True)
    shapes = pd.concat(
        pd.DataFrame({"column": name, "bin": bins.labels[name], **summed[name]})
        for name in top["column"][:_SHAPES]
    )
    shapes = shapes[shapes["rows"] >= _LEAST_BIN_ROWS].reset_index(drop=True)
    labels = ["column", "bin", "rows"]
    means = shapes.drop(columns=[*labels, "weight"]).div(shapes["weight"], axis=0)
    return {"top_variables": top, "shapes": shapes[labels].join(means)}
