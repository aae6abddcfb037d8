"""The saved offer model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pyspark.sql import types as T
from scipy.special import expit

from obligor.algorithms.learners.stages import Staged
from obligor.algorithms.preprocessing.treatments import FittedTreatments
from obligor.algorithms.reasons import Reasons
from obligor.core.columns import ColumnBatch
from obligor.core.stored import stored
from obligor.data import loan_terms
from obligor.data.loan_terms import Values
from obligor.data.scoring_inputs import REASON
from obligor.lending.book import AMOUNT, RATE, TERM
from obligor.lending.offer_money import OFFER
from obligor.lending.pricing import BEST, FIGURES, PART_OF, Pricer
from obligor.workflows.common.model import ScoreGrid, ScoringModel
from obligor.workflows.offer.declines import decline_reasons

RISK = ("pd", *(f"log_odds_{name}" for name in ("personal", *OFFER)))
_OUTPUTS: dict[str, T.DataType] = {
    **dict.fromkeys(RISK, T.DoubleType()),
    "supported": T.BooleanType(),
    **dict.fromkeys(BEST, T.DoubleType()),
}
_GRID_OUTPUTS: dict[str, T.DataType] = {
    **{f"offer_{name}": T.DoubleType() for name in OFFER},
    **dict.fromkeys((*FIGURES, "lifetime_pd"), T.DoubleType()),
    **dict.fromkeys(("supported", "within_limits", "on_card"), T.BooleanType()),
}
_WITH_CARD = ("best_return", "return", "on_card")
"""The outputs that only a model with a rate card has."""


def as_offer(
    number: Callable[[str], Values], names: Sequence[str], rate_unit: str | None
) -> dict[str, Values]:
    """The columns of `OFFER`, from the raw ones of these names."""
    amount, term, rate = map(number, names)
    return {AMOUNT: amount, TERM: term, RATE: rate / loan_terms.per_unit(rate_unit)}


@stored("offer")
@dataclass(frozen=True)
class OfferModel(ScoringModel):
    treatments: FittedTreatments
    names: tuple[str, ...]
    """The raw columns of amount, term and rate."""
    rate_unit: str | None
    staged: Staged
    pricer: Pricer
    reasons: Reasons | None = None

    @property
    def outputs(self) -> dict[str, T.DataType]:  # type: ignore[override]
        texts = [*(self.reasons.outputs if self.reasons else ()), REASON]
        return self._own(_OUTPUTS) | dict.fromkeys(texts, T.StringType())

    def _own(self, outputs: dict[str, T.DataType]) -> dict[str, T.DataType]:
        lacking = () if self.pricer.card else _WITH_CARD
        return {name: kind for name, kind in outputs.items() if name not in lacking}

    def with_offer(self, rows: ColumnBatch) -> ColumnBatch:
        """With each row's own amount, term and rate, as the pricer reads them."""
        return rows.with_numbers(**as_offer(rows.number, self.names, self.rate_unit))

    @property
    def optional(self) -> tuple[str, ...]:
        """New applicants have had no offer yet."""
        return self.names

    def risk(self, rows: ColumnBatch) -> dict[str, Any]:
        """Of each row's own offer. Without one, only the personal log odds are known."""
        odds = self.staged.log_odds(rows)
        offer = [rows.number(name) for name in OFFER.values()]
        stages = ["personal", *(PART_OF[stage.column] for stage in self.staged.stages)]
        supported = self.pricer.support.holds([self.pricer.personal.personal(rows), *offer])
        by_stage = {f"log_odds_{name}": row for name, row in zip(stages, odds, strict=True)}
        return {"pd": expit(odds[-1]), **by_stage, "supported": supported}

    def score(self, rows: ColumnBatch) -> dict[str, Any]:
        """An offer that training would have refused gets the reason. A missing one is no fault."""
        amount, term, rate = self.names
        has_offer = ~np.isnan(sum(map(rows.number, self.names)))
        read = loan_terms.batch_reader(rows)
        faults = loan_terms.unit_faults(read, rate, self.rate_unit, "offer")
        faults += loan_terms.term_faults(read, amount, rate, term)
        reasons = np.where(has_offer, loan_terms.as_reasons(faults), np.array(None))
        rows = self.with_offer(rows)
        scores = self.risk(rows) | self.pricer.best(rows) | {REASON: reasons}
        if self.reasons:
            declined = np.isnan(scores["best_rate"])
            scores |= decline_reasons(self.pricer, self.reasons, rows, declined)
        return scores

    def grid(self) -> ScoreGrid:
        return ScoreGrid(self._own(_GRID_OUTPUTS), self._priced_offers)

    def _priced_offers(self, rows: ColumnBatch) -> Iterator[dict[str, np.ndarray]]:
        """One offer for all the rows at a time."""
        for priced in self.pricer.price(self.with_offer(rows)):
            yield {
                name: np.broadcast_to(priced[name.removeprefix("offer_")], len(rows))
                for name in self._own(_GRID_OUTPUTS)
            }
