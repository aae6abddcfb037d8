"""One suite of checks, run over every estimator."""

import json
import os
import subprocess
import sys
from contextlib import nullcontext

import duckdb
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from pyspark.ml import Estimator, Pipeline, PipelineModel
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder
from pyspark.sql import functions as F
from scipy.special import logit

from helpers import as_spark
from obligor import features, metrics, models, selection
from obligor.errors import ObligorError, ObligorWarning

# Every setting differs from its default, so that saving and loading is seen to keep each.
TREES = {"trees": 8, "max_depth": 3, "min_leaf": 5, "row_share": 1.0, "column_share": 0.9}
TREES |= {"max_rows": 10**6, "seed": 3}
PRUNING = {"max_correlation": 0.9, "max_vif": None}
TREATING = PRUNING | {"cap_share": 0.01, "min_level_share": 0.01, "max_levels": 9, "seed": 3}
ESTIMATORS = {
    models.LinearRegression: {},
    models.Lasso: {
        "l1_ratio": 0.8,
        "folds": np.int64(4),
        "path_length": 30,
        "rule": "one_se",
        "seed": 3,
    },
    models.MLPRegressor: {
        "layers": [4],
        "starts": 2,
        "max_epochs": 12,
        "weight_decay": 1,
        "seed": 3,
    },
    models.MARS: {
        "degree": 1,
        "max_terms": 9,
        "knot_penalty": 1,
        "max_knots": 20,
        "search_rows": None,
    },
    models.BoostedTrees: TREES | {"learning_rate": 0.3},
    models.RandomForest: TREES,
    models.SegmentedRegressor: TREATING
    | {"candidates": ["linear", {"learner": "lasso", "folds": 3}], "min_rows": 50},
    features.Treatments: TREATING,
    selection.CollinearityFilter: PRUNING,
}
CLASSIFIERS = {
    models.LogisticRegression: {"max_passes": 15},
    models.SVM: {"landmarks": 15, "gamma": 0.2, "cost": 2, "seed": 3},
    models.MLPClassifier: ESTIMATORS[models.MLPRegressor],
    models.Scorecard: {
        "max_bins": 4,
        "min_iv": 0.001,
        "pdo": 40,
        "penalty": 0.001,
        "min_bin_share": 0.1,
    },
    models.BoostedScorecard: {
        "trees": 20,
        "max_bins": 6,
        "pairs": 1,
        "learning_rate": 0.2,
        "seed": 3,
    },
    models.SegmentedClassifier: TREATING | {"candidates": ["logistic"], "min_rows": 50},
    models.StagedClassifier: {"stage_cols": ["rate"], "signs": {"rate": 1}, "recipe": "joint"},
    features.Binning: {"max_bins": 4, "fine_bins": 12, "min_bin_share": 0.1},
    selection.PlaceboSelector: {"draws": 1, "trees": 15, "cap": 1, "seed": 3},
}
ESTIMATORS |= {kind: settings | {"label_col": "bad"} for kind, settings in CLASSIFIERS.items()}
SELECTORS = {
    selection.Funnel: {"draws": 1, "trees": 10, "searches": ["stepwise", "lasso"], "resamples": 2},
    selection.SubsetSelector: {"method": "tabu", "tabu_moves": 20, "objective": "aic"},
    selection.PenalisedSelector: {"l1_ratios": [1], "path_length": 10, "folds": 3},
}
ESTIMATORS |= SELECTORS
SURVIVAL = {
    models.CoxPH: {"ties": "breslow", "robust": True, "max_passes": 30},
    models.FineGray: {"ties": "breslow", "horizons": [3]},
    models.MonthlyHazards: {"smoothing": 2, "shrinkage": 2},
    models.BoostedHazards: {"trees": 8, "max_depth": 2, "learning_rate": 0.3, "max_months": None},
    models.SurvivalForest: {
        "trees": 5,
        "max_depth": 3,
        "row_share": 1,
        "column_share": 1,
        "oob_rows": 0,
    },
}
ESTIMATORS |= SURVIVAL
# These draw rows or columns at random, so extra columns or repeated rows change their draws.
DRAWING = (models.MLPRegressor, models.MLPClassifier, models.SVM, models.BoostedScorecard)
FEATURES = ["a", "b", "home"]
every_estimator = pytest.mark.parametrize("kind", ESTIMATORS, ids=lambda kind: kind.__name__)


def make_rows(count=500):
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, count)).round(3)
    home = random.choice(["rent", "own", "other"], count)
    label = a + np.abs(b) + (home == "own") + 0.3 * random.normal(size=count)
    return pd.DataFrame(
        {
            "id": np.arange(count),
            "a": a,
            "b": b,
            "home": home,
            "label": label,
            "duration": np.ceil(np.exp(2 - label / 2)),
            "rate": np.arange(count) % 7 / 50,
            "event": np.arange(count) % 4 % 3,
            "bad": label + random.logistic(size=count) > 1.5,
        }
    )


ROWS = make_rows()


def build(kind, **more):
    return kind(**{"features_col": FEATURES} | ESTIMATORS[kind] | more)


def outputs(model, frame):
    scored = model.transform(frame)
    column = next(name for name in ("treated", "pd", "prediction") if name in scored.columns)
    rows = sorted(scored.select("id", column).collect())
    return np.array([np.array(row[1]) for row in rows])


@pytest.fixture(scope="module")
def table(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    return lambda rows, files=1: as_spark(spark, rows, folder, files)


@pytest.fixture(scope="module")
def clean(table):
    return table(ROWS)


@pytest.fixture(scope="module")
def fitted(clean):
    known = {}

    def get(kind):
        if kind not in known:
            model = build(kind).fit(clean)
            known[kind] = model, outputs(model, clean)
        return known[kind]

    return get


def test_the_suite_covers_every_public_estimator():
    public = [
        getattr(package, name)
        for package in (models, features, selection)
        for name in package.__all__
    ]
    assert {each for each in public if isinstance(each, type) and issubclass(each, Estimator)} == {
        *ESTIMATORS,
        models.KaplanMeier,
    }  # It has no features; see test_survival.py.


@every_estimator
def test_any_partitioning_and_order_give_the_same_model(kind, fitted, table, clean):
    # Streamed from sorted partitions, the first of which is empty.
    scattered = table(ROWS.sort_values("label"), 3).where("id >= 0")
    model = build(kind, execution="spark").fit(clean.where("id < 0").union(scattered).coalesce(3))
    assert_allclose(outputs(model, clean), fitted(kind)[1], atol=1e-6)


@every_estimator
def test_a_pandas_frame_gives_the_same_model_and_draws_it(kind, fitted):
    words = ROWS.assign(
        bad=ROWS["bad"].map({True: " Y", False: "n"}),
        event=ROWS["event"].map({0: "Current", 1: "CHARGED_OFF", 2: "Fully Paid"}),
        home=ROWS["home"].astype("category"),
    ).set_axis(ROWS.index[::-1])
    model = build(kind).fit(words)
    scored = model.transform(words)
    column = next(name for name in ("treated", "pd", "prediction") if name in scored)
    assert_allclose(scored[column].tolist(), fitted(kind)[1], atol=1e-6)
    if column != "treated":
        assert_allclose(model.predict(words), fitted(kind)[1], atol=1e-6)
    assert model.summary.columns[0] in model._repr_html_()
    assert all(axes.has_data() for axes in model.plot().axes or [None])


@every_estimator
def test_shifting_and_scaling_a_column_changes_no_prediction(kind, fitted, table):
    moved = table(ROWS.assign(a=ROWS["a"] + 1e6, b=ROWS["b"] * 1e6))
    model = build(kind).fit(moved)
    found, expected = outputs(model, moved), fitted(kind)[1]
    if found.ndim == 2:
        found, expected = (np.corrcoef(each.T) for each in (found, expected))
    assert_allclose(found, expected, atol=1e-4)
    if hasattr(model, "coefficients"):
        assert model.coefficients["b"] * 1e6 == pytest.approx(
            fitted(kind)[0].coefficients["b"], abs=1e-6
        )


@every_estimator
def test_useless_columns_are_dropped_and_named(kind, table):
    frame = table(ROWS.assign(flat=0.1, empty=np.nan, twin=ROWS["a"]))
    estimator = build(kind, features_col=[*FEATURES, "flat", "empty", "twin"], key_col="id")
    warns = pytest.warns(ObligorWarning, match="dropped .*flat")
    with warns if kind._warns_of_changes else nullcontext():
        model = estimator.fit(frame)
    assert {"flat", "empty"} <= set(model.dropped)
    found = outputs(model, frame)
    assert np.isfinite(found).all()
    if kind not in (
        *DRAWING,
        features.Binning,
        models.BoostedTrees,
        models.RandomForest,
        models.BoostedHazards,
        *SELECTORS,
    ):  # These keep the twin.
        assert_allclose(found, outputs(build(kind, key_col="id").fit(frame), frame), atol=1e-7)


@every_estimator
@pytest.mark.parametrize("columns", [[], ["a"]])
def test_one_feature_or_none(kind, columns, clean):
    found = outputs(build(kind, features_col=columns).fit(clean), clean)
    assert len(found) == len(ROWS)
    if kind in SURVIVAL:
        assert (found.std() > 0.001) == bool(columns)
    elif found.ndim == 1:
        assert found.mean() == pytest.approx(
            ROWS["bad" if kind in CLASSIFIERS else "label"].mean(), abs=0.15
        )
        assert (found.std() > 0.1) == bool(columns)


@pytest.mark.parametrize("kind", [kind for kind in ESTIMATORS if kind not in DRAWING])
def test_integer_weights_equal_repeated_rows(kind, table, clean):
    weighted = ROWS.assign(weight=np.arange(len(ROWS)) % 3)
    # The search for ratios draws a placebo's sign for each row, so repeats change its draws.
    more = {"min_rows": 20, "second_layer": 1, "ratios": 0} if hasattr(kind, "min_rows") else {}
    with pytest.warns(ObligorWarning, match=r"167 rows \(zero weight\)"):
        model = build(kind, weight_col="weight", **more).fit(table(weighted))
    repeated = build(kind, **more).fit(table(ROWS.loc[ROWS.index.repeat(weighted["weight"])]))
    assert model.excluded_rows["zero weight"] == 167
    assert_allclose(outputs(model, clean), outputs(repeated, clean), atol=1e-5)


@pytest.mark.parametrize("kind", DRAWING)
def test_weights_steer_the_learners_that_draw(kind, table, clean):
    both = pd.concat([ROWS.assign(label=0, bad=0, weight=1), ROWS.assign(label=1, bad=1, weight=3)])
    model = build(kind, weight_col="weight", key_col="id").fit(table(both))
    assert outputs(model, clean).mean() == pytest.approx(0.75, abs=0.03)


@every_estimator
def test_null_nan_and_infinity_are_one_missing(kind, clean):
    def spoiled(value):
        gap = F.lit(value).cast("double")
        frame = clean.withColumn("a", F.when(F.col("id") % 7 == 0, gap).otherwise(F.col("a")))
        labels = {
            name: F.when(F.col("id") < 9, gap).otherwise(F.col(name).cast("double"))
            for name in ("label", "bad", "duration")
        }
        return frame.withColumns(labels)

    with pytest.warns(ObligorWarning, match=r"9 rows \(missing label\)"):
        model = build(kind).fit(spoiled(None))
    assert (model.training_rows, model.excluded_rows["missing label"]) == (491, 9)
    with pytest.warns(ObligorWarning, match=r"9 rows \(missing label\)"):
        other = build(kind).fit(spoiled(float("nan")))
    assert_allclose(
        outputs(model, spoiled(float("-inf"))), outputs(other, spoiled(None)), atol=1e-9
    )


@every_estimator
def test_an_unseen_category_is_counted_and_a_lone_row_scores_the_same(kind, fitted, table):
    model, expected = fitted(kind)
    assert_allclose(outputs(model, table(ROWS[7:8])), expected[7:8], atol=1e-12)
    strange = table(ROWS[:3].assign(home=["castle", " OWN", None], a=np.nan))
    assert model.count_unseen(strange) == {"home": 2}
    assert model.count_unseen(strange.toPandas(), numbers=True) == {"home": 2, "a": 3}
    assert np.isfinite(outputs(model, strange)).all()


@every_estimator
def test_odd_names_and_decimal_columns(kind, fitted, clean):
    odd = clean.select(
        "id",
        F.col("a").cast("decimal(12,3)").alias("a.b c"),
        F.col("b").alias("`b`"),
        "home",
        *("label", "bad", "duration", "event", "rate"),
    )
    model = build(kind, features_col=["a.b c", "`b`", "HOME"]).fit(odd)
    assert_allclose(outputs(model, odd), fitted(kind)[1], atol=1e-9)


@every_estimator
def test_mistakes_name_the_column(kind, fitted, clean):
    for settings, message in [
        ({"features_col": ["hme"]}, "no column 'hme'. Did you mean 'home'"),
        ({"event_col" if kind in SURVIVAL else "label_col": "home"}, "'home' must hold numbers"),
        ({"features_col": ["a", "label", "bad", "duration"]}, "among the features"),
        ({"weight_col": "b"}, "'b': [0-9]+ rows have a negative"),
        ({"execution": "fast"}, "execution"),
    ]:
        with pytest.raises(ObligorError, match=message):
            build(kind, **settings).fit(clean)
    with pytest.raises(ObligorError, match="nothing to fit"):
        build(kind).fit(clean.limit(0))
    with pytest.raises(ObligorError, match="'a' and 'A' cannot be told apart"):
        build(kind).fit(clean.select("*", F.col("b").alias("A")))
    with pytest.raises(ObligorError, match="no setting 'feature_col'"):
        kind(feature_col="a")
    model = fitted(kind)[0]
    with pytest.raises(ObligorError, match="already has a column"):
        model.transform(model.transform(clean))


def test_saved_stages_give_the_same_output_in_a_new_process(fitted, clean, tmp_path):
    for kind in ESTIMATORS:
        model = fitted(kind)[0]
        model.save(str(tmp_path / type(model).__name__))
        estimator = build(kind)
        estimator.write().overwrite().save(str(tmp_path / "estimator"))
        loaded = kind.load(str(tmp_path / "estimator"))
        assert (loaded.uid, loaded.settings) == (estimator.uid, estimator.settings)
    ROWS.to_parquet(tmp_path / "rows.parquet")
    program = f"""
import json, sys, obligor, numpy
sys.path.append({os.path.dirname(os.path.dirname(__file__))!r})
from helpers import load_stage
spark = obligor.start_spark(delta=False)
rows, found = spark.read.parquet("rows.parquet"), []
for name in {[kind.Fitted.__name__ for kind in ESTIMATORS]}:
    scored = load_stage(name, spark).transform(rows)
    column = next(each for each in ("treated", "pd", "prediction") if each in scored.columns)
    found.append([numpy.array(row[column]).tolist() for row in scored.collect()])
print(json.dumps(found))
"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path)
    for kind, found in zip(ESTIMATORS, json.loads(printed), strict=True):
        assert np.array_equal(found, fitted(kind)[1])


def test_a_newer_format_is_refused(fitted, tmp_path):
    fitted(models.Lasso)[0].save(str(tmp_path / "model"))
    (part,) = (tmp_path / "model" / "metadata").glob("part-*")
    saved = json.loads(part.read_text())
    assert saved["class"] == "obligor.models.LassoModel"
    part.unlink()
    part.with_name("part-0").write_text(json.dumps(saved | {"formatVersion": 99}))
    with pytest.raises(ObligorError, match="format version 99"):
        models.LassoModel.load(str(tmp_path / "model"))


def test_a_vector_column_equals_its_columns(clean):
    assembled = VectorAssembler(inputCols=["a", "b"], outputCol="features").transform(clean)
    from_vector = models.LinearRegression().fit(assembled)
    from_columns = models.LinearRegression(features_col=["a", "b"]).fit(clean)
    assert from_vector.coefficients == pytest.approx(from_columns.coefficients)
    assert_allclose(outputs(from_vector, assembled), from_columns.predict(ROWS))


def test_pipeline_and_cross_validator(clean, tmp_path):
    lasso = models.Lasso(features_col="treated")
    search = CrossValidator(
        estimator=Pipeline(stages=[features.Treatments(features_col=FEATURES), lasso]),
        estimatorParamMaps=ParamGridBuilder().addGrid(lasso.penalty, [50.0, 0.001]).build(),
        evaluator=metrics.IncomeEvaluator(metric="concordance"),
        numFolds=2,
    ).fit(clean)
    assert search.avgMetrics[0] == 0.5 < search.avgMetrics[1]
    assert (
        "home=own" in search.bestModel.stages[1].coefficients
        or "home=rent" in search.bestModel.stages[1].coefficients
    )
    search.save(str(tmp_path / "search"))
    loaded = CrossValidatorModel.load(str(tmp_path / "search"))
    assert isinstance(loaded.bestModel, PipelineModel)
    assert (
        loaded.transform(clean).select("prediction").collect()
        == search.transform(clean).select("prediction").collect()
    )


def test_stability_sees_only_the_column_that_moved(fitted, clean):
    index = features.stability(
        fitted(features.Treatments)[0], clean, clean.withColumn("a", F.col("a") + 1)
    )
    assert index["a"] > 0.5
    assert index["b"] == index["home"] == 0


def test_classifiers_serve_spark_mls_evaluator_and_ours(clean):
    scored = build(models.BoostedTrees, label_col="bad").fit(clean).transform(clean)
    theirs = BinaryClassificationEvaluator(labelCol="flag", numBins=0).evaluate(
        scored.withColumn("flag", F.col("bad").cast("int"))
    )
    assert metrics.RiskEvaluator(label_col="bad").evaluate(scored) == pytest.approx(theirs)
    assert metrics.gini(scored, "bad", "probability") == pytest.approx(2 * theirs - 1)
    assert metrics.delong(scored, "bad").ks == metrics.ks(scored, "bad") > 0.3
    assert metrics.compare_auc(scored, "bad", "pd", "b").p_value < 1e-6
    assert metrics.risk_bands(scored, "bad")["rows"].sum() == len(ROWS)
    assert "swapped_in" in metrics.cut_offs(scored, "bad", benchmark_col="a")
    for kind in CLASSIFIERS.keys() - {selection.PlaceboSelector}:  # That takes any target.
        with pytest.raises(ObligorError, match="only 0 and 1"):
            build(kind, label_col="label").fit(clean)
    with pytest.raises(ObligorError, match="Both classes are needed"):
        build(models.Scorecard).fit(clean.where("bad"))


def test_an_offset_is_used_in_training_and_in_scoring(clean):
    model = models.LogisticRegression(features_col=["a"], label_col="bad", offset_col="b").fit(
        clean
    )
    peer = sm.Logit(ROWS["bad"], sm.add_constant(ROWS["a"]), offset=ROWS["b"]).fit(disp=False)
    assert_allclose(
        outputs(model, clean), peer.predict(sm.add_constant(ROWS["a"]), offset=ROWS["b"]), rtol=1e-7
    )


@pytest.mark.parametrize("kind", [kind for kind in ESTIMATORS if hasattr(kind.Fitted, "to_sql")])
def test_sql_and_contributions_agree_with_the_model(kind, fitted):
    model, expected = fitted(kind)
    found = (
        duckdb.connect()
        .register("input", ROWS)
        .sql(model.to_sql(dialect="duckdb"))
        .df()
        .iloc[:, -1]
    )
    assert_allclose(found, expected, atol=1e-10)
    scores = logit(expected) if kind in CLASSIFIERS else expected
    assert (scores - model.contributions(ROWS).sum(axis=1)).std() < 0.01
