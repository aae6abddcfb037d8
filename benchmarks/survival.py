"""The survival estimators and concordance beside their peers."""

import subprocess
import sys
from typing import Any

import numpy as np
import pandas as pd
from lifelines.utils import concordance_index

from harness import FEATURES, Bench
from obligor import metrics, models
from peers import HERE, h2o_table, in_r

_JUDGED_ROWS = 30_000


def _concordance(test: pd.DataFrame, risk: Any) -> str:
    test, risk = test[:_JUDGED_ROWS], np.asarray(risk)[:_JUDGED_ROWS]
    return f"C {concordance_index(test['duration'], -risk, test['event']):.4f}"


def _cox_beside_r(bench: Bench, work: str, duration: str) -> None:
    rows, test = bench.rows, bench.test
    ours = models.CoxPH(features_col=FEATURES, duration_col=duration)
    bench.time(
        work,
        "obligor",
        rows,
        lambda: ours.fit(bench.table(rows)),
        lambda model: _concordance(test, model.predict(test)),
    )
    table = pd.read_parquet(bench.path(rows), columns=[*FEATURES, duration, "event"])
    seconds, *slopes = in_r("cox.R", table, bench.folder)
    bench.record(work, "R coxph.fit", rows, seconds, _concordance(test, test[FEATURES] @ slopes))


def cox(bench: Bench) -> None:
    from h2o.estimators import H2OCoxProportionalHazardsEstimator
    from lifelines import CoxPHFitter

    work, rows, test = "Cox, 60 event times", bench.rows, bench.test

    def quality(slopes: Any) -> str:
        return _concordance(test, test[FEATURES] @ pd.Series(slopes))

    _cox_beside_r(bench, work, "duration")
    table = pd.read_parquet(bench.path(rows), columns=[*FEATURES, "duration", "event"])
    bench.time(
        work,
        "lifelines",
        rows,
        lambda: CoxPHFitter().fit(table, "duration", "event").params_,
        quality,
    )
    with h2o_table(bench.path(rows)) as frame:
        peer = H2OCoxProportionalHazardsEstimator(stop_column="duration", ties="efron")
        bench.time(work, "H2O", rows, lambda: peer.train(FEATURES, "event", frame).coef(), quality)


def cox_exact_times(bench: Bench) -> None:
    _cox_beside_r(bench, "Cox, every time distinct", "moment")


def survival_forest(bench: Bench) -> None:
    work, rows, test = "Survival forest, 20 trees of depth 8", bench.rows // 2, bench.test
    ours = models.SurvivalForest(features_col=FEATURES, trees=20, max_depth=8, oob_rows=0)
    bench.time(
        work,
        "obligor",
        rows,
        lambda: ours.fit(bench.table(rows)),
        lambda model: _concordance(test, model.predict(test)),
    )
    test[:_JUDGED_ROWS].to_parquet(bench.folder / "test.parquet")
    command = [f"{sys.prefix}/comprisk/bin/python", HERE / "comprisk_forest.py"]
    printed = subprocess.check_output([*command, bench.path(rows), bench.folder / "test.parquet"])
    seconds, *risk = map(float, printed.split())
    bench.record(work, "comprisk", rows, seconds, _concordance(test, risk))


def concordance(bench: Bench) -> None:
    work, rows = "Harrell's concordance, exact", bench.rows
    bench.time(
        work,
        "obligor",
        rows,
        lambda: metrics.harrell_concordance(bench.table(rows), score_col="label"),
        lambda found: f"C {found.value:.8f}",
    )
    table = pd.read_parquet(bench.path(rows), columns=["label", "duration", "event"])
    seconds, value = in_r("concordance.R", table, bench.folder)
    bench.record(work, "R concordancefit", rows, seconds, f"C {value:.8f}")


CASES = {each.__name__: each for each in (cox, cox_exact_times, survival_forest, concordance)}
