"""Members of an ensemble that are other `pyspark.ml` estimators, fitted and scored by Spark."""

from dataclasses import replace
from importlib import import_module

from pyspark.ml import Estimator, PipelineModel, Transformer
from pyspark.ml.functions import array_to_vector
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from obligor.algorithms.ensemble.competition import Ensemble
from obligor.algorithms.learners.trees import Trees
from obligor.core.columns import ColumnBatch
from obligor.core.paths import StoragePath, spark_address
from obligor.engine.frames import col
from obligor.engine.scoring import with_outputs
from obligor.engine.transfer import read_scratch
from obligor.errors import ObligorError, suggest
from obligor.models.spark_classifiers import fit_classifier
from obligor.settings.registry import Reads
from obligor.settings.segments import Candidate, SparkLearner

_VECTOR = "_obligor_vector"
_SEGMENT = "_obligor_routed"


def build_estimator(candidate: Candidate) -> Estimator:
    settings: SparkLearner = candidate.settings
    if settings.instance is not None:
        return settings.instance.copy()
    module, name = settings.class_path.split(".")
    estimator = getattr(import_module(f"pyspark.ml.{module}"), name)()
    known = [param.name for param in estimator.params]
    for name in settings.params.keys() - set(known):
        raise ObligorError(f"{candidate.name} has no setting {name!r}.{suggest(name, known)}")
    try:
        return estimator.setParams(**settings.params)
    except TypeError as wrong:
        raise ObligorError(f"{candidate.name}: {wrong}") from None


def _treated(frame: DataFrame, ensemble: Ensemble) -> DataFrame:
    design = ensemble.treatments.treated
    segments = ensemble.segments

    def treat(rows: ColumnBatch) -> dict:
        return {_VECTOR: list(design.matrix(rows)), _SEGMENT: segments.numbers(rows)}

    outputs = {_VECTOR: T.ArrayType(T.DoubleType()), _SEGMENT: T.IntegerType()}
    frame = with_outputs(frame, ensemble.treatments.inputs.names, treat, outputs)
    return frame.withColumn(_VECTOR, array_to_vector(col(_VECTOR)))


def fit_spark_members(
    frame: DataFrame,
    roles: dict[str, str],
    ensemble: Ensemble,
    candidates: dict[int, Candidate],
    scratch: StoragePath,
) -> tuple[Ensemble, dict[int, Transformer]]:
    """Fits those of the candidates that are Spark's, on the treated columns.

    `roles` has `labelCol` and perhaps `weightCol`. A classifier joins the ensemble as plain data;
    a regressor, which may be of any kind, is returned as Spark's own model.
    """
    wanted = {
        index: candidate
        for index, candidate in candidates.items()
        if isinstance(candidate.settings, SparkLearner)
    }
    if not wanted:
        return ensemble, {}
    _treated(frame, ensemble).select(_VECTOR, _SEGMENT, *roles.values()).write.parquet(
        spark_address(scratch / "rows")
    )
    treated = read_scratch(frame.sparkSession, scratch / "rows")
    members = list(ensemble.members)
    fitted = {}
    for index, candidate in wanted.items():
        member = members[index]
        estimator = build_estimator(candidate)
        rows = treated if member.segment is None else treated.where(col(_SEGMENT) == member.segment)
        columns = {"featuresCol": _VECTOR, "predictionCol": member.column} | roles
        for name, value in columns.items():
            if not estimator.hasParam(name):
                raise ObligorError(f"{candidate.name} cannot be a candidate: it has no {name}.")
            estimator.set(estimator.getParam(name), value)
        if ensemble.binary:
            model = fit_classifier(
                estimator, rows, ensemble.treatments.treated.names, scratch / "model"
            )
            reads: Reads = "marked" if isinstance(model, Trees) else "treated"
            members[index] = replace(member, model=model, reads=reads)
        else:
            fitted[index] = estimator.fit(rows)
    return replace(ensemble, members=tuple(members)), fitted


def with_member_scores(
    frame: DataFrame, ensemble: Ensemble, fitted: dict[int, Transformer]
) -> DataFrame:
    """Adds the column in which the ensemble looks for each of these members' scores."""
    if not fitted:
        return frame
    scored = _treated(frame, ensemble)
    for model in fitted.values():
        scored = model.transform(scored)
    return scored.select(
        *map(col, frame.columns), *(ensemble.members[index].column for index in fitted)
    )


def save_members(fitted: dict[int, Transformer], folder: StoragePath) -> None:
    for index, model in fitted.items():
        PipelineModel([model]).save(spark_address(folder / f"member-{index}"))


def load_members(ensemble: Ensemble, folder: StoragePath) -> dict[int, Transformer]:
    indexes = [index for index in ensemble.in_use() if ensemble.members[index].model is None]
    return {
        index: PipelineModel.load(spark_address(folder / f"member-{index}")) for index in indexes
    }
