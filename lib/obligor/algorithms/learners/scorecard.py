"""A points scorecard: optimal monotone bins, weights of evidence, and a logistic regression."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from obligor.algorithms.learners.logistic import LogisticFit, fit_logistic
from obligor.algorithms.learners.points import Characteristic, PointsScale, PointsTable
from obligor.algorithms.preprocessing.binning import Bins, risk_order
from obligor.algorithms.preprocessing.design import Number
from obligor.algorithms.preprocessing.fine_bins import fine_bins
from obligor.algorithms.preprocessing.trends import best_groups, follows
from obligor.algorithms.preprocessing.woe import woe_and_iv
from obligor.algorithms.training_rows import TrainingSchema
from obligor.core.blocks import Block
from obligor.core.passes import Fit, through
from obligor.errors import ObligorError, suggest
from obligor.settings.learners import (
    BinEdits,
    BinningSettings,
    LogisticSettings,
    ScorecardSettings,
    Trend,
)

LEFT_OUT = "not wanted"
_WRONG_SIGN = "wrong sign"
_TREND_NAMES: dict[object, str] = {"peak": "a peak", "valley": "a valley"}
_WEAKEST_SHARE = 4
"""One in this many of the weak columns goes at a time: two that overlap may both look weak."""


class Binned(NamedTuple):
    bins: Bins
    counts: np.ndarray
    """The goods and bads in each bin."""


def check_edits(schema: TrainingSchema, settings: BinEdits) -> None:
    numeric = [term.name for term in schema.terms if isinstance(term, Number)]
    texts = [name for name in schema.names if name not in numeric]
    named: dict[str, Iterable[str]] = {**settings.edits(), "leave_out": settings.leave_out}
    trends = settings.edits().get("monotone", {})
    named["monotone"] = [name for name in trends if trends[name] != "auto" or name not in texts]
    for setting, names in named.items():
        kind, allowed = {
            "groups": ("a text feature", texts),
            "merge": ("a feature", schema.names),
            "leave_out": ("a feature", schema.names),
        }.get(setting, ("a numeric feature", numeric))
        for name in set(names) - set(allowed):
            raise ObligorError(f"{setting}: {name!r} is not {kind}.{suggest(name, allowed)}")


def undeclared_codes(
    schema: TrainingSchema, settings: BinEdits, binnings: Iterable[Bins]
) -> dict[str, tuple[float, ...]]:
    """Those that were given bins of their own only because they look like codes."""
    codes = {
        bins.column: tuple(code for code in bins.special if code not in schema.special[bins.column])
        for bins in binnings
        if bins.column not in settings.codes
    }
    return {name: own for name, own in codes.items() if own}


def optimal_bins(schema: TrainingSchema, settings: BinningSettings) -> Fit[list[list[Binned]]]:
    """Each column's bins for each trend that it may take, best first."""
    check_edits(schema, settings)
    fine, counted = yield from fine_bins(schema, settings.fine_bins, settings)
    return [_trends(bins, counts, settings) for bins, counts in zip(fine, counted, strict=True)]


def _trends(bins: Bins, counts: np.ndarray, settings: BinningSettings) -> list[Binned]:
    stated = settings.monotone.get(bins.column, "auto")
    trends: Sequence[Trend] = (1, -1) if stated == "auto" else (stated,)
    order = risk_order(bins, counts)
    totals = counts.sum(axis=0)
    grouped = len(settings.groups.get(bins.column, ()))
    limits = (
        max(settings.max_bins - grouped, 1),
        settings.min_bin_share * totals.sum(),
        settings.min_bin_bads,
    )
    if bins.levels is not None:
        trends = (1,)
        order = order[order >= grouped]  # The user's groups stay as they are.
    elif bins.column in settings.cuts:
        if stated == "auto" or follows(-bins.woe(counts)[order], stated):
            return [Binned(bins, counts)]
        limits = (bins.ordinary, 0, 0)  # Only the user's cuts that break the trend are given up.
    tried = [best_groups(counts[order], totals, trend, *limits) for trend in trends]
    options = []
    for _, runs in sorted(tried, key=lambda pair: -pair[0]):
        groups = bins.grouping(order, runs)
        merged = np.zeros((bins.merged(groups).size, 2))
        np.add.at(merged, bins.regrouping(groups), counts)
        options.append(Binned(bins.merged(groups), merged))
    return options


def _as_woe(binned: Mapping[int, Binned], block: Block) -> Block:
    x = np.empty((len(block), len(binned)), order="F")
    for index, (column, (bins, counts)) in enumerate(binned.items()):
        x[:, index] = bins.scorecard_woe(counts)[bins.index(block.x[:, column])]
    return block.with_x(x)


def _why_unusable(binned: Binned, settings: ScorecardSettings) -> str | None:
    name = binned.bins.column
    information = woe_and_iv(binned.counts).iv.sum()
    if name in settings.leave_out:
        return LEFT_OUT
    if np.count_nonzero(binned.counts.any(axis=1)) < 2:
        return "one bin"
    if information < settings.min_iv and name not in (*settings.cuts, *settings.groups):
        return f"information value {information:.4f}"
    return None


def _wrong_signs(regression: LogisticFit, settings: ScorecardSettings) -> set[str]:
    """The worse half. A higher WoE must mean less risk, or points would run against the bins."""
    names = regression.names
    checked = [
        settings.check_signs or settings.monotone.get(name, 0) not in (0, "auto") for name in names
    ]
    wrong = np.flatnonzero((regression.slopes > 0) & np.array(checked, bool))
    worst = wrong[np.argsort(-regression.slopes[wrong])][: (len(wrong) + 1) // 2]
    return {names[index] for index in worst} - regression.dropped.keys()


def _weakest(regression: LogisticFit, settings: ScorecardSettings) -> dict[str, str]:
    """Some of the columns that the limits on p-values and on characteristics rule out."""
    terms = regression.summary()[1:].sort_values("z", key=abs, kind="stable")
    causes = [f"p-value {p:.2g}" for p in terms["p_value"] if p > (settings.max_p_value or 1)]
    most = settings.max_characteristics or len(terms)
    causes += [f"not among the best {most}"] * (len(terms) - len(causes) - most)
    return dict(zip(terms.index, causes[: max(len(causes) // _WEAKEST_SHARE, 1)], strict=False))


def fit_scorecard(schema: TrainingSchema, settings: ScorecardSettings) -> Fit[PointsTable]:
    trends = yield from optimal_bins(schema, settings)
    return (yield from fit_points(schema, settings, trends))


def fit_points(
    schema: TrainingSchema, settings: ScorecardSettings, trends: Sequence[Sequence[Binned]]
) -> Fit[PointsTable]:
    """The regression on weights of evidence, from each column's bins."""
    kept = {}
    dropped = {}
    for column, (best, *_) in enumerate(trends):
        if cause := _why_unusable(best, settings):
            dropped[best.bins.column] = cause
        else:
            kept[column] = best

    turned: set[str] = set()
    while True:
        names = tuple(bins.column for bins, _ in kept.values())
        ridge = LogisticSettings(penalty=settings.penalty, l1_ratio=0)
        fit = fit_logistic(TrainingSchema(names, schema.rows, True), ridge)
        regression: LogisticFit = yield from through(partial(_as_woe, dict(kept)), fit)
        reversed_names = _wrong_signs(regression, settings)
        leaving = dict.fromkeys(reversed_names, _WRONG_SIGN) | regression.dropped
        leaving = leaving or _weakest(regression, settings)
        if not leaving:
            break
        for column, name in zip(list(kept), names, strict=True):
            others = [own for own in trends[column][1:] if own.bins.ordinary > 1]
            if name in reversed_names - turned and others:
                turned.add(name)
                kept[column] = others[0]  # Given the rest, this trend may hold.
            elif name in leaving:
                dropped[name] = leaving[name]
                del kept[column]

    merged = [
        f"Some of the cuts of {bins.column} were merged, so that its trend is "
        f"{_TREND_NAMES.get(settings.monotone.get(bins.column, 0), 'monotone')}."
        for bins, _ in kept.values()
        if set(settings.cuts.get(bins.column, ())) - set(bins.cuts)
    ]
    reversals = [
        f"{name} follows the weaker of its two trends, since that is the one that holds given the "
        "other columns. Check that its direction makes sense."
        for name in names
        if name in turned
    ]
    return PointsTable(
        names=schema.names,
        dropped=dropped,
        notes=(*regression.notes, *merged, *reversals),
        intercept=regression.intercept,
        characteristics=tuple(
            Characteristic((column,), (bins,)) for column, (bins, _) in kept.items()
        ),
        log_odds=tuple(
            slope * bins.scorecard_woe(counts)
            for slope, (bins, counts) in zip(regression.slopes, kept.values(), strict=True)
        ),
        counts=tuple(counts for _, counts in kept.values()),
        scale=PointsScale.of(settings),
        regression=regression,
        likely_codes=undeclared_codes(schema, settings, (own[0].bins for own in trends)),
    )
