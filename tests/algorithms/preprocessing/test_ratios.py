import duckdb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.special import expit

from helpers import column_blocks
from obligor.algorithms.ensemble.competition import find_ratios
from obligor.algorithms.preprocessing.profile import Roles, profile_data
from obligor.algorithms.preprocessing.ratios import Ratio
from obligor.core.passes import run
from obligor.errors import ObligorError
from obligor.settings.segments import ClassifierCompetitionSettings, CompetitionSettings

NAMES = ("balance", "limit", "income", "spending", "savings")


def accounts(seed, rows=8000):
    random = np.random.default_rng(seed)
    amounts = np.exp(random.normal([7.5, 8.5, 8.2, 8, 7], 0.6, (rows, 5))).round()
    return pd.DataFrame(amounts, columns=NAMES), random


def found(rows, y, block_rows=10**9, **settings):
    kind = ClassifierCompetitionSettings if y.isin([0, 1]).all() else CompetitionSettings
    blocks = column_blocks(rows.assign(y=y), block_rows)
    profile = run(profile_data(Roles(tuple(rows), (), "y")), blocks)
    return [ratio.name for ratio in run(find_ratios(profile, kind(**settings)), blocks)]


def overdrawn(seed):
    rows, random = accounts(seed)
    risk = -2.5 + 2 * (rows.balance / rows.limit > 0.6)
    return rows, (random.random(len(rows)) < expit(risk)).astype(int)


@pytest.mark.parametrize("seed", range(3))
def test_a_planted_ratio_comes_first_under_any_partitioning(seed):
    names = found(*overdrawn(seed))
    assert names[0] == "balance / limit"
    assert found(*overdrawn(seed), block_rows=900) == names


def test_a_planted_difference_is_found():
    rows, random = accounts(0)
    y = np.abs(rows.income - rows.spending).between(0, 1500) + random.normal(size=len(rows))
    assert found(rows, y)[0] == "income - spending"


@pytest.mark.parametrize("binary", [True, False])
def test_columns_that_only_add_up_seldom_give_any(binary):
    def search(seed):
        rows, random = accounts(seed, 4000)
        signal = np.log(rows.balance) - np.log(rows.limit) + 0.5 * (rows.income > 3000)
        noisy = signal + random.logistic(size=len(rows))
        return found(rows, (noisy > 1).astype(int) if binary else noisy)

    assert sum(bool(search(seed)) for seed in range(20)) <= 3


@pytest.mark.parametrize(
    "candidate",
    [
        {"learner": "boosted_trees", "monotone": {"limit": -1}},
        {"learner": "scorecard", "cuts": {"limit": [5000]}},
        {"learner": "scorecard", "leave_out": ["limit"]},
    ],
)
def test_a_constrained_column_joins_no_ratio(candidate):
    assert not any("limit" in name for name in found(*overdrawn(0), candidates=[candidate]))


def test_an_undeclared_code_enters_no_arithmetic():
    rows, bad = overdrawn(0)
    rows.loc[:300, "balance"] = -9
    assert not any("balance" in name for name in found(rows, bad))


def test_ratios_can_be_named_or_turned_off():
    assert found(*overdrawn(0), ratios=0) == []
    assert found(*overdrawn(0), ratios=["Savings/income"]) == ["savings / income"]
    with pytest.raises(ObligorError, match="two numeric features"):
        found(*overdrawn(0), ratios=["savings / debt"])


@pytest.mark.parametrize(
    ("operator", "expected"),
    [("/", [1.5, np.nan, np.nan, np.nan, np.nan]), ("-", [1, 3, np.nan, np.nan, np.nan])],
)
def test_blanks_codes_and_zero_divisors_are_missing_in_numpy_and_sql(operator, expected):
    rows = pd.DataFrame({"a": [3.0, 3, -1, None, 3], "b": [2.0, 0, 2, 2, 999]})
    ratio = Ratio.of("a", operator, "b", {"a": [-1], "b": [999]})
    assert_array_equal(ratio.values(*column_blocks(rows)), expected)
    query = duckdb.connect().register("t", rows).sql(f"SELECT {ratio.sql('ab')} AS r FROM t")
    assert_array_equal(query.df()["r"], expected)
