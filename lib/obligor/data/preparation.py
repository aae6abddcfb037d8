"""What a saved model remembers of its sources, so that it can score raw rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from obligor.data.assembly import Assembled, assemble, first_that_holds, open_main, unscorable_rules
from obligor.engine.frames import col
from obligor.errors import ObligorError, suggest
from obligor.maths.stored import stored
from obligor.settings.base import validated
from obligor.settings.expressions import trace
from obligor.settings.job import JobConfig
from obligor.settings.sources import Join, Source

REASON = "unscorable_reason"


@stored("preparation")
@dataclass(frozen=True)
class Preparation:
    key: tuple[str, ...]
    features: tuple[str, ...]
    columns: tuple[str, ...]
    derive: dict[str, str]
    unscorable: dict[str, str]
    raw_kinds: dict[str, str]
    joins: tuple[dict[str, Any], ...]
    supplied_by: dict[str, tuple[str, ...]]

    @staticmethod
    def of(config: JobConfig, assembled: Assembled) -> "Preparation":
        raw, derive = trace(config.scoring_columns(), config.derive)
        needed = {
            name.lower()
            for name in (*raw, *(key for join in config.joins for key in join.key or ()))
        }
        supplied = {
            title: tuple(name for name in names if name.lower() in needed)
            for title, names in assembled.supplied_by.items()
        }
        joins = [join for join in config.joins if supplied[join.title] or join.how == "inner"]
        as_text = config.text_columns()
        return Preparation(
            key=config.key,
            features=config.features,
            columns=tuple(config.scoring_columns()),
            derive=derive,
            unscorable=dict(config.unscorable),
            raw_kinds={
                name: "text" if name in as_text else kind
                for name, kind in assembled.raw_kinds.items()
                if name.lower() in needed
            },
            # Scoring reads a joined table as it is then, not as it was in training.
            joins=tuple(
                each.model_dump(exclude={"version"}) | {"name": each.title} for each in joins
            ),
            supplied_by=supplied,
        )

    def _join(self, saved: dict[str, Any], replacement: Any) -> Join:
        if replacement is not None:
            given = validated(Source, replacement, f"source {saved['name']}")
            saved = saved | {
                name: getattr(given, name) for name in ("path", "table", "frame", "format")
            }
        try:
            return validated(Join, saved, f"source {saved['name']}")
        except ObligorError as gone:
            columns = ", ".join(self.supplied_by[saved["name"]][:5])
            raise ObligorError(
                f"The input lacks columns ({columns}) that training took from a joined table. Add them, "
                f"or give that table with --source {saved['name']}=PATH. {gone}"
            ) from None

    def apply(
        self, spark: SparkSession, source: Source, sources: Mapping[str, Any], scratch: Path
    ) -> DataFrame:
        """The key, the features and why a row cannot be scored.

        A join is made only if the input lacks its columns, from `sources` or from where it was.
        """
        titles = [each["name"] for each in self.joins]
        for name in sources.keys() - set(titles):
            raise ObligorError(f"The model has no joined source {name!r}.{suggest(name, titles)}")
        main = open_main(spark, source, [], {}, list(self.raw_kinds))
        joins = []
        for saved in self.joins:
            supplied = self.supplied_by[saved["name"]]
            if saved["name"] in sources or not any(map(main.has, supplied)):
                joins.append(self._join(saved, sources.get(saved["name"])))
        assembled = assemble(spark, main, joins, self.derive, self.columns, self.raw_kinds, scratch)
        reason = first_that_holds(unscorable_rules(assembled, self.features, self.unscorable))
        named = (col(name).alias(name) for name in (*self.key, *self.features))
        return assembled.frame.select(*named, reason.alias(REASON))
