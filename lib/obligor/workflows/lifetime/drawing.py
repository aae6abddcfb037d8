"""How much of the loss on cards comes from their learned exposure, which counts future drawings."""

from dataclasses import replace

import numpy as np

from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, total
from obligor.lending.book import BookAsOf
from obligor.workflows.lifetime.model import LifetimeModel

_WORTH_SAYING = 1.1  # A smaller rise is within a back-test's usual miss.


def drawing_finding(model: LifetimeModel, book: BookAsOf) -> Fit[list[str]]:
    forecasts = model.forecast, replace(model.forecast, exposure=None)

    def losses(rows: ColumnBatch) -> np.ndarray:
        totals = (forecast.totals(rows, model.scenarios) for forecast in forecasts)
        return np.array([sums["expected_loss"].sum() for sums in totals])

    summed = yield from through(book.followed, total(losses))
    learned, by_paydown = (0, 0) if summed is None else summed
    finding = (
        f"The expected loss of {learned:,.0f} counts what revolving accounts go on to draw before "
        f"they fail. On today's balances alone, paid down, it is {by_paydown:,.0f}. For lines that "
        "you may cancel at will, CECL asks for the latter: set `loan.exposure: paydown`."
    )
    return [finding] if learned > _WORTH_SAYING * by_paydown else []
