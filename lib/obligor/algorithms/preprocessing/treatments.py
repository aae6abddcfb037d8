"""Learning how each raw column is treated: codes, imputation, caps, transforms and products."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from obligor.algorithms.metrics.stability import StabilityBins
from obligor.algorithms.preprocessing.bins import find_cuts, weighted_quantiles
from obligor.algorithms.preprocessing.design import (
    Design,
    Inputs,
    Number,
    Term,
    sources,
)
from obligor.algorithms.preprocessing.profile import DataProfile, NumberSummary
from obligor.algorithms.preprocessing.pruning import prune_collinear
from obligor.algorithms.preprocessing.ratios import Ratio
from obligor.algorithms.preprocessing.term_search import search_products, search_transform
from obligor.algorithms.preprocessing.unseen import LEAST_LEVEL_ROWS
from obligor.algorithms.solvers.moments import Moments
from obligor.core.blocks import Block
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, total
from obligor.core.stored import stored
from obligor.settings.features import TreatmentSettings
from obligor.settings.registry import Reads


@stored("treatments")
@dataclass(frozen=True)
class FittedTreatments:
    inputs: Inputs
    treated: Design
    """Complete, capped, transformed and pruned, for regressions, splines and networks."""
    raw: Design
    """For trees, which need none of that: only codes and categories are taken apart."""
    coded: Design
    """For learners that bin each raw column themselves."""
    candidates: Design
    """`treated` before pruning."""
    inflation: dict[str, float]
    dropped: dict[str, str]
    missing_share: dict[str, float]
    bins: StabilityBins
    notes: tuple[str, ...]
    ratios: tuple[Ratio, ...] = ()
    """Each of the designs ends with these."""

    def design(self, reads: Reads) -> Design:
        if reads == "marked":
            return self.treated.marked()
        return {"treated": self.treated, "raw": self.raw, "coded": self.coded}[reads]

    def summary(self) -> pd.DataFrame:
        """Every term that was made, and its fate."""

        def describe(term: Term) -> dict[str, object]:
            row: dict[str, object] = {"term": term.name, "column": ", ".join(sources(term))}
            if isinstance(term, Number):
                row["missing_share"] = self.missing_share[term.column]
                row |= {"fill": term.fill, "floor": term.floor, "cap": term.cap}
            fate = f"dropped: {self.dropped[term.name]}" if term.name in self.dropped else "kept"
            return row | {"vif": self.inflation.get(term.name), "fate": fate}

        columns = ["term", "column", "missing_share", "fill", "floor", "cap", "vif", "fate"]
        table = pd.DataFrame(map(describe, self.candidates.terms), columns=columns)
        return table.mask(table.isin([np.inf, -np.inf]))


def fit_treatments(
    profile: DataProfile, settings: TreatmentSettings, ratios: Sequence[Ratio] = ()
) -> Fit[FittedTreatments]:
    """Runs on the raw columns that were profiled."""
    known = common_levels(profile, settings)
    numbers = Design(tuple(Number(name, profile.special[name]) for name in profile.numbers))
    rows = yield from profile.sample(numbers, settings.sample_rows, settings.seed)

    treated = [
        _treat_number(Number(name, profile.special[name]), summary, values, rows, settings)
        for (name, summary), values in zip(profile.numbers.items(), rows.x.T, strict=True)
    ]
    columns = ColumnBatch.of(dict(zip(profile.numbers, rows.x.T, strict=True)) | {"": rows.y})
    missing_share = {
        name: summary.missing / profile.label.present for name, summary in profile.numbers.items()
    }
    terms: list[Term] = []
    for number in treated:
        terms += [number, *profile.flags(number.column, missing=True)]
    for name, levels in known.items():
        terms += profile.indicators(name, levels, without_first=True)
    if settings.interactions and len(treated) > 1:
        rows_treated = rows.with_x(Design(tuple(treated)).matrix(columns))
        terms += search_products(treated, rows_treated, settings.interactions)
    for ratio in ratios:
        values = ratio.values(columns)
        summary = NumberSummary.of(values, rows.weight, ())
        missing_share[ratio.name] = summary.missing / rows.weight.sum()
        number = Number(ratio.name, ratio=ratio)
        terms.append(_treat_number(number, summary, values, rows, settings))

    candidates = Design(tuple(terms))
    moments = yield from through(partial(profile.block, candidates), total(Moments.of))
    candidates = Design(tuple(terms), profile.unseen(known), tuple(moments.mean[:-1].tolist()))
    inflation, dropped = prune_collinear(candidates.names, moments, settings)
    deciles = [find_cuts(values, rows.weight, 10) for values in rows.x.T]
    sampled = "Medians, caps, transforms and interactions came from"
    return FittedTreatments(
        inputs=profile.inputs(known),
        treated=candidates.select(inflation),
        raw=profile.design(known, impute=False).with_ratios(ratios),
        coded=profile.coded(known).with_ratios(ratios),
        candidates=candidates,
        inflation=inflation,
        dropped=dropped,
        missing_share=missing_share,
        bins=StabilityBins(numbers, tuple(deciles), known),
        notes=profile.shape(numbers, False).sample_note(sampled, len(rows)),
        ratios=tuple(ratios),
    )


def common_levels(
    profile: DataProfile, settings: TreatmentSettings | None = None
) -> dict[str, tuple[str, ...]]:
    """The categories of each text column that are kept apart."""
    settings = settings or TreatmentSettings()
    least = max(settings.min_level_share * profile.label.present, LEAST_LEVEL_ROWS)
    return {
        name: tuple(level for level in list(rows)[: settings.max_levels] if rows[level] >= least)
        for name, rows in profile.levels.items()
    }


def _treat_number(
    number: Number,
    summary: NumberSummary,
    values: np.ndarray,
    rows: Block,
    settings: TreatmentSettings,
) -> Number:
    present = ~np.isnan(values)
    number = replace(number, fill=summary.mean)
    if not present.any():
        return number
    values = values[present]
    y = rows.y[present]
    weight = rows.weight[present]
    shares = [settings.cap_share, 0.5, 1 - settings.cap_share]
    floor, median, cap = weighted_quantiles(values, weight, shares)
    if floor == cap or not settings.cap_share:  # Capping a rare flag would erase it.
        floor = summary.least
        cap = summary.most
    number = replace(number, fill=median)
    if settings.cap_share:
        number = replace(number, floor=floor, cap=cap)
    if settings.transforms and floor < cap:
        transform, shift = search_transform(np.clip(values, floor, cap) - floor, y, weight)
        if transform:
            return replace(number, floor=floor, transform=transform, shift=shift - floor)
    return number
