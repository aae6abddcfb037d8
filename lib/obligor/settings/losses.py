"""The settings of loss given default, moving features and payment rates."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from obligor.settings.base import Fraction, Settings
from obligor.settings.lending import MAX_LGD
from obligor.settings.sources import Names

_LONGEST_LAG = 60  # Months. No series is thought to act on borrowers later than that.


def _as_list(given: Any) -> Any:
    return [given] if isinstance(given, int) else given


Lags = Annotated[
    tuple[Annotated[int, Field(ge=0, le=_LONGEST_LAG)], ...],
    BeforeValidator(_as_list),
    Field(min_length=1),
]


class LgdSettings(Settings):
    """A model of loss given default, learned from the loans that were charged off."""

    realised: str
    """The share of the charged-off principal that is lost so far. Blank if it is not yet known."""
    features: Names = ()
    """Columns that are known while a loan is open, or names from `moving_features`."""
    series: Names | None = None
    """The macro series that it follows. If unset, all that the hazards follow."""


class MovingFeatureSettings(Settings):
    """A ratio, such as loan to value, that is worked out again for each month of a loan."""

    column: str
    """The ratio as it was measured. It is also a feature itself."""
    amortises: bool = False
    """Whether it falls with the scheduled balance."""
    index: str | None = None
    """A series of `macro.columns`, such as house prices, by whose growth it is divided."""
    measured: Literal["origination", "snapshot"] = "origination"
    """`snapshot` is for a panel that brings the column up to date each month."""

    @model_validator(mode="after")
    def _moves(self) -> Self:
        if not self.amortises and not self.index:
            raise ValueError("give an `index` or `amortises: true`, or it would not move.")
        return self


class PaydownSettings(Settings):
    """Payment rates by segment, given or learned."""

    by: str | None = None
    """The column of segments."""
    rates: dict[str, Fraction] = {}
    """Each segment's share of the balance that is repaid in a month."""
    paid: str | None = None
    """Or the column of the month's payment, from which the rates are learned, net of interest."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.rates) == bool(self.paid):
            raise ValueError("give either `rates` or `paid`.")
        if self.rates and not self.by:
            raise ValueError("`rates` needs `by`.")
        return self


def _section(kind: type[Settings]) -> BeforeValidator:
    """Reads a mapping as this section alone, so that its mistakes are not buried in a union's."""
    return BeforeValidator(
        lambda given: kind.model_validate(given) if isinstance(given, dict) else given
    )


def _no_number(given: Any) -> Any:
    """A number that is out of range would else be taken for a column's name."""
    if isinstance(given, str) and given.strip("-%").replace(".", "").isdigit():
        raise ValueError("it is a share above 0 and up to 1, such as 0.15.")
    return given


LgdChoice = Annotated[
    Annotated[float, Field(ge=0, le=MAX_LGD)] | str | LgdSettings,
    Field(union_mode="left_to_right"),
    _section(LgdSettings),
]
PaydownChoice = Annotated[
    Fraction | str | PaydownSettings,
    Field(union_mode="left_to_right"),
    _section(PaydownSettings),
    AfterValidator(_no_number),
]
