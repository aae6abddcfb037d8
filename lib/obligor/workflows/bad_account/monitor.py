"""What `obligor monitor` and `obligor compare` measure of a bad-account run."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from obligor.algorithms.metrics.calibration import calibration_terms
from obligor.algorithms.metrics.changes import Estimate, auc_error, events_change
from obligor.algorithms.metrics.paired import ACTUAL, Approval, compare_risks
from obligor.algorithms.metrics.ranking import Flagged, rank_scores
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, together, total
from obligor.data.labels import ready_made
from obligor.data.scoring_inputs import BUILT_LABEL
from obligor.engine.table import open_table
from obligor.runs.folder import Run
from obligor.workflows.common import alerts
from obligor.workflows.common.alerts import Accuracy, Check, saved_figure
from obligor.workflows.common.scored_rows import SAMPLE_WEIGHT

SCORE = "pd"
COMPARED: tuple[str, ...] = (SCORE, "score")
FOLLOWS_OWN_ROWS = False
_READ = Flagged(ACTUAL, (SCORE,), SAMPLE_WEIGHT)

as_tested = alerts.as_tested
scorable_in_training = alerts.scorable_in_training


def outcomes(rows: DataFrame, run: Run) -> dict[str, Column]:
    built = BUILT_LABEL in rows.columns
    return {ACTUAL: F.col(BUILT_LABEL) if built else ready_made(run.config["target"]).target}


def watched(scored: DataFrame) -> DataFrame:
    return scored


def accuracy(scored: DataFrame, earlier: DataFrame, run: Run, month: float | None) -> Accuracy:
    tested = as_tested(run)
    calibrated = run.results.get("out_of_fold") or run.results["metrics"].get("in_time", tested)
    with open_table(scored, [ACTUAL, SCORE, SAMPLE_WEIGHT], light=True) as table:
        return table.run(judge(tested, calibrated))


def _sums(rows: ColumnBatch) -> dict[str, Any]:
    bad, weight, probability = _READ(rows)
    terms = calibration_terms(bad, weight, probability)
    return {"rows": len(bad)} | {name: term.sum() for name, term in terms.items()}


def _counts(figures: Mapping[str, Any]) -> tuple[float, float]:
    """A sample's bads and goods, at least one of each. Early offer runs saved only the rate."""
    bads = figures.get("bads", figures["rows"] * saved_figure(figures, "bad_rate"))
    return max(1, bads), max(1, figures["rows"] - bads)


def judge(tested: Mapping[str, Any], calibrated: Mapping[str, Any]) -> Fit[Accuracy]:
    """Against the saved figures of the test sample, and of the sample that set the PD's level."""
    done = yield from together({"sums": total(_sums), "rankings": rank_scores(_READ)})
    sums = done["sums"]
    if not sums or not sums["rows"]:
        return Accuracy()
    (ranking,) = done["rankings"].each
    weights = np.array([sums["goods"], sums["bads"]])
    bad_weight = sums["bads"]
    figures = {
        "rows": sums["rows"],
        "auc": ranking.auc,
        "ks": ranking.ks,
        "mean_pd": sums["expected"] / weights.sum(),
        "bad_rate": bad_weight / weights.sum(),
        "actual_to_expected": bad_weight / (sums["expected"] or np.nan),
    }

    # Goods and bads may have been sampled at different rates, so each has its own usual weight.
    usual_weights = np.full(2, weights.sum() / sums["rows"])
    squares = [sums["goods_squared"], sums["bads_squared"]]
    np.divide(squares, weights, out=usual_weights, where=weights > 0)
    goods, bads = weights / usual_weights
    tested_auc = saved_figure(tested, "auc")
    auc = alerts.auc_check(
        Estimate(tested_auc, auc_error(tested_auc, *_counts(tested))),
        Estimate(ranking.auc, ranking.standard_error),
        bads,
        goods,
        alerts.RANKING_TOLERANCE,
        "on the test sample",
    )
    variances = [sums["variance_from_goods"], sums["variance_from_bads"]]
    expected = Estimate(sums["expected"], np.sqrt(usual_weights @ variances))
    calibration_bads, _ = _counts(calibrated)
    level = Check(
        "actual_to_expected",
        events_change(bad_weight, expected, calibration_bads, alerts.EVENTS_TOLERANCE),
        "The bad rate is {bad_rate:.2%}, against a mean PD of {mean_pd:.2%}.".format(**figures),
    )
    return Accuracy(figures, [auc, level])


def compare(first: Run, second: Run) -> Fit[dict[str, Any]]:
    cut_offs = tuple(saved_figure(run.config, "cut_off") for run in (first, second))
    stated = Approval("their cut-offs", "score", cut_offs, higher_is_safer=True)
    return compare_risks(COMPARED, None if np.isnan(cut_offs).any() else stated)
