"""The steps that supervised jobs share: treat, segment, fit candidates, choose, score and refit."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import pandas as pd
from pyspark.ml import Transformer
from pyspark.sql import Column

from obligor.algorithms.ensemble.competition import (
    Ensemble,
    Option,
    choose,
    enter_candidates,
    fit_members,
)
from obligor.algorithms.ensemble.segments import Segments, fit_segments
from obligor.algorithms.metrics.stability import psi
from obligor.algorithms.preprocessing.profile import DataProfile, Roles, profile_data
from obligor.algorithms.preprocessing.treatments import FittedTreatments, fit_treatments
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together, total
from obligor.core.paths import StoragePath
from obligor.data.population import DEVELOPMENT, HASH, IN_TIME, TEST, Population, SampleFilter
from obligor.data.scoring_inputs import ScoringInputs
from obligor.engine.frames import literal_path
from obligor.engine.table import Table, open_table
from obligor.errors import ObligorError
from obligor.models import spark_members
from obligor.models.spark_classifiers import check_classifier
from obligor.runs.folder import MODEL
from obligor.settings.job import JobConfig
from obligor.settings.segments import Candidate, CompetitionSettings, SparkLearner
from obligor.workflows.common.exhibits import baseline_table
from obligor.workflows.common.scored_rows import ScoredRows, carried_columns, score_rows

T = TypeVar("T")
LABEL, WEIGHT = "_obligor_label", "_obligor_weight"


@dataclass
class ModelTrainer:
    """Nothing here learns from the test sample, unless `refit` is called."""

    config: JobConfig
    settings: CompetitionSettings
    population: Population
    table: Table
    with_label: Callable[[ColumnBatch], ColumnBatch]
    """Adds `LABEL`, and `WEIGHT` if the job has weights."""
    label_columns: dict[str, Column]
    """The same, for Spark ML's learners."""
    scratch: StoragePath
    _candidates: dict[int, Candidate] = field(default_factory=dict)
    _spark_models: dict[int, Transformer] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for candidate in (*self.settings.candidates, *(self.settings.learners or ())):
            if isinstance(candidate.settings, SparkLearner):
                estimator = spark_members.build_estimator(candidate)  # Fails before any fit.
                if self.settings.binary:
                    check_classifier(estimator, candidate.name, WEIGHT in self.label_columns)

    def on(self, parts: tuple[int, ...], fit: Fit[T]) -> Fit[T]:
        return through(SampleFilter(parts), through(self.with_label, fit))

    def survey(self, parts: tuple[int, ...]) -> DataProfile:
        weight = WEIGHT if WEIGHT in self.label_columns else None
        roles = Roles(self.population.numbers, self.population.texts, LABEL, weight, HASH)
        try:
            return self.table.run(
                self.on(parts, profile_data(roles, self.config.treatments.special_codes))
            )
        except ObligorError as mistake:
            raise ObligorError(f"{self.config.data.label}: {mistake}") from None

    def treat(self) -> tuple[DataProfile, FittedTreatments]:
        found = self.survey((DEVELOPMENT,))
        return found, self.table.run(
            self.on((DEVELOPMENT,), fit_treatments(found, self.config.treatments))
        )

    def segment(self, profile: DataProfile, treatments: FittedTreatments) -> Segments:
        growing = fit_segments(profile, treatments.raw, treatments.treated, self.settings)
        return self.table.run(self.on((DEVELOPMENT,), growing))

    def fit_candidates(
        self, profile: DataProfile, treatments: FittedTreatments, segments: Segments
    ) -> Ensemble:
        ensemble, self._candidates = enter_candidates(treatments, segments, self.settings)
        dropped = set(self.config.features) - set(self.population.features)
        self._candidates = {at: each.without(dropped) for at, each in self._candidates.items()}
        return self._fit((DEVELOPMENT,), profile, ensemble, self._candidates)

    def _fit(
        self,
        parts: tuple[int, ...],
        profile: DataProfile,
        ensemble: Ensemble,
        candidates: dict[int, Candidate],
    ) -> Ensemble:
        rows = SampleFilter(parts).of(self.population.frame).withColumns(self.label_columns)
        roles = {
            {LABEL: "labelCol", WEIGHT: "weightCol"}[name]: name for name in self.label_columns
        }
        folder = self.scratch / f"treated-{len(parts)}"
        ensemble, self._spark_models = spark_members.fit_spark_members(
            rows, roles, ensemble, candidates, folder
        )
        return self.table.run(self.on(parts, fit_members(profile, ensemble, candidates)))

    @contextmanager
    def _with_member_scores(self, ensemble: Ensemble, columns: list[str]) -> Iterator[Table]:
        frame, folder = self.population.frame, self.scratch / "member-scores"
        if self._spark_models:
            if not folder.exists():
                spark_members.with_member_scores(frame, ensemble, self._spark_models).write.parquet(
                    str(folder)
                )
            frame = frame.sparkSession.read.parquet(literal_path(folder))
        scores = [ensemble.members[place].column for place in self._spark_models]
        with open_table(
            frame, [*self.population.fitting_columns, *columns, *scores], self.config.execution
        ) as table:
            yield table

    def choose(
        self, profile: DataProfile, ensemble: Ensemble
    ) -> tuple[Ensemble, dict[str, pd.DataFrame]]:
        """Also measures, in the same pass, how far each column moves between samples."""
        count = partial(ensemble.treatments.bins.count, weight=profile.roles.weight)
        fits: dict[Any, Fit[Any]] = {part: self.on((part,), total(count)) for part in range(3)}
        fits["choice"] = self.on((IN_TIME,), choose(profile, ensemble, self.settings))
        with self._with_member_scores(ensemble, []) as table:
            done = table.run(together(fits))
        samples = self.config.split.samples
        stability = pd.DataFrame(
            {"column": name}
            | {f"psi_{samples[part]}": psi(counts, done[part][name]) for part in (IN_TIME, TEST)}
            for name, counts in done[DEVELOPMENT].items()
        )
        baseline = baseline_table(ensemble.treatments.bins, done[DEVELOPMENT])
        return done["choice"], {"stability": stability, "baseline": baseline}

    def score(self, ensemble: Ensemble, also: Sequence[Option]) -> ScoredRows:
        """By the chosen model, and by these options."""
        with self._with_member_scores(
            ensemble, carried_columns(self.config, self.population)
        ) as table:
            return score_rows(table, self.population, ensemble, also, self.config, self.scratch)

    def refit(self, ensemble: Ensemble) -> Ensemble:
        """The chosen members on all samples. Treatments, segments and blend weights stay."""
        everything = (DEVELOPMENT, IN_TIME, TEST)
        candidates = {place: self._candidates[place] for place in ensemble.in_use()}
        return self._fit(everything, self.survey(everything), ensemble, candidates)

    def facts(self, ensemble: Ensemble) -> dict[str, Any]:
        return {
            "refit": self.config.refit,
            "notes": ensemble.notes(),
            "inputs": self.population.assembled.inputs,
        }

    def preparation(self) -> ScoringInputs:
        return ScoringInputs.of(self.config, self.population.assembled, self.population.features)

    def save_members(
        self, ensemble: Ensemble, run: StoragePath, challengers: bool = False
    ) -> Ensemble:
        """Saves the Spark ML members in use, and returns the ensemble without unused models."""
        used = ensemble.in_use()
        spark_members.save_members(
            {at: each for at, each in self._spark_models.items() if at in used}, run / MODEL
        )
        members = (
            each
            if at in used or (challengers and each.segment is None)
            else replace(each, model=None)
            for at, each in enumerate(ensemble.members)
        )
        return replace(ensemble, members=tuple(members))
