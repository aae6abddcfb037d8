"""What the survival estimators share: reading spells, fitting by group, and scoring."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from obligor.algorithms.preprocessing.design import Design, Inputs
from obligor.algorithms.preprocessing.profile import DataProfile, Roles, profile_data
from obligor.algorithms.survival.groups import Grouped, fit_groups
from obligor.algorithms.survival.reading import SpellColumns, categories
from obligor.algorithms.training_rows import TrainingSchema
from obligor.core.columns import ColumnBatch as Rows
from obligor.core.passes import Fit, through, together
from obligor.core.stored import stored
from obligor.engine.estimator import FittedStage, FittingStage
from obligor.models.learner import warn_of_changes
from obligor.settings.survival import SurvivalColumns


@stored("survival_chain")
@dataclass(frozen=True)
class SurvivalChain:
    design: Design
    columns: SpellColumns
    grouped: Grouped

    def predict(self, rows: Rows, times: np.ndarray) -> np.ndarray:
        """Rows by the risk score and the chance by each time."""
        spells, scores = (
            self.columns.to_score(self.design, rows),
            np.zeros((len(rows), 1 + len(times))),
        )
        for index, model in self.grouped.split(rows):
            own = spells if len(index) == len(rows) else spells.take(index)
            scores[index, 0] = model.risk(own)
            if len(times):
                scores[index, 1:] = model.incidence(own, times)
        return scores

    def summary(self) -> pd.DataFrame:
        return self.grouped.pooled.summary()

    @property
    def dropped(self) -> dict[str, str]:
        return self.grouped.pooled.dropped

    @property
    def notes(self) -> tuple[str, ...]:
        fallen = self.grouped.models.count(None)
        note = f"{fallen} of {len(self.grouped.models)} groups take the pooled model: see `groups`."
        return (*self.grouped.pooled.notes, *([note] if fallen else []))


class SurvivalModel(FittedStage):
    """With `group_col`, `summary` and the like describe the pooled model."""

    Columns: ClassVar = SurvivalColumns

    @property
    def _model(self) -> Any:
        return self._learned.fitted.grouped.pooled

    @property
    def groups(self) -> pd.DataFrame:
        """Each group's rows and events, and how it was fitted or why it was not."""
        return self._learned.fitted.grouped.summary()

    def for_group(self, group: Any) -> Any:
        """The model that serves this group."""
        chain = self._learned.fitted
        ((_, model),) = chain.grouped.split(Rows.of({chain.grouped.column or "": [group]}))
        copy = self.copy()
        copy._restore(replace(self._learned, fitted=replace(chain, grouped=Grouped(model))))
        return copy

    def _further(self) -> tuple[list[str], list[str]]:
        """The columns of numbers and of text that scoring reads, besides the features."""
        chain = self._learned.fitted
        numbers, texts = (
            (chain.columns.offset, chain.columns.term),
            (chain.columns.stratum, chain.grouped.column),
        )
        return list(filter(None, numbers)), list(filter(None, texts))

    def _predict(self, rows: pd.DataFrame, times: Any) -> np.ndarray:
        numbers, texts = self._further()
        names = [*(self._learned.vectors or self._learned.inputs.names), *numbers, *texts]
        arrays = {name: rows[name] for name in names} or {"": rows.index}
        block = Rows.of(arrays, self._learned.vectors)
        return self._learned.fitted.predict(block, np.array(times, float))

    def predict(self, rows: pd.DataFrame) -> np.ndarray:
        """The risk scores of a pandas frame, in this process."""
        return self._predict(rows, ())[:, 0]

    def predict_incidence(self, rows: pd.DataFrame, times: Any) -> pd.DataFrame:
        """Each row's chance of the event by each time."""
        return pd.DataFrame(self._predict(rows, times)[:, 1:], rows.index, list(times))

    def _transform(self, dataset: DataFrame) -> DataFrame:
        chain, names = self._learned.fitted, self.column_settings
        times, (numbers, texts) = np.array(names.horizons, float), self._further()
        outputs = [names.prediction_col, *(f"pd_{time:g}".replace(".", "_") for time in times)]
        return self._with_outputs(
            dataset,
            lambda rows: dict(zip(outputs, chain.predict(rows, times).T, strict=True)),
            dict.fromkeys(outputs, T.DoubleType()),
            also=numbers,
            texts=texts,
        )


class SurvivalLearner(FittingStage):
    Columns: ClassVar = SurvivalColumns
    _imputes: ClassVar[bool] = True

    @staticmethod
    def _algorithm(
        shape: TrainingSchema, settings: Any, strata: tuple[str, ...], keyed: bool
    ) -> Fit[Any]:
        raise NotImplementedError

    def _spell_columns(self) -> SpellColumns:
        names = self.column_settings
        optional: dict[str, Any] = {
            part: getattr(names, f"{part}_col", None) for part in ("entry", "offset", "term")
        }
        stratum = getattr(names, "strata_col", None)
        return SpellColumns(names.duration_col, names.event_col, stratum=stratum, **optional)

    def _group_column(self) -> str | None:
        return self.column_settings.group_col

    def _survey(self, roles: Roles, special_codes: Any) -> Fit[DataProfile]:
        columns = self._spell_columns()
        fits = {"faults": columns.refuse_faults(), "found": profile_data(roles, special_codes)}
        return (yield from through(columns.timed, together(fits)))["found"]

    def _learn(self, profile: DataProfile) -> Fit[tuple[Inputs, SurvivalChain]]:
        inputs, settings, columns = profile.inputs(), self.settings, self._spell_columns()
        design, algorithm = profile.design(inputs.levels, self._imputes), self._algorithm
        group, least = self._group_column(), self.column_settings.min_group_events

        def fit() -> Fit[SurvivalChain]:
            levels = together({"strata": categories(columns.stratum), "groups": categories(group)})
            strata, groups = (yield from through(profile.roles.usable, levels)).values()
            known = self._with_strata(columns, strata)

            def fit_one(rows: int) -> Fit[Any]:
                return algorithm(
                    TrainingSchema(design.names, rows), settings, strata, bool(profile.roles.key)
                )

            spells_of = partial(known.to_fit, profile, design)
            if group is None:
                return SurvivalChain(
                    design, known, Grouped((yield from through(spells_of, fit_one(profile.rows))))
                )
            return SurvivalChain(
                design, known, (yield from fit_groups(group, groups, spells_of, fit_one, least))
            )

        return inputs, (yield from through(columns.timed, fit()))

    @staticmethod
    def _with_strata(columns: SpellColumns, strata: tuple[str, ...]) -> SpellColumns:
        return replace(columns, strata=strata)

    def _warn(self, model: FittedStage) -> None:
        super()._warn(model)
        warn_of_changes(self, model)
