"""Every treatment in one stage."""

from typing import Any, ClassVar

from pyspark.ml.functions import array_to_vector
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from obligor.algorithms.preprocessing.design import Design, Inputs
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.algorithms.preprocessing.treatments import FittedTreatments, fit_treatments
from obligor.core.passes import Fit
from obligor.engine.estimator import FittedStage, FittingStage
from obligor.engine.frames import col
from obligor.settings.columns import VectorColumns
from obligor.settings.features import TreatmentSettings


class VectorModel(FittedStage):
    """Adds a design's columns as one vector, with their names recorded as Spark ML does."""

    Columns: ClassVar = VectorColumns

    @property
    def _design(self) -> Any:
        """Has `names` and `matrix(rows)`."""
        raise NotImplementedError

    @property
    def names(self) -> list[str]:
        """The vector's items."""
        return list(self._design.names)

    def _transform(self, dataset: DataFrame) -> DataFrame:
        design, output = self._design, self.column_settings.output_col
        arrays = self._with_outputs(
            dataset,
            lambda rows: {output: list(design.matrix(rows))},
            {output: T.ArrayType(T.DoubleType())},
        )
        items = [{"idx": place, "name": name} for place, name in enumerate(design.names)]
        recorded = {"ml_attr": {"attrs": {"numeric": items}, "num_attrs": len(items)}}
        return arrays.withColumn(output, array_to_vector(col(output))).withMetadata(
            output, recorded
        )


class TreatmentsModel(VectorModel):
    """`summary` has every term that was made, and its fate."""

    Settings = TreatmentSettings

    @property
    def _design(self) -> Design:
        return self._learned.fitted.treated


class Treatments(FittingStage):
    """Special codes, imputation, caps, categories, transforms, interactions and pruning."""

    Columns: ClassVar = VectorColumns
    Settings, Fitted = TreatmentSettings, TreatmentsModel

    def _learn(self, profile: DataProfile) -> Fit[tuple[Inputs, FittedTreatments]]:
        fitted = yield from fit_treatments(profile, self.settings)
        return fitted.inputs, fitted
