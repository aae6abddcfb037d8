"""What the single learners share: raw columns in, one prediction out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pyspark.sql import types as T

from obligor import plots
from obligor.algorithms.learners.fitted import Fitted
from obligor.algorithms.learners.registry import design_for, fit_learner
from obligor.algorithms.preprocessing.design import Design, Inputs, Number
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through
from obligor.core.sql import probability
from obligor.core.stored import stored
from obligor.engine.any_frame import Frame
from obligor.engine.estimator import FittingStage, M
from obligor.errors import ObligorError
from obligor.export.query import Query
from obligor.export.terms import RawColumns
from obligor.models.in_jvm import scored_in_jvm
from obligor.models.predictor import ExplainedModel
from obligor.settings.columns import ClassifierColumns, PredictorColumns


@stored("chain")
@dataclass(frozen=True)
class Chain:
    """A fitted learner behind the design that makes its matrix from raw columns."""

    design: Design
    model: Fitted
    binary: bool

    def predict(self, rows: ColumnBatch, offset: str | None = None) -> np.ndarray:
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


class LearnerModel(ExplainedModel):
    Columns: ClassVar = PredictorColumns

    @property
    def _model(self) -> Any:
        return self._learned.fitted.model

    @property
    def _offset(self) -> str | None:
        return self._all_settings.get("offset_col")

    def _further_numbers(self) -> list[str]:
        return [self._offset] if self._offset else []

    def _scores(self, rows: ColumnBatch) -> np.ndarray:
        return self._learned.fitted.predict(rows, self._offset)

    def _explainer(self) -> Callable[[ColumnBatch], np.ndarray]:
        chain = self._learned.fitted
        ownership = chain.design.ownership(self._learned.inputs.names)
        return lambda rows: chain.model.contributions(chain.design.matrix(rows)) @ ownership

    def to_sql(self, table: str = "input", dialect: str = "spark") -> str:
        """Writes the model as one SQL query.

        Parameters
        ----------
        table : str, default 'input'
            The table that the query reads.
        dialect : str, default 'spark'
            `spark` or `duckdb`.

        Returns
        -------
        str
            A query that gives the feature columns with `pd`, or else with `prediction`.

        Examples
        --------
        >>> import duckdb
        >>> import pandas as pd
        >>> from obligor import models
        >>> rows = pd.DataFrame({"x": [0, 1, 2, 3], "label": [1, 3, 5, 7]})
        >>> query = models.LinearRegression(features_col=["x"]).fit(rows).to_sql("rows", "duckdb")
        >>> duckdb.connect().register("rows", rows).sql(query).df()["prediction"].round(6).tolist()
        [1.0, 3.0, 5.0, 7.0]
        """
        learned = self._learned
        if learned.vectors:
            raise ObligorError("Only a model of plain columns can be written as SQL.")
        query = Query(dialect, table)
        columns = RawColumns.read(query, learned.inputs, learned.kinds, self._offset)
        score = learned.fitted.sql(columns, self._offset)
        output = {"pd": probability(score)} if self._binary else {"prediction": score}
        return query.select(learned.inputs.names, output)

    def _with_scores(self, dataset: Frame) -> Frame:
        chain = self._learned.fitted
        offset = self._offset
        output = self._score_column
        return scored_in_jvm(
            dataset,
            self._learned,
            [chain.model],
            lambda raw: {output: chain.sql(raw, offset)},
            offset,
        ) or self._with_outputs(
            dataset, lambda rows: {output: chain.predict(rows, offset)}, {output: T.DoubleType()}
        )


class LinearModel(LearnerModel):
    @property
    def coefficients(self) -> dict[str, float]:
        """By column, in the user's units. A dropped column has 0."""
        return dict(zip(self._model.names, self._model.slopes.tolist(), strict=True))

    @property
    def intercept(self) -> float:
        """The amount or log odds where every column is 0."""
        return float(self._model.intercept)

    def _draw(self, figure: "plots.Figure") -> None:
        plots.coefficients(figure.add_subplot(), self.summary)


class SmoothModel(LearnerModel):
    def _draw(self, figure: "plots.Figure") -> None:
        """Each column over two standard deviations either side of the average row."""
        model = self._model
        ranges = {
            number: (centre - 2 / scale, centre + 2 / scale)
            for number, (centre, scale) in enumerate(zip(model.centre, model.scale, strict=True))
            if scale
        }
        draw_effects(figure, self._learned.fitted, model.centre, ranges)


def draw_effects(
    figure: "plots.Figure",
    chain: Chain,
    typical: np.ndarray,
    ranges: dict[int, tuple[float, float]],
) -> None:
    """The prediction as each column of the matrix moves over its range, from a typical row."""
    effects = {}
    for number, (low, high) in ranges.items():
        term = chain.design.terms[number]
        values = np.linspace(low, high) if isinstance(term, Number) else np.array([0, 1])
        x = np.asfortranarray(np.tile(typical, (len(values), 1)))
        x[:, number] = values
        effects[term.name] = pd.Series(chain.model.predict(x), values)
    plots.curves(figure, effects, "Log odds" if chain.binary else "Prediction")


class Learner(FittingStage[M]):
    _warns_of_changes = True

    def _classifies(self, profile: DataProfile) -> bool:
        if not issubclass(self.Columns, ClassifierColumns):
            return False
        objective = self._all_settings.get("objective", "classification")
        if objective == "auto":
            return not profile.other_labels and profile.label.least < profile.label.most
        if objective == "classification":
            profile.require_classes(profile.roles.label)
        return objective == "classification"

    def _learn(self, profile: DataProfile) -> Fit[tuple[Inputs, Chain]]:
        binary = self._classifies(profile)
        inputs, design = design_for(profile, self.settings)
        fit = fit_learner(profile.shape(design, binary), self.settings)
        model = yield from through(partial(profile.block, design), fit)
        return inputs, Chain(design, model, binary)
