"""The bad-account job, step by step."""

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
from obligor.data.population import DEVELOPMENT, IN_TIME, PART, TARGET, SampleFilter, prepare
from obligor.engine.table import open_table
from obligor.settings.base import matches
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
        weighting, tables = Weighting.fit(population, config), roll_rates(population, config)
    develop = partial(
        ModelTrainer,
        config,
        config.model,
        with_label=weighting.view,
        label_columns=weighting.columns(),
        scratch=scratch,
    )
    with (
        steps("Screening the columns"),
        open_table(population.frame, population.fitting_columns, config.execution) as table,
    ):
        tables["alone"] = screening.screen(develop(population, table), config)
    population, funnel_tables, notes = select_features(
        population,
        config,
        steps,
        lambda rows: weighting.view(SampleFilter((DEVELOPMENT,))(rows)),
        LABEL,
        WEIGHT,
    )

    with open_table(population.frame, population.fitting_columns, config.execution) as table:
        work = develop(population, table)
        with steps("Treating the columns"):
            found, treatments = work.treat()
            segments = work.segment(found, treatments)
        with steps("Fitting the candidates"):
            ensemble = work.fit_candidates(found, treatments, segments)
        with steps("Choosing on the in-time sample"):
            ensemble, stability = work.choose(found, ensemble)
        with steps("Scoring every row"):
            scored = work.score(ensemble, ensemble.global_options)
        with steps("Calibrating and measuring"):
            columns = [SCORE, *map(option_score, range(len(ensemble.global_options)))]
            calibrations, scale = (
                _calibrate(scored, weighting, columns),
                PointsScale.of(config.points),
            )
            outputs = partial(_as_chances, calibrations, scale, weighting)
            results, measured = evaluation.measure(scored, outputs, config, ensemble)
            tables |= measured | groups.compare_groups(scored, outputs, config)
        with steps("Explaining the model"):
            tables |= drivers.explain(
                work, found, ensemble, calibrations[SCORE], sources_of(population, config)
            )
        with steps("Writing the scores"):
            written = ["pd", "score", *([SAMPLE_WEIGHT] if weighting.weighted else [])]
            schema = pa.schema([(name, pa.float64()) for name in written])
            scored.publish(outputs, schema, built / "scores")
        champion, *challengers = calibrations.values()
        tables |= (
            stability
            | funnel_tables
            | model_tables(population, drivers.with_final_points(ensemble, challengers, scale))
        )
        if config.refit:
            with steps("Refitting on all labelled rows"):
                ensemble = work.refit(ensemble)
        results |= work.facts(ensemble) | {"selected": population.features}
        results["notes"] += [*notes, *weighting.notes(config)]
        results["calibration"] = {"intercept": champion.intercept, "slope": champion.slope}
        ensemble = work.save_members(ensemble, built, challengers=True)
        wording = _wording(config, population.features)
    return TrainingResult(
        BadAccountModel(work.preparation(), ensemble, champion, tuple(challengers), scale, wording),
        results,
        tables,
        population,
    )


def _calibrate(
    scored: ScoredRows, weighting: Weighting, columns: list[str]
) -> dict[str, Calibration]:
    def rows_of(parts: tuple[int, ...], rows: ColumnBatch) -> ColumnBatch:
        return rows.take(np.isin(rows.integer(PART), parts) & ~np.isnan(rows.number(SCORE)))

    def block(parts: tuple[int, ...], column: str, rows: ColumnBatch) -> Block:
        rows = rows_of(parts, rows)
        return Block(
            rows.number(column)[:, None],
            rows.number(TARGET),
            rows.number(WEIGHT),
            np.zeros(len(rows), np.uint64),
        )

    fits = {
        name: calibrate(
            partial(block, (IN_TIME,), name), partial(block, (DEVELOPMENT, IN_TIME), name)
        )
        for name in columns
    }
    return scored.run(through(weighting.view, together(fits)))


def _as_chances(
    calibrations: dict[str, Calibration],
    scale: PointsScale,
    weighting: Weighting,
    rows: ColumnBatch,
) -> ColumnBatch:
    """With weights, `pd` and `score`, and each option's score as its calibrated PD."""
    log_odds = {name: each.apply(rows.number(name)) for name, each in calibrations.items()}
    chances = {name: expit(each) for name, each in log_odds.items()}
    weighted = weighting.view(rows).with_alias(SAMPLE_WEIGHT, WEIGHT)
    return weighted.with_numbers(**chances, pd=chances[SCORE], score=scale.points(log_odds[SCORE]))


def _wording(config: BadAccountConfig, features: list[str]) -> dict[str, str]:
    """The first pattern that matches a column gives its wording."""
    return {
        name: next(
            (text for pattern, text in config.reasons.items() if matches(name, [pattern])), name
        )
        for name in features
    }
