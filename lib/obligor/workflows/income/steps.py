"""The income job, step by step."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F

from obligor.algorithms.ensemble.amounts import (
    AmountCalibration,
    AmountScale,
    best_power,
    calibrate_amounts,
)
from obligor.algorithms.preprocessing.profile import Roles, profile_data
from obligor.core.columns import ColumnBatch
from obligor.core.passes import through
from obligor.core.paths import StoragePath
from obligor.core.progress import Steps
from obligor.data.assembly import Assembled, is_absent
from obligor.data.labels import Labelling
from obligor.data.population import (
    BENCHMARK,
    DEVELOPMENT,
    HASH,
    TARGET,
    Population,
    SampleFilter,
    prepare,
)
from obligor.engine.frames import col
from obligor.engine.table import Table, open_table
from obligor.workflows.common.exhibits import model_tables
from obligor.workflows.common.funnel import select_features
from obligor.workflows.common.scored_rows import SCORE, SEGMENT, ScoredRows, option_score
from obligor.workflows.common.trainer import LABEL, ModelTrainer
from obligor.workflows.income import drivers, evaluation, findings
from obligor.workflows.income.config import IncomeConfig
from obligor.workflows.income.model import COVERAGE, OUTPUTS, IncomeModel, in_money
from obligor.workflows.job import TrainingResult

_POWER_SAMPLE_ROWS = 50_000
"""Fixes one parameter, the Box-Cox power, well enough."""
_POWER_LEVELS = 20
"""Rarer categories would not move the power, and would slow its search."""


def train(
    spark: SparkSession,
    config: IncomeConfig,
    steps: Steps,
    built: StoragePath,
    scratch: StoragePath,
) -> TrainingResult:
    with steps("Reading, joining and sampling"):
        population = prepare(spark, config, partial(_labelling, config.target), scratch)
    population, funnel_tables, notes = select_features(
        population,
        config,
        steps,
        lambda rows: _with_label(AmountScale(0.0), SampleFilter((DEVELOPMENT,))(rows)),
        LABEL,
    )

    with open_table(population.frame, population.fitting_columns, config.execution) as table:
        scale = _choose_scale(table, population, config)
        label = partial(_with_label, scale)
        trainer = ModelTrainer(
            config, config.model, population, table, label, {LABEL: _label_column(scale)}, scratch
        )
        competition = trainer.compete(steps)
        ensemble = competition.ensemble
        seen = competition.profile.label
        scale = replace(scale, least=seen.least, most=seen.most)
        with steps("Scoring every row"):
            scored = trainer.score(ensemble, ensemble.global_options[:1])
        with steps("Calibrating and measuring"):
            calibration = _calibrate(scored, scale, len(ensemble.segments.leaves))
            in_dollars = partial(_in_dollars, calibration)
            results, tables = evaluation.measure(scored, in_dollars, config, ensemble, scale)
        with steps("Explaining the model"):
            tables |= drivers.explain(trainer, ensemble, calibration)
        with steps("Writing the scores"):
            amounts = [(name, pa.float64()) for name in OUTPUTS if name.startswith("income")]
            schema = pa.schema([*amounts, ("segment", pa.int32())])
            scored.publish(in_dollars, schema, built / "scores")
        tables |= model_tables(population, ensemble) | competition.tables | funnel_tables
        ensemble = trainer.refit(ensemble, steps)

    results |= trainer.facts(ensemble, notes) | {"target_power": scale.power}
    results |= findings.first_page(results, config.target)
    model = IncomeModel(
        trainer.scoring_inputs(), trainer.save_members(ensemble, built), calibration
    )
    return TrainingResult(model, results, tables, population)


def _labelling(target: str, assembled: Assembled) -> Labelling:
    income = col(target).cast("double")
    is_missing = is_absent(assembled.frame, target)
    exclusions = [(f"missing {target}", is_missing), ("income not above zero", income <= 0)]
    return Labelling(income, exclusions)


def _choose_scale(table: Table, population: Population, config: IncomeConfig) -> AmountScale:
    transform = config.target_transform
    if transform != "box_cox":
        return AmountScale(0.0 if transform == "log" else float(transform))
    development = SampleFilter((DEVELOPMENT,))
    roles = Roles(population.numbers, population.texts, TARGET, key=HASH)
    profile = table.run(through(development, profile_data(roles, config.treatments.special_codes)))
    common = {name: list(levels)[:_POWER_LEVELS] for name, levels in profile.levels.items()}
    design = profile.design(common, impute=True)
    drawing = profile.sample(design, _POWER_SAMPLE_ROWS, config.treatments.seed)
    return AmountScale(best_power(table.run(through(development, drawing))))


def _with_label(scale: AmountScale, rows: ColumnBatch) -> ColumnBatch:
    return rows.with_numbers(**{LABEL: scale.forward(rows.number(TARGET))})


def _label_column(scale: AmountScale) -> Column:
    """The same label, for Spark ML's learners."""
    return (
        (F.pow(col(TARGET), scale.power) - 1) / scale.power if scale.power else F.log(col(TARGET))
    )


def _calibrate(scored: ScoredRows, scale: AmountScale, segments: int) -> AmountCalibration:
    def read(rows: ColumnBatch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return rows.integer(SEGMENT), rows.number(SCORE), rows.number(TARGET)

    return scored.run(through(scored.held_out, calibrate_amounts(scale, segments, COVERAGE, read)))


def _in_dollars(calibration: AmountCalibration, rows: ColumnBatch) -> ColumnBatch:
    """Adds the outputs, missing for unscorable rows, and the global model's estimate."""
    scores = rows.number(SCORE)
    outputs = in_money(calibration, rows.integer(SEGMENT), scores)
    outputs["segment"] = np.where(np.isnan(scores), np.nan, outputs["segment"])
    benchmark = rows.number(BENCHMARK)
    outputs[BENCHMARK] = np.where(benchmark > 0, benchmark, np.nan)
    outputs[evaluation.GLOBAL_ESTIMATE] = calibration.estimate(rows.number(option_score(0)))
    return rows.with_numbers(**outputs)
