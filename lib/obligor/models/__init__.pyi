# Made from the settings classes by `make docs`. Do not edit.
# ruff: noqa
# fmt: off
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack
from pyspark.ml.param import Params
from obligor.models.regression import (MARS as _MARS, Lasso as _Lasso, LassoModel as LassoModel,
        LinearRegression as _LinearRegression, LinearRegressionModel as LinearRegressionModel,
        MARSModel as MARSModel, MLPRegressor as _MLPRegressor,
        MLPRegressorModel as MLPRegressorModel)
from obligor.models.classification import (SVM as _SVM, BoostedScorecard as _BoostedScorecard,
        BoostedScorecardModel as BoostedScorecardModel, LogisticRegression as _LogisticRegression,
        LogisticRegressionModel as LogisticRegressionModel, MLPClassifier as _MLPClassifier,
        MLPClassifierModel as MLPClassifierModel, SVMModel as SVMModel, Scorecard as _Scorecard,
        ScorecardModel as ScorecardModel)
from obligor.models.hazards import (BoostedHazards as _BoostedHazards,
        BoostedHazardsModel as BoostedHazardsModel, MonthlyHazards as _MonthlyHazards,
        MonthlyHazardsModel as MonthlyHazardsModel, SurvivalForest as _SurvivalForest,
        SurvivalForestModel as SurvivalForestModel)
from obligor.models.trees import (BoostedTrees as _BoostedTrees,
        BoostedTreesModel as BoostedTreesModel, RandomForest as _RandomForest,
        RandomForestModel as RandomForestModel)
from obligor.models.survival import (CoxPH as _CoxPH, CoxPHModel as CoxPHModel,
        FineGray as _FineGray, FineGrayModel as FineGrayModel, KaplanMeier as _KaplanMeier,
        KaplanMeierModel as KaplanMeierModel)
from obligor.models.segmented import (SegmentedClassifier as _SegmentedClassifier,
        SegmentedClassifierModel as SegmentedClassifierModel,
        SegmentedRegressor as _SegmentedRegressor,
        SegmentedRegressorModel as SegmentedRegressorModel)
from obligor.models.staged import (StagedClassifier as _StagedClassifier,
        StagedClassifierModel as StagedClassifierModel)

_PredictorColumns = TypedDict('_PredictorColumns', {'features_col': str | Sequence[str],
        'weight_col': str | None, 'key_col': str | None,
        'execution': Literal['auto', 'local', 'spark'], 'label_col': str,
        'special_codes': Mapping[str, Sequence[float]], 'categorical': Sequence[str],
        'prediction_col': str, 'featuresCol': str | Sequence[str], 'labelCol': str,
        'weightCol': str | None, 'predictionCol': str}, total=False)
_ClassifierColumns = TypedDict('_ClassifierColumns', {'features_col': str | Sequence[str],
        'weight_col': str | None, 'key_col': str | None,
        'execution': Literal['auto', 'local', 'spark'], 'label_col': str,
        'special_codes': Mapping[str, Sequence[float]], 'categorical': Sequence[str],
        'prediction_col': str, 'pd_col': str, 'probability_col': str, 'raw_prediction_col': str,
        'featuresCol': str | Sequence[str], 'labelCol': str, 'weightCol': str | None,
        'predictionCol': str, 'probabilityCol': str, 'rawPredictionCol': str}, total=False)
_HazardColumns = TypedDict('_HazardColumns', {'features_col': str | Sequence[str],
        'weight_col': str | None, 'key_col': str | None,
        'execution': Literal['auto', 'local', 'spark'],
        'special_codes': Mapping[str, Sequence[float]], 'categorical': Sequence[str],
        'duration_col': str, 'event_col': str, 'entry_col': str | None, 'group_col': str | None,
        'min_group_events': int, 'prediction_col': str, 'horizons': Sequence[float],
        'term_col': str | None, 'featuresCol': str | Sequence[str], 'labelCol': str,
        'censorCol': str, 'weightCol': str | None, 'predictionCol': str}, total=False)
_PointsColumns = TypedDict('_PointsColumns', {'features_col': str | Sequence[str],
        'weight_col': str | None, 'key_col': str | None,
        'execution': Literal['auto', 'local', 'spark'], 'label_col': str,
        'special_codes': Mapping[str, Sequence[float]], 'categorical': Sequence[str],
        'prediction_col': str, 'pd_col': str, 'probability_col': str, 'raw_prediction_col': str,
        'score_col': str, 'featuresCol': str | Sequence[str], 'labelCol': str,
        'weightCol': str | None, 'predictionCol': str, 'probabilityCol': str,
        'rawPredictionCol': str}, total=False)
_TreeColumns = TypedDict('_TreeColumns', {'features_col': str | Sequence[str],
        'weight_col': str | None, 'key_col': str | None,
        'execution': Literal['auto', 'local', 'spark'], 'label_col': str,
        'special_codes': Mapping[str, Sequence[float]], 'categorical': Sequence[str],
        'prediction_col': str, 'pd_col': str, 'probability_col': str, 'raw_prediction_col': str,
        'objective': Literal['auto', 'regression', 'classification'],
        'featuresCol': str | Sequence[str], 'labelCol': str, 'weightCol': str | None,
        'predictionCol': str, 'probabilityCol': str, 'rawPredictionCol': str}, total=False)
_CoxColumns = TypedDict('_CoxColumns', {'features_col': str | Sequence[str],
        'weight_col': str | None, 'key_col': str | None,
        'execution': Literal['auto', 'local', 'spark'],
        'special_codes': Mapping[str, Sequence[float]], 'categorical': Sequence[str],
        'duration_col': str, 'event_col': str, 'entry_col': str | None, 'group_col': str | None,
        'min_group_events': int, 'prediction_col': str, 'horizons': Sequence[float],
        'strata_col': str | None, 'offset_col': str | None, 'featuresCol': str | Sequence[str],
        'labelCol': str, 'censorCol': str, 'weightCol': str | None, 'offsetCol': str | None,
        'predictionCol': str}, total=False)
_CurveColumns = TypedDict('_CurveColumns', {'features_col': tuple[()], 'weight_col': str | None,
        'key_col': str | None, 'execution': Literal['auto', 'local', 'spark'],
        'special_codes': Mapping[str, Sequence[float]], 'categorical': Sequence[str],
        'duration_col': str, 'event_col': str, 'entry_col': str | None, 'group_col': str | None,
        'min_group_events': int, 'prediction_col': str, 'horizons': Sequence[float],
        'featuresCol': tuple[()], 'labelCol': str, 'censorCol': str, 'weightCol': str | None,
        'predictionCol': str}, total=False)
_LogisticColumns = TypedDict('_LogisticColumns', {'features_col': str | Sequence[str],
        'weight_col': str | None, 'key_col': str | None,
        'execution': Literal['auto', 'local', 'spark'], 'label_col': str,
        'special_codes': Mapping[str, Sequence[float]], 'categorical': Sequence[str],
        'prediction_col': str, 'pd_col': str, 'probability_col': str, 'raw_prediction_col': str,
        'offset_col': str | None, 'featuresCol': str | Sequence[str], 'labelCol': str,
        'weightCol': str | None, 'offsetCol': str | None, 'predictionCol': str,
        'probabilityCol': str, 'rawPredictionCol': str}, total=False)
_SegmentedClassifierColumns = TypedDict('_SegmentedClassifierColumns', {'pd_col': str,
        'probability_col': str, 'raw_prediction_col': str, 'features_col': str | Sequence[str],
        'weight_col': str | None, 'key_col': str | None,
        'execution': Literal['auto', 'local', 'spark'], 'label_col': str, 'prediction_col': str,
        'segment_col': str, 'featuresCol': str | Sequence[str], 'labelCol': str,
        'weightCol': str | None, 'predictionCol': str, 'probabilityCol': str,
        'rawPredictionCol': str}, total=False)
_SegmentedColumns = TypedDict('_SegmentedColumns', {'features_col': str | Sequence[str],
        'weight_col': str | None, 'key_col': str | None,
        'execution': Literal['auto', 'local', 'spark'], 'label_col': str, 'prediction_col': str,
        'segment_col': str, 'featuresCol': str | Sequence[str], 'labelCol': str,
        'weightCol': str | None, 'predictionCol': str}, total=False)
_StagedColumns = TypedDict('_StagedColumns', {'features_col': str | Sequence[str],
        'weight_col': str | None, 'key_col': str | None,
        'execution': Literal['auto', 'local', 'spark'], 'label_col': str,
        'special_codes': Mapping[str, Sequence[float]], 'categorical': Sequence[str],
        'prediction_col': str, 'pd_col': str, 'probability_col': str, 'raw_prediction_col': str,
        'stage_cols': Sequence[str], 'featuresCol': str | Sequence[str], 'labelCol': str,
        'weightCol': str | None, 'predictionCol': str, 'probabilityCol': str,
        'rawPredictionCol': str}, total=False)
_SurvivalColumns = TypedDict('_SurvivalColumns', {'features_col': str | Sequence[str],
        'weight_col': str | None, 'key_col': str | None,
        'execution': Literal['auto', 'local', 'spark'],
        'special_codes': Mapping[str, Sequence[float]], 'categorical': Sequence[str],
        'duration_col': str, 'event_col': str, 'entry_col': str | None, 'group_col': str | None,
        'min_group_events': int, 'prediction_col': str, 'horizons': Sequence[float],
        'featuresCol': str | Sequence[str], 'labelCol': str, 'censorCol': str,
        'weightCol': str | None, 'predictionCol': str}, total=False)

class MARS(_MARS):
    def __init__(self, *, degree: int = ..., max_terms: int | None = ..., min_gain: float = ...,
        knot_penalty: float | None = ..., max_knots: int = ..., search_rows: int | None = ...,
        seed: int = ..., **columns: Unpack[_PredictorColumns]) -> None: ...

class SVM(_SVM):
    def __init__(self, *, landmarks: int = ..., gamma: float | None = ..., cost: float = ...,
        start_rows: int = ..., full_passes: int = ..., seed: int = ...,
        **columns: Unpack[_ClassifierColumns]) -> None: ...

class BoostedHazards(_BoostedHazards):
    def __init__(self, *, trees: int = ..., max_depth: int = ..., learning_rate: float = ...,
        max_months: int | None = ..., seed: int = ..., maxDepth: int = ..., numTrees: int = ...,
        **columns: Unpack[_HazardColumns]) -> None: ...

class BoostedScorecard(_BoostedScorecard):
    def __init__(self, *, cuts: Mapping[str, Sequence[float]] = ...,
        groups: Mapping[str, Sequence[Sequence[str]]] = ...,
        codes: Mapping[str, Sequence[float]] = ..., merge: Mapping[str, Mapping[str, str]] = ...,
        valid: Mapping[str, Sequence[float]] = ..., leave_out: Sequence[str] = ...,
        min_leaf: float = ..., monotone: Mapping[str, Literal[-1, 1]] = ...,
        max_rows: int | None = ..., seed: int = ..., base_score: float = ...,
        base_odds: float = ..., pdo: float = ..., max_bins: int = ..., pairs: int = ...,
        pair_bins: int = ..., trees: int | None = ..., learning_rate: float = ...,
        numTrees: int | None = ..., **columns: Unpack[_PointsColumns]) -> None: ...

class BoostedTrees(_BoostedTrees):
    def __init__(self, *, min_leaf: float = ..., monotone: Mapping[str, Literal[-1, 1]] = ...,
        max_rows: int | None = ..., seed: int = ..., trees: int | None = ...,
        max_depth: int | None = ..., learning_rate: float | None = ...,
        row_share: float | None = ..., shrinkage: float | None = ..., column_share: float = ...,
        maxDepth: int | None = ..., numTrees: int | None = ...,
        **columns: Unpack[_TreeColumns]) -> None: ...

class CoxPH(_CoxPH):
    def __init__(self, *, cause: Literal[1, 2] = ..., ties: Literal['efron', 'breslow'] = ...,
        penalty: float = ..., l1_ratio: float = ..., robust: bool = ..., max_passes: int = ...,
        regParam: float = ..., elasticNetParam: float = ...,
        **columns: Unpack[_CoxColumns]) -> None: ...

class FineGray(_FineGray):
    def __init__(self, *, cause: Literal[1, 2] = ..., ties: Literal['efron', 'breslow'] = ...,
        penalty: float = ..., l1_ratio: float = ..., robust: bool = ..., max_passes: int = ...,
        regParam: float = ..., elasticNetParam: float = ...,
        **columns: Unpack[_CoxColumns]) -> None: ...

class KaplanMeier(_KaplanMeier):
    def __init__(self, *, confidence: float = ..., band: Literal['log', 'log_log', 'plain'] = ...,
        **columns: Unpack[_CurveColumns]) -> None: ...

class Lasso(_Lasso):
    def __init__(self, *, penalty: float | None = ..., l1_ratio: float = ..., folds: int = ...,
        path_length: int = ..., rule: Literal['min', 'one_se'] = ..., seed: int = ...,
        regParam: float | None = ..., elasticNetParam: float = ...,
        **columns: Unpack[_PredictorColumns]) -> None: ...

class LinearRegression(_LinearRegression):
    def __init__(self, **columns: Unpack[_PredictorColumns]) -> None: ...

class LogisticRegression(_LogisticRegression):
    def __init__(self, *, penalty: float = ..., l1_ratio: float = ..., max_passes: int = ...,
        regParam: float = ..., elasticNetParam: float = ...,
        **columns: Unpack[_LogisticColumns]) -> None: ...

class MLPClassifier(_MLPClassifier):
    def __init__(self, *, layers: Sequence[int] = ..., activation: Literal['tanh', 'relu'] = ...,
        starts: int = ..., max_epochs: int = ..., patience: int = ..., learning_rate: float = ...,
        weight_decay: float = ..., validation_share: float = ..., start_rows: int = ...,
        full_passes: int = ..., seed: int = ..., **columns: Unpack[_ClassifierColumns]) -> None: ...

class MLPRegressor(_MLPRegressor):
    def __init__(self, *, layers: Sequence[int] = ..., activation: Literal['tanh', 'relu'] = ...,
        starts: int = ..., max_epochs: int = ..., patience: int = ..., learning_rate: float = ...,
        weight_decay: float = ..., validation_share: float = ..., start_rows: int = ...,
        full_passes: int = ..., seed: int = ..., **columns: Unpack[_PredictorColumns]) -> None: ...

class MonthlyHazards(_MonthlyHazards):
    def __init__(self, *, smoothing: float = ..., shrinkage: float = ..., robust: bool = ...,
        **columns: Unpack[_HazardColumns]) -> None: ...

class RandomForest(_RandomForest):
    def __init__(self, *, min_leaf: float = ..., monotone: Mapping[str, Literal[-1, 1]] = ...,
        max_rows: int | None = ..., seed: int = ..., trees: int = ..., max_depth: int = ...,
        row_share: float = ..., column_share: float = ..., maxDepth: int = ..., numTrees: int = ...,
        **columns: Unpack[_TreeColumns]) -> None: ...

class Scorecard(_Scorecard):
    def __init__(self, *, cuts: Mapping[str, Sequence[float]] = ...,
        groups: Mapping[str, Sequence[Sequence[str]]] = ...,
        codes: Mapping[str, Sequence[float]] = ..., merge: Mapping[str, Mapping[str, str]] = ...,
        valid: Mapping[str, Sequence[float]] = ..., leave_out: Sequence[str] = ...,
        max_bins: int = ..., min_bin_share: float = ..., min_bin_bads: float = ...,
        fine_bins: int = ...,
        monotone: Mapping[str, Literal[-1, 0, 1, 'peak', 'valley', 'auto']] = ...,
        base_score: float = ..., base_odds: float = ..., pdo: float = ..., min_iv: float = ...,
        check_signs: bool = ..., penalty: float = ..., max_p_value: float | None = ...,
        max_characteristics: int | None = ..., regParam: float = ...,
        **columns: Unpack[_PointsColumns]) -> None: ...

class SegmentedClassifier(_SegmentedClassifier):
    def __init__(self, *, first_layer: int = ..., second_layer: int = ..., min_share: float = ...,
        min_rows: int = ..., seed: int = ...,
        candidates: Sequence[str | Mapping[str, Any] | Params] = ...,
        learners: Sequence[str | Mapping[str, Any] | Params] | None = ..., blend: bool = ...,
        ratios: int | Sequence[str] = ..., folds: int | None = ..., max_correlation: float = ...,
        max_vif: float | None = ..., special_codes: Mapping[str, Sequence[float]] = ...,
        categorical: Sequence[str] = ..., cap_share: float = ..., min_level_share: float = ...,
        max_levels: int = ..., transforms: bool = ..., interactions: int = ...,
        sample_rows: int = ..., validation_share: float = ...,
        **columns: Unpack[_SegmentedClassifierColumns]) -> None: ...

class SegmentedRegressor(_SegmentedRegressor):
    def __init__(self, *, first_layer: int = ..., second_layer: int = ..., min_share: float = ...,
        min_rows: int = ..., seed: int = ...,
        candidates: Sequence[str | Mapping[str, Any] | Params] = ...,
        learners: Sequence[str | Mapping[str, Any] | Params] | None = ..., blend: bool = ...,
        ratios: int | Sequence[str] = ..., folds: int | None = ..., max_correlation: float = ...,
        max_vif: float | None = ..., special_codes: Mapping[str, Sequence[float]] = ...,
        categorical: Sequence[str] = ..., cap_share: float = ..., min_level_share: float = ...,
        max_levels: int = ..., transforms: bool = ..., interactions: int = ...,
        sample_rows: int = ..., validation_share: float = ...,
        **columns: Unpack[_SegmentedColumns]) -> None: ...

class StagedClassifier(_StagedClassifier):
    def __init__(self, *, first: str | Mapping[str, Any] | Params = ...,
        recipe: Literal['staged', 'joint', 'literal'] | None = ...,
        signs: Mapping[str, Literal[-1, 1]] = ..., **columns: Unpack[_StagedColumns]) -> None: ...

class SurvivalForest(_SurvivalForest):
    def __init__(self, *, trees: int = ..., max_depth: int = ..., min_leaf: float | None = ...,
        row_share: float = ..., column_share: float | None = ..., bins: int = ...,
        time_bins: int = ..., cause_weights: Sequence[float] = ..., oob_rows: int = ...,
        seed: int = ..., maxDepth: int = ..., numTrees: int = ...,
        **columns: Unpack[_SurvivalColumns]) -> None: ...
