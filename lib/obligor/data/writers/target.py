"""What every place for scores does: it replaces obligor's own earlier scores, and nothing else."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from obligor.core.paths import StoragePath, children
from obligor.engine.frames import col
from obligor.errors import ObligorError

MONTH = "score_month"
ROW_NUMBER = "row_number"
"""Stands for the key in scores that have none: the row's place in the input, from 1."""
_OURS = "_obligor_scores"
_BY_MONTH = "_obligor_by_month"
_KEY_TYPES = (T.IntegralType, T.StringType, T.DateType)
"""Those in which a value has one spelling. A double's may be `7.0` or `7.0E10`."""


@dataclass(frozen=True)
class ScoresTarget(ABC):
    month: str | None = field(default=None, kw_only=True)
    """The one month to replace, if the scores are kept by month."""

    @abstractmethod
    def check(self, spark: SparkSession, columns: list[str]) -> None:
        """Refuses a place at which scores with these columns would destroy something."""

    @abstractmethod
    def publish(self, scores: DataFrame, scratch: StoragePath) -> None:
        """Checks again, then writes all the scores or none. `scratch` is on the same disk."""

    def require_ours(self, ours: bool) -> None:
        if not ours:
            raise ObligorError(
                f"{self} exists, and is not a table of scores. Remove it or choose another."
            )

    def require_same_layout(self, by_month: bool) -> None:
        if by_month and self.month is None:
            raise ObligorError(f"{self} holds scores by month. Say which to replace, with --month.")
        if self.month and not by_month:
            raise ObligorError(f"{self} holds scores without a month. Choose another output.")

    def like_other_months(self, scores: DataFrame, earlier: DataFrame) -> DataFrame:
        """Months are read as one table, so a key takes their type, if no value is changed by it."""
        types = {column.name: column.dataType for column in earlier.drop(MONTH).schema}
        if set(types) != set(scores.columns):
            raise ObligorError(
                f"{self} holds months with the columns {', '.join(types)}, and these scores have "
                f"{', '.join(scores.columns)}. Choose another output."
            )
        for column in scores.schema:
            if column.dataType != types[column.name]:
                self._require_convertible(scores, column, types[column.name])
        return scores.select(*(col(name).cast(kind).alias(name) for name, kind in types.items()))

    def _require_convertible(
        self, scores: DataFrame, column: T.StructField, wanted: T.DataType
    ) -> None:
        given = column.dataType
        round_trip = f"try_cast(try_cast(key AS {wanted.simpleString()}) AS {given.simpleString()})"
        keys = scores.select(col(column.name).alias("key"))
        if not (
            isinstance(given, _KEY_TYPES)
            and isinstance(wanted, _KEY_TYPES)
            and keys.where(~F.expr(round_trip).eqNullSafe(F.col("key"))).isEmpty()
        ):
            raise ObligorError(
                f"{self} holds months whose {column.name!r} is of type {wanted.simpleString()}. "
                f"Here it is {given.simpleString()}, and converting it could change its values. "
                "Correct the input, or choose another output."
            )


@dataclass(frozen=True)
class ScoresFolder(ScoresTarget):
    """A folder that an empty file marks as ours."""

    path: StoragePath

    def __str__(self) -> str:
        return str(self.path)

    def check(self, spark: SparkSession, columns: list[str]) -> None:
        if not self.path.exists():
            return
        self.require_ours(self.path.is_dir())
        if names := {child.name for child in children(self.path)}:
            self.require_ours(_OURS in names or _BY_MONTH in names)
            self.require_same_layout(_BY_MONTH in names)

    def mark(self, folder: StoragePath) -> None:
        """The month's mark is first, so that another month's writer never sees the other alone."""
        folder.mkdir(parents=True, exist_ok=True)
        for name in (_BY_MONTH, _OURS) if self.month else (_OURS,):
            (folder / name).write_bytes(b"")
