"""How each group's approvals and scores differ from a control group's, and how well it is scored.

A row counts in a group by its share in it, so groups given as probabilities need no code of their
own. Errors are sandwich estimates, which allow for weights and for a row that is in two groups.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from obligor.algorithms.fairness.groups import MISSING, SMALL, Groups
from obligor.algorithms.metrics.calibration import calibration_of, calibration_terms
from obligor.algorithms.metrics.normal import Z_95
from obligor.algorithms.metrics.ranking import rank_scores
from obligor.algorithms.metrics.score_cells import LEAST_ROWS
from obligor.core.passes import Fit, together, total


@dataclass(frozen=True)
class Decisions:
    """Scored rows, with each one's share in each group of an attribute."""

    shares: np.ndarray
    weight: np.ndarray
    approved: np.ndarray
    score: np.ndarray
    probability: np.ndarray
    bad: np.ndarray

    def __len__(self) -> int:
        return len(self.weight)

    @property
    def weights(self) -> np.ndarray:
        """Rows by groups."""
        return self.shares * self.weight[:, None]


Outcome: TypeAlias = Callable[[Decisions], np.ndarray]


class Means(NamedTuple):
    """Of some outcome, in each group."""

    values: np.ndarray
    covariance: np.ndarray
    """Of the estimates."""

    def ratios(self, control: int, name: str) -> dict[str, np.ndarray]:
        """With the interval of the logarithm, which for plain groups is Katz's."""
        relative = self.covariance / np.outer(self.values, self.values)
        reach = Z_95 * np.sqrt(_variance_of_gaps(relative, control))
        reach[control] = np.nan
        ratio = self.values / self.values[control]
        return {
            name: ratio,
            f"{name}_low": ratio / np.exp(reach),
            f"{name}_high": ratio * np.exp(reach),
        }


def _variance_of_gaps(covariance: np.ndarray, control: int) -> np.ndarray:
    gaps = np.diag(covariance) + covariance[control, control] - 2 * covariance[control]
    return np.maximum(gaps, 0)


def _weighted_means(outcome: Outcome) -> Fit[Means]:
    weight, summed = yield from total(
        lambda rows: (rows.weights.sum(axis=0), outcome(rows) @ rows.weights)
    )
    weight = np.where(weight > 0, weight, np.nan)
    means = summed / weight

    def products(rows: Decisions) -> np.ndarray:
        influence = rows.weights * (outcome(rows)[:, None] - means) / weight
        return influence.T @ influence

    return Means(means, (yield from total(products)))


def _regressed_means(outcome: Outcome) -> Fit[Means]:
    """The least-squares coefficients of the outcome on the probabilities."""
    gram, summed = yield from total(
        lambda rows: (rows.shares.T @ rows.weights, outcome(rows) @ rows.weights)
    )
    inverse = np.linalg.pinv(gram, hermitian=True)
    means = inverse @ summed

    def products(rows: Decisions) -> np.ndarray:
        influence = rows.weights * (outcome(rows) - rows.shares @ means)[:, None]
        return influence.T @ influence

    return Means(means.clip(0), inverse @ (yield from total(products)) @ inverse)


def _sums(rows: Decisions) -> dict[str, np.ndarray]:
    weights = rows.weights
    terms = calibration_terms(rows.bad[:, None], weights, rows.probability[:, None])
    return {name: term.sum(axis=0) for name, term in terms.items()} | {
        "rows": rows.shares.sum(axis=0),
        "squares": rows.score**2 @ weights,
    }


def _of_group(group: int, rows: Decisions) -> tuple[np.ndarray, ...]:
    weight = rows.shares[:, group] * rows.weight
    inside = weight > 0
    return rows.bad[inside], weight[inside], rows.probability[inside]


def _score_differences(scores: Means, sums: pd.DataFrame, control: int) -> dict[str, np.ndarray]:
    """Cohen's d: the gap in mean score over the two groups' pooled standard deviation."""
    weight = (sums["goods"] + sums["bads"]).to_numpy()
    rows = sums["rows"].to_numpy() + sums["rows"][control]
    squares = sums["squares"].to_numpy() - weight * scores.values**2
    pooled = (squares + squares[control]) / (weight + weight[control]) * rows / (rows - 2)
    difference = (scores.values - scores.values[control]) / np.sqrt(pooled)
    variance = _variance_of_gaps(scores.covariance, control) / pooled + difference**2 / (2 * rows)
    reach = Z_95 * np.sqrt(variance)
    reach[control] = np.nan
    return {
        "mean_score": scores.values,
        "score_difference": difference,
        "score_difference_low": difference - reach,
        "score_difference_high": difference + reach,
    }


def compare_groups(groups: Groups) -> Fit[pd.DataFrame]:
    """Runs on blocks of `Decisions`. The index is each group's position in `groups.labels`."""
    fits: dict[Any, Fit[Any]] = {
        "sums": total(_sums),
        "approved": _weighted_means(lambda rows: rows.approved),
        "score": _weighted_means(lambda rows: rows.score),
    }
    if groups.are_probabilities:
        fits["regressed"] = _regressed_means(lambda rows: rows.approved)
    positions = range(len(groups.labels))
    fits |= {group: rank_scores(partial(_of_group, group)) for group in positions}
    done = yield from together(fits)

    sums = pd.DataFrame(done["sums"])
    approved: Means = done["approved"]
    is_large = sums["rows"] >= LEAST_ROWS
    control = groups.control
    if control is None:
        is_eligible = is_large & ~np.isin(groups.labels, [MISSING, SMALL])
        control = int(np.where(is_eligible, approved.values, -1).argmax())
    rankings = [done[group].each[0] for group in positions]
    with np.errstate(divide="ignore", invalid="ignore"):  # A group may have no row, or no approval.
        figures = {"approved": approved.values} | approved.ratios(control, "approval_ratio")
        if groups.are_probabilities:
            figures |= done["regressed"].ratios(control, "regression_ratio")
        figures |= _score_differences(done["score"], sums, control)
    table = pd.DataFrame(figures).replace([np.inf, -np.inf], np.nan)
    table["auc"] = [ranking.auc for ranking in rankings]
    table[["auc_low", "auc_high"]] = [ranking.interval() for ranking in rankings]
    table = table.join(calibration_of(sums).drop(columns="z"))
    table[~is_large] = np.nan
    names = {"group": groups.labels, "control": groups.labels[control]}
    table = pd.DataFrame(names | {"rows": sums["rows"].round().astype(int)}).join(table)
    return table[table["rows"] > 0]
