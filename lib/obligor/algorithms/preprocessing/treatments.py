"""Learning how each raw column is treated: codes, imputation, caps, transforms and products."""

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
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.algorithms.preprocessing.pruning import prune_collinear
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


def fit_treatments(profile: DataProfile, settings: TreatmentSettings) -> Fit[FittedTreatments]:
    """Runs on the raw columns that were profiled."""
    known = common_levels(profile, settings)
    numbers = Design(tuple(Number(name, profile.special[name]) for name in profile.numbers))
    rows = yield from profile.sample(numbers, settings.sample_rows, settings.seed)

    treated = [
        _treat_number(profile, name, values, rows, settings)
        for name, values in zip(profile.numbers, rows.x.T, strict=True)
    ]
    terms: list[Term] = []
    for number in treated:
        terms += [number, *profile.flags(number.column, missing=True)]
    for name, levels in known.items():
        terms += profile.indicators(name, levels, without_first=True)
    if settings.interactions and len(treated) > 1:
        columns = ColumnBatch.of(dict(zip(profile.numbers, rows.x.T, strict=True)))
        rows_treated = rows.with_x(Design(tuple(treated)).matrix(columns))
        terms += search_products(treated, rows_treated, settings.interactions)

    candidates = Design(tuple(terms))
    moments = yield from through(partial(profile.block, candidates), total(Moments.of))
    candidates = Design(tuple(terms), profile.unseen(known), tuple(moments.mean[:-1].tolist()))
    inflation, dropped = prune_collinear(candidates.names, moments, settings)
    deciles = [find_cuts(values, rows.weight, 10) for values in rows.x.T]
    sampled = "Medians, caps, transforms and interactions came from"
    return FittedTreatments(
        inputs=profile.inputs(known),
        treated=candidates.select(inflation),
        raw=profile.design(known, impute=False),
        coded=profile.coded(known),
        candidates=candidates,
        inflation=inflation,
        dropped=dropped,
        missing_share={
            name: summary.missing / profile.label.present
            for name, summary in profile.numbers.items()
        },
        bins=StabilityBins(numbers, tuple(deciles), known),
        notes=profile.shape(numbers, False).sample_note(sampled, len(rows)),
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
    profile: DataProfile, name: str, values: np.ndarray, rows: Block, settings: TreatmentSettings
) -> Number:
    present = ~np.isnan(values)
    summary = profile.numbers[name]
    number = Number(name, profile.special[name], summary.mean)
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
