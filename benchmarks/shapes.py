"""The tables that the benchmarks run on. Each has an amount, a flag and survival times."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

LOANS = "lendingclub_2007_2011.csv.gz"
_OUTCOMES = ("label", "bad", "moment", "duration", "event")


@dataclass
class Shape:
    name: str
    rows: int
    slow_rows: int
    """For a peer that would need many minutes on all the rows."""
    file_rows: int
    make: Callable[[int, int], pd.DataFrame]
    """(rows, seed)."""
    test: pd.DataFrame

    @property
    def fewer_rows(self) -> int:
        """For a peer that would need over a minute on all the rows."""
        return min(self.rows, 500_000)

    @cached_property
    def features(self) -> list[str]:
        return [name for name in self.test if name not in _OUTCOMES]

    @cached_property
    def texts(self) -> list[str]:
        return [name for name in self.features if self.test[name].dtype == object]

    @cached_property
    def numbers(self) -> list[str]:
        return [name for name in self.features if name not in self.texts]

    @cached_property
    def gaps(self) -> list[str]:
        return [name for name in self.numbers if self.test[name].isna().any()]

    def path(self, folder: Path, rows: int) -> Path:
        path = folder / f"{self.name}-{rows}"
        if not path.exists():
            path.mkdir(parents=True)
            for number, first in enumerate(range(0, rows, self.file_rows)):
                part = self.make(min(self.file_rows, rows - first), number)
                part.to_parquet(path / f"{number}.parquet", row_group_size=self.file_rows // 2)
        return path

    def matrix(self, rows: pd.DataFrame) -> np.ndarray:
        """Complete and standardised numbers, for a peer that takes nothing else."""
        known = self.test[self.numbers]
        numbers = ((rows[self.numbers] - known.mean()) / known.std()).fillna(0)
        levels = [
            rows[name] == level
            for name in self.texts
            for level in self.test[name].value_counts().index[1:]
        ]
        return np.column_stack([numbers, *levels])


def _outcomes(random: np.random.Generator, x: np.ndarray) -> dict[str, np.ndarray]:
    """From a signal of lines, hinges, a wave and a product."""
    signal = x[:, :12] @ np.linspace(0.4, -0.3, 12) + np.maximum(x[:, 12] - 0.5, 0)
    signal += 0.5 * np.abs(x[:, 13]) + 0.6 * np.sin(1.5 * x[:, 14])
    signal += 0.5 * np.tanh(x[:, 0]) * np.maximum(x[:, 15], 0)
    default, left = random.exponential(600 * np.exp(-0.6 * signal)), random.uniform(0, 60, len(x))
    return {
        "label": signal + random.normal(size=len(x)),
        "bad": (random.random(len(x)) < expit(signal - 3.5)).astype(float),
        "moment": np.minimum(default, left),
        "duration": np.ceil(np.minimum(default, left)),
        "event": (default < left).astype(float),
    }


def _correlated(random: np.random.Generator, rows: int, columns: int) -> np.ndarray:
    return random.normal(size=(rows, columns)) + 0.5 * random.normal(size=(rows, 1))


def _long_rows(rows: int, seed: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    x = _correlated(random, rows, 50)
    return pd.DataFrame(x).add_prefix("x").assign(**_outcomes(random, x))


def _wide_rows(rows: int, seed: int) -> pd.DataFrame:
    """780 lognormal amounts, a fifth of them with gaps, and 20 columns of uneven categories."""
    random = np.random.default_rng(seed)
    x = _correlated(random, rows, 800)
    amounts = np.exp(7 + 0.7 * x[:, :780]).round()
    amounts[:, ::5][random.random((rows, 156)) < 0.15] = np.nan
    levels = np.array(list("ABCDEF"), object)[np.searchsorted([0, 0.8, 1.4, 1.9, 2.4], x[:, 780:])]
    x[:, 5] += x[:, 780] > 0.8
    parts = [pd.DataFrame(amounts).add_prefix("x"), pd.DataFrame(levels).add_prefix("kind")]
    return pd.concat([*parts, pd.DataFrame(_outcomes(random, x))], axis=1)


def long_shape(rows: int = 2_000_000) -> Shape:
    return Shape("long", rows, min(rows, 20_000), 250_000, _long_rows, _long_rows(100_000, 10**6))


def wide_shape() -> Shape:
    return Shape("wide", 200_000, 10_000, 50_000, _wide_rows, _wide_rows(20_000, 10**6))


def real_shape(data: Path) -> Shape:
    """Lending Club's loans, with 30 columns known at origination. The amount is the log of dti."""
    dates = ["issue_d", "earliest_cr_line", "last_pymnt_d"]
    loans = pd.read_csv(data / LOANS, low_memory=False, parse_dates=dates)
    loans = loans.dropna(subset=["annual_inc", "open_acc"]).sample(frac=1, random_state=0)
    numbers = (
        "loan_amnt funded_amnt_inv term int_rate installment annual_inc delinq_2yrs inq_last_6mths "
        "mths_since_last_delinq mths_since_last_record open_acc pub_rec revol_bal revol_util "
        "total_acc pub_rec_bankruptcies issue_year"
    )
    texts = ["grade", "emp_length", "home_ownership", "verification_status", "purpose"]
    income, file_age = loans["annual_inc"], (loans["issue_d"] - loans["earliest_cr_line"]).dt.days
    months = ((loans["last_pymnt_d"] - loans["issue_d"]).dt.days / 30.4375).fillna(0) + 1
    bad = loans["loan_status"].str.endswith("Charged Off").astype(float)
    rows = loans[numbers.split()].astype(float).join(loans[texts].fillna("unknown"))
    rows = rows.assign(
        file_age=file_age.astype(float),
        issue_month=loans["issue_d"].dt.month.astype(float),
        log_income=np.log(income),
        loan_to_income=loans["loan_amnt"] / income,
        payment_to_income=12 * loans["installment"] / income,
        balance_to_income=np.log1p(loans["revol_bal"] / income),
        open_share=loans["open_acc"] / loans["total_acc"],
        accounts_a_year=365 * loans["total_acc"] / file_age,
        label=np.log1p(loans["dti"]),
        bad=bad,
        moment=months,
        duration=months.round(),
        event=bad,
    ).reset_index(drop=True)
    return Shape("real", 20_000, 20_000, 20_000, lambda count, _: rows[:count], rows[20_000:])
