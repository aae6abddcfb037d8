"""Corrects a risk model for the applicants whom the old policy filtered out.

Each correction is a view that turns applications into labelled, weighted rows to learn from.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit

from obligor.algorithms.learners.stages import Staged
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.algorithms.solvers.losses import log_odds
from obligor.algorithms.solvers.moments import LeastSquares, Moments, least_squares
from obligor.core.blocks import Draw, uniform
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together, total
from obligor.core.reserved import HASH, LABEL, TARGET, WEIGHT
from obligor.lending.offer_money import OFFER

BOOKED, WITHDRAWN, DECLINED = range(3)
FATE = "_obligor_fate"
CORRECTIONS = ("none", "reweighting", "fuzzy", "parcelling")
_PARCEL_EDGES = np.arange(-7, 2.1, 0.5)  # Log odds, for PDs from 0.1% to 88%.
_LEAST_PARCEL = 30  # A band with fewer loans takes the model's PD, not its own bad rate.


def labelled(rows: ColumnBatch, label: np.ndarray, weight: np.ndarray | float = 1.0) -> ColumnBatch:
    return rows.with_numbers(**{LABEL: label.astype(float), WEIGHT: np.ones(len(rows)) * weight})


def booked(rows: ColumnBatch) -> ColumnBatch:
    rows = rows.take((rows.number(FATE) == BOOKED) & ~np.isnan(rows.number(TARGET)))
    return labelled(rows, rows.number(TARGET))


def approvals(rows: ColumnBatch) -> ColumnBatch:
    return labelled(rows, rows.number(FATE) != DECLINED)


def take_ups(rows: ColumnBatch) -> ColumnBatch:
    has_offer = ~np.isnan(sum(map(rows.number, OFFER.values())))
    rows = rows.take((rows.number(FATE) != DECLINED) & has_offer)
    return labelled(rows, rows.number(FATE) == BOOKED)


@dataclass(frozen=True)
class RejectInference:
    """The old policy, and the uncorrected model of its loans."""

    approval: Staged | None
    take_up: Staged | None
    plain: Staged
    usual_offers: dict[str, LeastSquares]
    """What the old policy would have offered, by the personal terms."""
    parcel_rates: np.ndarray
    declined_odds: float
    max_weight: float
    mean_weight: float = 1.0

    def with_offers(self, rows: ColumnBatch) -> ColumnBatch:
        filled = {}
        for stage in self.plain.stages:
            values = rows.number(stage.column)
            if np.isnan(values).any():
                usual = self.usual_offers[stage.column].predict(self.plain.design.matrix(rows))
                usual = usual.clip(stage.low, stage.high)
                filled[stage.column] = np.where(np.isnan(values), usual, values)
        return rows.with_numbers(**filled)

    def inverse_probability(self, rows: ColumnBatch) -> np.ndarray:
        """Of being booked."""
        probability = np.ones(len(rows))
        for model in filter(None, [self.approval, self.take_up]):
            probability *= expit(model.log_odds(rows)[-1])
        return 1 / np.maximum(probability, 1 / self.max_weight)

    def view(self, correction: str, rows: ColumnBatch) -> ColumnBatch:
        if correction in ("none", "reweighting"):
            rows = booked(rows)
            weight = (
                self.inverse_probability(rows) / self.mean_weight if correction != "none" else 1.0
            )
            return labelled(rows, rows.number(TARGET), weight)
        unknown = rows.number(FATE) != BOOKED
        rows = self.with_offers(rows.take(unknown | ~np.isnan(rows.number(TARGET))))
        unknown = rows.number(FATE) != BOOKED
        odds = self.plain.log_odds(rows)[-1]
        if correction == "parcelling":  # The booked bad rate of the applicant's band of score.
            rates = self.parcel_rates[np.searchsorted(_PARCEL_EDGES, odds)]
            odds = np.where(np.isnan(rates), odds, log_odds(rates))
        probability = expit(odds + np.log(self.declined_odds) * (rows.number(FATE) == DECLINED))
        if correction == "parcelling":
            drawn = uniform(rows.integer(HASH).view(np.uint64), Draw.OUTCOME, 0) < probability
            return labelled(rows, np.where(unknown, drawn, rows.number(TARGET)))
        # Fuzzy augmentation: an unknown applicant is one good row and one bad, weighted.
        twice = rows.at(np.append(np.arange(len(rows)), np.flatnonzero(unknown)))
        label = np.append(np.where(unknown, 0, rows.number(TARGET)), np.ones(unknown.sum()))
        return labelled(
            twice, label, np.append(np.where(unknown, 1 - probability, 1), probability[unknown])
        )


def fit_reject_inference(
    profile: DataProfile,
    plain: Staged,
    approval: Staged | None,
    take_up: Staged | None,
    declined_odds: float,
    max_weight: float,
) -> Fit[RejectInference]:
    """Runs on applications. `profile` is of the booked ones."""
    policy = RejectInference(approval, take_up, plain, {}, np.zeros(0), declined_odds, max_weight)

    def offers(column: str, rows: ColumnBatch) -> Moments:
        return Moments.of(profile.block(plain.design, labelled(rows, rows.number(column))))

    def parcels(rows: ColumnBatch) -> tuple[np.ndarray, float]:
        band = np.searchsorted(_PARCEL_EDGES, plain.log_odds(rows)[-1])
        weights = None, rows.number(TARGET)
        counts = [np.bincount(band, weight, len(_PARCEL_EDGES) + 1) for weight in weights]
        return np.array(counts), policy.inverse_probability(rows).sum()

    fits = {name: total(partial(offers, name)) for name in OFFER.values()} | {"": total(parcels)}
    sums = yield from through(booked, together(fits))
    (loans, bads), weight = sums.pop("")
    return replace(
        policy,
        usual_offers={name: least_squares(moments) for name, moments in sums.items()},
        parcel_rates=np.where(loans >= _LEAST_PARCEL, bads / np.maximum(loans, 1), np.nan),
        mean_weight=weight / loans.sum(),
    )
