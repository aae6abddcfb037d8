"""The bad-account job's config."""

from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from obligor.settings.base import Share
from obligor.settings.histories import Label
from obligor.settings.job import JobConfig
from obligor.settings.learners import PointsSettings
from obligor.settings.segments import ClassifierCompetitionSettings
from obligor.settings.selection import FunnelSettings, PlaceboSettings
from obligor.settings.sources import Names

_PAPERS = PlaceboSettings(from_columns=40).model_dump()


class BadAccountConfig(JobConfig):
    """The bad-account job's own keys."""

    scores_blank_rows: ClassVar[bool] = True

    label: Label | None = None
    """Builds the target from a history. `target` is then left out."""
    outcome_months: int = Field(12, ge=0)
    """How long a ready-made target takes to mature."""
    purge: bool = True
    """Leave out training rows whose label matures after the test sample starts."""
    weight: str | None = None
    """The column of sampling weights."""
    population_bad_rate: Share | None = None
    """If goods or bads were sampled, the true bad rate. Rows are weighted back to it."""
    protected: Names = ()
    """Columns that are refused as features, and by which outcomes are compared."""
    selection: FunnelSettings | None = None
    """By default the paper's, from 40 features on. `true` is the whole funnel, and `false` none."""
    model: ClassifierCompetitionSettings = Field(default_factory=ClassifierCompetitionSettings)
    """Segments and learners."""
    points: PointsSettings = PointsSettings()
    """The scale of `score`."""
    reasons: dict[str, str] = {}
    """Wording for columns or patterns. Columns of one wording are one reason."""
    approval_rate: Share = 0.8
    """Sets the cut-off at which protected groups are compared."""
    leak_auc: Share = 0.9
    """A column whose AUC alone is above this is named as a likely leak."""

    @model_validator(mode="before")
    @classmethod
    def _implied(cls, given: Any) -> Any:
        if given.get("label") is not None and "target" in given:
            raise ValueError("give `target` or `label`, not both.")
        implied = {"target": "bad label"} if given.get("label") is not None else {}
        stated = given.get("selection", {})
        return (
            given | implied | ({"selection": _PAPERS | stated} if isinstance(stated, dict) else {})
        )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        titles = [history.title for history in self.histories]
        if self.label and self.label.history not in (
            titles if len(titles) != 1 else [*titles, None]
        ):
            raise ValueError(
                f"label.history must name one of the histories ({', '.join(titles) or 'none'})."
            )
        self.refuse_barred(self.features)
        return self

    def barred(self) -> dict[str, str]:
        return super().barred() | dict.fromkeys(self.protected, "protected")

    def outcome(self) -> Label | None:
        return self.label

    def training_columns(self) -> list[str]:
        names = [
            name for name in super().training_columns() if not self.label or name != self.target
        ]
        return [*names, *self.protected, *filter(None, [self.weight])]

    def expected_kinds(self) -> dict[str, str]:
        """The target may be Y/N, so it is read as text."""
        weight = {self.weight: "number"} if self.weight else {}
        return super().expected_kinds() | weight | {self.target: "text"}
