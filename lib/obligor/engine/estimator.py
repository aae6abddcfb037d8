"""The estimator and model that every learner and feature stage builds on."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import pandas as pd
from pyspark.ml import Estimator, Model
from pyspark.sql import Column, DataFrame
from pyspark.sql import types as T

from obligor.algorithms.preprocessing.design import Inputs
from obligor.algorithms.preprocessing.profile import DataProfile, Roles, looks_numeric, profile_data
from obligor.core.passes import Fit, total
from obligor.core.stored import stored
from obligor.engine.frames import col, key_hash, kinds, readable, require_numbers, vector_items
from obligor.engine.frames import field as schema_field
from obligor.engine.scoring import with_outputs
from obligor.engine.stage import Stage
from obligor.engine.table import Derivation, open_table
from obligor.errors import ObligorError, ObligorWarning, suggest
from obligor.settings.columns import TrainingColumns

_KEY = "_obligor_key"


@stored("stage")
@dataclass(frozen=True)
class Learned:
    inputs: Inputs
    fitted: Any
    kinds: dict[str, str]
    vectors: dict[str, tuple[str, ...]]
    rows: int
    excluded: dict[str, int]


class FittedStage(Stage, Model):
    """Plain data that scores blocks of rows with NumPy."""

    Columns: ClassVar[Any] = TrainingColumns
    _learned: Learned

    def _state(self) -> Learned:
        return self._learned

    def _restore(self, state: Learned) -> None:
        self._learned = state

    @property
    def training_rows(self) -> int:
        return self._learned.rows

    @property
    def excluded_rows(self) -> dict[str, int]:
        """The rows that were not learned from, by cause."""
        return self._learned.excluded

    @property
    def summary(self) -> pd.DataFrame:
        return self._learned.fitted.summary()

    @property
    def dropped(self) -> dict[str, str]:
        """The columns left out of the model, each with the reason."""
        return self._learned.fitted.dropped

    @property
    def notes(self) -> tuple[str, ...]:
        """What a validator must know, such as that rows were sampled."""
        return self._learned.fitted.notes

    def _repr_html_(self) -> str:
        return self.summary.to_html()

    def _columns_read(self, frame: DataFrame) -> Sequence[str]:
        if self._learned.vectors:
            for name, kind in kinds(frame, self._learned.vectors).items():
                if kind != "vector":
                    raise ObligorError(f"Column {name!r} must hold vectors, as it did in training.")
            return list(self._learned.vectors)
        require_numbers(frame, self._learned.inputs.numbers)
        return self._learned.inputs.names

    def _with_outputs(
        self,
        frame: DataFrame,
        derivation: Derivation,
        outputs: Mapping[str, T.DataType],
        also: Sequence[str] = (),
        texts: Sequence[str] = (),
    ) -> DataFrame:
        require_numbers(frame, also)
        read = list(dict.fromkeys([*self._columns_read(frame), *also, *texts]))
        return with_outputs(frame, read, derivation, outputs, self._learned.vectors)

    def count_unseen(self, frame: DataFrame) -> dict[str, int]:
        """For each text column, the rows whose category has no term of its own in the model."""
        inputs = self._learned.inputs
        if not inputs.levels:
            return {}
        with open_table(frame, inputs.levels) as table:
            return table.run(total(inputs.count_unseen)) or {}


class FittingStage(Stage, Estimator):
    Columns: ClassVar[Any] = TrainingColumns
    Fitted: ClassVar[type[FittedStage]]

    def _made_columns(self, dataset: DataFrame) -> dict[str, Column]:
        """Further columns that the settings describe."""
        return {}

    def _survey(self, roles: Roles, special_codes: Any) -> Fit[DataProfile]:
        return profile_data(roles, special_codes)

    def _learn(self, profile: DataProfile) -> Fit[tuple[Inputs, Any]]:
        """The algorithm, on raw columns."""
        raise NotImplementedError

    def _fit(self, dataset: DataFrame) -> FittedStage:
        columns, settings = self.column_settings, self.settings
        features = columns.features_col
        features = (features,) if isinstance(features, str) else tuple(dict.fromkeys(features))
        offset = getattr(columns, "offset_col", None)
        others = list(filter(None, columns.numbers_read()))
        require_numbers(dataset, others)
        made = self._made_columns(dataset)
        dataset = dataset.withColumns(made) if made else dataset
        others += filter(None, [*columns.texts_read(), *made])
        for name in filter(None, [columns.label, getattr(columns, "duration_col", None)]):
            if name.lower() in map(str.lower, features):
                raise ObligorError(f"The label {name!r} is among the features. Take it out.")
        found_kinds = kinds(dataset, features)
        vectors = {
            name: vector_items(dataset, name) for name in features if found_kinds[name] == "vector"
        }
        if vectors and len(features) > 1:
            raise ObligorError(
                "features_col is a list of plain columns or one vector, not a mixture."
            )
        coding = settings if hasattr(settings, "special_codes") else columns
        categorical, special_codes = (
            getattr(coding, "categorical", ()),
            getattr(coding, "special_codes", {}),
        )
        texts = [name for name in features if found_kinds[name] == "text" or name in categorical]
        numbers = [
            each for name in features if name not in texts for each in vectors.get(name, [name])
        ]
        for name in {*categorical, *special_codes} - {*numbers, *texts, "*"}:
            raise ObligorError(f"{name!r} is not among the features.{suggest(name, features)}")
        if columns.key_col:
            schema_field(dataset, columns.key_col)
            read = (
                readable(dataset, name).alias(name) for name in dict.fromkeys([*features, *others])
            )
            dataset = dataset.select(*read, key_hash(col(columns.key_col)).alias(_KEY))
            others.append(_KEY)
        key = _KEY if columns.key_col else None
        roles = Roles(tuple(numbers), tuple(texts), columns.label, columns.weight_col, key, offset)

        with open_table(dataset, [*features, *others], columns.execution, vectors) as table:
            found = table.run(self._survey(roles, special_codes))
            for name in (
                name
                for name, levels in found.levels.items()
                if name not in categorical and looks_numeric(levels)
            ):
                raise ObligorError(
                    f"Column {name!r} holds numbers as text. Cast it, or list it under "
                    "`categorical`."
                )
            inputs, fitted = table.run(self._learn(found))
        model = self.Fitted()
        model._restore(
            Learned(inputs, fitted, dict(found_kinds), vectors, found.rows, found.excluded)
        )
        model._resetUid(self.uid)
        self._warn(model)
        return self._copyValues(model)

    def _warn(self, model: FittedStage) -> None:
        left_out = [
            f"{rows:,} rows ({cause})" for cause, rows in model.excluded_rows.items() if rows
        ]
        if left_out:
            warnings.warn(
                f"{type(self).__name__} left out {', '.join(left_out)}.", ObligorWarning, 4
            )
