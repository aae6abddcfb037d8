"""From an earlier run's allowance to this one's. Every line is a sum of whole cents over loans."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from obligor.core.columns import ColumnBatch
from obligor.core.paths import storage_path
from obligor.engine.frames import col
from obligor.errors import ObligorError
from obligor.lending.forecast import Forecast
from obligor.runs.folder import Run, finished_runs, load_run
from obligor.runs.writing import read_model
from obligor.workflows.common.scored_rows import read_scores
from obligor.workflows.lifetime.allowance import cents
from obligor.workflows.lifetime.config import LifetimeConfig
from obligor.workflows.lifetime.model import LifetimeModel

OLD_MODEL, OLD_SCENARIOS = "_obligor_old_model", "_obligor_old_scenarios"


@dataclass(frozen=True)
class Previous:
    run: Run
    model: LifetimeModel

    @staticmethod
    def find(config: LifetimeConfig, as_of: float | None) -> "Previous | None":
        if config.previous:
            run = load_run(config.previous)
            if (
                run.results["job"] != "lifetime"
                or run.results["key"] != list(config.key)
                or not config.key
            ):
                raise ObligorError(
                    f"previous: {run.path} is not a lifetime run with this job's `key`."
                )
            return Previous(run, read_model(run))
        if as_of is None or not config.key:
            return None
        earlier = [
            run
            for run in finished_runs(storage_path(config.output.path))
            if run.results.get("key") == list(config.key)
            and run.results.get("as_of_month") is not None
            and run.results["as_of_month"] < as_of
        ]
        latest = max(earlier, key=lambda run: (run.results["as_of_month"], run.path), default=None)
        return Previous(latest, read_model(latest)) if latest else None

    def can_score(self, new: LifetimeModel) -> bool:
        old, inputs = self.model.treatments.inputs, new.treatments.inputs
        return (
            set(old.numbers) <= set(inputs.numbers)
            and set(old.levels) <= set(inputs.levels)
            and self.model.columns.segment in (None, new.columns.segment)
            and self.model.columns.lgd in (None, new.columns.lgd)
            and self.model.columns.revolving >= new.columns.revolving
        )

    def steps(self, new: LifetimeModel) -> dict[str, Callable[[ColumnBatch], np.ndarray]]:
        """Today's loans under the old model and scenarios, then under the new model alone."""
        old = self.model
        same_series = old.scenarios[0].economy.names == new.scenarios[0].economy.names

        def valued(model: LifetimeModel, scenarios: tuple) -> Callable[[ColumnBatch], np.ndarray]:
            forecast: Forecast = model.forecast
            return lambda rows: model.allowance(forecast.totals(rows, scenarios))

        between = valued(new, old.scenarios if same_series else new.scenarios)
        return {
            OLD_MODEL: valued(old, old.scenarios) if self.can_score(new) else between,
            OLD_SCENARIOS: between,
        }

    def roll(
        self, scores: DataFrame, key: tuple[str, ...], results: dict[str, Any]
    ) -> pd.DataFrame:
        def side(frame: DataFrame, name: str, amounts: list[str]) -> DataFrame:
            keys = [col(each).cast("string").alias(f"key_{at}") for at, each in enumerate(key)]
            money = (cents(F.col(each)).alias(each) for each in amounts)
            return frame.select(*keys, F.struct("status", *money).alias(name))

        amounts = ["allowance", "charged_off", "recovered"]
        before = side(read_scores(scores.sparkSession, self.run), "was", amounts)
        after = side(scores, "now", [*amounts, OLD_MODEL, OLD_SCENARIOS])
        both = before.join(after, before.columns[:-1], "full")

        def of(name: str) -> Any:
            return F.coalesce(F.col(name), F.lit(0))

        was_open, is_open = (F.col(f"{each}.status").eqNullSafe("open") for each in ("was", "now"))
        was_lost, is_lost = (
            F.col(f"{each}.status").eqNullSafe("charged off") for each in ("was", "now")
        )
        newly_lost, opening = is_lost & ~was_lost, of("was.allowance")
        charged_off = F.when(newly_lost, of("now.charged_off")).otherwise(0)
        recovered = F.when(
            F.col("now").isNotNull(), of("now.recovered") - of("was.recovered")
        ).otherwise(0)
        lines = {
            "opening": opening,
            "charge-offs": -charged_off,
            "recoveries": recovered,
            "net charge-offs not provided for": charged_off
            - recovered
            - F.when(newly_lost, opening).otherwise(0),
            "payoffs and sales": F.when(was_open & ~is_open & ~newly_lost, -opening),
            "new loans": F.when(is_open & ~was_open, of(f"now.{OLD_MODEL}")),
            "ageing": F.when(is_open & was_open, of(f"now.{OLD_MODEL}") - opening),
            "model changes": of(f"now.{OLD_SCENARIOS}") - of(f"now.{OLD_MODEL}"),
            "scenario changes": of("now.allowance") - of(f"now.{OLD_SCENARIOS}"),
        }
        (sums,) = both.agg(
            *(F.coalesce(F.sum(each), F.lit(0)) for each in lines.values())
        ).collect()
        moves, old_overlays = (
            dict(zip(lines, sums, strict=True)),
            round(100 * self.run.results["overlays"]),
        )
        moves["opening"] += old_overlays
        moves["overlay changes"] = round(100 * results["overlays"]) - old_overlays
        moves["closing"] = sum(moves.values())
        for line, figures in (("opening", self.run.results), ("closing", results)):
            if moves[line] != round(100 * figures["allowance"]):
                raise ObligorError(
                    f"The roll-forward from {self.run.path} does not tie: its scores have changed."
                )
        return pd.DataFrame({"line": list(moves), "amount": np.array(list(moves.values())) / 100})
