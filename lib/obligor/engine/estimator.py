"""The estimator that every learner and feature stage builds on."""

import inspect
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, get_args, overload

import pandas as pd
from pyspark.ml import Estimator
from pyspark.sql import Column

from obligor.algorithms.preprocessing.design import Inputs
from obligor.algorithms.preprocessing.profile import DataProfile, Roles, looks_numeric, profile_data
from obligor.core.passes import Fit
from obligor.core.words import FLAGS, Words
from obligor.engine.any_frame import Frame, open_frame, pandas_batch, schema_of, with_label
from obligor.engine.fitted_stage import FittedStage, Learned
from obligor.engine.frames import (
    col,
    field,
    key_hash,
    kinds,
    readable,
    require_numbers,
    vector_items,
    with_columns,
)
from obligor.engine.stage import Stage
from obligor.errors import ObligorError, ObligorWarning, suggest
from obligor.settings.docstrings import with_section

if TYPE_CHECKING:
    from pyspark.ml._typing import ParamMap

M = TypeVar("M", bound=FittedStage)
_KEY = "_obligor_key"


class FittingStage(Stage, Estimator[M]):
    """`class Lasso(FittingStage[LassoModel])` has that model's `Columns` and `Settings`."""

    Fitted: type[M]
    _label_words: ClassVar[Words] = FLAGS
    _warns_of_changes: ClassVar[bool] = False
    """For learners. To drop columns is what the other stages are for."""

    def __init_subclass__(cls) -> None:
        for model in get_args(vars(cls).get("__orig_bases__", [None])[0]):
            if isinstance(model, type):
                cls.Fitted = model  # type: ignore[misc]
                cls.Columns = model.Columns  # type: ignore[attr-defined]
                cls.Settings = model.Settings  # type: ignore[attr-defined]
                _document(model, cls)
        super().__init_subclass__()

    @overload
    def fit(self, dataset: Frame, params: "ParamMap | None" = None) -> M: ...
    @overload
    def fit(self, dataset: Frame, params: "Sequence[ParamMap]") -> list[M]: ...
    def fit(self, dataset: Frame, params: Any = None) -> M | list[M]:
        """Fits a model.

        Parameters
        ----------
        dataset : Spark or pandas DataFrame
            Has the features and the label. A pandas frame needs no Spark session.
        params : dict or list of dict, optional
            Params that override the estimator's own. A list gives a model for each.

        Returns
        -------
        Model
            Of the estimator's own model class, such as `LassoModel` for `Lasso`.

        Examples
        --------
        >>> from obligor import datasets, models
        >>> loans = datasets.make_loans()
        >>> loans["outcome"] = loans["bad"].map({1: "Bad", 0: "Good"})
        >>> logistic = models.LogisticRegression(featuresCol=["bureau"], labelCol="outcome")
        >>> logistic.fit(loans).training_rows
        1000
        """
        return super().fit(dataset, params)

    def _made_columns(self, dataset: Frame) -> dict[str, Column]:
        """Further columns that the settings describe."""
        return {}

    def _profile(
        self, roles: Roles, special_codes: Mapping[str, Sequence[float]]
    ) -> Fit[DataProfile]:
        return profile_data(roles, special_codes)

    def _learn(self, profile: DataProfile) -> Fit[tuple[Inputs, Any]]:
        """The algorithm, on raw columns."""
        raise NotImplementedError

    def _fit(self, dataset: Frame) -> M:
        self._refuse_unobeyed()
        columns = self.column_settings
        features = columns.features_col
        features = [features] if isinstance(features, str) else list(dict.fromkeys(features))
        schema = schema_of(dataset)
        numbers = [name for name in columns.numbers_read() if name and name != columns.label]
        require_numbers(schema, numbers)
        feature_kinds: dict[str, str] = dict(kinds(schema, features))
        vectors = {
            name: vector_items(schema, name) for name in features if feature_kinds[name] == "vector"
        }
        roles = self._roles(feature_kinds, vectors)

        made = self._made_columns(dataset)
        dataset = with_columns(dataset, made)
        texts = filter(None, columns.texts_read())
        read = list(dict.fromkeys([*features, columns.label, *numbers, *texts, *made]))
        if columns.key_col:
            dataset = _with_key(dataset, read, columns.key_col)
            read.append(_KEY)

        def learn() -> Fit[Learned]:
            profile = yield from self._profile(roles, self._all_settings.get("special_codes", {}))
            self._refuse_numbers_as_text(profile)
            inputs, fitted = yield from self._learn(profile)
            return Learned(inputs, fitted, feature_kinds, vectors, profile.rows, profile.excluded)

        model = self.Fitted()
        with open_frame(dataset, read, columns.execution, vectors) as table:
            model._restore(table.run(with_label(schema, columns.label, self._label_words, learn())))
        model._resetUid(self.uid)
        self._warn(model)
        return self._copyValues(model)

    def _roles(self, features: Mapping[str, str], vectors: Mapping[str, Sequence[str]]) -> Roles:
        """The part that each column plays. `features` has each one's kind."""
        settings = self._all_settings
        label = self.column_settings.label
        for name in filter(None, [label, settings.get("duration_col")]):
            if name.lower() in map(str.lower, features):
                raise ObligorError(
                    f"The label {name!r} is among the features. Take it out. To be a label, "
                    f"{name!r} must hold numbers, or words such as Y and N."
                )
        if vectors and len(features) > 1:
            raise ObligorError(
                "features_col is a list of plain columns or one vector, not a mixture."
            )
        plain = [name for name in features if name not in vectors]
        categorical = settings.get("categorical", ())
        for name in set(categorical) - set(plain):
            raise ObligorError(
                f"categorical: {name!r} is not among the features.{suggest(name, plain)}"
            )
        texts = [name for name in plain if features[name] == "text" or name in categorical]
        numbers = [
            item for name in features if name not in texts for item in vectors.get(name, [name])
        ]
        for name in settings.get("special_codes", {}).keys() - {*numbers, "*"}:
            raise ObligorError(
                f"special_codes: {name!r} is not among the features that hold numbers."
                + suggest(name, numbers)
            )
        key = _KEY if settings["key_col"] else None
        offset = settings.get("offset_col")
        return Roles(tuple(numbers), tuple(texts), label, settings["weight_col"], key, offset)

    def _refuse_numbers_as_text(self, profile: DataProfile) -> None:
        for name in profile.levels.keys() - self._all_settings.get("categorical", ()):
            if looks_numeric(profile.levels[name]):
                raise ObligorError(
                    f"Column {name!r} holds numbers as text. Cast it, or list it under "
                    "`categorical`."
                )

    def _warn(self, model: FittedStage) -> None:
        stage = type(self).__name__
        messages = []
        if left_out := [
            f"{rows:,} rows ({cause})" for cause, rows in model.excluded_rows.items() if rows
        ]:
            messages.append(f"{stage} left out {', '.join(left_out)}.")
        if self._warns_of_changes:
            if dropped := [f"{name} ({cause})" for name, cause in model.dropped.items()]:
                messages.append(f"{stage} dropped {', '.join(dropped)}.")
            messages += [f"{stage}: {note}" for note in model.notes]
        for message in messages:
            warnings.warn(message, ObligorWarning, stacklevel=5)  # The line that called `fit`.


def _with_key(frame: Frame, names: Sequence[str], key: str) -> Frame:
    """The named columns, and a 64-bit hash of the key."""
    if isinstance(frame, pd.DataFrame):
        text = pandas_batch(frame, [key]).text(key)
        hashes = pd.util.hash_pandas_object(pd.Series(text.levels), index=False).to_numpy()
        return frame.assign(**{_KEY: hashes.view("int64")[text.codes]})
    field(frame, key)
    columns = (readable(frame, name).alias(name) for name in names)
    return frame.select(*columns, key_hash(col(key)).alias(_KEY))


def _document(model: type, estimator: type) -> None:
    """A model's help lists its properties, and shows the example in which it is fitted."""
    entries = {
        f"{name} : {inspect.formatannotation(member.fget.__annotations__['return'])}": str(
            member.__doc__
        )
        for name, member in inspect.getmembers(model)
        if isinstance(member, property)
        and inspect.isfunction(member.fget)
        and member.fget.__module__.startswith("obligor.")
        and not name.startswith("_")
    }
    _, heading, example = inspect.cleandoc(estimator.__doc__ or "").partition("Examples\n")
    attributes = with_section("", "Attributes", entries).strip()
    model.__doc__ = f"{model.__doc__}\n{attributes}\n\n{heading}{example}\n"
