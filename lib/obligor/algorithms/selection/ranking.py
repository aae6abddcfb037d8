"""The first half of the funnel: gates, then filters, each checked against placebos."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from obligor.algorithms.metrics.stability import psi
from obligor.algorithms.preprocessing.binning import Bins
from obligor.algorithms.preprocessing.bins import CUT_SAMPLE_ROWS
from obligor.algorithms.preprocessing.design import AtLeast, Design, Number, Term
from obligor.algorithms.preprocessing.fine_bins import cut_columns
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.algorithms.selection.families import Family
from obligor.algorithms.selection.filters import SampleFilters
from obligor.algorithms.selection.placebos import (
    FINE_BINS,
    NOISE_COLUMNS,
    BinCoder,
    FilterScores,
    FilterTarget,
)
from obligor.algorithms.selection.profiles import CURVATURE, RESIDUAL, WEIGHT, Profiles
from obligor.algorithms.solvers.compiled import MISSING_BIN
from obligor.core.blocks import Block, thin
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together, total
from obligor.errors import ObligorError, suggest
from obligor.settings.base import matches, require_matches
from obligor.settings.selection import Filter, FunnelSettings

PERIOD = "_obligor_period"
_GATHERED_CELLS = 150_000_000  # Of one byte each, held by the driver.
_GRID_RANKS = 30  # As many as the report's grid can show.
_MOST_PAIRS = 20  # Each becomes a term, and the searches' cost grows with the terms' square.
_LEAST_ROWS = 30  # A filter can rank nothing on fewer.


def condition_column(index: int) -> str:
    return f"_obligor_condition_{index}"


@dataclass(frozen=True)
class RankedColumns:
    bins: list[Bins]
    profiles: np.ndarray
    """Columns by bins by series, against the job's own target."""
    columns: pd.DataFrame
    """Each one's source, figures, and if it was dropped, the step and reason."""
    pairs: list[tuple[int, int]]
    correlation: Callable[[], np.ndarray]
    """Of the columns' ranks."""
    tables: dict[str, pd.DataFrame]
    notes: tuple[str, ...]

    def ordered_codes(self, codes: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return _ordered([self.bins[index] for index in columns], self.profiles[columns], codes)


def _ordered(bins: list[Bins], profiles: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """With categories in the order of their mean residual, and missing as `MISSING_BIN`."""
    codes = np.array(codes, order="F")
    for index, (binning, profile) in enumerate(zip(bins, profiles, strict=True)):
        table = np.append(np.arange(binning.size - 1), MISSING_BIN).astype(np.uint8)
        if binning.levels is not None:
            own = profile[: binning.ordinary]
            means = own[:, RESIDUAL] / (own[:, CURVATURE] + profile[:, CURVATURE].sum() / 1000)
            table[: binning.ordinary] = np.argsort(np.argsort(means.round(9), kind="stable"))
        codes[:, index] = table[codes[:, index]]
    return codes


def _gates(
    names: tuple[str, ...],
    sums: np.ndarray,
    bins: list[Bins],
    settings: FunnelSettings,
) -> pd.DataFrame:
    ranked = (pattern for ranker in settings.filters for pattern in ranker.columns)
    patterns = [each for each in (*settings.force, *settings.bar, *ranked) if each != "*"]
    require_matches("selection", patterns, names, "feature")
    weights = sums[..., WEIGHT]
    table = pd.DataFrame({"column": list(names), "step": "", "reason": ""})
    missing = weights[np.arange(len(bins)), [binning.size - 1 for binning in bins]]
    table["missing_share"] = missing / weights.sum(axis=1)
    table["forced"] = np.array([matches(name, settings.force) for name in names], bool)
    drop_columns(
        table, [matches(name, settings.bar) for name in names], "barred", "barred by the user"
    )
    drop_columns(table, (weights > 0).sum(axis=1) < 2, "gates", "constant")
    reasons = table["missing_share"].map("missing in {:.2%} of rows".format)
    drop_columns(table, table["missing_share"] > settings.max_missing, "gates", reasons)
    return table


def drop_columns(table: pd.DataFrame, which: ArrayLike, step: str, reason: object) -> None:
    """A column keeps the first reason for which it was dropped, and a forced one is never."""
    dropped = np.array(which, bool) & (table["step"] == "") & ~table["forced"]
    table["step"] = table["step"].mask(dropped, step)
    table["reason"] = table["reason"].mask(dropped, reason)


def _bins_and_flags(
    profile: DataProfile, coded: Design, settings: FunnelSettings
) -> Fit[tuple[list[Bins], list[Term]]]:
    """Each column's bins; and a flag for each filter's condition, then for the later rows."""
    flags: list[Term] = [
        Number(condition_column(position)) for position in range(len(settings.conditions()))
    ]
    dated = Design((*coded.terms, *[Number(PERIOD)] * bool(settings.date)))
    rows = yield from profile.sample(dated, CUT_SAMPLE_ROWS, settings.seed)
    bins = cut_columns(profile.shape(coded, False), rows, FINE_BINS)
    for index, summary in enumerate(profile.numbers.values()):
        if not bins[index].cuts and summary.least < summary.most:  # Too rare for the sample.
            bins[index] = replace(bins[index], cuts=(summary.most,))
    if settings.date:
        dates = np.sort(rows.x[:, -1][~np.isnan(rows.x[:, -1])])
        later = dates[dates > dates[0]] if len(dates) else dates
        if not len(later):
            raise ObligorError(f"selection.date: {settings.date!r} has fewer than two values.")
        flags.append(AtLeast(PERIOD, max(dates[len(dates) // 2], later[0])))
    return bins, flags


def _target_of(
    ranker: Filter, main: FilterTarget, rows: Block, first_flag: int, settings: FunnelSettings
) -> FilterTarget:
    """What a filter ranks against. Refuses one whose settings cannot be obeyed."""
    where = f"selection.filters: {ranker.title!r}"
    if ranker.criterion != "gini" and ranker.method != "tree":
        raise ObligorError(f"{where} has a `criterion`, which only `tree` takes.")
    if ranker.without_leaders and ranker.method != "stepwise":
        raise ObligorError(f"{where} has `without_leaders`, which only `stepwise` takes.")
    condition = first_flag + settings.conditions().index(ranker.rows) if ranker.rows else None
    target = FilterTarget(main.family, condition, ranker.above)
    y = target.rows(rows).y
    if target != main and (len(y) < _LEAST_ROWS or y.min() == y.max()):
        raise ObligorError(f"{where} leaves too few rows, or one value of the target.")
    return target.fitted(rows)


def rank_columns(
    profile: DataProfile,
    coded: Design,
    family: Family,
    sources: Mapping[str, str],
    settings: FunnelSettings,
) -> Fit[RankedColumns]:
    """Runs on raw columns. `coded` has one term for each."""
    seed = settings.seed
    bins, flags = yield from _bins_and_flags(profile, coded, settings)
    coder = BinCoder(bins, seed)
    design = Design((*coded.terms, *flags))
    noise = len(bins) + np.arange(NOISE_COLUMNS)

    def view(columns: ColumnBatch) -> Block:
        return coder(profile.block(design, columns))

    share = min(settings.max_rows, _GATHERED_CELLS // max(len(bins), 1)) / profile.rows
    gathering = total(lambda block: thin(share, seed, block).stacked())
    rows = Block.unstack((yield from through(view, gathering)))
    main = FilterTarget(family, None, None)
    targets = {
        ranker: _target_of(ranker, main, rows, noise[-1] + 1, settings)
        for ranker in settings.filters
    }
    main = main.fitted(rows)
    draws = dict.fromkeys([main, *targets.values()], settings.draws)
    later = replace(main, condition=rows.x.shape[1] - 1)
    if settings.date:
        draws[later] = 0
    fits = {target: Profiles.fit(target, rows, coder, count) for target, count in draws.items()}
    profiles = yield from through(view, together(fits))
    sums = profiles[main].sums[0, : len(bins)]

    table = _gates(coded.names, sums, bins, settings)
    table["source"] = [settings.group_of(name) or sources.get(name, "all") for name in coded.names]
    for name in settings.caps.keys() - set(table["source"]):
        hint = suggest(name, table["source"])
        raise ObligorError(f"selection.caps: there is no source {name!r}.{hint}")
    if settings.date:
        after = profiles[later].sums[0, : len(bins), :, WEIGHT]
        table["psi"] = list(map(psi, (sums[..., WEIGHT] - after).round(6), after))
        reasons = table["psi"].map("PSI of {:.2f} between the earlier and later rows".format)
        if settings.max_psi is not None:
            drop_columns(table, table["psi"] > settings.max_psi, "gates", reasons)
    rows.x[:, : len(bins)] = _ordered(bins, sums, rows.x[:, : len(bins)])

    @cache
    def sample_of(target: FilterTarget, *columns: int) -> SampleFilters:
        labelled = target.rows(rows)
        residuals = target.residuals(labelled).with_x(labelled.x[:, [*columns, *noise]])
        return SampleFilters(residuals, labelled, settings)

    standing = table.index[table["step"] == ""]
    results, pairs = _run_filters(table, targets, profiles, sample_of, settings)
    tables = _apply_filters(table, results, pairs, settings)

    def correlation() -> np.ndarray:
        whole = np.eye(len(bins))
        own = sample_of(main, *standing).moments.correlation
        whole[np.ix_(standing, standing)] = own[: len(standing), : len(standing)]
        return whole

    what = "Filters that see columns together used"
    notes = profile.shape(coded, False).sample_note(what, len(rows))
    return RankedColumns(bins, sums, table, pairs, correlation, tables, notes)


class _FilterResult(NamedTuple):
    ranker: Filter
    columns: np.ndarray
    scores: FilterScores


def _run_filters(
    table: pd.DataFrame,
    targets: Mapping[Filter, FilterTarget],
    profiles: Mapping[FilterTarget, Profiles],
    sample_of: Callable[..., SampleFilters],
    settings: FunnelSettings,
) -> tuple[list[_FilterResult], list[tuple[int, int]]]:
    """Each filter's scores of the columns that passed the gates, and the strongest pairs."""
    results = []
    pairs: dict[tuple[int, int], float] = {}
    standing = table[table["step"] == ""]
    groups = standing.groupby("source", sort=False) if settings.by_source else [("", standing)]
    for (_, group), (ranker, target) in product(groups, targets.items()):
        own = group.index[[matches(name, ranker.columns) for name in group["column"]]].to_numpy()
        if not len(own):
            continue
        if ranker.method in ("profile", "ks", "iv"):
            columns = np.append(own, len(table) + np.arange(NOISE_COLUMNS))
            scores = profiles[target].scores(ranker.method, columns)
        else:
            scores = sample_of(target, *own).scores(ranker)
        results.append(_FilterResult(ranker, own, scores.with_noise(NOISE_COLUMNS)))
        if ranker.method == "pairs":
            by_pair = np.triu(sample_of(target, *own).pair_scores[: len(own), : len(own)])
            strong = np.argwhere(by_pair > 0.8 * scores.usual_threshold)
            pairs |= {(own[a], own[b]): by_pair[a, b] for a, b in strong}
    return results, sorted(pairs, key=lambda pair: -pairs[pair])[:_MOST_PAIRS]


def _leaders(names: np.ndarray, scores: FilterScores) -> Iterator[dict[str, object]]:
    """The top of the first draw, placebos among the columns."""
    placebos = (f"{names[twin]} shuffled" if twin >= 0 else "noise" for twin in scores.twins[0])
    everyone = [*names, *placebos]
    first_draw = np.append(scores.real[0], scores.placebos[0])
    for rank, index in enumerate(np.argsort(-first_draw, kind="stable")[:_GRID_RANKS], 1):
        if first_draw[index] > 0:
            yield {"rank": rank, "column": everyone[index], "placebo": bool(index >= len(names))}


def _apply_filters(
    table: pd.DataFrame,
    results: list[_FilterResult],
    pairs: list[tuple[int, int]],
    settings: FunnelSettings,
) -> dict[str, pd.DataFrame]:
    """Drops the columns that no filter backs, or that are past a cap."""
    records = []
    methods = []
    grid = []
    wins = np.zeros(len(table))
    best_rank = np.full(len(table), np.inf)
    table["boosted_gain"] = np.nan
    for ranker, columns, scores in results:
        names = table["column"].to_numpy()[columns]
        score = scores.real.mean(axis=0)
        won = scores.wins(settings.placebo_share)
        rank = np.argsort(np.argsort(-score.round(9), kind="stable")) + 1
        wins[columns] = np.maximum(wins[columns], won)
        best_rank[columns] = np.minimum(best_rank[columns], np.where(won > 0.5, rank, np.inf))
        if ranker == Filter(method="boosted"):
            table.loc[columns, "boosted_gain"] = score
        source = table["source"][columns[0]] if settings.by_source else None
        labels = {"method": ranker.title, "source": source}
        figures = {"column": names, "score": score, "rank": rank, "beat_placebos": won}
        records.append(pd.DataFrame(labels | figures))
        counts = {
            "columns_passed": int((won > 0.5).sum()),
            "usually_kept": (scores.real > scores.usual_threshold).sum(axis=1).mean(),
            "placebos": scores.placebos.size,
            "placebos_let_through": int((scores.placebos > scores.usual_threshold).sum()),
        }
        methods.append(labels | counts)
        grid += [labels | leader for leader in _leaders(names, scores)]
    best_rank[[column for pair in pairs for column in pair]] = 0
    table["beat_placebos"] = wins
    reason = f"beat the placebos in {{:.0f}} of {settings.draws} draws at best"
    reasons = (table["beat_placebos"] * settings.draws).map(reason.format)
    drop_columns(table, np.isinf(best_rank), "filters", reasons)

    by_rank = np.argsort(best_rank, kind="stable")

    def keep_best(among: pd.Series | bool, cap: int, whose: str) -> None:
        standing = by_rank[((table["step"] == "") & among).to_numpy()[by_rank]]
        past = table.index.isin(standing[cap:])
        drop_columns(table, past, "filters", f"past the cap of {cap}{whose}")

    for name in set(table["source"]):
        keep_best(table["source"] == name, settings.caps.get(name, settings.cap), f" for {name}")
    if not settings.by_source:
        keep_best(True, settings.cap, "")
    return {
        "filter_ranks": pd.concat(records, ignore_index=True) if records else pd.DataFrame(),
        "filters": pd.DataFrame(methods),
        "rank_grid": pd.DataFrame(grid),
    }
