"""What a saved model remembers of its sources, so that it can score raw rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from obligor.core.columns import ColumnBatch
from obligor.core.paths import StoragePath
from obligor.core.stored import stored
from obligor.data.assembly import Assembled, assemble, first_that_holds, unscorable_rules
from obligor.data.columns import label_of
from obligor.data.labels import from_history
from obligor.data.readers.sources import open_source
from obligor.engine.frames import kinds, with_columns
from obligor.errors import ObligorError, suggest
from obligor.schema.columns import ColumnSchema, Schema
from obligor.settings.base import validated
from obligor.settings.expressions import columns_in, trace
from obligor.settings.histories import History, Label, Plan
from obligor.settings.job import JobConfig
from obligor.settings.sources import Join, Linked, Source

REASON = "unscorable_reason"
BUILT_LABEL = "_obligor_built_label"


def _from_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    """It had each raw column's kind, and no more of a schema."""
    columns = {name: ColumnSchema(kind) for name, kind in fields.pop("raw_kinds").items()}
    return fields | {"schema": Schema(columns, months_end=False)}


@stored("preparation", _from_format_1)
@dataclass(frozen=True)
class ScoringInputs:
    """How a model's features are made from raw tables."""

    identifiers: tuple[str, ...]
    features: dict[str, str]
    """Each with its kind."""
    scores_blank_rows: bool
    unscorable: dict[str, str]
    schema: Schema
    plan: dict[str, Any]
    """The fields of a `Plan`, whose tables may no longer be where they were."""
    supplied_by: dict[str, tuple[str, ...]]
    """The columns that each further table gave."""
    label: dict[str, Any] | None = None
    """For `obligor monitor`: how the target is built from a history."""
    layout: dict[str, Any] = field(default_factory=dict)
    """What training's main source stated of its files' form."""

    @staticmethod
    def of(
        config: JobConfig, assembled: Assembled, features: Sequence[str], label: Label | None = None
    ) -> "ScoringInputs":
        """Keeps only what these features need."""
        identifiers = tuple(config.identifiers())
        needs = config.plan().needs(_columns(identifiers, features, config.unscorable))
        needed = set(map(str.lower, chain(needs.raw, *needs.long)))
        supplied = {
            title: tuple(name for name in names if name.lower() in needed)
            for title, names in assembled.supplied_by.items()
        }
        joins = [join for join in config.joins if supplied[join.title] or join.how == "inner"]
        histories = [
            history
            for history in config.histories
            if supplied[history.title] or label_of(history, label)
        ]
        plan = {
            "joins": list(map(_saved, joins)),
            "histories": list(map(_saved, histories)),
            "derive": needs.derive,
            "wide_history": config.wide_history.model_dump(),
            "snapshot": config.snapshot and config.snapshot.date,
            "key": config.key,
            "time_zone": config.time_zone,
        }
        columns = assembled.schema.columns
        kept = {name: column for name, column in columns.items() if name.lower() in needed}
        return ScoringInputs(
            identifiers=identifiers,
            features=dict(kinds(assembled.frame, features)),
            scores_blank_rows=config.scores_blank_rows,
            unscorable=dict(config.unscorable),
            schema=replace(assembled.schema, columns=kept),
            plan=plan,
            supplied_by=supplied,
            label=label.model_dump(exclude={"observed_until"}) if label else None,
            layout=config.data.layout(),
        )

    @property
    def has_key(self) -> bool:
        """The snapshot's date alone tells no row from another."""
        return bool(set(self.identifiers) - {self.plan["snapshot"]})

    @property
    def time_zone(self) -> str:
        return self.plan.get("time_zone", "UTC")

    def blank_rows(self, rows: ColumnBatch) -> np.ndarray:
        """Those that get no score because they have no feature at all."""
        is_blank = np.full(len(rows), not self.scores_blank_rows)
        for name in self.features:
            if is_blank.any():
                is_blank &= rows.is_missing(name)
        return is_blank

    def raw_columns(self) -> list[str]:
        """Those behind the features and the rules."""
        return trace(_columns((), list(self.features), self.unscorable), self.plan["derive"])[0]

    def derivations(self, identifiers: Sequence[str]) -> dict[str, str]:
        names = _columns(identifiers, list(self.features), self.unscorable)
        return trace(names, self.plan["derive"])[1]

    @property
    def tables(self) -> list[dict[str, Any]]:
        return [*self.plan["joins"], *self.plan["histories"]]

    def _table(self, kind: type[Linked], saved: dict[str, Any], replacement: Any) -> Linked:
        name = saved["name"]
        if replacement is not None:
            given = validated(Source, replacement, f"source {name}")
            stated = given.model_fields_set | {"path", "table", "frame", "format"}
            saved = saved | {setting: getattr(given, setting) for setting in stated}
        try:
            return validated(kind, saved, f"source {name}")
        except ObligorError as gone:
            raise ObligorError(
                f"The input lacks columns ({', '.join(self.supplied_by[name][:5])}) that "
                "training took from another table. Add them, or give that table with "
                f"--source {name}=PATH. {gone}"
            ) from None

    def _unread_by_sql(self, names: Sequence[str], plan: Plan) -> list[str]:
        expressions = chain(
            plan.derive.values(), self.unscorable.values(), *plan.wide_history.columns.values()
        )
        read = chain(self.identifiers, plan.linking, *map(columns_in, expressions))
        lowered = set(map(str.lower, read))
        return [name for name in names if name.lower() not in lowered]

    def apply(
        self,
        spark: SparkSession,
        source: Source,
        sources: Mapping[str, Any],
        scratch: StoragePath,
        optional: Sequence[str] = (),
        also: Sequence[str] = (),
        numbers: Sequence[str] = (),
        finds_blank_rows: bool = True,
    ) -> Assembled:
        """The identifiers, the features, what they are made from, and why a row cannot be scored.

        A table is read only if the input lacks its columns, from `sources` or from where it was.
        An `optional` column that the input cannot give is missing. Those in `also` are read if the
        input has them. The caller reads `numbers` only in NumPy. One that calls `blank_rows`
        itself spares Spark from reading every column, if Spark no longer `finds_blank_rows`.
        """
        titles = [table["name"] for table in self.tables]
        for name in sources.keys() - set(titles):
            raise ObligorError(f"The model has no joined source {name!r}.{suggest(name, titles)}")
        source = source.with_layout(self.layout)
        main = open_source(spark, source, list(self.schema.columns), numbered=not self.has_key)
        read = {
            part: [
                self._table(kind, saved, sources.get(saved["name"]))
                for saved in self.plan[part]
                if saved["name"] in sources
                or (self.label and kind is History)
                or not any(map(main.has, self.supplied_by[saved["name"]]))
            ]
            for part, kind in (("joins", Join), ("histories", History))
        }
        plan = validated(Plan, self.plan | read, "The model")
        label = validated(Label, self.label, "The model") if self.label else None
        joined = {name.lower() for names in self.supplied_by.values() for name in names}
        absent = [
            name
            for name in optional
            if not all(
                main.has(raw) or raw.lower() in joined for raw in trace([name], plan.derive)[0]
            )
        ]
        present = [name for name in self.features if name not in absent]
        columns = _columns(self.identifiers, [*present, *filter(main.has, also)], self.unscorable)
        assembled = assemble(
            spark,
            main,
            plan,
            columns,
            {},
            scratch,
            label,
            present,
            self.schema,
            self._unread_by_sql(numbers, plan),
        )
        attributes = list(self.features) if finds_blank_rows and not self.scores_blank_rows else []
        reason = first_that_holds(unscorable_rules(assembled, attributes, self.unscorable))
        added = {name: F.lit(None).cast("double") for name in absent} | {REASON: reason}
        if label:
            labelling = from_history(assembled, label)
            labelled = first_that_holds(labelling.exclusions).isNull()
            added[BUILT_LABEL] = F.when(labelled, labelling.target)
        return replace(assembled, frame=with_columns(assembled.frame, added))


def _saved(table: Linked) -> dict[str, Any]:
    """Without its version: scoring reads a table as it is then, not as it was in training."""
    return table.model_dump(exclude={"version"}) | {"name": table.title}


def _columns(
    identifiers: Sequence[str], features: Sequence[str], rules: Mapping[str, str]
) -> list[str]:
    return [*identifiers, *features, *(name for sql in rules.values() for name in columns_in(sql))]
