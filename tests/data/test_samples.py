from functools import partial

import numpy as np
import pandas as pd
import pytest

from obligor.data.features import with_listed_features
from obligor.data.population import TARGET, prepare
from obligor.data.samples import DEVELOPMENT, IN_TIME, ONE_SIDE, PART, TEST
from obligor.errors import ObligorError
from obligor.workflows.bad_account.labelling import label_rows
from obligor.workflows.common.config import load_config

BASE = {"job": "bad_account", "target": "bad", "features": ["x"], "output": "unused"}
OUT_OF_TIME = {"key": "id", "split": {"date": "month", "out_of_time_from": 24, "test": 0.4}}


@pytest.fixture
def prepared(spark, tmp_path_factory):
    def make(data, **settings):
        config = with_listed_features(spark, load_config(BASE | {"data": data} | settings))
        return prepare(spark, config, partial(label_rows, config), tmp_path_factory.mktemp("t"))

    return make


def test_each_sample_of_a_panel_has_the_bad_rate_of_its_period(prepared):
    """Bads close, so those who come back were good. They are also safer than the newcomers."""
    rng = np.random.default_rng(0)
    first = pd.DataFrame({"id": range(20_000), "month": 0, "bad": rng.random(20_000) < 0.2})
    again = first[~first["bad"]].assign(month=24, bad=lambda rows: rng.random(len(rows)) < 0.05)
    new = first.assign(id=first["id"] + 20_000, month=24, bad=rng.random(20_000) < 0.3)
    rows = pd.concat([first, again, new]).assign(x=1.0)
    population = prepared(rows, **OUT_OF_TIME)
    kept = population.frame.where(f"{PART} >= 0").select("id", PART, TARGET).toPandas()
    assert kept.groupby("id")[PART].nunique().max() == 1
    rates = rows.groupby("month")["bad"].mean()
    for part, rate in {DEVELOPMENT: rates[0], IN_TIME: rates[0], TEST: rates[24]}.items():
        bad = kept.loc[kept[PART] == part, TARGET]
        assert bad.mean() == pytest.approx(rate, abs=3 * np.sqrt(rate * (1 - rate) / len(bad)))
    assert population.waterfall.set_index("step")["removed"][ONE_SIDE] == len(rows) - len(kept)


def test_a_few_returning_keys_cost_only_their_later_rows(prepared):
    rows = pd.DataFrame({"id": np.arange(1000) % 997, "month": np.repeat([0, 24], 500)})
    rows = rows.assign(bad=rows.index % 2, x=1.0)
    population = prepared(pd.concat([rows, rows[:7]]), **OUT_OF_TIME)
    assert population.samples["rows"][TEST] == 497
    assert population.samples["rows"].sum() == 1004
    assert population.duplicate_rows == 7


def test_without_a_key_the_samples_owe_nothing_to_the_target_or_the_partitions(spark, prepared):
    rng = np.random.default_rng(0)
    x = np.r_[rng.integers(0, 3, 6000), np.repeat(rng.random(200) + 5, 2)]
    rows = pd.DataFrame({"x": x, "bad": 1 * (rng.random(len(x)) < 0.2)})

    def samples(data):
        kept = prepared(data).frame.select("x", PART, TARGET).toPandas()
        return kept.sort_values(list(kept), ignore_index=True)

    first = samples(rows)
    assert first.equals(samples(spark.createDataFrame(rows[::-1]).repartition(3)))
    assert first[["x", PART]].equals(samples(rows.assign(bad=1 - rows["bad"]))[["x", PART]])
    coarse = first[first["x"] < 5]
    shares = pd.crosstab([coarse["x"], coarse[TARGET]], coarse[PART], normalize="index")
    assert shares[TEST].to_numpy() == pytest.approx(0.15, abs=0.05)
    assert first[first["x"] >= 5].groupby("x")[PART].nunique().max() == 1


def test_patterns_leave_out_identifiers_and_what_is_dropped(prepared):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"n": range(500), "bad": np.arange(500) % 2, "x": rng.random(500)})
    rows = rows.assign(serial=rows["n"], later_a=1, later_b=2, owed=rng.integers(0, 10**6, 500))
    population = prepared(rows, features=["*", "serial"], drop=["LATER_*"])
    assert population.features == ["x", "serial", "owed"]
    assert population.identifiers == {"n": "serial numbers"}
    with pytest.raises(ObligorError, match=r"drop: no column matches 'owd'. Did you mean 'owed'"):
        prepared(rows, features=["*"], drop=["owd"])
