"""The saved bad-account model."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from pyspark.sql import types as T
from scipy.special import expit

from obligor.algorithms.ensemble.calibration import Calibration
from obligor.algorithms.learners.points import PointsScale
from obligor.core.columns import ColumnBatch
from obligor.core.sql import number, probability
from obligor.core.stored import stored
from obligor.data.scoring_inputs import REASON
from obligor.errors import ObligorError, suggest
from obligor.workflows.common.model import EnsembleModel

_REASONS = [f"reason_{rank}" for rank in range(1, 5)]
"""Regulation B's commentary finds more than four unlikely to help an applicant."""
OUTPUTS: dict[str, T.DataType] = {
    "pd": T.DoubleType(),
    "score": T.DoubleType(),
    **dict.fromkeys([*_REASONS, REASON], T.StringType()),
}


@stored("bad_account")
@dataclass(frozen=True)
class BadAccountModel(EnsembleModel):
    outputs: ClassVar = OUTPUTS

    calibration: Calibration
    challenger_calibrations: tuple[Calibration, ...]
    """For each of the ensemble's global options."""
    scale: PointsScale
    wording: dict[str, str]
    """For each raw column."""

    def challenger(self, name: str) -> "BadAccountModel":
        options = self.ensemble.global_options
        names = [option.name for option in options]
        if name not in names:
            raise ObligorError(
                f"The run has no candidate {name!r}.{suggest(name, names)} It has: "
                f"{', '.join(names)}."
            )
        index = names.index(name)
        ensemble = replace(self.ensemble, chosen=(options[index],) * len(self.ensemble.chosen))
        return replace(self, ensemble=ensemble, calibration=self.challenger_calibrations[index])

    def score(self, rows: ColumnBatch) -> dict[str, np.ndarray]:
        _, (raw_score,) = self.ensemble.predict(rows)
        log_odds = self.calibration.apply(raw_score)
        reasons = dict(zip(_REASONS, self._reasons(rows), strict=True))
        return {"pd": expit(log_odds), "score": self.scale.points(log_odds)} | reasons

    def _reasons(self, rows: ColumnBatch) -> np.ndarray:
        """The wordings that raise each row's risk most above the average row's, then None."""
        wordings, group = np.unique(
            [self.wording[name] for name in self.ensemble.treatments.inputs.names],
            return_inverse=True,
        )
        raised = np.zeros((len(rows), len(wordings) + len(_REASONS)))
        # Rounded, so that the batch that a row is in cannot break a tie.
        raised[:, : len(wordings)] = (
            self.ensemble.contributions(rows) @ np.eye(len(wordings))[group]
        ).round(10)
        top = np.argsort(-raised, axis=1, kind="stable")[:, : len(_REASONS)]
        texts = np.array([*wordings.tolist(), None], object)
        return texts[np.where(np.take_along_axis(raised, top, axis=1) > 0, top, -1)].T

    def outputs_sql(self, segment: str, score: str) -> dict[str, str]:
        log_odds = (
            f"({number(self.calibration.intercept)} + {number(self.calibration.slope)} * {score})"
        )
        return {
            "pd": probability(log_odds),
            "score": f"{number(self.scale.offset)} - {number(self.scale.factor)} * {log_odds}",
        }
