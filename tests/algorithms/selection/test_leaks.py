import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from obligor.algorithms.selection.leaks import find_leaks

ROWS = 4000
RNG = np.random.default_rng(0)
HONEST = pd.DataFrame(RNG.normal(size=(ROWS, 6)), columns=list("abcdef")).assign(
    title=RNG.integers(0, 1500, ROWS).astype(str), empty=np.nan
)
BAD = 1.0 * (RNG.random(ROWS) < expit(HONEST[list("abcd")].sum(axis=1).to_numpy() * 1.2 - 2.5))
LENT = RNG.uniform(1000, 30_000, ROWS)


@pytest.mark.parametrize(
    "added",
    [
        {},
        {"fees": BAD * 30 + RNG.random(ROWS) * 33},
        {"status": np.where(BAD, "written off", "paid")},
        {"settled": np.where(BAD * RNG.random(ROWS) > 0.8, 1.0, np.nan)},
        {"lent": LENT, "repaid": LENT * np.where(BAD, RNG.uniform(0.7, 0.98, ROWS), 1)},
        {"lent": LENT, "repaid": LENT - 100 * BAD * RNG.uniform(5, 9, ROWS)},
    ],
    ids=["none", "alone", "text", "some bads", "a ratio", "a difference"],
)
def test_just_the_columns_that_give_bads_away_are_named(added):
    assert set(find_leaks(HONEST.assign(**added), BAD, 0.9)) == set(added)


def test_a_ratio_gives_income_away():
    income = np.exp(11 + 0.4 * HONEST["a"].to_numpy() + 0.3 * RNG.normal(size=ROWS))
    assert find_leaks(HONEST.assign(debt=LENT), income, 0.9) == {}
    leaky = HONEST.assign(debt=LENT, dti=100 * LENT / income)
    assert set(find_leaks(leaky, income, 0.9)) == {"debt", "dti"}


def test_too_few_bads_prove_nothing():
    assert find_leaks(HONEST[:60].assign(copy=BAD[:60]), BAD[:60], 0.9) == {}
    assert find_leaks(HONEST[:0], BAD[:0], 0.9) == {}
