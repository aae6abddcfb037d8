"""A selection run's model is its `Selection`, which scores nothing."""

from obligor.maths.selection.funnel import Selection

__all__ = ["Selection"]
