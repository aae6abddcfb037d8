"""Treatments of raw columns, as `pyspark.ml` stages."""

from obligor.features.binning import Binning, BinningModel
from obligor.features.stability import stability
from obligor.features.treatments import Treatments, TreatmentsModel

__all__ = ["Binning", "BinningModel", "Treatments", "TreatmentsModel", "stability"]
