import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from obligor.algorithms.preprocessing.bins import find_cuts, round_cuts
from obligor.algorithms.preprocessing.design import Number
from obligor.algorithms.preprocessing.fine_bins import cut_columns
from obligor.algorithms.training_rows import TrainingSchema
from obligor.core.blocks import Block


@pytest.mark.parametrize(
    ("values", "cuts"),
    [
        ([0, 250, 651], (250, 651)),
        ([1 / 3, 2 / 3, 0.6712345], (0.6, 0.67)),
        ([-0.71234, -0.23456, 0.12345], (-0.3, 0)),
        ([9000, 12345, np.nan], (10_000,)),
        ([0.2, 0.3, 0.1 + 0.2], (0.3,)),
        ([0.3, 0.1 + 0.2], ()),
    ],
)
def test_cuts_are_round_with_or_without_a_scorecards_edits(values, cuts):
    ones = np.ones(len(values))
    rows = Block(np.array(values, float)[:, None], ones, ones, np.arange(len(values)))
    schema = TrainingSchema(("a",), len(values), True, (Number("a"),), {"a": ()})
    assert cut_columns(schema, rows, 10)[0].cuts == cuts


@given(st.integers(0, 10**6), st.integers(-8, 12))
def test_round_cuts_divide_the_rows_as_the_quantiles_do(seed, power):
    values = np.random.default_rng(seed).normal(size=300) * 10.0**power
    exact = find_cuts(values, np.ones(300), 20)
    rounded = round_cuts(exact, values)
    assert (np.digitize(values, rounded) == np.digitize(values, exact)).all()
