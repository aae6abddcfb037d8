"""The selection job, step by step."""

from functools import partial

import numpy as np
import pandas as pd
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from obligor.algorithms.metrics.ranking import Flagged, rank_scores
from obligor.algorithms.selection.families import Family
from obligor.algorithms.selection.funnel import Selection
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together, total
from obligor.core.paths import StoragePath
from obligor.core.progress import Steps
from obligor.core.reserved import WEIGHT
from obligor.data.assembly import Assembled, is_absent
from obligor.data.labels import Labelling, ready_made
from obligor.data.loan_terms import number, unless
from obligor.data.population import DEVELOPMENT, IN_TIME, TARGET, TEST, SampleFilter, prepare
from obligor.engine.frames import kinds
from obligor.engine.table import open_table
from obligor.workflows.common.exhibits import population_tables
from obligor.workflows.common.funnel import funnel_of
from obligor.workflows.common.leaks import with_leaks
from obligor.workflows.job import TrainingResult
from obligor.workflows.selection import report
from obligor.workflows.selection.config import SelectionConfig

_OFFSET = "_obligor_offset"


def train(
    spark: SparkSession,
    config: SelectionConfig,
    steps: Steps,
    built: StoragePath,
    scratch: StoragePath,
) -> TrainingResult:
    with steps("Reading, joining and sampling"):
        population = prepare(spark, config, partial(_labelling, config), scratch)
    with steps("Looking for leaks"):
        population = with_leaks(population, config, SampleFilter((DEVELOPMENT,)), TARGET)
    with open_table(population.frame, population.fitting_columns, config.execution) as table:
        with steps("Filtering and searching"):
            funnel = funnel_of(population, config, TARGET, WEIGHT, _OFFSET)
            selection = table.run(through(SampleFilter((DEVELOPMENT, IN_TIME)), funnel))
        tables = selection.tables()
        family = Family.named(selection.family, config.selection)
        with steps("Measuring on the test sample"):
            tested = table.run(through(SampleFilter((TEST,)), _measure(selection, family)))

    if len(tested):
        tables["searches"] = tables["searches"].merge(tested, "left", "method")
    count = len(selection.selected)
    results = {
        "summary": f"{count:,} of {len(population.features):,} columns were selected.",
        "selected": list(selection.selected),
        "dropped": selection.dropped,
        "family": selection.family,
        "test": tested.iloc[0, 1:].to_dict() if len(tested) else {},
        "notes": list(selection.notes),
        "inputs": population.assembled.inputs,
        "definition": f"The column {config.target}, as a {selection.family} target.",
        "findings": report.findings(tables),
    }
    return TrainingResult(selection, results, tables | population_tables(population), population)


def _labelling(config: SelectionConfig, assembled: Assembled) -> Labelling:
    frame = assembled.frame
    target = config.target
    labelling = Labelling(number(frame, target), [(f"missing {target}", is_absent(frame, target))])
    if kinds(frame, [target])[target] == "text":
        labelling = ready_made(target)
    weight = number(frame, config.weight) if config.weight else F.lit(1.0)
    offset = number(frame, config.offset) if config.offset else F.lit(0.0)
    refusals = {
        f"have a negative or missing {config.weight!r}": unless(weight >= 0),
        f"have no {config.offset!r}": offset.isNull(),
    }
    exclusions = list(labelling.exclusions)
    if config.weight:
        exclusions.append(("zero weight", weight == 0))
    carried = {WEIGHT: weight, _OFFSET: offset}
    return Labelling(labelling.target, exclusions, labelling.refusals | refusals, carried)


def _measure(selection: Selection, family: Family) -> Fit[pd.DataFrame]:
    """Each search's own model, on rows that played no part."""
    if not selection.lines:
        return pd.DataFrame()
    coefficients = np.array(list(selection.lines.values()))
    methods = list(selection.lines)
    columns = [f"_obligor_line_{method}" for method in methods]

    def scored(rows: ColumnBatch) -> ColumnBatch:
        terms = np.vstack([np.ones(len(rows)), selection.terms.matrix(rows).T])
        scores = coefficients @ terms + rows.number(_OFFSET)
        return rows.with_numbers(**dict(zip(columns, scores, strict=True)))

    def sums(rows: ColumnBatch) -> tuple[np.ndarray, float]:
        halves = [family.loss(rows.number(name), rows.number(TARGET))[0] for name in columns]
        return 2 * np.array(halves) @ rows.number(WEIGHT), rows.number(WEIGHT).sum()

    fits: dict[str, Fit] = {"sums": total(sums)}
    if family.name == "binomial":
        read = Flagged(TARGET, tuple(columns), WEIGHT)
        fits["auc"] = rank_scores(read, len(columns), errors=False)
    done = yield from through(scored, together(fits))
    deviances, weight = done["sums"]
    table = pd.DataFrame({"method": methods, "deviance": deviances / weight})
    if "auc" in done:
        table["auc"] = [ranking.auc for ranking in done["auc"].each]
    return table
