"""The config keys that every job has."""

import datetime
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Literal, Self

from pydantic import PrivateAttr, ValidationInfo, field_validator, model_validator

from obligor.errors import ObligorError, suggest
from obligor.settings.base import (
    Settings,
    Share,
    matches,
    validated,
)
from obligor.settings.expressions import RowExpression, columns_in, is_made_from, trace
from obligor.settings.features import TreatmentSettings
from obligor.settings.histories import History, Label, Plan, Snapshot, TimeZone, WideHistory
from obligor.settings.selection import FunnelSettings
from obligor.settings.sources import Join, Linked, Names, Output, Source, Tracking
from obligor.settings.split import Split


class JobConfig(Settings):
    """The keys of every job."""

    scores_blank_rows: ClassVar[bool] = False
    """Whether a row with every feature missing is scored."""

    needs_features: ClassVar[bool] = True

    job: str
    """Which job to run."""
    about: dict[str, str] = {}
    """Free text for the report's first page, such as `name`, `owner` and `purpose`."""
    data: Source
    """The main table."""
    key: Names = ()
    """Rows that share a key stay on one side of every split. Scores carry it."""
    joins: tuple[Join, ...] = ()
    """Further tables."""
    snapshot: Snapshot | None = None
    """The main table's date, for as-of joins and histories."""
    time_zone: TimeZone = "UTC"
    """In which timestamps become dates and times of day. It is saved with the model."""
    histories: tuple[History, ...] = ()
    """Statement tables. All their features are used."""
    wide_history: WideHistory = WideHistory()
    """Statements in the main table's own columns. All their features are used."""
    derive: dict[str, RowExpression] = {}
    """New columns, as Spark SQL. Each may use those before it."""
    target: str
    """The column to predict."""
    features: Names = ()
    """Columns of numbers, text or dates. `*` stands for any text. Required without a history."""
    drop: Names = ()
    """Columns or patterns that the patterns of `features`, and the histories, leave out."""
    leak_auc: Share = 0.9
    """A column whose AUC alone is above this is a likely leak. For an amount, its rank R2."""
    exclude: dict[str, RowExpression] = {}
    """Named conditions that take rows out of the population, in this order."""
    unscorable: dict[str, RowExpression] = {}
    """Named conditions under which a row gets no score, in training and ever after."""
    split: Split = Split()
    """The samples."""
    selection: FunnelSettings | None = None
    """The selection funnel, on development rows. `true` runs it with its defaults."""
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
    mlflow: Tracking | None = None
    """Also log the run to MLflow. `true` does so with the defaults."""

    _by_pattern: tuple[str, ...] = PrivateAttr(())
    """Once patterns are spelled out, the features that the user did not name."""

    @model_validator(mode="before")
    @classmethod
    def _split_by_snapshot(cls, given: Any) -> Any:
        split = given.get("split")
        snapshot = given.get("snapshot")
        date = snapshot.get("date") if isinstance(snapshot, dict) else snapshot
        if isinstance(split, dict) and "out_of_time_from" in split and date:
            return given | {"split": {"date": date} | split}
        return given

    @field_validator("about", mode="before")
    @classmethod
    def _as_text(cls, given: Any) -> Any:
        """YAML reads a date, a flag or a list as such."""
        if not isinstance(given, dict):
            return given
        items = {
            name: value if isinstance(value, list) else [value]
            for name, value in given.items()
            if value is not None
        }
        return {name: ", ".join(map(str, values)) for name, values in items.items()}

    @field_validator("selection", "mlflow", mode="before")
    @classmethod
    def _on_or_off(cls, given: Any) -> Any:
        return {} if given is True else None if given is False else given

    @model_validator(mode="after")
    def _has_features(self) -> Self:
        if self.needs_features and not self.features and not self.plan().generated():
            raise ValueError("features: this setting is required.")
        dropped = set(map(str.lower, self.drop))
        for name in (*self.features, *self.implied_features()):
            if name.lower() in dropped:
                raise ValueError(f"drop: {name!r} is also asked for as a feature.")
        return self

    @model_validator(mode="after")
    def _all_obeyed(self) -> Self:
        if sentences := list(self.unobeyed()):
            raise ValueError(" ".join(sentences))
        return self

    def idle_settings(self) -> dict[str, str]:
        is_idle = self.split.date and not self.key
        return {"split.test": "with a date and no key"} if is_idle else {}

    @field_validator("joins", "histories")
    @classmethod
    def _joinable(cls, tables: tuple[Linked, ...], info: ValidationInfo) -> tuple[Linked, ...]:
        titles = [each.title for each in (*info.data.get("joins", ()), *tables)]
        if len(set(titles)) < len(titles):
            raise ValueError("two tables have the same name. Give each a `name`.")
        key = {name: name for name in info.data.get("key", ())}
        if not key and not all(each.key for each in tables):
            raise ValueError("each needs a `key`, since the job has none.")
        return tuple(each.model_copy(update={"key": each.key or key}) for each in tables)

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
        features = info.data.get("features", ["*"])
        wide_history = info.data.get("wide_history", WideHistory())
        if not info.data.get("histories") and not wide_history.columns:
            for name in (*treatments.special_codes, *treatments.categorical):
                if "*" not in name and not matches(name, features):
                    raise ValueError(
                        f"{name!r} is not among the features.{suggest(name, features)}"
                    )
        return treatments

    def with_features(self, features: list[str]) -> Self:
        """With these plain names as the features, and the treatments' patterns spelled out."""
        treatments = self.treatments.spelled_out(features)
        if self.selection:
            self.selection.check_features(features, self.implied_features())
        listed = self.model_copy(update={"features": tuple(features), "treatments": treatments})
        named = [*self.features, *self.treatments.categorical, *self.implied_features()]
        named += [*self.plan().generated(), *(self.selection.force if self.selection else ())]
        lowered = set(map(str.lower, named))
        listed._by_pattern = tuple(name for name in features if name.lower() not in lowered)
        return listed

    def unbarred(self, features: Iterable[str]) -> list[str]:
        return self.selection.unbarred(features) if self.selection else list(features)

    def matched_by_pattern(self) -> tuple[str, ...]:
        return self._by_pattern

    def decision_date(self) -> str | None:
        """The column of the date by which a row's features must have been known."""
        return self.snapshot.date if self.snapshot else self.split.date

    def plan(self) -> Plan:
        return validated(
            Plan, {name: getattr(self, name) for name in Plan.model_fields}, "snapshot"
        )

    def outcome(self) -> Label | None:
        """The label to build from a history, if the job has one."""

    def implied_features(self) -> list[str]:
        """Those that the job adds to the user's."""
        return []

    def outcome_columns(self) -> list[str]:
        """Those from which `obligor monitor` reads outcomes."""
        return [] if self.outcome() else [self.target]

    def barred(self) -> dict[str, str]:
        """The columns that no feature may be made from, each with what it is."""
        return {self.target: "the target"}

    def refuse_barred(self, features: Sequence[str]) -> None:
        sql = [each for history in self.histories for each in history.columns.values()]
        sql += [each for months in self.wide_history.columns.values() for each in months]
        columns = [*features, *(name for each in sql for name in columns_in(each))]
        for name, role in self.barred().items():
            if is_made_from(columns, name, self.derive):
                raise ObligorError(
                    f"features: {name!r} is {role}, so no feature may be made from it."
                )

    def identifiers(self) -> list[str]:
        """The columns that scores carry."""
        dated = [self.snapshot.date] if self.snapshot else []
        return [
            *self.key,
            *(name for name in dated if not matches(name, (*self.key, *self.features))),
        ]

    def scoring_columns(self) -> list[str]:
        """The columns, raw or derived, that scoring needs."""
        in_rules = [name for sql in self.unscorable.values() for name in columns_in(sql)]
        return [
            *self.identifiers(),
            *(name for name in self.features if "*" not in name),
            *in_rules,
        ]

    def training_columns(self) -> list[str]:
        in_rules = [name for sql in self.exclude.values() for name in columns_in(sql)]
        in_rules += self.selection.columns_read() if self.selection else []
        optional = filter(None, [self.split.date, self.benchmark])
        return [*self.scoring_columns(), self.target, *optional, *in_rules]

    def reserved_columns(self) -> list[str]:
        """Those that no pattern of features takes in."""
        roles = self.model_copy(
            update={"features": (), "exclude": {}, "unscorable": {}, "selection": None}
        ).training_columns()
        keys = [key for each in (*self.joins, *self.histories) for key in each.key or ()]
        roles += filter(None, [self.selection.date if self.selection else None])
        return [*roles, *keys, *trace(list(self.barred()), self.derive)[0]]

    def text_columns(self) -> list[str]:
        """Those that a CSV file gives as text, however much they look like numbers."""
        return [*self.key, *self.treatments.categorical]

    def expected_kinds(self) -> dict[str, str]:
        kinds = dict.fromkeys(self.text_columns(), "text")
        kinds |= dict.fromkeys(filter(None, [self.target, self.benchmark]), "number")
        dates = [self.split.date, self.selection.date if self.selection else None]
        kinds |= dict.fromkeys(filter(None, dates), "time")
        if self.split.date and isinstance(self.split.out_of_time_from, datetime.date):
            kinds[self.split.date] = "date"
        return kinds

    def sources(self) -> tuple[Source, ...]:
        """The main table, then the joins, then the histories."""
        return self.data, *self.joins, *self.histories


def _refuse_target(name: str, columns: list[str], info: ValidationInfo) -> None:
    target = info.data.get("target")
    if target and is_made_from(columns, target, info.data.get("derive", {})):
        raise ValueError(f"{name!r} gives away the target {target!r}, which is unknown at scoring.")
