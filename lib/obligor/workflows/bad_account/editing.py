"""`obligor.edit`: reads a run's development and in-time rows for the scorecard editor."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pyspark.sql import SparkSession

from obligor.algorithms.learners.refitting import Fitter, Refitter
from obligor.algorithms.preprocessing.design import Number
from obligor.algorithms.preprocessing.treatments import FittedTreatments
from obligor.core.blocks import Block
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Stack, through, together, total
from obligor.data.features import with_listed_features
from obligor.data.population import PREPARED, Population, SampleFilter, prepare
from obligor.data.readers.listing import is_delta, is_small
from obligor.data.samples import DEVELOPMENT, HASH, IN_TIME, drawn_share
from obligor.engine.preflight import check_scratch
from obligor.engine.session import session_for, translate_spark_errors
from obligor.engine.table import open_table
from obligor.errors import ObligorError
from obligor.runs.folder import Run, load_run
from obligor.runs.scratch import scratch_folder
from obligor.settings.learners import ScorecardSettings
from obligor.settings.segments import ClassifierCompetitionSettings
from obligor.workflows.bad_account.config import BadAccountConfig
from obligor.workflows.bad_account.editor import ScorecardEditor
from obligor.workflows.bad_account.edits import bin_edits, points_tables
from obligor.workflows.bad_account.labelling import Weighting, label_rows
from obligor.workflows.common.config import load_config
from obligor.workflows.common.scoring import saved_model
from obligor.workflows.common.trainer import LABEL, WEIGHT, folds_of


def edit(
    run: str | Path | Run,
    spark: SparkSession | None = None,
    data: Any = None,
    rows: int = 200_000,
) -> ScorecardEditor:
    """Opens a run's scorecard for editing in a notebook.

    Parameters
    ----------
    run : str, Path or Run
        A bad-account run with a scorecard, as its champion or a challenger, or its folder.
    spark : SparkSession, optional
        Reads the run's data once. If unset, the active session, or one that is started for that.
    data : str, Path, dict or DataFrame, optional
        The run's main table, if it was a DataFrame or has moved.
    rows : int
        The most development rows to hold in memory. More are sampled.

    Returns
    -------
    ScorecardEditor
        `plot` and `bins` show a column; `edit`, `drop`, `set` and `undo` change the model and give
        its change in AUC; `config` and `yaml` give the config that reproduces it.

    Examples
    --------
    With the run that the example of `obligor.run` makes:

    >>> import obligor
    >>> editor = obligor.edit("runs/cards", data=obligor.datasets.make_loans())
    >>> editor.edit("bureau", cuts=[650, 700]).bins["bin"].tolist()
    ['[-inf, 650)', '[650, 700)', '[700, inf)', 'Missing']
    """
    run = load_run(run)
    tables = points_tables(run)
    table = next((own for own in tables if own.regression), tables[0])
    stated: dict[str, Any] = run.config | {"bins_from": str(run.path)}
    stated["selection"] = stated["selection"] or False
    if stated["label"]:
        del stated["target"]
    if data is not None:
        stated["data"] = data
    elif not (stated["data"].get("path") or stated["data"].get("table")):
        raise ObligorError("The run was trained on a DataFrame. Give it again, as `data`.")
    config = load_config(stated)
    assert isinstance(config, BadAccountConfig)
    sources = config.sources()
    treatments = saved_model(run).treatments
    with (
        session_for(spark, any(map(is_delta, sources)), all(map(is_small, sources))) as session,
        translate_spark_errors(config.data.label),
        scratch_folder(run.path.parent, PREPARED) as scratch,
    ):
        check_scratch(session, scratch)
        listed = with_listed_features(session, config)
        population = prepare(session, listed, partial(label_rows, listed), scratch)
        share = rows / population.scorable_rows(DEVELOPMENT)
        samples = _read_rows(population, listed, treatments, share)
    folds = run.results.get("folds", 0)
    refitter = Refitter.of(*samples, folds, config.model.seed)
    model: dict[str, Any] = {"ratios": [ratio.name for ratio in treatments.ratios]}
    if folds != folds_of(ClassifierCompetitionSettings(), config, population):
        model["folds"] = folds
    if config.model.seed:
        model["seed"] = config.model.seed
    written = _written(config, stated, data) | {"model": model}
    own = (each for each in bin_edits(config.model) if isinstance(each, ScorecardSettings))
    settings = next(own, ScorecardSettings()).only(table.names)
    return ScorecardEditor(refitter, table, settings, config.points, written, is_sample=share < 1)


def _written(config: BadAccountConfig, stated: dict[str, Any], data: Any) -> dict[str, Any]:
    """The config without its defaults. The funnel's depend on what else is said of it."""
    written = config.model_dump(mode="json", exclude_defaults=True)
    written["selection"] = stated["selection"]
    if load_config(stated | {"selection": None}).selection == config.selection:
        del written["selection"]
    if config.data.frame is not None:
        written["data"] = data
    return {name: value for name, value in written.items() if name in stated}


def _read_rows(
    population: Population, config: BadAccountConfig, treatments: FittedTreatments, share: float
) -> tuple[Fitter, Block]:
    """This share of the development rows, and of the in-time rows."""
    weighting = Weighting.fit(population, config)
    population = population.only(treatments.inputs.names)
    design = treatments.coded

    def gather(rows: ColumnBatch) -> Stack:
        rows = weighting.view(drawn_share(share, rows))
        keys = rows.integer(HASH).view(np.uint64)
        x = design.training_matrix(rows)
        return Block(x, rows.number(LABEL), rows.number(WEIGHT), keys).stacked()

    fits = {part: through(SampleFilter((part,)), total(gather)) for part in (DEVELOPMENT, IN_TIME)}
    with open_table(population.frame, population.fitting_columns, config.execution) as table:
        development, in_time = map(Block.unstack, table.run(together(fits)).values())
    special = {
        term.column: term.special for term in treatments.raw.terms if isinstance(term, Number)
    }
    return Fitter(design, special, development), in_time
