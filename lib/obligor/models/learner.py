"""What the single learners share: raw columns in, one prediction out."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pyspark.ml.functions import array_to_vector
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T
from scipy.special import expit

from obligor.algorithms.learners.fitted import Fitted
from obligor.algorithms.learners.registry import design_for, fit_learner
from obligor.algorithms.preprocessing.design import Design, Inputs
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.core.columns import ColumnBatch as Rows
from obligor.core.passes import Fit, through
from obligor.core.sql import probability
from obligor.core.stored import stored
from obligor.engine.estimator import FittedStage, FittingStage
from obligor.engine.frames import col, refuse_clashes
from obligor.errors import ObligorError, ObligorWarning
from obligor.export.query import Query
from obligor.export.terms import RawColumns
from obligor.models.in_jvm import scored_in_jvm
from obligor.settings.columns import ClassifierColumns, PredictorColumns


@stored("chain")
@dataclass(frozen=True)
class Chain:
    design: Design
    model: Fitted
    binary: bool

    def predict(self, rows: Rows, offset: str | None = None) -> np.ndarray:
        """An amount, or log odds."""
        return self.model.predict(self.design.matrix(rows)) + (rows.number(offset) if offset else 0)

    def sql(self, columns: RawColumns, offset: str | None) -> str:
        """The column that holds what `predict` gives."""
        query = columns.query
        score = self.model.sql(query, columns.matrix(self.design))
        return query.add([f"{score} + {columns.numbers[offset]}" if offset else score])[0]

    def summary(self) -> pd.DataFrame:
        return self.model.summary()

    @property
    def dropped(self) -> dict[str, str]:
        return self.model.dropped

    @property
    def notes(self) -> tuple[str, ...]:
        return self.model.notes


def with_classes(scored: DataFrame, names: ClassifierColumns) -> DataFrame:
    """From log odds in the raw prediction column, every column that a classifier adds."""
    refuse_clashes(scored, [names.pd_col, names.probability_col, names.prediction_col])
    raw = col(names.raw_prediction_col)
    chance = 1 / (1 + F.exp(-raw))
    return scored.withColumns(
        {
            names.raw_prediction_col: F.when(raw.isNotNull(), array_to_vector(F.array(-raw, raw))),
            names.probability_col: F.when(
                raw.isNotNull(), array_to_vector(F.array(1 - chance, chance))
            ),
            names.prediction_col: (raw > 0).cast("double"),
            names.pd_col: chance,
        }
    )


class LearnerModel(FittedStage):
    Columns: ClassVar = PredictorColumns

    @property
    def _model(self) -> Any:
        return self._learned.fitted.model

    @property
    def _offset(self) -> str | None:
        return getattr(self.column_settings, "offset_col", None)

    def _rows(self, rows: pd.DataFrame) -> Rows:
        names = [
            *(self._learned.vectors or self._learned.inputs.names),
            *filter(None, [self._offset]),
        ]
        return Rows.of(
            {name: rows[name] for name in names} or {"": rows.index}, self._learned.vectors
        )

    def predict(self, rows: pd.DataFrame) -> np.ndarray:
        """Scores a pandas frame in this process: amounts, or a classifier's probabilities."""
        scores = self._learned.fitted.predict(self._rows(rows), self._offset)
        return expit(scores) if self._learned.fitted.binary else scores

    def contributions(self, rows: pd.DataFrame) -> pd.DataFrame:
        """What each column adds to each row's amount or log odds, against the average row."""
        design, names = self._learned.fitted.design, self._learned.inputs.names
        by_term = self._model.contributions(design.matrix(self._rows(rows)))
        return pd.DataFrame(by_term @ design.ownership(names), rows.index, names)

    def to_sql(self, table: str = "input", dialect: str = "spark") -> str:
        """One query that gives the feature columns of a table with `pd`, or else `prediction`."""
        if self._learned.vectors:
            raise ObligorError("Only a model of plain columns can be written as SQL.")
        chain, query, offset = self._learned.fitted, Query(dialect, table), self._offset
        columns = RawColumns.read(query, self._learned.inputs, self._learned.kinds, offset)
        score = chain.sql(columns, offset)
        return query.select(
            self._learned.inputs.names,
            {"pd": probability(score)} if chain.binary else {"prediction": score},
        )

    def _transform(self, dataset: DataFrame) -> DataFrame:
        chain, names, offset = self._learned.fitted, self.column_settings, self._offset
        output = names.raw_prediction_col if chain.binary else names.prediction_col
        scored = scored_in_jvm(
            dataset,
            self._learned,
            [chain.model],
            lambda raw: {output: chain.sql(raw, offset)},
            offset,
        ) or self._with_outputs(
            dataset,
            lambda rows: {output: chain.predict(rows, offset)},
            {output: T.DoubleType()},
            also=[offset] if offset else [],
        )
        return self._with_classes(scored) if chain.binary else scored

    def _with_classes(self, scored: DataFrame) -> DataFrame:
        return with_classes(scored, self.column_settings)


class LineModel(LearnerModel):
    @property
    def coefficients(self) -> dict[str, float]:
        """By column, in the user's units. A dropped column has 0."""
        return dict(zip(self._model.names, self._model.slopes.tolist(), strict=True))

    @property
    def intercept(self) -> float:
        return float(self._model.intercept)


class Learner(FittingStage):
    Columns: ClassVar = PredictorColumns

    def _classifies(self, profile: DataProfile) -> bool:
        if not issubclass(self.Columns, ClassifierColumns):
            return False
        objective = getattr(self.column_settings, "objective", "classification")
        if objective == "auto":
            return not profile.other_labels and profile.label.least < profile.label.most
        if objective == "classification":
            profile.require_classes(profile.roles.label)
        return objective == "classification"

    def _learn(self, profile: DataProfile) -> Fit[tuple[Inputs, Chain]]:
        settings, binary = self.settings, self._classifies(profile)
        inputs, design = design_for(profile, settings)
        fit = fit_learner(profile.shape(design, binary), settings)
        model = yield from through(partial(profile.block, design), fit)
        return inputs, Chain(design, model, binary)

    def _warn(self, model: FittedStage) -> None:
        super()._warn(model)
        warn_of_changes(self, model)


def warn_of_changes(estimator: FittingStage, model: FittedStage) -> None:
    if model.dropped:
        dropped = ", ".join(f"{name} ({cause})" for name, cause in model.dropped.items())
        warnings.warn(f"{type(estimator).__name__} dropped {dropped}.", ObligorWarning, 5)
    for note in model.notes:
        warnings.warn(f"{type(estimator).__name__}: {note}", ObligorWarning, 5)
