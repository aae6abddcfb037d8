# Made from the settings classes by `make docs`. Do not edit.
# ruff: noqa
# fmt: off
from collections.abc import Mapping, Sequence
from typing import Any, Literal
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

class MARS(_MARS):
    def __init__(self, *, features_col: str | Sequence[str] = ..., weight_col: str | None = ...,
        key_col: str | None = ..., execution: Literal['auto', 'local', 'spark'] = ...,
        label_col: str = ..., special_codes: Mapping[str, Sequence[float]] = ...,
        categorical: Sequence[str] = ..., prediction_col: str = ..., degree: int = ...,
        max_terms: int | None = ..., min_gain: float = ..., knot_penalty: float | None = ...,
        max_knots: int = ..., search_rows: int | None = ..., seed: int = ...,
        featuresCol: str | Sequence[str] = ..., labelCol: str = ..., weightCol: str | None = ...,
        predictionCol: str = ...) -> None: ...

class SVM(_SVM):
    def __init__(self, *, features_col: str | Sequence[str] = ..., weight_col: str | None = ...,
        key_col: str | None = ..., execution: Literal['auto', 'local', 'spark'] = ...,
        label_col: str = ..., special_codes: Mapping[str, Sequence[float]] = ...,
        categorical: Sequence[str] = ..., prediction_col: str = ..., pd_col: str = ...,
        probability_col: str = ..., raw_prediction_col: str = ..., landmarks: int = ...,
        gamma: float | None = ..., cost: float = ..., start_rows: int = ..., full_passes: int = ...,
        seed: int = ..., featuresCol: str | Sequence[str] = ..., labelCol: str = ...,
        weightCol: str | None = ..., predictionCol: str = ..., probabilityCol: str = ...,
        rawPredictionCol: str = ...) -> None: ...

class BoostedHazards(_BoostedHazards):
    def __init__(self, *, features_col: str | Sequence[str] = ..., weight_col: str | None = ...,
        key_col: str | None = ..., execution: Literal['auto', 'local', 'spark'] = ...,
        special_codes: Mapping[str, Sequence[float]] = ..., categorical: Sequence[str] = ...,
        duration_col: str = ..., event_col: str = ..., entry_col: str | None = ...,
        group_col: str | None = ..., min_group_events: int = ..., prediction_col: str = ...,
        horizons: Sequence[float] = ..., term_col: str | None = ..., trees: int = ...,
        max_depth: int = ..., learning_rate: float = ..., max_months: int | None = ...,
        seed: int = ..., featuresCol: str | Sequence[str] = ..., labelCol: str = ...,
        censorCol: str = ..., weightCol: str | None = ..., predictionCol: str = ...,
        maxDepth: int = ..., numTrees: int = ...) -> None: ...

class BoostedScorecard(_BoostedScorecard):
    def __init__(self, *, features_col: str | Sequence[str] = ..., weight_col: str | None = ...,
        key_col: str | None = ..., execution: Literal['auto', 'local', 'spark'] = ...,
        label_col: str = ..., special_codes: Mapping[str, Sequence[float]] = ...,
        categorical: Sequence[str] = ..., prediction_col: str = ..., pd_col: str = ...,
        probability_col: str = ..., raw_prediction_col: str = ..., score_col: str = ...,
        min_leaf: float = ..., monotone: Mapping[str, Literal[-1, 1]] = ...,
        max_rows: int | None = ..., seed: int = ..., base_score: float = ...,
        base_odds: float = ..., pdo: float = ..., max_bins: int = ..., pairs: int = ...,
        pair_bins: int = ..., trees: int | None = ..., learning_rate: float = ...,
        featuresCol: str | Sequence[str] = ..., labelCol: str = ..., weightCol: str | None = ...,
        predictionCol: str = ..., probabilityCol: str = ..., rawPredictionCol: str = ...,
        numTrees: int | None = ...) -> None: ...

class BoostedTrees(_BoostedTrees):
    def __init__(self, *, features_col: str | Sequence[str] = ..., weight_col: str | None = ...,
        key_col: str | None = ..., execution: Literal['auto', 'local', 'spark'] = ...,
        label_col: str = ..., special_codes: Mapping[str, Sequence[float]] = ...,
        categorical: Sequence[str] = ..., prediction_col: str = ..., pd_col: str = ...,
        probability_col: str = ..., raw_prediction_col: str = ...,
        objective: Literal['auto', 'regression', 'classification'] = ..., min_leaf: float = ...,
        monotone: Mapping[str, Literal[-1, 1]] = ..., max_rows: int | None = ..., seed: int = ...,
        trees: int | None = ..., max_depth: int | None = ..., learning_rate: float | None = ...,
        row_share: float | None = ..., column_share: float = ...,
        featuresCol: str | Sequence[str] = ..., labelCol: str = ..., weightCol: str | None = ...,
        predictionCol: str = ..., probabilityCol: str = ..., rawPredictionCol: str = ...,
        maxDepth: int | None = ..., numTrees: int | None = ...) -> None: ...

class CoxPH(_CoxPH):
    def __init__(self, *, features_col: str | Sequence[str] = ..., weight_col: str | None = ...,
        key_col: str | None = ..., execution: Literal['auto', 'local', 'spark'] = ...,
        special_codes: Mapping[str, Sequence[float]] = ..., categorical: Sequence[str] = ...,
        duration_col: str = ..., event_col: str = ..., entry_col: str | None = ...,
        group_col: str | None = ..., min_group_events: int = ..., prediction_col: str = ...,
        horizons: Sequence[float] = ..., strata_col: str | None = ..., offset_col: str | None = ...,
        cause: Literal[1, 2] = ..., ties: Literal['efron', 'breslow'] = ..., penalty: float = ...,
        l1_ratio: float = ..., robust: bool = ..., max_passes: int = ...,
        featuresCol: str | Sequence[str] = ..., labelCol: str = ..., censorCol: str = ...,
        weightCol: str | None = ..., offsetCol: str | None = ..., predictionCol: str = ...,
        regParam: float = ..., elasticNetParam: float = ...) -> None: ...

class FineGray(_FineGray):
    def __init__(self, *, features_col: str | Sequence[str] = ..., weight_col: str | None = ...,
        key_col: str | None = ..., execution: Literal['auto', 'local', 'spark'] = ...,
        special_codes: Mapping[str, Sequence[float]] = ..., categorical: Sequence[str] = ...,
        duration_col: str = ..., event_col: str = ..., entry_col: str | None = ...,
        group_col: str | None = ..., min_group_events: int = ..., prediction_col: str = ...,
        horizons: Sequence[float] = ..., strata_col: str | None = ..., offset_col: str | None = ...,
        cause: Literal[1, 2] = ..., ties: Literal['efron', 'breslow'] = ..., penalty: float = ...,
        l1_ratio: float = ..., robust: bool = ..., max_passes: int = ...,
        featuresCol: str | Sequence[str] = ..., labelCol: str = ..., censorCol: str = ...,
        weightCol: str | None = ..., offsetCol: str | None = ..., predictionCol: str = ...,
        regParam: float = ..., elasticNetParam: float = ...) -> None: ...

class KaplanMeier(_KaplanMeier):
    def __init__(self, *, features_col: tuple[()] = ..., weight_col: str | None = ...,
        key_col: str | None = ..., execution: Literal['auto', 'local', 'spark'] = ...,
        special_codes: Mapping[str, Sequence[float]] = ..., categorical: Sequence[str] = ...,
        duration_col: str = ..., event_col: str = ..., entry_col: str | None = ...,
        group_col: str | None = ..., min_group_events: int = ..., prediction_col: str = ...,
        horizons: Sequence[float] = ..., confidence: float = ...,
        band: Literal['log', 'log_log', 'plain'] = ..., featuresCol: tuple[()] = ...,
        labelCol: str = ..., censorCol: str = ..., weightCol: str | None = ...,
        predictionCol: str = ...) -> None: ...

class Lasso(_Lasso):
    def __init__(self, *, features_col: str | Sequence[str] = ..., weight_col: str | None = ...,
        key_col: str | None = ..., execution: Literal['auto', 'local', 'spark'] = ...,
        label_col: str = ..., special_codes: Mapping[str, Sequence[float]] = ...,
        categorical: Sequence[str] = ..., prediction_col: str = ..., penalty: float | None = ...,
        l1_ratio: float = ..., folds: int = ..., path_length: int = ...,
        rule: Literal['min', 'one_se'] = ..., seed: int = ...,
        featuresCol: str | Sequence[str] = ..., labelCol: str = ..., weightCol: str | None = ...,
        predictionCol: str = ..., regParam: float | None = ...,
        elasticNetParam: float = ...) -> None: ...

class LinearRegression(_LinearRegression):
    def __init__(self, *, features_col: str | Sequence[str] = ..., weight_col: str | None = ...,
        key_col: str | None = ..., execution: Literal['auto', 'local', 'spark'] = ...,
        label_col: str = ..., special_codes: Mapping[str, Sequence[float]] = ...,
        categorical: Sequence[str] = ..., prediction_col: str = ...,
        featuresCol: str | Sequence[str] = ..., labelCol: str = ..., weightCol: str | None = ...,
        predictionCol: str = ...) -> None: ...

class LogisticRegression(_LogisticRegression):
    def __init__(self, *, features_col: str | Sequence[str] = ..., weight_col: str | None = ...,
        key_col: str | None = ..., execution: Literal['auto', 'local', 'spark'] = ...,
        label_col: str = ..., special_codes: Mapping[str, Sequence[float]] = ...,
        categorical: Sequence[str] = ..., prediction_col: str = ..., pd_col: str = ...,
        probability_col: str = ..., raw_prediction_col: str = ..., offset_col: str | None = ...,
        penalty: float = ..., l1_ratio: float = ..., max_passes: int = ...,
        featuresCol: str | Sequence[str] = ..., labelCol: str = ..., weightCol: str | None = ...,
        offsetCol: str | None = ..., predictionCol: str = ..., probabilityCol: str = ...,
        rawPredictionCol: str = ..., regParam: float = ...,
        elasticNetParam: float = ...) -> None: ...

class MLPClassifier(_MLPClassifier):
    def __init__(self, *, features_col: str | Sequence[str] = ..., weight_col: str | None = ...,
        key_col: str | None = ..., execution: Literal['auto', 'local', 'spark'] = ...,
        label_col: str = ..., special_codes: Mapping[str, Sequence[float]] = ...,
        categorical: Sequence[str] = ..., prediction_col: str = ..., pd_col: str = ...,
        probability_col: str = ..., raw_prediction_col: str = ..., layers: Sequence[int] = ...,
        activation: Literal['tanh', 'relu'] = ..., starts: int = ..., max_epochs: int = ...,
        patience: int = ..., learning_rate: float = ..., weight_decay: float = ...,
        validation_share: float = ..., start_rows: int = ..., full_passes: int = ...,
        seed: int = ..., featuresCol: str | Sequence[str] = ..., labelCol: str = ...,
        weightCol: str | None = ..., predictionCol: str = ..., probabilityCol: str = ...,
        rawPredictionCol: str = ...) -> None: ...

class MLPRegressor(_MLPRegressor):
    def __init__(self, *, features_col: str | Sequence[str] = ..., weight_col: str | None = ...,
        key_col: str | None = ..., execution: Literal['auto', 'local', 'spark'] = ...,
        label_col: str = ..., special_codes: Mapping[str, Sequence[float]] = ...,
        categorical: Sequence[str] = ..., prediction_col: str = ..., layers: Sequence[int] = ...,
        activation: Literal['tanh', 'relu'] = ..., starts: int = ..., max_epochs: int = ...,
        patience: int = ..., learning_rate: float = ..., weight_decay: float = ...,
        validation_share: float = ..., start_rows: int = ..., full_passes: int = ...,
        seed: int = ..., featuresCol: str | Sequence[str] = ..., labelCol: str = ...,
        weightCol: str | None = ..., predictionCol: str = ...) -> None: ...

class MonthlyHazards(_MonthlyHazards):
    def __init__(self, *, features_col: str | Sequence[str] = ..., weight_col: str | None = ...,
        key_col: str | None = ..., execution: Literal['auto', 'local', 'spark'] = ...,
        special_codes: Mapping[str, Sequence[float]] = ..., categorical: Sequence[str] = ...,
        duration_col: str = ..., event_col: str = ..., entry_col: str | None = ...,
        group_col: str | None = ..., min_group_events: int = ..., prediction_col: str = ...,
        horizons: Sequence[float] = ..., term_col: str | None = ..., smoothing: float = ...,
        shrinkage: float = ..., robust: bool = ..., featuresCol: str | Sequence[str] = ...,
        labelCol: str = ..., censorCol: str = ..., weightCol: str | None = ...,
        predictionCol: str = ...) -> None: ...

class RandomForest(_RandomForest):
    def __init__(self, *, features_col: str | Sequence[str] = ..., weight_col: str | None = ...,
        key_col: str | None = ..., execution: Literal['auto', 'local', 'spark'] = ...,
        label_col: str = ..., special_codes: Mapping[str, Sequence[float]] = ...,
        categorical: Sequence[str] = ..., prediction_col: str = ..., pd_col: str = ...,
        probability_col: str = ..., raw_prediction_col: str = ...,
        objective: Literal['auto', 'regression', 'classification'] = ..., min_leaf: float = ...,
        monotone: Mapping[str, Literal[-1, 1]] = ..., max_rows: int | None = ..., seed: int = ...,
        trees: int = ..., max_depth: int = ..., row_share: float = ..., column_share: float = ...,
        featuresCol: str | Sequence[str] = ..., labelCol: str = ..., weightCol: str | None = ...,
        predictionCol: str = ..., probabilityCol: str = ..., rawPredictionCol: str = ...,
        maxDepth: int = ..., numTrees: int = ...) -> None: ...

class Scorecard(_Scorecard):
    def __init__(self, *, features_col: str | Sequence[str] = ..., weight_col: str | None = ...,
        key_col: str | None = ..., execution: Literal['auto', 'local', 'spark'] = ...,
        label_col: str = ..., special_codes: Mapping[str, Sequence[float]] = ...,
        categorical: Sequence[str] = ..., prediction_col: str = ..., pd_col: str = ...,
        probability_col: str = ..., raw_prediction_col: str = ..., score_col: str = ...,
        max_bins: int = ..., min_bin_share: float = ..., fine_bins: int = ...,
        monotone: Mapping[str, Literal[-1, 0, 1]] = ..., cuts: Mapping[str, Sequence[float]] = ...,
        base_score: float = ..., base_odds: float = ..., pdo: float = ..., min_iv: float = ...,
        check_signs: bool = ..., penalty: float = ..., featuresCol: str | Sequence[str] = ...,
        labelCol: str = ..., weightCol: str | None = ..., predictionCol: str = ...,
        probabilityCol: str = ..., rawPredictionCol: str = ..., regParam: float = ...) -> None: ...

class SegmentedClassifier(_SegmentedClassifier):
    def __init__(self, *, pd_col: str = ..., probability_col: str = ...,
        raw_prediction_col: str = ..., features_col: str | Sequence[str] = ...,
        weight_col: str | None = ..., key_col: str | None = ...,
        execution: Literal['auto', 'local', 'spark'] = ..., label_col: str = ...,
        prediction_col: str = ..., segment_col: str = ..., max_correlation: float = ...,
        max_vif: float | None = ..., special_codes: Mapping[str, Sequence[float]] = ...,
        categorical: Sequence[str] = ..., cap_share: float = ..., min_level_share: float = ...,
        max_levels: int = ..., transforms: bool = ..., interactions: int = ...,
        sample_rows: int = ..., seed: int = ..., validation_share: float = ...,
        first_layer: int = ..., second_layer: int = ..., min_share: float = ...,
        min_rows: int = ..., candidates: Sequence[str | Mapping[str, Any] | Params] = ...,
        learners: Sequence[str | Mapping[str, Any] | Params] | None = ..., blend: bool = ...,
        featuresCol: str | Sequence[str] = ..., labelCol: str = ..., weightCol: str | None = ...,
        predictionCol: str = ..., probabilityCol: str = ...,
        rawPredictionCol: str = ...) -> None: ...

class SegmentedRegressor(_SegmentedRegressor):
    def __init__(self, *, features_col: str | Sequence[str] = ..., weight_col: str | None = ...,
        key_col: str | None = ..., execution: Literal['auto', 'local', 'spark'] = ...,
        label_col: str = ..., prediction_col: str = ..., segment_col: str = ...,
        max_correlation: float = ..., max_vif: float | None = ...,
        special_codes: Mapping[str, Sequence[float]] = ..., categorical: Sequence[str] = ...,
        cap_share: float = ..., min_level_share: float = ..., max_levels: int = ...,
        transforms: bool = ..., interactions: int = ..., sample_rows: int = ..., seed: int = ...,
        validation_share: float = ..., first_layer: int = ..., second_layer: int = ...,
        min_share: float = ..., min_rows: int = ...,
        candidates: Sequence[str | Mapping[str, Any] | Params] = ...,
        learners: Sequence[str | Mapping[str, Any] | Params] | None = ..., blend: bool = ...,
        featuresCol: str | Sequence[str] = ..., labelCol: str = ..., weightCol: str | None = ...,
        predictionCol: str = ...) -> None: ...

class StagedClassifier(_StagedClassifier):
    def __init__(self, *, features_col: str | Sequence[str] = ..., weight_col: str | None = ...,
        key_col: str | None = ..., execution: Literal['auto', 'local', 'spark'] = ...,
        label_col: str = ..., special_codes: Mapping[str, Sequence[float]] = ...,
        categorical: Sequence[str] = ..., prediction_col: str = ..., pd_col: str = ...,
        probability_col: str = ..., raw_prediction_col: str = ..., stage_cols: Sequence[str] = ...,
        first: str | Mapping[str, Any] | Params = ...,
        recipe: Literal['staged', 'joint', 'literal'] | None = ...,
        signs: Mapping[str, Literal[-1, 1]] = ..., featuresCol: str | Sequence[str] = ...,
        labelCol: str = ..., weightCol: str | None = ..., predictionCol: str = ...,
        probabilityCol: str = ..., rawPredictionCol: str = ...) -> None: ...

class SurvivalForest(_SurvivalForest):
    def __init__(self, *, features_col: str | Sequence[str] = ..., weight_col: str | None = ...,
        key_col: str | None = ..., execution: Literal['auto', 'local', 'spark'] = ...,
        special_codes: Mapping[str, Sequence[float]] = ..., categorical: Sequence[str] = ...,
        duration_col: str = ..., event_col: str = ..., entry_col: str | None = ...,
        group_col: str | None = ..., min_group_events: int = ..., prediction_col: str = ...,
        horizons: Sequence[float] = ..., trees: int = ..., max_depth: int = ...,
        min_leaf: float | None = ..., row_share: float = ..., column_share: float | None = ...,
        bins: int = ..., time_bins: int = ..., cause_weights: Sequence[float] = ...,
        oob_rows: int = ..., seed: int = ..., featuresCol: str | Sequence[str] = ...,
        labelCol: str = ..., censorCol: str = ..., weightCol: str | None = ...,
        predictionCol: str = ..., maxDepth: int = ..., numTrees: int = ...) -> None: ...
