import json
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
import yaml
from numpy.testing import assert_allclose
from pyspark.ml import classification
from pyspark.ml.feature import StandardScaler, VectorAssembler
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import obligor
from helpers import column_blocks, run_notebook
from obligor.cli import app
from obligor.models.spark_classifiers import fit_classifier
from obligor.workflows.common.scoring import saved_model

ROOT = Path(__file__).parents[3]
REASONS = [f"reason_{place}" for place in range(1, 5)]
ODD = "o'wn\\ ${x}"


def accounts(count, seed=0):
    random = np.random.default_rng(seed)
    used, limit = random.integers(0, 60, count) * 100.0, random.integers(1, 9, count) * 1000.0
    late, home = random.poisson(0.5, count) * 1.0, random.choice(["rent", ODD, "family"], count)
    chance = expit(0.8 * np.minimum(used / limit, 2) + 0.9 * late + 0.6 * (home == "rent") - 3)
    late[random.random(count) < 0.05] = -9
    return pd.DataFrame(
        {
            "id": np.arange(count),
            "used": np.where(random.random(count) < 0.05, np.nan, used),
            "limit": limit,
            "late`s": late,
            "home": home,
            "sex": random.choice(["F", "M"], count),
            "old": 700 - 100 * chance + random.normal(0, 20, count),
            "bad": np.where(random.random(count) < chance, "Y", "N"),
        }
    )


ROWS = accounts(5000)
# Nulls, infinities, codes, every value that a cut can be, zero denominators and unseen categories.
AWKWARD = pd.concat(
    [
        ROWS[:300],
        ROWS[:40].assign(used=np.nan, home=None),
        ROWS[:40].assign(used=np.inf, home="castle"),
        ROWS[:40].assign(limit=0.0, home=" RENT "),
        ROWS[:5]
        .assign(**{"used": None, "limit": None, "late`s": None, "home": None})
        .astype(ROWS.dtypes),
    ]
).assign(id=np.arange(425))


def config(folder, data=ROWS, **settings):
    return {
        "job": "bad_account",
        "data": data,
        "key": "id",
        "target": "bad",
        "derive": {"utilisation": "used / `limit`"},
        "features": ["utilisation", "used", "late`s", "home"],
        "treatments": {"special_codes": {"late`s": [-9]}},
        "model": {"candidates": ["logistic", "scorecard"]},
        "output": {"path": folder / "runs", "format": "parquet"},
    } | settings


def score(spark, run, rows, folder, **options):
    obligor.score(run, rows, folder / "out.parquet", spark, **options)
    return pd.read_parquet(folder / "out.parquet").sort_values("id", ignore_index=True)


def by_sql(spark, run, rows, **options):
    spark.createDataFrame(rows).createOrReplaceTempView("new_rows")
    in_spark = spark.sql(obligor.export_sql(run, "spark", "new_rows", **options)).toPandas()
    in_duckdb = (
        duckdb.connect()
        .register("new_rows", rows)
        .sql(obligor.export_sql(run, "duckdb", "new_rows", **options))
        .df()
    )
    return [each.sort_values("id", ignore_index=True) for each in (in_spark, in_duckdb)]


@pytest.fixture(scope="module")
def every_learner(spark, tmp_path_factory):
    small = {"trees": 15, "max_depth": 4}
    candidates = [
        "logistic",
        "scorecard",
        "mlp",
        {"learner": "svm", "landmarks": 20},
        {"learner": "boosted_scorecard", "trees": 60},
    ]
    candidates += [
        {"learner": "boosted_trees", **small},
        {"learner": "random_forest", **small},
        {"learner": "spark_gbt", "maxIter": 3},
        {"learner": "spark_mlp", "maxIter": 5},
        {"learner": "spark_random_forest", "numTrees": 3},
    ]
    settings = {"model": {"candidates": candidates}, "protected": ["sex"], "benchmark": "old"}
    settings["reasons"] = {"u*": "High balances", "late`s": "Late payments"}
    return obligor.run(config(tmp_path_factory.mktemp("every"), **settings), spark)


@pytest.mark.parametrize(
    "name",
    [
        None,
        "logistic",
        "scorecard",
        "boosted_scorecard",
        "boosted_trees",
        "random_forest",
        "spark_gbt",
        "svm",
        "mlp",
    ],
)
def test_spark_in_process_and_sql_scores_agree(spark, every_learner, name, tmp_path):
    scored = score(spark, every_learner, AWKWARD, tmp_path, challenger=name)
    assert list(scored) == ["id", "pd", "score", *REASONS, "unscorable_reason"]
    (rows,) = column_blocks(AWKWARD.assign(utilisation=AWKWARD["used"] / AWKWARD["limit"]))
    here = pd.DataFrame(saved_model(every_learner, name).score(rows))
    assert scored["pd"].between(0, 1).all()
    pd.testing.assert_frame_equal(here[REASONS], scored[REASONS])
    for other in (here, *by_sql(spark, every_learner, AWKWARD, challenger=name)):
        assert_allclose(other[["pd", "score"]], scored[["pd", "score"]], rtol=0, atol=1e-8)


def test_reasons_are_the_scorecards_own_lost_points(spark, every_learner, tmp_path):
    table = every_learner.tables["member_terms"].query("member == 'global scorecard'")
    worst, best = (
        pd.DataFrame({"id": [0], "used": used, "limit": 1000.0, "late`s": late, "home": home})
        for used, late, home in ((5900.0, 9.0, "family"), (0.0, 0.0, "family"))
    )
    scored = score(
        spark,
        every_learner,
        pd.concat([worst, best.assign(id=1)]),
        tmp_path,
        challenger="scorecard",
    )
    assert set(scored.loc[0, REASONS[:2]]) == {"High balances", "Late payments"}
    assert scored.loc[0, REASONS[2:]].isna().all()
    assert scored.loc[1, REASONS].isna().all()
    reached = table["bin"].isna() | table["bin"].str.contains(r"inf\)$|family")
    assert table["points"][reached].sum() == pytest.approx(scored["score"][0])


def test_the_reports_figures_equal_scikit_learns(every_learner):
    rows = pd.read_parquet(every_learner.path / "scores").merge(ROWS).query("sample == 'test'")
    results, tables = every_learner.results, every_learner.tables
    assert results["metrics"]["test"]["auc"] == pytest.approx(
        roc_auc_score(rows["actual"], rows["pd"])
    )
    assert results["benchmark"]["auc"] == pytest.approx(roc_auc_score(rows["actual"], -rows["old"]))
    assert results["best_readable"]["model"] in ("logistic", "scorecard", "boosted_scorecard")
    approved = (rows["pd"] <= rows["pd"].quantile(0.8, "higher")).groupby(rows["sex"]).mean()
    assert_allclose(
        tables["protected_groups"]["approval_ratio"], approved / approved.max(), atol=0.005
    )
    assert results["likely_leaks"] == []


def test_export_from_the_command(every_learner):
    done = CliRunner().invoke(
        app, ["export", str(every_learner.path), "--to", "sql", "--table", "a.b"]
    )
    assert done.stdout.startswith("WITH")
    assert "FROM `a`.`b`" in done.stdout
    assert "DROP" not in obligor.export_sql(every_learner, table="x; DROP TABLE y").replace(
        "`x; DROP TABLE y`", ""
    )
    refused = CliRunner().invoke(app, ["export", str(every_learner.path), "--model", "scorcard"])
    assert "Did you mean 'scorecard'" in refused.stderr


def test_income_sql_agrees_too(spark, tmp_path):
    rows = ROWS.assign(income=20_000 + 5 * ROWS["limit"] + ROWS["old"] * (1 + ROWS["id"] % 50))
    model = {
        "candidates": ["lasso"],
        "learners": ["mars", "linear", "mlp", {"learner": "boosted_trees", "trees": 5}],
    }
    conf = config(tmp_path, rows, job="income", target="income", model=model, target_transform=0.3)
    run = obligor.run(conf | {"unscorable": {"it's small": "`limit` = 1000"}}, spark)
    scored = score(spark, run, AWKWARD, tmp_path)
    for other in by_sql(spark, run, AWKWARD):
        assert_allclose(other.iloc[:, :6].astype(float), scored.iloc[:, :6], rtol=1e-10)
        assert (
            other["unscorable_reason"].fillna("").tolist()
            == scored["unscorable_reason"].fillna("").tolist()
        )


@pytest.mark.parametrize(
    "estimator",
    [
        lambda: classification.LogisticRegression(),
        lambda: classification.GBTClassifier(maxIter=3, seed=0),
        lambda: classification.RandomForestClassifier(numTrees=4, seed=0),
        lambda: classification.MultilayerPerceptronClassifier(layers=[4, 3], maxIter=8, seed=0),
    ],
)
def test_spark_classifiers_keep_their_own_probabilities_as_plain_data(spark, estimator, tmp_path):
    rows = (
        ROWS[:600]
        .assign(label=ROWS["bad"] == "Y")[["limit", "late`s", "old", "label"]]
        .astype(float)
    )
    frame = VectorAssembler(inputCols=list("abc"), outputCol="features").transform(
        spark.createDataFrame(rows, [*"abc", "label"])
    )
    ours, theirs = fit_classifier(estimator(), frame, tuple("abc"), tmp_path / "model"), estimator()
    if theirs.hasParam("layers"):
        frame = (
            StandardScaler(inputCol="features", outputCol="z", withMean=True)
            .fit(frame)
            .transform(frame)
        )
        theirs.setParams(layers=[3, 4, 3, 2], featuresCol="z")
    expected = [row.probability[1] for row in theirs.fit(frame).transform(frame).collect()]
    assert_allclose(expit(ours.predict(rows.to_numpy()[:, :3])), expected, atol=2e-6)


def test_sampled_goods_are_corrected_for_in_segments_and_in_tasks(spark, tmp_path):
    everyone = accounts(20_000, seed=1)
    is_bad = everyone["bad"] == "Y"
    sampled = everyone[is_bad | (everyone["id"] % 5 == 0)].assign(
        w=lambda rows: np.where(rows["bad"] == "Y", 1, 5)
    )
    model = {"candidates": ["logistic", "spark_logistic"], "first_layer": 2}
    for settings in (
        {"weight": "w", "execution": "spark"},
        {"population_bad_rate": is_bad.mean(), "refit": True},
    ):
        run = obligor.run(
            config(tmp_path, spark.createDataFrame(sampled), model=model, **settings), spark
        )
        assert len(run.tables["segments"]) == 2
        assert score(spark, run, everyone, tmp_path)["pd"].mean() == pytest.approx(
            is_bad.mean(), rel=0.04
        )


def test_nothing_learns_from_test_rows_and_a_leak_is_named(spark, tmp_path):
    rows = ROWS.assign(fees=(ROWS["bad"] == "Y") * 30 + ROWS["id"] % 35, noise=ROWS["id"] % 11)
    settings = {
        "features": ["utilisation", "late`s", "fees", "noise"],
        "selection": {"from_columns": 0},
    }
    settings["model"] = {
        "candidates": ["logistic", {"learner": "scorecard", "cuts": {"noise": [3]}}]
    }
    first = obligor.run(config(tmp_path, rows, **settings), spark)
    assert first.results["likely_leaks"] == ["fees"]
    assert "noise" not in first.results["selected"]
    tested = rows["id"].isin(pd.read_parquet(first.path / "scores").query("sample == 'test'")["id"])
    rows.loc[tested, ["bad", "fees"]] = rows.loc[tested, ["bad", "fees"]][::-1].to_numpy()
    second = obligor.run(config(tmp_path, rows.astype({"fees": int}), **settings), spark)
    assert (
        len(
            {
                json.dumps(json.loads((run.path / "model" / "model.json").read_text()))
                for run in (first, second)
            }
        )
        == 1
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"protected": ["limit"]}, "'limit' is protected"),
        ({"target": "sex"}, "rows have a value of 'sex' that is not 0/1"),
        ({"exclude": {"bads": "bad = 'Y'"}}, "and 0 bads"),
        ({"weight": "used"}, "rows have a negative or missing 'used'"),
        ({"weight": "limit", "model": {"candidates": ["spark_mlp"]}}, "takes no weights"),
        ({"reasons": {"hoem": "x"}}, "Did you mean 'home'"),
    ],
)
def test_mistakes_name_their_cause(spark, tmp_path, settings, message):
    with pytest.raises(obligor.ObligorError, match=message):
        obligor.run(config(tmp_path, **settings), spark)


def test_the_notebook_goes_from_statements_to_scores(spark, tmp_path):
    done = run_notebook("bad_account", spark, tmp_path, rows=20_000)
    results, scores = done.run.results, done.scores.merge(pd.read_parquet(tmp_path / "truth"))
    validated = (
        spark.read.format("delta")
        .load(str(done.run.path / "scores"))
        .toPandas()
        .merge(scores, on="account_id")
    )
    assert_allclose(validated["pd_x"], validated["pd_y"], rtol=1e-10)
    assert (validated["actual"] == (validated["worst_days_past_due"] >= 90)).all()
    tested = validated[validated["sample"] == "out_of_time"]
    assert (
        results["metrics"]["out_of_time"]["auc"]
        > roc_auc_score(tested["actual"], tested["risk"]) - 0.03
    )
    assert results["benchmark"]["auc_gain"] > 0.03
    noise = [name for name in results["selected"] if name[-3:].isdigit() and name[-1] != "0"]
    assert len(noise) <= 2
    assert set(done.run.tables["source_lift"]["source"]) >= {"bureau", "statements"}
    assert "Late payments on this account" in set(scores["reason_1"])
    assert done.page.count("data:image/svg+xml") >= 5


@pytest.mark.parametrize(("name", "least"), [("taiwan", 0.77), ("card_status", 0.6)])
def test_real_data(spark, real_data, tmp_path, name, least):
    text = (ROOT / "conf" / f"bad_account_{name}.yaml").read_text()
    file = Path(yaml.safe_load(text)["data"])
    conf = yaml.safe_load(text.replace(str(file), str(real_data(file.name))))
    results = obligor.run(conf | {"output": {"path": tmp_path, "format": "parquet"}}, spark).results
    assert results["metrics"][results["test_sample"]]["auc"] > least
