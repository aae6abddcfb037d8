from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import kendalltau

from helpers import as_spark, borrowers
from obligor import metrics, models
from obligor.algorithms.learners import trees
from obligor.algorithms.preprocessing.profile import Roles, profile_data
from obligor.core.passes import total
from obligor.data.typed import ValueReader
from obligor.engine import collective, compat, delta_jars, session, table
from obligor.engine.sampled import SampledTable
from obligor.errors import ObligorError, ObligorWarning
from obligor.export.query import Query


def test_own_cache_is_released_on_error_and_the_callers_is_kept(spark):
    frame = spark.range(3).selectExpr("double(id) AS c0").repartition(5).cache()
    frame.count()
    cached = spark.sparkContext._jsc.getPersistentRDDs
    before = cached().size()

    def refuse(block):
        raise ObligorError("a kernel's own message")

    def fit():
        for _ in range(3):
            assert (yield from total(len)) == 3
        assert cached().size() == before + 1
        yield from total(refuse)

    with (
        pytest.raises(ObligorError, match=r"^a kernel's own message$"),
        table.open_table(frame, ["c0"], "spark") as rows,
    ):
        rows.run(fit())
    assert cached().size() == before
    assert frame.storageLevel.useMemory
    frame.unpersist()


@pytest.fixture
def boosting(monkeypatch):
    monkeypatch.setattr(trees, "DRIVER_ROWS", 1000)
    monkeypatch.setattr(trees, "_TUNED_ROWS", 10)
    return models.BoostedTrees(
        features_col=["balance", "age", "home"], label_col="income", column_share=1
    )


@pytest.mark.parametrize(("files", "has_barrier"), [(1, True), (2, True), (2, False)])
def test_boosting_across_workers_equals_boosting_here(
    spark, tmp_path, monkeypatch, boosting, files, has_barrier
):
    """With one file, one of the two workers has no rows."""
    monkeypatch.setattr(collective, "allows_barrier", lambda spark: has_barrier)
    monkeypatch.setattr(trees, "_FALLBACK_CELLS", 10_000)
    rows = borrowers(3000)
    frame = as_spark(spark, rows, tmp_path, files)
    here, there = (boosting.fit(frame, {boosting.execution: each}) for each in ("local", "spark"))
    assert_allclose(there.predict(rows), here.predict(rows), rtol=1e-4)
    assert there.notes == ()


def test_workers_that_do_not_all_get_a_slot_go_on_with_fewer(
    spark, tmp_path, monkeypatch, boosting
):
    monkeypatch.setattr(collective, "allows_barrier", lambda spark: False)
    monkeypatch.setattr(collective, "MEETING_SECONDS", 3)
    monkeypatch.setattr(compat, "task_slots", lambda spark: 3)
    monkeypatch.setattr(trees, "_FALLBACK_CELLS", 10_000)
    frame = as_spark(spark, borrowers(3000), tmp_path, 2)
    assert boosting.fit(frame, {boosting.execution: "spark"}).notes == ()


def test_trees_say_when_they_fall_back_to_a_sample(spark, tmp_path, monkeypatch, boosting):
    monkeypatch.setattr(table, "answer_jointly", lambda work, request: None)
    monkeypatch.setattr(trees, "_FALLBACK_CELLS", 10_000)
    with pytest.warns(ObligorWarning, match="sample of about 2,000 of 3,000 .* work together"):
        boosting.fit(as_spark(spark, borrowers(3000), tmp_path), {boosting.execution: "spark"})


@pytest.mark.parametrize("driver_cells", [0, table.LIGHT_CELLS])
def test_large_metrics_equal_their_definitions(spark, tmp_path, monkeypatch, driver_cells):
    monkeypatch.setattr(table, "LIGHT_CELLS", driver_cells)
    random = np.random.default_rng(0)
    actual = np.exp(random.normal(11, 0.5, 210_000))
    rows = pd.DataFrame(
        {"label": actual, "prediction": actual * np.exp(random.normal(0, 0.4, 210_000))}
    )
    rows["old"] = np.where(np.arange(210_000) % 10 == 0, np.nan, 60_000.0)
    frame = as_spark(spark, rows, tmp_path, 3)
    exact = (kendalltau(rows["label"], rows["prediction"]).statistic + 1) / 2
    assert metrics.concordance(frame).value == pytest.approx(exact, abs=1e-12)
    sampled = metrics.sampled_concordance(frame)
    assert sampled.value == pytest.approx(exact, abs=4 * sampled.standard_error)
    close, old_close = ((rows[name] / actual - 1).abs() <= 0.2 for name in ("prediction", "old"))
    above, called, shared = actual > 60_000, rows["prediction"] > 60_000, rows["old"].notna()
    assert metrics.wpe(frame) == pytest.approx(close.mean())
    assert metrics.one_tail_accuracy(frame) == pytest.approx(above[called].mean())
    assert metrics.capture_rate(frame) == pytest.approx(called[above].mean())
    assert metrics.classification_accuracy(frame) == pytest.approx((above == called).mean())
    assert metrics.classification_area(frame).lift > 0
    assert metrics.vingtiles(frame)["rows"].tolist() == [10_500] * 20
    assert metrics.scorable_rate(frame, "old") == pytest.approx(0.9)
    inside = (rows["old"] <= actual) & (actual <= rows["prediction"])
    assert metrics.interval_coverage(frame, "label", "old", "prediction") == pytest.approx(
        inside[shared].mean()
    )
    lift = close[shared].mean() / old_close[shared].mean() - 1
    assert metrics.lift(frame, "label", "prediction", "old") == pytest.approx(lift)


def test_missing_delta_jars_name_the_ways_out(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("OBLIGOR_DELTA_JARS", raising=False)
    monkeypatch.setattr(delta_jars, "_resolve", lambda artifact, work: False)
    with pytest.raises(
        ObligorError, match=r"(?s)could not be fetched.*format: parquet.*OBLIGOR_DELTA_JARS"
    ):
        delta_jars.delta_jars()
    assert not list((tmp_path / "obligor").iterdir())


def test_missing_java_names_the_command(monkeypatch):
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ObligorError, match=r"needs Java 17 or 21.*install"):
        session._launch_jvm()


def test_a_job_in_another_thread_leaves_the_callers_session_running(spark):
    def use():
        with session.session_for(None, delta=True) as found:
            return found.sparkContext

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(use).result() is spark.sparkContext
    assert spark.range(3).count() == 3


@pytest.mark.parametrize(
    ("learner", "levels", "in_jvm"),
    [
        (models.LinearRegression, ["Rent", "own"], True),
        (models.MARS, ["Rent", "own"], True),
        (models.LinearRegression, ["O'Hare", "own"], False),
        (models.LinearRegression, ["İZMİR", "own"], True),
        (models.LinearRegression, ["ZÜRICH", "own"], False),
        (models.LinearRegression, [1e7, 2.5], False),
        (models.BoostedTrees, ["Rent", "own"], False),
    ],
)
def test_scoring_stays_in_the_jvm_only_where_it_is_the_same(spark, learner, levels, in_jvm):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"a.${b}": random.normal(size=400), "home": random.choice(levels, 400)})
    rows["label"] = rows["a.${b}"].abs() + (rows["home"] == levels[0]) + random.normal(0, 0.1, 400)
    rows.loc[:2, "a.${b}"] = np.nan, np.inf, -np.inf
    estimator = learner(features_col=["a.${b}", "home"], categorical=["home"])
    model = estimator.fit(spark.createDataFrame(rows))
    if isinstance(levels[0], str):
        rows.loc[3:5, "home"] = f" {levels[0].upper()} ", "unseen", None
    scored = model.transform(spark.createDataFrame(rows))

    assert ("EvalPython" not in scored._jdf.queryExecution().optimizedPlan().toString()) == in_jvm
    assert scored.columns == [*rows, "prediction"]
    assert_allclose([row.prediction for row in scored.collect()], model.predict(rows), atol=1e-12)


def test_a_name_like_a_variable_is_never_substituted(spark):
    name = "opened ${env:HOME}"
    frame = spark.createDataFrame([("2020-03-04",)], [name])
    assert ValueReader(None, roles={name.lower(): "date"}).read_derived(
        frame, [name]
    ).first().asDict() == {name: date(2020, 3, 4)}
    with pytest.raises(ObligorError, match="as a variable"):
        Query("spark", "input").quoted(name)


def test_a_kept_sample_answers_as_the_table_does_without_a_pass(spark, tmp_path):
    rows = borrowers(3000).assign(key=np.random.default_rng(0).integers(-(2**62), 2**62, 3000))
    names = ["balance", "age", "home", "income", "key"]
    roles = Roles(("balance", "age"), ("home",), "income", key="key")
    with table.open_table(as_spark(spark, rows[names], tmp_path, 3), names, "spark") as whole:
        sampled = SampledTable(whole, names, "key", roles.usable, share=0.5)
        profile = sampled.run(profile_data(roles))
        design = profile.design(profile.inputs().levels, impute=True)
        for wanted, seed, passes in ((1000, 0, 0), (2000, 0, 1), (1000, 1, 1)):
            before = whole.passes
            drawn = sampled.run(profile.sample(design, wanted, seed))
            assert whole.passes - before == passes
            assert np.array_equal(drawn.x, whole.run(profile.sample(design, wanted, seed)).x)
