"""A value of which training says nothing is neutral, alike in NumPy, SQL and contributions."""

from dataclasses import replace
from functools import partial

import duckdb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from helpers import column_blocks
from obligor.algorithms.ensemble.segments import fit_segments
from obligor.algorithms.learners.forest import Forest, Node
from obligor.algorithms.learners.registry import fit_learner
from obligor.algorithms.preprocessing.profile import Roles, profile_data
from obligor.algorithms.preprocessing.treatments import fit_treatments
from obligor.algorithms.preprocessing.unseen import UNSEEN
from obligor.algorithms.survival.forest import fit_survival_forest
from obligor.algorithms.survival.spells import Spells
from obligor.core.blocks import scramble
from obligor.core.passes import run, through
from obligor.core.stored import decode, encode
from obligor.export.query import Query
from obligor.export.terms import RawColumns
from obligor.settings import learners
from obligor.settings.features import TreatmentSettings
from obligor.settings.registry import columns_read
from obligor.settings.segments import SegmentSettings
from obligor.settings.survival import SurvivalForestSettings


def applicants(rows=8000):
    """Each column's commonest value is far from the average risk, and so is `arrears`' one code."""
    random = np.random.default_rng(0)
    late = (random.random(rows) < 0.45).astype(float)
    arrears = random.choice([-7.0, 1.0, 2.0], rows, p=[0.5, 0.25, 0.25])
    home = random.choice(["own", "rent"], rows, p=[0.55, 0.45]).astype(object)
    y = random.random(rows) < expit(2 * (late + (arrears > 0) + (home == "rent")) - 3)
    home[:3], y[:3] = "squat", True
    return pd.DataFrame({"late": late, "arrears": arrears, "home": home, "y": y})


def treat(rows):
    blocks = column_blocks(rows, 3000)
    roles = Roles(("late", "arrears"), ("home",), "y")
    profile = run(profile_data(roles, {"arrears": [-7, -8]}), blocks)
    return blocks, profile, run(fit_treatments(profile, TreatmentSettings(interactions=0)), blocks)


def in_sql(inputs, frame, write):
    query = Query("duckdb", "new")
    value = write(RawColumns.read(query, inputs, {}))
    sql = query.select([], {"value": value})
    return duckdb.connect().register("new", frame).sql(sql).df()["value"].to_numpy()


BLOCKS, PROFILE, TREATMENTS = treat(applicants())
USUAL = {"late": 1.0, "arrears": 2.0, "home": "own"}
CASES = [  # The column, its safest and riskiest values, and one that training never saw.
    ("late", 0.0, 1.0, np.nan),
    ("arrears", -7.0, 2.0, np.nan),
    ("arrears", -7.0, 2.0, -8.0),
    ("home", "own", "rent", "boat"),
    ("home", "own", "rent", None),
]
NEW = pd.DataFrame([USUAL | {column: value} for column, *values in CASES for value in values])
(NEW_COLUMNS,) = column_blocks(NEW)


@pytest.mark.parametrize(
    "settings",
    [
        learners.LogisticSettings(),
        learners.ScorecardSettings(),
        learners.BoostedScorecardSettings(trees=150),
        learners.BoostedTreesSettings(trees=60, max_depth=3),
        learners.RandomForestSettings(trees=10, column_share=1),
    ],
    ids=lambda settings: type(settings).__name__,
)
def test_an_unseen_value_scores_midway_by_every_path(settings):
    design = TREATMENTS.design(columns_read(settings))
    fit = fit_learner(PROFILE.shape(design, True), settings)
    model = run(through(partial(PROFILE.block, design), fit), BLOCKS)
    design, model = decode(encode((design, model)))
    x = design.matrix(NEW_COLUMNS)
    scores = model.predict(x)
    averaged = expit(scores) if isinstance(settings, learners.RandomForestSettings) else scores
    safest, riskiest, unseen = averaged.reshape(-1, 3).T
    assert_allclose((unseen - safest) / (riskiest - safest), 0.47, atol=0.1)

    by_column = model.contributions(x) @ design.ownership(TREATMENTS.inputs.names)
    assert np.ptp(scores - by_column.sum(axis=1)) < 1e-9
    own = by_column[np.arange(2, len(NEW), 3), [0, 1, 1, 2, 2]]
    assert_allclose(own, 0, atol=0.1)
    written = in_sql(TREATMENTS.inputs, NEW, lambda raw: model.sql(raw.query, raw.matrix(design)))
    assert_allclose(written, scores, atol=1e-9)


def test_unseen_values_are_counted():
    assert TREATMENTS.inputs.count_unseen(NEW_COLUMNS) == {"home": 2, "late": 1, "arrears": 2}


def test_a_tree_averages_both_sides_and_still_reads_the_other_columns():
    root = Node(0, 10, left=1, right=2, column=0, cut=5)
    inner = Node(0, 4, left=3, right=4, column=1, cut=0, missing_left=True)
    forest = Forest.of(1, [[root, Node(10, 6), inner, Node(20, 1), Node(40, 3)]])
    x = np.array([[UNSEEN, -1], [UNSEEN, 1], [UNSEEN, np.nan], [9, UNSEEN], [UNSEEN, UNSEEN]])
    assert_allclose(forest.predict(x), 1 + np.array([14, 22, 14, 35, 20]))


def test_a_survival_forest_scores_an_unseen_value_midway():
    rows = applicants()
    design = TREATMENTS.raw
    spells = replace(
        Spells.of(design.training_matrix(column_blocks(rows)[0])),
        stop=np.where(rows["y"], 1.0, 2.0),
        status=rows["y"].to_numpy(int),
        key=scramble(np.arange(len(rows), dtype=np.uint64)),
    )
    settings = SurvivalForestSettings(trees=40, max_depth=4, column_share=1, oob_rows=0)
    forest = run(fit_survival_forest(PROFILE.shape(design, False), settings), [spells])
    risk = decode(encode(forest)).risk(Spells.of(design.matrix(NEW_COLUMNS)))
    safest, riskiest, unseen = risk.reshape(-1, 3).T
    assert_allclose((unseen - safest) / (riskiest - safest), 0.47, atol=0.15)


def test_an_unseen_value_takes_the_larger_segment():
    settings = SegmentSettings(first_layer=8, second_layer=1)
    segments = run(fit_segments(PROFILE, TREATMENTS.raw, TREATMENTS.treated, settings), BLOCKS)
    own, _, boat, _, _, blank = segments.numbers(NEW_COLUMNS)[-6:]
    assert own == boat == blank
    for condition in {each for leaf in segments.leaves for each in leaf}:
        written = in_sql(TREATMENTS.inputs, NEW, partial(RawColumns.condition, condition=condition))
        assert written.tolist() == condition.holds(NEW_COLUMNS).tolist()


def test_a_new_category_joins_a_long_tail_of_rare_ones():
    rows = applicants()
    rows.loc[:299, "home"] = [f"estate {number}" for number in range(300)]
    design = treat(rows)[2].raw
    x = pd.DataFrame(design.matrix(NEW_COLUMNS), columns=design.names)
    assert x["home=(other)"].iloc[[-4, -1]].tolist() == [1, UNSEEN]
