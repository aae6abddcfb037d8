"""The settings of the treatments and of pruning."""

from collections.abc import Sequence
from typing import Self

from pydantic import Field

from obligor.errors import ObligorError, suggest
from obligor.settings.base import Seed, Settings, matches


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

    def spelled_out(self, features: Sequence[str]) -> Self:
        """With the features that each pattern matches in its place."""
        codes = self.special_codes
        for pattern in (*codes, *self.categorical):
            if not any(matches(name, [pattern]) for name in features):
                hint = suggest(pattern, features)
                raise ObligorError(f"treatments: {pattern!r} is not among the features.{hint}")
        special = {
            name: tuple(code for each in codes if matches(name, [each]) for code in codes[each])
            for name in features
        }
        spelled = {
            "special_codes": {name: own for name, own in special.items() if own},
            "categorical": tuple(name for name in features if matches(name, self.categorical)),
        }
        return self.model_copy(update=spelled)
