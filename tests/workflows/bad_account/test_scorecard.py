"""A scorecard from its edits to its exports."""

import io
import json

import duckdb
import numpy as np
import pandas as pd
import pytest
import yaml
from numpy.testing import assert_allclose
from pypmml import Model
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import obligor
from helpers import as_spark
from obligor.cli import app

REASONS = [f"reason_{rank}" for rank in range(1, 6)]
CODES = [f"reason_code_{rank}" for rank in range(1, 6)]
ODD = "o'wn <é> ${x}"


def applicants(count, seed):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "id": np.arange(count),
            "used": random.integers(0, 60, count) * 100.0,
            "limit": random.integers(1, 9, count) * 1000.0,
            "late": random.poisson(0.7, count) * 1.0,
            "age": random.integers(18, 80, count) * 1.0,
            "inquiries": random.poisson(1.5, count) * 1.0,
            "tenure": random.integers(0, 200, count) * 1.0,
            "home": random.choice(["rent", ODD, "family", "03"], count),
        }
    )
    risk = 0.7 * np.minimum(rows.used / rows.limit, 2) + 0.6 * rows.late + 0.2 * rows.inquiries
    risk += ((rows.age - 50) / 25) ** 2 + 0.7 * (rows.home == "rent") - rows.tenure / 200
    risk += 1.5 * ((rows.tenure < 100) == (rows.home == "family"))
    rows["bad"] = (random.random(count) < expit(risk - 4)).astype(int)
    rows.loc[random.random(count) < 0.05, "used"] = np.nan
    rows.loc[random.random(count) < 0.05, "late"] = -9
    rows.loc[random.random(count) < 0.05, "tenure"] = -7
    rows.loc[random.random(count) < 0.02, "age"] = 150
    rows.loc[:2, "home"] = "boat"
    return rows


ROWS = applicants(6000, 0)
SCORECARD = {
    "learner": "scorecard",
    "cuts": {"utilisation": [0.3, 0.6, 1]},
    "groups": {"home": [["rent", "boat"]]},
    "monotone": {"age": "valley"},
    "merge": {"late": {-9: 0}, "home": {"missing": "rent"}},
    "valid": {"age": [18, 100]},
}


def config(folder, **settings):
    return {
        "job": "bad_account",
        "data": ROWS,
        "key": "id",
        "target": "bad",
        "derive": {"utilisation": "used / `limit`"},
        "features": ["utilisation", "late", "age", "inquiries", "tenure", "home"],
        "treatments": {"special_codes": {"late": [-9]}},
        "model": {"candidates": [SCORECARD]},
        "points": {"round": True},
        "output": {"path": folder / "runs", "format": "parquet"},
    } | settings


@pytest.fixture(scope="module")
def run(spark, tmp_path_factory):
    boosted = {"learner": "boosted_scorecard", "trees": 80, "pairs": 1, "max_bins": 6}
    settings = {
        "model": {"candidates": ["scorecard", boosted, "logistic"], "learners": [SCORECARD]},
        "points": {"round": True, "set": {"inquiries": {0: 95}}},
        "cut_off": 520,
        "unscorable": {"no limit": "`limit` < 0 OR home IN ('void')"},
        "adverse_action": {"reference": "maximum", "inquiries": "inq*"},
        "reasons": {
            "utilisation": {
                "code": "B1",
                "text": "Balances & limits [é]",
                "bins": {"missing": {"code": "B2", "text": "No revolving data"}},
            },
            "late": {"text": "Late payments", "bins": {"[3, inf)": "Many late payments"}},
            "inquiries": {"code": "I", "text": "Too many inquiries"},
            "tenure": "Short history",
            "age": "Short history",
        },
    }
    return obligor.run(config(tmp_path_factory.mktemp("card"), **settings), spark)


@pytest.fixture(scope="module")
def awkward(run):
    """Blanks, codes, new categories, and values on, under and over every cut."""
    rows = applicants(150, 1)
    table = run.tables["scorecard"].dropna(subset="lower")
    parts = [rows]
    for line in table.itertuples():
        for value in (line.lower, np.nextafter(line.lower, -np.inf)):
            changed = {"used": value, "limit": 1.0} if line.column == "utilisation" else {}
            parts.append(rows[:1].assign(**changed or {line.column: value}))
    changes = [{name: np.nan} for name in ("used", "late", "age", "inquiries", "tenure")]
    changes += [{"home": home} for home in (None, "", "castle", " RENT ", "3.0", "void")]
    changes += [{"age": age} for age in (17.0, 100.0, 100.5, np.inf)]
    changes += [{"limit": 0.0}, {"limit": -1.0}, {"limit": np.nan}, {"late": -9.0}]
    parts += [rows[5:8].assign(**changed) for changed in changes]
    rows = pd.concat(parts, ignore_index=True)
    return rows.assign(id=np.arange(len(rows)))


def by_pmml(document, rows):
    model = Model.fromString(document)
    records = rows[model.inputNames].astype(object).where(rows.notna(), None).to_dict("records")
    return pd.DataFrame([dict(model.predict(record)) for record in records])


def plain(scores, columns):
    return scores[columns].astype(object).where(scores[columns].notna(), None).to_numpy().tolist()


@pytest.mark.parametrize("name", [None, "boosted_scorecard"])
def test_every_path_gives_the_same_whole_points_and_reasons(spark, run, awkward, name, tmp_path):
    frame = as_spark(spark, awkward, tmp_path)
    obligor.score(run, frame, tmp_path / "out.parquet", spark, challenger=name, accept=True)
    scored = pd.read_parquet(tmp_path / "out.parquet").sort_values("id", ignore_index=True)
    frame.createOrReplaceTempView("input")
    database = duckdb.connect().register("input", awkward)
    others = {
        "predict": obligor.load_model(run, name).predict(awkward, accept=True),
        "Spark SQL": spark.sql(obligor.export_sql(run, challenger=name)).sort("id").toPandas(),
        "DuckDB": database.sql(obligor.export_sql(run, "duckdb", challenger=name)).order("id").df(),
        "PMML": by_pmml(obligor.export_pmml(run, name), awkward),
    }
    exact = ["score", "decision", *REASONS, *CODES, "unscorable_reason"]
    for path, other in others.items():
        assert plain(other, exact) == plain(scored, exact), path
        assert_allclose(other["pd"].astype(float), scored["pd"], rtol=1e-12, err_msg=path)
    assert scored["unscorable_reason"].count() == 6
    scored = scored.dropna(subset="score")
    assert (scored["score"] % 1 == 0).all()
    assert_allclose(scored["pd"], 1 / (1 + 50 * 2 ** ((scored["score"] - 600) / 20)))
    assert ((scored["score"] >= 520) == (scored["decision"] == "approve")).all()
    fifth = set(scored["reason_5"].dropna()) - {"No information on inquiries"}
    assert fifth == {"Too many inquiries"}
    assert (" x " in obligor.export_pmml(run, name)) == bool(name)


def look_up(table, rows):
    """As someone with only the CSV file would."""
    points = {}
    for name, bins in table.groupby("column", sort=False):
        listed = {
            value: line.points
            for line in bins.dropna(subset="values").itertuples()
            for value in line.values.split("|")
        }

        def find(value, bins=bins, listed=listed):
            if isinstance(value, str):
                return listed.get(value, listed["(other)"])
            key = "missing" if pd.isna(value) else f"{value:g}"
            inside = bins["points"][(bins["lower"] <= value) & (value < bins["upper"])]
            return listed.get(key, inside.sum() if len(inside) else listed.get("(out of range)"))

        points[name] = rows[name].map(find)
    return pd.DataFrame(points)


def saved_table(run):
    text = (run.path / "tables" / "scorecard.csv").read_text("utf-8")
    return pd.read_csv(io.StringIO(text), dtype={"values": str}, float_precision="round_trip")


def test_the_csv_file_is_the_model_and_the_figures_are_its_own(run):
    rows = ROWS[:1500].assign(utilisation=ROWS["used"] / ROWS["limit"])
    table = saved_table(run)
    assert list(table)[:7] == ["column", "bin", "lower", "upper", "values", "points", "reason"]
    saved = pd.read_parquet(run.path / "scores").astype({"id": int}).set_index("id").sort_index()
    assert look_up(table, rows).sum(axis=1).tolist() == saved["score"][:1500].tolist()
    tested = saved[saved["sample"] == "test"]
    auc = roc_auc_score(tested["actual"], -tested["score"])
    assert run.results["metrics"]["test"]["auc"] == pytest.approx(auc, abs=1e-12)
    assert "scorecard, segment 1" not in set(run.tables["member_terms"]["member"])

    by_bin = table.set_index(["column", "bin"])
    assert by_bin.loc["inquiries"].iloc[0]["points"] == 95
    assert "rent, boat, Missing" in by_bin.loc["home"].index
    assert by_bin.loc["late"].index[0].endswith("Special -9")
    assert by_bin.loc[("age", "Out of range"), "rows"] > 50
    ages = by_bin.loc["age", "points"][:-2]
    assert ages.iloc[0] < ages.max() > ages.iloc[-1]
    assert run.results["likely_codes"]["tenure"] == [-7]
    assert run.results["columns_without_wording"] == ["home"]


def test_reasons_are_the_points_lost_against_the_best_bins(run):
    best = {
        "used": 400.0,
        "limit": 1e3,
        "late": 0.0,
        "age": 50.0,
        "inquiries": 0.0,
        "tenure": 199.0,
    }
    changes = [{"used": 5e3}, {"used": np.nan}, {"late": 2.0}, {"late": 7.0}, {"tenure": -7.0}]
    rows = pd.DataFrame([best | {"home": "family"} | changed for changed in [{}, *changes]])
    given = obligor.load_model(run).predict(rows)[REASONS].apply(lambda row: set(row.dropna()), 1)
    assert [own - given[0] for own in given[1:]] == [
        {"Balances & limits [é]"},
        {"No revolving data"},
        {"Late payments"},
        {"Many late payments"},
        {"No value of tenure (code -7)"},
    ]

    scores = pd.read_parquet(run.path / "scores").query("sample == 'test' and score < 520")
    declined = obligor.load_model(run).predict(ROWS.loc[scores["id"].astype(int)])
    shares = run.tables["reasons"].set_index("reason")["first"]
    assert_allclose(
        shares[shares > 0].sort_index(), declined["reason_1"].value_counts(True).sort_index()
    )


def test_a_refitted_table_is_the_saved_one_and_keeps_earlier_bins(spark, run, tmp_path):
    later = applicants(5000, 2).query("home != 'boat'")
    settings = {
        "data": later,
        "model": {"learners": [{"learner": "scorecard", "cuts": {"late": [1]}}]},
        "points": {},
        "refit": True,
        "bins_from": run.path,
        "cut_off": 520,
        "adverse_action": {"reference": "cut_off"},
    }
    settings["model"]["candidates"] = ["logistic"]
    second = obligor.run(config(tmp_path, **settings), spark)
    old, new = (saved_table(each).groupby("column")["bin"].agg(list) for each in (run, second))
    assert old.drop("late").to_dict() == new.drop("late").to_dict()
    assert new["late"] == ["[-inf, 1), Special -9", "[1, inf)", "Missing"]

    rows = later[:1500].assign(utilisation=later["used"] / later["limit"])
    points = look_up(saved_table(second), rows)
    scores = obligor.load_model(second).predict(rows)
    assert_allclose(points.sum(axis=1), scores["score"], rtol=1e-14)
    near = points[scores["score"].between(520, 523)].mean()
    assert_allclose(obligor.load_model(second).model.reference, near, atol=2.5)


def test_explain_shows_one_applicant_for_any_model(spark, run, tmp_path):
    ROWS[:50].to_csv(tmp_path / "rows.csv", index=False)
    expected = obligor.load_model(run).predict(ROWS[7:8]).iloc[0]
    command = ["explain", str(run.path), str(tmp_path / "rows.csv"), "--key", "7"]
    text = CliRunner().invoke(app, command).stdout
    assert f"score: {expected['score']:g}" in text
    assert f"Reason 1: {expected['reason_1']}" in text
    explained = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    columns = pd.DataFrame(explained["columns"]).set_index("column")
    assert columns["points"].sum() == expected["score"]
    assert columns.loc["age", "value"] == ROWS["age"][7]
    assert explained["reasons"] == expected[REASONS].dropna().tolist()

    logistic = obligor.explain(run, ROWS[:50], 7, spark, challenger="logistic")
    assert logistic["score"] == obligor.load_model(run, "logistic").predict(ROWS[7:8])["score"][7]
    assert all(np.isfinite(line["contribution"]) for line in logistic["columns"])
    with pytest.raises(obligor.ObligorError, match="has no row with id 70"):
        obligor.explain(run, ROWS[:50], 70, spark)


def test_the_editors_config_reproduces_its_table(spark, run, tmp_path):
    editor = obligor.edit(run, spark, ROWS)
    shown = ["column", "bin", "points"]
    assert plain(editor.table, shown) == plain(run.tables["scorecard"], shown)
    before = editor.auc
    assert before == pytest.approx(
        run.results["out_of_fold"]["auc"], abs=0.01
    )  # But for set points.

    dropped = editor.drop("late")
    assert dropped.removed == {"late": "not wanted"}
    assert dropped.auc_change == pytest.approx(dropped.auc - before)
    assert dropped.auc_change < -0.01
    assert editor.undo().auc == before
    with pytest.raises(obligor.ObligorError, match="no category 'rnet'"):
        editor.edit("home", groups=[["rnet"]])
    editor.edit("tenure", cuts=[60, 120], merge={-7: 0})
    editor.edit("utilisation", monotone=1)
    editor.edit("home", groups=[["family", ODD]], points={"rent": 70})
    editor.set(max_characteristics=6)
    assert editor.plot("home").axes[0].get_title("left") == "home"

    written = yaml.safe_load(editor.yaml()) | {"data": ROWS, "output": config(tmp_path)["output"]}
    again = obligor.run(written, spark)
    assert plain(again.tables["scorecard"], shown) == plain(editor.table, shown)


def test_pmml_is_refused_for_any_other_model(run):
    command = ["export", str(run.path), "--to", "pmml"]
    assert "<Scorecard" in CliRunner().invoke(app, command).stdout
    assert (
        "one table of points" in CliRunner().invoke(app, [*command, "--model", "logistic"]).stderr
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"adverse_action": {"reference": "cut_off"}}, "no `cut_off` to be near"),
        ({"points": {"round": True, "set": {"age": {30: 1.5}}}}, "must be whole"),
        ({"points": {"set": {"age": {30: 1}}}, "model": {}}, "fix the champion"),
        ({"bins_from": "x", "model": {"candidates": ["logistic"]}}, "none has bins"),
        ({"reasons": {name: {"code": 1, "text": name} for name in "ab"}}, "has two wordings"),
    ],
)
def test_mistakes_name_their_cause(tmp_path, settings, message):
    with pytest.raises(obligor.ObligorError, match=message):
        obligor.run(config(tmp_path, **settings))
