"""The job's target and weights, and the roll rates behind a label built from a history."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pyspark.sql import Column
from pyspark.sql import functions as F

from obligor.algorithms.fairness.groups import ROUNDING
from obligor.algorithms.preprocessing.statements import BUCKETS, bucket
from obligor.core.columns import ColumnBatch
from obligor.core.passes import through, together, total
from obligor.core.reserved import LABEL, WEIGHT
from obligor.data.assembly import Assembled, is_absent
from obligor.data.histories import NEXT, NOW, WORST
from obligor.data.labels import Labelling, from_history, purge_rule, ready_made
from obligor.data.months import month_number
from obligor.data.population import DEVELOPMENT, PART, TARGET, Population, SampleFilter
from obligor.engine.frames import col, readable
from obligor.engine.table import open_table
from obligor.errors import ObligorError
from obligor.workflows.bad_account.config import BadAccountConfig

VINTAGE = "_obligor_vintage"
_GIVEN_WEIGHT = "_obligor_given_weight"
_MATURE = "_obligor_mature"


def protected_columns(config: BadAccountConfig) -> dict[str, dict[str, str]]:
    """For each attribute, its columns by the names under which they are carried."""
    return {
        name: {
            f"_obligor_protected_{number}_{index}": column
            for index, column in enumerate(attribute.columns(name))
        }
        for number, (name, attribute) in enumerate(config.protected.items())
    }


def _not_probabilities(columns: list[str]) -> Column:
    values = [
        F.nanvl(F.coalesce(col(name).cast("double"), F.lit(0.0)), F.lit(0.0)) for name in columns
    ]
    return (F.least(F.lit(0.0), *values) < 0) | (sum(values, F.lit(0.0)) > 1 + ROUNDING)


def label_rows(config: BadAccountConfig, assembled: Assembled) -> Labelling:
    frame = assembled.frame
    label = config.label
    labelling = from_history(assembled, label) if label else ready_made(config.target)
    exclusions = list(labelling.exclusions)
    refusals = dict(labelling.refusals)
    carried = dict(labelling.carried)
    for name, columns in protected_columns(config).items():
        carried |= {alias: readable(frame, column) for alias, column in columns.items()}
        if config.protected[name].probabilities:
            fault = (
                f"have probabilities of {name!r} that are negative or add up to more than 1. "
                "Give them as shares of 1"
            )
            refusals[fault] = _not_probabilities(list(columns.values()))
    if date := config.vintage_date():
        carried[VINTAGE] = month_number(frame, date, f"Column {date!r}")
    carried[_GIVEN_WEIGHT] = col(config.weight).cast("double") if config.weight else F.lit(1.0)
    if label:
        carried[_MATURE] = ~dict(exclusions)["outcome window not yet ended"]
    if config.weight:
        is_unusable = is_absent(frame, config.weight) | (col(config.weight) < 0)
        refusals[f"have a negative or missing {config.weight!r}"] = is_unusable
        exclusions.append(("zero weight", col(config.weight) == 0))
    if config.purge:
        months = label.months if label else config.outcome_months
        exclusions += purge_rule(assembled, config.split, months)
    return replace(labelling, exclusions=exclusions, refusals=refusals, carried=carried)


@dataclass(frozen=True)
class Weighting:
    """Factors on the weights of goods and bads. Development weights then average 1."""

    factors: np.ndarray
    weighted: bool

    @staticmethod
    def fit(population: Population, config: BadAccountConfig) -> "Weighting":
        def classes(rows: ColumnBatch) -> tuple[np.ndarray, np.ndarray]:
            bad = rows.number(TARGET).astype(int)
            return np.bincount(bad, minlength=2), np.bincount(bad, rows.number(_GIVEN_WEIGHT), 2)

        fits = {part: through(SampleFilter((part,)), total(classes)) for part in range(3)}
        columns = population.only([]).fitting_columns
        with open_table(population.frame, columns, config.execution) as table:
            by_sample = table.run(together(fits))
        for name, ((goods, bads), _) in zip(config.split.samples, by_sample.values(), strict=True):
            if not goods or not bads:
                raise ObligorError(
                    f"{config.data.label}: the {name} sample has {goods:,} goods and {bads:,} "
                    "bads, and needs both. Check the target, `split` and `exclude`."
                )
        rows, weights = by_sample[DEVELOPMENT]
        shares = weights / weights.sum()
        if config.population_bad_rate:
            shares = np.array([1 - config.population_bad_rate, config.population_bad_rate])
        weighted = bool(config.weight or config.population_bad_rate)
        return Weighting(shares * rows.sum() / weights if weighted else np.ones(2), weighted)

    def view(self, rows: ColumnBatch) -> ColumnBatch:
        bad = rows.number(TARGET)
        weight = rows.number(_GIVEN_WEIGHT) * self.factors[(bad > 0).astype(int)]
        return rows.with_numbers(**{LABEL: bad, WEIGHT: weight})

    def development(self, rows: ColumnBatch) -> ColumnBatch:
        return self.view(SampleFilter((DEVELOPMENT,))(rows))

    def columns(self) -> dict[str, Column]:
        good, bad = map(float, self.factors)
        weight = col(_GIVEN_WEIGHT) * F.when(col(TARGET) > 0, bad).otherwise(good)
        return {LABEL: col(TARGET)} | ({WEIGHT: weight} if self.weighted else {})

    def notes(self, config: BadAccountConfig) -> list[str]:
        causes = [f"by {config.weight}"] if config.weight else []
        if config.population_bad_rate:
            causes.append(f"to a bad rate of {config.population_bad_rate:.2%}")
        note = f"Every fit and figure is weighted {' and '.join(causes)}; weights average 1."
        return [note] if causes else []


def roll_rates(population: Population, config: BadAccountConfig) -> dict[str, pd.DataFrame]:
    """Of all mature rows, with those that are left out as already bad or indeterminate."""
    if not config.label:
        return {}
    states = [*BUCKETS, "no statement"]

    def moves(rows: ColumnBatch) -> np.ndarray:
        excluded_by_user = np.isin(-rows.integer(PART), np.arange(len(config.exclude)) + 1)
        rows = rows.take((rows.number(_MATURE) > 0) & ~excluded_by_user)
        start = bucket(rows.number(NOW)) * len(states)
        cells = (start + bucket(rows.number(end)) for end in (NEXT, WORST))
        return np.array([np.bincount(cell, minlength=len(states) ** 2) for cell in cells])

    with open_table(population.frame, [PART, _MATURE, NOW, NEXT, WORST], config.execution) as table:
        counts = table.run(total(moves))
    index = pd.MultiIndex.from_product(
        [["next statement", "worst in the window"], states, states], names=["horizon", "from", "to"]
    )
    rolls = pd.DataFrame({"rows": counts.ravel()}, index)
    rolls["share"] = rolls["rows"] / rolls.groupby(["horizon", "from"])["rows"].transform("sum")
    return {"roll_rates": rolls.dropna().reset_index()}
