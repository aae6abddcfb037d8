import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.stats.outliers_influence import variance_inflation_factor

from helpers import block, column_blocks
from obligor.algorithms.preprocessing.bins import bin_codes
from obligor.algorithms.preprocessing.design import Product
from obligor.algorithms.preprocessing.profile import Roles, profile_data
from obligor.algorithms.preprocessing.pruning import prune_collinear
from obligor.algorithms.preprocessing.treatments import fit_treatments
from obligor.algorithms.solvers.moments import Moments
from obligor.core.columns import ColumnBatch
from obligor.core.passes import run
from obligor.core.stored import decode, encode
from obligor.errors import ObligorError
from obligor.settings.features import PruningSettings, TreatmentSettings

RANDOM = np.random.default_rng(0)


def treat(rows, block_rows=10**9, **settings):
    texts = tuple(rows.select_dtypes(object))
    roles = Roles(tuple(name for name in rows if name not in (*texts, "y")), texts, "y")
    blocks, settings = column_blocks(rows, block_rows), TreatmentSettings(**settings)
    return run(
        fit_treatments(run(profile_data(roles, settings.special_codes), blocks), settings), blocks
    )


def apply(fitted, **columns):
    (rows,) = column_blocks(pd.DataFrame(columns))
    return pd.DataFrame(fitted.candidates.matrix(rows), columns=fitted.candidates.names)


def test_codes_come_before_imputation_and_caps():
    x = np.concatenate([np.arange(1.0, 102), [999] * 60, [np.nan] * 20, [np.inf]])
    rows = pd.DataFrame({"x": x, "y": RANDOM.normal(size=len(x))})
    fitted = treat(rows, special_codes={"x": [999]}, cap_share=0.05, transforms=False)
    treated = apply(fitted, x=[999, None, -np.inf, -5, 5000, 30])
    assert treated["x"].tolist() == [51, 51, 51, 6, 96, 30]
    assert treated["x is code 999"].tolist() == [1, 0, 0, 0, 0, 0]
    assert treated["x is missing"].tolist() == [0, 1, 1, 0, 0, 0]


def test_a_rare_flag_is_not_capped_away_and_a_column_of_codes_is_dropped():
    flag = np.arange(2000) < 4
    fitted = treat(
        pd.DataFrame({"flag": flag * 1.0, "codes": -1.0, "y": flag + 0.0}),
        special_codes={"*": [-1]},
    )
    assert apply(fitted, flag=[0, 1], codes=[-1, 3])["flag"].tolist() == [0, 1]
    assert fitted.dropped["codes"] == "constant"


@pytest.mark.parametrize(
    ("shape", "expected"), [(np.log, "log"), (np.square, "square"), (np.positive, None)]
)
def test_the_transform_search_finds_the_true_shape(shape, expected):
    x = np.exp(np.random.default_rng(1).normal(size=5000))
    y = shape(x) + 0.1 * shape(x).std() * np.random.default_rng(2).normal(size=5000)
    assert treat(pd.DataFrame({"x": x, "y": y}), cap_share=0).treated.terms[0].transform == expected


def test_only_the_true_interaction_is_added():
    rows = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (4000, 5)), columns=[*"abcd", "y"])
    rows["y"] += rows["a"] + rows["b"] + rows["c"] + rows["a"] * rows["c"]
    products = [term.name for term in treat(rows).treated.terms if isinstance(term, Product)]
    assert products == ["a x c"]


def test_categories_match_in_any_case_and_rare_ones_are_pooled():
    home = ["Rent"] * 60 + [" RENT "] * 5 + ["Own"] * 30 + [None] * 12 + ["Jo's boat"]
    fitted = treat(pd.DataFrame({"home": home, "y": RANDOM.normal(size=len(home))}))
    assert fitted.candidates.names == ("home=Own", "home is missing", "home=(other)")
    treated = apply(fitted, home=["rent", "OWN ", "", "castle"])
    assert treated.to_numpy()[:3].tolist() == [[0, 0, 0], [1, 0, 0], [0, 1, 0]]
    assert treated.to_numpy()[3] == pytest.approx(np.array([30, 12, 1]) / 108)
    assert "boat" not in json.dumps(encode(fitted))


def test_an_identifier_is_refused_as_a_category():
    rows = pd.DataFrame({"id": [f"a{number}" for number in range(10_001)], "y": 1.0})
    with pytest.raises(ObligorError, match="'id' has more than 10,000 categories"):
        treat(rows)


def test_pruning_matches_statsmodels_vif():
    x = np.random.default_rng(0).normal(size=(1000, 6))
    x[:, 4] = x[:, 0] + 0.1 * x[:, 4]
    x[:, 5] = x[:, 1] + x[:, 2] + x[:, 3] + 0.2 * x[:, 5]
    moments = Moments.of(block(x, x[:, :4].sum(axis=1)))
    inflation, dropped = prune_collinear("abcdef", moments, PruningSettings())
    assert dropped["e"].startswith("correlation 0.99")
    assert dropped["f"].startswith("variance inflation")
    kept = np.column_stack([x[:, :4], np.ones(1000)])
    assert_allclose(
        list(inflation.values()), [variance_inflation_factor(kept, at) for at in range(4)]
    )


def test_sampled_treatments_do_not_depend_on_blocks_or_order():
    rows = pd.DataFrame(np.exp(RANDOM.normal(size=(5000, 3))), columns=["a", "b", "y"])
    first, second = treat(rows, sample_rows=800), treat(rows[::-1], 333, sample_rows=800)
    assert first.treated.terms == second.treated.terms
    assert "sample of" in first.notes[0]
    assert (
        decode(json.loads(json.dumps(encode(first), allow_nan=False))).treated.terms
        == first.treated.terms
    )


def test_rows_of_few_distinct_values_still_spread_over_folds():
    rows = pd.DataFrame({"flag": RANDOM.integers(0, 2, 4000), "y": RANDOM.integers(0, 2, 4000)})
    (columns,) = column_blocks(rows)
    found = run(profile_data(Roles(("flag",), (), "y")), [columns])
    folds = found.block(found.design({}, True), columns).folds(5, 0)
    assert pd.crosstab(folds, [rows["flag"], rows["y"]]).to_numpy().min() > 150


def test_a_value_on_a_cut_goes_to_the_bin_above():
    values = np.array([[0.9], [1], [2], [np.nan], [1e300]])
    assert_array_equal(bin_codes(values, [np.array([1.0, 2.0])])[:, 0], [0, 1, 2, 255, 2])


def test_pruning_keeps_the_true_driver_among_its_noisy_copies():
    x = np.random.default_rng(0).normal(size=(5000, 6))
    x[:, 1:] = x[:, :1] + 0.45 * x[:, 1:]
    moments = Moments.of(block(x, x[:, 0] + np.random.default_rng(1).normal(size=5000)))
    inflation, _ = prune_collinear("abcdef", moments, PruningSettings())
    assert "a" in inflation
    assert max(inflation.values()) <= 10


@given(st.integers(0, 254), st.integers(0, 2**32))
def test_bin_codes_count_the_cuts_at_or_below(count, seed):
    random = np.random.default_rng(seed)
    cuts = np.sort(random.choice(600, count, replace=False)) - 300.0
    values = np.append(random.integers(-310, 310, 2500), np.nan)
    codes = bin_codes(values[:, None], [cuts])[:, 0]
    assert codes.tolist() == [*np.searchsorted(cuts, values[:-1], "right"), 255]


def test_a_subset_of_a_subset_keeps_its_added_columns():
    rows = ColumnBatch.of({"x": np.arange(12.0), "name": list("abcdefghijkl")})
    even = rows.take(rows.number("x") % 2 == 0)
    added = even.with_numbers(x=-even.number("x"), square=even.number("x") ** 2)
    last = added.at(np.array([5, 3, 1])).with_alias("y", "x").at(np.array([2, 0]))
    assert (last.number("y").tolist(), last.number("square").tolist()) == ([-2, -10], [4, 100])
    assert added.at(np.array([5, 3, 1])).at(np.array([1])).arrow("name").to_pylist() == ["g"]
