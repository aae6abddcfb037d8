"""What drives the income model, and what each simpler or richer model would give."""

from functools import partial

import numpy as np
import pandas as pd

from obligor.algorithms.ensemble.amounts import AmountCalibration
from obligor.algorithms.ensemble.competition import Ensemble
from obligor.algorithms.metrics.accuracy import PairsOf, window_accuracy
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, through, together
from obligor.data.population import TARGET
from obligor.data.samples import TEST, drawn_share
from obligor.workflows.common.drivers import find_drivers
from obligor.workflows.common.scored_rows import option_score
from obligor.workflows.common.trainer import ModelTrainer

_RIVAL_ROWS = 100_000
"""Every candidate scores these, and they fix a WPE-20 to a sixth of a point."""


def explain(
    trainer: ModelTrainer, ensemble: Ensemble, calibration: AmountCalibration
) -> dict[str, pd.DataFrame]:
    def figures(rows: ColumnBatch, scores: np.ndarray) -> dict[str, np.ndarray]:
        estimate = calibration.estimate(scores)
        return {"actual": np.log(rows.number(TARGET)), "estimate": np.log(estimate)}

    tested = trainer.population.scorable_rows(TEST)
    fits: dict[str, Fit] = {
        "drivers": find_drivers(ensemble, tested, figures),
        "rivals": through(
            partial(drawn_share, _RIVAL_ROWS / tested), _rivals(ensemble, calibration)
        ),
    }
    done = trainer.run_scoring(ensemble, trainer.on((TEST,), together(fits)))
    shapes = done["drivers"]["shapes"]
    shapes[["actual", "estimate"]] = np.exp(shapes[["actual", "estimate"]])  # Geometric means.
    return done["drivers"] | {"challengers": done["rivals"]}


def _rivals(ensemble: Ensemble, calibration: AmountCalibration) -> Fit[pd.DataFrame]:
    options = ensemble.global_options
    names = ["champion", *(option.name for option in options)]
    columns = list(map(option_score, range(len(names))))

    def estimated(rows: ColumnBatch) -> ColumnBatch:
        _, scores = ensemble.predict(rows, options)
        return rows.with_numbers(**dict(zip(columns, calibration.estimate(scores), strict=True)))

    fits = {name: window_accuracy(PairsOf(TARGET, name), [20]) for name in columns}
    shares = yield from through(estimated, together(fits))
    return pd.DataFrame({"model": names, "wpe_20": np.concatenate(list(shares.values()))})
