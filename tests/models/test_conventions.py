"""The estimators take what Spark's users and pandas' users give them."""

from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pyspark.ml import Pipeline
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder
from sklearn.metrics import roc_auc_score

from helpers import as_spark
from obligor import datasets, features, metrics, models, selection
from obligor.errors import ObligorError, ObligorWarning

LOANS = datasets.make_loans(400)
LOANS["flag"] = LOANS["bad"].map({1: "Bad", 0: "GOOD "})
TIMES = {"duration_col": "months", "event_col": "status"}


@pytest.fixture(scope="module")
def loans(spark, tmp_path_factory):
    return as_spark(spark, LOANS, tmp_path_factory.mktemp("loans"))


def test_sparks_names_are_the_same_params():
    lasso = models.Lasso(featuresCol=["bureau"], regParam=0.5).setLabelCol("income").setSeed(3)
    assert (lasso.column_settings.label_col, lasso.settings.penalty) == ("income", 0.5)
    assert lasso.labelCol is lasso.label_col
    assert len({param.name for param in lasso.params}) == len(lasso.params)
    model = lasso.fit(LOANS, {lasso.predictionCol: "first"})
    assert model.getPredictionCol() == "first"
    assert "second" in model.setPredictionCol("second").transform(LOANS)
    assert (
        models.CoxPH(labelCol="months", censorCol="status").column_settings.duration_col == "months"
    )
    assert metrics.RiskEvaluator(rawPredictionCol="raw").settings.score_col == "raw"


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: models.Lasso(labelCol="a", label_col="b"), "not both"),
        (lambda: models.Lasso(probabilityCol="p"), "no setting 'probabilityCol'"),
        (lambda: models.CoxPH(label_col="bad"), "no setting 'label_col'"),
        (lambda: models.KaplanMeier(**TIMES, min_group_events=5).fit(LOANS), "min_group_events"),
        (lambda: linear(categorical=["*"]), "categorical: '\\*' is not among"),
        (lambda: linear(special_codes={"home": [1]}), "'home' is not among the features"),
        (lambda: linear(execution="spark"), "needs a Spark DataFrame"),
        (lambda: linear().setFeaturesCol(["rate"]), "already fitted"),
        (lambda: linear().predict(LOANS[["home"]]), "no column 'bureau'"),
        (lambda: linear().predict(LOANS.assign(bureau="high")), "must hold numbers"),
        (lambda: linear().predict(LOANS.assign(bureau=date(2024, 1, 1))), "as it did in training"),
        (lambda: selection.Funnel(features_col=[], label_col="bad", date="id").fit(LOANS), "Spark"),
        (lambda: metrics.auc(LOANS, "status", "rate"), "but holds 'charged off'|'open'|'paid off'"),
    ],
)
def test_what_cannot_be_obeyed_is_refused(attempt, message):
    with pytest.raises(ObligorError, match=message):
        attempt()


def linear(**settings):
    estimator = models.LinearRegression(features_col=["bureau", "home"], label_col="income")
    return estimator.setParams(**settings).fit(LOANS)


def test_a_blank_word_is_a_missing_label():
    rows = LOANS.assign(flag=LOANS["flag"].mask(LOANS["id"] <= 3, " ").mask(LOANS["id"] == 4))
    logistic = models.LogisticRegression(features_col=["bureau"], label_col="flag")
    with pytest.warns(ObligorWarning, match=r"4 rows \(missing label\)") as caught:
        model = logistic.fit(rows)
    assert caught[0].filename == __file__
    assert model.coefficients == pytest.approx(
        logistic.setLabelCol("bad").fit(LOANS[4:]).coefficients
    )


def test_a_pipeline_of_pandas_frames_keeps_the_vectors_names():
    binning = features.Binning(features_col=["bureau", "home"], label_col="flag")
    logistic = models.LogisticRegression(features_col="treated", label_col="flag")
    pipeline = Pipeline(stages=[binning, logistic]).fit(LOANS)
    assert list(pipeline.stages[1].coefficients) == ["bureau", "home"]
    scored = pipeline.transform(LOANS)
    expected = roc_auc_score(LOANS["bad"], scored["pd"])
    assert metrics.auc(scored, "flag", "probability") == pytest.approx(expected)


def test_pandas_columns_of_each_type_mean_what_sparks_do(spark, tmp_path):
    rows = pd.DataFrame(
        {
            "opened": (np.datetime64("2020-01-01") + LOANS["id"].to_numpy() * 7 % 400).astype(
                object
            ),
            "rate": [Decimal(f"{rate:.3f}") for rate in LOANS["rate"]],
            "bureau": LOANS["bureau"].astype("Int64").mask(LOANS["id"] % 9 == 0),
            "renting": (LOANS["home"] == "rent").astype("boolean").mask(LOANS["id"] % 7 == 0),
            "home": LOANS["home"].astype("string").mask(LOANS["id"] % 5 == 0),
            "label": LOANS["income"],
        }
    )
    estimator = models.LinearRegression(features_col=[name.upper() for name in rows][:-1])
    expected = estimator.fit(as_spark(spark, rows, tmp_path))
    stamped = rows.assign(opened=pd.to_datetime(rows["opened"]) + pd.Timedelta(hours=23))
    assert estimator.fit(rows).coefficients == pytest.approx(expected.coefficients)
    assert_allclose(expected.predict(stamped), expected.predict(rows))


def test_spark_frames_give_what_pandas_frames_do(loans):
    model = models.Scorecard(
        features_col=["bureau", "home"], label_col="flag", execution="spark"
    ).fit(loans)
    scored = model.predict(loans).toPandas()
    assert_allclose(scored["pd"], model.predict(LOANS))
    assert_allclose(scored["score"], model.transform(LOANS)["score"])
    parts = model.contributions(loans).toPandas()
    assert_allclose(parts[["bureau", "home"]], model.contributions(LOANS))
    assert parts["id"].equals(LOANS["id"])
    cox = models.CoxPH(features_col=["bureau"], **TIMES).fit(loans)
    by_year = cox.predict_incidence(loans, [12]).toPandas()["pd_12"]
    assert_allclose(by_year, cox.predict_incidence(LOANS, [12])[12])


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        (models.Lasso, {"penalty": 0.1, "folds": 5}, "`folds` would have no effect beside"),
        (models.Lasso, {"penalty": 0.1, "rule": "one_se"}, "`rule` would have no effect beside"),
        (models.LogisticRegression, {"l1_ratio": 1}, "`l1_ratio` would have no effect"),
        (models.CoxPH, {"l1_ratio": 1}, "`l1_ratio` would have no effect"),
        (models.CoxPH, {"penalty": 0.1, "robust": True}, "`robust` would have no effect"),
        (models.BoostedScorecard, {"pairs": 0, "pair_bins": 3}, "`pair_bins` would have no"),
        (
            models.SegmentedRegressor,
            {"candidates": [{"learner": "lasso", "penalty": 1, "folds": 3}]},
            "`candidates.lasso.folds` would have no effect",
        ),
        (selection.SubsetSelector, {"tabu_moves": 5}, "without `tabu`"),
        (selection.SubsetSelector, {"objective": "kfold", "min_gain": 0.1}, "`min_gain` would"),
        (selection.SubsetSelector, {"force": ["buro"]}, "no feature matches 'buro'"),
        (selection.PenalisedSelector, {"power": 1.2}, "unless the family is tweedie"),
    ],
)
def test_a_setting_that_would_have_no_effect_is_refused(kind, settings, message):
    with pytest.raises(ObligorError, match=message):
        kind(featuresCol=["bureau"], labelCol="bad", **settings).fit(LOANS)


def test_binning_shows_the_woe_that_it_gives_to_a_thin_bin():
    loans = LOANS.assign(home=["boat", "tent", *LOANS["home"][2:]], bad=[1, 1, *LOANS["bad"][2:]])
    model = features.Binning(features_col=["home"], label_col="bad").fit(loans)
    other = model.summary.set_index("bin").loc["(other)"]
    assert other["rows"] == 2
    assert other["woe"] == model.transform(loans[:1])["treated"][0][0] == 0


def test_harrells_concordance_takes_no_horizon():
    with pytest.raises(ObligorError, match="`horizon` would have no effect"):
        metrics.SurvivalEvaluator(horizon=12, score_col="bureau", **TIMES).evaluate(LOANS)


def test_a_grid_in_a_pipeline_may_cross_a_mix_with_no_penalty():
    logistic = models.LogisticRegression(featuresCol=["bureau"], labelCol="bad")
    point = {logistic.regParam: 0.0, logistic.elasticNetParam: 0.5}
    (fitted,) = Pipeline(stages=[logistic]).fit(LOANS, point).stages
    assert fitted.summary.equals(logistic.fit(LOANS).summary)


def test_cross_validation_by_sparks_names_on_a_label_in_words(loans):
    logistic = models.LogisticRegression(featuresCol=["bureau"], labelCol="flag", elasticNetParam=1)
    grid = ParamGridBuilder().addGrid(logistic.regParam, [10.0, 0.0]).build()
    evaluator = metrics.RiskEvaluator(labelCol="flag", rawPredictionCol="rawPrediction")
    search = CrossValidator(
        estimator=logistic, estimatorParamMaps=grid, evaluator=evaluator, numFolds=2
    ).fit(loans)
    assert search.avgMetrics[0] == 0.5
    assert search.bestModel.getRegParam() == 0
