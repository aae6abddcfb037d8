"""The search for less discriminatory alternatives: models with a feature dropped or swapped.

Group membership only judges a model. It is never among its columns, nor in its fit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from obligor.algorithms.fairness.probes import BinnedSample, auc_by_cell, cells_of, fit_probe
from obligor.algorithms.metrics.ranking import rank_scores
from obligor.core.passes import run
from obligor.settings.fairness import AlternativeSearch

_BUDGETS = (0.02, 0.05, 0.1, 0.2, 0.5, 1.0)
"""Shares of the most AUC that may be given up. The fairest model within each is shown."""
_CHANGE_COST = 0.0005
"""The AUC at which dropping or adding a feature is priced, so that no idle change is made."""
_LEAST_GAIN = 0.002
"""In the approval ratio. Less is the noise of a few rows crossing the cut-off."""
_WORTH_SHOWING = 0.005
"""The least gain in the ratio over the model listed before."""
_SWAPPED = 3
"""At each step, only so many of the drops that gain most parity are tried with a replacement."""

Columns = tuple[int, ...]


class Trial(NamedTuple):
    auc: float
    ratios: np.ndarray
    """Each group's approval rate over its control's."""


@dataclass(frozen=True)
class Comparisons:
    """Pairs of a group and its control, as each row's share in them: rows by pairs."""

    attributes: np.ndarray
    names: np.ndarray
    groups: np.ndarray
    controls: np.ndarray


class _Judge:
    """Measures scores on some of the rows, each at the same overall approval rate."""

    def __init__(self, search: "Alternatives", rows: np.ndarray) -> None:
        self.x = np.asfortranarray(search.x[rows])
        self.bad = search.bad[rows]
        self.weight = search.sample.weight[rows]
        self._approved_weight = search.approval_rate * self.weight.sum()
        shares = np.hstack([search.comparisons.groups, search.comparisons.controls])[rows]
        weights = shares * self.weight[:, None]
        self._means = weights / weights.sum(axis=0)
        groups, controls = np.split(self._means, 2, axis=1)
        odds = (1 - search.approval_rate) / search.approval_rate
        self.doubt = 2 * np.sqrt(odds * ((groups - controls) ** 2).sum(axis=0))
        """Two standard errors of each ratio, at parity."""

    def trial(self, score: np.ndarray) -> Trial:
        cells = cells_of(score)
        mass = np.bincount(cells, self.weight)
        # Ties at the cut-off are approved in part, or a coarse score would approve more.
        room = self._approved_weight - (np.cumsum(mass) - mass)
        approved = (room / np.where(mass > 0, mass, 1)).clip(0, 1)[cells]
        groups, controls = np.split(approved @ self._means, 2)
        ratios = groups / np.where(controls > 0, controls, np.nan)
        return Trial(auc_by_cell(cells, self.bad, self.weight), np.nan_to_num(ratios, nan=1.0))


class Alternatives:
    """Searches on the sample's training rows, and measures what it finds on its test rows."""

    def __init__(
        self,
        sample: BinnedSample,
        bad: np.ndarray,
        used: Sequence[int],
        comparisons: Comparisons,
        approval_rate: float,
    ) -> None:
        self.sample = sample
        self.bad = bad
        self.comparisons = comparisons
        self.approval_rate = approval_rate
        self.x = sample.log_odds(bad, sample.weight)
        self._start = tuple(used)
        self._training = training = _Judge(self, ~sample.is_test)
        self._test = _Judge(self, sample.is_test)
        self._quadratic = fit_probe(training.x, training.bad, training.weight, used)
        self._trials: dict[Columns, Trial] = {}

    def _tried(self, models: Sequence[Columns]) -> list[Columns]:
        if new := [model for model in models if model not in self._trials]:
            slopes = np.array([self._quadratic.slopes(model) for model in new])
            for model, score in zip(new, slopes @ self._training.x.T, strict=True):
                self._trials[model] = self._training.trial(score)
        return list(models)

    def _parity(self, model: Columns, attribute: str) -> float:
        """The lowest of the groups' ratios, each with the benefit of its doubt. 1 is parity.

        So the search neither chases a small group's noise nor pays to close a gap within it.
        """
        ratios = self._trials[model].ratios + self._training.doubt
        return min(ratios[self.comparisons.attributes == attribute].min(), 1.0)

    def _cost(self, model: Columns, against: Columns) -> float:
        return self._trials[against].auc - self._trials[model].auc

    def _price(self, model: Columns) -> float:
        """Of two models that are about as accurate, the one with fewer changes is cheaper."""
        return self._cost(model, self._start) + _CHANGE_COST * len({*model} ^ {*self._start})

    def _moves(self, model: Columns, attribute: str) -> list[Columns]:
        """Every drop, and the most promising drops with each unused feature put in."""
        without = [tuple(kept for kept in model if kept != column) for column in model]
        drops = self._tried(without) if len(model) > 1 else []
        if drops:
            without = sorted(drops, key=lambda drop: -self._parity(drop, attribute))[:_SWAPPED]
        spare = sorted(set(range(self.x.shape[1])) - {*model, *self._start})
        swaps = [tuple(sorted((*drop, column))) for drop in without for column in spare]
        return drops + self._tried(swaps)

    def _worth(self, attribute: str, model: Columns, move: Columns) -> tuple[float, float]:
        """Parity for its price. Failing that the most parity: twins must both go for a gain."""
        gain = self._parity(move, attribute) - self._parity(model, attribute)
        price = max(self._price(move) - self._price(model), _CHANGE_COST)
        return gain / price if gain >= _LEAST_GAIN else 0.0, gain

    def _explore(self, attribute: str, settings: AlternativeSearch) -> list[Columns]:
        """Every model met on a walk that takes the most parity for its AUC at each step."""
        (model,) = met = self._tried([self._start])
        for _ in range(settings.max_changes):
            if self._parity(model, attribute) == 1:
                break
            moves = [
                move
                for move in self._moves(model, attribute)
                if self._cost(move, self._start) <= settings.max_auc_loss
            ]
            met += moves
            if not moves:
                break
            model = max(moves, key=partial(self._worth, attribute, model))
        return met

    def _frontier(self, attribute: str, settings: AlternativeSearch) -> list[Columns]:
        met = self._explore(attribute, settings)
        frontier = [self._start]
        for budget in settings.max_auc_loss * np.array(_BUDGETS):
            within = [model for model in met if self._cost(model, self._start) <= budget]
            most = max(self._parity(model, attribute) for model in within)
            if most >= self._parity(frontier[-1], attribute) + _WORTH_SHOWING:
                fairest = (m for m in within if self._parity(m, attribute) > most - _LEAST_GAIN)
                frontier.append(min(fairest, key=self._price))
        return frontier

    def _refitted(self, model: Columns) -> np.ndarray:
        """Its scores of the test rows, by an exact fit."""
        training = self._training
        own = range(len(model))
        slopes = fit_probe(training.x[:, model], training.bad, training.weight, own).slopes(own)
        return self._test.x[:, model] @ slopes

    def search(self, attribute: str, settings: AlternativeSearch) -> pd.DataFrame:
        """The model of the present features, then ever fairer ones, all measured on test rows."""
        models = self._frontier(attribute, settings)
        scores = list(map(self._refitted, models))
        columns = (self._test.bad, self._test.weight, *scores)
        ranked = run(rank_scores(lambda block: block, len(models)), [columns])
        names = list(self.sample.bins)
        is_own = self.comparisons.attributes == attribute
        rows = []
        for number, (model, score) in enumerate(zip(models, scores, strict=True)):
            ratios = self._test.trial(score).ratios
            change = ranked.difference(number, 0)
            rows.append(
                {
                    "dropped": ", ".join(names[old] for old in self._start if old not in model),
                    "added": ", ".join(names[new] for new in model if new not in self._start),
                    "auc": ranked.each[number].auc,
                    "auc_change": change.value if number else np.nan,
                    "p_value": change.p_value if number else np.nan,
                    "group": self.comparisons.names[is_own][ratios[is_own].argmin()],
                    "approval_ratio": ratios[is_own].min(),
                    "training_ratio": self._trials[model].ratios[is_own].min(),
                    "other_attributes_ratio": min(ratios[~is_own], default=np.nan),
                }
            )
        return pd.DataFrame(rows)
