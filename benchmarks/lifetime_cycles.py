"""Lifetime forecasts and their 80% intervals, against the loss that followed. Needs no Spark.

python benchmarks/lifetime_cycles.py FOLDER [BOOKS]
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from obligor.algorithms.survival.months import MacroSeries
from obligor.core.blocks import scramble
from obligor.core.columns import ColumnBatch
from obligor.core.passes import run
from obligor.core.reserved import HASH
from obligor.lending import book as columns
from obligor.lending.book import BookAsOf
from obligor.lending.scenarios import NO_SCENARIOS
from obligor.workflows.lifetime.config import LifetimeConfig
from obligor.workflows.lifetime.fitting import ForecastTrainer
from obligor.workflows.lifetime.interval import LossSpread, interval
from simulated_cycles import LAG, World

WORLDS = {
    "no cycles": World(calendar=0, vintage=0),
    "mild": World(calendar=0.1, vintage=0.08),
    "usual": World(),
    "strong, growing fast": World(calendar=0.35, vintage=0.25, growth=0.06, months=48),
    "smooth waves": World(waves=True, months=84),
    "usual, level by age": World(humped=False),
}


@dataclass(frozen=True)
class Tape:
    """Loans with origin, entry, age, status, amount, rate, term and lost, in months."""

    loans: pd.DataFrame
    features: tuple[str, ...]
    lag: int

    def rows(self) -> ColumnBatch:
        loans = self.loans
        count = len(loans)
        roles = {
            columns.ORIGIN: loans["origin"],
            columns.START: loans.get("entry", 0),
            columns.STOP: loans["age"],
            columns.STATUS: loans["status"],
            columns.AMOUNT: loans["amount"],
            columns.RATE: loans["rate"],
            columns.TERM: loans["term"],
            columns.LOST: loans.get("lost", np.nan),
            columns.BALANCE: np.nan,
            columns.UNTIL: np.nan,
            columns.LANDMARK: 1,
            columns.FIRST: 1,
        }
        roles = {name: np.zeros(count) + np.asarray(values) for name, values in roles.items()}
        roles[HASH] = scramble(np.arange(count, dtype=np.uint64)).view(np.int64)
        return ColumnBatch.of(dict(loans.items()) | roles)

    def trial(self, month: int, horizon: int | None = None) -> dict[str, float]:
        """The default model's forecast of principal in that month, and what was then lost."""
        loan = {name: name for name in ("amount", "rate", "term")}
        config = LifetimeConfig(
            job="lifetime",
            data=self.loans,
            output="unused",
            status="status",
            duration="age",
            loan=loan | ({"charged_off": "lost"} if "lost" in self.loans else {}),
            lgd=1,
            default_lag=self.lag,
            model={"learner": "logistic_hazards", "robust": False},
        )
        features = self.loans[[*self.features, *loan]]
        numbers = tuple(features.select_dtypes("number"))
        texts = tuple(features.select_dtypes(exclude="number"))
        trainer = ForecastTrainer(config, numbers, texts, MacroSeries())
        book = BookAsOf(month, np.inf, False, self.lag)
        rows = self.rows()
        treatments = run(trainer.treat(book), [rows])
        (forecast,) = run(trainer.forecasts(book, treatments, trainer.champion()), [rows]).values()
        loans = book.followed(rows)
        parts = forecast.parts(loans, NO_SCENARIOS, horizon)
        loss = sum(part.totals.expected_loss.sum() for part in parts)
        spread = LossSpread(forecast, NO_SCENARIOS, horizon)
        low, high = interval(loss, spread.of(spread.sums(loans), 0))
        in_time = loans.number(columns.STOP) - loans.number(columns.AGE) <= (horizon or np.inf)
        actual = book.principal_lost(loans) @ in_time
        return {"ratio": loss / actual, "low": low / actual, "high": high / actual, "loss": loss}


def _months(dates: pd.Series) -> pd.Series:
    dates = pd.to_datetime(dates).dt
    return 12 * dates.year + dates.month - 1


def lending_club(folder: Path) -> Tape:
    """As conf/lifetime_lending_club.yaml reads it."""
    loans = pd.read_csv(folder / "lendingclub_2007_2011.csv.gz", low_memory=False)
    loans = loans[~loans["loan_status"].str.startswith("Does not meet")]
    failed = loans["loan_status"] == "Charged Off"
    origin = _months(loans["issue_d"])
    last_payment = _months(loans["last_pymnt_d"]).fillna(origin)
    features = ("annual_inc", "inq_last_6mths", "revol_util", "pub_rec", "purpose")
    loans = loans[[*features, "term"]].assign(
        origin=origin,
        age=(last_payment + 5 * failed - origin).clip(1),
        status=2 - failed,
        amount=loans["funded_amnt"],
        rate=loans["int_rate"],
        lost=loans["funded_amnt"] - loans["total_rec_prncp"],
    )
    return Tape(loans, features, 5)


def auto_loans(folder: Path) -> dict[str, Tape]:
    """Each trust's loans are first seen in one month, which is taken as month 0."""
    loans = pd.read_csv(folder / "auto_abs_aloans.csv.gz")
    loans = loans[["bond", "risk.cat"]].assign(
        origin=1 - loans["Y"],
        entry=loans["Y"] - 1,
        age=loans["Z"],
        status=loans["D"] + 2 * loans["R"],
        amount=loans["orig.loan.amt"],
        rate=loans["orig.apr"],
        term=loans["orig.term"],
    )
    return {bond: Tape(own, ("risk.cat",), 3) for bond, own in loans.groupby("bond")}


def trials(folder: Path, books: int) -> Iterator[dict]:
    tape = lending_club(folder)
    for month in range(12 * 2010 + 11, 12 * 2014, 6):
        yield {"book": "LendingClub"} | tape.trial(month)
    for bond, tape in auto_loans(folder).items():
        for month in (12, 18, 24):  # From month 36, the pandemic's extensions count as defaults.
            yield {"book": f"auto: {bond}"} | tape.trial(month, 35 - month)
    for index, (name, world) in enumerate(WORLDS.items()):
        for seed in range(books):
            loans = world.tape(1000 * index + seed)
            trial = Tape(loans, ("score",), LAG).trial(world.months - 1)
            yield {"book": name, "truth": loans["expected"].sum()} | trial


def summary(results: pd.DataFrame) -> pd.DataFrame:
    figures = results.assign(
        error=np.log(results["ratio"]).abs(),
        covered=(results["low"] <= 1) & (results["high"] >= 1),
        half_width=np.log(results["high"] / results["ratio"]),
    )
    means = figures.groupby("book", sort=False).mean()
    # A ratio of sums, since the mean of ratios is above 1 even for a forecast that is unbiased.
    means["of_truth"] = means["loss"] / means["truth"]
    return means.drop(columns=["low", "high", "loss", "truth"]).round(3)


def cycles(folder: Path, books: int = 60) -> None:
    print(summary(pd.DataFrame(trials(folder, books))).to_string())


if __name__ == "__main__":
    cycles(Path(sys.argv[1]), *map(int, sys.argv[2:]))
