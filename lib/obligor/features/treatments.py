"""Every treatment in one stage."""

from typing import Any, ClassVar

import pandas as pd
from pyspark.ml.functions import array_to_vector
from pyspark.sql import types as T

from obligor import plots
from obligor.algorithms.preprocessing.design import Design, Inputs
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.algorithms.preprocessing.treatments import FittedTreatments, fit_treatments
from obligor.core.passes import Fit
from obligor.engine.any_frame import Frame
from obligor.engine.estimator import FittingStage
from obligor.engine.fitted_stage import FittedStage
from obligor.engine.frames import col
from obligor.settings.columns import VectorColumns
from obligor.settings.features import TreatmentSettings


class VectorModel(FittedStage):
    """Adds a design's columns as one vector, with their names recorded as Spark ML does."""

    Columns: ClassVar = VectorColumns

    @property
    def _design(self) -> Any:
        """Has `names` and `matrix(rows)`."""
        return self._learned.fitted.design

    @property
    def names(self) -> list[str]:
        """The vector's items."""
        return list(self._design.names)

    def _transform(self, dataset: Frame) -> Frame:
        design = self._design
        output = self.column_settings.output_col
        arrays = self._with_outputs(
            dataset,
            lambda rows: {output: list(design.matrix(rows))},
            {output: T.ArrayType(T.DoubleType())},
        )
        items = [{"idx": index, "name": name} for index, name in enumerate(design.names)]
        recorded = {"ml_attr": {"attrs": {"numeric": items}, "num_attrs": len(items)}}
        if isinstance(arrays, pd.DataFrame):
            arrays.attrs = arrays.attrs | {f"obligor.{output}": recorded}
            return arrays
        vectors = arrays.withColumn(output, array_to_vector(col(output)))
        return vectors.withMetadata(output, recorded)


class TreatmentsModel(VectorModel):
    """Turns raw columns into one vector of complete, capped numbers.

    `summary` has every term that was made, and its fate. `plot` shows the kept terms' variance
    inflation, and the columns' missing shares.
    """

    Settings = TreatmentSettings

    @property
    def _design(self) -> Design:
        return self._learned.fitted.treated

    def _draw(self, figure: "plots.Figure") -> None:
        terms = self.summary.set_index("term")
        inflation, missing = plots.panels(figure, ["Terms kept", "Columns"]).values()
        plots.bars(inflation, terms["vif"].astype(float), "Variance inflation factor")
        plots.bars(missing, terms.groupby("column")["missing_share"].max(), "Share missing")
        missing.set_xlim(0, 1)


class Treatments(FittingStage[TreatmentsModel]):
    """Special codes, imputation, caps, categories, transforms, interactions and pruning.

    Examples
    --------
    >>> from obligor import datasets, features
    >>> loans = datasets.make_loans()
    >>> loans.loc[:99, "utilisation"] = -1
    >>> treatments = features.Treatments(
    ...     features_col=["utilisation", "home"],
    ...     label_col="income",
    ...     special_codes={"utilisation": [-1]},
    ... )
    >>> treatments.fit(loans).names
    ['utilisation', 'utilisation is code -1', 'home=mortgage', 'home=own']
    """

    def _learn(self, profile: DataProfile) -> Fit[tuple[Inputs, FittedTreatments]]:
        fitted = yield from fit_treatments(profile, self.settings)
        return fitted.inputs, fitted
