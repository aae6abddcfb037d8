"""Sets the jobs' default accuracy on real data beside tuned peers on the same test rows.

python benchmarks/accuracy.py DATA_FOLDER [CASE ...]
"""

import sys
import tempfile
from functools import cache
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import yaml
from pyspark.sql import SparkSession
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

import obligor
from obligor import models


@cache
def spark() -> SparkSession:
    return obligor.start_spark(delta=False, small=True)


def tuned_lightgbm(x: pd.DataFrame, y: pd.Series, objective: str) -> lightgbm.Booster:
    """Leaves and rounds by five-fold cross-validation."""
    trials = []
    for leaves in (7, 15, 31):
        settings = {"objective": objective, "num_leaves": leaves, "learning_rate": 0.03}
        settings |= {"min_data_in_leaf": 40, "feature_fraction": 0.8, "verbose": -1}
        stop = [lightgbm.early_stopping(50, verbose=False)]
        curves = lightgbm.cv(
            settings, lightgbm.Dataset(x, y), 2000, stratified=False, callbacks=stop
        )
        losses = next(iter(curves.values()))
        trials.append((losses[-1], len(losses), settings))
    _, rounds, settings = min(trials, key=lambda trial: trial[0])
    return lightgbm.train(settings, lightgbm.Dataset(x, y), rounds)


def income(data: Path, output: dict) -> None:
    conf = yaml.safe_load(Path(__file__).with_name("lending_club_income.yaml").read_text())
    path = data / conf["data"]
    rows = pd.read_csv(path, low_memory=False, parse_dates=["issue_d", "earliest_cr_line"])
    rows = rows[rows["annual_inc"] > 0].copy()
    rows["file_age"] = (rows["issue_d"] - rows["earliest_cr_line"]).dt.days / 30.4375
    stated = ["home_ownership", "emp_length", "addr_state"]
    rows[stated] = rows[stated].astype("category")
    late = rows["issue_d"] >= str(conf["split"]["out_of_time_from"])
    print("| Features | obligor WPE-20 | LightGBM's | No model | 80% interval covers | Model |")
    for title, features in (
        ("Bureau fields", conf["features"]),
        ("With housing, employment length and state", conf["features"] + stated),
    ):
        peer = tuned_lightgbm(rows[~late][features], np.log(rows[~late]["annual_inc"]), "l2")
        ratio = np.exp(peer.predict(rows[late][features])) / rows[late]["annual_inc"]
        run = obligor.run(conf | {"data": path, "features": features, "output": output}, spark())
        ours = run.results["metrics"]["out_of_time"]
        close = (abs(ratio - 1) <= 0.2).mean()
        shares = [ours["wpe_20"], close, ours["wpe_20_no_model"], ours["interval_coverage"]]
        recipes = " / ".join(run.tables["segments"]["model"].unique())
        print(f"| {title} | {' | '.join(map('{:.2%}'.format, shares))} | {recipes} |")


def bad_account(data: Path, output: dict) -> None:
    """The default config on the raw columns, and the peer on the rows that are not its test."""
    path = data / "taiwan_card_default.csv.gz"
    rows = pd.read_csv(path, header=1, dtype={"ID": str}).set_index("ID")
    features = [name for name in rows if name.startswith(("LIMIT", "PAY", "BILL"))]
    conf = {"job": "bad_account", "data": path, "key": "ID", "target": "DEFAULT"}
    conf |= {"features": features, "output": output}
    lines = []
    for seed in range(10):
        run = obligor.run(conf | {"split": {"test": 0.3, "seed": seed}}, spark())
        scores = pd.read_parquet(run.path / "scores")
        is_test = rows.index.isin(scores.query("sample == 'test'")["ID"])
        train, test = rows[~is_test], rows[is_test]
        peer = tuned_lightgbm(train[features], train["DEFAULT"], "binary")
        ours = run.tables["challengers"].set_index("model")["auc"]
        figures = run.results["metrics"]["test"]
        lines.append(
            {
                "champion": ours["champion"],
                "LightGBM": roc_auc_score(test["DEFAULT"], peer.predict(test[features])),
                **ours[["boosted_trees", "boosted_scorecard", "scorecard"]],
                "mean PD / bad rate": figures["mean_pd"] / figures["bad_rate"],
                "ratios": len(run.results["ratios"]),
                "members": run.tables["members"]["in_use"].sum(),
                "model": run.results["champion"],
            }
        )
    show_with_mean(lines)


def show_with_mean(lines: list[dict]) -> None:
    table = pd.DataFrame(lines).rename_axis("seed")
    mean = table.mean(numeric_only=True).to_frame("mean").T
    print(pd.concat([table, mean]).round(4).to_string(na_rep=""))


def scorecard(data: Path, output: dict) -> None:
    """Both libraries' defaults on the same rows of ten splits, in pandas."""
    from optbinning import BinningProcess, Scorecard

    rows = pd.read_csv(data / "taiwan_card_default.csv.gz", header=1)
    features = [name for name in rows if name.startswith(("LIMIT", "PAY", "BILL"))]
    lines = []
    for seed in range(10):
        train, test = train_test_split(rows, test_size=0.3, random_state=seed)
        ours = models.Scorecard(features_col=features, label_col="DEFAULT").fit(train)
        peer = Scorecard(BinningProcess(features), LogisticRegression(max_iter=1000))
        peer.fit(train[features], train["DEFAULT"])
        pds = {
            "scorecard": ours.transform(test)["pd"],
            "optbinning": peer.predict_proba(test[features])[:, 1],
        }
        lines.append({name: roc_auc_score(test["DEFAULT"], own) for name, own in pds.items()})
    show_with_mean(lines)


CASES = {"income": income, "bad_account": bad_account, "scorecard": scorecard}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[2:] or CASES:
            CASES[name](Path(sys.argv[1]), {"path": folder, "format": "parquet"})
