"""Stages that choose among columns."""

from obligor.selection.collinearity import CollinearityFilter, CollinearityFilterModel

__all__ = ["CollinearityFilter", "CollinearityFilterModel"]
