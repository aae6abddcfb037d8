import numpy as np
import pandas as pd
import pytest

from obligor.data.identifiers import identifier_reason


def columns(rng, rows):
    """The identifiers, then the columns that only resemble them."""
    ssn = rng.integers(1_010_001, 899_999_999, rows)
    identifiers = {
        "a": rng.permutation(rows),
        "gaps": 500_000 + np.cumsum(rng.integers(1, 6, rows)),
        "b": ssn,
        "card": rng.integers(4 * 10**15, 5 * 10**15, rows),
        "MemberID": rng.integers(0, 10**6, rows),
        "acct_no": rng.integers(0, 10**6, rows),
        "c": [f"{number:09d}" for number in ssn],
        "panel": np.resize([f"A-{number:010d}" for number in ssn[:150]], min(rows, 3000)),
        "remarks": [f"note {number}" for number in rng.integers(0, rows * 3, rows)],
    }
    others = {
        "d": rng.lognormal(11, 0.7, rows).round(),
        "e": rng.integers(1000, 40_000, rows),
        "f": rng.integers(100_000, 999_999, rows),
        "cents": rng.lognormal(17, 1, rows).round(),
        "rupiah": rng.lognormal(19, 1, rows).round(),
        "house_price": rng.integers(10**8, 10**9, rows),
        "total_paid": rng.integers(0, 10**6, rows),
        "ratio": rng.random(rows),
        "branch_id": rng.integers(0, 30, rows),
        "state": [f"s{number}" for number in rng.integers(0, 50, rows)],
        "empty": np.full(rows, np.nan),
    }
    return identifiers, others


@pytest.mark.parametrize("rows", [300, 3000, 30_000])
def test_identifiers_are_told_from_amounts_and_categories(rows):
    identifiers, others = columns(np.random.default_rng(rows), rows)
    named = set()
    for name, values in (identifiers | others).items():
        is_text = isinstance(values[0], str)
        if identifier_reason(name, pd.Series(values, dtype=object if is_text else float)):
            named.add(name)
    assert named == set(identifiers)
