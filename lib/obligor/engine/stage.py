"""A `pyspark.ml` stage whose Params, signature, help and checks all come from settings classes."""

import inspect
import json
import posixpath
import time
from collections.abc import Mapping
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python
from pyspark.ml.param import Param, Params
from pyspark.ml.util import MLReadable, MLReader, MLWritable, MLWriter

from obligor.core.stored import FORMAT_VERSION, check_format, decode, encode
from obligor.errors import ObligorError, suggest
from obligor.settings import base
from obligor.settings.docstrings import accepted_type, with_section

if TYPE_CHECKING:
    from pyspark.ml._typing import ParamMap

SPARK_NAMES = {
    "featuresCol": ("features_col",),
    "labelCol": ("label_col", "duration_col"),
    "censorCol": ("event_col",),
    "weightCol": ("weight_col",),
    "offsetCol": ("offset_col",),
    "outputCol": ("output_col",),
    "predictionCol": ("prediction_col", "score_col"),
    "probabilityCol": ("probability_col", "score_col"),
    "rawPredictionCol": ("raw_prediction_col", "score_col"),
    "metricName": ("metric",),
    "regParam": ("penalty",),
    "elasticNetParam": ("l1_ratio",),
    "maxDepth": ("max_depth",),
    "numTrees": ("trees",),
    "seed": ("seed",),
}
"""Each of Spark's names stands for the first of its settings that a stage has. As in Spark's
AFTSurvivalRegression, a survival model's label is its duration."""


class Stage(Params, MLReadable, MLWritable):
    """`Columns` lists the Params that say what to read, and `Settings` those of the algorithm."""

    Columns: ClassVar[type[base.Settings]] = base.Settings
    Settings: ClassVar[type[base.Settings]] = base.Settings
    _fields: ClassVar[dict[str, FieldInfo]]
    _spark_names: ClassVar[dict[str, str]]
    _is_in_grid = False
    """A grid crosses every value with every other, so some of its points have idle settings."""

    if TYPE_CHECKING:  # The Params, getters and setters that `__init_subclass__` makes.

        def __getattr__(self, name: str) -> Any: ...

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls._fields = cls.Columns.model_fields | cls.Settings.model_fields
        cls._spark_names = {
            spark_name: name
            for spark_name, names in SPARK_NAMES.items()
            for name in reversed(names)
            if name in cls._fields
        }
        parameters = []
        entries = {}
        for name, field in cls._fields.items():
            setattr(cls, name, Param(Params._dummy(), name, field.description or ""))
            keyword = inspect.Parameter.KEYWORD_ONLY
            parameters.append(inspect.Parameter(name, keyword, default=field.default))
            entry = f"{name} : {accepted_type(field.annotation)}, default {field.default!r}"
            entries[entry] = field.description or ""
        for spark_name, name in cls._spark_names.items():
            cls._add_spark_name(spark_name, name)
        cls.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        cls.__doc__ = with_section(cls.__doc__, "Parameters", entries)

    @classmethod
    def _add_spark_name(cls, spark_name: str, name: str) -> None:
        def getter(self: Stage) -> Any:
            return self.getOrDefault(name)

        def setter(self: Stage, value: Any) -> Stage:
            return self.setParams(**{name: value})

        for verb, method in {"get": getter, "set": setter}.items():
            method.__name__ = verb + spark_name[0].upper() + spark_name[1:]
            method.__doc__ = f"{verb.capitalize()}s `{name}`, by Spark's name for it."
            setattr(cls, method.__name__, method)
        if spark_name != name:  # As a property, it is not listed in `params` a second time.
            setattr(cls, spark_name, property(attrgetter(name), doc=f"The Param `{name}`."))

    def __init__(self, **params: Any) -> None:
        super().__init__()
        defaults = {name: field.default for name, field in self._fields.items()}
        self._setDefault(**to_jsonable_python(defaults))
        self.setParams(**params)

    def setParams(self, **params: Any) -> Self:
        """Changes settings in place.

        Parameters
        ----------
        **params
            Any of the class's parameters, by its own name or by Spark's.

        Examples
        --------
        >>> from obligor import models
        >>> models.Lasso().setParams(folds=5, labelCol="income").getLabelCol()
        'income'
        """
        stage = type(self).__name__
        spellings: dict[str, str] = {}
        for spelling, value in params.items():
            name = self._spark_names.get(spelling, spelling)
            if name not in self._fields:
                hint = suggest(name, [*self._fields, *self._spark_names])
                raise ObligorError(f"{stage} has no setting {name!r}.{hint}")
            if spellings.setdefault(name, spelling) != spelling:
                raise ObligorError(f"{stage}: give {spellings[name]} or {spelling}, not both.")
            self._check_change(name, _plain(value))
            self._set(**{name: value})
        return self

    def _check_change(self, name: str, value: object) -> None:
        """Refuses a setting that could no longer be obeyed."""

    def copy(self, extra: "ParamMap | None" = None) -> Self:
        """Gives a copy, as CrossValidator makes for each point of a grid.

        Parameters
        ----------
        extra : dict, optional
            Params that override the stage's own.

        Examples
        --------
        >>> from obligor import models
        >>> lasso = models.Lasso()
        >>> lasso.copy({lasso.regParam: 0.1}).getRegParam()
        0.1
        """
        copied = super().copy(extra)
        copied._is_in_grid = self._is_in_grid or bool(extra)
        return copied

    def _refuse_unobeyed(self) -> None:
        if not self._is_in_grid and (mistakes := list(self.settings.unobeyed())):
            raise base.listed(type(self).__name__, mistakes)

    def _values(self, kind: type[base.Settings]) -> Any:
        """Read afresh each time: `copy` and CrossValidator change Params behind a stage's back."""
        names = [name for name in kind.model_fields if self.isSet(name)]
        values = {name: _plain(self.getOrDefault(name)) for name in names}
        return base.validated(kind, values, type(self).__name__)

    @property
    def settings(self) -> Any:
        """The algorithm's settings, checked."""
        return self._values(self.Settings)

    @property
    def column_settings(self) -> Any:
        """The settings that say which columns to read and write, checked."""
        return self._values(self.Columns)

    @property
    def _all_settings(self) -> Mapping[str, Any]:
        """By name, for those that only some stages have."""
        return dict(self.column_settings) | dict(self.settings)

    def _state(self) -> Any:
        """What a fit learned, as `stored` dataclasses."""

    def _restore(self, state: Any) -> None:
        """Takes back what `_state` gave."""

    def write(self) -> MLWriter:
        """Spark's writer, as in `stage.write().overwrite().save(path)`. It needs a session."""
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader:
        """Spark's reader, which `load(path)` uses. It needs a session."""
        return _Reader(cls)


def _public_path(kind: type) -> str:
    """A saved stage names its class by the public package, so that files may move within it."""
    parts = kind.__module__.split(".")
    return ".".join([*(parts[:2] if parts[0] == "obligor" else parts), kind.__name__])


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays, and pandas' indexes, as Python's."""
    return value.tolist() if hasattr(value, "tolist") else value


class _Writer(MLWriter):
    """One JSON line in the place and layout that Pipeline and CrossValidator look for."""

    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self.stage = stage

    def save(self, path: str) -> None:
        stage = self.stage
        params = {param.name: _plain(value) for param, value in stage._paramMap.items()}
        params |= stage.settings.model_dump(mode="json", include=set(params))
        metadata = {
            "class": _public_path(type(stage)),
            "timestamp": int(time.time() * 1000),
            "sparkVersion": self.sparkSession.version,
            "uid": stage.uid,
            "paramMap": params,
            "defaultParamMap": {},
            "formatVersion": FORMAT_VERSION,
            "state": encode(stage._state()),
        }
        text = self.sparkSession.createDataFrame(
            [(json.dumps(metadata, default=_plain),)], "value string"
        )
        mode = "overwrite" if self.shouldOverwrite else "errorifexists"
        text.coalesce(1).write.mode(mode).text(posixpath.join(path, "metadata"))


class _Reader(MLReader):
    def __init__(self, kind: type[Stage]) -> None:
        super().__init__()
        self.kind = kind

    def load(self, path: str) -> Stage:
        (line,) = self.sparkSession.read.text(posixpath.join(path, "metadata")).collect()
        metadata = json.loads(line.value)
        if metadata["class"].rsplit(".", 1)[-1] != self.kind.__name__:
            raise ObligorError(f"{path} holds a {metadata['class']}, not a {self.kind.__name__}.")
        check_format(metadata.get("formatVersion"), str(path))
        stage = self.kind()
        stage._resetUid(metadata["uid"])
        stage._restore(decode(metadata["state"], metadata["formatVersion"]))
        # Format 1 let survival stages hold a `label_col`, which they never read.
        params = {
            name: value for name, value in metadata["paramMap"].items() if name in stage._fields
        }
        return stage._set(**params)
