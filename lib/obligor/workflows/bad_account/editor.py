"""Edits a run's scorecard in a notebook. The rows are read once, and each refit is in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import yaml

from obligor import plots
from obligor.algorithms.learners.final_points import FinalPoints
from obligor.algorithms.learners.points import PointsTable
from obligor.algorithms.learners.refitting import Refitter
from obligor.algorithms.learners.scorecard import Binned
from obligor.algorithms.metrics.ranking import Flagged, rank_scores
from obligor.algorithms.preprocessing.design import LevelNumber
from obligor.algorithms.preprocessing.woe import bin_table
from obligor.core.columns import ColumnBatch
from obligor.core.passes import run
from obligor.errors import ObligorError, suggest
from obligor.settings.base import validated
from obligor.settings.learners import BinningSettings, ScorecardSettings, ScoreSettings
from obligor.workflows.bad_account.edits import as_edits, with_bins_of
from obligor.workflows.bad_account.scorecard_report import draw_woe

_LIMITS = {"max_bins", "min_bin_share", "min_bin_bads", "fine_bins"}
"""The settings that steer the search for bins, and so mean nothing to bins that are kept."""
_BINS_SHOWN = ["bin", "rows", "bads", "bad_rate", "woe", "iv"]


@dataclass(frozen=True)
class _State:
    """What the modeller has asked for."""

    settings: ScorecardSettings
    points: ScoreSettings
    kept: PointsTable | None
    """The table whose bins hold for the columns that are not edited."""


@dataclass(frozen=True)
class _Version:
    state: _State
    card: FinalPoints
    scores: np.ndarray
    """Of the held-out rows."""


@dataclass(frozen=True)
class Change:
    """What an edit did, on held-out rows. It shows itself in a notebook."""

    auc: float
    auc_change: float
    p_value: float
    """DeLong's paired test of the change."""
    added: list[str]
    removed: dict[str, str]
    """The characteristics that left the model, each with the cause."""
    bins: pd.DataFrame | None

    def _headline(self) -> str:
        lines = [f"Held-out AUC {self.auc:.4f} ({self.auc_change:+.4f}, p = {self.p_value:.2g})."]
        lines += [f"{name} is now in the model." for name in self.added]
        lines += [f"{name} is now left out: {cause}." for name, cause in self.removed.items()]
        return " ".join(lines)

    def __repr__(self) -> str:
        table = "" if self.bins is None else "\n" + self.bins.round(3).to_string(index=False)
        return self._headline() + table


class ScorecardEditor:
    """A run's scorecard, to be edited one column at a time. `obligor.edit` opens it.

    Every figure is from development and in-time rows, so the test sample stays unseen.
    """

    def __init__(
        self,
        refitter: Refitter,
        table: PointsTable,
        settings: ScorecardSettings,
        points: ScoreSettings,
        config: Mapping[str, Any],
        is_sample: bool,
    ) -> None:
        self._is_sample = is_sample
        self._refitter = refitter
        self._config = config
        self._first_groups = settings.groups
        self._versions = [self._fit(_State(settings, points, table))]

    def _frozen(self, state: _State) -> ScorecardSettings:
        names = self._refitter.final.design.names
        return with_bins_of(state.kept, state.settings, names) if state.kept else state.settings

    def _with_groups(self, state: _State) -> ScorecardSettings:
        """Spells out the groups that were searched for here, as the job pools rare categories."""
        fitter = self._refitter.final
        groups = dict(state.settings.groups)
        for term in fitter.design.terms:
            is_changed = groups.get(term.name) != self._first_groups.get(term.name)
            if isinstance(term, LevelNumber) and (is_changed or not state.kept):
                best, *_ = fitter.trends(term.name, self._frozen(state))
                groups[term.name] = as_edits(best.bins)["groups"]
        return state.settings.model_copy(update={"groups": groups})

    def _fit(self, state: _State) -> _Version:
        return _Version(
            state, *self._refitter.fit(self._frozen(state), self._with_groups(state), state.points)
        )

    @property
    def _now(self) -> _Version:
        return self._versions[-1]

    def _change(self, before: _Version, column: str | None = None) -> Change:
        now = self._now
        held_out = self._refitter.held_out
        named = {"bad": held_out.y, "weight": held_out.weight}
        rows = ColumnBatch.of(named | {"now": -now.scores, "before": -before.scores})
        ranked = run(rank_scores(Flagged("bad", ("now", "before"), "weight"), 2), [rows])
        gain = ranked.difference(0, 1)
        dropped = now.card.fitted.dropped
        return Change(
            auc=ranked.each[0].auc,
            auc_change=gain.value,
            p_value=gain.p_value,
            added=[name for name in now.card.names if name not in before.card.names],
            removed={name: dropped[name] for name in before.card.names if name in dropped},
            bins=self.bins(column) if column else None,
        )

    def _apply(self, state: _State, column: str | None = None) -> Change:
        self._versions.append(self._fit(state))
        return self._change(self._versions[-2], column)

    def _binned(self, column: str) -> Binned:
        card = self._now.card
        names = self._refitter.final.design.names
        if column not in names:
            raise ObligorError(f"{column!r} is not a feature.{suggest(column, names)}")
        if column in card.names:
            index = card.names.index(column)
            return Binned(card.characteristics[index].bins[0], card.counts[index])
        return self._refitter.final.trends(column, self._frozen(self._now.state))[0]

    @property
    def auc(self) -> float:
        """On in-time rows, or out of fold where the run had folds."""
        return self._change(self._now).auc

    @property
    def table(self) -> pd.DataFrame:
        """Every characteristic's bins and points."""
        tables = {name: self.bins(name) for name in self._now.card.names}
        return pd.concat(tables, names=["column"]).reset_index(0).reset_index(drop=True)

    @property
    def left_out(self) -> dict[str, str]:
        """The features that are not in the model, each with the cause."""
        kept = self._now.state.kept
        wanted = set(self._frozen(self._now.state).leave_out) - {
            *self._now.state.settings.leave_out
        }
        earlier = {name: kept.dropped[name] for name in wanted} if kept else {}
        return self._now.card.fitted.dropped | earlier

    def bins(self, column: str) -> pd.DataFrame:
        """One column's bins, with their points if it is in the model."""
        bins, counts = self._binned(column)
        table = bin_table(column, bins.labels(), counts)[_BINS_SHOWN]
        table = table.assign(woe=bins.scorecard_woe(counts))
        card = self._now.card
        if column in card.names:
            table = table.assign(points=card.points[card.names.index(column)])
        return table.loc[sorted({rule.target for rule in bins.rules()})]

    def plot(self, column: str) -> "plots.Figure":
        """One column's weights of evidence."""
        bins = self.bins(column)
        return plots.drawn(lambda figure: draw_woe(figure.add_subplot(), column, bins))

    def edit(
        self,
        column: str,
        *,
        cuts: Sequence[float] | None = None,
        groups: Sequence[Sequence[str]] | None = None,
        monotone: int | str | None = None,
        codes: Sequence[float] | None = None,
        merge: Mapping[Any, Any] | None = None,
        valid: tuple[float, float] | None = None,
        points: Mapping[Any, float] | None = None,
    ) -> Change:
        """Changes one column, puts it in the model if it can be, and refits.

        Parameters
        ----------
        column
            A feature. With no other argument, its bins are searched for afresh.
        cuts, groups, monotone, codes, merge, valid
            The scorecard's settings of those names, for this column. Each replaces the last.
        points
            Your own points for some bins, by a bin's label or a value in it.
        """
        self._binned(column)
        state = self._now.state
        given = {"cuts": cuts, "groups": groups, "monotone": monotone}
        others = {"codes": codes, "merge": merge, "valid": valid}
        shapes: dict[str, object] = {
            name: value for name, value in given.items() if value is not None
        }
        stated = shapes | {name: value for name, value in others.items() if value is not None}
        if not stated and points is None:
            shapes = stated = {"monotone": "auto"}
        settings = state.settings.model_dump()
        for name in given if shapes else ():
            settings[name].pop(column, None)
        for name, value in stated.items():
            settings[name][column] = value
        settings["leave_out"] = [name for name in settings["leave_out"] if name != column]
        set_points = {name: own for name, own in state.points.set.items() if name != column}
        earlier = {} if stated else state.points.set.get(column, {})  # New bins, new points.
        if points:
            set_points[column] = {**earlier, **points}
        state = replace(
            state,
            settings=validated(ScorecardSettings, settings, column),
            points=validated(ScoreSettings, dict(state.points) | {"set": set_points}, column),
        )
        return self._apply(state, column)

    def drop(self, column: str) -> Change:
        """Leaves a column out, and refits."""
        self._binned(column)
        state = self._now.state
        leave_out = tuple(dict.fromkeys([*state.settings.leave_out, column]))
        set_points = {name: own for name, own in state.points.set.items() if name != column}
        return self._apply(
            replace(
                state,
                settings=state.settings.model_copy(update={"leave_out": leave_out}),
                points=state.points.model_copy(update={"set": set_points}),
            )
        )

    def set(self, **settings: object) -> Change:
        """Changes settings of the scorecard, such as `max_p_value`, or of `points`, and refits.

        A limit on bins, such as `min_bin_bads`, has all but your own cuts and groups found afresh.
        """
        state = self._now.state
        of_points = {
            name: settings.pop(name) for name in ScoreSettings.model_fields & settings.keys()
        }
        return self._apply(
            _State(
                validated(ScorecardSettings, dict(state.settings) | settings, "The scorecard"),
                validated(ScoreSettings, dict(state.points) | of_points, "points"),
                None if _LIMITS & settings.keys() else state.kept,
            )
        )

    def undo(self) -> Change:
        """Takes back the last change."""
        if len(self._versions) == 1:
            raise ObligorError("There is no change to take back.")
        return self._change(self._versions.pop())

    def config(self) -> dict[str, Any]:
        """The config from which `obligor.run` trains this scorecard on all the rows."""
        state = self._now.state
        settings = self._with_bins_found(state)
        learner = settings.model_dump(
            mode="json", exclude_defaults=True, exclude=set(ScoreSettings.model_fields)
        )
        model = {"candidates": [{"learner": "scorecard", **learner}], **self._config["model"]}
        config = {**self._config, "model": model}
        config["points"] = state.points.model_dump(mode="json", exclude_defaults=True)
        return {name: config[name] for name in config if state.kept or name != "bins_from"}

    def _with_bins_found(self, state: _State) -> BinningSettings:
        """Spells out the bins of a sample, which a search on all the rows would not find again."""
        if not self._is_sample:
            return self._with_groups(state)
        frozen = self._frozen(state)
        found = {setting: dict(own) for setting, own in state.settings.edits().items()}
        for name in self._now.card.names:
            if name not in (*frozen.cuts, *frozen.groups) or name in found["groups"]:
                for setting, value in as_edits(self._binned(name).bins).items():
                    found[setting][name] = value
        dropped = [name for name in self._now.card.fitted.dropped if name not in frozen.leave_out]
        leave_out = (*state.settings.leave_out, *dropped)
        return state.settings.model_copy(update=found | {"leave_out": leave_out})

    def yaml(self) -> str:
        """The same config as text. Data that was given as a DataFrame is left for you to name."""
        config = self.config()
        if not isinstance(config["data"], str | dict):
            config["data"] = "PATH"
        return yaml.safe_dump(config, sort_keys=False, allow_unicode=True, default_flow_style=None)
