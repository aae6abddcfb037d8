"""The tutorial's two closes, and what guards them."""

import contextlib
import datetime
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pyspark.sql import functions as F

import obligor
from obligor.core.stored import encode
from obligor.errors import ObligorError, ObligorWarning
from obligor.runs.writing import read_model
from obligor.workflows.common.config import load_config
from obligor.workflows.lifetime import filing
from obligor.workflows.lifetime.approved import ApprovedRun
from obligor.workflows.lifetime.overlays import apportioned
from obligor.workflows.lifetime.periods import from_period_starts, month_of_ending
from obligor.workflows.lifetime.roll_forward import PreviousRun
from tutorial_pages import follow_page


@pytest.fixture(scope="module")
def tutorial(spark, tmp_path_factory):
    """Its own assertions tie every table out."""
    folder = tmp_path_factory.mktemp("tutorial")
    with contextlib.chdir(folder):
        yield follow_page("docs/tutorial-quarter-end.md", folder, spark)


def closing(tutorial, **changes):
    return load_config(tutorial.config | tutorial.close | changes)


def test_the_approved_model_is_kept_whole(tutorial):
    approved, used = map(read_model, (tutorial.september, tutorial.december))
    assert encode(used.forecast) == encode(approved.forecast)
    assert encode(used.input_baseline) == encode(approved.input_baseline)
    assert tutorial.december.results["model_run"] == tutorial.september.path.name
    assert tutorial.december.results["previous_run"] == tutorial.september.path.name
    assert min(tutorial.lines[["scenario changes: weights", "scenario changes: paths"]]) > 0


def test_late_and_assessed_loans(tutorial):
    scores = pd.read_parquet(tutorial.december.path / "scores").query("status == 'open'")
    by_arrears = scores.groupby("days_past_due")["lifetime_pd"].mean()
    assert by_arrears.is_monotonic_increasing
    assert by_arrears[0] < 0.12 < 0.9 < by_arrears[90]
    assessed = scores.query("days_past_due >= 90")
    assert_allclose(assessed["allowance"], 0.9 * assessed["balance"], atol=0.0051)
    assert tutorial.december.results["individual_loans"] == len(assessed) > 0

    scored = obligor.load_model(tutorial.december).predict(
        tutorial.tape.query("status == 'Current'").sort_values("loan_id")
    )
    assert_allclose(scored["expected_loss"], scores.sort_values("loan_id")["expected_loss"])
    first_year = tutorial.december.tables["projection"]["charge_off"][:12].sum()
    assert scores["expected_loss_12m"].sum() == pytest.approx(0.85 * first_year)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"lgd": 0.5}, "`lgd` is 0.5 here, and 0.85 there"),
        ({"default_lag": 2}, "`default_lag` is 2"),
        ({"model": "boosted_hazards"}, "`model` is"),
        ({"features": ["bureau_score", "inquiries"]}, "adds 'inquiries'.*lacks 'utilisation'"),
        ({"macro": None}, "needs `macro`"),
    ],
)
def test_a_change_to_the_approved_model_is_refused(tutorial, changes, message):
    config = closing(tutorial, **changes)
    with pytest.raises(ObligorError, match=message):
        ApprovedRun.open(config).adopted(config)


def test_the_models_settings_may_be_left_out(tutorial):
    config = closing(tutorial, features=None, default_lag=None, model_from="runs")
    adopted = ApprovedRun.open(config).adopted(config)
    assert adopted.lag == 4
    assert set(adopted.features) == set(tutorial.september.results["selected"])


def test_a_what_if_never_opens_the_next_quarter(tutorial, tmp_path):
    month = tutorial.december.results["as_of_month"]
    with pytest.raises(ObligorError, match="what-if"):
        PreviousRun.find(closing(tutorial, previous=tutorial.what_if.path), month)
    with pytest.raises(ObligorError, match="what-if"):
        ApprovedRun.open(closing(tutorial, model_from=tutorial.what_if.path))
    assert PreviousRun.find(closing(tutorial, previous="runs"), month).run.path.name == (
        tutorial.september.path.name
    )

    for run in (tutorial.september, tutorial.what_if):
        (tmp_path / run.path.name).mkdir()
        (tmp_path / run.path.name / "results.json").write_text(json.dumps(run.results))
    assert tutorial.what_if.path.name > tutorial.september.path.name
    assert obligor.load_run(tmp_path).path.name == tutorial.september.path.name

    for run in (tutorial.september, tutorial.what_if):  # As if the trial had not been marked.
        unmarked = json.dumps(run.results | {"what_if": False})
        (tmp_path / run.path.name / "results.json").write_text(unmarked)
    with pytest.raises(ObligorError, match="different allowances"):
        PreviousRun.find(closing(tutorial, output=tmp_path), month)


def test_the_workbook_has_every_table_and_keeps_text_as_text(tutorial, tmp_path):
    run = tutorial.december
    sheets = pd.read_excel(run.path / filing.WORKBOOK, sheet_name=None, header=4)
    files = [table for name, table in run.tables.items() if name.startswith("disclosure_")]
    assert len(files) == 9
    for sheet, table in zip(sheets.values(), files, strict=True):
        assert_allclose(*(rows.select_dtypes("number").dropna(axis=1) for rows in (sheet, table)))

    names = ["=1+1", "#N/A", "007", "a\x07b"]
    tables = {"disclosure_overlays": run.tables["disclosure_overlays"].assign(overlay=names)}
    (tmp_path / "named.xlsx").write_bytes(filing.workbook(run.results, tables))
    cells = openpyxl.load_workbook(tmp_path / "named.xlsx")["Overlays"]["A"][-4:]
    assert [cell.value for cell in cells] == [*names[:3], "a b"]
    assert {cell.data_type for cell in cells} == {"s"}


@given(st.integers(-(10**12), 10**12), st.lists(st.integers(0, 10**11), min_size=1).filter(any))
def test_an_overlay_is_shared_to_the_cent(cents, weights):
    parts = apportioned(cents, np.array(weights))
    assert parts.sum() == cents
    assert_allclose(parts, cents * (np.array(weights) / sum(weights)), rtol=0, atol=1.01)


def test_endings_are_spread_over_their_quarter_but_maturity_is_kept(spark):
    def ages(status, term):
        ending = month_of_ending(*map(F.lit, (36, 0, status, term)), F.col("id"), step=3)
        return spark.range(3).select(F.sort_array(F.collect_list(ending))).first()[0]

    assert ages(status=1, term=36) == [34, 35, 36]
    assert ages(status=2, term=35) == [35, 35, 35]
    assert ages(status=0, term=60) == [36, 36, 36]


def test_a_quarters_macro_value_holds_from_its_first_month():
    def starts(months):
        return list(from_period_starts(pd.DataFrame(index=months), as_of=11, step=3).index)

    assert starts([2, 5, 8]) == starts([0, 3, 6]) == [0, 3, 6]
    assert starts([1, 2, 3]) == [1, 2, 3]


def test_a_quarterly_tape_gives_the_monthly_ones_allowance(spark, tutorial, tmp_path):
    """It also has no stated balance, and pools that are not September's."""
    loans = pd.read_parquet("book/loans").query("status == 'Current' and age % 3 == 0")
    loans = loans.assign(quarters=loans["age"] // 3, days_past_due=0)
    matured = loans[:1].assign(
        loan_id=1, term=36, quarters=12, originated=datetime.date(2023, 12, 31)
    )
    long_gone = matured.assign(loan_id=2, quarters=2, status="Charged Off")
    loans = pd.concat([matured, loans])
    pd.concat([loans, long_gone]).astype({"term": float}).to_parquet(tmp_path / "loans.parquet")
    changes = {
        "data": tmp_path / "loans.parquet",
        "period": "quarter",
        "duration": "quarters",
        "dates": {"origination": "originated"},
        "loan": tutorial.loan | {"balance": None},
        "derive": None,
        "pool": "term",
        "previous": tutorial.september.path,
        "output": {"path": tmp_path / "runs", "format": "parquet"},
    }
    run = obligor.run(tutorial.config | tutorial.close | changes, spark)
    scores = pd.read_parquet(run.path / "scores").set_index("loan_id").loc[loans["loan_id"]]
    with pytest.warns(ObligorWarning, match="balance"):
        monthly = obligor.load_model(tutorial.december).predict(loans.assign(balance=np.nan))
    quarterly = obligor.load_model(run).predict(loans)
    assert_allclose(scores["expected_loss"], monthly["expected_loss"])
    assert_allclose(quarterly["expected_loss"], monthly["expected_loss"])
    assert scores["balance"][1] > 3 * loans["amount"].iloc[0] / 36  # Three payments are owed.
    assert run.results["write_offs"] == 0
    pools = run.tables["disclosure_roll_forward"].set_index("pool")
    assert (pools["closing"]["auto"], pools["opening"]["36"], pools["transfers"]["Total"]) == (
        0,
    ) * 3
    assert pools["transfers"]["36"] > 0 > pools["transfers"]["auto"]
