import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import roc_auc_score, roc_curve

from helpers import column_blocks
from obligor.algorithms.metrics import decisions
from obligor.algorithms.metrics.ranking import Flagged, rank_scores
from obligor.core.passes import run
from obligor.errors import ObligorError


def scored(seed, rows=400, digits=9):
    random = np.random.default_rng(seed)
    risk, noise = random.normal(size=(2, rows))
    columns = {
        "a": expit(risk - 1),
        "b": expit(risk + noise),
        "weight": random.integers(1, 4, rows),
    }
    return pd.DataFrame(columns | {"y": random.random(rows) < expit(risk - 1)}).round(digits)


@given(
    st.integers(0, 10**6),
    st.integers(30, 500),
    st.sampled_from([1, 2, 9]),
    st.sampled_from([100, 1000]),
)
def test_auc_and_ks_equal_scikit_learn(seed, block_rows, digits, gathered):
    rows = scored(seed, digits=digits)
    fit = rank_scores(Flagged("y", ("a",), "weight"), gathered_rows=gathered)
    (found,) = run(fit, column_blocks(rows, block_rows)).each
    goods, bads, _ = roc_curve(rows["y"], rows["a"], sample_weight=rows["weight"])
    assert found.auc == pytest.approx(
        roc_auc_score(rows["y"], rows["a"], sample_weight=rows["weight"]), abs=1e-12
    )
    assert found.ks == pytest.approx(np.abs(bads - goods).max(), abs=1e-12)


@pytest.mark.parametrize(("gathered", "tolerance"), [(10**6, 1e-10), (1000, 2e-3)])
def test_delong_equals_its_definition(gathered, tolerance):
    rows = scored(0, 3000, digits=4)
    bads, goods = rows[rows["y"]], rows[~rows["y"]]
    wins = np.array(
        [
            (np.sign(np.subtract.outer(bads[name].to_numpy(), goods[name].to_numpy())) + 1) / 2
            for name in "ab"
        ]
    )
    covariance = np.cov(wins.mean(axis=2)) / len(bads) + np.cov(wins.mean(axis=1)) / len(goods)
    found = run(
        rank_scores(Flagged("y", ("a", "b")), 2, gathered_rows=gathered), column_blocks(rows, 700)
    )
    assert_allclose(found.covariance, covariance, rtol=tolerance)
    gap = found.difference(0, 1)
    assert gap.standard_error == pytest.approx(
        np.sqrt([1, -1] @ covariance @ [1, -1]), rel=tolerance
    )
    assert gap.p_value < 1e-6
    assert found.difference(0, 0).p_value == 1


def test_constant_scores_one_class_and_wrong_labels():
    def rank(rows):
        return run(rank_scores(Flagged("y", ("a",))), column_blocks(rows)).each[0]

    assert rank(scored(0).assign(a=0.3)).auc == 0.5
    assert "both goods and bads" in rank(scored(0).assign(y=0)).undefined_reason
    with pytest.raises(ObligorError, match="only 0 and 1"):
        rank(scored(0).assign(y=2))


def test_bands_and_swap_sets_equal_pandas():
    rows, read = scored(0, 1000), Flagged("y", ("a", "b"))
    blocks = column_blocks(rows, 300)
    rankings = run(rank_scores(read, 2), blocks).each
    bands = run(decisions.risk_bands(read, rankings[0]), blocks)
    expected = rows.groupby((1000 - rows["a"].rank()) // 100)[["a", "y"]].mean()
    assert_allclose(bands[["mean_pd", "bad_rate"]], expected)
    (line,) = run(decisions.cut_offs(read, rankings, [0.8]), blocks).to_dict("records")
    ours, theirs = (rows[name].rank() <= 800 for name in "ab")
    assert line["approved"] == line["benchmark_approved"] == 0.8
    assert line["swapped_in"] == line["swapped_out"] == (ours & ~theirs).mean()
    assert line["swapped_out_bad_rate"] == pytest.approx(rows["y"][theirs & ~ours].mean())
