"""The settings of the selection funnel, its searches, and the selection job."""

from collections.abc import Collection, Iterable, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, field_validator, model_validator

from obligor.errors import ObligorError
from obligor.settings.base import Fraction, Seed, Settings, matches, require_matches
from obligor.settings.expressions import Expression, columns_in
from obligor.settings.sources import Names

Search = Literal["forward", "backward", "stepwise", "tabu", "annealing", "genetic"]
Penalised = Literal["ridge", "lasso", "elastic_net"]
Objective = Literal["aic", "bic", "ebic", "kfold"]

_SETTINGS_OF_SEARCH = {
    "tabu": ("tabu_moves", "tabu_tenure"),
    "annealing": ("annealing_steps", "annealing_stages"),
    "genetic": ("population", "generations", "generation_gap", "mutation", "parents"),
    "stepwise": ("starts",),
}


class FamilySettings(Settings):
    """The kind of target."""

    family: Literal["auto", "gaussian", "binomial", "poisson", "gamma", "tweedie"] = "auto"
    """`auto` is binomial for a 0/1 target, and else Gaussian. The last three have a log link."""
    power: float = Field(1.5, gt=1, lt=2)
    """Tweedie's variance power."""
    overdispersion: bool = True
    """Estimate a Poisson target's dispersion. That of Gaussian, gamma and Tweedie always is."""
    folds: int = Field(10, ge=2, le=20)
    """For k-fold error, penalties and resamples."""
    seed: Seed = 0
    """Changes the folds, samples, placebos and searches."""

    def idle_settings(self) -> dict[str, str]:
        return {
            name: f"unless the family is {family}"
            for name, family in (("power", "tweedie"), ("overdispersion", "poisson"))
            if self.family != family
        }


class SearchSettings(FamilySettings):
    """Searches among subsets."""

    objective: Objective = "bic"
    """`ebic` is BIC plus twice the log of the number of subsets of each size."""
    min_gain: NonNegativeFloat = 0.0
    """Under AIC or BIC, a term must also explain this share of the unexplained deviance."""
    force: Names = ()
    """Columns or patterns that are always kept."""
    starts: PositiveInt = 5
    """Stepwise starts: from no term, from all, then from random subsets."""
    tabu_moves: PositiveInt = 1000
    """Moves of the tabu search."""
    tabu_tenure: PositiveInt | None = None
    """Moves for which a changed term is tabu. If unset, about the root of the number of terms."""
    annealing_steps: PositiveInt = 100_000
    """Proposals in all."""
    annealing_stages: PositiveInt = 30
    """Each is cooler, and a tenth longer, than the last."""
    population: int = Field(60, ge=4)
    """Subsets in each generation."""
    generations: PositiveInt = 120
    """Of the genetic algorithm."""
    generation_gap: Fraction = 0.8
    """The share of the population that each generation replaces."""
    mutation: Fraction | None = None
    """The probability that a term flips. If unset, one over the number of terms."""
    parents: Literal["tournament", "proportional"] = "tournament"
    """How parents are drawn: the fitter of two, or in proportion to rank."""

    def _idle_beside(self, searches: Collection[str]) -> dict[str, str]:
        idle = {
            name: f"without `{search}` among the searches"
            for search, names in _SETTINGS_OF_SEARCH.items()
            for name in names
            if search not in searches
        }
        if self.objective == "kfold" and self.min_gain:
            idle["min_gain"] = "under the `kfold` objective"
        return idle


class SubsetSettings(SearchSettings):
    """One search."""

    method: Search = "stepwise"
    """Which search is run."""

    def idle_settings(self) -> dict[str, str]:
        return super().idle_settings() | self._idle_beside([self.method])


class PenaltySettings(FamilySettings):
    """A cross-validated penalty and mix."""

    l1_ratios: tuple[Annotated[float, Field(ge=0, le=1)], ...] = Field(
        (0.25, 0.5, 0.75, 1.0), min_length=1
    )
    """The mixes to try: 1 is the LASSO and 0 is ridge."""
    path_length: int = Field(30, ge=2, le=200)
    """Penalties on the path."""
    rule: Literal["min", "one_se"] = "one_se"
    """Take the least error, or the largest penalty within one standard error of it."""


class Filter(Settings):
    """One way to rank columns. A plain string is its `method`."""

    method: Literal["profile", "ks", "iv", "stepwise", "tree", "boosted", "pairs", "components"]
    """`profile` tests the target's mean across a column's bins, and `pairs` every product."""
    name: str | None = None
    """For the report."""
    rows: Expression | None = None
    """A condition that the rows must meet."""
    columns: Names = ("*",)
    """The columns or patterns to rank."""
    above: float | None = None
    """Rank against whether the target is above this."""
    criterion: Literal["gini", "entropy", "twoing"] = "gini"
    """A tree's splitting rule."""
    without_leaders: int = Field(0, ge=0)
    """For stepwise: run again without this many of the first columns to enter."""

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, given: Any) -> Any:
        return {"method": given} if isinstance(given, str) else given

    @property
    def title(self) -> str:
        details = [
            self.method == "tree" and self.criterion,
            self.without_leaders and f"without {self.without_leaders} leaders",
            self.above is not None and f"above {self.above:g}",
            self.rows,
            self.columns != ("*",) and " ".join(self.columns),
        ]
        return self.name or ", ".join(map(str, filter(None, [self.method, *details])))


_FILTERS = (
    *("profile", "ks", "iv", "stepwise"),
    {"method": "stepwise", "without_leaders": 5},
    *("tree", "boosted", "pairs"),
)


class FunnelSettings(SearchSettings):
    """Gates, then filters checked by placebos, then searches."""

    objective: Objective = "ebic"
    """`ebic` is BIC plus twice the log of the number of subsets of each size."""
    min_gain: NonNegativeFloat = 2e-5
    """Under AIC or BIC, a term must also explain this share of the unexplained deviance."""
    bar: Names = ()
    """Columns or patterns that are never kept."""
    max_missing: Fraction = 0.999
    """A column that is missing more often is dropped."""
    date: str | None = None
    """A column of dates. Each column's earlier half of the rows is then set against its later."""
    max_psi: NonNegativeFloat | None = 0.25
    """A column that moves more than this between those halves is dropped."""
    filters: tuple[Filter, ...] = Field(_FILTERS, min_length=1, validate_default=True)  # type: ignore[assignment]
    """A column goes on if any one of them ranks it above the placebos in most draws."""
    draws: int = Field(3, ge=1, le=20)
    """Draws of placebos."""
    placebo_share: Fraction = 0.95
    """The share of a draw's placebos that a column must beat."""
    trees: PositiveInt = 80
    """Boosting rounds in each draw."""
    max_rows: int = Field(100_000, ge=100)
    """Stepwise ranking, trees and pairs use a sample of this size. The rest use all rows."""
    by_source: bool = False
    """Rank each source's columns by themselves."""
    groups: dict[str, tuple[str, ...]] = {}
    """Sources, each with its columns or patterns. In a job, the rest count under their table."""
    cap: PositiveInt = 120
    """The most columns that go on from the filters; with `by_source`, from each source."""
    caps: dict[str, int] = {}
    """Another cap for some sources."""
    searches: tuple[Search | Penalised, ...] = (
        *("forward", "backward", "stepwise", "tabu", "annealing", "genetic"),
        *("ridge", "lasso", "elastic_net"),
    )
    """The subset of best objective is chosen. With none, the filters decide."""
    resamples: int = Field(20, ge=0, le=1000)
    """Bootstrap draws of the folds, in each of which a stepwise search is run."""
    from_columns: int = Field(0, ge=0)
    """In a job with fewer features than this, all are kept."""

    @field_validator("filters")
    @classmethod
    def _distinct(cls, filters: tuple[Filter, ...]) -> tuple[Filter, ...]:
        if len({each.title for each in filters}) < len(filters):
            raise ValueError("two are alike. Remove one, or give it a `name`.")
        return filters

    @model_validator(mode="after")
    def _not_both(self) -> Self:
        for name in set(self.force) & set(self.bar):
            raise ValueError(f"{name!r} is both forced and barred.")
        return self

    def idle_settings(self) -> dict[str, str]:
        idle = super().idle_settings() | self._idle_beside(self.searches)
        if not self.searches:
            idle |= dict.fromkeys(["objective", "min_gain"], "without `searches`")
        if not self.date and self.max_psi is not None:
            idle["max_psi"] = "without `date`"
        return idle

    def unbarred(self, features: Iterable[str]) -> list[str]:
        """Without those in `bar`. A column forced by name is an exception to it."""
        forced = set(map(str.lower, self.force))
        return [name for name in features if name.lower() in forced or not matches(name, self.bar)]

    def check_features(self, features: Sequence[str], always_kept: Sequence[str]) -> None:
        """Refuses a pattern that matches no feature, and a `bar` that cannot be obeyed."""
        grouped = [pattern for patterns in self.groups.values() for pattern in patterns]
        require_matches("selection", [*self.force, *self.bar, *grouped], features, "feature")
        allowed = self.unbarred(features)
        if not allowed:
            raise ObligorError("selection.bar: it leaves no feature.")
        for name in features:
            if name not in allowed and matches(name, [*self.force, *always_kept]):
                raise ObligorError(f"selection.bar: {name!r} is barred, but is also always kept.")

    def group_of(self, column: str) -> str | None:
        groups = (name for name, patterns in self.groups.items() if matches(column, patterns))
        return next(groups, None)

    def conditions(self) -> list[str]:
        return list(dict.fromkeys(each.rows for each in self.filters if each.rows))

    def columns_read(self) -> list[str]:
        return [
            *(name for sql in self.conditions() for name in columns_in(sql)),
            *filter(None, [self.date]),
        ]


class PlaceboSettings(FunnelSettings):
    """The funnel as the bad-account paper has it: boosted importance within each source."""

    filters: tuple[Filter, ...] = Field(("boosted",), min_length=1, validate_default=True)  # type: ignore[assignment]
    """Boosted importance alone."""
    placebo_share: Fraction = 1.0
    """A column must beat every placebo."""
    by_source: bool = True
    """Each source is ranked by itself."""
    cap: PositiveInt = 50
    """For each source."""
    searches: tuple[Search | Penalised, ...] = ()
    """None."""
