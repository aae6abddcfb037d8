"""The settings of the treatments and of pruning."""

from pydantic import Field

from obligor.settings.base import Seed, Settings


class PruningSettings(Settings):
    """Pruning of columns that repeat others."""

    max_correlation: float = Field(0.95, gt=0, le=1)
    """Of two columns more correlated than this, the weaker predictor goes."""
    max_vif: float | None = Field(10.0, gt=1)
    """Columns go, worst first, until no variance inflation factor is above this."""


class TreatmentSettings(PruningSettings):
    """How raw columns become model inputs."""

    special_codes: dict[str, tuple[float, ...]] = {}
    """For each column, the values that are codes and not amounts. `"*"` means every number."""
    categorical: tuple[str, ...] = ()
    """Columns whose numbers are categories."""
    cap_share: float = Field(0.005, ge=0, lt=0.5)
    """The share of rows capped at the top, and floored at the bottom."""
    min_level_share: float = Field(0.002, ge=0, lt=1)
    """Rarer categories, and those of under 10 rows, are pooled as `(other)`."""
    max_levels: int = Field(60, ge=1, le=250)
    """The most categories kept apart in one column."""
    transforms: bool = True
    """Search log, root, square and reciprocal transforms for each column."""
    interactions: int = Field(5, ge=0, le=100)
    """The most products of two columns to add."""
    sample_rows: int = Field(200_000, ge=100)
    """Medians, caps, transforms and interactions come from a sample of this size."""
    seed: Seed = 0
    """Changes the sample."""
