"""What `obligor monitor` measures of a bad-account run."""

from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from obligor import metrics
from obligor.data.labels import ready_made
from obligor.data.scoring_inputs import BUILT_LABEL
from obligor.runs.folder import Run

SCORE, _ACTUAL = "pd", "_obligor_actual"


def outcomes(rows: DataFrame, run: Run) -> dict[str, Column]:
    built = BUILT_LABEL in rows.columns
    return {_ACTUAL: F.col(BUILT_LABEL) if built else ready_made(run.config["target"]).target}


def watched(scored: DataFrame) -> DataFrame:
    return scored


def accuracy(scored: DataFrame, earlier: DataFrame, run: Run) -> dict[str, float]:
    known = scored.where(F.col(_ACTUAL).isNotNull() & F.col(SCORE).isNotNull())
    ((rows, mean_pd, bad_rate),) = known.agg(F.count("*"), F.avg(SCORE), F.avg(_ACTUAL)).collect()
    if not rows:
        return {}
    ranking = metrics.delong(scored, _ACTUAL, SCORE)
    return {
        "rows": rows,
        "auc": ranking.auc,
        "ks": ranking.ks,
        "mean_pd": mean_pd,
        "bad_rate": bad_rate,
    }


def as_tested(run: Run) -> dict[str, Any]:
    return run.results["metrics"][run.results["test_sample"]]
