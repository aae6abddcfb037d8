"""The bad-account job, step by step."""

from dataclasses import asdict
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession
from scipy.special import expit

from obligor.algorithms.ensemble.calibration import Calibration, calibrate
from obligor.algorithms.learners.points import PointsScale
from obligor.core.blocks import Block
from obligor.core.columns import ColumnBatch
from obligor.core.passes import through, together
from obligor.core.paths import StoragePath
from obligor.core.progress import Steps
from obligor.data.population import DEVELOPMENT, IN_TIME, PART, TARGET, prepare
from obligor.engine.table import open_table
from obligor.workflows.bad_account import drivers, evaluation, groups, screening
from obligor.workflows.bad_account.config import BadAccountConfig
from obligor.workflows.bad_account.labelling import Weighting, label_rows, roll_rates
from obligor.workflows.bad_account.model import BadAccountModel
from obligor.workflows.common.exhibits import model_tables
from obligor.workflows.common.funnel import select_features, sources_of
from obligor.workflows.common.scored_rows import SAMPLE_WEIGHT, SCORE, ScoredRows, option_score
from obligor.workflows.common.trainer import LABEL, WEIGHT, ModelTrainer
from obligor.workflows.job import TrainingResult


def train(
    spark: SparkSession,
    config: BadAccountConfig,
    steps: Steps,
    built: StoragePath,
    scratch: StoragePath,
) -> TrainingResult:
    with steps("Reading, joining and labelling"):
        population = prepare(spark, config, partial(label_rows, config), scratch)
        weighting = Weighting.fit(population, config)
        tables = roll_rates(population, config)
    with steps("Screening the columns"):
        tables["alone"] = screening.screen(population, weighting, config)
    population, funnel_tables, notes = select_features(
        population, config, steps, weighting.development, LABEL, WEIGHT
    )

    with open_table(population.frame, population.fitting_columns, config.execution) as table:
        trainer = ModelTrainer(
            config, config.model, population, table, weighting.view, weighting.columns(), scratch
        )
        competition = trainer.compete(steps)
        ensemble = competition.ensemble
        with steps("Scoring every row"):
            scored = trainer.score(ensemble, ensemble.global_options)
        with steps("Calibrating and measuring"):
            columns = [SCORE, *map(option_score, range(len(ensemble.global_options)))]
            calibrations = _calibrate(scored, weighting, columns)
            champion, *challengers = calibrations.values()
            scale = PointsScale.of(config.points)
            outputs = partial(_with_outputs, calibrations, scale, weighting)
            results, measured = evaluation.measure(scored, outputs, config, ensemble)
            tables |= measured | groups.compare_groups(scored, outputs, config)
        with steps("Explaining the model"):
            source_of = sources_of(population, config)
            tables |= drivers.explain(trainer, competition.profile, ensemble, champion, source_of)
        with steps("Writing the scores"):
            written = ["pd", "score", *([SAMPLE_WEIGHT] if weighting.weighted else [])]
            schema = pa.schema([(name, pa.float64()) for name in written])
            scored.publish(outputs, schema, built / "scores")
        tables |= competition.tables | funnel_tables
        tables |= model_tables(population, drivers.with_final_points(ensemble, challengers, scale))
        ensemble = trainer.refit(ensemble, steps)

    results |= trainer.facts(ensemble, [*notes, *weighting.notes(config)])
    results["calibration"] = asdict(champion)
    model = BadAccountModel(
        preparation=trainer.scoring_inputs(),
        ensemble=trainer.save_members(ensemble, built, challengers=True),
        calibration=champion,
        challenger_calibrations=tuple(challengers),
        scale=scale,
        wording={name: config.wording(name) for name in population.features},
    )
    return TrainingResult(model, results, tables, population)


def _calibrate(
    scored: ScoredRows, weighting: Weighting, columns: list[str]
) -> dict[str, Calibration]:
    def block(parts: tuple[int, ...], column: str, rows: ColumnBatch) -> Block:
        rows = rows.take(np.isin(rows.integer(PART), parts) & ~np.isnan(rows.number(SCORE)))
        no_keys = np.zeros(len(rows), np.uint64)
        return Block(
            rows.number(column)[:, None], rows.number(TARGET), rows.number(WEIGHT), no_keys
        )

    fits = {
        name: calibrate(
            partial(block, (IN_TIME,), name), partial(block, (DEVELOPMENT, IN_TIME), name)
        )
        for name in columns
    }
    return scored.run(through(weighting.view, together(fits)))


def _with_outputs(
    calibrations: dict[str, Calibration],
    scale: PointsScale,
    weighting: Weighting,
    rows: ColumnBatch,
) -> ColumnBatch:
    """With weights, `pd` and `score`, and each option's score as its calibrated PD."""
    log_odds = {name: calibrations[name].apply(rows.number(name)) for name in calibrations}
    pds = {name: expit(values) for name, values in log_odds.items()}
    weighted = weighting.view(rows).with_alias(SAMPLE_WEIGHT, WEIGHT)
    return weighted.with_numbers(**pds, pd=pds[SCORE], score=scale.points(log_odds[SCORE]))
