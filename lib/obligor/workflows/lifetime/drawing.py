"""How much more cards would lose if their future drawings counted, as they do in the back-tests."""

import numpy as np

from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, total
from obligor.lending.book import BookAsOf
from obligor.workflows.lifetime.model import LifetimeModel

_WORTH_SAYING = 1.1  # A smaller rise is within a back-test's usual miss.


def drawing_finding(model: LifetimeModel, book: BookAsOf) -> Fit[list[str]]:
    forecasts = model.forecast, model.forecast.with_drawings()

    def losses(rows: ColumnBatch) -> np.ndarray:
        totals = (forecast.totals(rows, model.scenarios) for forecast in forecasts)
        return np.array([sums["expected_loss"].sum() for sums in totals])

    summed = yield from through(book.followed, total(losses))
    booked, drawn = (0, 0) if summed is None else summed
    finding = (
        f"The expected loss of {booked:,.0f} is on today's balances alone, as CECL asks for lines "
        "that you may cancel at will. With what revolving accounts go on to draw before they "
        f"fail, it is {drawn:,.0f}. To book that, as under IFRS 9, set `loan.exposure: drawn`."
    )
    return [finding] if drawn > _WORTH_SAYING * booked else []
