"""What the single learners share: raw columns in, one prediction out."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from obligor.engine.estimator import FittedStage, FittingStage
from obligor.errors import ObligorWarning
from obligor.maths.blocks import Shape
from obligor.maths.columns import Columns as Rows
from obligor.maths.design import Design, Inputs
from obligor.maths.fitted import Fitted
from obligor.maths.learners import fit_learner, takes_raw_columns
from obligor.maths.passes import Fit, through
from obligor.maths.stored import stored
from obligor.maths.survey import Survey
from obligor.settings.columns import PredictorColumns


@stored("chain")
@dataclass(frozen=True)
class Chain:
    design: Design
    model: Fitted

    def predict(self, rows: Rows) -> np.ndarray:
        return self.model.predict(self.design.matrix(rows))

    def summary(self) -> pd.DataFrame:
        return self.model.summary()

    @property
    def dropped(self) -> dict[str, str]:
        return self.model.dropped

    @property
    def notes(self) -> tuple[str, ...]:
        return self.model.notes


class LearnerModel(FittedStage):
    Columns: ClassVar = PredictorColumns

    @property
    def _model(self) -> Any:
        return self._learned.fitted.model

    def predict(self, rows: pd.DataFrame) -> np.ndarray:
        """Scores a pandas frame in this process."""
        names = self._learned.vectors or self._learned.inputs.names
        arrays = {name: rows[name] for name in names} or {"": rows.index}
        return self._learned.fitted.predict(Rows.of(arrays, self._learned.vectors))

    def _transform(self, dataset: DataFrame) -> DataFrame:
        chain, output = self._learned.fitted, self.column_settings.prediction_col
        return self._with_outputs(
            dataset, lambda rows: {output: chain.predict(rows)}, {output: T.DoubleType()}
        )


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

    def _learn(self, found: Survey) -> Fit[tuple[Inputs, Chain]]:
        inputs, settings = found.inputs(), self.settings
        design = found.design(inputs.levels, impute=not takes_raw_columns(settings))
        fit = fit_learner(Shape(design.names, found.rows), settings)
        model = yield from through(partial(found.block, design), fit)
        return inputs, Chain(design, model)

    def _warn(self, model: FittedStage) -> None:
        super()._warn(model)
        if model.dropped:
            dropped = ", ".join(f"{name} ({cause})" for name, cause in model.dropped.items())
            warnings.warn(f"{type(self).__name__} dropped {dropped}.", ObligorWarning, 4)
        for note in model.notes:
            warnings.warn(f"{type(self).__name__}: {note}", ObligorWarning, 4)
