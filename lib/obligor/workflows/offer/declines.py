"""Why an applicant has no offer."""

from dataclasses import replace

import numpy as np

from obligor.algorithms.reasons import Reasons
from obligor.core.columns import ColumnBatch
from obligor.lending.pricing import Pricer

NO_LIMIT = "No information on the most that may be lent"
SMALL_AMOUNT = "The amount is below the smallest loan offered"
NO_INCOME = "No information on income"
LOW_INCOME = "Income is too low for the payment"
NO_PRODUCT = "No loan of this size is offered at this level of risk"
_POLICY = (NO_LIMIT, SMALL_AMOUNT, NO_INCOME, LOW_INCOME, NO_PRODUCT)


def with_policy_reasons(reasons: Reasons) -> Reasons:
    """Adds those that come from a limit. Each stands as a column of its own name."""
    numbered = {text: index for index, text in enumerate(_POLICY, len(reasons.texts))}
    return replace(
        reasons, texts=(*reasons.texts, *_POLICY), by_column=reasons.by_column | numbered
    )


def _barred_by_limits(pricer: Pricer, rows: ColumnBatch) -> dict[str, np.ndarray]:
    """Of declined rows: those whom a limit on the amount or the payment alone explains."""
    limits = pricer.limits
    largest = limits.largest_amount(rows)
    barred = {NO_LIMIT: np.isnan(largest), SMALL_AMOUNT: largest < pricer.grid[:, 0].min()}
    if limits.income:
        any_income = replace(pricer, limits=replace(limits, income=None))
        otherwise_offered = ~np.isnan(any_income.best(rows)["best_rate"])
        is_missing = np.isnan(rows.number(limits.income))
        barred[NO_INCOME] = otherwise_offered & is_missing
        barred[LOW_INCOME] = otherwise_offered & ~is_missing
    return barred


def decline_reasons(
    pricer: Pricer, reasons: Reasons, rows: ColumnBatch, declined: np.ndarray
) -> dict[str, np.ndarray]:
    """The limit that barred each declined row, or else the columns that raise its risk most."""
    given = {name: np.full(len(rows), None) for name in reasons.outputs}
    if not declined.any():
        return given
    rows = rows.take(declined)
    barred = _barred_by_limits(pricer, rows)
    for_risk = ~np.any(list(barred.values()), axis=0)
    features = [name for name in reasons.by_column if name not in _POLICY]
    model = pricer.personal
    raised = model.first.contributions(model.design.matrix(rows)) @ model.design.ownership(features)
    # Rounded, so that the batch that a row is in cannot break a tie.
    raised = raised.round(10) * for_risk[:, None]
    barred[NO_PRODUCT] = for_risk & ~(raised > 0).any(axis=1)
    lost = np.column_stack([raised, *barred.values()])
    for name, texts in reasons.given(rows, [*features, *barred], lost).items():
        given[name][declined] = texts
    return given
