"""Two models' scores of the same rows: paired tests, swap sets, and how far the scores move.

Every difference is the second model's figure less the first's.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from obligor.algorithms.metrics.normal import Z_95, two_sided_p_value
from obligor.algorithms.metrics.quantiles import order_statistics
from obligor.algorithms.metrics.ranking import Flagged, rank_scores
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together, total
from obligor.core.reserved import WEIGHT

ACTUAL = "_obligor_actual"
SIDES = ("first", "second")
_APPROVAL_RATES = (0.5, 0.7, 0.8, 0.9)
"""The range in which lenders set their cut-offs."""
_PERCENTILES = np.array([5, 25, 50, 75, 95])
_WINDOW = 0.2
"""That of WPE-20, an income model's headline figure."""


def both(output: str) -> tuple[str, ...]:
    """The columns of the first and the second model's output."""
    return tuple(f"{side}_{output}" for side in SIDES)


def _scores(output: str, rows: ColumnBatch) -> np.ndarray:
    return np.array([rows.number(name) for name in both(output)])


def _with_outcome(rows: ColumnBatch) -> ColumnBatch:
    return rows.take(~np.isnan(rows.number(ACTUAL)))


def _test(figure: str, first: float, second: float, error: float) -> dict[str, Any]:
    difference = second - first
    reach = Z_95 * error
    return {
        "figure": figure,
        "first": first,
        "second": second,
        "difference": difference,
        "low": difference - reach,
        "high": difference + reach,
        "p_value": two_sided_p_value(difference, error),
    }


def mean_test(figure: str, values: Callable[[ColumnBatch], np.ndarray]) -> Fit[dict[str, Any]]:
    """`values` gives a row for each model. The weights are sampling weights."""

    def sums(rows: ColumnBatch) -> dict[str, Any]:
        weight = rows.number(WEIGHT)
        first, second = values(rows).astype(float)
        gap = second - first
        return {
            "rows": len(rows),
            "weight": weight.sum(),
            "totals": np.array([weight @ first, weight @ second]),
            "powers": np.array([weight**2 @ gap**power for power in range(3)]),
        }

    summed = yield from total(sums)
    first, second = summed["totals"] / summed["weight"]
    gap = second - first
    squares = max(summed["powers"] @ [gap**2, -2 * gap, 1], 0)
    rows = summed["rows"]
    error = np.sqrt(squares * rows / (rows - 1)) / summed["weight"] if rows > 1 else np.nan
    return _test(figure, first, second, error)


def auc_test(output: str) -> Fit[dict[str, Any]]:
    """DeLong's."""
    ranked = yield from rank_scores(Flagged(ACTUAL, both(output), WEIGHT), len(SIDES))
    first, second = ranked.each
    return _test("auc", first.auc, second.auc, ranked.difference(1, 0).standard_error)


def difference(output: str) -> Fit[dict[str, Any]]:
    """The percentiles are of rows, without their weights."""

    def gaps(rows: ColumnBatch) -> np.ndarray:
        first, second = _scores(output, rows)
        return second - first

    def sums(rows: ColumnBatch) -> dict[str, float]:
        weight = rows.number(WEIGHT)
        first, second = _scores(output, rows) @ weight
        return {
            "weight": weight.sum(),
            "first_mean": first,
            "second_mean": second,
            "mean": second - first,
            "mean_absolute": weight @ np.abs(gaps(rows)),
        }

    ranking = order_statistics(
        lambda rows: {output: gaps(rows)}, lambda rows: _PERCENTILES * rows // 100
    )
    done = yield from together({"sums": total(sums), "percentiles": ranking})
    weight = done["sums"].pop("weight")
    percentiles = zip(_PERCENTILES, done["percentiles"][output], strict=True)
    return {
        "output": output,
        **{name: summed / weight for name, summed in done["sums"].items()},
        **{f"p{percent}": value for percent, value in percentiles},
    }


@dataclass(frozen=True)
class Approval:
    """Each model approves the rows at its own cut-off, and those on the safe side of it."""

    name: str
    output: str
    cut_offs: tuple[float, ...]
    higher_is_safer: bool = False

    def __call__(self, rows: ColumnBatch) -> np.ndarray:
        above = _scores(self.output, rows) - np.array(self.cut_offs)[:, None]
        return above >= 0 if self.higher_is_safer else above <= 0


def swap_set(approval: Approval) -> Fit[dict[str, Any]]:
    """Swapped in are the rows that only the second approves, and swapped out the reverse."""

    def sums(rows: ColumnBatch) -> dict[str, np.ndarray]:
        first, second = approval(rows)
        actual = rows.number(ACTUAL)
        weighted = rows.number(WEIGHT) * [np.ones(len(rows)), ~np.isnan(actual), actual == 1]
        return {
            "all": weighted.sum(axis=1),
            "first_approved": weighted @ first,
            "second_approved": weighted @ second,
            "swapped_in": weighted @ (second & ~first),
            "swapped_out": weighted @ (first & ~second),
        }

    summed = yield from total(sums)
    whole, _, _ = summed.pop("all")
    line: dict[str, Any] = {"at": approval.name}
    for name, (weight, known, bads) in summed.items():
        line |= {name: weight / whole, f"{name}_bad_rate": bads / (known or np.nan)}
    return line


def _swap_sets(output: str, stated: Approval | None) -> Fit[list[dict[str, Any]]]:
    def unlabelled(rows: ColumnBatch) -> tuple[np.ndarray, ...]:
        return np.zeros(len(rows)), rows.number(WEIGHT), *_scores(output, rows)

    ranked = yield from rank_scores(unlabelled, len(SIDES), errors=False)
    approvals = [stated] if stated else []
    for rate in _APPROVAL_RATES:
        cut_offs = tuple(ranking.cut_off(rate) for ranking in ranked.each)
        approvals.append(Approval(f"{rate:.0%} approved", output, cut_offs))
    return (yield from _listed(*map(swap_set, approvals)))


def _listed(*fits: Fit[dict[str, Any]]) -> Fit[list[dict[str, Any]]]:
    return list((yield from together(dict(enumerate(fits)))).values())


def _on_outcomes(*fits: Fit[dict[str, Any]]) -> Fit[list[dict[str, Any]]]:
    if not (yield from through(_with_outcome, total(len))):
        return []
    return (yield from through(_with_outcome, _listed(*fits)))


def compare_risks(
    outputs: tuple[str, ...], stated: Approval | None = None, brier: bool = True
) -> Fit[dict[str, Any]]:
    """The first output is a PD. `brier` is for one whose horizon is the outcome's."""
    probability = outputs[0]
    tests = [auc_test(probability)]
    if brier:
        tests.append(
            mean_test("brier", lambda rows: (_scores(probability, rows) - rows.number(ACTUAL)) ** 2)
        )
    return together(
        {
            "tests": _on_outcomes(*tests),
            "swap_sets": _swap_sets(probability, stated),
            "differences": _listed(*map(difference, outputs)),
        }
    )


def compare_amounts(output: str) -> Fit[dict[str, Any]]:
    """Swapped in are the rows that only the second estimates to within 20%."""

    def is_close(rows: ColumnBatch) -> np.ndarray:
        actual = rows.number(ACTUAL)
        return np.abs(_scores(output, rows) - actual) <= _WINDOW * actual

    def squared_log_error(rows: ColumnBatch) -> np.ndarray:
        return np.log(_scores(output, rows) / rows.number(ACTUAL)) ** 2

    def sums(rows: ColumnBatch) -> np.ndarray:
        first, second = is_close(rows)
        return np.array([len(rows), (second & ~first).sum(), (first & ~second).sum()])

    def swapped() -> Fit[dict[str, Any]]:
        rows, gained, lost = yield from total(sums)
        return {"at": "within 20%", "swapped_in": gained / rows, "swapped_out": lost / rows}

    tests = mean_test("wpe_20", is_close), mean_test("squared_log_error", squared_log_error)
    return together(
        {
            "tests": _on_outcomes(*tests),
            "swap_sets": _on_outcomes(swapped()),
            "differences": _listed(difference(output)),
        }
    )
