"""Monthly hazards of charge-off and payoff by boosted trees, on a row for each month."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from obligor.algorithms.learners.trees import Trees, fit_trees
from obligor.algorithms.survival.hazard_model import CAUSES
from obligor.algorithms.survival.months import (
    AFTER_MATURITY,
    BEFORE_MATURITY,
    MacroSeries,
    MonthlyModel,
    in_months,
)
from obligor.algorithms.survival.spells import EVENT, Spells
from obligor.algorithms.training_rows import TrainingSchema
from obligor.core.blocks import Block, in_sample, scramble
from obligor.core.passes import Fit, through, together, total
from obligor.core.stored import stored
from obligor.errors import ObligorError
from obligor.settings.learners import BoostedTreesSettings
from obligor.settings.survival import BoostedHazardSettings


@stored("month_columns")
@dataclass(frozen=True)
class MonthColumns:
    typical_age: float
    from_snapshots: bool

    def names(self, own: tuple[str, ...], economy: MacroSeries) -> tuple[str, ...]:
        ahead = ("(months ahead)",) if self.from_snapshots else ()
        return (*own, "(age)", "(months past term)", *ahead, *economy.names)

    def matrix(
        self, spells: Spells, row: np.ndarray, month: np.ndarray, economy: MacroSeries
    ) -> np.ndarray:
        age = spells.start[row] + month
        past = (age - spells.term[row]).clip(-BEFORE_MATURITY - 1, AFTER_MATURITY)
        date = (economy.offsets(spells)[row] + age.astype(int)).clip(0, len(economy.values) - 1)
        # Hiding the age near maturity stops a short term's payoffs being blamed on that age.
        age = np.where(past < -BEFORE_MATURITY, age, self.typical_age)
        timing = [age, past, *([month + spells.elapsed[row]] if self.from_snapshots else [])]
        return np.vstack([np.take(spells.x.T, row, axis=1), timing, economy.values[date].T]).T


@stored("boosted_hazards")
@dataclass(frozen=True, kw_only=True)
class BoostedHazards(MonthlyModel):
    columns: MonthColumns
    trees: dict[int, Trees]

    def risk(self, spells: Spells) -> np.ndarray:
        return self.incidence(spells, np.array([self.columns.typical_age]))[:, 0]

    def conditional(
        self, cause: int, spells: Spells, months: int, economy: MacroSeries
    ) -> np.ndarray:
        if cause not in self.trees:
            return np.zeros((len(spells), months))
        row, month = np.divmod(np.arange(len(spells) * months), months)
        x = self.columns.matrix(spells, row, month + 1, economy)
        return expit(self.trees[cause].predict(x)).reshape(len(spells), months)

    def summary(self) -> pd.DataFrame:
        return pd.concat(
            trees.summary().assign(cause=CAUSES[cause]) for cause, trees in self.trees.items()
        )


def _kept_months(share: float, seed: int, spells: Spells) -> tuple[np.ndarray, ...]:
    """Every event's month and a share of the rest: each one's row, month and whether it is one."""
    lengths = (spells.stop - spells.start).astype(int)
    row = np.repeat(np.arange(len(spells)), lengths)
    month = np.arange(len(row)) - np.repeat(np.cumsum(lengths) - lengths, lengths) + 1
    event = (month == lengths[row]) & (spells.status[row] > 0)
    keys = scramble(spells.key + spells.start.astype(np.uint64))[row] + month.astype(np.uint64)
    kept = event | in_sample(keys, share, seed)
    return row[kept], month[kept], event[kept]


def _count(spells: Spells) -> np.ndarray:
    """Months at risk, events, and the summed ages of those."""
    months = spells.stop - spells.start
    return np.array([months.sum(), spells.status.sum(), spells.status @ spells.stop])


def fit_boosted_hazards(
    schema: TrainingSchema,
    settings: BoostedHazardSettings,
    economy: MacroSeries | None = None,
    from_snapshots: bool = False,
    causes: tuple[int, ...] = (1, 2),
) -> Fit[BoostedHazards]:
    economy = economy or MacroSeries()
    views = {cause: partial(in_months, cause) for cause in CAUSES}
    counting = {cause: through(view, total(_count)) for cause, view in views.items()}
    counts = yield from together(counting)
    seen = [cause for cause, sums in counts.items() if sums is not None and sums[1]]
    if EVENT not in seen:
        raise ObligorError("No row has the event 1, so there is nothing to fit.")
    months, events, summed_age = counts[EVENT]
    columns = MonthColumns(float(np.ceil(summed_age / events)), from_snapshots)
    share = min((settings.max_months or months) / months, 1)
    boosting = BoostedTreesSettings(
        **settings.model_dump(exclude={"max_months"}), row_share=1, min_leaf=max(200, months / 5000)
    )

    def as_rows(spells: Spells) -> Block:
        row, month, event = _kept_months(share, settings.seed, spells)
        weight = spells.weight[row] / np.where(event, 1, share)
        x = columns.matrix(spells, row, month, economy)
        return Block(x, event.astype(float), weight, spells.key[row])

    def fit_cause(cause: int) -> Fit[Trees]:
        rows = yield from total(lambda spells: len(_kept_months(share, settings.seed, spells)[0]))
        expanded = TrainingSchema(columns.names(schema.names, economy), rows, binary=True)
        signed = boosting.model_copy(update={"monotone": economy.signs_for(cause)})
        return (yield from through(as_rows, fit_trees(expanded, signed)))

    fits = {cause: through(views[cause], fit_cause(cause)) for cause in causes if cause in seen}
    trees = yield from together(fits)
    note = (
        f"Trained on every event and {share:.1%} of the other {months:,.0f} months, weighted back."
    )
    first = trees.get(EVENT)
    return BoostedHazards(
        names=schema.names,
        dropped={name: "constant" for name in schema.names if first and name in first.dropped},
        notes=(*((note,) if share < 1 else ()), *(first.notes if first else ())),
        columns=columns,
        trees=trees,
    )
