from datetime import date
from functools import partial

import numpy as np
import pandas as pd
import pytest

from helpers import borrowers
from obligor.data.population import PART, TEST, keep_features, prepare
from obligor.errors import ObligorError
from obligor.workflows.common.config import load_config
from obligor.workflows.income.steps import _labelling

ROWS = borrowers(400)
BASE = {
    "job": "income",
    "key": "id",
    "target": "income",
    "features": ["balance", "home"],
    "output": "unused",
}


@pytest.fixture
def prepared(spark, tmp_path_factory):
    def make(data=ROWS, **settings):
        config = load_config(BASE | {"data": data} | settings)
        scratch = tmp_path_factory.mktemp("scratch")
        return prepare(spark, config, partial(_labelling, config.target), scratch)

    return make


def parts(population):
    return dict(population.frame.select("id", PART).collect())


def test_every_kind_of_source_gives_the_same_samples(spark, prepared, tmp_path):
    ROWS.to_csv(tmp_path / "rows[1].csv", index=False)
    ROWS[::-1].to_parquet(tmp_path / "rows[1].parquet")
    frame = spark.createDataFrame(ROWS).repartition(3)
    frame.write.format("delta").option("path", str(tmp_path / "delta")).saveAsTable("people")
    spark.sql("DELETE FROM people WHERE id < '000100'")
    expected = parts(prepared())
    assert "000007" in expected
    for data in (
        tmp_path / "rows[1].csv",
        tmp_path / "rows[1].parquet",
        frame,
        {"path": tmp_path / "delta", "version": 0},
    ):
        assert parts(prepared(data)) == expected
    for data in (tmp_path / "delta", {"table": "people"}):
        latest = prepared(data)
        assert latest.assembled.inputs[0]["version"] == 1
        assert len(parts(latest)) == 300
    for data in (
        {"path": tmp_path / "delta", "format": "parquet"},
        next((tmp_path / "delta").glob("*.parquet")),
    ):
        with pytest.raises(ObligorError, match="is a Delta table"):
            prepared(data)


def test_the_waterfall_accounts_for_every_row(prepared):
    rows = ROWS.assign(zero=0)
    rows.loc[:4, "income"] = np.nan
    rows.loc[390:, ["balance", "home"]] = None
    population = prepared(
        rows,
        derive={"ratio": "balance / zero", "Young": "AGE < 5"},
        exclude={"young": "young", "never": "ratio > 0"},
        unscorable={"owner": "home = 'OWN'"},
    )
    young = rows["age"] < 5
    left = ~young & rows["income"].notna()
    expected = [
        0,
        young.sum(),
        0,
        (~young[:5]).sum(),
        0,
        (left & (rows["home"] == "OWN")).sum(),
        left[390:].sum(),
    ]
    assert population.waterfall["removed"].tolist() == expected
    assert (
        population.waterfall["left"].iloc[-1]
        == population.samples["scorable"].sum()
        == 400 - sum(expected)
    )


def test_a_row_blank_in_all_the_kept_features_is_unscorable(prepared):
    config = load_config(BASE | {"data": ROWS, "features": ["age", "home"]})
    kept = keep_features(prepared(features=["age", "home"]), ["age"], config)
    direct = prepared(features=["age"])
    assert kept.waterfall["removed"].iloc[-1] == ROWS["age"].isna().sum() > 0
    pd.testing.assert_frame_equal(kept.waterfall, direct.waterfall)
    pd.testing.assert_frame_equal(kept.samples, direct.samples)
    reasons = [
        dict(each.frame.select("id", "unscorable_reason").collect()) for each in (kept, direct)
    ]
    assert reasons[0] == reasons[1]


def test_joins_count_matches_and_check_keys(prepared):
    long_keys = ROWS.assign(id=[f"{10**31 + number}" for number in range(400)])
    bureau = pd.DataFrame({"person": [*long_keys["id"][:300], None, None, "x"], "score": 1.0})
    join = {"frame": bureau, "key": {"id": "person"}, "prefix": "b_", "how": "inner"}
    population = prepared(long_keys, joins=[join], features=["balance", "b_score"])
    facts = population.joins.iloc[0]
    assert (facts["matched"], facts["unmatched"], facts["source_rows_without_key"]) == (300, 100, 2)
    assert population.samples["scorable"].sum() == 300

    for frame, message in [
        (pd.concat([bureau, bureau[:2]]), "2 keys are on more than one row"),
        (bureau.assign(person=np.arange(303)), "no row matches"),
    ]:
        with pytest.raises(ObligorError, match=message):
            prepared(long_keys, joins=[join | {"frame": frame}], features=["balance", "b_score"])
    with pytest.raises(ObligorError, match="'balance' is in both"):
        prepared(joins=[{"frame": ROWS[["id", "balance"]]}])


def test_a_text_key_joins_a_numeric_one(prepared):
    rows = ROWS.assign(id=np.arange(400) * 10)
    for keys in (rows["id"], rows["id"] * 1.0):
        joins = [{"frame": pd.DataFrame({"id": keys, "score": 1.0})}]
        assert (
            prepared(rows.astype({"id": str}), joins=joins, features=["score"]).joins["match_rate"][
                0
            ]
            == 1
        )


def test_a_key_stays_on_one_side_of_every_split(prepared):
    rows = borrowers(1200).assign(id=np.arange(1200) % 400)
    rows.loc[0, "opened"] = None
    population = prepared(
        rows,
        split={"date": "opened", "out_of_time_from": "2022-01-01"},
        features=["opened", "balance"],
    )
    found = population.frame.toPandas()
    kept = found[found[PART] >= 0]
    assert (kept.groupby("id")[PART].nunique() == 1).all()
    assert (
        (kept["opened"] >= (date(2022, 1, 1) - date(1970, 1, 1)).days) == (kept[PART] == TEST)
    ).all()
    removed = population.waterfall.set_index("step")["removed"]
    assert removed["missing opened"] == 1
    assert removed.sum() == 1200 - len(kept)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"exclude": {"odd": "balance + 1"}}, "exclude.odd: .* not true or false"),
        ({"derive": {"x": "nosuch(balance)"}, "features": ["x"]}, "derive.x: .*nosuch"),
        ({"target": "home", "features": ["balance"]}, "'home' has 400 values that are not numbers"),
        ({"exclude": {"all": "true"}}, "development sample has 0 .* all: 400"),
        ({"data": ROWS.assign(HOME=1)}, "2 columns called"),
    ],
)
def test_mistakes_name_their_cause(prepared, settings, message):
    with pytest.raises(ObligorError, match=message):
        prepared(**settings)
