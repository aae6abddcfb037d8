"""The steps that supervised jobs share: treat, segment, fit candidates, choose, score and refit."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import pandas as pd
from pyspark.ml import Transformer
from pyspark.sql import Column

from obligor.algorithms.ensemble.choice import choose
from obligor.algorithms.ensemble.competition import (
    Ensemble,
    Option,
    enter_candidates,
    find_ratios,
    fit_members,
)
from obligor.algorithms.ensemble.folds import compete_on_folds
from obligor.algorithms.ensemble.segments import fit_segments
from obligor.algorithms.metrics.stability import psi
from obligor.algorithms.preprocessing.design import Design
from obligor.algorithms.preprocessing.profile import DataProfile, Roles, profile_data
from obligor.algorithms.preprocessing.treatments import fit_treatments
from obligor.algorithms.training_rows import sample_share
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together, total
from obligor.core.paths import StoragePath, spark_address
from obligor.core.progress import Steps
from obligor.core.reserved import LABEL, WEIGHT
from obligor.data.population import DEVELOPMENT, HASH, IN_TIME, TEST, Population, SampleFilter
from obligor.data.scoring_inputs import ScoringInputs
from obligor.engine.frames import kinds
from obligor.engine.sampled import SampledTable
from obligor.engine.table import LocalTable, Table, open_table
from obligor.engine.transfer import read_scratch
from obligor.errors import ObligorError
from obligor.models import spark_members
from obligor.models.spark_classifiers import check_classifier
from obligor.runs.folder import MODEL
from obligor.settings.job import JobConfig
from obligor.settings.segments import Candidate, CompetitionSettings, SparkLearner
from obligor.workflows.common.exhibits import baseline_table
from obligor.workflows.common.scored_rows import ScoredRows, carried_columns, score_rows

T = TypeVar("T")
_KEPT_ROWS = 201_000
"""Just over the largest sample that a default asks for."""
_SPARK_PARAMS = {LABEL: "labelCol", WEIGHT: "weightCol"}


@dataclass(frozen=True)
class Competition:
    profile: DataProfile
    """Of the rows that the models were fitted on."""
    ensemble: Ensemble
    tables: dict[str, pd.DataFrame]
    """Each column's stability between samples, and the baseline for `obligor monitor`."""


def folds_of(settings: CompetitionSettings, config: JobConfig, population: Population) -> int:
    rows = sum(map(population.scorable_rows, (DEVELOPMENT, IN_TIME)))
    return settings.folds_for(rows, holds_back=config.split.is_changed("in_time"))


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
    adjust_coded: Callable[[DataProfile, Design], Design] = field(default=lambda _, coded: coded)
    """Lets a job add to the categories that points tables can tell apart."""
    _candidates: dict[int, Candidate] = field(default_factory=dict)
    _spark_models: dict[int, Transformer] = field(default_factory=dict)
    _out_of_fold: Ensemble | None = None

    def __post_init__(self) -> None:
        for candidate in self.settings.entered:
            if isinstance(candidate.settings, SparkLearner):
                estimator = spark_members.build_estimator(candidate)  # Fails before any fit.
                if self.settings.binary:
                    check_classifier(estimator, candidate.name, WEIGHT in self.label_columns)

    def on(self, parts: tuple[int, ...], fit: Fit[T]) -> Fit[T]:
        return through(SampleFilter(parts), through(self.with_label, fit))

    def _with_sample(self, parts: tuple[int, ...]) -> Table:
        """The table, for fits on these samples alone."""
        if isinstance(self.table, LocalTable):
            return self.table
        population = self.population
        rows = sum(map(population.scorable_rows, parts))
        share = sample_share(_KEPT_ROWS, len(population.features), rows)
        names = list(dict.fromkeys(population.fitting_columns))
        return SampledTable(self.table, names, HASH, SampleFilter(parts), share)

    def _profile(self, table: Table, parts: tuple[int, ...]) -> DataProfile:
        weight = WEIGHT if WEIGHT in self.label_columns else None
        roles = Roles(self.population.numbers, self.population.texts, LABEL, weight, HASH)
        profiling = profile_data(roles, self.config.treatments.special_codes)
        try:
            return table.run(self.on(parts, profiling))
        except ObligorError as mistake:
            raise ObligorError(f"{self.config.data.label}: {mistake}") from None

    @property
    def folds(self) -> int:
        """Without any, the in-time rows are held back to choose and calibrate."""
        return folds_of(self.settings, self.config, self.population)

    @property
    def fitted_parts(self) -> tuple[int, ...]:
        return (DEVELOPMENT, IN_TIME) if self.folds else (DEVELOPMENT,)

    def compete(self, steps: Steps) -> Competition:
        parts = self.fitted_parts
        table = self._with_sample(parts)
        with steps("Treating the columns"):
            profile = self._profile(table, parts)
            stored_as = kinds(self.population.assembled.frame, self.population.numbers)
            dates = [name for name, kind in stored_as.items() if kind == "date"]
            ratios = table.run(self.on(parts, find_ratios(profile, self.settings, dates)))
            treating = fit_treatments(profile, self.config.treatments, ratios)
            treatments = table.run(self.on(parts, treating))
            treatments = replace(treatments, coded=self.adjust_coded(profile, treatments.coded))
        with steps("Growing the segments"):
            growing = fit_segments(profile, treatments.raw, treatments.treated, self.settings)
            segments = table.run(self.on(parts, growing))
        with steps("Fitting the candidates"):
            ensemble, candidates = enter_candidates(treatments, segments, self.settings)
            dropped = set(self.config.features) - set(self.population.features)
            for index, candidate in candidates.items():
                self._candidates[index] = candidate.without(dropped)
            if self.folds:
                fit = compete_on_folds(
                    profile, ensemble, self._candidates, self.settings, self.folds
                )
                ensemble, self._out_of_fold = table.run(self.on(parts, fit))
            else:
                ensemble = self._fit(table, parts, profile, ensemble, self._candidates)
        with steps("Choosing the model"):
            return self._choose(profile, ensemble)

    def _fit(
        self,
        table: Table,
        parts: tuple[int, ...],
        profile: DataProfile,
        ensemble: Ensemble,
        candidates: dict[int, Candidate],
    ) -> Ensemble:
        rows = SampleFilter(parts).of(self.population.frame).withColumns(self.label_columns)
        roles = {_SPARK_PARAMS[name]: name for name in self.label_columns}
        folder = self.scratch / f"treated-{len(parts)}"
        ensemble, self._spark_models = spark_members.fit_spark_members(
            rows, roles, ensemble, candidates, folder
        )
        fitting = fit_members(profile, ensemble, candidates, same_rows=parts == self.fitted_parts)
        return table.run(self.on(parts, fitting))

    @contextmanager
    def _with_member_scores(self, ensemble: Ensemble, columns: list[str]) -> Iterator[Table]:
        frame = self.population.frame
        folder = self.scratch / "member-scores"
        if self._spark_models:
            if not folder.exists():
                scored = spark_members.with_member_scores(frame, ensemble, self._spark_models)
                scored.write.parquet(spark_address(folder))
            frame = read_scratch(frame.sparkSession, folder)
        scores = [ensemble.members[index].column for index in self._spark_models]
        read = [*self.population.fitting_columns, *columns, *scores]
        with open_table(frame, read, self.config.execution) as table:
            yield table

    def run_scoring(self, ensemble: Ensemble, fit: Fit[T]) -> T:
        """Runs a fit whose kernels score rows with any of the members."""
        if not self._spark_models:
            return self.table.run(fit)
        with self._with_member_scores(ensemble, []) as table:
            return table.run(fit)

    def _choose(self, profile: DataProfile, ensemble: Ensemble) -> Competition:
        """Also measures, in the same pass, how far each column moves between samples."""
        count = partial(ensemble.treatments.bins.count, weight=profile.roles.weight)
        fits: dict[Any, Fit[Any]] = {part: self.on((part,), total(count)) for part in range(3)}
        if not self.folds:
            choosing = choose(profile, ensemble, self._candidates, self.settings)
            fits["choice"] = self.on((IN_TIME,), choosing)
        done = self.run_scoring(ensemble, together(fits))
        samples = self.config.split.samples
        stability = pd.DataFrame(
            {"column": name}
            | {f"psi_{samples[part]}": psi(counts, done[part][name]) for part in (IN_TIME, TEST)}
            for name, counts in done[DEVELOPMENT].items()
        )
        baseline = baseline_table(ensemble.treatments.bins, done[DEVELOPMENT])
        return Competition(
            profile, done.get("choice", ensemble), {"stability": stability, "baseline": baseline}
        )

    def score(self, ensemble: Ensemble, also: Sequence[Option]) -> ScoredRows:
        """By the chosen model, and by these options."""
        carried = carried_columns(self.config, self.population)
        with self._with_member_scores(ensemble, carried) as table:
            return score_rows(
                table, self.population, ensemble, also, self._out_of_fold, self.config, self.scratch
            )

    def refit(self, ensemble: Ensemble, steps: Steps) -> Ensemble:
        """If the config asks, the chosen members on all samples. Treatments and blends stay."""
        if not self.config.refit:
            return ensemble
        everything = (DEVELOPMENT, IN_TIME, TEST)
        candidates = {index: self._candidates[index] for index in ensemble.in_use()}
        with steps("Refitting on all labelled rows"):
            table = self._with_sample(everything)
            return self._fit(
                table, everything, self._profile(table, everything), ensemble, candidates
            )

    def facts(self, ensemble: Ensemble, notes: Sequence[str]) -> dict[str, Any]:
        return {
            "refit": self.config.refit,
            "folds": self.folds,
            "ratios": [ratio.name for ratio in ensemble.treatments.ratios],
            "notes": [*ensemble.notes(), *notes],
            "selected": self.population.features,
            "inputs": self.population.assembled.inputs,
        }

    def scoring_inputs(self) -> ScoringInputs:
        return ScoringInputs.of(self.config, self.population.assembled, self.population.features)

    def save_members(
        self, ensemble: Ensemble, run: StoragePath, challengers: bool = False
    ) -> Ensemble:
        """Saves the Spark ML members in use, and returns the ensemble without unused models."""
        used = ensemble.in_use()
        saved = {index: model for index, model in self._spark_models.items() if index in used}
        spark_members.save_members(saved, run / MODEL)
        members = (
            member
            if index in used or (challengers and member.segment is None)
            else replace(member, model=None)
            for index, member in enumerate(ensemble.members)
        )
        return replace(ensemble, members=tuple(members))
