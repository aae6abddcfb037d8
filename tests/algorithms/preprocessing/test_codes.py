import numpy as np
import pytest

from obligor.algorithms.preprocessing.codes import likely_codes

RANDOM = np.random.default_rng(0)
COLUMNS = {
    "count": RANDOM.poisson(2, 5000),
    "flag": RANDOM.integers(0, 2, 5000),
    "months": RANDOM.integers(0, 120, 5000),
    "score": RANDOM.integers(500, 850, 5000),
    "balance": RANDOM.lognormal(8, 1.5, 5000).round(),
    "limit": RANDOM.lognormal(8, 1, 5000).round(-3),
    "change": RANDOM.poisson(3, 5000) - 2,
    "profit": RANDOM.normal(0, 500, 5000).round(),
    "term": RANDOM.choice([12, 24, 36, 60, 120], 5000),
    "ratio": RANDOM.random(5000),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_an_honest_column_has_none(name):
    assert likely_codes(np.append(COLUMNS[name], [np.nan, 1e9])) == ()


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("count", (-9, -8, -7)),
        ("count", (96, 98)),
        ("flag", (-9,)),
        ("months", (-1,)),
        ("months", (-9999, -7, 998, 999)),
        ("score", (0, 9003)),
        ("balance", (-9, -8, -7)),
        ("balance", (9999,)),
        ("profit", (-999999,)),
        ("ratio", (-1, 999)),
    ],
)
def test_codes_are_found(name, codes):
    assert likely_codes(np.append(COLUMNS[name], np.repeat(codes, 80)).astype(float)) == codes
