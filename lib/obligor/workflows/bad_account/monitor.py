"""What `obligor monitor` measures of a bad-account run."""

from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from obligor import metrics
from obligor.data.labels import ready_made
from obligor.data.scoring_inputs import BUILT_LABEL
from obligor.runs.folder import Run
from obligor.workflows.common.scored_rows import SAMPLE_WEIGHT

SCORE = "pd"
_ACTUAL = "_obligor_actual"


def outcomes(rows: DataFrame, run: Run) -> dict[str, Column]:
    built = BUILT_LABEL in rows.columns
    return {_ACTUAL: F.col(BUILT_LABEL) if built else ready_made(run.config["target"]).target}


def watched(scored: DataFrame) -> DataFrame:
    return scored


def accuracy(scored: DataFrame, earlier: DataFrame, run: Run) -> dict[str, float]:
    known = scored.where(F.col(_ACTUAL).isNotNull() & F.col(SCORE).isNotNull())
    weight = F.col(SAMPLE_WEIGHT)
    (sums,) = known.agg(
        F.count("*").alias("rows"),
        F.sum(weight).alias("weight"),
        F.sum(weight * F.col(SCORE)).alias("expected_bads"),
        F.sum(weight * F.col(_ACTUAL)).alias("bads"),
    ).collect()
    if not sums.weight:
        return {}
    ranking = metrics.delong(scored, _ACTUAL, SCORE, SAMPLE_WEIGHT)
    return {
        "rows": sums.rows,
        "auc": ranking.auc,
        "ks": ranking.ks,
        "mean_pd": sums.expected_bads / sums.weight,
        "bad_rate": sums.bads / sums.weight,
    }


def as_tested(run: Run) -> dict[str, Any]:
    return run.results["metrics"][run.results["test_sample"]]
