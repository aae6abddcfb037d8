"""Discrimination, calibration and cut-offs, for the champion and every challenger."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from obligor.algorithms.ensemble.calibration import Calibration
from obligor.algorithms.ensemble.competition import Ensemble
from obligor.algorithms.metrics import calibration, decisions
from obligor.algorithms.metrics.ranking import Flagged, Rankings, rank_scores
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together
from obligor.data.population import BENCHMARK, TARGET
from obligor.data.samples import DEVELOPMENT, IN_TIME, PART, TEST, of_sample
from obligor.report.layout import words
from obligor.workflows.bad_account.config import BadAccountConfig
from obligor.workflows.bad_account.labelling import Weighting
from obligor.workflows.bad_account.score_tables import describe_scores, sum_cells
from obligor.workflows.common.binary import measure_pd, pd_summary, ranking_figures
from obligor.workflows.common.scored_rows import (
    SCORE,
    ScoredRows,
    of_segment,
    option_score,
)
from obligor.workflows.common.trainer import WEIGHT

_READABLE = ("logistic", "scorecard", "boosted_scorecard", "spark_logistic", "LogisticRegression")
"""The learners whose every term a validator can read."""
_APPROVAL_RATES = (0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95)
"""Closer together at the top, where card issuers set their cut-offs."""
_ROC_POINTS = 60
"""Enough for the curve to look smooth."""


@dataclass(frozen=True)
class _Group:
    """The champion on one sample, or one segment of it."""

    figures: dict[str, float]
    risk_bands: pd.DataFrame | None = None
    calibration_test: dict[str, float] | None = None


@dataclass(frozen=True)
class _Rivals:
    """The champion against each global option and the benchmark, on the test sample."""

    results: dict[str, Any]
    tables: dict[str, pd.DataFrame]


def reading(*scores: str) -> Flagged:
    return Flagged(TARGET, scores, WEIGHT)


def measure(
    scored: ScoredRows,
    outputs: Callable[[ColumnBatch], ColumnBatch],
    config: BadAccountConfig,
    ensemble: Ensemble,
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    segments = range(len(ensemble.chosen)) if len(ensemble.chosen) > 1 else ()
    fits: dict[str, Fit[Any]] = {}
    for part, sample in enumerate(config.split.samples):
        groups = {"all": _measure_group()}
        for segment in segments:
            groups[str(segment + 1)] = through(partial(of_segment, segment), _measure_group())
        fits[sample] = through(partial(of_sample, part), together(groups))
    fits |= {"rivals": _rivals(ensemble, config), "cells": sum_cells(config)}
    by_sample = scored.run(through(outputs, together(fits)))
    score_results, score_tables = describe_scores(by_sample.pop("cells"), config)
    rivals: _Rivals = by_sample.pop("rivals")

    test = config.split.samples[TEST]
    overall = {sample: groups["all"].figures for sample, groups in by_sample.items()}
    champion = " / ".join(dict.fromkeys(map(ensemble.recipe, ensemble.chosen)))
    tested = overall[test]
    results = {
        "summary": f"On {tested['rows']:,} {words(test)} rows, the AUC {pd_summary(tested)}",
        "test_sample": test,
        "champion": champion if segments else champion.replace("global ", ""),
        "metrics": overall,
        "calibration_test": by_sample[test]["all"].calibration_test,
        **_best_readable(rivals.tables["challengers"], config),
    }
    bands = {sample: groups["all"].risk_bands for sample, groups in by_sample.items()}
    tables = {
        "metrics": pd.DataFrame(
            {"sample": sample, "segment": segment, **group.figures}
            for sample, groups in by_sample.items()
            for segment, group in groups.items()
        ),
        "risk_bands": pd.concat(bands, names=["sample"]).reset_index(0),
    }
    return results | rivals.results | score_results, tables | rivals.tables | score_tables


def out_of_fold(scored: ScoredRows, weighting: Weighting, line: Calibration) -> dict[str, Any]:
    """The champion's figures on the training rows, by models that did not see them."""
    if not scored.folded:
        return {}

    def with_pd(rows: ColumnBatch) -> ColumnBatch:
        return weighting.view(rows).with_numbers(pd=line.probability(rows.number(SCORE)))

    accuracy = scored.run(through(scored.held_out, through(with_pd, measure_pd(reading("pd")))))
    return {"out_of_fold": accuracy.figures}


def _measure_group() -> Fit[_Group]:
    accuracy = yield from measure_pd(reading("pd"))
    if not accuracy.figures["rows"]:
        return _Group(accuracy.figures)
    fits = {
        "bands": decisions.risk_bands(reading("pd"), accuracy.ranking),
        "sums": calibration.sums_by_band(reading("pd"), decisions.band_cuts(accuracy.ranking)),
    }
    done = yield from together(fits)
    bands = done["bands"].assign(p_value=calibration.calibration_of(done["sums"])["p_value"])
    return _Group(accuracy.figures, bands, calibration.calibration_test(done["sums"]))


def _rivals(ensemble: Ensemble, config: BadAccountConfig) -> Fit[_Rivals]:
    options = ensemble.global_options
    columns = ["pd", *map(option_score, range(len(options)))]
    tested: Callable[[ColumnBatch], ColumnBatch] = partial(of_sample, TEST)
    ranked: Rankings = yield from through(tested, rank_scores(reading(*columns), len(columns)))
    challengers = pd.DataFrame(map(ranking_figures, ranked.each))
    challengers.insert(0, "model", ["champion", *(option.name for option in options)])
    challengers = challengers.assign(**_gaps(ranked, len(columns), 0, "champion"))

    champion = ranked.each[0]
    results = {}
    curves = {"champion": champion}
    cutting = {"pd": champion}
    if config.benchmark:
        sign = yield from _benchmark_sign()
        tested = partial(_tested_with_benchmark, sign)
        ranking = rank_scores(reading(*columns, BENCHMARK), len(columns) + 1)
        shared: Rankings = yield from through(tested, ranking)
        benchmark = shared.each[-1]
        challengers = challengers.assign(**_gaps(shared, len(columns), -1, "benchmark"))
        challengers.loc[len(challengers)] = {"model": "benchmark", **ranking_figures(benchmark)}
        gain = shared.difference(0, -1)
        results["benchmark"] = ranking_figures(benchmark) | {
            "higher_means": "more risk" if sign > 0 else "less risk",
            "share_of_rows": benchmark.counts.sum() / champion.counts.sum(),
            "auc_gain": gain.value,
            "auc_gain_error": gain.standard_error,
            "p_value": gain.p_value,
        }
        if not benchmark.undefined_reason:
            curves["benchmark"] = benchmark
            cutting = {"pd": shared.each[0], BENCHMARK: benchmark}

    cut_offs = yield from through(
        tested, decisions.cut_offs(reading(*cutting), list(cutting.values()), _APPROVAL_RATES)
    )
    roc = pd.concat(
        pd.DataFrame(curve.roc(_ROC_POINTS), columns=["goods", "bads"]).assign(model=name)
        for name, curve in curves.items()
    )
    return _Rivals(results, {"challengers": challengers, "cut_offs": cut_offs, "roc": roc})


def _gaps(ranked: Rankings, models: int, rival: int, name: str) -> dict[str, list[float]]:
    """The AUC of each of the first scores less a rival's, with the paired test."""
    gaps = [ranked.difference(model, rival) for model in range(models)]
    return {
        f"against_{name}": [gap.value for gap in gaps],
        f"p_{name}": [gap.p_value for gap in gaps],
    }


def _benchmark_sign() -> Fit[int]:
    """A bureau score rises with safety and a PD with risk. Training rows tell which this is."""
    ranked = yield from through(
        lambda rows: rows.take(np.isin(rows.integer(PART), (DEVELOPMENT, IN_TIME))),
        rank_scores(reading(BENCHMARK), errors=False),
    )
    return -1 if ranked.each[0].auc < 0.5 else 1


def _tested_with_benchmark(sign: int, rows: ColumnBatch) -> ColumnBatch:
    return of_sample(TEST, rows.with_numbers(**{BENCHMARK: sign * rows.number(BENCHMARK)}))


def _best_readable(challengers: pd.DataFrame, config: BadAccountConfig) -> dict[str, Any]:
    """The challengers stand in their order on held-out rows, so the test sample does not choose."""
    names = [model.name for model in config.model.candidates if model.learner in _READABLE]
    readable = challengers[challengers["model"].isin(names)].to_dict("records")
    if not readable:
        return {}
    best = readable[0]
    return {
        "best_readable": {
            "model": best["model"],
            "auc": best["auc"],
            "auc_given_up": -best["against_champion"],
            "p_value": best["p_champion"],
        }
    }
