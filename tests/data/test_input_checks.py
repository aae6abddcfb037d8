"""A gross break in a batch is found, and no part of a sound population is taken for one."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import column_blocks
from obligor.core.passes import run
from obligor.core.stored import decode, encode
from obligor.data.input_checks import Counts, InputBaseline, InputColumn, fit_input_baseline
from obligor.errors import ObligorError, ObligorWarning

RANDOM = np.random.default_rng(0)
COUNT = 5000
BOOK = pd.DataFrame(
    {
        "rate": RANDOM.uniform(0.05, 0.3, COUNT),
        "term": RANDOM.choice([12, 36, 60, 72, 84], COUNT),
        "utilisation": RANDOM.uniform(0, 100, COUNT).round(1),
        "income": RANDOM.lognormal(11, 0.55, COUNT).round(),
        "score": np.where(RANDOM.random(COUNT) < 0.03, 9999, RANDOM.normal(690, 50, COUNT)),
        "late": RANDOM.poisson(0.3, COUNT),
        "co_income": np.where(RANDOM.random(COUNT) < 0.8, np.nan, RANDOM.lognormal(10, 1, COUNT)),
        "home": RANDOM.choice(["RENT", "OWN"], COUNT),
    }
)


def fitted(rows, block_rows=1000):
    columns = [InputColumn(name, "number", (9999,)) for name in rows if name != "home"]
    columns.append(InputColumn("home", "category", levels=("RENT", "OWN")))
    return decode(encode(run(fit_input_baseline(columns), column_blocks(rows, block_rows))))


BASELINE = fitted(BOOK)


def broken(rows):
    return [each.name for each in BASELINE.breaks(BASELINE.count(*column_blocks(rows)))]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("rate", BOOK["rate"] * 100),
        ("rate", BOOK["rate"] / 100),
        ("rate", BOOK["rate"] * np.resize([1, 100], COUNT)),
        ("term", BOOK["term"] / 12),
        ("utilisation", BOOK["utilisation"] / 100),
        ("income", BOOK["income"] / 12),
        ("income", BOOK["income"] * 100),
        ("income", np.nan),
        ("income", 0),
        ("income", -BOOK["income"]),
        ("score", 9999),
        ("home", ""),
        ("home", BOOK["home"].str[0]),
    ],
)
def test_a_break_is_found_in_a_batch_but_not_in_a_few_rows(name, values):
    rows = BOOK.assign(**{name: values})
    assert broken(rows[:200]) == [name]
    assert broken(rows[:20]) == []
    assert broken(pd.concat([rows[:10], BOOK[:190]])) == []


@given(st.sampled_from(list(BOOK)), st.booleans(), st.integers(100, COUNT))
def test_either_end_of_any_column_is_a_sound_segment(name, ascending, size):
    rows = BOOK[BOOK["score"] < 9999].sort_values(name, ascending=ascending)[:size]
    assert broken(rows) == []


def test_a_segment_may_lack_what_most_of_training_lacked():
    assert broken(BOOK[BOOK["co_income"].isna() & (BOOK["late"] == 0)]) == []


@pytest.mark.parametrize(
    ("then", "now", "breaks"), [(100, 60, 0), (100, 40, 1), (30, 10, 0), (30, 0, 1)]
)
def test_match_rates(then, now, breaks):
    join = InputColumn("bureau", "join", training=Counts(100, then)._asdict())
    assert len(list(join.breaks(Counts(100, now)))) == breaks


def test_ranges_are_rounded_percentiles_and_nobodys_own_value():
    for column in BASELINE.columns[:-1]:
        values = BOOK[column.name]
        values = values[(values != 0) & (values != 9999)].dropna()
        low, high = values.quantile([0.01, 0.99])
        assert 0.85 * low <= column.low <= 1.1 * low
        assert 0.9 * high <= column.high <= 1.1 * high
        assert column.high == float(f"{column.high:.2g}")
        assert (
            column.training["filled"]
            == (BOOK[column.name].notna() & (BOOK[column.name] != 9999)).sum()
        )
    assert fitted(BOOK[::-1], 77).summary().equals(BASELINE.summary())

    few = BOOK[:100].assign(income=[9e6] * 5 + [5e4] * 95, co_income=[7.0] * 9 + [np.nan] * 91)
    ranges = fitted(few).summary().set_index("column")
    assert ranges.loc["income", "high"] == 5e4
    assert np.isnan(ranges.loc["co_income", "high"])


def test_in_process_other_units_are_refused_and_blanks_are_named():
    with pytest.raises(ObligorError, match=r"(?s)'rate' is far too large.*accept=True"):
        BASELINE.guard(*column_blocks(BOOK.assign(rate=20.0)))
    with pytest.warns(ObligorWarning, match="'rate' has a value in 0% of rows"):
        BASELINE.guard(*column_blocks(BOOK.assign(rate=np.nan)))
    empty = InputBaseline()
    assert empty.breaks(empty.count(*column_blocks(BOOK))) == []
