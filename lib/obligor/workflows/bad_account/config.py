"""The bad-account job's config."""

from typing import Any, ClassVar, Self

from pydantic import Field, FiniteFloat, model_validator

from obligor.settings.base import Settings, Share, require_matches
from obligor.settings.fairness import AlternativeSearch, Protected
from obligor.settings.histories import Label
from obligor.settings.job import JobConfig
from obligor.settings.learners import BinEdits, PointsSettings, ScoreSettings
from obligor.settings.reasons import AdverseActionSettings, ColumnReason, reason_codes
from obligor.settings.segments import ClassifierCompetitionSettings
from obligor.settings.selection import FunnelSettings, PlaceboSettings
from obligor.settings.sources import Location

_PAPERS_FUNNEL = PlaceboSettings().model_dump()
_FUNNEL_FROM_COLUMNS = 40
"""Fewer features than this are taken to have been chosen by hand."""
_NEED_NO_FUNNEL = {"bar", "force", "groups"}


class Profit(Settings):
    """What an approved account is worth, on average."""

    gain: float = Field(gt=0, allow_inf_nan=False)
    """Earned on a good account."""
    loss: float = Field(gt=0, allow_inf_nan=False)
    """Lost on a bad account."""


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
    vintage: str | None = None
    """The column of dates for results by vintage. If unset, that of the snapshot or the split."""
    protected: Protected = {}
    """Attributes that are refused as features, and by which outcomes are compared."""
    alternatives: AlternativeSearch = AlternativeSearch()
    """The search for models of less disparity between protected groups."""
    selection: FunnelSettings | None = None
    """By default the paper's, from 40 features on. `true` is the whole funnel, and `false` none."""
    model: ClassifierCompetitionSettings = Field(default_factory=ClassifierCompetitionSettings)
    """Segments and learners."""
    points: ScoreSettings = ScoreSettings()
    """The scale of `score`, whether points are whole, and any that you set."""
    bins_from: Location | None = None
    """A run whose bins are kept, for every column that this config does not edit."""
    cut_off: FiniteFloat | None = None
    """The least score that is approved. Scores then come with a `decision`."""
    adverse_action: AdverseActionSettings = AdverseActionSettings()
    """How reasons are ranked."""
    reasons: dict[str, ColumnReason] = {}
    """Wording for columns or patterns. Columns of one wording are one reason."""
    approval_rate: Share = 0.8
    """Without `cut_off`, sets the one at which protected groups are compared."""
    profit: Profit | None = None
    """Adds profit to the report's score bands."""

    @model_validator(mode="before")
    @classmethod
    def _implied(cls, given: Any) -> Any:
        if given.get("label") is not None and "target" in given:
            raise ValueError("give `target` or `label`, not both.")
        implied: dict[str, Any] = {"target": "bad label"} if given.get("label") is not None else {}
        stated = given.get("selection", {})
        if isinstance(stated, dict):
            least = 0 if stated.keys() - _NEED_NO_FUNNEL else _FUNNEL_FROM_COLUMNS
            implied["selection"] = _PAPERS_FUNNEL | {"from_columns": least} | stated
        return given | implied

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        titles = [history.title for history in self.histories]
        accepted = [*titles, None] if len(titles) == 1 else titles
        if self.label and self.label.history not in accepted:
            raise ValueError(
                f"label.history must name one of the histories ({', '.join(titles) or 'none'})."
            )
        self.refuse_barred(self.features)
        return self

    @model_validator(mode="after")
    def _points_agree(self) -> Self:
        fields = set(PointsSettings.model_fields)
        scales = (PointsSettings().model_dump(), self.points.model_dump(include=fields))
        tables = [each for each in self.model.entered if isinstance(each.settings, BinEdits)]
        for candidate in tables:
            if candidate.settings.model_dump(include=fields) not in scales:
                raise ValueError(f"model: give {candidate.name}'s scale under `points`.")
        if self.bins_from and not tables:
            raise ValueError("bins_from: no candidate is a scorecard, so none has bins.")
        contenders = self.model.learners or self.model.candidates
        is_one = len(contenders) == self.model.first_layer * self.model.second_layer == 1
        if self.points.set and not (is_one and contenders[0] in tables):
            raise ValueError("points.set: fix the champion, with `model: {learners: [scorecard]}`.")
        if self.adverse_action.reference == "cut_off" and self.cut_off is None:
            raise ValueError("adverse_action.reference: there is no `cut_off` to be near.")
        reason_codes(self.reasons)
        return self

    def idle_settings(self) -> dict[str, str]:
        idle = super().idle_settings()
        if self.label:
            idle["outcome_months"] = "beside `label`, which has its own `months`"
        if not self.protected:
            idle |= dict.fromkeys(["approval_rate", "alternatives"], "without `protected`")
        elif self.cut_off is not None:
            idle["approval_rate"] = "beside `cut_off`, at which the groups are compared"
        return idle

    def with_features(self, features: list[str]) -> Self:
        require_matches("reasons", self.reasons, features, "feature")
        require_matches("adverse_action", self.adverse_action.inquiries, features, "feature")
        return super().with_features(features)

    def protected_columns(self) -> list[str]:
        return [column for name, own in self.protected.items() for column in own.columns(name)]

    def vintage_date(self) -> str | None:
        return self.vintage or self.decision_date()

    def barred(self) -> dict[str, str]:
        protected = [*self.protected, *self.protected_columns()]
        return super().barred() | dict.fromkeys(protected, "protected")

    def outcome(self) -> Label | None:
        return self.label

    def training_columns(self) -> list[str]:
        names = [
            name for name in super().training_columns() if not self.label or name != self.target
        ]
        return [*names, *self.protected_columns(), *filter(None, [self.weight, self.vintage])]

    def expected_kinds(self) -> dict[str, str]:
        """The target may be Y/N, so it is read as text."""
        kinds = ({self.vintage: "time"} if self.vintage else {}) | super().expected_kinds()
        numbers = [self.weight] if self.weight else []
        for name, attribute in self.protected.items():
            if attribute.cuts or attribute.probabilities:
                numbers += attribute.columns(name)
        return kinds | dict.fromkeys(numbers, "number") | {self.target: "text"}
