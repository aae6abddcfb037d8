"""The offer job against known truth and real loans: its intervals, AUC, prices and profit.

python benchmarks/offer_accuracy.py FOLDER [coverage]

With `coverage`, the intervals are tried too, on a hundred simulated samples.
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
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import obligor
from obligor.core.columns import ColumnBatch
from obligor.workflows.offer import simulate
from shapes import LOANS

CONFIG = Path(__file__).parents[1] / "conf" / "offer_lending_club.yaml"
SPLITS = 5
NO_OFFER = {"amount": 0, "term": 0, "rate": 0}


def simulated_config() -> dict:
    return yaml.safe_load((files("obligor.workflows.offer") / "simulated.yaml").read_text())


def simulated(spark: SparkSession, output: dict) -> None:
    config = simulated_config()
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
    config = yaml.safe_load(CONFIG.read_text())
    loans = pd.read_csv(folder / LOANS, low_memory=False)
    loans = loans[~loans["loan_status"].str.startswith("Does not")].reset_index(names="row")
    x = pd.get_dummies(loans[[*config["features"], *config["offer"].values()]], dtype=float)
    x, bad = ((x - x.mean()) / x.std()).fillna(0), loans["loan_status"] == "Charged Off"
    config |= {"data": loans, "key": "row", "output": output}
    figures = []
    for seed in range(SPLITS):
        run = obligor.run(config | {"split": {"seed": seed}}, spark)
        scores = pd.read_parquet(Path(str(run.path)) / "scores")
        test = loans["row"].isin(scores.query("sample == 'test'")["row"])
        peer = LogisticRegression(max_iter=500).fit(x[~test], bad[~test])
        ours = run.results["metrics"]["test"]
        theirs = roc_auc_score(bad[test], peer.decision_function(x[test]))
        figures.append([ours["auc"], theirs, ours["mean_pd"] / ours["bad_rate"]])
    print("AUC {:.4f}, peer {:.4f}, mean PD over bad rate {:.3f}".format(*np.mean(figures, axis=0)))


def cash_profit(loans: pd.DataFrame, funding_rate: float) -> pd.Series:
    """From the file's own payments, with the balance funded on schedule until the loan ends."""
    made, last = (pd.to_datetime(loans[name]) for name in ("issue_d", "last_pymnt_d"))
    months = (12 * (last.dt.year - made.dt.year) + last.dt.month - made.dt.month).fillna(0)
    months += 5 * (loans["loan_status"] == "Charged Off")
    growth = 1 + loans["int_rate"] / 12
    at_term = growth ** loans["term"]
    owed = sum(
        ((at_term - growth**age) / (at_term - 1)).clip(lower=0) * (age < months)
        for age in range(60)
    )
    received = loans["total_pymnt"] - loans["collection_recovery_fee"]
    return received - loans["funded_amnt"] * (1 + owed * funding_rate / 12)


def lending_club_prices(spark: SparkSession, folder: Path, output: dict) -> None:
    """Seed 0 is the shipped config as it stands. One split's realised profit is good to 7%."""
    config = yaml.safe_load(CONFIG.read_text()) | {"data": folder / LOANS, "output": output}
    loans = pd.read_csv(folder / LOANS, low_memory=False)
    lines = []
    for seed in range(SPLITS):
        run = obligor.run(config | {"split": {"seed": seed}}, spark)
        samples = pd.read_parquet(Path(str(run.path)) / "scores")
        test = loans.iloc[samples.query("sample == 'test'")["row_number"] - 1]
        local = obligor.load_model(run)
        scores = local.predict(test)
        rows = local.model.with_offer(ColumnBatch.of({name: test[name] for name in local.inputs}))
        realised = cash_profit(test, config["costs"]["funding_rate"])
        rate = scores["best_rate"]
        figures = {
            "loans": len(test),
            "offered": rate.notna().mean(),
            "rank_correlation": rate.corr(scores["log_odds_personal"], method="spearman"),
            "above_asked": (scores["best_amount"] > test["loan_amnt"]).sum(),
            "forecast_profit": local.model.pricer.booked(rows).value.mean(),
            "realised_profit": realised.mean(),
            "standard_error": realised.sem(),
        }
        lines.append(figures)
    table = pd.DataFrame(lines)
    table.loc["mean"] = table.mean()
    table["ratio"] = table["forecast_profit"] / table["realised_profit"]
    print(table.round(3).to_string())


def true_profit(rows: pd.DataFrame, offer: np.ndarray, config: dict) -> np.ndarray:
    """By the simulation's own risk and take-up, month by month. Zero outside the limits."""
    amount, term, rate = offer
    quality = (rows["bureau_score"].to_numpy() - 690) / 50
    income = rows["income"].to_numpy()
    personal = simulate.personal_log_odds(
        quality,
        (np.log(income) - 11) / 0.45,
        rows["utilisation"].to_numpy(),
        rows["inquiries"].to_numpy(),
        rows["home"].to_numpy() != "rent",
    )
    bad = expit(personal + simulate.offer_effect(amount, term, rate))
    growth = 1 + rate / 12
    owed = amount * (growth**term - growth ** np.arange(term)) / (growth**term - 1)
    alive = (1 - bad[:, None]) ** (np.arange(term + 1) / term)
    costs = config["costs"]["servicing"] + config["costs"]["funding_rate"] / 12 * owed
    value = alive[:, 1:] @ owed * rate / 12 - alive[:, :-1] @ costs + 0.9 * np.diff(alive) @ owed
    payment = amount * rate / 12 / (1 - growth**-term)
    affordable = 12 * payment <= config["limits"]["max_payment_to_income"] * income
    return simulate.take_up(quality, amount, rate) * value * affordable * (amount <= rows["amount"])


def simulated_prices(spark: SparkSession, output: dict) -> None:
    """The best possible is each applicant's best offer of the whole grid, supported or not."""
    config = simulated_config()
    del config["limits"]["max_pd"]  # The truth and the model would disagree on who is within it.
    training = simulate.make_table("", 0, 100_000, 0).to_pandas()
    model = obligor.load_model(obligor.run(config | {"data": training, "output": output}, spark))
    rows = simulate.make_table("", 0, 10_000, 1).to_pandas()
    chosen = model.predict(rows)[["best_amount", "best_term", "best_rate"]].to_numpy(float)
    grid = model.model.pricer.grid
    profits = np.column_stack([true_profit(rows, offer, config) for offer in grid])
    earned = profits[(chosen[:, None] == grid).all(axis=2)].sum()
    print(f"Share of the best possible profit: {earned / profits.max(axis=1).clip(0).sum():.1%}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    session = obligor.start_spark(delta=False, small=True)
    with tempfile.TemporaryDirectory() as runs:
        written = {"path": runs, "format": "parquet"}
        lending_club_prices(session, Path(sys.argv[1]), written)
        simulated_prices(session, written)
        lending_club(session, Path(sys.argv[1]), written)
        if "coverage" in sys.argv[2:]:
            simulated(session, written)
