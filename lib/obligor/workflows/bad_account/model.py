"""The saved bad-account model."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from pyspark.sql import types as T
from scipy.special import expit

from obligor.algorithms.ensemble.calibration import Calibration
from obligor.algorithms.learners.final_points import FinalPoints, to_whole
from obligor.algorithms.learners.points import PointsScale, PointsTable
from obligor.algorithms.reasons import Reasons
from obligor.core.columns import ColumnBatch
from obligor.core.sql import cases, number, probability
from obligor.core.stored import stored
from obligor.data.scoring_inputs import REASON
from obligor.errors import ObligorError, suggest
from obligor.export.points import APPROVE, DECLINE, Policy, pd_sql, points_sql
from obligor.export.terms import RawColumns
from obligor.workflows.common.model import EnsembleModel


def _from_format_1(fields: dict) -> dict:
    """It had one wording for each column."""
    reasons = Reasons.plain(fields.pop("wording"))
    return fields | {"reasons": reasons}


@stored("bad_account", _from_format_1)
@dataclass(frozen=True)
class BadAccountModel(EnsembleModel):
    calibration: Calibration
    challenger_calibrations: tuple[Calibration, ...]
    """For each of the ensemble's global options."""
    scale: PointsScale
    reasons: Reasons
    whole_points: bool = False
    set_points: dict[str, dict[str, float]] = field(default_factory=dict)
    """The modeller's own, for some of the champion's bins."""
    cut_off: float | None = None
    reference: np.ndarray | None = None
    """The `merits` against which reasons are ranked, if not those of the average row."""
    challenger_references: tuple[np.ndarray, ...] = ()

    @property
    def outputs(self) -> dict[str, T.DataType]:  # type: ignore[override]
        decision = [] if self.cut_off is None else ["decision"]
        texts = dict.fromkeys([*decision, *self.reasons.outputs, REASON], T.StringType())
        return {"pd": T.DoubleType(), "score": T.DoubleType(), **texts}

    @cached_property
    def scorecard(self) -> FinalPoints | None:
        """The table of points, if the model is one such table and no more."""
        used = [self.ensemble.members[index].model for index in self.ensemble.in_use()]
        fitted = used[0]
        if len(used) > 1 or not isinstance(fitted, PointsTable) or not fitted.characteristics:
            return None
        return FinalPoints.of(
            self.treatments.coded,
            fitted,
            self.calibration,
            self.scale,
            self.whole_points,
            self.set_points,
        )

    def challenger(self, name: str) -> "BadAccountModel":
        options = self.ensemble.global_options
        names = [option.name for option in options]
        if name not in names:
            raise ObligorError(
                f"The run has no candidate {name!r}.{suggest(name, names)} It has: "
                f"{', '.join(names)}."
            )
        index = names.index(name)
        is_champion = all(own.weights == options[index].weights for own in self.ensemble.chosen)
        return replace(
            self,
            ensemble=replace(self.ensemble, chosen=(options[index],) * len(self.ensemble.chosen)),
            calibration=self.challenger_calibrations[index],
            set_points=self.set_points if is_champion else {},
            reference=self.challenger_references[index] if self.challenger_references else None,
        )

    def challengers(self) -> list["BadAccountModel"]:
        return [self.challenger(option.name) for option in self.ensemble.global_options]

    def pd_and_score(self, rows: ColumnBatch) -> dict[str, np.ndarray]:
        if self.scorecard:
            score = self.scorecard.score(rows)
            return {"pd": expit(self.scale.log_odds(score)), "score": score}
        _, (raw_score,) = self.ensemble.predict(rows)
        return on_scale(self.calibration.apply(raw_score), self.scale, self.whole_points)

    def score(self, rows: ColumnBatch) -> dict[str, np.ndarray]:
        outputs = self.pd_and_score(rows)
        if self.cut_off is not None:
            is_approved = outputs["score"] >= self.cut_off
            outputs["decision"] = np.where(is_approved, APPROVE, DECLINE).astype(object)
        return outputs | self.reasons.given(rows, self.columns, self.shortfalls(rows))

    @property
    def columns(self) -> list[str]:
        """Those of `shortfalls`. A column of a points model is there again for each pair."""
        if self.scorecard:
            return [part.column for part in self.scorecard.parts]
        return list(self.treatments.inputs.names)

    def merits(self, rows: ColumnBatch) -> np.ndarray:
        """Each characteristic's points, or by how much each column lowers a row's log odds."""
        if self.scorecard:
            return self.scorecard.by_characteristic(rows)
        # Rounded, so that the batch that a row is in cannot break a tie.
        return -self.ensemble.contributions(rows).round(10)

    @property
    def baselines(self) -> np.ndarray:
        """For each of `columns`, the merit below which it counts against a row."""
        if self.scorecard:
            reference = self.scorecard.mean_points() if self.reference is None else self.reference
            return self.scorecard.baselines(reference, self.reasons)
        return np.zeros(len(self.columns)) if self.reference is None else self.reference

    def shortfalls(self, rows: ColumnBatch) -> np.ndarray:
        """Rows by `columns`: how far each is below the reference."""
        merits = self.merits(rows)
        return self.baselines - (self.scorecard.by_part(merits) if self.scorecard else merits)

    def effects(self, row: ColumnBatch) -> dict[str, dict[str, object]]:
        """Contributions are to the calibrated log odds."""
        card = self.scorecard
        (shortfalls,) = self.shortfalls(row)
        if not card:
            (contributions,) = self.calibration.slope * self.ensemble.contributions(row)
            worst_first = np.argsort(-shortfalls, kind="stable")
            return {self.columns[i]: {"contribution": contributions[i]} for i in worst_first}
        (cells,) = card.cells(row)
        lost = np.bincount([part.characteristic for part in card.parts], shortfalls)
        ratios = {ratio.name: {"value": ratio.values(row)[0]} for ratio in card.ratios}
        return {
            card.names[index]: {
                **ratios.get(card.names[index], {}),
                "bin": card.characteristics[index].labels()[cells[index]],
                "points": card.points[index][cells[index]],
                "points_lost": round(lost[index], 2) + 0.0,  # Without the sign of -0.0.
            }
            for index in np.argsort(-lost, kind="stable")
        }

    def policy(self) -> Policy | None:
        if self.scorecard is None:
            return None
        return Policy(self.scorecard, self.reasons, self.baselines, self.cut_off)

    def sql(self, columns: RawColumns) -> dict[str, str]:
        policy = self.policy()
        return points_sql(columns, policy) if policy else super().sql(columns)

    def outputs_sql(self, segment: str, score: str) -> dict[str, str]:
        log_odds = (
            f"({number(self.calibration.intercept)} + {number(self.calibration.slope)} * {score})"
        )
        points = f"{number(self.scale.offset)} - {number(self.scale.factor)} * {log_odds}"
        outputs = {"pd": probability(log_odds), "score": points}
        if self.whole_points:
            points = f"CAST(FLOOR({points} + {number(0.5)}) AS DOUBLE)"
            outputs = {"pd": pd_sql(points, self.scale), "score": points}
        if self.cut_off is not None:
            approved = (f"{points} >= {number(self.cut_off)}", f"'{APPROVE}'")
            outputs["decision"] = cases([approved], f"'{DECLINE}'")
        return outputs


def on_scale(log_odds: np.ndarray, scale: PointsScale, whole: bool) -> dict[str, np.ndarray]:
    score = scale.points(log_odds)
    if whole:
        score = to_whole(score)
        log_odds = scale.log_odds(score)
    return {"pd": expit(log_odds), "score": score}
