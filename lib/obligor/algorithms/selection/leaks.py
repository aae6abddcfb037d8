"""Finds the columns that give a target away, alone or together, on a sample of training rows.

A score's strength is its AUC on held-out rows or, for an amount, its squared rank correlation.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from obligor.core.blocks import Draw, uniform

Predictor: TypeAlias = Callable[[np.ndarray], np.ndarray]

_HELD_OUT_SHARE = 0.3
_FEWEST_HELD_OUT = 15
"""Of each class. With fewer, an honest score too often looks perfect."""
_BINS = 50
_PURE_ROWS = 30
_PURE_RATE = 0.98
"""No honest column marks that many accounts of which this share go bad."""
_RARE_ENOUGH = 0.35
"""Where more rows than this are bad, an honest column can have a pure tail."""
_BOOSTING = {"max_depth": 5, "eta": 0.3, "max_bin": 64, "tree_method": "hist", "nthread": 1}
_ROUNDS = 40
"""Few and long steps: a leak is the first thing that trees find."""
_LARGEST = float(np.finfo(np.float32).max)
"""XGBoost refuses more."""
_SUSPECTS = 20
"""The columns of most gain, which alone go into the linear probe and are shuffled."""
_SHARE_OF_BLAME = 0.25
"""A column is named if shuffling it costs this share of what shuffling the worst one does."""
_MOST_GROUPS = 15
"""Each costs a fit. Any further leaks are named once these have been dropped."""


def find_leaks(columns: pd.DataFrame, target: np.ndarray, limit: float) -> dict[str, str]:
    """Each likely leak with the evidence. `columns` is indexed by the hash of each row's key.

    One column may be as strong as `limit`. Many honest columns can pass that together, so they
    may come halfway from there to perfection.
    """
    keys = columns.index.to_numpy(np.int64).view(np.uint64)
    trial = _Trial(target, uniform(keys, Draw.VALIDATION, 0) < _HELD_OUT_SHARE)
    if not trial.can_judge:
        return {}
    numbers = pd.DataFrame({name: trial.as_numbers(values) for name, values in columns.items()})
    leaks: dict[str, str] = {}
    alone: dict[str, float] = {}
    for name, values in numbers.items():
        bins = _bins(values.to_numpy())
        is_filled = values.fillna(0).to_numpy() != 0
        alone[name] = trial.strength(trial.mean_by(bins)[trial.is_held_out])
        if alone[name] > limit:
            leaks[name] = f"alone it reaches {trial.worded(alone[name])}"
        elif marked := trial.rows_in_pure_bins(bins) or trial.rows_in_pure_bins(is_filled):
            leaks[name] = f"it marks {marked:,} sampled rows, and nearly all of them are bad"

    numbers = numbers.drop(columns=list(leaks))
    for _ in range(min(_MOST_GROUPS, numbers.shape[1] - 1)):
        strength, group = trial.strongest_group(numbers, (1 + limit) / 2)
        if not group:
            break
        evidence = f"a model that rests on {', '.join(group)} reaches {trial.worded(strength)}"
        leaks = leaks | {name: evidence for name in group if name not in leaks}
        # Its partners stay, since the amount lent gives away every column of repayments in turn.
        numbers = numbers.drop(columns=max(group, key=alone.__getitem__))
    return leaks


def _bins(values: np.ndarray) -> np.ndarray:
    """Between quantiles. A common value, such as 0, has a bin of its own, and so has missing."""
    present = values[~np.isnan(values)]
    cuts = np.quantile(present, np.linspace(0, 1, _BINS), method="lower") if len(present) else []
    distinct, counts = np.unique(cuts, return_counts=True)
    common = np.append(distinct[counts > 1], np.inf)  # NaN sorts above infinity.
    return np.searchsorted(distinct, values, "right") + np.searchsorted(common, values)


@dataclass(frozen=True)
class _Trial:
    target: np.ndarray
    is_held_out: np.ndarray

    @cached_property
    def is_binary(self) -> bool:
        return bool(np.isin(self.target, (0, 1)).all())

    @cached_property
    def label(self) -> np.ndarray:
        """An amount is fitted by its rank, so that a few large ones do not decide."""
        return self.target if self.is_binary else rankdata(self.target) / len(self.target)

    @property
    def can_judge(self) -> bool:
        held_out = self.target[self.is_held_out]
        commonest = np.unique(held_out, return_counts=True)[1].max(initial=0)
        return len(held_out) - commonest >= _FEWEST_HELD_OUT and not self.is_held_out.all()

    def worded(self, strength: float) -> str:
        return f"{'an AUC' if self.is_binary else 'a rank R2'} of {strength:.3f}"

    def strength(self, held_out_scores: np.ndarray) -> float:
        ranks = rankdata(held_out_scores)
        label = self.label[self.is_held_out]
        if self.is_binary:
            return 0.5 + (ranks[label == 1].mean() - ranks[label == 0].mean()) / len(ranks)
        return max(np.corrcoef(ranks, label)[0, 1], 0) ** 2 if np.ptp(ranks) else 0.0

    def mean_by(self, groups: np.ndarray) -> np.ndarray:
        """The mean label of each row's group on the fitting rows, with one average row added."""
        fitting = ~self.is_held_out
        sums = np.bincount(groups, self.label * fitting) + self.label[fitting].mean()
        return (sums / (np.bincount(groups, fitting) + 1))[groups]

    def as_numbers(self, values: pd.Series) -> np.ndarray:
        """Categories in order of their mean label. The rare ones are pooled, or they would fit."""
        if pd.api.types.is_float_dtype(values):
            return values.to_numpy()
        codes = pd.factorize(values)[0] + 2  # 0 is for the rare, and 1 for missing.
        return self.mean_by(np.where(np.bincount(codes)[codes] < _PURE_ROWS, 0, codes))

    def rows_in_pure_bins(self, bins: np.ndarray) -> int:
        """A column such as recoveries gives away only some bads, and so has a modest AUC."""
        if not self.is_binary or self.target.mean() > _RARE_ENOUGH:
            return 0
        rows = np.bincount(bins)
        is_pure = (rows >= _PURE_ROWS) & (np.bincount(bins, self.target) >= _PURE_RATE * rows)
        return int(rows[is_pure].sum())

    def strongest_group(self, numbers: pd.DataFrame, limit: float) -> tuple[float, list[str]]:
        """A model's strength on all columns and, if that is past the limit, those it rests on."""
        x = numbers.to_numpy().clip(-_LARGEST, _LARGEST)
        fitting = x[~self.is_held_out]
        held_out = x[self.is_held_out]
        trees, suspects = _fit_trees(fitting, self.label[~self.is_held_out])
        line = _fit_line(fitting, self.label[~self.is_held_out], suspects)
        predict = max(trees, line, key=lambda probe: self.strength(probe(held_out)))
        strength = self.strength(predict(held_out))
        if strength <= limit:
            return strength, []
        losses = pd.Series(0.0, numbers.columns[suspects])
        for name, column in zip(losses.index, suspects, strict=True):
            shuffled = held_out.copy()
            shuffled[:, column] = np.random.default_rng(0).permutation(held_out[:, column])
            losses[name] = strength - self.strength(predict(shuffled))
        blamed = losses[losses >= _SHARE_OF_BLAME * losses.max()]
        return strength, blamed.sort_values(ascending=False, kind="stable").index.tolist()


def _fit_trees(x: np.ndarray, label: np.ndarray) -> tuple[Predictor, list[int]]:
    """Also gives the columns of most gain."""
    import xgboost

    booster = xgboost.train(_BOOSTING, xgboost.DMatrix(x, label, nthread=1), _ROUNDS)
    gains = booster.get_score(importance_type="total_gain")
    ranked = sorted(range(x.shape[1]), key=lambda column: -np.sum(gains.get(f"f{column}", 0)))
    return booster.inplace_predict, ranked[:_SUSPECTS]


def _fit_line(x: np.ndarray, label: np.ndarray, columns: list[int]) -> Predictor:
    """On the columns and their logs, which finds the differences and ratios that trees miss."""

    def terms(rows: np.ndarray) -> np.ndarray:
        values = np.nan_to_num(rows[:, columns])
        return np.hstack([values, np.arcsinh(values)])

    design = terms(x)
    spread = design.std(axis=0)
    spread[spread == 0] = 1
    standardised = (design - design.mean(axis=0)) / spread
    # A slight ridge, so that two near copies get no huge and opposite slopes, nor the blame.
    gram = standardised.T @ standardised + 1e-4 * len(x) * np.eye(len(spread))
    slopes = np.linalg.solve(gram, standardised.T @ label) / spread
    return lambda rows: terms(rows) @ slopes
