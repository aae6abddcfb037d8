"""From an earlier run's allowance to this one's. Every line is a sum of whole cents over loans."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from obligor.core.columns import ColumnBatch, category_key
from obligor.core.stored import encode
from obligor.data.loan_terms import unless
from obligor.data.scoring_inputs import REASON
from obligor.engine.compat import collected
from obligor.engine.frames import col
from obligor.errors import ObligorError
from obligor.lending.scenarios import Scenario
from obligor.runs.folder import Run
from obligor.runs.writing import read_model
from obligor.workflows.common.scored_rows import read_scores
from obligor.workflows.lifetime.allowance import cents, pool_name
from obligor.workflows.lifetime.config import LifetimeConfig
from obligor.workflows.lifetime.loans import WHOLE_NUMBER
from obligor.workflows.lifetime.model import LifetimeModel
from obligor.workflows.lifetime.opening import opening_run
from obligor.workflows.lifetime.overlays import allocated
from obligor.workflows.lifetime.valuation import (
    ASSESSED,
    OLD_MODEL,
    OLD_PATHS,
    OLD_SCENARIOS,
    STAGES,
)

MOVEMENTS = ("opening", "charge-offs", "recoveries", "transfers", "closing")
"""The lines that are not part of the provision."""


@dataclass(frozen=True)
class Revaluation:
    """Today's loans at each of `STAGES`. A stage that changes nothing is not projected."""

    new: LifetimeModel
    old: LifetimeModel | None
    old_scenarios: tuple[Scenario, ...] | None
    old_paths: tuple[Scenario, ...] | None

    def __call__(self, loans: ColumnBatch, allowance: np.ndarray) -> dict[str, np.ndarray]:
        stages = {
            OLD_PATHS: (self.new, self.old_paths),
            OLD_SCENARIOS: (self.new, self.old_scenarios),
            OLD_MODEL: (self.old or self.new, self.old and self.old.scenarios),
        }
        figures = {}
        for name, (model, scenarios) in stages.items():
            if scenarios:
                allowance = model.allowance(model.forecast.totals(loans, scenarios))
            figures[name] = allowance
        return figures


@dataclass(frozen=True)
class Movements:
    """In cents."""

    by_pool: pd.DataFrame
    """A column for each line."""
    write_offs: pd.DataFrame
    """By pool and vintage."""

    def lines(self) -> pd.DataFrame:
        amounts = self.by_pool.drop(columns="transfers").sum() / 100
        return amounts.rename_axis("line").reset_index(name="amount")

    def headlines(self) -> dict[str, float]:
        sums = self.by_pool.sum()
        return {
            "opening_allowance": int(sums["opening"]) / 100,
            "provision": int(sums.drop(list(MOVEMENTS)).sum()) / 100,
            "write_offs": -int(sums["charge-offs"]) / 100,
            "recoveries": int(sums["recoveries"]) / 100,
        }


@dataclass(frozen=True)
class PreviousRun:
    run: Run
    model: LifetimeModel

    @staticmethod
    def find(config: LifetimeConfig, as_of: float | None) -> "PreviousRun | None":
        run = opening_run(config, as_of)
        return PreviousRun(run, read_model(run)) if run else None

    def can_score(self, new: LifetimeModel) -> bool:
        old = self.model.treatments.inputs
        inputs = new.treatments.inputs
        return (
            set(old.numbers) <= set(inputs.numbers)
            and set(old.levels) <= set(inputs.levels)
            and self.model.forecast.loss_columns() <= {*inputs.names, *new.forecast.loss_columns()}
            and self.model.columns.segment in (None, new.columns.segment)
            and self.model.columns.lgd in (None, new.columns.lgd)
            and self.model.columns.revolving >= new.columns.revolving
            and (not self.model.forecast.roll_rates or bool(new.columns.days_past_due))
        )

    def _has_hazards_of(self, new: LifetimeModel) -> bool:
        """Whether only the roll rates, which a config may give, can differ."""
        old = self.model
        rules = new.forecast.rules
        costs = {name: vars(rules)[name] for name in ("servicing", "funding_rate", "discount_rate")}
        forecast = replace(
            old.forecast,
            rules=replace(old.forecast.rules, **costs),
            roll_rates=new.forecast.roll_rates,
        )
        return old.discounted == new.discounted and encode(forecast) == encode(new.forecast)

    def revaluation(self, new: LifetimeModel) -> Revaluation:
        """The weights change before the paths. A scenario with a new name has only its new path."""
        old = self.model
        changed = encode(old.forecast) != encode(new.forecast) or old.discounted != new.discounted
        old_model = old if changed and self.can_score(new) else None
        if old.scenarios[0].economy.names != new.scenarios[0].economy.names:
            return Revaluation(new, old_model, None, None)
        paths = {category_key(scenario.name): scenario.economy for scenario in old.scenarios}
        reweighted = tuple(
            replace(scenario, economy=paths.get(category_key(scenario.name), scenario.economy))
            for scenario in new.scenarios
        )
        return Revaluation(
            new,
            old_model,
            old.scenarios if encode(old.scenarios) != encode(reweighted) else None,
            reweighted if encode(reweighted) != encode(new.scenarios) else None,
        )

    def _loans(
        self,
        scores: DataFrame,
        excluded: DataFrame | None,
        config: LifetimeConfig,
        as_of: float | None,
    ) -> DataFrame:
        """Each loan as it `was` and is `now`, and whether it is now `excluded`."""
        keys = {f"key_{index}": col(name).cast("string") for index, name in enumerate(config.key)}

        def side(frame: DataFrame, name: str, *more: str) -> DataFrame:
            def optional(column: str, kind: str) -> Column:
                """An older run's scores, or those of another config, may lack it."""
                return (F.col(column) if column in frame.columns else F.lit(None)).cast(kind)

            amounts = ["allowance", "charged_off", "recovered", *more]
            loan = F.struct(
                "status",
                "vintage",
                pool_name(config).alias("pool"),
                optional("revolving", "boolean").alias("revolving"),
                optional("months_since_end", "double").alias("months_since_end"),
                optional(REASON, "string").isNotNull().alias("unscorable"),
                optional(ASSESSED, "double").isNotNull().alias("assessed"),
                *(cents(amount).alias(amount) for amount in amounts),
            )
            return frame.withColumns(keys | {name: loan}).select(*keys, name)

        before = side(read_scores(scores.sparkSession, self.run), "was")
        loans = before.join(side(scores, "now", *STAGES), list(keys), "full")
        opened = self.run.results["as_of_month"]
        if opened is not None and as_of is not None:
            # One that had ended by the opening date, and was not in that run, is not this period's.
            ended_before = F.col("now.months_since_end") >= as_of - opened
            loans = loans.where(unless(F.col("was").isNull() & ended_before))
        if excluded is None:
            return loans.withColumn("excluded", F.lit(False))
        marked = excluded.withColumns(keys | {"excluded": F.lit(True)}).select(*keys, "excluded")
        return loans.join(marked.distinct(), list(keys), "left")

    def roll(
        self,
        scores: DataFrame,
        excluded: DataFrame | None,
        config: LifetimeConfig,
        model: LifetimeModel,
        overlays: pd.DataFrame,
        pools: pd.DataFrame,
        results: dict[str, Any],
    ) -> Movements:
        """`overlays` are today's, as allocated to today's table of `pools`."""
        lines = _lines(self._has_hazards_of(model))
        grouped = self._loans(scores, excluded, config, model.as_of).groupBy(
            F.coalesce("was.pool", "now.pool").alias("was_pool"),
            F.coalesce("now.pool", "was.pool").alias("pool"),
            *(F.col(f"now.{name}").alias(name) for name in ("vintage", "revolving")),
        )
        sums = (F.coalesce(F.sum(line), F.lit(0)).alias(name) for name, line in lines.items())
        cells = collected(grouped.agg(*sums)).to_pandas()
        old_overlays = allocated(self.run.tables["overlays"], self.run.tables["pools"])
        # Pools match in any letter case, and take today's spelling.
        names = [*old_overlays["pool"], *cells["was_pool"], *cells["pool"], *overlays["pool"]]
        spelled = {_pool_key(name): name for name in (*sorted(names), *pools["pool"])}
        index = pd.Index(sorted(spelled.values()), name="pool")

        def spelling(names: pd.Series) -> pd.Series:
            return names.map(lambda name: spelled[_pool_key(name)])

        def by_pool(amounts: pd.Series, names: pd.Series) -> pd.Series:
            return amounts.groupby(spelling(names)).sum().reindex(index, fill_value=0)

        moves = pd.DataFrame({name: by_pool(cells[name], cells["pool"]) for name in lines})
        opening = by_pool(cells["opening"], cells["was_pool"])
        overlaid = by_pool(old_overlays["amount"], old_overlays["pool"])
        moves["overlay changes"] = by_pool(overlays["amount"], overlays["pool"]) - overlaid
        moves["transfers"] = moves["opening"] - opening
        moves["opening"] = opening + overlaid
        moves["closing"] = moves.sum(axis=1)
        for line, figures in (("opening", self.run.results), ("closing", results)):
            if moves[line].sum() != round(100 * figures["allowance"]):
                raise ObligorError(
                    f"The roll-forward from {self.run.path} does not tie: its scores have changed."
                )
        lost = cells.assign(pool=spelling(cells["pool"]), write_offs=-cells["charge-offs"])
        lost = lost[lost["vintage"].notna()]
        columns = ["pool", "vintage", "write_offs", *["revolving"] * bool(config.loan.paydown)]
        return Movements(moves.astype("int64"), lost[columns])


def _lines(same_hazards: bool) -> dict[str, Column]:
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
    assessed = equals("now.assessed", True) | (was_open & equals("was.assessed", True))
    unscorable = equals("now.unscorable", True) | (was_open & equals("was.unscorable", True))
    modelled = is_open & ~assessed & ~unscorable
    opening = amount("was.allowance")
    closing = amount("now.allowance")
    # No model sets the allowance of such a loan, so its whole change is on its own line.
    apart = equals("now.unscorable", True) | equals("now.assessed", True)
    old_model, old_scenarios, old_paths = (
        F.when(apart, closing).otherwise(amount(f"now.{name}")) for name in STAGES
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
        "new loans": F.when(modelled & ~was_open, old_model),
        "ageing": F.when(modelled & was_open, old_model - opening),
        "unscorable loans": F.when(is_open & unscorable & ~assessed, old_model - opening),
        "individually assessed loans": F.when(is_open & assessed, old_model - opening),
        "model changes": F.when(F.lit(not same_hazards), old_scenarios - old_model),
        "roll rate changes": F.when(F.lit(same_hazards), old_scenarios - old_model),
        "scenario changes: weights": old_paths - old_scenarios,
        "scenario changes: paths": closing - old_paths,
    }


def _pool_key(name: str) -> str:
    return re.sub(WHOLE_NUMBER, r"\1", name.lower())
