"""The input checks and drift of a weighted run with a join, a derived column and special codes."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import obligor
from obligor import features
from obligor.cli import app
from obligor.errors import ObligorError

RANDOM = np.random.default_rng(0)
COUNT = 20_000
BAD = RANDOM.random(COUNT) < 0.05
PEOPLE = pd.DataFrame(
    {
        "id": np.arange(COUNT),
        "bad": BAD.astype(int),
        "rate": (RANDOM.uniform(0.05, 0.2, COUNT) + 0.08 * BAD).round(4),
        "inquiries": RANDOM.poisson(1 + BAD).astype(float),
        "age": RANDOM.choice([-7, -8, 20, 40, 60], COUNT, p=[0.3, 0.05, 0.2, 0.25, 0.2]),
    }
)
SAMPLED = PEOPLE[BAD | (RANDOM.random(COUNT) < 0.1)].assign(weight=lambda rows: 10 - 9 * rows.bad)
FEW = PEOPLE[:100]


@pytest.fixture(scope="module")
def run(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("batches")
    bureau = pd.DataFrame({"id": PEOPLE["id"], "fico": RANDOM.normal(700 - 30 * BAD, 50).round()})
    bureau.to_parquet(folder / "bureau.parquet")
    config = {
        "job": "bad_account",
        "data": SAMPLED,
        "key": "id",
        "target": "bad",
        "weight": "weight",
        "joins": [{"path": folder / "bureau.parquet", "name": "bureau"}],
        "derive": {"asked": "coalesce(inquiries, 0)"},
        "features": ["rate", "fico", "asked", "age"],
        "treatments": {"special_codes": {"age": [-7, -8]}},
        "model": {"candidates": ["logistic"]},
        "output": {"path": folder / "runs", "format": "parquet"},
    }
    return obligor.run(config, spark)


def test_a_broken_batch_replaces_nothing_until_it_is_accepted(spark, run, tmp_path):
    output = tmp_path / "scores.csv"
    odd = FEW.assign(rate=[25.0, np.nan, *FEW["rate"][2:]])
    counts = obligor.score(run, odd, output, spark)
    checks = counts["input_checks"]
    assert (counts["scored"], counts["accepted"], checks["breaks"]) == (100, False, [])
    assert counts["unseen_blanks_or_codes"] == {"rate": 1}
    assert checks["joins"] == [{"source": "bureau", "match_rate_in_training": 1, "match_rate": 1}]
    (rate,) = (line for line in checks["columns"] if line["column"] == "rate")
    assert (rate["missing_in_training"], rate["missing"]) == pytest.approx((0, 0.01))
    assert rate["outside"] == (~odd["rate"].dropna().between(rate["low"], rate["high"])).mean()
    assert run.tables["input_ranges"].set_index("column").loc["rate", "high"] == rate["high"]
    assert "Usually from" in run.report.read_text()

    before = output.read_text()
    FEW[:0].to_parquet(tmp_path / "empty.parquet")
    with pytest.raises(ObligorError, match="no rows"):
        obligor.score(run, tmp_path / "empty.parquet", output, spark, accept=True)
    broken = FEW.assign(id=FEW["id"] + COUNT, rate=FEW["rate"] * 100, inquiries=np.nan)
    broken.to_parquet(tmp_path / "broken.parquet")
    command = ["score", str(run.path), str(tmp_path / "broken.parquet"), str(output)]
    refused = CliRunner().invoke(app, command)
    assert refused.exit_code == 1
    for fault in (
        "'bureau' matches 0%",
        "'rate' is far too large",
        "'inquiries' has a value in 0%",
    ):
        assert fault in refused.stderr
    assert output.read_text() == before

    accepted = json.loads(CliRunner().invoke(app, [*command, "--accept"]).stdout)
    (record,) = (run.path.parent / "accepted" / run.path.name).iterdir()
    assert json.loads(record.read_text())["input_checks"] == accepted["input_checks"]
    assert accepted["accepted"]
    assert pd.read_csv(output)["id"].min() == COUNT


def test_a_loaded_model_refuses_other_units(run):
    rows = FEW.assign(fico=700, rate=FEW["rate"] * 100)
    with pytest.raises(ObligorError, match="'rate' is far too large"):
        obligor.load_model(run).predict(rows)
    assert obligor.load_model(run).predict(rows, accept=True)["pd"].notna().all()


@pytest.mark.parametrize("rows", [PEOPLE, SAMPLED], ids=["population", "weighted sample"])
def test_an_unchanged_population_has_not_drifted(spark, run, tmp_path, rows):
    measured = obligor.monitor(run, rows, spark, output=tmp_path)
    assert max(measured["score_psi"], *(line["psi"] for line in measured["columns"])) < 0.02
    assert measured["score_shares"]["before"] == pytest.approx([0.1] * 10, abs=0.015)
    assert measured["accuracy"]["bad_rate"] == pytest.approx(BAD.mean(), rel=0.05)
    assert measured["alerts"] == []


def test_special_codes_and_broken_joins_are_alerts(spark, run, tmp_path):
    rows = PEOPLE[:2000].assign(id=lambda rows: rows["id"] + COUNT).replace({"age": {-7: -8}})
    assert {"age", "bureau"} <= set(obligor.monitor(run, rows, spark, output=tmp_path)["alerts"])
    assert "matches 0% of rows" in (tmp_path / "report.html").read_text()


def test_monitoring_writes_in_no_folder_but_its_own(spark, run, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "report.html").write_text("mine")
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "month-2027-01.json").write_text('{"run": "another"}')
    for output in (run.path, run.path.parent, run.report, tmp_path / "mine", tmp_path / "other"):
        with pytest.raises(ObligorError, match="not the monitoring history"):
            obligor.monitor(run, FEW, spark, output=output)


def test_the_librarys_stability_weighs_rows_and_keeps_codes_apart(spark):
    old = pd.DataFrame({"x": [-7.0, -8.0] * 50, "w": [3.0, 1.0] * 50, "label": [0, 0, 1, 1] * 25})
    old = pd.concat([old, old.assign(x=np.arange(100) % 2 + 1.0, w=2.0)])
    treatments = features.Treatments(
        features_col=["x"], weight_col="w", special_codes={"x": [-7, -8]}
    ).fit(spark.createDataFrame(old))
    frames = (spark.createDataFrame(rows) for rows in (old, old[["x"]]))
    expected = (1 / 4 - 3 / 8) * np.log(2 / 3) + (1 / 4 - 1 / 8) * np.log(2)
    assert features.stability(treatments, *frames)["x"] == pytest.approx(expected)
