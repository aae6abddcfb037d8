"""Makes a run's figures and tables come from the points that are saved."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from obligor.algorithms.ensemble.competition import Ensemble, Member, Option
from obligor.algorithms.learners.fitted import Fitted
from obligor.algorithms.learners.logistic import LogisticFit
from obligor.algorithms.learners.points import PointsTable
from obligor.algorithms.preprocessing.woe import woe_and_iv
from obligor.workflows.bad_account.model import BadAccountModel


@dataclass(frozen=True, kw_only=True)
class _ShownAlready(Fitted):
    """Stands in for the champion's table, which the report prints once."""

    has_terms: ClassVar[bool] = False

    def describe(self) -> dict[str, object]:
        return {"description": "Its points are the scorecard's"}


def with_final_members(model: BadAccountModel) -> Ensemble:
    """Each option that is one table scores by its final points, and needs no calibration.

    The tables are added as further members, since a blend still uses those that were fitted.
    """
    ensemble = model.ensemble
    members = list(ensemble.members)

    def final(option: Option, own: BadAccountModel) -> Option:
        if not own.scorecard:
            return option
        (fitted,) = option.weights
        members.append(replace(members[fitted], model=own.scorecard.as_log_odds()))
        return replace(option, weights={len(members) - 1: 1.0})

    chosen = tuple(final(option, model) for option in ensemble.chosen)
    rivals = tuple(map(final, ensemble.global_options, model.challengers()))
    return replace(ensemble, members=tuple(members), chosen=chosen, global_options=rivals)


def other_members(model: BadAccountModel, before_refit: Ensemble) -> Ensemble:
    """For the report: other tables with the points that they score by, and the champion's bare."""
    champions = model.ensemble.in_use() if model.scorecard else []
    measured = [before_refit.members[index].model for index in champions]
    members = list(model.ensemble.members)
    for index, member in enumerate(before_refit.members):
        if not isinstance(member.model, PointsTable):
            continue
        if any(isinstance(own, PointsTable) and _same(own, member.model) for own in measured):
            members[index] = replace(member, model=_ShownAlready(names=member.model.names))
        else:
            members[index] = _as_scored(model, members[index])
    return replace(model.ensemble, members=tuple(members))


def _same(first: PointsTable, second: PointsTable) -> bool:
    return first.characteristics == second.characteristics and all(
        map(np.allclose, first.log_odds, second.log_odds)
    )


def _as_scored(model: BadAccountModel, member: Member) -> Member:
    if not isinstance(member.model, PointsTable):
        return member
    if member.segment is None and (card := model.challenger(member.name).scorecard):
        return replace(member, model=card.as_log_odds())
    slope = model.calibration.slope
    calibrated = replace(
        member.model,
        intercept=model.calibration.intercept + slope * member.model.intercept,
        log_odds=tuple(slope * by_bin for by_bin in member.model.log_odds),
        scale=model.scale,
    )
    return replace(member, model=calibrated)


def scorecard_tables(model: BadAccountModel) -> dict[str, pd.DataFrame]:
    """The saved champion's points, its coefficients, and the columns that it leaves out."""
    card = model.scorecard
    if not card:
        return {}
    terms = pd.DataFrame(
        {
            "column": card.names,
            "iv": [woe_and_iv(counts).iv.sum() for counts in card.counts],
            "points_range": [np.ptp(points) for points in card.points],
        }
    )
    if isinstance(card.fitted.regression, LogisticFit):
        terms = terms.join(card.fitted.regression.summary(), on="column")
    left_out = pd.DataFrame(card.fitted.dropped.items(), columns=["column", "cause"])
    return {
        "scorecard": card.table(model.reasons),
        "scorecard_terms": terms,
        "scorecard_left_out": left_out,
    }
