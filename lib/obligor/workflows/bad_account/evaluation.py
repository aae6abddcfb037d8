"""Discrimination, calibration and cut-offs, for the champion and every challenger."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from obligor.algorithms.ensemble.competition import Ensemble
from obligor.algorithms.metrics import decisions
from obligor.algorithms.metrics.ranking import Flagged, Ranking, Rankings, rank_scores
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together, total
from obligor.data.population import BENCHMARK, DEVELOPMENT, IN_TIME, PART, TARGET, TEST
from obligor.workflows.bad_account.config import BadAccountConfig
from obligor.workflows.common.scored_rows import SEGMENT, ScoredRows, option_score
from obligor.workflows.common.trainer import WEIGHT

_READABLE = ("logistic", "scorecard", "boosted_scorecard", "spark_logistic", "LogisticRegression")
_APPROVAL_RATES = (0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95)


def reading(*scores: str) -> Flagged:
    return Flagged(TARGET, scores, WEIGHT)


def of_sample(part: int, rows: ColumnBatch) -> ColumnBatch:
    return rows.take(rows.integer(PART) == part)


def _of_segment(segment: int, rows: ColumnBatch) -> ColumnBatch:
    return rows.take(rows.integer(SEGMENT) == segment)


def measure(
    scored: ScoredRows,
    outputs: Callable[[ColumnBatch], ColumnBatch],
    config: BadAccountConfig,
    ensemble: Ensemble,
) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    samples, segments = (
        config.split.samples,
        range(len(ensemble.chosen)) if len(ensemble.chosen) > 1 else (),
    )
    fits: dict[Any, Fit[Any]] = {}
    for part, sample in enumerate(samples):
        groups = {"all": _figures()} | {
            str(at + 1): through(partial(_of_segment, at), _figures()) for at in segments
        }
        fits[sample] = through(partial(of_sample, part), together(groups))
    fits["rivals"] = _rivals(ensemble, config)
    found = scored.run(through(outputs, together(fits)))
    rivals, test = found.pop("rivals"), samples[TEST]
    overall = {sample: groups["all"][0] for sample, groups in found.items()}
    champion = " / ".join(dict.fromkeys(map(ensemble.recipe, ensemble.chosen))).replace(
        "global ", "" if not segments else "global "
    )
    results = {
        "summary": _summary(test, overall[test]),
        "test_sample": test,
        "champion": champion,
        "metrics": overall,
    }
    tables = {
        "metrics": pd.DataFrame(
            {"sample": sample, "segment": segment, **figures}
            for sample, groups in found.items()
            for segment, (figures, _) in groups.items()
        ),
        "risk_bands": pd.concat(
            {sample: groups["all"][1] for sample, groups in found.items()}, names=["sample"]
        ).reset_index(0),
    }
    return results | _readable(rivals["challengers"], config) | rivals.pop(
        "results"
    ), tables | rivals


def _ranking_figures(ranking: Ranking) -> dict[str, float]:
    low, high = ranking.interval()
    return {
        "auc": ranking.auc,
        "auc_low": low,
        "auc_high": high,
        "gini": ranking.gini,
        "ks": ranking.ks,
    }


def _figures() -> Fit[tuple[dict[str, float], pd.DataFrame | None]]:
    read = reading("pd")

    def sums(rows: ColumnBatch) -> np.ndarray:
        y, weight, chance = read(rows)
        loss = -np.log(np.where(y == 1, chance, 1 - chance).clip(1e-15))
        return np.array(
            [
                len(y),
                y.sum(),
                weight.sum(),
                *(weight @ each for each in (y, chance, (chance - y) ** 2, loss)),
            ]
        )

    found = yield from together({"ranking": rank_scores(read), "sums": total(sums)})
    (ranking,), (rows, bads, weight, *weighted) = (
        found["ranking"].each,
        np.zeros(7) if found["sums"] is None else found["sums"],
    )
    means = dict(
        zip(
            ("bad_rate", "mean_pd", "brier", "log_loss"),
            np.divide(weighted, weight or np.nan),
            strict=True,
        )
    )
    bands = (yield from decisions.risk_bands(read, ranking)) if rows else None
    return {"rows": int(rows), "bads": int(bads), **_ranking_figures(ranking), **means}, bands


def _rivals(ensemble: Ensemble, config: BadAccountConfig) -> Fit[dict[str, Any]]:
    """On the test sample, the champion against each global option and the benchmark."""
    options = ensemble.global_options
    columns, names = (
        ["pd", *map(option_score, range(len(options)))],
        ["champion", *(each.name for each in options)],
    )
    test: Callable[[ColumnBatch], ColumnBatch] = partial(of_sample, TEST)
    ranked: Rankings = yield from through(test, rank_scores(reading(*columns), len(columns)))
    challengers = pd.DataFrame(
        {
            "model": name,
            **_ranking_figures(ranking),
            "against_champion": gap.value,
            "p_champion": gap.p_value,
        }
        for name, ranking, gap in zip(
            names, ranked.each, (ranked.difference(at, 0) for at in range(len(names))), strict=True
        )
    )
    curves, results, read, rankings = (
        {"champion": ranked.each[0]},
        {},
        reading("pd"),
        ranked.each[:1],
    )
    if config.benchmark:
        # A bureau score rises with safety and a PD with risk; training rows tell which this is.
        training = yield from through(
            lambda rows: rows.take(np.isin(rows.integer(PART), (DEVELOPMENT, IN_TIME))),
            rank_scores(reading(BENCHMARK), errors=False),
        )
        sign = -1 if training.each[0].auc < 0.5 else 1

        test = partial(_tested_with_benchmark, sign)
        shared = yield from through(
            test, rank_scores(reading(*columns, BENCHMARK), len(columns) + 1)
        )
        older, gaps = shared.each[-1], [shared.difference(at, -1) for at in range(len(columns))]
        challengers = challengers.assign(
            against_benchmark=[each.value for each in gaps],
            p_benchmark=[each.p_value for each in gaps],
        )
        challengers.loc[len(challengers)] = {"model": "benchmark", **_ranking_figures(older)}
        results["benchmark"] = _ranking_figures(older) | {
            "higher_means": "more risk" if sign > 0 else "less risk",
            "share_of_rows": older.counts.sum() / ranked.each[0].counts.sum(),
            "auc_gain": gaps[0].value,
            "auc_gain_error": gaps[0].standard_error,
            "p_value": gaps[0].p_value,
        }
        if not older.undefined_reason:
            curves["benchmark"], read, rankings = (
                older,
                reading("pd", BENCHMARK),
                [shared.each[0], older],
            )
    cut_offs = yield from through(test, decisions.cut_offs(read, rankings, _APPROVAL_RATES))
    roc = pd.concat(
        pd.DataFrame(each.roc(60), columns=["goods", "bads"]).assign(model=name)
        for name, each in curves.items()
    )
    return {"challengers": challengers, "cut_offs": cut_offs, "roc": roc, "results": results}


def _tested_with_benchmark(sign: int, rows: ColumnBatch) -> ColumnBatch:
    return of_sample(TEST, rows.with_numbers(**{BENCHMARK: sign * rows.number(BENCHMARK)}))


def _readable(challengers: pd.DataFrame, config: BadAccountConfig) -> dict[str, Any]:
    """The challengers stand in their order on in-time rows, so the test sample does not choose."""
    names = [each.name for each in config.model.candidates if each.learner in _READABLE]
    rows = challengers[challengers["model"].isin(names)].to_dict("records")
    if not rows:
        return {}
    best = rows[0]
    return {
        "best_readable": {
            "model": best["model"],
            "auc": best["auc"],
            "auc_given_up": -best["against_champion"],
            "p_value": best["p_champion"],
        }
    }


def _summary(sample: str, figures: dict[str, float]) -> str:
    return (
        f"On {figures['rows']:,} {sample.replace('_', '-')} rows, the AUC is {figures['auc']:.3f} "
        f"({figures['auc_low']:.3f} to {figures['auc_high']:.3f}), and mean PD is "
        f"{figures['mean_pd']:.2%} "
        f"against a bad rate of {figures['bad_rate']:.2%}."
    )
