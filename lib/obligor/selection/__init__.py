"""Stages that choose among columns."""

from obligor.selection.collinearity import CollinearityFilter, CollinearityFilterModel
from obligor.selection.placebos import PlaceboSelector, PlaceboSelectorModel

__all__ = [
    "CollinearityFilter",
    "CollinearityFilterModel",
    "PlaceboSelector",
    "PlaceboSelectorModel",
]
