"""A modeller's edits to bins, and those that `bins_from` takes over from an earlier run."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from obligor.algorithms.learners.points import PointsTable
from obligor.algorithms.preprocessing.binning import Bins
from obligor.algorithms.preprocessing.design import Design, LevelNumber, Term
from obligor.algorithms.preprocessing.profile import DataProfile
from obligor.algorithms.preprocessing.value_tests import MISSING, OTHER
from obligor.core.columns import category_key
from obligor.errors import ObligorError, suggest
from obligor.runs.folder import Run
from obligor.settings.learners import BinEdits, ScorecardSettings, TreeSettings
from obligor.settings.segments import Candidate, ClassifierCompetitionSettings
from obligor.workflows.bad_account.model import BadAccountModel
from obligor.workflows.common.scoring import saved_model

E = TypeVar("E", bound=BinEdits)


def points_tables(run: Run) -> list[PointsTable]:
    """The champion's first."""
    model = saved_model(run)
    tables = []
    if isinstance(model, BadAccountModel):
        cards = (own.scorecard for own in (model, *model.challengers()))
        tables = [card.fitted for card in cards if card]
    if not tables:
        raise ObligorError(f"The run {run.path} has no points table, so it has no bins to keep.")
    return tables


def as_edits(bins: Bins) -> dict[str, Any]:
    """The settings that give these very bins."""

    def written(value: float | None) -> str:
        if value is None:
            return MISSING
        return repr(value) if bins.levels is None else (*bins.levels, OTHER)[int(value)]

    edits: dict[str, Any] = {"cuts": bins.cuts, "codes": bins.special}
    if bins.levels is not None:
        edits = {"groups": tuple(tuple(bins.members(group)) for group in range(bins.ordinary))}
    if bins.scored_as:
        edits["merge"] = {written(code): written(value) for code, value in bins.scored_as}
    return edits | ({"valid": bins.valid} if bins.valid else {})


def with_bins_of(table: PointsTable, settings: E, features: Collection[str]) -> E:
    """Fills in what the settings leave open. A column that had no bins still has none."""
    own = settings.edits()
    edited = {name for by_column in own.values() for name in by_column}
    kept = {setting: dict(by_column) for setting, by_column in own.items()}
    # A column's own bins come before those that it has in a pair.
    binned = {bins.column: bins for each in reversed(table.characteristics) for bins in each.bins}
    for name in (name for name in features if name in binned):
        edits = as_edits(binned[name])
        if name in own["monotone"]:
            edits.pop("cuts" if "cuts" in edits else "groups")
        if "cuts" in edits and name in settings.valid:
            low, high = settings.valid[name]
            edits["cuts"] = tuple(cut for cut in edits["cuts"] if low < cut <= high)
        for setting, value in edits.items():
            kept[setting].setdefault(name, value)
    unbinned = [name for name in table.dropped if name in features and name not in edited]
    leave_out = tuple(dict.fromkeys([*settings.leave_out, *unbinned]))
    return settings.model_copy(update=kept | {"leave_out": leave_out})


def with_bins_from(
    run: Run, competition: ClassifierCompetitionSettings, features: Collection[str]
) -> ClassifierCompetitionSettings:
    """Each points learner takes the bins of the run's table of its own kind, if there is one."""
    tables = points_tables(run)
    ratios = _ratios_from(run, competition, features)
    features = [*features, *ratios]

    def frozen(candidate: Candidate) -> Candidate:
        if not isinstance(candidate.settings, BinEdits):
            return candidate
        is_boosted = not isinstance(candidate.settings, ScorecardSettings)
        alike = (table for table in tables if (table.regression is None) == is_boosted)
        settings = with_bins_of(next(alike, tables[0]), candidate.settings, features)
        return candidate.model_copy(update={"settings": settings, "in_folds": candidate})

    candidates = tuple(map(frozen, competition.candidates))
    learners = competition.learners and tuple(map(frozen, competition.learners))
    return competition.model_copy(
        update={"candidates": candidates, "learners": learners, "ratios": ratios}
    )


def _ratios_from(
    run: Run, competition: ClassifierCompetitionSettings, features: Collection[str]
) -> tuple[str, ...]:
    """The run's own, in place of a search. None may undo a tree's monotone constraint."""
    if not isinstance(competition.ratios, int):
        return competition.ratios
    allowed = set(features)
    for candidate in competition.entered:
        if isinstance(candidate.settings, TreeSettings):
            allowed -= candidate.settings.monotone.keys()
    earlier = saved_model(run).treatments.ratios
    kept = tuple(ratio.name for ratio in earlier if allowed.issuperset(ratio.columns))
    return kept[: competition.ratios]


def bin_edits(competition: ClassifierCompetitionSettings) -> list[BinEdits]:
    entered = (*(competition.learners or ()), *competition.candidates)
    return [each.settings for each in entered if isinstance(each.settings, BinEdits)]


def _grouped(edits: Iterable[BinEdits], column: str) -> list[str]:
    groups = (group for own in edits for group in own.groups.get(column, ()))
    return [category for group in groups for category in group if category != OTHER]


def naming_groups(
    stated: Sequence[BinEdits], frozen: Sequence[BinEdits], profile: DataProfile, coded: Design
) -> Design:
    """Tells apart every category that a group names, however rare it is in these rows."""

    def extended(term: Term) -> Term:
        if not isinstance(term, LevelNumber):
            return term
        seen = list(profile.levels[term.column])
        keys = {MISSING, *map(category_key, seen)}
        for category in _grouped(stated, term.column):
            if category_key(category) not in keys:
                raise ObligorError(
                    f"groups: no development row has {category!r} in {term.column}."
                    f"{suggest(category, seen)}"
                )
        named = {category_key(category): category for category in _grouped(frozen, term.column)}
        known = {MISSING, *map(category_key, term.known)}
        rare = [category for key, category in named.items() if key not in known]
        return replace(term, known=(*term.known, *rare), pooled=term.pooled + len(rare))

    return Design(tuple(map(extended, coded.terms)))
