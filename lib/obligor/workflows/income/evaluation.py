"""Every income metric, for each sample and segment, in the same few passes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from obligor.algorithms.ensemble.amounts import AmountScale
from obligor.algorithms.ensemble.competition import Ensemble
from obligor.algorithms.metrics import accuracy
from obligor.algorithms.metrics.accuracy import PairsOf
from obligor.algorithms.metrics.concordance import exact_concordance, sampled_concordance
from obligor.algorithms.metrics.quantiles import medians, order_statistics
from obligor.algorithms.metrics.stability import psi
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together, total
from obligor.data.population import BENCHMARK, TARGET
from obligor.data.samples import DEVELOPMENT, TEST, of_sample
from obligor.report.layout import words
from obligor.workflows.common.scored_rows import ScoredRows, of_segment
from obligor.workflows.income.config import IncomeConfig

ESTIMATE = "income_estimate"
GLOBAL_ESTIMATE = "_obligor_global_estimate"
_OURS = "chosen, on shared rows"
_THEIRS = "benchmark, on shared rows"
_THRESHOLDS = 29
"""Steps of 10,000 over the default range."""
_HISTOGRAM_BINS = 50
"""About as many as a half-page chart can show."""


@dataclass(frozen=True)
class _Sample:
    segments: dict[str, dict[str, pd.DataFrame]]
    """The tables of `all` and of each segment."""
    rivals: dict[str, dict[str, float]]
    """The headline figures of each model."""


def measure(
    scored: ScoredRows,
    in_dollars: Callable[[ColumnBatch], ColumnBatch],
    config: IncomeConfig,
    ensemble: Ensemble,
    scale: AmountScale,
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    fits: dict[str, Fit[Any]] = {
        name: through(partial(of_sample, part), _measure_sample(config, len(ensemble.chosen)))
        for part, name in enumerate(config.split.samples)
    }
    fits["distribution"] = through(partial(of_sample, DEVELOPMENT), _distribution(scale))
    fits["no model"] = _without_a_model(config.split.samples)
    folded = {}
    if scored.folded:
        folded["out_of_fold"] = through(
            scored.held_out, through(in_dollars, _headline(config, ESTIMATE, ranking=True))
        )
    measured = scored.run(together({"samples": through(in_dollars, together(fits)), **folded}))
    done = measured.pop("samples")
    samples: dict[str, _Sample] = {name: done[name] for name in config.split.samples}

    def stacked(table: str) -> pd.DataFrame:
        parts = {
            (name, segment): tables[table]
            for name, sample in samples.items()
            for segment, tables in sample.segments.items()
            if len(tables[table])
        }
        labels = ["sample", "segment"]
        return pd.concat(parts, names=labels).reset_index(labels).reset_index(drop=True)

    metrics = stacked("figures")
    is_overall = metrics["segment"] == "all"
    overall = metrics[is_overall].drop(columns="segment").set_index("sample").to_dict("index")
    metrics["share"] = metrics["rows"] / [overall[name]["rows"] for name in metrics["sample"]]
    sizes = {name: rows.to_numpy() for name, rows in metrics[~is_overall].groupby("sample")["rows"]}
    for name, figures in overall.items():
        figures["wpe_20_no_model"] = done["no model"][name]
        figures["segment_psi"] = psi(sizes["development"], sizes[name])
    comparison = pd.DataFrame(
        {"sample": name, "model": model, **figures}
        for name, sample in samples.items()
        for model, figures in sample.rivals.items()
    )
    test = config.split.samples[TEST]
    results = {"summary": _summary(test, overall[test]), "test_sample": test, "metrics": overall}
    results |= measured
    if config.benchmark:
        results["lift"] = {name: _lift(sample.rivals) for name, sample in samples.items()}
    return results, {
        "metrics": metrics,
        "comparison": comparison,
        "thresholds": stacked("thresholds"),
        "vingtiles": stacked("vingtiles"),
        "target_distribution": done["distribution"],
    }


def _incomes(rows: ColumnBatch) -> dict[str, np.ndarray]:
    return {TARGET: rows.number(TARGET)}


def _without_a_model(samples: tuple[str, ...]) -> Fit[dict[str, float]]:
    """Each sample's WPE-20 if everybody were given the development rows' median income."""
    typical = (yield from through(partial(of_sample, DEVELOPMENT), medians(_incomes)))[TARGET]
    fits = {
        name: through(partial(of_sample, part), _guessing(typical))
        for part, name in enumerate(samples)
    }
    return (yield from together(fits))


def _guessing(income: float) -> Fit[float]:
    """The WPE-20 of one income for everybody, on the rows that the model scores."""

    def pairs(rows: ColumnBatch) -> tuple[np.ndarray, np.ndarray]:
        actual, _ = PairsOf(TARGET, ESTIMATE)(rows)
        return actual, np.full(len(actual), income)

    (share,) = yield from accuracy.window_accuracy(pairs, [20])
    return share


def _scored_by_both(rows: ColumnBatch) -> ColumnBatch:
    return rows.take(~np.isnan(rows.number(ESTIMATE) + rows.number(BENCHMARK)))


def _measure_sample(config: IncomeConfig, segments: int) -> Fit[_Sample]:
    groups = {"all": _measure_group(config)}
    for segment in range(segments):
        groups[str(segment + 1)] = through(partial(of_segment, segment), _measure_group(config))
    rivals = {"chosen": _headline(config, ESTIMATE), "global": _headline(config, GLOBAL_ESTIMATE)}
    scorable = {}
    if config.benchmark:
        for name, column in {_OURS: ESTIMATE, _THEIRS: BENCHMARK}.items():
            rivals[name] = through(_scored_by_both, _headline(config, column, ranking=True))
            scorable[name] = accuracy.scorable_rate(column)
    done = yield from together(
        {"groups": together(groups), "rivals": together(rivals), "scorable": together(scorable)}
    )
    for name, rate in done["scorable"].items():
        done["rivals"][name]["scorable_rate"] = rate
    return _Sample(done["groups"], done["rivals"])


def _headline(config: IncomeConfig, column: str, ranking: bool = False) -> Fit[dict[str, float]]:
    pairs = PairsOf(TARGET, column)
    windows = sorted({*config.windows, 20})

    def sums(rows: ColumnBatch) -> tuple[int, float]:
        actual, estimate = pairs(rows)
        return len(actual), (np.log(estimate / actual) ** 2).sum()

    fits: dict[str, Fit[Any]] = {
        "sums": total(sums),
        "wpe": accuracy.window_accuracy(pairs, windows),
        "area": accuracy.classification_area(pairs, *config.income_range),
    }
    done = yield from together(fits | ({"exact": exact_concordance(pairs)} if ranking else {}))
    rows, squares = done["sums"] or (0, np.nan)
    figures = {
        "rows": int(rows),
        **{f"wpe_{window:g}": share for window, share in zip(windows, done["wpe"], strict=True)},
        "log_rmse": np.sqrt(squares / rows) if rows else np.nan,
        "classification_area": done["area"].value,
        "classification_area_no_model": done["area"].no_model,
    }
    if ranking:
        figures["concordance"] = done["exact"].value
        figures["concordance_strict"] = done["exact"].strict
    return figures


def _measure_group(config: IncomeConfig) -> Fit[dict[str, pd.DataFrame]]:
    pairs = PairsOf(TARGET, ESTIMATE)
    compared = (ESTIMATE, BENCHMARK) if config.benchmark else ()
    shared = {name: accuracy.window_accuracy(PairsOf(TARGET, name), [20]) for name in compared}
    thresholds = np.linspace(*config.income_range, _THRESHOLDS).tolist()

    def totals(rows: ColumnBatch) -> tuple[float, float]:
        actual, mean = PairsOf(TARGET, "income_mean")(rows)
        return actual.sum(), mean.sum()

    done = yield from together(
        {
            "headline": _headline(config, ESTIMATE, ranking=True),
            "sampled": sampled_concordance(pairs),
            "coverage": accuracy.interval_coverage(TARGET, "income_low", "income_high"),
            "totals": total(totals),
            "scorable": accuracy.scorable_rate(ESTIMATE),
            "shared": through(_scored_by_both, together(shared)),
            "thresholds": accuracy.threshold_accuracy(pairs, thresholds),
            "vingtiles": accuracy.quantile_groups(pairs),
        }
    )
    actual, mean = done["totals"] or (0, 0)
    figures = done["headline"] | {
        "sampled_concordance": done["sampled"].value,
        "sampled_concordance_error": done["sampled"].standard_error,
        "interval_coverage": done["coverage"],
        "scorable_rate": done["scorable"],
        "mean_to_actual": mean / actual if actual else np.nan,
    }
    if config.benchmark:
        figures["wpe_20_lift"] = _gain(*done["shared"][ESTIMATE], *done["shared"][BENCHMARK])
    return {
        "figures": pd.DataFrame([figures]),
        "thresholds": done["thresholds"],
        "vingtiles": done["vingtiles"],
    }


def _distribution(scale: AmountScale) -> Fit[pd.DataFrame]:
    """Histograms of income, as it is and as it is modelled, without the last 0.5% at each end."""
    ends = yield from order_statistics(
        _incomes,
        lambda rows: [rows // 200, rows - 1 - rows // 200],
    )
    scales: dict[str, Callable] = {"income": np.asarray, "modelled": scale.forward}
    edges = {
        name: np.histogram_bin_edges(transform(ends[TARGET]), _HISTOGRAM_BINS)
        for name, transform in scales.items()
    }
    counts = yield from total(
        lambda rows: {
            name: np.histogram(transform(rows.number(TARGET)), edges[name])[0]
            for name, transform in scales.items()
        }
    )
    return pd.concat(
        pd.DataFrame({"scale": name, "from": cuts[:-1], "to": cuts[1:], "rows": counts[name]})
        for name, cuts in edges.items()
    )


def _gain(ours: float, theirs: float) -> float:
    return ours / theirs - 1 if theirs else np.nan


def _lift(rivals: dict[str, dict[str, float]]) -> dict[str, float]:
    names = ("wpe_20", "classification_area", "concordance", "concordance_strict", "scorable_rate")
    return {name: _gain(rivals[_OURS][name], rivals[_THEIRS][name]) for name in names}


def _summary(sample: str, figures: dict[str, float]) -> str:
    return (
        f"On {figures['rows']:,} {words(sample)} rows, {figures['wpe_20']:.1%} of estimates are "
        f"within 20% of actual income ({figures['wpe_20_no_model']:.1%} with no model), and the "
        f"80% interval covers {figures['interval_coverage']:.1%}."
    )
