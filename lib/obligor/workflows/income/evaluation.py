"""Every income metric, for each sample and segment, in the same few passes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from obligor.algorithms.ensemble.amounts import AmountScale
from obligor.algorithms.ensemble.competition import Ensemble
from obligor.algorithms.metrics import accuracy
from obligor.algorithms.metrics.accuracy import PairsOf
from obligor.algorithms.metrics.concordance import exact_concordance, sampled_concordance
from obligor.algorithms.metrics.quantiles import order_statistics
from obligor.algorithms.metrics.stability import psi
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together, total
from obligor.data.population import BENCHMARK, DEVELOPMENT, PART, TARGET
from obligor.workflows.common.scored_rows import SEGMENT, ScoredRows
from obligor.workflows.income.config import IncomeConfig

ESTIMATE, GLOBAL_ESTIMATE = "income_estimate", "_obligor_global_estimate"
_THRESHOLDS, _HISTOGRAM_BINS = 29, 50


def measure(
    scored: ScoredRows,
    in_dollars: Callable[[ColumnBatch], ColumnBatch],
    config: IncomeConfig,
    ensemble: Ensemble,
    scale: AmountScale,
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    segments = ["all", *map(str, range(1, len(ensemble.chosen) + 1))]
    fits = {
        name: through(
            partial(_sample, part),
            _of_sample(config, segments, scale if part == DEVELOPMENT else None),
        )
        for part, name in enumerate(config.split.samples)
    }
    found = scored.run(through(in_dollars, together(fits)))

    def stacked(table: str) -> pd.DataFrame:
        parts = {(name, each): found[name][each][table] for name in found for each in segments}
        parts = {group: rows for group, rows in parts.items() if len(rows)}
        return (
            pd.concat(parts, names=["sample", "segment"]).reset_index([0, 1]).reset_index(drop=True)
        )

    metrics = stacked("figures")
    overall = {name: found[name]["all"]["figures"].to_dict("records")[0] for name in found}
    metrics["share"] = metrics["rows"] / [overall[name]["rows"] for name in metrics["sample"]]
    by_segment = metrics[metrics["segment"] != "all"].groupby("sample")["rows"]
    for name, figures in overall.items():
        sizes = (by_segment.get_group(each).to_numpy() for each in ("development", name))
        figures["segment_psi"] = psi(*sizes)
    comparison = pd.DataFrame(
        {"sample": name, "model": model, **figures}
        for name in found
        for model, figures in found[name]["rivals"].items()
    )
    test = config.split.samples[-1]
    results = {"summary": _summary(test, overall[test]), "test_sample": test, "metrics": overall}
    if config.benchmark:
        results["lift"] = {name: _lift(found[name]["rivals"]) for name in found}
    return results, {
        "metrics": metrics,
        "comparison": comparison,
        "thresholds": stacked("thresholds"),
        "vingtiles": stacked("vingtiles"),
        "target_distribution": found["development"]["distribution"],
    }


def _sample(part: int, rows: ColumnBatch) -> ColumnBatch:
    return rows.take(rows.integer(PART) == part)


def _segment(segment: str, rows: ColumnBatch) -> ColumnBatch:
    """With the unscorable rows that the trees route there."""
    return rows if segment == "all" else rows.take(rows.integer(SEGMENT) == int(segment) - 1)


def _scored_by_both(rows: ColumnBatch) -> ColumnBatch:
    return rows.take(~np.isnan(rows.number(ESTIMATE) + rows.number(BENCHMARK)))


def _of_sample(
    config: IncomeConfig, segments: list[str], scale: AmountScale | None
) -> Fit[dict[str, Any]]:
    fits: dict[str, Fit[Any]] = {
        each: through(partial(_segment, each), _of_group(config)) for each in segments
    }
    rivals = {
        "chosen": _headline(config, ESTIMATE, False),
        "global": _headline(config, GLOBAL_ESTIMATE, False),
    }
    if config.benchmark:
        rivals["chosen, on shared rows"] = through(
            _scored_by_both, _headline(config, ESTIMATE, True)
        )
        rivals["benchmark, on shared rows"] = through(
            _scored_by_both, _headline(config, BENCHMARK, True)
        )
        fits["benchmark_scorable"] = accuracy.scorable_rate(BENCHMARK)
    fits["rivals"] = together(rivals)
    if scale:
        fits["distribution"] = _distribution(scale)
    found = yield from together(fits)
    if config.benchmark:
        found["rivals"]["benchmark, on shared rows"]["scorable_rate"] = found["benchmark_scorable"]
        found["rivals"]["chosen, on shared rows"]["scorable_rate"] = found["all"]["figures"][
            "scorable_rate"
        ][0]
    return found


def _headline(config: IncomeConfig, column: str, ranking: bool) -> Fit[dict[str, float]]:
    pairs, windows = PairsOf(TARGET, column), sorted({*config.windows, 20})

    def sums(rows: ColumnBatch) -> np.ndarray:
        actual, estimate = pairs(rows)
        return np.array([len(actual), (np.log(estimate / actual) ** 2).sum()])

    fits: dict[str, Fit[Any]] = {
        "sums": total(sums),
        "wpe": accuracy.window_accuracy(pairs, windows),
        "area": accuracy.classification_area(pairs, *config.income_range),
    }
    found = yield from together(fits | ({"exact": exact_concordance(pairs)} if ranking else {}))
    rows, squares = (0, np.nan) if found["sums"] is None else found["sums"]
    figures = {
        "rows": int(rows),
        **{f"wpe_{window:g}": share for window, share in zip(windows, found["wpe"], strict=True)},
        "log_rmse": np.sqrt(squares / rows) if rows else np.nan,
        "classification_area": found["area"].value,
        "classification_area_no_model": found["area"].no_model,
    }
    if ranking:
        figures |= {
            "concordance": found["exact"].value,
            "concordance_strict": found["exact"].strict,
        }
    return figures


def _of_group(config: IncomeConfig) -> Fit[dict[str, pd.DataFrame]]:
    pairs = PairsOf(TARGET, ESTIMATE)
    shared = {
        name: accuracy.window_accuracy(PairsOf(TARGET, name), [20])
        for name in (ESTIMATE, BENCHMARK)
    }

    def totals(rows: ColumnBatch) -> np.ndarray:
        return np.sum(PairsOf(TARGET, "income_mean")(rows), axis=1)

    found = yield from together(
        {
            "headline": _headline(config, ESTIMATE, ranking=True),
            "sampled": sampled_concordance(pairs),
            "coverage": accuracy.interval_coverage(TARGET, "income_low", "income_high"),
            "totals": total(totals),
            "scorable": accuracy.scorable_rate(ESTIMATE),
            "shared": through(_scored_by_both, together(shared if config.benchmark else {})),
            "thresholds": accuracy.threshold_accuracy(
                pairs, np.linspace(*config.income_range, _THRESHOLDS).tolist()
            ),
            "vingtiles": accuracy.quantile_groups(pairs),
        }
    )
    figures = found["headline"] | {
        "sampled_concordance": found["sampled"].value,
        "sampled_concordance_error": found["sampled"].standard_error,
        "interval_coverage": found["coverage"],
        "scorable_rate": found["scorable"],
    }
    actual, mean = (0, 0) if found["totals"] is None else found["totals"]
    figures["mean_to_actual"] = mean / actual if actual else np.nan
    if config.benchmark:
        (ours,), (theirs,) = found["shared"].values()
        figures["wpe_20_lift"] = ours / theirs - 1 if theirs else np.nan
    return {
        "figures": pd.DataFrame([figures]),
        "thresholds": found["thresholds"],
        "vingtiles": found["vingtiles"],
    }


def _distribution(scale: AmountScale) -> Fit[pd.DataFrame]:
    """Histograms of income, as it is and as it is modelled, without the last 0.5% at each end."""
    ends = yield from order_statistics(
        lambda rows: {TARGET: rows.number(TARGET)},
        lambda rows: [rows // 200, rows - 1 - rows // 200],
    )
    scales: dict[str, Callable] = {"income": np.asarray, "modelled": scale.forward}
    edges = {
        name: np.histogram_bin_edges(to(ends[TARGET]), _HISTOGRAM_BINS)
        for name, to in scales.items()
    }
    counts = yield from total(
        lambda rows: {
            name: np.histogram(to(rows.number(TARGET)), edges[name])[0]
            for name, to in scales.items()
        }
    )
    return pd.concat(
        pd.DataFrame(
            {"scale": name, "from": edges[name][:-1], "to": edges[name][1:], "rows": counts[name]}
        )
        for name in scales
    )


def _lift(rivals: dict[str, dict[str, float]]) -> dict[str, float]:
    ours, theirs = rivals["chosen, on shared rows"], rivals["benchmark, on shared rows"]
    names = ("wpe_20", "classification_area", "concordance", "concordance_strict", "scorable_rate")
    return {name: ours[name] / theirs[name] - 1 if theirs[name] else np.nan for name in names}


def _summary(sample: str, figures: dict[str, float]) -> str:
    return (
        f"On {figures['rows']:,} {sample.replace('_', '-')} rows, {figures['wpe_20']:.1%} of "
        "estimates are "
        "within 20% of actual income, and the 80% interval covers "
        f"{figures['interval_coverage']:.1%}."
    )
