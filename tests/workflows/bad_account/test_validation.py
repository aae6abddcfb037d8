"""What a validator reads of a run: its first page, bands, vintages and fair-lending tests."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import obligor
from obligor.errors import ObligorError
from obligor.workflows.common.config import load_config


def applications(rows=9000):
    """`postcode` is a proxy for race. The bad rate rises in the last year, for no visible cause."""
    random = np.random.default_rng(0)
    p_b = random.beta(0.2, 0.4, rows)
    bureau, savings = random.normal(size=(2, rows))
    month = random.integers(0, 36, rows)
    risk = expit(-2 - bureau - 0.8 * savings + 0.8 * (month >= 24))
    return pd.DataFrame(
        {
            "id": range(rows),
            "opened": [f"{2021 + each // 12}-{each % 12 + 1:02}-15" for each in month],
            "bureau": bureau,
            "postcode": savings - 2 * (random.random(rows) < p_b),
            "savings": savings,
            "age": random.integers(18, 80, rows),
            "p_b": p_b,
            "bad": (random.random(rows) < risk) * 1,
        }
    )


ROWS = applications()


def config(folder, rows=ROWS, **settings):
    rows.to_csv(folder / "rows.csv", index=False)
    return {
        "job": "bad_account",
        "about": {"owner": "Retail <risk>"},
        "data": str(folder / "rows.csv"),
        "key": "id",
        "target": "bad",
        "features": ["bureau", "p*"],
        "split": {"date": "opened", "out_of_time_from": "2023-01-01"},
        "outcome_months": 0,
        "model": {"candidates": ["scorecard"]},
        "points": {"round": True},
        "cut_off": 535,
        "profit": {"gain": 100, "loss": 800},
        "protected": {"age": {"cuts": 62}, "race": {"probabilities": {"B": "p_b"}}},
        "alternatives": {"max_auc_loss": 0.2},
        "output": {"path": str(folder / "runs"), "format": "parquet"},
    } | settings


@pytest.fixture(scope="module")
def run(spark, tmp_path_factory):
    return obligor.run(config(tmp_path_factory.mktemp("validated")), spark)


@pytest.fixture(scope="module")
def tested(run):
    scores = pd.read_parquet(run.path / "scores").astype({"id": int})
    return scores.merge(ROWS).query("sample == 'out_of_time'").eval("approved = score >= 535")


def test_the_first_page_says_what_is_wrong(run, tested):
    findings = " ".join(run.results["findings"])
    assert f"has {tested['bad'].sum() / tested['pd'].sum():.2f} times the bads" in findings
    assert "race: the group B is approved at" in findings
    assert "race can be predicted from postcode:" in findings
    assert "age can" not in findings
    assert "age: " not in findings  # Its groups are all miscalibrated alike.
    assert run.results["samples"][-1]["period"] == "2023-01 to 2023-12"
    first_page, rest = run.report.read_text("utf-8").split("</header>")
    assert "Retail &lt;risk&gt;" in first_page
    assert "Filled with" not in rest  # A scorecard has no use for the treatments.


def test_groups_and_bands_are_those_of_the_saved_scores(run, tested):
    groups = run.tables["protected_groups"].set_index("group")["approved"]
    assert groups["62 and over"] == pytest.approx(tested.query("age >= 62")["approved"].mean())
    assert groups["B"] == pytest.approx(np.average(tested["approved"], weights=tested["p_b"]), 0.01)
    band = run.tables["score_bands"].set_index("from").loc[535]
    outcomes = tested["bad"][tested["approved"]]
    assert band["cumulative_bad_rate"] == pytest.approx(outcomes.mean())
    assert band["cumulative_profit"] == pytest.approx(np.where(outcomes, -800, 100).sum())
    assert run.results["break_even_score"] == pytest.approx(600 + 20 * np.log2(8 / 50))
    last = run.tables["vintages"].iloc[-1]
    assert last["bad_rate"] == pytest.approx(tested.query("opened >= '2023-10'")["bad"].mean())


def test_a_proxy_can_be_dropped_and_a_protected_column_never_enters(run, tmp_path):
    assert run.results["selected"] == ["bureau", "postcode"]
    assert "p_b" not in (run.path / "model" / "model.json").read_text("utf-8")
    fairest = run.tables["alternatives"].query("column == 'race'").iloc[-1]
    assert fairest["dropped"] == "postcode"
    with pytest.raises(ObligorError, match="'p_b' is protected"):
        load_config(config(tmp_path, features=["bureau", "odds"], derive={"odds": "1 / p_b"}))


def test_probabilities_in_per_cent_are_refused(spark, tmp_path):
    with pytest.raises(ObligorError, match="probabilities of 'race' that are negative or add up"):
        obligor.run(config(tmp_path, ROWS[:500].eval("p_b = 100 * p_b")), spark)
