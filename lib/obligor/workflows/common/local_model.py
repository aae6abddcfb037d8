"""A run's model on a pandas frame, with no Spark session and no JVM."""

from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from obligor.core.columns import ColumnBatch
from obligor.data.assembly import NO_ATTRIBUTES
from obligor.data.scoring_inputs import REASON
from obligor.errors import ObligorError, suggest
from obligor.export.query import Query
from obligor.runs.folder import Run, load_run
from obligor.schema.census import RawColumn
from obligor.schema.in_duckdb import DuckDbConversion, storage_of
from obligor.schema.sql import Sql
from obligor.settings.sources import Source
from obligor.workflows.common.export import InputSteps
from obligor.workflows.common.model import EnsembleModel, ScoringModel
from obligor.workflows.common.scoring import saved_model

_POSITION = "_obligor_position"


@dataclass(frozen=True)
class LocalModel:
    """What `load_model` gives. DuckDB reads the values, derives columns and applies rules."""

    model: ScoringModel

    @property
    def inputs(self) -> dict[str, str]:
        """The columns that `predict` needs, with any joined ones and history features, by kind."""
        inputs = self.model.preparation
        needed = dict(inputs.features)
        for name in self.model.if_present:
            del needed[name]
        raw = replace(inputs, features=needed).raw_columns()
        schemas = {name: inputs.schema.get(name) for name in raw}
        kinds = {name: column.kind if column else "number" for name, column in schemas.items()}
        return {name: "text" if kind == "key" else kind for name, kind in kinds.items()}

    def predict(self, rows: pd.DataFrame, accept: bool = False) -> pd.DataFrame:
        """Scores each row as `obligor.score` would.

        Parameters
        ----------
        rows
            Has the columns of `inputs`, typed or as the text of a file.
        accept
            Scores even many rows that are in other units than training's.

        Returns
        -------
        pandas.DataFrame
            The model's outputs and `unscorable_reason`, with the index of `rows`.
        """
        table = self._features(rows)
        names = list(self.model.preparation.features)
        block = ColumnBatch.of({name: table[name] for name in names})
        if not accept:
            self.model.input_baseline.only(names).guard(block)
        reasons = table[REASON].to_pandas()
        is_blank = self.model.preparation.blank_rows(block)
        reasons = reasons.mask(reasons.isna() & is_blank, NO_ATTRIBUTES)
        scores = pd.DataFrame({REASON: np.full(len(rows), None)} | self.model.score(block))
        reasons = reasons.combine_first(scores.pop(REASON))
        scores = scores.mask(reasons.notna(), axis=0).assign(**{REASON: reasons})
        return scores[list(self.model.outputs)].set_axis(rows.index)

    def _features(self, rows: pd.DataFrame) -> pa.Table:
        """In the order of `rows`, with the reason of the first `unscorable` rule that holds."""
        inputs = self.model.preparation
        query = Query("duckdb", "cells")
        steps = InputSteps(query, inputs)
        names = inputs.raw_columns()
        given = {str(column).strip().lower() for column in rows}
        absent = {name for name in names if name.lower() not in given} - self.inputs.keys()
        rows = rows.assign(**dict.fromkeys(absent)) if absent else rows
        with duckdb.connect() as database:
            cells = {f"c{index}": _cells(rows, name) for index, name in enumerate(names)}
            database.register("cells", pa.table(cells | {_POSITION: np.arange(len(rows))}))
            types = database.table("cells").types[:-1]
            columns = [
                RawColumn.of(name, storage_of(str(data_type)), "number", inputs.schema.get(name))
                for name, data_type in zip(names, types, strict=True)
            ]
            conversion = DuckDbConversion(Source(frame=rows), columns, inputs.time_zone)
            steps.made.update(
                zip(map(str.lower, names), query.add(conversion(database)), strict=True)
            )
            steps.derive()
            features = {
                name: Sql("duckdb").days_since_1970(steps.column(name))
                if kind == "date"
                else steps.column(name)
                for name, kind in inputs.features.items()
            }
            sql = query.select([], features | {REASON: steps.reason()})
            try:
                # DuckDB makes a join of a long IN list, after which its rows come in any order.
                return pa.table(database.sql(f"{sql} ORDER BY {_POSITION}").arrow())
            except duckdb.Error as failure:
                raise ObligorError(f"`derive` or `unscorable` failed: {failure}") from None


def _cells(rows: pd.DataFrame, name: str) -> pa.Array:
    spelled = {str(column).strip().lower(): column for column in rows}
    if name.lower() not in spelled:
        raise ObligorError(f"There is no column {name!r}.{suggest(name, map(str, rows))}")
    values = rows[spelled[name.lower()]]
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(object)
    try:
        cells = pa.array(values, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # Numbers and text in one column.
        cells = pa.array(values.map(str, na_action="ignore"), from_pandas=True)
    return pa.nulls(len(cells), pa.string()) if cells.null_count == len(cells) else cells


def load_model(run: str | Path | Run, challenger: str | None = None) -> LocalModel:
    """Opens a run's model for scoring pandas frames, without Spark.

    Parameters
    ----------
    run
        A run, its folder, or the folder whose latest run is meant.
    challenger
        A bad-account candidate to use in place of the champion.

    Examples
    --------
    With the run that the example of `obligor.run` makes:

    >>> import obligor
    >>> scores = obligor.load_model("runs/cards").predict(obligor.datasets.make_loans(5, seed=1))
    >>> bool(scores["pd"].between(0, 1).all())
    True
    """
    model = saved_model(load_run(run), challenger)
    if isinstance(model, EnsembleModel):
        members = (model.ensemble.members[index] for index in model.ensemble.in_use())
        if any(member.model is None for member in members):
            raise ObligorError(
                "This run's model has a Spark ML regressor in it, so it needs Spark to score."
            )
    return LocalModel(model)
