"""What the models of an amount or a probability share."""

from collections.abc import Callable
from typing import cast

import numpy as np
import pandas as pd
from pyspark.ml.functions import array_to_vector
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T
from scipy.special import expit

from obligor.core.columns import ColumnBatch
from obligor.engine.any_frame import Frame, SameFrame, schema_of
from obligor.engine.fitted_stage import FittedStage
from obligor.engine.frames import col, refuse_clashes


class PredictorModel(FittedStage):
    @property
    def _binary(self) -> bool:
        return self._learned.fitted.binary

    @property
    def _score_column(self) -> str:
        """Where `_with_scores` puts the amount or the log odds."""
        names = self.column_settings
        return names.raw_prediction_col if self._binary else names.prediction_col

    def _scores(self, rows: ColumnBatch) -> np.ndarray:
        """Amounts, or log odds."""
        raise NotImplementedError

    def _with_scores(self, dataset: Frame) -> Frame:
        raise NotImplementedError

    def _transform(self, dataset: Frame) -> Frame:
        self._scoring_columns(dataset)  # For its checks, whichever way the rows are scored.
        scored = self._with_scores(dataset)
        return self._with_classes(scored) if self._binary else scored

    def _with_classes(self, scored: Frame) -> Frame:
        """From log odds in the raw prediction column, every column that a classifier adds."""
        names = self.column_settings
        raw = names.raw_prediction_col
        refuse_clashes(
            schema_of(scored), [names.pd_col, names.probability_col, names.prediction_col]
        )
        outputs = [raw, names.probability_col, names.prediction_col, names.pd_col]
        if isinstance(scored, pd.DataFrame):
            log_odds = scored[raw].to_numpy()
            both = np.column_stack([-log_odds, log_odds])
            likelier = np.heaviside(log_odds, 0)
            values = [list(both), list(expit(both)), likelier, expit(log_odds)]
            return scored.assign(**dict(zip(outputs, values, strict=True)))
        probability = 1 / (1 + F.exp(-col(raw)))
        vectors = [
            F.when(col(raw).isNotNull(), array_to_vector(F.array(*pair)))
            for pair in ((-col(raw), col(raw)), (1 - probability, probability))
        ]
        columns = [*vectors, (col(raw) > 0).cast("double"), probability]
        return scored.withColumns(dict(zip(outputs, columns, strict=True)))

    def predict(self, rows: Frame) -> np.ndarray | DataFrame:
        """Gives each row's amount or, for a classifier, its probability of being bad.

        Parameters
        ----------
        rows : Spark or pandas DataFrame
            Has the features. A pandas frame needs no Spark session.

        Returns
        -------
        numpy.ndarray or Spark DataFrame
            An array for a pandas frame. A Spark frame's rows stay in Spark, and come back as
            `transform` gives them.

        Examples
        --------
        >>> import pandas as pd
        >>> from obligor import models
        >>> rows = pd.DataFrame({"x": [0, 1, 2, 3], "label": [1, 3, 5, 7]})
        >>> model = models.LinearRegression(features_col=["x"]).fit(rows)
        >>> model.predict(pd.DataFrame({"x": [10]})).round(6)
        array([21.])
        """
        if not isinstance(rows, pd.DataFrame):
            return self.transform(rows)
        scores = self._scores(self._batch(rows))
        return expit(scores) if self._binary else scores


class ExplainedModel(PredictorModel):
    def _explainer(self) -> Callable[[ColumnBatch], np.ndarray]:
        """Gives rows by features. It goes to Spark's tasks, so it must not hold the stage."""
        raise NotImplementedError

    def contributions(self, rows: SameFrame) -> SameFrame:
        """Gives what each feature adds to each row's amount or log odds, against the average row.

        Parameters
        ----------
        rows : Spark or pandas DataFrame
            Has the features. A pandas frame needs no Spark session.

        Returns
        -------
        DataFrame
            Of the same kind, with a column for each feature. A pandas frame keeps its index. A
            Spark frame has none, so it keeps its other columns, such as a key.

        Examples
        --------
        >>> import pandas as pd
        >>> from obligor import models
        >>> rows = pd.DataFrame({"x": [0, 1, 2, 3], "label": [1, 3, 5, 7]})
        >>> model = models.LinearRegression(features_col=["x"]).fit(rows)
        >>> model.contributions(rows)["x"].round(6).tolist()
        [-3.0, -1.0, 1.0, 3.0]
        """
        names = self._learned.inputs.names
        explain = self._explainer()
        if isinstance(rows, pd.DataFrame):
            return pd.DataFrame(explain(self._batch(rows)), rows.index, names)
        parts = [f"_obligor_contribution{number}" for number in range(len(names))]
        added = self._with_outputs(
            rows,
            lambda batch: dict(zip(parts, explain(batch).T, strict=True)),
            dict.fromkeys(parts, T.DoubleType()),
        )
        features = {name.lower() for name in names}
        others = [name for name in rows.columns if name.lower() not in features]
        return cast(SameFrame, added.select(*map(col, [*others, *parts])).toDF(*others, *names))
