# Made from the settings classes by `make docs`. Do not edit.
# ruff: noqa
# fmt: off
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack
from pyspark.ml.param import Params
from obligor.features.binning import (Binning as _Binning, BinningModel as BinningModel)
from obligor.features.treatments import (Treatments as _Treatments,
        TreatmentsModel as TreatmentsModel)
from obligor.features.stability import (stability as stability)

_CodedVectorColumns = TypedDict('_CodedVectorColumns', {'features_col': str | Sequence[str],
        'weight_col': str | None, 'key_col': str | None,
        'execution': Literal['auto', 'local', 'spark'], 'label_col': str,
        'special_codes': Mapping[str, Sequence[float]], 'categorical': Sequence[str],
        'output_col': str, 'featuresCol': str | Sequence[str], 'labelCol': str,
        'weightCol': str | None, 'outputCol': str}, total=False)
_VectorColumns = TypedDict('_VectorColumns', {'features_col': str | Sequence[str],
        'weight_col': str | None, 'key_col': str | None,
        'execution': Literal['auto', 'local', 'spark'], 'label_col': str, 'output_col': str,
        'featuresCol': str | Sequence[str], 'labelCol': str, 'weightCol': str | None,
        'outputCol': str}, total=False)

class Binning(_Binning):
    def __init__(self, *, cuts: Mapping[str, Sequence[float]] = ...,
        groups: Mapping[str, Sequence[Sequence[str]]] = ...,
        codes: Mapping[str, Sequence[float]] = ..., merge: Mapping[str, Mapping[str, str]] = ...,
        valid: Mapping[str, Sequence[float]] = ..., leave_out: Sequence[str] = ...,
        max_bins: int = ..., min_bin_share: float = ..., min_bin_bads: float = ...,
        fine_bins: int = ...,
        monotone: Mapping[str, Literal[-1, 0, 1, 'peak', 'valley', 'auto']] = ...,
        **columns: Unpack[_CodedVectorColumns]) -> None: ...

class Treatments(_Treatments):
    def __init__(self, *, max_correlation: float = ..., max_vif: float | None = ...,
        special_codes: Mapping[str, Sequence[float]] = ..., categorical: Sequence[str] = ...,
        cap_share: float = ..., min_level_share: float = ..., max_levels: int = ...,
        transforms: bool = ..., interactions: int = ..., sample_rows: int = ..., seed: int = ...,
        **columns: Unpack[_VectorColumns]) -> None: ...
