# Made from the settings classes by `make docs`. Do not edit.
# ruff: noqa
# fmt: off
from collections.abc import Mapping, Sequence
from typing import Any, Literal
from pyspark.ml.param import Params
from obligor.features.binning import (Binning as _Binning, BinningModel as BinningModel)
from obligor.features.treatments import (Treatments as _Treatments,
        TreatmentsModel as TreatmentsModel)
from obligor.features.stability import (stability as stability)

class Binning(_Binning):
    def __init__(self, *, features_col: str | Sequence[str] = ..., weight_col: str | None = ...,
        key_col: str | None = ..., execution: Literal['auto', 'local', 'spark'] = ...,
        label_col: str = ..., special_codes: Mapping[str, Sequence[float]] = ...,
        categorical: Sequence[str] = ..., output_col: str = ..., max_bins: int = ...,
        min_bin_share: float = ..., fine_bins: int = ...,
        monotone: Mapping[str, Literal[-1, 0, 1]] = ..., cuts: Mapping[str, Sequence[float]] = ...,
        featuresCol: str | Sequence[str] = ..., labelCol: str = ..., weightCol: str | None = ...,
        outputCol: str = ...) -> None: ...

class Treatments(_Treatments):
    def __init__(self, *, features_col: str | Sequence[str] = ..., weight_col: str | None = ...,
        key_col: str | None = ..., execution: Literal['auto', 'local', 'spark'] = ...,
        label_col: str = ..., output_col: str = ..., max_correlation: float = ...,
        max_vif: float | None = ..., special_codes: Mapping[str, Sequence[float]] = ...,
        categorical: Sequence[str] = ..., cap_share: float = ..., min_level_share: float = ...,
        max_levels: int = ..., transforms: bool = ..., interactions: int = ...,
        sample_rows: int = ..., seed: int = ..., featuresCol: str | Sequence[str] = ...,
        labelCol: str = ..., weightCol: str | None = ..., outputCol: str = ...) -> None: ...
