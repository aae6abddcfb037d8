"""The saved offer model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from pyspark.sql import types as T
from scipy.special import expit

from obligor.algorithms.learners.stages import Staged
from obligor.algorithms.preprocessing.treatments import FittedTreatments
from obligor.core.columns import ColumnBatch
from obligor.core.stored import stored
from obligor.data import loan_terms
from obligor.data.loan_terms import Values
from obligor.data.scoring_inputs import REASON
from obligor.lending.book import AMOUNT, RATE, TERM
from obligor.lending.pricing import BEST, FIGURES, OFFER, PART_OF, Pricer
from obligor.workflows.common.model import ScoreGrid, ScoringModel

RISK = ("pd", *(f"log_odds_{name}" for name in ("personal", *OFFER)))
OUTPUTS: dict[str, T.DataType] = {
    **dict.fromkeys(RISK, T.DoubleType()),
    "supported": T.BooleanType(),
    **dict.fromkeys(BEST, T.DoubleType()),
    REASON: T.StringType(),
}
GRID_OUTPUTS: dict[str, T.DataType] = {
    **{f"offer_{name}": T.DoubleType() for name in OFFER},
    **dict.fromkeys((*FIGURES, "lifetime_pd"), T.DoubleType()),
    **dict.fromkeys(("supported", "within_limits"), T.BooleanType()),
}


def as_offer(
    number: Callable[[str], Values], names: Sequence[str], rate_unit: str | None
) -> dict[str, Values]:
    """The columns of `OFFER`, from the raw ones of these names."""
    amount, term, rate = map(number, names)
    return {AMOUNT: amount, TERM: term, RATE: rate / loan_terms.per_unit(rate_unit)}


@stored("offer")
@dataclass(frozen=True)
class OfferModel(ScoringModel):
    outputs: ClassVar = OUTPUTS

    treatments: FittedTreatments
    names: tuple[str, ...]
    """The raw columns of amount, term and rate."""
    rate_unit: str | None
    staged: Staged
    pricer: Pricer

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
        offered = rows.with_numbers(**as_offer(rows.number, self.names, self.rate_unit))
        return self.risk(offered) | self.pricer.best(rows) | {REASON: reasons}

    def grid(self) -> ScoreGrid:
        return ScoreGrid(GRID_OUTPUTS, self._priced_offers)

    def _priced_offers(self, rows: ColumnBatch) -> Iterator[dict[str, np.ndarray]]:
        """One offer for all the rows at a time."""
        for priced in self.pricer.price(rows):
            yield {
                name: np.broadcast_to(priced[name.removeprefix("offer_")], len(rows))
                for name in GRID_OUTPUTS
            }
