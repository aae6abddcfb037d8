"""The config keys that every job has."""

import datetime
from typing import Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from obligor.errors import suggest
from obligor.settings.base import Seed, Settings, Share
from obligor.settings.expressions import Expression, columns_in, trace
from obligor.settings.features import TreatmentSettings
from obligor.settings.sources import Join, Names, Output, Source


class Split(Settings):
    """How rows are divided into development, in-time validation and test samples."""

    date: str | None = None
    """The column that dates each row. With it, the test sample is out of time."""
    out_of_time_from: float | datetime.date | None = None
    """The first date of the test sample."""
    in_time: Share = 0.15
    """The share of keys, before that date, on which models are chosen and calibrated."""
    test: Share = 0.15
    """The share of keys in the test sample, if there is no date."""
    seed: Seed = 0
    """Changes which keys go where."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.date is None) != (self.out_of_time_from is None):
            raise ValueError("`date` and `out_of_time_from` go together.")
        if self.date is None and self.in_time + self.test >= 1:
            raise ValueError("`in_time` and `test` leave no rows for development.")
        return self

    @property
    def samples(self) -> tuple[str, str, str]:
        return "development", "in_time", "out_of_time" if self.date else "test"


class JobConfig(Settings):
    """The keys of every job."""

    job: str
    """Which job to run."""
    data: Source
    """The main table."""
    key: Names = ()
    """Rows that share a key stay on one side of every split. Scores carry it."""
    joins: tuple[Join, ...] = ()
    """Further tables."""
    derive: dict[str, Expression] = {}
    """New columns, as Spark SQL. Each may use those before it."""
    target: str
    """The column to predict."""
    features: Names = Field(min_length=1)
    """Columns of numbers, text or dates."""
    exclude: dict[str, Expression] = {}
    """Named conditions that take rows out of the population, in this order."""
    unscorable: dict[str, Expression] = {}
    """Named conditions under which a row gets no score, in training and ever after."""
    split: Split = Split()
    """The samples."""
    treatments: TreatmentSettings = TreatmentSettings()
    """How raw columns become model inputs."""
    benchmark: str | None = None
    """The column of an older model's scores, to compare with."""
    refit: bool = False
    """After validation, train the chosen model again on all labelled rows."""
    execution: Literal["auto", "local", "spark"] = "auto"
    """Where fits run. `auto` fits small tables on the driver and others in Spark tasks."""
    output: Output
    """Where runs go."""

    @field_validator("joins")
    @classmethod
    def _joinable(cls, joins: tuple[Join, ...], info: ValidationInfo) -> tuple[Join, ...]:
        titles = [join.title for join in joins]
        if len(set(titles)) < len(titles):
            raise ValueError("two joins have the same name. Give each a `name`.")
        key = {name: name for name in info.data.get("key", ())}
        if not key and not all(join.key for join in joins):
            raise ValueError("a join needs a `key`, since the job has none.")
        return tuple(join.model_copy(update={"key": join.key or key}) for join in joins)

    @field_validator("features")
    @classmethod
    def _no_leak(cls, features: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        lowered = [name.lower() for name in features]
        for name in features:
            if lowered.count(name.lower()) > 1:
                raise ValueError(f"{name!r} is listed twice.")
            if name.lower() in map(str.lower, info.data.get("key", ())):
                raise ValueError(f"{name!r} is the key, and cannot be a feature too.")
            _refuse_target(name, [name], info)
        return features

    @field_validator("unscorable")
    @classmethod
    def _known_at_scoring(cls, rules: dict[str, str], info: ValidationInfo) -> dict[str, str]:
        for name, sql in rules.items():
            _refuse_target(name, columns_in(sql), info)
        return rules

    @field_validator("treatments")
    @classmethod
    def _of_features(cls, treatments: TreatmentSettings, info: ValidationInfo) -> TreatmentSettings:
        if "features" not in info.data:
            return treatments
        features = {name.lower(): name for name in info.data["features"]} | {"*": "*"}
        for name in (*treatments.special_codes, *treatments.categorical):
            if name.lower() not in features:
                raise ValueError(
                    f"{name!r} is not among the features.{suggest(name, features.values())}"
                )
        respelled = {
            "special_codes": {features[k.lower()]: v for k, v in treatments.special_codes.items()},
            "categorical": tuple(features[name.lower()] for name in treatments.categorical),
        }
        return treatments.model_copy(update=respelled)

    def scoring_columns(self) -> list[str]:
        """The columns, raw or derived, that scoring needs."""
        in_rules = [name for sql in self.unscorable.values() for name in columns_in(sql)]
        return [*self.key, *self.features, *in_rules]

    def training_columns(self) -> list[str]:
        in_rules = [name for sql in self.exclude.values() for name in columns_in(sql)]
        optional = filter(None, [self.split.date, self.benchmark])
        return [*self.scoring_columns(), self.target, *optional, *in_rules]

    def text_columns(self) -> list[str]:
        """Those that a CSV file gives as text, however much they look like numbers."""
        return [*self.key, *self.treatments.categorical]

    def uses_delta(self) -> bool:
        formats = [source.found_format() for source in (self.data, *self.joins)]
        return "delta" in (self.output.format, *formats)


def _refuse_target(name: str, columns: list[str], info: ValidationInfo) -> None:
    """Refuses what is made from the target, or from all that a derived target is made from."""
    target, derive = info.data.get("target"), info.data.get("derive", {})
    if target is None:
        return
    raw, derived = trace(columns, derive)
    used = set(map(str.lower, [*raw, *derived]))
    behind_target = set(map(str.lower, trace([target], derive)[0]))
    if target.lower() in used or (behind_target and behind_target <= used):
        raise ValueError(f"{name!r} gives away the target {target!r}, which is unknown at scoring.")
