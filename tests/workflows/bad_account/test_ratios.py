"""A ratio that the job finds, from the scorecard to the reasons, the exports and the editor."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pypmml import Model
from scipy.special import expit

import obligor

RATIO = "card balance / limit"
WORDING = {"card balance": "The balance is high", "limit": "The limit is low", "late": "Arrears"}


def accounts(count, seed):
    random = np.random.default_rng(seed)
    balance, limit = np.exp(random.normal([[7.5], [8.5]], 0.6, (2, count))).round()
    late = random.poisson(0.6, count) * 1.0
    bad = random.random(count) < expit(-3 + 2 * (balance / limit > 0.6) + 0.5 * late)
    balance[random.random(count) < 0.03] = -1
    limit[random.random(count) < 0.03] = np.nan
    limit[random.random(count) < 0.01] = 0
    rows = {"id": range(count), "card balance": balance, "limit": limit, "late": late}
    return pd.DataFrame(rows | {"bad": bad.astype(int)})


ROWS, NEW = accounts(6000, 0), accounts(300, 1)


@pytest.fixture(scope="module")
def run(spark, tmp_path_factory):
    trees = {"learner": "boosted_trees", "trees": 10, "max_depth": 2}
    boosted = {"learner": "boosted_scorecard", "trees": 30, "pairs": 1}
    config = {
        "job": "bad_account",
        "data": ROWS,
        "key": "id",
        "target": "bad",
        "features": list(WORDING),
        "treatments": {"special_codes": {"card balance": [-1]}},
        "model": {"candidates": ["logistic", trees, boosted], "learners": ["scorecard"]},
        "reasons": WORDING,
        "output": {"path": tmp_path_factory.mktemp("runs"), "format": "parquet"},
    }
    return obligor.run(config, spark)


def test_the_table_has_it_and_its_columns_answer_for_it(run):
    assert run.results["ratios"] == [RATIO]
    assert run.tables["scorecard_terms"].set_index("column")["iv"].idxmax() == RATIO
    assert RATIO in run.report.read_text()
    row = pd.DataFrame({"card balance": [4000], "limit": [4200], "late": [0]})
    reasons = obligor.load_model(run).predict(row).loc[0, ["reason_1", "reason_2"]]
    assert set(reasons) == {WORDING["card balance"], WORDING["limit"]}


@pytest.mark.parametrize("name", [None, "logistic", "boosted_trees", "boosted_scorecard"])
def test_every_path_gives_the_same_score(spark, run, name):
    expected = obligor.load_model(run, name).predict(NEW)
    spark.createDataFrame(NEW).createOrReplaceTempView("with_ratios")
    queries = [
        spark.sql(obligor.export_sql(run, "spark", "with_ratios", name)).toPandas(),
        duckdb.connect().register("t", NEW).sql(obligor.export_sql(run, "duckdb", "t", name)).df(),
    ]
    if name in (None, "boosted_scorecard"):
        queries.append(Model.fromString(obligor.export_pmml(run, name)).predict(NEW))
    for scores in queries:
        assert_allclose(scores["pd"], expected["pd"], rtol=1e-9)
        if "reason_1" in scores:
            assert (
                scores["reason_1"].fillna("").tolist() == expected["reason_1"].fillna("").tolist()
            )


def test_every_training_row_is_fitted_on_and_judged_out_of_fold(run):
    figures = run.results["metrics"]
    trained = figures["development"]["rows"] + figures["in_time"]["rows"]
    assert run.tables["scorecard"].query("column == 'late'")["rows"].sum() == trained
    assert run.results["out_of_fold"]["rows"] == trained


def test_it_can_be_edited_and_explained(spark, run):
    editor = obligor.edit(run, spark, ROWS)
    editor.edit(RATIO, cuts=[0.6])
    edited = obligor.run(editor.config(), spark)
    table = edited.tables["scorecard"].query("column == @RATIO")
    assert_allclose(table["points"], editor.bins(RATIO)["points"])
    lines = obligor.explain(edited, NEW, 0, spark)["columns"]
    (line,) = (own for own in lines if own["column"] == RATIO)
    assert line["value"] == pytest.approx(NEW["card balance"][0] / NEW["limit"][0])
