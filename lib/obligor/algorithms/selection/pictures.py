"""The tables behind the funnel's pictures. None has a cell of fewer than ten rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from obligor.algorithms.learners.mars import fit_mars
from obligor.algorithms.preprocessing.bins import bin_codes, find_cuts
from obligor.algorithms.preprocessing.unseen import LEAST_LEVEL_ROWS
from obligor.algorithms.selection.filters import clusters_of, leading_component
from obligor.algorithms.selection.profiles import TARGET, WEIGHT
from obligor.algorithms.selection.ranking import RankedColumns
from obligor.algorithms.selection.wrappers import SearchResults
from obligor.algorithms.training_rows import TrainingSchema
from obligor.core.blocks import Block
from obligor.core.passes import run
from obligor.settings.learners import MARSSettings

_PROFILES = 9  # Three rows of three.
_MAPPED = 30  # A larger map of correlations cannot be read.
_MARS_ROWS = 20_000  # A picture needs no more.
_TRACE_POINTS = 100  # Enough to draw a smooth line.


def _stacked(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def profiles(ranked: RankedColumns, columns: Sequence[int]) -> pd.DataFrame:
    tables = []
    for index in columns[:_PROFILES]:
        bins = ranked.bins[index]
        sums = ranked.profiles[index, : bins.size]
        table = pd.DataFrame({"column": bins.column, "bin": bins.labels()})
        table = table.assign(rows=sums[:, WEIGHT], mean=sums[:, TARGET])
        table = table[table["rows"] >= LEAST_LEVEL_ROWS]
        tables.append(table.assign(mean=table["mean"] / table["rows"]))
    return _stacked(tables)


def scatters(rows: Block, names: Sequence[str], pairs: Sequence[tuple[int, int]]) -> pd.DataFrame:
    """The mean target in a grid of two columns' sixths."""
    tables = []
    for first, second in pairs[:3]:
        x = rows.x[:, [first, second]]
        across, up = bin_codes(x, [find_cuts(column, rows.weight, 6) for column in x.T]).T
        cells = pd.DataFrame({"across": across, "up": up, "rows": rows.weight})
        cells["mean"] = rows.weight * rows.y
        cells = cells[~np.isnan(x).any(axis=1)].groupby(["across", "up"], as_index=False).sum()
        cells = cells[cells["rows"] >= LEAST_LEVEL_ROWS].astype({"across": int, "up": int})
        cells["mean"] /= cells["rows"]
        tables.append(cells.assign(first=names[first], second=names[second]))
    return _stacked(tables)


def mars_shapes(rows: Block, names: tuple[str, ...]) -> pd.DataFrame:
    """Of an additive MARS model, between the 2nd and 98th percentiles of complete columns."""
    if not names:
        return pd.DataFrame()
    rows = rows.take(np.arange(min(len(rows), _MARS_ROWS)))
    additive = MARSSettings(degree=1, max_knots=20)
    model = run(fit_mars(TrainingSchema(names, len(rows)), additive), [rows])
    low, high = np.quantile(rows.x, [0.02, 0.98], axis=0)
    x = np.linspace(low, high, 40)
    effects = model.contributions(np.asfortranarray(x))
    curves = {"value": x.T.ravel(), "effect": effects.T.ravel()}
    return pd.DataFrame({"column": [name for name in names for _ in x], **curves})


def structure(
    correlation: np.ndarray, names: Sequence[str], leaders: Sequence[int]
) -> dict[str, pd.DataFrame]:
    """Clusters with their leading components, all columns' components, and a map of the leaders."""
    cluster = clusters_of(correlation)
    tables = []
    for number, label in enumerate(np.flatnonzero(np.bincount(cluster) > 1), 1):
        members = np.flatnonzero(cluster == label)
        explained, loadings = leading_component(correlation[np.ix_(members, members)])
        table = pd.DataFrame(
            {"cluster": number, "explained": explained, "column": np.take(names, members)}
        )
        tables.append(table.assign(loading=loadings))
    shares = np.linalg.eigvalsh(correlation)[::-1][:_MAPPED] / max(len(names), 1)
    shown = sorted(leaders[:_MAPPED], key=lambda index: cluster[index])
    return {
        "clusters": _stacked(tables),
        "components": pd.DataFrame({"component": np.arange(len(shares)) + 1, "explained": shares}),
        "correlations": pd.DataFrame(
            [(names[a], names[b], correlation[a, b]) for a in shown for b in shown],
            columns=["first", "second", "correlation"],
        ),
    }


def search_tables(searched: SearchResults, names: Sequence[str]) -> dict[str, pd.DataFrame]:
    traces = []
    paths = []
    for method, outcome in searched.outcomes.items():
        if path := outcome.path:
            effects = path.slopes * searched.products.spread
            entering = np.lexsort((-np.abs(effects[-1]), -(effects != 0).sum(axis=0)))[:8]
            columns = {"method": method, "l1_ratio": path.l1_ratio, "penalty": path.penalties}
            columns["chosen"] = path.penalties[path.chosen]
            paths += [
                pd.DataFrame(columns | {"term": names[index], "standardised": effects[:, index]})
                for index in entering
            ]
        else:
            trace = pd.DataFrame(outcome.search.trace, columns=["tried", "value", "best"])
            kept = np.unique(np.geomspace(1, len(trace), _TRACE_POINTS).round().astype(int) - 1)
            traces.append(trace.iloc[kept].assign(method=method))
    return {"trace": _stacked(traces), "paths": _stacked(paths)}
