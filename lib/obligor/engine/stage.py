"""A `pyspark.ml` stage whose Params, signature and checks all come from settings classes."""

import inspect
import json
import posixpath
import time
from typing import Any, ClassVar, Self

from pydantic_core import to_jsonable_python
from pyspark.ml.param import Param, Params
from pyspark.ml.util import MLReadable, MLReader, MLWritable, MLWriter

from obligor.core.stored import FORMAT_VERSION, check_format, decode, encode
from obligor.errors import ObligorError, suggest
from obligor.settings import base


class Stage(Params, MLReadable, MLWritable):
    """`Columns` lists the Params that say what to read, and `Settings` those of the algorithm."""

    Columns: ClassVar[type[base.Settings]] = base.Settings
    Settings: ClassVar[type[base.Settings]] = base.Settings

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # Saved stages record their class, so it is pinned to the public package.
        package = cls.__module__.split(".")[:2]
        if package[0] == "obligor" and package[1] != "engine":
            cls.__module__ = ".".join(package)
        fields = cls.Columns.model_fields | cls.Settings.model_fields
        for name, field in fields.items():
            setattr(cls, name, Param(Params._dummy(), name, field.description or ""))
        keyword = inspect.Parameter.KEYWORD_ONLY
        cls.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
            [
                inspect.Parameter(name, keyword, default=each.default)
                for name, each in fields.items()
            ]
        )

    def __init__(self, **params: Any) -> None:
        super().__init__()
        fields = self.Columns.model_fields | self.Settings.model_fields
        defaults = {name: each.default for name, each in fields.items() if not each.is_required()}
        self._setDefault(**to_jsonable_python(defaults))
        self.setParams(**params)

    def setParams(self, **params: Any) -> Self:
        known = [param.name for param in self.params]
        for name, value in params.items():
            if name not in known:
                raise ObligorError(
                    f"{type(self).__name__} has no setting {name!r}.{suggest(name, known)}"
                )
            self.set(self.getParam(name), value)
        return self

    def _values(self, kind: type[base.Settings]) -> Any:
        """Read afresh each time: `copy` and CrossValidator change Params behind a stage's back."""
        names = [name for name in kind.model_fields if self.isSet(name)]
        values = {name: _plain(self.getOrDefault(name)) for name in names}
        return base.validated(kind, values, type(self).__name__)

    @property
    def settings(self) -> Any:
        return self._values(self.Settings)

    @property
    def column_settings(self) -> Any:
        return self._values(self.Columns)

    def _state(self) -> Any:
        """What a fit learned, as `stored` dataclasses."""

    def _restore(self, state: Any) -> None:
        pass

    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader:
        return _Reader(cls)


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
            "class": f"{type(stage).__module__}.{type(stage).__name__}",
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
        metadata = json.loads(line[0])
        if metadata["class"].rsplit(".", 1)[-1] != self.kind.__name__:
            raise ObligorError(f"{path} holds a {metadata['class']}, not a {self.kind.__name__}.")
        check_format(metadata.get("formatVersion"), str(path))
        stage = self.kind()
        stage._resetUid(metadata["uid"])
        stage._restore(decode(metadata["state"], metadata["formatVersion"]))
        return stage.setParams(**metadata["paramMap"])
