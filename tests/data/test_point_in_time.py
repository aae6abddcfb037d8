from datetime import date
from functools import partial
from uuid import uuid4

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from obligor.core.calendar import month_index
from obligor.data.assembly import assemble
from obligor.data.features import with_listed_features
from obligor.data.months import month_number
from obligor.data.population import PART, TARGET, prepare
from obligor.data.readers.sources import open_source
from obligor.engine.frames import readable
from obligor.errors import ObligorError
from obligor.settings.histories import Plan
from obligor.settings.sources import Source
from obligor.workflows.bad_account.labelling import label_rows, roll_rates
from obligor.workflows.common.config import load_config

RANDOM = np.random.default_rng(0)
MONTH_ENDS = [
    (np.datetime64("2020-02") + month).astype("datetime64[D]").item() - pd.Timedelta(days=1)
    for month in range(30)
]
STATEMENTS = pd.DataFrame(
    {
        "id": np.arange(200).repeat(30),
        "when": MONTH_ENDS * 200,
        "balance": RANDOM.integers(0, 1000, 6000),
        "late": RANDOM.choice([0, 30, 60, 90], 6000, p=[0.91, 0.05, 0.02, 0.02]),
    }
).sample(frac=0.95, random_state=0)
ACCOUNTS = pd.DataFrame({"id": np.arange(200), "seen": RANDOM.choice(MONTH_ENDS[6:22], 200)})


@pytest.fixture
def prepared(spark, tmp_path):
    def make(statements=STATEMENTS, lag=0, **settings):
        history = {
            "frame": statements,
            "date": "when",
            "columns": ["balance", "late"],
            "lag_months": lag,
        }
        conf = {
            "job": "bad_account",
            "data": ACCOUNTS,
            "key": "id",
            "snapshot": "seen",
            "output": "unused",
        }
        conf |= {"histories": [history], "label": {"days_past_due": "late"}} | settings
        config = with_listed_features(spark, load_config(conf))
        population = prepare(spark, config, partial(label_rows, config), tmp_path / uuid4().hex)
        return population, population.frame.toPandas().sort_values("id", ignore_index=True), config

    return make


def with_ages(statements):
    rows = statements.merge(ACCOUNTS).sort_values("when")
    return rows.assign(age=rows["seen"].map(MONTH_ENDS.index) - rows["when"].map(MONTH_ENDS.index))


def test_features_and_labels_equal_a_plain_reading_of_the_statements(prepared):
    population, found, config = prepared(lag=1)
    rows = with_ages(STATEMENTS)
    assert len(population.features) == 50
    assert_allclose(
        found["balance_mean_6m"], rows[rows["age"].between(1, 6)].groupby("id")["balance"].mean()
    )
    assert_allclose(found["late_last"], rows[rows["age"] >= 1].groupby("id")["late"].last())

    already = rows[rows["age"] >= 0].groupby("id")["late"].last() >= 90
    immature = ACCOUNTS["seen"].map(MONTH_ENDS.index) + 12 > 29
    worst = rows[rows["age"].between(-12, -1)].groupby("id")["late"].max()
    unclear = ~already & ~immature & (worst == 60)
    kept = ~already & ~immature & ~unclear
    assert ((found[PART] >= 0) == kept).all()
    assert (found[TARGET][kept] == (worst[kept] >= 90)).all()
    removed = population.waterfall.set_index("step")["removed"]
    assert removed["already bad at the snapshot"] == already.sum()
    assert removed["indeterminate"] == unclear.sum() > 0
    rolls = roll_rates(population, config)["roll_rates"].query("horizon == 'worst in the window'")
    assert rolls.groupby("to")["rows"].sum()["60-89"] == (worst[~immature] == 60).sum()


def test_changing_any_row_after_a_snapshot_changes_none_of_its_features(prepared):
    rows = with_ages(STATEMENTS)
    future = rows["age"] < 0
    changed = rows.assign(
        balance=rows["balance"] + 10**6 * future, late=rows["late"].mask(future, 30)
    )
    changed = changed[~future | (RANDOM.random(len(rows)) < 0.7)]

    def features(statements):
        bureau = {
            "frame": statements[["id", "when", "balance"]],
            "as_of": "when",
            "prefix": "b_",
            "name": "bureau",
        }
        population, found, _ = prepared(
            statements[STATEMENTS.columns], joins=[bureau], features=["b_*"]
        )
        return found[population.features], found[TARGET]

    (before, labels), (after, other_labels) = features(rows), features(changed)
    assert "b_balance" in before
    pd.testing.assert_frame_equal(before, after)
    assert not labels.equals(other_labels)


def test_an_as_of_join_takes_the_latest_row_that_was_known(prepared):
    pulls = pd.DataFrame(
        [
            (number, date(2021, month, day), month)
            for number in range(200)
            for month, day in ((1, 10), (3, 31), (4, 1))
        ],
        columns=["id", "pulled", "score"],
    )
    join = {
        "frame": pulls,
        "as_of": "pulled",
        "lag_months": 1,
        "max_age_months": 4,
        "name": "bureau",
    }
    _, found, _ = prepared(joins=[join], features=["score"])
    by_month = found.groupby(found["seen"].str[:7])["score"].max().dropna().to_dict()
    assert by_month == {
        "2021-02": 1,
        "2021-03": 1,
        "2021-04": 3,
        "2021-05": 4,
        "2021-06": 4,
        "2021-07": 4,
    }
    with pytest.raises(ObligorError, match="one row for each key and date"):
        prepared(joins=[join | {"frame": pd.concat([pulls, pulls[:1]])}], features=["score"])


def test_labels_that_mature_after_the_test_snapshot_are_purged(prepared):
    settings = {
        "label": {"days_past_due": "late", "months": 3},
        "split": {"out_of_time_from": "2021-08-31"},
    }
    population, found, _ = prepared(**settings)
    assert found["seen"][found[PART].isin([0, 1])].max() == "2021-05-31"
    assert population.waterfall["step"].str.contains("matures after").any()
    _, found, _ = prepared(**settings, purge=False)
    assert found["seen"][found[PART].isin([0, 1])].max() == "2021-07-31"


def test_wide_statements_give_the_long_ones_features(prepared):
    wide = (
        with_ages(STATEMENTS)
        .query("0 <= age < 6")
        .pivot(index="id", columns="age", values="balance")
    )
    data = ACCOUNTS.join(wide.add_prefix("b"), on="id")
    _, found, _ = prepared(
        data=data, wide_history={"columns": {"wide": [f"b{age}" for age in range(6)]}}
    )
    for name in ("slope_3m", "ratio_6m", "change_6m", "max_3m", "ever_6m"):
        assert_allclose(found[f"wide_{name}"], found[f"balance_{name}"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"statements": pd.concat([STATEMENTS, STATEMENTS])}, "more than one statement in a month"),
        ({"statements": STATEMENTS.astype({"late": str})}, "gives string. Turn it into a number"),
        ({"statements": STATEMENTS.drop(columns="late")}, "no column 'late'"),
        ({"snapshot": None}, "need `snapshot`"),
        ({"protected": ["balance"]}, "'balance' is protected"),
        ({"features": ["zz*"]}, "no column matches"),
    ],
)
def test_mistakes_name_their_cause(prepared, settings, message):
    with pytest.raises(ObligorError, match=message):
        prepared(**settings)


@pytest.fixture
def in_tokyo(spark):
    before = spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    yield
    spark.conf.set("spark.sql.session.timeZone", before)


def at(text):
    return pd.Timestamp(text)


@pytest.mark.usefixtures("in_tokyo")
@pytest.mark.parametrize(
    ("seen", "known", "later", "zone"),
    [
        (20240331, 20240331.0, 20240401, "UTC"),
        (at("2024-03-15 09:00"), "15MAR2024:09:00:00", "15MAR2024:09:00:01", "UTC"),
        (at("2024-03-15 09:00"), at("2024-03-14"), at("2024-03-15"), "UTC"),
        ("2024-03-30", 202402, 202403, "UTC"),
        ("Mar-2024", date(2024, 3, 31), date(2024, 4, 1), "UTC"),
        (date(2024, 3, 15), at("2024-03-15 23:00Z"), at("2024-03-16 01:00Z"), "UTC"),
        (date(2024, 3, 15), at("2024-03-16 03:00Z"), at("2024-03-16 05:00Z"), "America/New_York"),
    ],
)
def test_a_row_is_known_at_the_end_of_its_grain(spark, tmp_path, seen, known, later, zone):
    pulls = pd.DataFrame({"id": 1, "pulled": [known, later], "score": [1, 2]})
    join = {"frame": pulls, "key": "id", "as_of": "pulled"}
    plan = Plan(joins=[join], snapshot="seen", time_zone=zone)
    main = open_source(spark, Source(frame=pd.DataFrame({"id": [1], "seen": [seen]})), [])
    assert assemble(spark, main, plan, ["score"], {}, tmp_path).frame.first()["score"] == 1


@pytest.mark.usefixtures("in_tokyo")
def test_an_estimator_takes_a_timestamps_date_in_utc(spark):
    frame = spark.sql("SELECT TIMESTAMP '1970-01-02 23:00:00Z' AS seen")
    assert frame.select(readable(frame, "seen")).first()[0] == 1


def test_spark_and_numpy_count_months_alike(spark):
    numbers = [20240331, 20240229, 202403, 202413, 20241301, 19000101, -3, 7.5, 2024]
    expected = [24290, 24289, 24290, 202413, 20241301, 22800, -3, 7, 2024]
    frame = spark.createDataFrame([(float(each),) for each in numbers], "x double")
    assert [row[0] // 1 for row in frame.select(month_number(frame, "x", "")).collect()] == expected
    assert list(map(month_index, numbers)) == expected


def test_long_keys_never_match_through_doubles(spark, tmp_path):
    def scores(ours, theirs):
        join = {"frame": pd.DataFrame({"id": theirs, "score": 1}), "key": "id"}
        main = open_source(spark, Source(frame=pd.DataFrame({"id": ours})), [])
        frame = assemble(spark, main, Plan(joins=[join]), ["score"], {}, tmp_path).frame
        return [row["score"] for row in frame.orderBy("id").collect()]

    assert scores([7, 2**53, 2**53 + 1], ["7.0", str(2**53 + 1)]) == [1, None, 1]
    with pytest.raises(ObligorError, match="'id' has 1 keys that are too long"):
        scores([7, 2**53, 2**53 + 1], [7.0, 2.0**53])
