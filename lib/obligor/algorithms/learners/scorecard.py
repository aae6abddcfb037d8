"""A points scorecard: optimal monotone bins, weights of evidence, and a logistic regression."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from obligor.algorithms.learners.logistic import LogisticFit, fit_logistic
from obligor.algorithms.learners.points import Characteristic, PointsScale, PointsTable
from obligor.algorithms.preprocessing.binning import (
    Bins,
    best_groups,
    fine_bins,
    risk_order,
    woe_and_iv,
)
from obligor.algorithms.preprocessing.design import Number
from obligor.algorithms.training_rows import TrainingSchema
from obligor.core.blocks import Block
from obligor.core.passes import Fit, through
from obligor.errors import ObligorError, suggest
from obligor.settings.learners import BinningSettings, LogisticSettings, ScorecardSettings

_WRONG_SIGN = "wrong sign"


def require_numeric(setting: str, names: Iterable[str], schema: TrainingSchema) -> None:
    numeric = [term.name for term in schema.terms if isinstance(term, Number)]
    for name in set(names) - set(numeric):
        raise ObligorError(f"{setting}: {name!r} is not a numeric feature.{suggest(name, numeric)}")


def optimal_bins(
    schema: TrainingSchema, settings: BinningSettings
) -> Fit[list[list[tuple[Bins, np.ndarray]]]]:
    """Each column's bins with their goods and bads, for each trend that it may take, best first."""
    require_numeric("cuts", settings.cuts, schema)
    require_numeric("monotone", settings.monotone, schema)
    fine, counted = yield from fine_bins(schema, settings.fine_bins, settings.cuts)
    return [_trends(bins, counts, settings) for bins, counts in zip(fine, counted, strict=True)]


def _trends(
    bins: Bins, counts: np.ndarray, settings: BinningSettings
) -> list[tuple[Bins, np.ndarray]]:
    stated = settings.monotone.get(bins.column, 1 if bins.levels is not None else None)
    order = risk_order(bins, counts)
    totals = counts.sum(axis=0)
    most = settings.max_bins
    least_weight = settings.min_bin_share * totals.sum()
    if bins.column in settings.cuts:
        if not stated or (stated * np.diff(bins.woe(counts)[order]) <= 0).all():
            return [(bins, counts)]
        most = bins.ordinary  # Only the user's cuts that break the trend are given up.
        least_weight = 0
    tried = [
        best_groups(counts[order], totals, direction, most, least_weight)
        for direction in ((1, -1) if stated is None else (stated,))
    ]
    options = []
    for _, runs in sorted(tried, key=lambda pair: -pair[0]):
        groups = bins.grouping(order, runs)
        merged = np.zeros((bins.merged(groups).size, 2))
        np.add.at(merged, bins.regrouping(groups), counts)
        options.append((bins.merged(groups), merged))
    return options


def _as_woe(binned: dict[int, tuple[Bins, np.ndarray]], block: Block) -> Block:
    x = np.empty((len(block), len(binned)), order="F")
    for index, (column, (bins, counts)) in enumerate(binned.items()):
        x[:, index] = bins.woe(counts)[bins.index(block.x[:, column])]
    return block.with_x(x)


def fit_scorecard(schema: TrainingSchema, settings: ScorecardSettings) -> Fit[PointsTable]:
    kept = {}
    dropped = {}
    trends = yield from optimal_bins(schema, settings)
    for column, options in enumerate(trends):
        bins, counts = options.pop(0)
        information = woe_and_iv(counts).iv.sum()
        if np.count_nonzero(counts.any(axis=1)) < 2:
            dropped[bins.column] = "one bin"
        elif information < settings.min_iv and bins.column not in settings.cuts:
            dropped[bins.column] = f"information value {information:.4f}"
        else:
            kept[column] = bins, counts

    turned: set[str] = set()
    while True:
        names = tuple(bins.column for bins, _ in kept.values())
        ridge = LogisticSettings(penalty=settings.penalty, l1_ratio=0)
        fit = fit_logistic(TrainingSchema(names, schema.rows, True), ridge)
        regression: LogisticFit = yield from through(partial(_as_woe, dict(kept)), fit)
        # A higher WoE must mean less risk; else the points would run against the bins.
        checked = [settings.check_signs or bool(settings.monotone.get(name)) for name in names]
        wrong = np.flatnonzero((regression.slopes > 0) & np.array(checked, bool))
        worst = wrong[np.argsort(-regression.slopes[wrong])][: (len(wrong) + 1) // 2]
        reversed_names = {names[index] for index in worst} - regression.dropped.keys()
        leaving = dict.fromkeys(reversed_names, _WRONG_SIGN) | regression.dropped
        if not leaving:
            break
        for column, name in zip(list(kept), names, strict=True):
            if name in reversed_names and trends[column]:
                turned.add(name)
                kept[column] = trends[column].pop()  # Given the rest, this trend may hold.
            elif name in leaving:
                dropped[name] = _WRONG_SIGN if name in turned else leaving[name]
                del kept[column]

    merged = [
        f"Some of the cuts of {bins.column} were merged, so that its trend is monotone."
        for bins, _ in kept.values()
        if set(settings.cuts.get(bins.column, ())) - set(bins.cuts)
    ]
    return PointsTable(
        names=schema.names,
        dropped=dropped,
        notes=(*regression.notes, *merged),
        intercept=regression.intercept,
        characteristics=tuple(
            Characteristic((column,), (bins,)) for column, (bins, _) in kept.items()
        ),
        log_odds=tuple(
            slope * bins.woe(counts)
            for slope, (bins, counts) in zip(regression.slopes, kept.values(), strict=True)
        ),
        counts=tuple(counts for _, counts in kept.values()),
        scale=PointsScale.of(settings),
        regression=regression,
    )
