"""The forecasters that a config can name. `obligor check` reads this, so it loads no maths."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from obligor.settings import survival
from obligor.settings.base import Settings

if TYPE_CHECKING:
    from obligor.algorithms.training_rows import TrainingSchema
    from obligor.core.passes import Fit
    from obligor.lending.forecasters import HazardFitter, Hazards

S = TypeVar("S", bound=Settings)


@dataclass(frozen=True)
class Forecaster(Generic[S]):
    settings: type[S]
    fit: Callable[[HazardFitter, TrainingSchema, S], Fit[Hazards]]
    monthly: bool = False
    """Whether it models each month, and so can follow scenarios and keep payoffs alive."""
    reads_raw_columns: bool = False
    """Trees need no treatments."""
    assumes_proportional_hazards: bool = False
    """The report then tests that."""


FORECASTERS: dict[str, Forecaster[Any]] = {
    "logistic_hazards": Forecaster(
        survival.BookHazardSettings,
        lambda fitter, schema, settings: fitter.logistic_hazards(schema, settings),
        monthly=True,
    ),
    "boosted_hazards": Forecaster(
        survival.BoostedHazardSettings,
        lambda fitter, schema, settings: fitter.boosted_hazards(schema, settings),
        monthly=True,
        reads_raw_columns=True,
    ),
    "cox": Forecaster(
        survival.CoxSettings,
        lambda fitter, schema, settings: fitter.cox(schema, settings),
        assumes_proportional_hazards=True,
    ),
    "fine_gray": Forecaster(
        survival.FineGraySettings, lambda fitter, schema, settings: fitter.cox(schema, settings)
    ),
    "survival_forest": Forecaster(
        survival.SurvivalForestSettings,
        lambda fitter, schema, settings: fitter.survival_forest(schema, settings),
        reads_raw_columns=True,
    ),
}
