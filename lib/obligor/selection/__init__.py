"""Stages that choose among columns."""

from obligor.selection.collinearity import CollinearityFilter, CollinearityFilterModel
from obligor.selection.funnel import Funnel, FunnelModel, PlaceboSelector, PlaceboSelectorModel
from obligor.selection.wrappers import (
    PenalisedSelector,
    PenalisedSelectorModel,
    SubsetSelector,
    SubsetSelectorModel,
)

__all__ = [
    "CollinearityFilter",
    "CollinearityFilterModel",
    "Funnel",
    "FunnelModel",
    "PenalisedSelector",
    "PenalisedSelectorModel",
    "PlaceboSelector",
    "PlaceboSelectorModel",
    "SubsetSelector",
    "SubsetSelectorModel",
]
