"""The survival estimators and metrics on DataFrames."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from helpers import as_spark
from obligor import metrics, models
from obligor.errors import ObligorError

TIMES = {"duration_col": "time", "event_col": "cause"}


@pytest.fixture(scope="module")
def patients(spark, mgus2, tmp_path_factory):
    return as_spark(spark, mgus2, tmp_path_factory.mktemp("mgus2"), files=3)


def test_curves_by_group_from_spark_tasks(patients, tmp_path):
    curves = models.KaplanMeier(**TIMES, group_col="sex", horizons=[120], execution="spark")
    curves.fit(patients).save(str(tmp_path / "curves"))
    model = models.KaplanMeierModel.load(str(tmp_path / "curves"))
    assert set(model.summary["group"]) == {"F", "M", "all"}
    assert model.log_rank.observed.sum() == 115
    unseen = patients.limit(1).selectExpr("'X' AS sex")
    assert model.transform(unseen).first()["pd_120"] == pytest.approx(0.063722168)


def test_fine_gray_and_metrics_from_spark_tasks(patients):
    settings = {"features_col": ["age", "male"], "horizons": [60, 120], "execution": "spark"}
    model = models.FineGray(**TIMES, **settings).fit(patients)
    assert model.coefficients == pytest.approx(
        {"age": -0.017301705, "male": -0.259756791}, abs=1e-6
    )
    scored = model.transform(patients).localCheckpoint()
    by_horizon = [metrics.brier_score(scored, at, f"pd_{at}", **TIMES) for at in (60, 120)]
    assert metrics.integrated_brier_score(
        scored, {60: "pd_60", 120: "pd_120"}, **TIMES
    ) == pytest.approx(np.mean(by_horizon))
    bands = metrics.horizon_calibration(scored, 120, "pd_120", **TIMES)
    assert bands["actual_events"].sum() == pytest.approx(1384 * 0.063722168)  # Aalen-Johansen.
    assert metrics.horizon_confusion(
        scored, 120, "pd_120", 0.06, **TIMES
    ).sum().sum() == pytest.approx(1384)
    for metric, horizon in (("harrell", None), ("uno", 120), ("auc", 120)):
        evaluator = metrics.SurvivalEvaluator(**TIMES, metric=metric, horizon=horizon)
        assert 0.4 < evaluator.evaluate(scored) < 0.7


def test_a_model_for_each_group_is_that_of_the_group_alone(patients, mgus2):
    cox = models.CoxPH(**TIMES, features_col=["age"], cause=2, strata_col="death")
    alone = cox.fit(patients.where("sex = 'F'"))
    grouped = cox.copy().setParams(group_col="sex", execution="spark").fit(patients)
    assert grouped.groups["fit"].tolist() == ["in one task"] * 2
    assert grouped.for_group("f").coefficients == pytest.approx(alone.coefficients)
    women = mgus2[mgus2["sex"] == "F"]
    assert_allclose(grouped.predict_incidence(women, [60]), alone.predict_incidence(women, [60]))
    assert alone.baseline_hazard.groupby("stratum")[
        "cumulative_hazard"
    ].is_monotonic_increasing.all()
    assert alone.proportional_hazards_test(patients.where("sex = 'F'")).index.tolist() == [
        "age",
        "(all)",
    ]


def test_impossible_times_are_refused_and_time_zero_is_kept(patients):
    cox = models.CoxPH(**TIMES, features_col=["age"])
    with pytest.raises(
        ObligorError, match=r"'began': \d+ rows do not start before 'time' \(such as 2 and"
    ):
        cox.copy().setParams(entry_col="began").fit(patients.selectExpr("*", "2 AS began"))
    with pytest.raises(ObligorError, match="not 0, 1 or 2"):
        cox.copy().setParams(event_col="hgb").fit(patients)
    at_zero = cox.fit(patients.selectExpr("age", "cause", "time - 2 AS time").where("time >= 0"))
    assert at_zero.baseline_hazard["time"][0] == 0
    assert at_zero.coefficients == pytest.approx(cox.fit(patients.where("time >= 2")).coefficients)
