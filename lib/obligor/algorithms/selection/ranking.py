"""The first half of the funnel: gates, then filters, each checked against placebos."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import pandas as pd

from obligor.algorithms.metrics.stability import psi
from obligor.algorithms.preprocessing.binning import Bins, cut_columns
from obligor.algorithms.preprocessing.design import AtLeast, Design, Number
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.algorithms.selection.families import Family
from obligor.algorithms.selection.filters import Sample
from obligor.algorithms.selection.placebos import FINE_BINS, NOISE_COLUMNS, Coder, Target, Verdict
from obligor.algorithms.selection.profiles import CURVATURE, RESIDUAL, WEIGHT, Profiles
from obligor.algorithms.solvers.compiled import MISSING_BIN
from obligor.algorithms.training_rows import TrainingSchema, sample
from obligor.core.blocks import Block, thin
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together, total
from obligor.errors import ObligorError, suggest
from obligor.settings.base import matches
from obligor.settings.selection import Filter, FunnelSettings

PERIOD = "_obligor_period"
_CUT_ROWS, _GATHERED_CELLS, _GRID_RANKS, _MOST_PAIRS, _LEAST_ROWS = 100_000, 150_000_000, 30, 20, 30


def condition_column(place: int) -> str:
    return f"_obligor_condition_{place}"


@dataclass(frozen=True)
class Ranked:
    bins: list[Bins]
    profiles: np.ndarray
    """Columns by bins by series, against the job's own target."""
    columns: pd.DataFrame
    """Each one's source, figures, and if it fell, the step and reason."""
    pairs: list[tuple[int, int]]
    correlation: Callable[[], np.ndarray]
    """Of the columns' ranks."""
    tables: dict[str, pd.DataFrame]
    notes: tuple[str, ...]

    def ordered_codes(self, codes: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return _ordered([self.bins[at] for at in columns], self.profiles[columns], codes)


def _ordered(bins: list[Bins], profiles: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """With categories in the order of their mean residual, and missing as `MISSING_BIN`."""
    codes = np.array(codes, order="F")
    for place, (each, profile) in enumerate(zip(bins, profiles, strict=True)):
        table = np.append(np.arange(each.size - 1), MISSING_BIN).astype(np.uint8)
        if each.levels is not None:
            own = profile[: each.ordinary]
            means = own[:, RESIDUAL] / (own[:, CURVATURE] + profile[:, CURVATURE].sum() / 1000)
            table[: each.ordinary] = np.argsort(np.argsort(means.round(9), kind="stable"))
        codes[:, place] = table[codes[:, place]]
    return codes


def _gates(
    profile: DataProfile,
    names: tuple[str, ...],
    sums: np.ndarray,
    bins: list[Bins],
    settings: FunnelSettings,
) -> pd.DataFrame:
    for pattern in (
        *settings.force,
        *settings.bar,
        *(name for each in settings.filters for name in each.columns),
    ):
        if pattern != "*" and not any(matches(name, [pattern]) for name in names):
            raise ObligorError(
                f"selection: no feature matches {pattern!r}.{suggest(pattern, names)}"
            )
    weights = sums[: len(bins), :, WEIGHT]
    table = pd.DataFrame({"column": list(names), "step": "", "reason": ""})
    table["missing_share"] = [
        own[each.size - 1] / own.sum() for each, own in zip(bins, weights, strict=True)
    ]
    table["forced"] = np.array([matches(name, settings.force) for name in names], bool)
    fall(table, [matches(name, settings.bar) for name in names], "barred", "barred by the user")
    fall(table, (weights > 0).sum(axis=1) < 2, "gates", "constant")
    reasons = table["missing_share"].map("missing in {:.2%} of rows".format)
    fall(table, table["missing_share"] > settings.max_missing, "gates", reasons)
    return table


def fall(table: pd.DataFrame, which: object, step: str, reason: object) -> None:
    """A column keeps the first reason for which it fell, and a forced one never falls."""
    falling = np.array(which, bool) & (table["step"] == "") & ~table["forced"]
    table["step"], table["reason"] = (
        table["step"].mask(falling, step),
        table["reason"].mask(falling, reason),
    )


def rank_columns(
    profile: DataProfile,
    coded: Design,
    family: Family,
    sources: Mapping[str, str],
    settings: FunnelSettings,
) -> Fit[Ranked]:
    """Runs on raw columns. `coded` has one term for each."""
    shape, conditions, seed = profile.shape(coded, False), settings.conditions(), settings.seed
    flags: list = [Number(condition_column(at)) for at in range(len(conditions))]
    dated = Design((*coded.terms, *[Number(PERIOD)] * bool(settings.date)))
    rows = yield from through(
        partial(profile.block, dated),
        sample(TrainingSchema(dated.names, profile.rows), _CUT_ROWS, seed),
    )
    bins = cut_columns(shape, rows, FINE_BINS)
    for place, summary in enumerate(profile.numbers.values()):
        if not bins[place].cuts and summary.least < summary.most:  # Too rare for the sample.
            bins[place] = replace(bins[place], cuts=(summary.most,))
    if settings.date:
        dates = np.sort(rows.x[:, -1][~np.isnan(rows.x[:, -1])])
        later = dates[dates > dates[0]] if len(dates) else dates
        if not len(later):
            raise ObligorError(f"selection.date: {settings.date!r} has fewer than two values.")
        flags.append(AtLeast(PERIOD, max(dates[len(dates) // 2], later[0])))
    coder, design, first_flag = (
        Coder(bins, seed),
        Design((*coded.terms, *flags)),
        len(bins) + NOISE_COLUMNS,
    )

    def view(columns: ColumnBatch) -> Block:
        return coder(profile.block(design, columns))

    share = min(settings.max_rows, _GATHERED_CELLS // max(len(bins), 1)) / profile.rows
    rows = Block.unstack(
        (yield from through(view, total(lambda block: thin(share, seed, block).stacked())))
    )

    def aim(each: Filter) -> Target:
        return Target(
            family, first_flag + conditions.index(each.rows) if each.rows else None, each.above
        )

    main = Target(family, None, None)
    for each in settings.filters:
        y = aim(each).rows(rows).y
        if aim(each) != main and (len(y) < _LEAST_ROWS or y.min() == y.max()):
            raise ObligorError(
                f"selection.filters: {each.title!r} leaves too few rows, or one value of the "
                "target."
            )
    targets = {
        each: each.fitted(rows) for each in dict.fromkeys([main, *map(aim, settings.filters)])
    }
    ordinary = [
        *(each.ordinary * (each.levels is None) for each in bins),
        *[FINE_BINS] * NOISE_COLUMNS,
    ]
    fits: dict = {
        key: Profiles.fit(each, rows, coder.sizes, ordinary, settings.draws, seed)
        for key, each in targets.items()
    }
    if settings.date:
        later_half = replace(targets[main], condition=rows.x.shape[1] - 1)
        fits["later"] = Profiles.fit(later_half, rows, coder.sizes, ordinary, 0, seed)
    profiles = yield from through(view, together(fits))
    sums = profiles[main].sums[0]

    table = _gates(profile, coded.names, sums, bins, settings)
    table["source"] = [settings.group_of(name) or sources.get(name, "all") for name in coded.names]
    for name in settings.caps.keys() - set(table["source"]):
        raise ObligorError(
            f"selection.caps: there is no source {name!r}.{suggest(name, table['source'])}"
        )
    if settings.date:
        after = profiles["later"].sums[0, : len(bins), :, WEIGHT]
        table["psi"] = list(map(psi, (sums[: len(bins), :, WEIGHT] - after).round(6), after))
        reasons = table["psi"].map("PSI of {:.2f} between the earlier and later rows".format)
        fall(table, table["psi"] > (settings.max_psi or np.inf), "gates", reasons)
    rows.x[:, : len(bins)] = _ordered(bins, sums[: len(bins)], rows.x[:, : len(bins)])

    @cache
    def sample_of(target: Target, columns: tuple[int, ...]) -> Sample:
        labelled = targets[target].rows(rows)
        return Sample(
            targets[target].residuals(labelled).with_x(labelled.x[:, list(columns)]),
            labelled,
            settings,
        )

    verdicts: list[tuple[Filter, np.ndarray, Verdict]] = []
    pairs: dict[tuple[int, int], float] = {}
    standing = table[table["step"] == ""]
    for _, group in (
        standing.groupby("source", sort=False) if settings.by_source else [("", standing)]
    ):
        for each in settings.filters:
            own = np.array(
                [at for at in group.index if matches(coded.names[at], each.columns)], int
            )
            if not len(own):
                continue
            columns = np.append(own, len(bins) + np.arange(NOISE_COLUMNS))
            if each.method in ("profile", "ks", "iv"):
                verdict = profiles[aim(each)].verdict(each.method, columns)
            else:
                verdict = sample_of(aim(each), tuple(columns)).verdict(each)
            verdicts.append((each, own, verdict.with_noise(NOISE_COLUMNS)))
            if each.method == "pairs":
                scores = np.triu(
                    sample_of(aim(each), tuple(columns)).pair_scores[: len(own), : len(own)]
                )
                pairs |= {
                    (own[a], own[b]): scores[a, b]
                    for a, b in np.argwhere(scores > 0.8 * verdict.usual_bar)
                }
    best_pairs = sorted(pairs, key=lambda pair: -pairs[pair])[:_MOST_PAIRS]
    tables = _judge(table, verdicts, best_pairs, settings)

    def correlation() -> np.ndarray:
        used = np.append(standing.index, len(bins) + np.arange(NOISE_COLUMNS))
        whole, own = np.eye(len(bins)), sample_of(main, tuple(used)).moments.correlation
        whole[np.ix_(standing.index, standing.index)] = own[: len(standing), : len(standing)]
        return whole

    note = (
        f"Filters that see columns together used a sample of {len(rows):,} "
        f"of {profile.rows:,} rows."
    )
    return Ranked(
        bins,
        sums[: len(bins)],
        table,
        best_pairs,
        correlation,
        tables,
        (note,) if len(rows) < profile.rows else (),
    )


def _judge(
    table: pd.DataFrame,
    verdicts: list[tuple[Filter, np.ndarray, Verdict]],
    pairs: list[tuple[int, int]],
    settings: FunnelSettings,
) -> dict[str, pd.DataFrame]:
    """Fells the columns that no filter backs, or that are past a cap."""
    names, records, methods, grid = table["column"].to_numpy(), [], [], []
    wins, best_rank = np.zeros(len(table)), np.full(len(table), np.inf)
    table["boosted_gain"] = np.nan
    for wanted, columns, verdict in verdicts:
        score, won = verdict.real.mean(axis=0), verdict.wins(settings.placebo_share)
        rank = np.argsort(np.argsort(-score.round(9), kind="stable")) + 1
        wins[columns] = np.maximum(wins[columns], won)
        best_rank[columns] = np.minimum(best_rank[columns], np.where(won > 0.5, rank, np.inf))
        if wanted == Filter(method="boosted"):
            table.loc[columns, "boosted_gain"] = score
        source = table["source"][columns[0]] if settings.by_source else None
        labels = {"method": wanted.title, "source": source}
        records.append(
            pd.DataFrame(
                {
                    **labels,
                    "column": names[columns],
                    "score": score,
                    "rank": rank,
                    "beat_placebos": won,
                }
            )
        )
        methods.append(
            labels
            | {
                "columns_passed": int((won > 0.5).sum()),
                "usually_kept": (verdict.real > verdict.usual_bar).sum(axis=1).mean(),
                "placebos": verdict.placebos.size,
                "placebos_let_through": int((verdict.placebos > verdict.usual_bar).sum()),
            }
        )
        everyone = [
            *names[columns],
            *(f"{names[columns[at]]} shuffled" if at >= 0 else "noise" for at in verdict.twins[0]),
        ]
        first_draw = np.append(verdict.real[0], verdict.placebos[0])
        top = [
            at for at in np.argsort(-first_draw, kind="stable")[:_GRID_RANKS] if first_draw[at] > 0
        ]
        grid += [
            labels | {"rank": place, "column": everyone[at], "placebo": bool(at >= len(columns))}
            for place, at in enumerate(top, 1)
        ]
    best_rank[[at for pair in pairs for at in pair]] = 0
    table["beat_placebos"] = wins
    reasons = [
        f"beat the placebos in {each * settings.draws:.0f} of {settings.draws} draws at best"
        for each in wins
    ]
    fall(table, np.isinf(best_rank), "filters", pd.Series(reasons, dtype=object))
    standing = (
        table[table["step"] == ""]
        .assign(rank=pd.Series(best_rank))
        .sort_values("rank", kind="stable")
    )
    for source, group in standing.groupby("source"):
        cap = settings.caps.get(str(source), settings.cap)
        fall(
            table,
            table.index.isin(group.index[cap:]),
            "filters",
            f"past the cap of {cap} for {source}",
        )
    if not settings.by_source:
        past = standing.index[table["step"][standing.index] == ""][settings.cap :]
        fall(table, table.index.isin(past), "filters", f"past the cap of {settings.cap}")
    return {
        "filter_ranks": pd.concat(records, ignore_index=True) if records else pd.DataFrame(),
        "filters": pd.DataFrame(methods),
        "rank_grid": pd.DataFrame(grid),
    }
