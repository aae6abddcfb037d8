"""The survival estimators and concordance beside their peers."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from lifelines.utils import concordance_index
from survival.regression import coxph_fit

from harness import Bench
from obligor import metrics, models
from peers import elsewhere

_JUDGED_ROWS = 30_000


def _concordance(bench: Bench, risk: Any) -> str:
    test, risk = bench.shape.test[:_JUDGED_ROWS], np.asarray(risk)[:_JUDGED_ROWS]
    return f"C {concordance_index(test['duration'], -risk, test['event']):.4f}"


def _cox(bench: Bench, work: str, duration: str) -> None:
    shape = bench.shape
    bench.time_ours(work, models.CoxPH(duration_col=duration), partial(_concordance, bench))

    def quality(slopes: Any) -> str:
        return _concordance(bench, shape.matrix(shape.test) @ np.nan_to_num(slopes))

    table = bench.in_memory()
    x, outcomes = shape.matrix(table), table[[duration, "event"]]
    seconds, slopes = elsewhere("cox.R", bench.folder, x, outcomes.to_numpy())
    bench.record(work, "R coxph.fit", seconds, quality(slopes))
    given = table[duration].to_numpy(), table["event"].to_numpy(np.int32), np.ascontiguousarray(x)
    bench.time(work, "survival", lambda: coxph_fit(*given).coefficients, quality)


def cox(bench: Bench) -> None:
    _cox(bench, "Cox in whole months", "duration")


def cox_exact_times(bench: Bench) -> None:
    _cox(bench, "Cox with every time distinct", "moment")


def survival_forest(bench: Bench) -> None:
    work, shape = "Survival forest, 20 trees of depth 8", bench.shape
    rows, quality = min(shape.rows, 1_000_000), partial(_concordance, bench)
    bench.time_ours(work, models.SurvivalForest(trees=20, max_depth=8, oob_rows=0), quality, rows)
    table, test = bench.in_memory(rows), shape.matrix(shape.test[:_JUDGED_ROWS])
    matrices = shape.matrix(table), table[["duration", "event"]].to_numpy(), test
    seconds, risk = elsewhere("comprisk_forest.py", bench.folder, *matrices)
    bench.record(work, "comprisk", seconds, quality(risk), rows)


def concordance(bench: Bench) -> None:
    work, shown = "Exact concordance", "C {:.8f}".format
    bench.time(
        work,
        "obligor",
        lambda: metrics.harrell_concordance(bench.table(), score_col="label").value,
        shown,
    )
    rows = pd.read_parquet(bench.path(), columns=["label", "duration", "event"])
    seconds, (value,) = elsewhere("concordance.R", bench.folder, rows.to_numpy())
    bench.record(work, "R concordancefit", seconds, shown(value))


CASES = (cox, cox_exact_times, survival_forest, concordance)
