"""Boosted trees and random forests, through XGBoost.

XGBoost sees bin numbers, never raw values. The cuts are then the same under any partitioning,
keep double precision, and make the training rows an eighth of their size.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from obligor.algorithms.learners.fitted import Fitted
from obligor.algorithms.learners.forest import Forest
from obligor.algorithms.preprocessing.bins import bin_codes, constant_columns, find_cuts
from obligor.algorithms.solvers.compiled import MISSING_BIN
from obligor.algorithms.solvers.losses import LEAST_PD, log_odds, log_odds_sql
from obligor.algorithms.training_rows import TrainingSchema, sample
from obligor.core.blocks import Block, Draw, thin
from obligor.core.passes import AggregateRequest, Fit, Stack, ask, total
from obligor.core.sql import QueryBuilder
from obligor.core.stored import stored
from obligor.errors import ObligorError, suggest
from obligor.settings.learners import BoostedTreesSettings, RandomForestSettings, TreeSettings

# A table with more rows than this trains on the workers.
DRIVER_ROWS = 200_000
# One with no more than this is worth a search for the depth, and slow learning.
_TUNED_ROWS = 50_000
# Deep trees on such a table have small leaves, each shrunk by this share of all the rows' weight.
_DEEP_SHRINKAGE = 0.012
# With more than this, slow learning doubles the time and gains next to nothing.
_BRISK_ROWS = 500_000
# Where the cluster cannot run workers in step, the driver trains on at most this many cells.
_FALLBACK_CELLS = 100_000_000
# Threads gain little on a smaller table, and on a busy machine their waiting costs tenfold.
_THREADED_CELLS = 3_000_000
_NODE_FIELDS = (
    *("left_children", "right_children", "split_indices", "split_conditions"),
    *("default_left", "sum_hessian", "loss_changes"),
)


def _from_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    fields["gives_probability"] = fields.pop("gives_chance")
    return fields


@stored("trees", _from_format_1)
@dataclass(frozen=True, kw_only=True)
class Trees(Fitted):
    forest: Forest
    gains: np.ndarray
    gives_probability: bool = False
    """The leaves of a classifying forest are bad rates, which `predict` turns into log odds."""

    def predict(self, x: np.ndarray) -> np.ndarray:
        scores = self.forest.predict(x)
        return log_odds(scores) if self.gives_probability else scores

    def contributions(self, x: np.ndarray) -> np.ndarray:
        steps = self.forest.contributions(x)
        if self.gives_probability:  # Stretched, so that they sum to the change in log odds.
            mean = self.forest.mean
            change = steps.sum(axis=1)
            change = np.where(np.abs(change) < 1e-9, 1e-9, change)
            steps *= ((log_odds(mean + change) - log_odds(mean)) / change)[:, None]
        return steps

    def sql(self, query: QueryBuilder, x: Sequence[str]) -> str:
        score = self.forest.sql(query, x)
        return log_odds_sql(query, score) if self.gives_probability else score

    def describe(self) -> dict[str, object]:
        depth = self.forest.depths.max()
        return {"description": f"{len(self.forest.roots)} trees of depth {depth}"}

    def summary(self) -> pd.DataFrame:
        shares = {"gain_share": self.gains / (self.gains.sum() or 1)}
        table = pd.DataFrame(shares, pd.Index(self.names, name="term"))
        return table.sort_values("gain_share", ascending=False, kind="stable")


def _coded(x: np.ndarray, cuts: tuple[np.ndarray, ...]) -> np.ndarray:
    """XGBoost refuses a matrix without columns, so that case gets one constant column."""
    return bin_codes(x, cuts) if cuts else np.zeros((len(x), 1), np.uint8)


@dataclass(frozen=True)
class _Plan:
    """One training run. With a `patience`, held-out rows decide the number of rounds."""

    parameters: dict[str, Any]
    rounds: int
    patience: int | None = None
    held_out_share: float = 0.0


@dataclass(frozen=True)
class _Booster:
    json: str
    rounds: int
    held_out_error: float


@dataclass(frozen=True)
class _Encoder:
    cuts: tuple[np.ndarray, ...]
    y_mean: float
    y_spread: float
    seed: int

    def encode(self, block: Block) -> Block:
        y = (block.y - self.y_mean) / self.y_spread
        return replace(block, x=_coded(block.x, self.cuts), y=y)

    def gather(self, share: float, block: Block) -> Stack:
        return self.encode(thin(share, self.seed, block)).stacked()

    def matrices(self, rows: Block, held_out_share: float) -> list[Any]:
        """XGBoost's matrices of the training rows and of any held-out ones."""
        import xgboost

        # Showing XGBoost every bin once spares it from sketching the quantiles of the rows.
        highest = list(map(len, self.cuts)) or [0]
        every_bin = np.minimum.outer(np.arange(MISSING_BIN), highest)
        matrix = partial(xgboost.QuantileDMatrix, missing=MISSING_BIN)
        matrices = [matrix(every_bin.astype(np.uint8))]
        held_out = rows.uniform(Draw.EARLY_STOPPING, self.seed) < held_out_share
        for part in (rows.take(~held_out), rows.take(held_out)) if held_out_share else (rows,):
            x = np.ascontiguousarray(part.x)
            matrices.append(matrix(x, part.y, weight=part.weight, ref=matrices[-1]))
        return matrices[1:]

    def decode(self, booster: str, base: float) -> tuple[Forest, np.ndarray]:
        """XGBoost's JSON as trees on raw values, and each column's gain."""
        edges = np.full((max(len(self.cuts), 1), MISSING_BIN + 2), np.inf)
        edges[:, 0] = -np.inf
        for own, cuts in zip(edges, self.cuts, strict=False):
            own[1 : len(cuts) + 1] = cuts
        trees = json.loads(booster)["learner"]["gradient_booster"]["model"]["trees"]
        left, right, column, bound, missing_left, weight, gain = (
            np.concatenate([tree[name] for tree in trees]) for name in _NODE_FIELDS
        )
        is_split = left >= 0
        column = np.where(is_split, column, 0)
        cut = edges[column, np.ceil(bound).clip(0, MISSING_BIN + 1).astype(int)]
        value = bound * self.y_spread  # A leaf keeps its value where a split keeps its bound.
        nodes = np.column_stack([value, weight, left, right, column, cut, missing_left])
        ends = np.cumsum([len(tree["left_children"]) for tree in trees])
        gains = np.bincount(column[is_split], gain[is_split], len(self.cuts)).astype(float)
        return Forest.of(base, np.split(nodes, ends[:-1])), gains

    def grow_on_worker(self, plan: _Plan, stack: Stack | None) -> _Booster:
        nothing = np.zeros(0)
        empty = Block(np.zeros((0, len(self.cuts))), nothing, nothing, nothing.astype(np.uint64))
        rows = Block(*stack.arrays()) if stack else self.encode(empty)
        return _grow(plan, self.matrices(rows, plan.held_out_share))


def _grow(plan: _Plan, matrices: list[Any]) -> _Booster:
    import xgboost

    small = matrices[0].num_row() * matrices[0].num_col() < _THREADED_CELLS
    booster = xgboost.train(
        plan.parameters | ({"nthread": 1} if small else {}),
        matrices[0],
        plan.rounds,
        evals=[(matrix, "held_out") for matrix in matrices[1:]],
        early_stopping_rounds=plan.patience,
        verbose_eval=False,
    )
    rounds = plan.rounds
    error = np.nan
    if plan.patience:
        rounds = booster.best_iteration + 1
        error = booster.best_score
    return _Booster(booster[:rounds].save_raw("json").decode(), rounds, error)


def _shared_parameters(schema: TrainingSchema, settings: TreeSettings) -> dict[str, Any]:
    for name in settings.monotone.keys() - set(schema.names):
        hint = suggest(name, schema.names)
        raise ObligorError(f"monotone: {name!r} is not a numeric feature.{hint}")
    parameters = {
        "tree_method": "hist",
        "base_score": 0.0,
        "min_child_weight": settings.min_leaf,
        "seed": settings.seed,
        "verbosity": 0,
    }
    if settings.monotone:
        signs = tuple(settings.monotone.get(name, 0) for name in schema.names)
        parameters["monotone_constraints"] = signs
    return parameters


def _boosting_plans(
    schema: TrainingSchema, settings: BoostedTreesSettings, rows: int, curvature: float = 1.0
) -> list[_Plan]:
    """The plans among which held-out rows choose. `curvature` is that of the average row's loss."""
    tuned = rows <= _TUNED_ROWS and not settings.trees
    brisk = rows > _BRISK_ROWS and not settings.trees
    parameters = _shared_parameters(schema, settings) | {
        "eta": settings.learning_rate or (0.05 if tuned else 0.2 if brisk else 0.1),
        "subsample": settings.row_share or (0.7 if rows <= _TUNED_ROWS else 1.0),
        "colsample_bynode": settings.column_share,
        "lambda": 5.0 if settings.shrinkage is None else settings.shrinkage,
    }
    if tuned:
        deep: dict[str, float] = {"max_depth": 6}
        if settings.shrinkage is None:
            deep["lambda"] = max(_DEEP_SHRINKAGE * rows * curvature, parameters["lambda"])
        shallow: dict[str, float] = {"max_depth": settings.max_depth or 3}
        shapes = [shallow] if settings.max_depth else [shallow, deep]
        plan = partial(_Plan, rounds=2000, patience=25, held_out_share=0.2)
        return [plan(parameters | shape) for shape in shapes]
    parameters["max_depth"] = settings.max_depth or 6
    if settings.trees:
        return [_Plan(parameters, settings.trees)]
    return [_Plan(parameters, rounds=1000, patience=10, held_out_share=min(0.1, 100_000 / rows))]


def _forest_plan(schema: TrainingSchema, settings: RandomForestSettings) -> _Plan:
    parameters = _shared_parameters(schema, settings) | {
        "eta": 1.0,
        "lambda": 1e-5,
        "num_parallel_tree": settings.trees,
        "max_depth": settings.max_depth,
        "subsample": settings.row_share,
        "colsample_bynode": settings.column_share,
    }
    return _Plan(parameters, rounds=1)


def _tuned(plans: list[_Plan], encoder: _Encoder, rows: Block) -> _Plan:
    """The plan and rounds that held-out rows favour, to be run on all the rows."""
    share = plans[0].held_out_share
    matrices = encoder.matrices(rows, share)
    if not all(matrix.num_row() for matrix in matrices):
        return _Plan(plans[0].parameters, 100)
    trials = [(plan, _grow(plan, matrices)) for plan in plans]
    plan, best = min(trials, key=lambda trial: trial[1].held_out_error)
    rounds = round(best.rounds * (1 + share / 2))  # More rows bear more trees.
    return _Plan(plan.parameters, rounds)


def _settings_of(plan: _Plan, grown: _Booster) -> dict[str, float]:
    """Those that would grow the same trees with no search."""
    names = {"max_depth": "max_depth", "learning_rate": "eta", "shrinkage": "lambda"}
    return {"trees": grown.rounds} | {name: plan.parameters[own] for name, own in names.items()}


def _logistic(plan: _Plan, bad_rate: float) -> _Plan:
    """XGBoost weighs a leaf by its curvature, which is p(1 - p) for each row."""
    least = plan.parameters["min_child_weight"] * bad_rate * (1 - bad_rate)
    changes = {"objective": "binary:logistic", "base_score": bad_rate, "min_child_weight": least}
    return replace(plan, parameters=plan.parameters | changes)


def grow_on_codes(rows: Block, trees: int, seed: int) -> Forest:
    """A quick regression on columns that are bin numbers already."""
    highest = np.where(rows.x == MISSING_BIN, 0, rows.x).max(axis=0, initial=0)
    rows = replace(rows, weight=rows.weight / (rows.weight.mean() if len(rows) else 1))
    spread = float(np.sqrt(rows.weight @ rows.y**2 / max(len(rows), 1))) or 1.0
    encoder = _Encoder(tuple(np.arange(1.0, top + 1.0) for top in highest), 0.0, spread, seed)
    settings = BoostedTreesSettings(
        trees=trees, max_depth=3, learning_rate=0.15, column_share=0.5, seed=seed
    )
    (plan,) = _boosting_plans(TrainingSchema((), len(rows)), settings, len(rows))
    matrices = encoder.matrices(replace(rows, y=rows.y / spread), 0)
    return encoder.decode(_grow(plan, matrices).json, 0.0)[0]


def _bad_rate(rows: Block) -> float:
    return float(np.clip(rows.weight @ rows.y / (rows.weight.sum() or 1), LEAST_PD, 1 - LEAST_PD))


def fit_trees(
    schema: TrainingSchema,
    settings: BoostedTreesSettings | RandomForestSettings,
    groups: list[list[int]] | None = None,
) -> Fit[Trees]:
    """With `groups` of columns, a tree's path keeps to one group."""
    wanted = min(schema.rows, settings.max_rows or schema.rows)
    rows = yield from sample(schema, min(wanted, DRIVER_ROWS), settings.seed)
    cuts = tuple(find_cuts(column, rows.weight) for column in rows.x.T)
    dropped = constant_columns(schema.names, rows.x, cuts)
    base = np.average(rows.y, weights=rows.weight)
    y_spread = np.sqrt(np.average((rows.y - base) ** 2, weights=rows.weight)) or 1.0
    encoder = _Encoder(cuts, base, y_spread, settings.seed)
    if isinstance(settings, RandomForestSettings):
        plans = [_forest_plan(schema, settings)]
    elif schema.binary:
        bad_rate = _bad_rate(rows)
        plans = _boosting_plans(schema, settings, wanted, bad_rate * (1 - bad_rate))
        plans = [_logistic(plan, bad_rate) for plan in plans]
        encoder = _Encoder(cuts, 0.0, 1.0, settings.seed)
        base = log_odds(bad_rate)
    else:
        plans = _boosting_plans(schema, settings, wanted)
    if groups:
        constraints = {"interaction_constraints": json.dumps(groups)}
        plans = [replace(plan, parameters=plan.parameters | constraints) for plan in plans]

    plan = plans[0]
    grown = None
    cause = "max_rows is set"
    gathered = encoder.encode(rows) if len(rows) == schema.rows else None
    del rows
    if wanted > DRIVER_ROWS:
        gather = partial(encoder.gather, wanted / schema.rows)
        grow = partial(encoder.grow_on_worker, plan)
        grown = yield from ask(AggregateRequest(gather, jointly=grow))
    if grown is None:
        if wanted * len(cuts) > _FALLBACK_CELLS:
            wanted = _FALLBACK_CELLS // len(cuts)
            cause = "this cluster's workers could not work together"
        if gathered is None:
            gathered = Block.unstack((yield from total(encoder.gather, wanted / schema.rows)))
        if plan.patience and wanted <= _TUNED_ROWS:
            plan = _tuned(plans, encoder, gathered)
        grown = _grow(plan, encoder.matrices(gathered, plan.held_out_share))

    forest, gains = encoder.decode(grown.json, float(base))
    note = f"Trained on a sample of about {wanted:,} of {schema.rows:,} rows, because {cause}."
    return Trees(
        names=schema.names,
        dropped=dropped,
        notes=(note,) if wanted < schema.rows else (),
        tuned=_settings_of(plan, grown) if plans[0].patience else {},
        forest=forest,
        gains=gains,
        gives_probability=schema.binary and isinstance(settings, RandomForestSettings),
    )
