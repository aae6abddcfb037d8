"""What `obligor monitor` checks in every job, and how it words an alert."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from obligor.algorithms.metrics.changes import (
    Change,
    Estimate,
    Share,
    auc_error,
    ranking_fall,
    share_fall,
)
from obligor.runs.folder import Run

RANKING_TOLERANCE = 0.025
"""Five points of Gini, which is a tenth of a usual application scorecard's."""
EVENTS_TOLERANCE = 0.2
"""Bad rates move by less than this with the seasons alone."""
_SCORABLE_TOLERANCE = 0.03
"""A bureau's no-hit rate moves by a point or two with the mix of applicants."""
_LEAST_OF_A_CLASS = 10
"""The AUC of fewer bads, or goods, is too far from normal to be tested."""
_UNSCORABLE_STEP = "unscorable: "
"""Starts the waterfall's steps for such rows, in every saved format."""


@dataclass(frozen=True)
class Check:
    name: str
    """As `alerts` lists it."""
    change: Change
    message: str

    def figures(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "reference": self.change.reference,
            "now": self.change.now,
            "standard_errors": self.change.standard_errors,
            "alert": self.change.is_alert,
        }


@dataclass(frozen=True)
class Accuracy:
    figures: dict[str, float] = field(default_factory=dict)
    checks: Sequence[Check] = ()
    why_none: str = "no outcome has matured"


def as_tested(run: Run) -> dict[str, Any]:
    return run.results["metrics"][run.results["test_sample"]]


def saved_figure(figures: Mapping[str, Any], name: str) -> float:
    """JSON has null for one that is undefined, and no check on it can then raise an alert."""
    value = figures.get(name)
    return np.nan if value is None else value


def auc_check(
    reference: Estimate, now: Estimate, bads: float, goods: float, tolerance: float, where: str
) -> Check:
    """A few bads can agree by chance, so the error is at least what the reference implies."""
    error = np.nan
    if min(bads, goods) >= _LEAST_OF_A_CLASS:
        error = np.fmax(now.error, auc_error(reference.value, bads, goods))
    change = ranking_fall(reference, Estimate(now.value, error), tolerance)
    return Check(
        "auc", change, f"The AUC is {now.value:.3f}, against {reference.value:.3f} {where}."
    )


def scorable_in_training(run: Run) -> Share:
    """Of the rows that were not excluded."""
    steps = run.results["tables"]["waterfall"]
    unscorable = sum(step["removed"] for step in steps if step["step"].startswith(_UNSCORABLE_STEP))
    scorable = steps[-1]["left"]
    return Share(scorable / (scorable + unscorable), scorable + unscorable)


def scorable_check(reference: Share, now: Share, reasons: Mapping[str, int]) -> Check:
    message = f"{1 - now.value:.1%} of rows cannot be scored, against {1 - reference.value:.1%} "
    message += "in training."
    if reasons:
        message += f" The commonest reason is: {max(reasons, key=reasons.__getitem__)}."
    return Check("scorable_rate", share_fall(reference, now, _SCORABLE_TOLERANCE), message)
