"""The offer job's intervals on known truth, and its AUC beside a plain logistic regression.

python benchmarks/offer_accuracy.py FOLDER
"""

import sys
import tempfile
import warnings
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from pyspark.sql import SparkSession
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import obligor
from obligor.workflows.offer import simulate
from shapes import LOANS

CONFIG = Path(__file__).parents[1] / "conf" / "offer_lending_club.yaml"
NO_OFFER = {"amount": 0, "term": 0, "rate": 0}


def simulated(spark: SparkSession, output: dict) -> None:
    config = yaml.safe_load((files("obligor.workflows.offer") / "simulated.yaml").read_text())
    effects, errors = [], []
    for seed in range(100):
        rows = simulate.make_table("", 0, 50_000, seed).to_pandas()
        tables = obligor.run(config | {"data": rows, "output": output}, spark).tables
        errors.append(tables["corrections"].set_index("correction")["error"])
        for row in tables["effects"].to_dict("records"):
            start, end = (
                simulate.offer_effect(**NO_OFFER | {row["stage"]: row[at]}) for at in ("from", "to")
            )
            effects.append((row["correction"], row["low"] <= end - start <= row["high"]))
    covered = pd.DataFrame(effects).groupby(0)[1].agg(["sum", "count"])
    print(covered.assign(error_in_mean_pd=pd.concat(errors, axis=1).mean(axis=1)))


def lending_club(spark: SparkSession, folder: Path, output: dict) -> None:
    config, loans = (
        yaml.safe_load(CONFIG.read_text()),
        pd.read_csv(folder / LOANS, low_memory=False),
    )
    loans = loans[~loans["loan_status"].str.startswith("Does not")].reset_index(names="row")
    x = pd.get_dummies(loans[[*config["features"], *config["offer"].values()]], dtype=float)
    x, bad = ((x - x.mean()) / x.std()).fillna(0), loans["loan_status"] == "Charged Off"
    config |= {"data": loans, "key": "row", "output": output}
    figures = []
    for seed in range(5):
        run = obligor.run(config | {"split": {"seed": seed}}, spark)
        scores = pd.read_parquet(Path(str(run.path)) / "scores")
        test = loans["row"].isin(scores.query("sample == 'test'")["row"])
        peer = LogisticRegression(max_iter=500).fit(x[~test], bad[~test])
        ours = run.results["metrics"]["test"]
        theirs = roc_auc_score(bad[test], peer.decision_function(x[test]))
        figures.append([ours["auc"], theirs, ours["mean_pd"] / ours["bad_rate"]])
    print("AUC {:.4f}, peer {:.4f}, mean PD over bad rate {:.3f}".format(*np.mean(figures, axis=0)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    session = obligor.start_spark(delta=False)
    with tempfile.TemporaryDirectory() as runs:
        lending_club(session, Path(sys.argv[1]), {"path": runs, "format": "parquet"})
        simulated(session, {"path": runs, "format": "parquet"})
