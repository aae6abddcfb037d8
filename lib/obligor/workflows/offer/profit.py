"""Money on the test sample: the offers chosen, the hurdle's effect, and the forecast's error."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, total
from obligor.lending.book import AMOUNT, OPEN, RATE, STATUS, TERM
from obligor.lending.offer_outcomes import Realised
from obligor.lending.pricing import Pricer, RateCard

_LEAST_APPLICANTS = 10  # A mean of fewer would come close to showing one applicant's figures.


def _by_band(pricer: Pricer, rows: ColumnBatch, figures: pd.DataFrame) -> pd.DataFrame:
    """Sums. The few who are riskier than any band join the last."""
    personal = pricer.personal.personal(rows)
    inner_edges = pricer.support.edges[0][1:-1]
    band = np.searchsorted(inner_edges, personal, side="right")
    summed = figures.assign(personal_pd=expit(personal)).groupby(band).sum()
    return summed.reindex(range(len(inner_edges) + 1), fill_value=0)


def choices(pricer: Pricer) -> Fit[pd.DataFrame]:
    """The best offers, by band of personal risk."""

    def sums(rows: ColumnBatch) -> pd.DataFrame:
        best = pd.DataFrame(pricer.best(rows))
        return _by_band(pricer, rows, best.assign(applicants=1, offered=best["best_pd"].notna()))

    summed = yield from total(sums)
    summed = summed[summed["applicants"] >= _LEAST_APPLICANTS]
    offered = summed["offered"].where(summed["offered"] >= _LEAST_APPLICANTS)
    per_offer = summed.filter(like="best_").div(offered, axis=0)
    totals = summed[["personal_pd", "offered"]]
    totals = totals.assign(profit_per_applicant=summed["best_expected_profit"])
    per_applicant = totals.div(summed["applicants"], axis=0)
    return pd.concat([summed["applicants"], per_applicant, per_offer], axis=1)


def repricing(pricer: Pricer) -> Fit[pd.DataFrame]:
    """Of booked loans that get an offer: its mean PD, and the same at the rate that they had.

    The gap is the fall in risk that the model credits to the new rate alone.
    """

    def sums(loans: ColumnBatch) -> pd.DataFrame:
        best = pricer.best(loans)
        as_offered = loans.with_numbers(**{AMOUNT: best["best_amount"], TERM: best["best_term"]})
        figures = {
            "loans": 1,
            "offered_rate": best["best_rate"],
            "booked_rate": loans.number(RATE),
            "pd_at_offered_rate": best["best_pd"],
            "pd_at_booked_rate": expit(pricer.personal.log_odds(as_offered)[-1]),
        }
        return pd.DataFrame([pd.DataFrame(figures).dropna().sum()])

    summed = yield from total(sums)
    if summed is None or summed["loans"].item() < _LEAST_APPLICANTS:
        return pd.DataFrame()
    return summed.div(summed["loans"], axis=0).assign(loans=summed["loans"])


def by_hurdle(pricer: Pricer, cards: Sequence[RateCard]) -> Fit[pd.DataFrame]:
    """Under each card: the share with an offer, their mean rate, and money for each applicant."""

    def under(card: RateCard, rows: ColumnBatch) -> dict[str, float]:
        best = pd.DataFrame(replace(pricer, card=card).best(rows)).dropna()
        return {
            "applicants": len(rows),
            "offered": len(best),
            "mean_rate": best["best_rate"].sum(),
            "volume": best["best_take_up"] @ best["best_amount"],
            "loss": best["best_take_up"] @ best["best_expected_loss"],
            "profit": best["best_expected_profit"].sum(),
        }

    summed = yield from total(lambda rows: pd.DataFrame([under(card, rows) for card in cards]))
    table = summed[["offered", "volume", "loss", "profit"]].div(summed["applicants"], axis=0)
    offered = summed["offered"].where(summed["offered"] >= _LEAST_APPLICANTS)
    hurdles = [card.hurdle_rate for card in cards]
    return table.assign(mean_rate=summed["mean_rate"] / offered, hurdle_rate=hurdles)


def forecast_and_realised(pricer: Pricer, realised: Realised) -> Fit[pd.DataFrame]:
    """Means at the booked terms, by band of personal risk and then for all loans."""

    def sums(loans: ColumnBatch) -> pd.DataFrame:
        forecast = pricer.booked(loans)
        actual = realised.money(loans)
        profit = actual.value + pricer.fees(loans.number(AMOUNT))
        figures = {
            "loans": 1,
            "open": loans.number(STATUS) == OPEN,
            "amount": loans.number(AMOUNT),
            "rate": loans.number(RATE),
            "forecast_loss": forecast.loss,
            "realised_loss": actual.loss,
            "forecast_profit": forecast.value,
            "realised_profit": profit,
            "squared_error": (profit - forecast.value) ** 2,
        }
        return _by_band(pricer, loans, pd.DataFrame(figures))

    summed = yield from total(sums)
    if summed is None or summed["loans"].sum() < _LEAST_APPLICANTS:
        return pd.DataFrame()
    summed = summed.rename(index=lambda band: str(band + 1))
    summed.loc["all"] = summed.sum()
    summed = summed[summed["loans"] >= _LEAST_APPLICANTS]
    table = summed.div(summed["loans"], axis=0).assign(loans=summed["loans"])
    bias = table["realised_profit"] - table["forecast_profit"]
    variance = (table.pop("squared_error") - bias**2).clip(lower=0)
    table["standard_error"] = np.sqrt(variance / table["loans"])
    return table.rename_axis("band").reset_index()
