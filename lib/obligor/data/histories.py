"""Statement histories become features and outcomes: one shuffle, however many features."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from obligor.algorithms.preprocessing.statements import CHARGED_OFF, Statements, statistic
from obligor.core.columns import ColumnBatch
from obligor.data.joins import SNAPSHOT, TIME, Link, LinkFacts
from obligor.engine.frames import col, with_columns
from obligor.engine.scoring import with_outputs
from obligor.errors import ObligorError
from obligor.settings.expressions import for_spark
from obligor.settings.histories import Feature, History, Label, WideHistory

NOW = "_obligor_days_late_now"
NEXT = "_obligor_days_late_next"
WORST = "_obligor_days_late_worst"
OUTCOMES = (NOW, NEXT, WORST)
"""Days past due at the snapshot, on the next statement, and at worst in the outcome window."""
_STATEMENTS = "_obligor_statements"


def _number(frame: DataFrame, sql: str, where: str) -> Column:
    value = F.expr(for_spark(sql))
    kind = frame.select(value).schema[0].dataType
    if not isinstance(kind, T.NumericType | T.BooleanType | T.NullType):
        raise ObligorError(
            f"{where}: {sql!r} gives {kind.simpleString()}. Turn it into a number with SQL."
        )
    return value.cast("double")


def _statistics(
    features: Mapping[str, Feature], grids: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    return {
        name: statistic(feature.statistic, grids[feature.column][: feature.months])
        for name, feature in features.items()
    }


def _columns_of(features: Mapping[str, Feature]) -> list[str]:
    return list(dict.fromkeys(feature.column for feature in features.values()))


def with_wide_features(
    frame: DataFrame, history: WideHistory, features: Mapping[str, Feature]
) -> DataFrame:
    values: dict[str, Column] = {}
    names = {}
    for index, column in enumerate(_columns_of(features)):
        months = history.columns[column]
        names[column] = [f"_obligor_wide_{index}_{month}" for month in range(len(months))]
        values |= {
            name: _number(frame, sql, "wide_history")
            for name, sql in zip(names[column], months, strict=True)
        }

    def derive(rows: ColumnBatch) -> dict[str, np.ndarray]:
        grids = {column: np.array(list(map(rows.number, own))) for column, own in names.items()}
        return _statistics(features, grids)

    outputs = dict.fromkeys(features, T.DoubleType())
    return with_outputs(with_columns(frame, values), list(values), derive, outputs).drop(*values)


@dataclass(frozen=True)
class _StatementSummary:
    """Reads each snapshot's statements from one flat list of [time, columns..., days late]."""

    source: str
    lag: int
    features: Mapping[str, Feature]
    outcome_months: int | None

    def __call__(self, rows: ColumnBatch) -> dict[str, np.ndarray]:
        columns = _columns_of(self.features)
        lists = rows.arrow(_STATEMENTS)
        width = 1 + len(columns) + (self.outcome_months is not None)
        flat = np.zeros(0)
        owner = np.zeros(0, np.intp)
        if lists.null_count < len(lists):
            flat = ColumnBatch.of({"": lists.flatten()}).number("")
            lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
            owner = np.repeat(np.arange(len(lists)), lengths // width)
        time, *values = flat.reshape(-1, width).T
        statements = Statements(rows.number(SNAPSHOT), owner, time, self.source)
        made: dict[str, np.ndarray] = {}
        if self.outcome_months is not None:
            outcomes = statements.outcomes(values.pop(), self.outcome_months)
            made |= zip(OUTCOMES, outcomes, strict=True)
        longest = max((feature.months for feature in self.features.values()), default=0)
        grids = dict(zip(columns, statements.past(values, longest, self.lag), strict=True))
        return made | _statistics(self.features, grids)


def with_history(
    frame: DataFrame,
    link: Link,
    history: History,
    features: Mapping[str, Feature],
    label: Label | None,
    flag: str,
) -> tuple[DataFrame, LinkFacts]:
    """Adds the features, and with a `label` the `OUTCOMES`."""
    right = link.right
    values = [
        _number(right, history.columns[column], history.label) for column in _columns_of(features)
    ]
    if label:
        charged_off = _number(right, label.charged_off, "label.charged_off") > 0
        days_late = _number(right, label.days_past_due, "label.days_past_due")
        values.append(F.when(charged_off, CHARGED_OFF).otherwise(days_late))
    ((rows, keyless, last),) = right.agg(
        F.count("*"), F.count(F.when(link.is_keyless, 1)), F.max(TIME)
    ).collect()
    statement = F.array(col(TIME), *(F.coalesce(value, F.lit(np.nan)) for value in values))
    gathered = (
        right.where(~link.is_keyless)
        .groupBy(*link.keys)
        .agg(F.flatten(F.collect_list(statement)).alias(_STATEMENTS))
    )
    summary = _StatementSummary(
        history.label, history.lag_months, features, label.months if label else None
    )
    outputs = dict.fromkeys([*features, *(OUTCOMES if label else ())], T.DoubleType())
    frame = with_outputs(
        link.onto(frame, gathered, flag), [SNAPSHOT, _STATEMENTS], summary, outputs
    )
    facts: LinkFacts = {"source_rows": rows, "source_rows_without_key": keyless, "last_month": last}
    return frame.drop(_STATEMENTS), facts
