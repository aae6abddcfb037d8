"""The funnel: gates and filters, proposed terms, searches, and a last look at the residuals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress
from typing import Any

import numpy as np
import pandas as pd

from obligor.algorithms.metrics.normal import p_value_of
from obligor.algorithms.preprocessing.design import Design, Number, Product, sources
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.algorithms.selection import pictures
from obligor.algorithms.selection.families import Family
from obligor.algorithms.selection.filters import SampleFilters
from obligor.algorithms.selection.placebos import BinCoder, donors
from obligor.algorithms.selection.proposals import PLAIN, Proposal, product_of, propose
from obligor.algorithms.selection.ranking import RankedColumns, drop_columns, rank_columns
from obligor.algorithms.selection.subsets import Prices
from obligor.algorithms.selection.wrappers import (
    SearchResults,
    SubsetFit,
    resampled,
    robust_errors,
    search,
)
from obligor.core.blocks import Block
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, View, run, through
from obligor.core.stored import stored
from obligor.settings.selection import FunnelSettings

_PLACEBOS_A_DRAW = 8  # One of pure noise and seven shuffled terms: each slows the searches.
_DONOR_ROWS = 20_000  # They travel to every task.
_RESIDUAL_PAIRS = 5  # The trees' further pairs are seldom real.
_SHAPES = 6  # Two rows of three pictures.


@stored("selection")
@dataclass(frozen=True)
class Selection:
    family: str
    selected: tuple[str, ...]
    dropped: dict[str, str]
    notes: tuple[str, ...]
    records: dict[str, dict[str, Sequence]]
    """The tables, by column."""
    terms: Design = field(default_factory=lambda: Design(()))
    lines: dict[str, np.ndarray] = field(default_factory=dict)
    """For the choice and for each search: the intercept, then the terms' slopes."""

    @staticmethod
    def of(
        family: Family, tables: Mapping[str, pd.DataFrame], notes: Sequence[str], **model: Any
    ) -> "Selection":
        """`tables["columns"]` has each column's step and reason, blank if it is kept."""
        columns = tables["columns"]
        kept = columns["step"] == ""
        dropped = dict(zip(columns["column"][~kept], columns["reason"][~kept], strict=True))
        fates = columns.assign(selected=kept, step=columns["step"].mask(kept, "kept"))
        fates = fates.sort_values("selected", ascending=False, kind="stable")
        tables = {**tables, "columns": fates}
        records = {name: table.to_dict("list") for name, table in tables.items()}
        selected = tuple(columns["column"][kept])
        return Selection(family.name, selected, dropped, tuple(notes), records, **model)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: pd.DataFrame(table) for name, table in self.records.items()}

    def summary(self) -> pd.DataFrame:
        return pd.DataFrame(self.records["columns"])


def run_funnel(
    profile: DataProfile,
    levels: Mapping[str, Sequence[str]],
    settings: FunnelSettings,
    source_of: Mapping[str, str] = {},
) -> Fit[Selection]:
    """Runs on the raw columns that were profiled."""
    family = Family.of(profile, settings)
    coded = profile.coded(levels)
    ranked = yield from rank_columns(profile, coded, family, source_of, settings)
    table = ranked.columns
    tables = {"columns": ranked.columns} | ranked.tables
    finalists = np.flatnonzero(table["step"] == "")
    if not settings.searches or not len(finalists):
        return Selection.of(family, tables, ranked.notes)

    own = Design(tuple(coded.terms[index] for index in finalists))
    rows = yield from profile.sample(own, settings.max_rows, settings.seed)
    prices = Prices(settings.objective, profile.label.present, len(table), 0.0, settings.min_gain)
    trial = _Trial(family, ranked, finalists, rows, prices, settings)
    proposals, start, rescued = trial.prepare()
    design = Design(tuple(proposal.term for proposal in proposals))
    count = _PLACEBOS_A_DRAW * settings.draws
    view = _with_placebos(profile, design, design.matrix(trial.columns), settings)
    prices, forced = trial.terms_of(proposals, count)
    real = np.arange(len(forced)) < len(proposals)

    searching = search(family, start.padded(count), prices, forced, settings.searches, settings)
    searched = yield from through(view, searching)
    best = searched.best
    if best.subset[~real].any():
        best = yield from through(view, searched.products.refit(best.subset & real))
    errors = yield from through(view, robust_errors(family, searched.products, best))

    owns = design.ownership(coded.names) > 0
    kept = best.subset[real] @ owns
    drawn = resampled(searched.products, prices, forced, settings.resamples, settings.seed)
    table["chosen_share"] = (drawn[:, real] @ owns).mean(axis=0) if settings.resamples else np.nan
    spared = table.index.isin(rescued) & ~kept
    reason = f"adds too little under {settings.objective.upper()}, beside the columns kept"
    drop_columns(table, ~kept & ~spared, "searches", reason)
    table.loc[table["forced"], "reason"] = "forced in by the user"
    table.loc[spared, "reason"] = "trees on the residuals need it"

    terms = _terms_table(proposals, best, errors)
    strength = (terms["z"].fillna(0).to_numpy() ** 2) @ owns
    leaders = [
        index for index in np.argsort(-strength, kind="stable").tolist() if index in finalists
    ]
    names = [*design.names, *(f"placebo {number + 1}" for number in range(count))]
    tables["columns"] = table.assign(chi_square=strength)
    tables |= {"terms": terms, "searches": compare(searched, real, owns)}
    tables |= pictures.search_tables(searched, names)
    tables |= trial.pictures(leaders, kept, proposals, best)

    mean = searched.products.mean[~real]
    models = {"chosen": best} | {name: outcome.model for name, outcome in searched.outcomes.items()}
    lines = {
        name: np.append(model.intercept + model.slopes[~real] @ mean, model.slopes[real])
        for name, model in models.items()
    }
    notes = list(ranked.notes)
    if family.has_dispersion:
        notes.append(f"The dispersion is {searched.products.dispersion:.4g}.")
    return Selection.of(family, tables, notes, terms=design, lines=lines)


def _with_placebos(
    profile: DataProfile, design: Design, x: np.ndarray, settings: FunnelSettings
) -> View:
    """The terms, then placebos: a real term's value in a donor row of `x`, or pure noise."""
    random = np.random.default_rng(settings.seed)
    lent = x[:, np.resize(random.permutation(x.shape[1]), _PLACEBOS_A_DRAW * settings.draws)]
    lent[:, ::_PLACEBOS_A_DRAW] = random.normal(size=(len(lent), settings.draws))
    lent = np.ascontiguousarray(lent[:_DONOR_ROWS].T)

    def view(columns: ColumnBatch) -> Block:
        block = profile.block(design, columns)
        rows = (donors(block.key, draw, settings.seed, lent.shape[1]) for draw in range(len(lent)))
        return block.with_x(np.vstack([block.x.T, *map(np.take, lent, rows)]).T)

    return view


def _terms_table(proposals: list[Proposal], best: SubsetFit, errors: np.ndarray) -> pd.DataFrame:
    rows = [(proposal.term.name, proposal.kind) for proposal in proposals]
    terms = pd.DataFrame(rows, columns=["term", "kind"]).assign(selected=best.subset[: len(rows)])
    terms.loc[terms["selected"], "coefficient"] = best.slopes[best.subset]
    terms.loc[terms["selected"], "robust_error"] = errors
    terms["z"] = terms["coefficient"] / terms["robust_error"]
    return terms.assign(p_value=p_value_of(terms["z"]))


def compare(searched: SearchResults, real: np.ndarray, owns: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "method": name,
            "objective": outcome.value,
            "terms": int(outcome.model.subset[real].sum()),
            "columns": int((outcome.model.subset[real] @ owns).sum()),
            "placebos": int((~real).sum()),
            "placebos_let_through": int(outcome.model.subset[~real].sum()),
            "subsets_tried": outcome.search.tried,
            "seconds": outcome.seconds,
        }
        for name, outcome in searched.outcomes.items()
    )


@dataclass(frozen=True)
class _Trial:
    """The finalists on a sample of rows, where terms are proposed and a first model is fitted."""

    family: Family
    ranked: RankedColumns
    finalists: np.ndarray
    rows: Block
    prices: Prices
    settings: FunnelSettings

    @property
    def names(self) -> list[str]:
        return [self.ranked.bins[index].column for index in self.finalists]

    @property
    def columns(self) -> ColumnBatch:
        """The sample as raw columns again."""
        arrays = {}
        for index, values in zip(self.finalists, self.rows.x.T, strict=True):
            bins = self.ranked.bins[index]
            if bins.levels is not None:
                spellings = np.array([*bins.levels, "\0", ""], object)
                values = spellings[np.nan_to_num(values, nan=-1).astype(int)]
            arrays[bins.column] = values
        return ColumnBatch.of(arrays)

    def terms_of(self, proposals: list[Proposal], placebos: int = 0) -> tuple[Prices, np.ndarray]:
        """The prices, and which terms are forced: each forced column's first."""
        table = self.ranked.columns
        firsts: dict[str, int] = {}
        for index, proposal in enumerate(proposals):
            firsts.setdefault(sources(proposal.term)[0], index)
        forced = np.zeros(len(proposals) + placebos, bool)
        forced[[firsts[name] for name in table["column"][table["forced"]] if name in firsts]] = True
        surcharges = np.pad([proposal.surcharge for proposal in proposals], (0, placebos))
        return replace(self.prices, surcharges=surcharges), forced

    def prepare(self) -> tuple[list[Proposal], SubsetFit, list[int]]:
        """The terms, a model to start from, and the columns that only trees can use."""
        ranked = self.ranked
        rows = self.rows
        columns = self.columns
        finalists = self.finalists.tolist()
        price = self.prices.each / 2
        by_column = {
            index: propose(ranked.bins[index], ranked.profiles[index], values, rows.weight, price)
            for index, values in zip(finalists, rows.x.T, strict=True)
        }
        surcharge = 2 * np.log(max(self.prices.searched / 2, 1))

        def products(pairs: Sequence[tuple[int, int]]) -> list[Proposal]:
            whole = (pair for pair in pairs if all(by_column.get(index) for index in pair))
            return [
                product_of(by_column[a][0].term, by_column[b][0].term, columns, rows, surcharge)
                for a, b in whole
            ]

        proposals = [*chain(*by_column.values()), *products(ranked.pairs)]
        terms = rows.with_x(Design(tuple(proposal.term for proposal in proposals)).matrix(columns))
        prices, forced = self.terms_of(proposals)
        nothing = SubsetFit(np.zeros(0, bool), self.family.intercept(rows), np.zeros(0))
        prices = replace(prices, rows=rows.weight.sum())
        start = nothing.padded(len(proposals))
        first = run(search(self.family, start, prices, forced, ["forward"], self.settings), [terms])

        score = first.best.score(terms.x)
        working = self.family.working(score, rows)
        residuals = replace(working, y=(working.y - score) / np.sqrt(first.products.dispersion))
        coder = BinCoder([ranked.bins[index] for index in finalists], 0)
        coded = coder(rows).x[:, : len(finalists)]  # Without the coder's columns of noise.
        residuals = residuals.with_x(ranked.ordered_codes(coded, self.finalists))
        scores, counts = SampleFilters(residuals, rows, self.settings).boosted()
        gains = scores.real.mean(axis=0)
        price = self.prices.each + self.prices.of_sizes(len(forced) + 1)[1]
        useful = (scores.wins(1) > 0.5) & (gains > 0)
        pairs = [
            (finalists[a], finalists[b])
            for (a, b), _ in counts.most_common()
            if useful[a] and useful[b]
        ]
        more = products([pair for pair in pairs if pair not in ranked.pairs][:_RESIDUAL_PAIRS])
        # Or boosting on the target itself leaned on it, and it still tells something here.
        vouched = ranked.columns["boosted_gain"].to_numpy()[finalists] > price
        needed = (useful & (gains > price)) | (vouched & (gains > 0))
        return proposals + more, first.best.padded(len(more)), self.finalists[needed].tolist()

    def pictures(
        self, leaders: list[int], kept: np.ndarray, proposals: list[Proposal], best: SubsetFit
    ) -> dict[str, pd.DataFrame]:
        names = self.ranked.columns["column"].tolist()
        chosen = [index for index in leaders if kept[index]]
        plain = {
            proposal.term.column: proposal.term
            for proposal in proposals
            if proposal.kind == PLAIN and isinstance(proposal.term, Number)
        }
        shaped = Design(
            tuple(plain[names[index]] for index in chosen if names[index] in plain)[:_SHAPES]
        )
        used = compress(proposals, best.subset)
        pairs = [sources(proposal.term) for proposal in used if isinstance(proposal.term, Product)]
        pairs += [(names[a], names[b]) for a, b in zip(chosen[:6:2], chosen[1:6:2], strict=False)]
        plotted = [(self.names.index(a), self.names.index(b)) for a, b in dict.fromkeys(pairs)]
        plain_rows = self.rows.with_x(shaped.matrix(self.columns))
        return pictures.structure(self.ranked.correlation(), names, leaders) | {
            "profiles": pictures.profiles(self.ranked, chosen),
            "scatters": pictures.scatters(self.rows, self.names, plotted),
            "mars_shapes": pictures.mars_shapes(plain_rows, shaped.names),
        }
