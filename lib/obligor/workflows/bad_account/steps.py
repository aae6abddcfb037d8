"""The bad-account job, step by step."""

from dataclasses import asdict, replace
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession

from obligor.algorithms.ensemble.calibration import Calibration, calibrate
from obligor.algorithms.learners.points import PointsScale
from obligor.core.blocks import Block
from obligor.core.columns import ColumnBatch
from obligor.core.passes import View, through, together
from obligor.core.paths import StoragePath
from obligor.core.progress import Steps
from obligor.data.population import PART, TARGET, TEST, Population, prepare
from obligor.engine.table import Table, open_table
from obligor.runs.folder import Run, load_run
from obligor.workflows.bad_account import (
    adverse_action,
    drivers,
    edits,
    evaluation,
    final_table,
    findings,
    screening,
)
from obligor.workflows.bad_account.config import BadAccountConfig
from obligor.workflows.bad_account.groups import FairLending
from obligor.workflows.bad_account.labelling import Weighting, label_rows, roll_rates
from obligor.workflows.bad_account.model import BadAccountModel, on_scale
from obligor.workflows.common.exhibits import model_tables
from obligor.workflows.common.funnel import select_features, sources_of
from obligor.workflows.common.scored_rows import SAMPLE_WEIGHT, SCORE, ScoredRows, option_score
from obligor.workflows.common.trainer import LABEL, WEIGHT, Competition, ModelTrainer
from obligor.workflows.job import TrainingResult


def train(
    spark: SparkSession,
    config: BadAccountConfig,
    steps: Steps,
    built: StoragePath,
    scratch: StoragePath,
) -> TrainingResult:
    earlier = load_run(config.bins_from) if config.bins_from else None
    if earlier:
        edits.points_tables(earlier)  # Fails before any data is read.
    with steps("Reading, joining and labelling"):
        population = prepare(spark, config, partial(label_rows, config), scratch)
        weighting = Weighting.fit(population, config)
        fair_lending = FairLending.of(population, weighting, config)
        tables = roll_rates(population, config)
    with steps("Screening the columns"):
        tables["alone"] = screening.screen(population, weighting, config)
    population, funnel_tables, notes = select_features(
        population, config, steps, weighting.development, LABEL, WEIGHT
    )

    with open_table(population.frame, population.fitting_columns, config.execution) as table:
        trainer = _trainer(config, population, table, weighting, earlier, scratch)
        competition = trainer.compete(steps)
        ensemble = competition.ensemble
        with steps("Scoring every row"):
            scored = trainer.score(ensemble, ensemble.global_options)
        with steps("Calibrating and measuring"):
            columns = [SCORE, *map(option_score, range(len(ensemble.global_options)))]
            calibrations = _calibrate(scored, weighting, columns)
            model = _as_model(config, trainer, competition, list(calibrations.values()))
            out_of_fold = evaluation.out_of_fold(scored, weighting, calibrations[SCORE])
            if config.points.round or config.points.set:  # Measure the points that are saved.
                ensemble = final_table.with_final_members(model)
                rescoring = replace(trainer, scratch=scratch / "final")
                scored = rescoring.score(ensemble, ensemble.global_options)
                for name, own in zip(columns, [model, *model.challengers()], strict=True):
                    calibrations[name] = Calibration(0, 1) if own.scorecard else own.calibration
            outputs = partial(
                _with_outputs, calibrations, model.scale, model.whole_points, weighting
            )
            results, measured = evaluation.measure(scored, outputs, config, ensemble)
            tables |= measured
        with steps("Explaining the model"):
            source_of = sources_of(population, config)
            champion = calibrations[SCORE]
            tables |= drivers.explain(trainer, competition.profile, ensemble, champion, source_of)
        if config.protected:
            with steps("Testing for fair lending"):
                tables |= fair_lending.measure(scored, outputs, tables)
        with steps("Writing the scores"):
            written = ["pd", "score", *([SAMPLE_WEIGHT] if weighting.weighted else [])]
            schema = pa.schema([(name, pa.float64()) for name in written])
            scored.publish(outputs, schema, built / "scores")
        tables |= competition.tables | funnel_tables
        ensemble = trainer.refit(competition.ensemble, steps)
        with steps("Counting the reasons"):
            reasons = adverse_action.worded(config, competition.profile, ensemble)
            model = replace(model, ensemble=ensemble, reasons=reasons)
            model = adverse_action.with_references(model, trainer, config)
            tables["reasons"] = adverse_action.frequencies(model, trainer)
        tables |= model_tables(population, final_table.other_members(model, competition.ensemble))
        tables |= final_table.scorecard_tables(model)

    results |= trainer.facts(ensemble, [*notes, *weighting.notes(config), *_bins_notes(earlier)])
    results |= out_of_fold
    results["calibration"] = asdict(model.calibration)
    results |= adverse_action.review(model, config)
    results |= findings.first_page(results, tables, config)
    model = replace(model, ensemble=trainer.save_members(ensemble, built, challengers=True))
    return TrainingResult(model, results, tables, population)


def _trainer(
    config: BadAccountConfig,
    population: Population,
    table: Table,
    weighting: Weighting,
    earlier: Run | None,
    scratch: StoragePath,
) -> ModelTrainer:
    """Its learners keep the `earlier` run's bins for each column that the config does not edit."""
    learners = config.model
    if earlier:
        learners = edits.with_bins_from(earlier, learners, population.features)
    naming = partial(edits.naming_groups, edits.bin_edits(config.model), edits.bin_edits(learners))
    return ModelTrainer(
        config, learners, population, table, weighting.view, weighting.columns(), scratch, naming
    )


def _as_model(
    config: BadAccountConfig,
    trainer: ModelTrainer,
    competition: Competition,
    calibrations: list[Calibration],
) -> BadAccountModel:
    return BadAccountModel(
        preparation=trainer.scoring_inputs(),
        ensemble=competition.ensemble,
        calibration=calibrations[0],
        challenger_calibrations=tuple(calibrations[1:]),
        scale=PointsScale.of(config.points),
        reasons=adverse_action.worded(config, competition.profile, competition.ensemble),
        whole_points=config.points.round,
        set_points=config.points.set,
        cut_off=config.cut_off,
    )


def _bins_notes(earlier: Run | None) -> list[str]:
    if not earlier:
        return []
    refitted = ", which was refitted on its test rows too" if earlier.results["refit"] else ""
    return [f"Bins that the config does not edit are those of run {earlier.path.name}{refitted}."]


def _calibrate(
    scored: ScoredRows, weighting: Weighting, columns: list[str]
) -> dict[str, Calibration]:
    def training(rows: ColumnBatch) -> ColumnBatch:
        return rows.take(rows.integer(PART) != TEST)

    def block(view: View, column: str, rows: ColumnBatch) -> Block:
        rows = view(rows)
        rows = rows.take(~np.isnan(rows.number(column)))
        no_keys = np.zeros(len(rows), np.uint64)
        return Block(
            rows.number(column)[:, None], rows.number(TARGET), rows.number(WEIGHT), no_keys
        )

    fits = {
        name: calibrate(partial(block, scored.held_out, name), partial(block, training, name))
        for name in columns
    }
    return scored.run(through(weighting.view, together(fits)))


def _with_outputs(
    calibrations: dict[str, Calibration],
    scale: PointsScale,
    whole_points: bool,
    weighting: Weighting,
    rows: ColumnBatch,
) -> ColumnBatch:
    """With weights, `pd` and `score`, and each option's score as its calibrated PD."""
    scaled = {
        name: on_scale(calibration.apply(rows.number(name)), scale, whole_points)
        for name, calibration in calibrations.items()
    }
    pds = {name: own["pd"] for name, own in scaled.items()}
    weighted = weighting.view(rows).with_alias(SAMPLE_WEIGHT, WEIGHT)
    return weighted.with_numbers(**pds, **scaled[SCORE])
