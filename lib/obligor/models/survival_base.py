"""What the survival estimators share: reading spells, fitting by group, and scoring."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from obligor.algorithms.preprocessing.design import Design, Inputs
from obligor.algorithms.preprocessing.profile import DataProfile, Roles, profile_data
from obligor.algorithms.survival.groups import Grouped, fit_groups
from obligor.algorithms.survival.reading import SpellColumns, categories
from obligor.algorithms.training_rows import TrainingSchema
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together
from obligor.core.stored import stored
from obligor.core.words import EVENTS
from obligor.engine.any_frame import Frame, SameFrame
from obligor.engine.estimator import FittingStage, M
from obligor.engine.fitted_stage import FittedStage
from obligor.settings.survival import SurvivalColumns


@stored("survival_chain")
@dataclass(frozen=True)
class SurvivalChain:
    design: Design
    columns: SpellColumns
    grouped: Grouped

    def predict(self, rows: ColumnBatch, times: np.ndarray) -> np.ndarray:
        """Rows by the risk score and the probability of the event by each time."""
        spells = self.columns.to_score(self.design, rows)
        scores = np.zeros((len(rows), 1 + len(times)))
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
        pooled = self.grouped.models.count(None)
        note = f"{pooled} of {len(self.grouped.models)} groups take the pooled model: see `groups`."
        return (*self.grouped.pooled.notes, *([note] if pooled else []))


class SurvivalModel(FittedStage):
    Columns: ClassVar = SurvivalColumns

    @property
    def _model(self) -> Any:
        return self._learned.fitted.grouped.pooled

    @property
    def groups(self) -> pd.DataFrame:
        """Each group's rows, events and fit. The other attributes are the pooled model's."""
        return self._learned.fitted.grouped.summary()

    def for_group(self, group: object) -> Self:
        """Gives the model that serves one group.

        Parameters
        ----------
        group
            A value of `group_col`. One without a model of its own gets the pooled model.

        Examples
        --------
        >>> from obligor import datasets, models
        >>> cox = models.CoxPH(
        ...     features_col=["bureau"], duration_col="months", event_col="status", group_col="home"
        ... )
        >>> round(cox.fit(datasets.make_loans()).for_group("rent").coefficients["bureau"], 3)
        -0.017
        """
        chain = self._learned.fitted
        ((_, model),) = chain.grouped.split(ColumnBatch.of({chain.grouped.column or "": [group]}))
        copy = self.copy()
        copy._restore(replace(self._learned, fitted=replace(chain, grouped=Grouped(model))))
        return copy

    def _further_numbers(self) -> list[str]:
        columns = self._learned.fitted.columns
        return list(filter(None, [columns.offset, columns.term]))

    def _further_texts(self) -> list[str]:
        chain = self._learned.fitted
        return list(filter(None, [chain.columns.stratum, chain.grouped.column]))

    def predict(self, rows: Frame) -> np.ndarray | DataFrame:
        """Gives each row's risk score. Higher means sooner.

        Parameters
        ----------
        rows : Spark or pandas DataFrame
            Has the features. A pandas frame needs no Spark session.

        Returns
        -------
        numpy.ndarray or Spark DataFrame
            An array for a pandas frame. A Spark frame's rows stay in Spark, and come back as
            `transform` gives them.

        Examples
        --------
        >>> import pandas as pd
        >>> from obligor import datasets, models
        >>> cox = models.CoxPH(features_col=["bureau"], duration_col="months", event_col="status")
        >>> cox.fit(datasets.make_loans()).predict(pd.DataFrame({"bureau": [600, 750]})).round(1)
        array([ 1.5, -1.1])
        """
        if not isinstance(rows, pd.DataFrame):
            return self.transform(rows)
        return self._learned.fitted.predict(self._batch(rows), np.zeros(0))[:, 0]

    def predict_incidence(self, rows: SameFrame, times: Sequence[float]) -> SameFrame:
        """Gives each row's probability of the event by each time.

        Parameters
        ----------
        rows : Spark or pandas DataFrame
            Has the features. A pandas frame needs no Spark session.
        times : sequence of float
            In the units of `duration_col`.

        Returns
        -------
        DataFrame
            For a pandas frame, a column for each time. A Spark frame comes back as `transform`
            gives it with these `horizons`.

        Examples
        --------
        >>> import pandas as pd
        >>> from obligor import datasets, models
        >>> cox = models.CoxPH(features_col=["bureau"], duration_col="months", event_col="status")
        >>> applicants = pd.DataFrame({"bureau": [600, 750]})
        >>> cox.fit(datasets.make_loans()).predict_incidence(applicants, [12, 24]).round(2)
             12    24
        0  0.70  0.89
        1  0.09  0.15
        """
        if not isinstance(rows, pd.DataFrame):
            return self.transform(rows, {self.horizons: list(times)})
        scores = self._learned.fitted.predict(self._batch(rows), np.array(times, float))
        return pd.DataFrame(scores[:, 1:], rows.index, list(times))

    def _transform(self, dataset: Frame) -> Frame:
        chain = self._learned.fitted
        names = self.column_settings
        times = np.array(names.horizons, float)
        outputs = [names.prediction_col, *(f"pd_{time:g}".replace(".", "_") for time in times)]
        return self._with_outputs(
            dataset,
            lambda rows: dict(zip(outputs, chain.predict(rows, times).T, strict=True)),
            dict.fromkeys(outputs, T.DoubleType()),
        )


class SlopesModel(SurvivalModel):
    @property
    def coefficients(self) -> dict[str, float]:
        """By column, in the user's units. A dropped column has 0."""
        return dict(zip(self._model.names, self._model.slopes.tolist(), strict=True))


@dataclass(frozen=True)
class SurvivalProblem:
    """What an algorithm is told of one group's spells, or of all."""

    shape: TrainingSchema
    settings: Any
    strata: tuple[str, ...]
    keyed: bool
    """A `key_col` says which spells are one loan's."""


class SurvivalLearner(FittingStage[M]):
    _label_words = EVENTS
    _warns_of_changes = True
    _imputes: ClassVar[bool] = True

    @staticmethod
    def _algorithm(problem: SurvivalProblem) -> Fit[Any]:
        """Static, since a small group is fitted within a Spark task."""
        raise NotImplementedError

    def _spell_columns(self) -> SpellColumns:
        names = self._all_settings
        return SpellColumns(
            duration=names["duration_col"],
            event=names["event_col"],
            entry=names["entry_col"],
            offset=names.get("offset_col"),
            term=names.get("term_col"),
            stratum=names.get("strata_col"),
        )

    def _group_column(self) -> str | None:
        return self.column_settings.group_col

    def _profile(
        self, roles: Roles, special_codes: Mapping[str, Sequence[float]]
    ) -> Fit[DataProfile]:
        columns = self._spell_columns()
        fits = {"faults": columns.refuse_faults(), "profile": profile_data(roles, special_codes)}
        return (yield from through(columns.timed, together(fits)))["profile"]

    def _learn(self, profile: DataProfile) -> Fit[tuple[Inputs, SurvivalChain]]:
        inputs = profile.inputs()
        design = profile.design(inputs.levels, self._imputes)
        chain = yield from through(self._spell_columns().timed, self._fit_chain(profile, design))
        return inputs, chain

    def _fit_chain(self, profile: DataProfile, design: Design) -> Fit[SurvivalChain]:
        columns = self._spell_columns()
        group = self._group_column()
        levels = together({"strata": categories(columns.stratum), "groups": categories(group)})
        strata, groups = (yield from through(profile.roles.usable, levels)).values()
        columns = self._with_strata(columns, strata)
        spells_of = partial(columns.to_fit, profile, design)
        algorithm = self._algorithm
        settings = self.settings

        def fit_one(rows: int) -> Fit[Any]:
            shape = TrainingSchema(design.names, rows)
            return algorithm(SurvivalProblem(shape, settings, strata, bool(profile.roles.key)))

        if group is None:
            grouped = Grouped((yield from through(spells_of, fit_one(profile.rows))))
        else:
            least_events = self.column_settings.min_group_events
            grouped = yield from fit_groups(group, groups, spells_of, fit_one, least_events)
        return SurvivalChain(design, columns, grouped)

    @staticmethod
    def _with_strata(columns: SpellColumns, strata: tuple[str, ...]) -> SpellColumns:
        return replace(columns, strata=strata)
