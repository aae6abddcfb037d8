"""The funnel: gates and filters, proposed terms, searches, and a last look at the residuals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from obligor.algorithms.preprocessing.design import Design, Number, sources
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.algorithms.selection import pictures
from obligor.algorithms.selection.families import Family
from obligor.algorithms.selection.filters import Sample
from obligor.algorithms.selection.placebos import Coder, donors
from obligor.algorithms.selection.proposals import Proposal, product_of, propose
from obligor.algorithms.selection.ranking import Ranked, fall, rank_columns
from obligor.algorithms.selection.subsets import Prices
from obligor.algorithms.selection.wrappers import Model, Searched, resampled, robust_errors, search
from obligor.algorithms.training_rows import TrainingSchema, sample
from obligor.core.blocks import Block
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, run, through
from obligor.core.stored import stored
from obligor.settings.selection import FunnelSettings

_PLACEBOS_A_DRAW, _RESIDUAL_PAIRS, _SHAPES = 8, 5, 6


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
        records = {
            name: each.to_dict("list") for name, each in {**tables, "columns": fates}.items()
        }
        return Selection(
            family.name, tuple(columns["column"][kept]), dropped, tuple(notes), records, **model
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: pd.DataFrame(each) for name, each in self.records.items()}

    def summary(self) -> pd.DataFrame:
        return pd.DataFrame(self.records["columns"])


def run_funnel(
    profile: DataProfile,
    levels: Mapping[str, Sequence[str]],
    settings: FunnelSettings,
    source_of: Mapping[str, str] = {},
) -> Fit[Selection]:
    """Runs on the raw columns that `found` surveyed."""
    family, coded = Family.of(profile, settings), profile.coded(levels)
    ranked = yield from rank_columns(profile, coded, family, source_of, settings)
    table, tables = ranked.columns, {"columns": ranked.columns} | ranked.tables
    finalists = np.flatnonzero(table["step"] == "")
    if not settings.searches or not len(finalists):
        return Selection.of(family, tables, ranked.notes)

    own = Design(tuple(coded.terms[at] for at in finalists))
    drawing = sample(TrainingSchema(own.names, profile.rows), settings.max_rows, settings.seed)
    rows = yield from through(partial(profile.block, own), drawing)
    trial = _Trial(
        family,
        ranked,
        finalists,
        rows,
        Prices(settings.objective, profile.label.present, len(table), 0.0, settings.min_gain),
        settings,
    )
    proposals, start, rescued = trial.prepare()

    # Placebos take a donor row's value of a real term, or pure noise.
    design, count = (
        Design(tuple(each.term for each in proposals)),
        _PLACEBOS_A_DRAW * settings.draws,
    )
    random = np.random.default_rng(settings.seed)
    lent = design.matrix(trial.columns)[:, np.resize(random.permutation(len(proposals)), count)]
    lent[:, ::_PLACEBOS_A_DRAW] = random.normal(size=(len(lent), settings.draws))
    lent = np.ascontiguousarray(lent[:20_000].T)

    def with_placebos(columns: ColumnBatch) -> Block:
        block = profile.block(design, columns)
        placebos = [
            each[donors(block.key, draw, settings.seed, len(each))]
            for draw, each in enumerate(lent)
        ]
        return block.with_x(np.vstack([block.x.T, *placebos]).T)

    prices, forced = trial.terms_of(proposals, count)
    start = Model(
        np.pad(start.subset, (0, count)), start.intercept, np.pad(start.slopes, (0, count))
    )
    real = np.arange(len(forced)) < len(proposals)

    def finish() -> Fit[tuple[Searched, Model, np.ndarray]]:
        searched = yield from search(family, start, prices, forced, settings.searches, settings)
        best = searched.best
        if best.subset[~real].any():
            best = yield from searched.cached.refit(best.subset & real)
        return searched, best, (yield from robust_errors(family, searched.cached, best))

    searched, best, errors = yield from through(with_placebos, finish())
    owns = np.array([[name in sources(each.term) for name in coded.names] for each in proposals])
    kept = best.subset[real] @ owns
    drawn = resampled(searched.cached, prices, forced, settings.resamples, settings.seed)
    table["chosen_share"] = (drawn[:, real] @ owns).mean(axis=0) if settings.resamples else np.nan
    spared = table.index.isin(rescued) & ~kept
    fall(
        table,
        ~kept & ~spared,
        "searches",
        f"adds too little under {settings.objective.upper()}, beside the columns kept",
    )
    table.loc[table["forced"], "reason"] = "forced in by the user"
    table.loc[spared, "reason"] = "trees on the residuals need it"

    names = [*design.names, *(f"placebo {at + 1}" for at in range(count))]
    terms = pd.DataFrame(
        {
            "term": design.names,
            "kind": [each.kind for each in proposals],
            "selected": best.subset[real],
        }
    )
    terms.loc[best.subset[real], ["coefficient", "robust_error"]] = np.column_stack(
        [best.slopes[best.subset], errors]
    )
    terms["z"] = terms["coefficient"] / terms["robust_error"]
    terms["p_value"] = 2 * ndtr(-terms["z"].abs())
    strength = (terms["z"].fillna(0).to_numpy() ** 2) @ owns
    leaders = [at for at in np.argsort(-strength, kind="stable").tolist() if at in finalists]
    tables |= {
        "columns": table.assign(chi_square=strength),
        "terms": terms,
        "searches": compare(searched, real, owns),
    }
    tables |= pictures.search_tables(searched, names) | trial.pictures(
        leaders, kept, proposals, best
    )

    mean = searched.cached.mean[~real]
    models = {"chosen": best} | {name: each.model for name, each in searched.outcomes.items()}
    lines = {
        name: np.append(each.intercept + each.slopes[~real] @ mean, each.slopes[real])
        for name, each in models.items()
    }
    notes = [*ranked.notes, f"The dispersion is {searched.cached.dispersion:.4g}."][
        : None if family.has_dispersion else -1
    ]
    return Selection.of(family, tables, notes, terms=design, lines=lines)


def compare(searched: Searched, real: np.ndarray, owns: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "method": name,
            "objective": each.value,
            "terms": int(each.model.subset[real].sum()),
            "columns": int((each.model.subset[real] @ owns).sum()),
            "placebos": int((~real).sum()),
            "placebos_let_through": int(each.model.subset[~real].sum()),
            "subsets_tried": each.found.tried,
            "seconds": each.seconds,
        }
        for name, each in searched.outcomes.items()
    )


@dataclass(frozen=True)
class _Trial:
    """The finalists on a sample of rows, where terms are proposed and a first model is fitted."""

    family: Family
    ranked: Ranked
    finalists: np.ndarray
    rows: Block
    prices: Prices
    settings: FunnelSettings

    @property
    def names(self) -> list[str]:
        return [self.ranked.bins[at].column for at in self.finalists]

    @property
    def columns(self) -> ColumnBatch:
        """The sample as raw columns again."""
        arrays = {}
        for at, values in zip(self.finalists, self.rows.x.T, strict=True):
            bins = self.ranked.bins[at]
            if bins.levels is not None:
                spellings = np.array([*bins.levels, "\0", ""], object)
                values = spellings[np.nan_to_num(values, nan=-1).astype(int)]
            arrays[bins.column] = values
        return ColumnBatch.of(arrays)

    def terms_of(self, proposals: list[Proposal], placebos: int = 0) -> tuple[Prices, np.ndarray]:
        """The prices, and which terms are forced: each forced column's first."""
        table = self.ranked.columns
        firsts: dict[str, int] = {}
        for place, each in enumerate(proposals):
            firsts.setdefault(sources(each.term)[0], place)
        forced = np.zeros(len(proposals) + placebos, bool)
        forced[[firsts[name] for name in table["column"][table["forced"]] if name in firsts]] = True
        surcharges = np.pad([each.surcharge for each in proposals], (0, placebos))
        return replace(self.prices, surcharges=surcharges), forced

    def prepare(self) -> tuple[list[Proposal], Model, list[int]]:
        """The terms, a model to start from, and the columns that only trees can use."""
        ranked, rows, columns, finalists = (
            self.ranked,
            self.rows,
            self.columns,
            self.finalists.tolist(),
        )
        by_column = {
            at: propose(
                ranked.bins[at], ranked.profiles[at], values, rows.weight, self.prices.each / 2
            )
            for at, values in zip(finalists, rows.x.T, strict=True)
        }
        surcharge = 2 * np.log(max(self.prices.searched / 2, 1))

        def products(pairs: Sequence[tuple[int, int]]) -> list[Proposal]:
            whole = (pair for pair in pairs if all(by_column.get(at) for at in pair))
            return [
                product_of(by_column[a][0].term, by_column[b][0].term, columns, rows, surcharge)
                for a, b in whole
            ]

        proposals = [*(each for own in by_column.values() for each in own), *products(ranked.pairs)]
        terms = rows.with_x(Design(tuple(each.term for each in proposals)).matrix(columns))
        prices, forced = self.terms_of(proposals)
        nothing = Model(
            np.zeros(len(proposals), bool), self.family.intercept(rows), np.zeros(len(proposals))
        )
        quick = self.settings.model_copy(update={"starts": 1})
        first = run(
            search(
                self.family,
                nothing,
                replace(prices, rows=rows.weight.sum()),
                forced,
                ["forward"],
                quick,
            ),
            [terms],
        )

        score = first.best.score(terms.x)
        working = self.family.working(score, rows)
        residuals = replace(working, y=(working.y - score) / np.sqrt(first.cached.dispersion))
        coded = Coder([ranked.bins[at] for at in finalists], 0)(rows).x[:, : len(finalists)]
        verdict, counts = Sample(
            residuals.with_x(ranked.ordered_codes(coded, self.finalists)), rows, self.settings
        ).boosted()
        gains, price = (
            verdict.real.mean(axis=0),
            self.prices.each + self.prices.of_sizes(len(forced) + 1)[1],
        )
        useful = (verdict.wins(1) > 0.5) & (gains > 0)
        pairs = [
            (finalists[a], finalists[b])
            for (a, b), _ in counts.most_common()
            if useful[a] and useful[b]
        ]
        more = products([each for each in pairs if each not in ranked.pairs][:_RESIDUAL_PAIRS])
        # Or boosting on the target itself leaned on it, and it still tells something here.
        vouched = ranked.columns["boosted_gain"].to_numpy()[finalists] > price
        needed = (useful & (gains > price)) | (vouched & (gains > 0))
        start = Model(
            np.pad(first.best.subset, (0, len(more))),
            first.best.intercept,
            np.pad(first.best.slopes, (0, len(more))),
        )
        return proposals + more, start, self.finalists[needed].tolist()

    def pictures(
        self, leaders: list[int], kept: np.ndarray, proposals: list[Proposal], best: Model
    ) -> dict[str, pd.DataFrame]:
        names, chosen = self.ranked.columns["column"].tolist(), [at for at in leaders if kept[at]]
        plain = {
            each.term.column: each.term
            for each in proposals
            if each.kind == "as it is" and isinstance(each.term, Number)
        }
        shaped = Design(tuple(plain[names[at]] for at in chosen if names[at] in plain)[:_SHAPES])
        pairs = [
            sources(each.term)
            for each, used in zip(proposals, best.subset, strict=False)
            if used and each.kind == "interaction"
        ]
        pairs += [(names[a], names[b]) for a, b in zip(chosen[:6:2], chosen[1:6:2], strict=False)]
        return pictures.structure(self.ranked.correlation(), names, leaders) | {
            "profiles": pictures.profiles(self.ranked, chosen),
            "scatters": pictures.scatters(
                self.rows,
                self.names,
                [(self.names.index(a), self.names.index(b)) for a, b in dict.fromkeys(pairs)],
            ),
            "mars_shapes": pictures.mars_shapes(
                self.rows.with_x(shaped.matrix(self.columns)), shaped.names
            ),
        }
