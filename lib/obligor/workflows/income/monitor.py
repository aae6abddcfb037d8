"""What `obligor monitor` and `obligor compare` measure of an income run."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from obligor.algorithms.metrics.accuracy import PairsOf, interval_coverage, window_accuracy
from obligor.algorithms.metrics.changes import (
    Estimate,
    Share,
    ranking_fall,
    ratio_change,
    share_fall,
)
from obligor.algorithms.metrics.concordance import exact_concordance
from obligor.algorithms.metrics.paired import ACTUAL, compare_amounts
from obligor.algorithms.metrics.quantiles import medians
from obligor.core.passes import Fit, together, total
from obligor.data.loan_terms import number
from obligor.engine.table import open_table
from obligor.runs.folder import Run
from obligor.workflows.common import alerts
from obligor.workflows.common.alerts import Accuracy, Check, saved_figure

SCORE = "income_estimate"
COMPARED: tuple[str, ...] = (SCORE,)
FOLLOWS_OWN_ROWS = False
_INTERVAL = ("income_low", "income_high")
_SHARES = {
    "wpe_20": "of estimates are within 20% of actual income",
    "interval_coverage": "of incomes are within their interval",
}
_SHARE_TOLERANCE = 0.05
"""Rival income models differ by about this much."""
_LEVEL_TOLERANCE = 0.1
"""Two or three years of wage growth."""
_CONCORDANCE_SPREAD = 0.4
"""Its standard error times the root of the rows: 1/3 for unrelated scores, and more with ties."""
_MEDIAN_SPREAD = np.sqrt(np.pi / 2)
"""A median's standard error over a mean's, for normal errors."""

as_tested = alerts.as_tested
scorable_in_training = alerts.scorable_in_training


def outcomes(rows: DataFrame, run: Run) -> dict[str, Column]:
    income = number(rows, run.config["target"])
    return {ACTUAL: F.when(income > 0, income)}


def watched(scored: DataFrame) -> DataFrame:
    return scored


def accuracy(scored: DataFrame, earlier: DataFrame, run: Run, month: float | None) -> Accuracy:
    with open_table(scored, [ACTUAL, SCORE, *_INTERVAL], light=True) as table:
        return table.run(judge(as_tested(run)))


def judge(tested: Mapping[str, Any]) -> Fit[Accuracy]:
    """The estimate is a median, so the median ratio judges its level, which no outlier moves."""
    pairs = PairsOf(ACTUAL, SCORE)
    rows = yield from total(lambda block: len(pairs(block)[0]))
    if not rows:
        return Accuracy()
    done = yield from together(
        {
            "wpe": window_accuracy(pairs, [20]),
            "coverage": interval_coverage(ACTUAL, *_INTERVAL),
            "concordance": exact_concordance(pairs),
            "medians": medians(lambda block: {"ratio": np.divide(*pairs(block))}),
        }
    )
    figures = {
        "rows": rows,
        "wpe_20": done["wpe"].item(),
        "interval_coverage": done["coverage"],
        "concordance": done["concordance"].value,
        "actual_to_expected": done["medians"]["ratio"],
    }
    return Accuracy(figures, list(_checks(figures, tested)))


def _checks(now: Mapping[str, float], tested: Mapping[str, Any]) -> Iterator[Check]:
    for name, meaning in _SHARES.items():
        reference = Share(saved_figure(tested, name), tested["rows"])
        change = share_fall(reference, Share(now[name], now["rows"]), _SHARE_TOLERANCE)
        message = f"{change.now:.1%} {meaning}, against {change.reference:.1%} on the test sample."
        yield Check(name, change, message)

    before, after = (
        Estimate(saved_figure(sample, "concordance"), _CONCORDANCE_SPREAD / np.sqrt(sample["rows"]))
        for sample in (tested, now)
    )
    message = f"Concordance is {after.value:.3f}, against {before.value:.3f} on the test sample."
    yield Check("concordance", ranking_fall(before, after, alerts.RANKING_TOLERANCE), message)

    ratio = now["actual_to_expected"]
    spread = _MEDIAN_SPREAD * saved_figure(tested, "log_rmse")
    error = spread * np.sqrt(1 / now["rows"] + 1 / tested["rows"])
    change = ratio_change(ratio, abs(np.log(ratio)) / (error or np.nan), _LEVEL_TOLERANCE)
    message = f"Income is {ratio:.2f} times its estimate, at the median."
    yield Check("actual_to_expected", change, message)


def compare(first: Run, second: Run) -> Fit[dict[str, Any]]:
    return compare_amounts(SCORE)
