"""From an earlier run's allowance to this one's. Every line is a sum of whole cents over loans."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from obligor.core.columns import ColumnBatch
from obligor.core.paths import storage_path
from obligor.data.scoring_inputs import REASON
from obligor.engine.frames import col
from obligor.errors import ObligorError
from obligor.lending.scenarios import Scenario
from obligor.runs.folder import Run, finished_runs, load_run
from obligor.runs.writing import read_model
from obligor.workflows.common.scored_rows import read_scores
from obligor.workflows.lifetime.allowance import cents
from obligor.workflows.lifetime.config import LifetimeConfig
from obligor.workflows.lifetime.model import LifetimeModel

OLD_MODEL = "_obligor_old_model"
"""Today's allowance under the previous run's model and scenarios."""
OLD_SCENARIOS = "_obligor_old_scenarios"
"""And under today's model with the previous scenarios."""


@dataclass(frozen=True)
class PreviousRun:
    run: Run
    model: LifetimeModel

    @staticmethod
    def find(config: LifetimeConfig, as_of: float | None) -> "PreviousRun | None":
        if config.previous:
            run = load_run(config.previous)
            same_key = config.key and run.results.get("key") == list(config.key)
            if run.results["job"] != "lifetime" or not same_key:
                raise ObligorError(f"previous: {run.path} is not a lifetime run with this `key`.")
            return PreviousRun(run, read_model(run))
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
        return PreviousRun(latest, read_model(latest)) if latest else None

    def can_score(self, new: LifetimeModel) -> bool:
        old = self.model.treatments.inputs
        inputs = new.treatments.inputs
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

        def valued(
            model: LifetimeModel, scenarios: tuple[Scenario, ...]
        ) -> Callable[[ColumnBatch], np.ndarray]:
            return lambda rows: model.allowance(model.forecast.totals(rows, scenarios))

        between = valued(new, old.scenarios if same_series else new.scenarios)
        return {
            OLD_MODEL: valued(old, old.scenarios) if self.can_score(new) else between,
            OLD_SCENARIOS: between,
        }

    def roll(
        self,
        scores: DataFrame,
        excluded: DataFrame | None,
        key: tuple[str, ...],
        results: dict[str, Any],
    ) -> pd.DataFrame:
        keys = {f"key_{index}": col(name).cast("string") for index, name in enumerate(key)}

        def side(frame: DataFrame, name: str, *more: str) -> DataFrame:
            # An older run's scores have no reasons.
            unscorable = F.col(REASON).isNotNull() if REASON in frame.columns else F.lit(False)
            amounts = ["allowance", "charged_off", "recovered", *more]
            money = (cents(amount).alias(amount) for amount in amounts)
            loan = F.struct("status", unscorable.alias("unscorable"), *money)
            return frame.withColumns(keys | {name: loan}).select(*keys, name)

        before = side(read_scores(scores.sparkSession, self.run), "was")
        loans = before.join(side(scores, "now", OLD_MODEL, OLD_SCENARIOS), list(keys), "full")
        if excluded is None:
            loans = loans.withColumn("excluded", F.lit(False))
        else:
            marked = excluded.withColumns(keys | {"excluded": F.lit(True)}).select(
                *keys, "excluded"
            )
            loans = loans.join(marked.distinct(), list(keys), "left")
        lines = _lines()
        (sums,) = loans.agg(
            *(F.coalesce(F.sum(line), F.lit(0)) for line in lines.values())
        ).collect()
        moves = dict(zip(lines, sums, strict=True))
        old_overlays = round(100 * self.run.results["overlays"])
        moves["opening"] += old_overlays
        moves["overlay changes"] = round(100 * results["overlays"]) - old_overlays
        moves["closing"] = sum(moves.values())
        for line, figures in (("opening", self.run.results), ("closing", results)):
            if moves[line] != round(100 * figures["allowance"]):
                raise ObligorError(
                    f"The roll-forward from {self.run.path} does not tie: its scores have changed."
                )
        return pd.DataFrame({"line": list(moves), "amount": np.array(list(moves.values())) / 100})


def _lines() -> dict[str, Column]:
    """Each loan's cents on each line, from what it `was` and is `now`."""

    def amount(name: str) -> Column:
        return F.coalesce(F.col(name), F.lit(0))

    def equals(name: str, value: str | bool) -> Column:
        return F.col(name).eqNullSafe(value)

    was_open = equals("was.status", "open")
    is_open = equals("now.status", "open")
    newly_lost = equals("now.status", "charged off") & ~equals("was.status", "charged off")
    left = was_open & ~is_open & ~newly_lost
    newly_excluded = equals("excluded", True) & F.col("now").isNull()
    unscorable = equals("now.unscorable", True) | (was_open & equals("was.unscorable", True))
    opening = amount("was.allowance")
    closing = amount("now.allowance")
    # No model values an unscorable loan, so its whole change is on its own line.
    old_model, old_scenarios = (
        F.when(equals("now.unscorable", True), closing).otherwise(amount(f"now.{name}"))
        for name in (OLD_MODEL, OLD_SCENARIOS)
    )
    charged_off = F.when(newly_lost, amount("now.charged_off")).otherwise(0)
    provided = F.when(newly_lost, opening).otherwise(0)
    newly_recovered = amount("now.recovered") - amount("was.recovered")
    recovered = F.when(F.col("now").isNotNull(), newly_recovered).otherwise(0)
    return {
        "opening": opening,
        "charge-offs": -charged_off,
        "recoveries": recovered,
        "net charge-offs not provided for": charged_off - recovered - provided,
        "payoffs and sales": F.when(left & ~newly_excluded, -opening),
        "exclusions": F.when(left & newly_excluded, -opening),
        "new loans": F.when(is_open & ~was_open & ~unscorable, old_model),
        "ageing": F.when(is_open & was_open & ~unscorable, old_model - opening),
        "unscorable loans": F.when(is_open & unscorable, old_model - opening),
        "model changes": old_scenarios - old_model,
        "scenario changes": closing - old_scenarios,
    }
