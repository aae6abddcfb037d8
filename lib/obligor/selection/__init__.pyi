# Made from the settings classes by `make docs`. Do not edit.
# ruff: noqa
# fmt: off
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack
from pyspark.ml.param import Params
from obligor.selection.collinearity import (CollinearityFilter as _CollinearityFilter,
        CollinearityFilterModel as CollinearityFilterModel)
from obligor.selection.funnel import (Funnel as _Funnel, FunnelModel as FunnelModel,
        PlaceboSelector as _PlaceboSelector, PlaceboSelectorModel as PlaceboSelectorModel)
from obligor.selection.wrappers import (PenalisedSelector as _PenalisedSelector,
        PenalisedSelectorModel as PenalisedSelectorModel, SubsetSelector as _SubsetSelector,
        SubsetSelectorModel as SubsetSelectorModel)

_VectorColumns = TypedDict('_VectorColumns', {'features_col': str | Sequence[str],
        'weight_col': str | None, 'key_col': str | None,
        'execution': Literal['auto', 'local', 'spark'], 'label_col': str, 'output_col': str,
        'featuresCol': str | Sequence[str], 'labelCol': str, 'weightCol': str | None,
        'outputCol': str}, total=False)
_SelectorColumns = TypedDict('_SelectorColumns', {'features_col': str | Sequence[str],
        'weight_col': str | None, 'key_col': str | None,
        'execution': Literal['auto', 'local', 'spark'], 'label_col': str,
        'special_codes': Mapping[str, Sequence[float]], 'categorical': Sequence[str],
        'output_col': str, 'offset_col': str | None, 'featuresCol': str | Sequence[str],
        'labelCol': str, 'weightCol': str | None, 'offsetCol': str | None,
        'outputCol': str}, total=False)

class CollinearityFilter(_CollinearityFilter):
    def __init__(self, *, max_correlation: float = ..., max_vif: float | None = ...,
        **columns: Unpack[_VectorColumns]) -> None: ...

class Funnel(_Funnel):
    def __init__(self, *,
        family: Literal['auto', 'gaussian', 'binomial', 'poisson', 'gamma', 'tweedie'] = ...,
        power: float = ..., overdispersion: bool = ..., folds: int = ..., seed: int = ...,
        objective: Literal['aic', 'bic', 'ebic', 'kfold'] = ..., min_gain: float = ...,
        force: Sequence[str] = ..., starts: int = ..., tabu_moves: int = ...,
        tabu_tenure: int | None = ..., annealing_steps: int = ..., annealing_stages: int = ...,
        population: int = ..., generations: int = ..., generation_gap: float = ...,
        mutation: float | None = ..., parents: Literal['tournament', 'proportional'] = ...,
        bar: Sequence[str] = ..., max_missing: float = ..., date: str | None = ...,
        max_psi: float | None = ..., filters: Sequence[str | Mapping[str, Any] | Params] = ...,
        draws: int = ..., placebo_share: float = ..., trees: int = ..., max_rows: int = ...,
        by_source: bool = ..., groups: Mapping[str, Sequence[str]] = ..., cap: int = ...,
        caps: Mapping[str, int] = ...,
        searches: Sequence[Literal['forward', 'backward', 'stepwise', 'tabu', 'annealing', 'genetic'] | Literal['ridge', 'lasso', 'elastic_net']] = ...,
        resamples: int = ..., from_columns: int = ..., numTrees: int = ...,
        **columns: Unpack[_SelectorColumns]) -> None: ...

class PenalisedSelector(_PenalisedSelector):
    def __init__(self, *,
        family: Literal['auto', 'gaussian', 'binomial', 'poisson', 'gamma', 'tweedie'] = ...,
        power: float = ..., overdispersion: bool = ..., folds: int = ..., seed: int = ...,
        l1_ratios: Sequence[float] = ..., path_length: int = ...,
        rule: Literal['min', 'one_se'] = ..., **columns: Unpack[_SelectorColumns]) -> None: ...

class PlaceboSelector(_PlaceboSelector):
    def __init__(self, *,
        family: Literal['auto', 'gaussian', 'binomial', 'poisson', 'gamma', 'tweedie'] = ...,
        power: float = ..., overdispersion: bool = ..., folds: int = ..., seed: int = ...,
        objective: Literal['aic', 'bic', 'ebic', 'kfold'] = ..., min_gain: float = ...,
        force: Sequence[str] = ..., starts: int = ..., tabu_moves: int = ...,
        tabu_tenure: int | None = ..., annealing_steps: int = ..., annealing_stages: int = ...,
        population: int = ..., generations: int = ..., generation_gap: float = ...,
        mutation: float | None = ..., parents: Literal['tournament', 'proportional'] = ...,
        bar: Sequence[str] = ..., max_missing: float = ..., date: str | None = ...,
        max_psi: float | None = ..., filters: Sequence[str | Mapping[str, Any] | Params] = ...,
        draws: int = ..., placebo_share: float = ..., trees: int = ..., max_rows: int = ...,
        by_source: bool = ..., groups: Mapping[str, Sequence[str]] = ..., cap: int = ...,
        caps: Mapping[str, int] = ...,
        searches: Sequence[Literal['forward', 'backward', 'stepwise', 'tabu', 'annealing', 'genetic'] | Literal['ridge', 'lasso', 'elastic_net']] = ...,
        resamples: int = ..., from_columns: int = ..., numTrees: int = ...,
        **columns: Unpack[_SelectorColumns]) -> None: ...

class SubsetSelector(_SubsetSelector):
    def __init__(self, *,
        family: Literal['auto', 'gaussian', 'binomial', 'poisson', 'gamma', 'tweedie'] = ...,
        power: float = ..., overdispersion: bool = ..., folds: int = ..., seed: int = ...,
        objective: Literal['aic', 'bic', 'ebic', 'kfold'] = ..., min_gain: float = ...,
        force: Sequence[str] = ..., starts: int = ..., tabu_moves: int = ...,
        tabu_tenure: int | None = ..., annealing_steps: int = ..., annealing_stages: int = ...,
        population: int = ..., generations: int = ..., generation_gap: float = ...,
        mutation: float | None = ..., parents: Literal['tournament', 'proportional'] = ...,
        method: Literal['forward', 'backward', 'stepwise', 'tabu', 'annealing', 'genetic'] = ...,
        **columns: Unpack[_SelectorColumns]) -> None: ...
