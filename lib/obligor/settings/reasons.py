"""The settings of adverse-action reasons."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, model_serializer, model_validator

from obligor.settings.base import Settings
from obligor.settings.sources import Names


class ReasonText(Settings):
    """What an applicant is told. It may be written as the text alone."""

    text: str = Field(min_length=1)
    """The wording."""
    code: str | None = Field(None, min_length=1)
    """Your code for it."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        return {"text": given} if isinstance(given, str) else given

    @model_serializer(mode="wrap")
    def _as_written(self, fields: Any) -> Any:
        stated = {name: value for name, value in fields(self).items() if value}
        return stated if len(stated) > 1 else self.text


class ColumnReason(ReasonText):
    """A column's wording, with other wording for some of its values."""

    bins: dict[str, ReasonText] = {}
    """By `missing`, a special code, a category, or a range such as `"[0, 10)"`."""


class AdverseActionSettings(Settings):
    """How reasons are ranked."""

    reference: Literal["mean", "maximum", "cut_off"] = "mean"
    """Points are lost against the average row, the best bin, or rows just above `cut_off`."""
    inquiries: Names = ()
    """Columns or patterns that count inquiries. They give `reason_5`, if not in the top four."""


def reason_codes(stated: Mapping[str, ColumnReason]) -> dict[str, str]:
    """By text. A code and its wording must go together, since a notice may print either."""
    written: list[ReasonText] = [*stated.values()]
    written += [reason for column in stated.values() for reason in column.bins.values()]
    codes: dict[str, str] = {}
    texts: dict[str, str] = {}
    for reason in written:
        if reason.code is None:
            continue
        if codes.setdefault(reason.text, reason.code) != reason.code:
            raise ValueError(f"reasons: {reason.text!r} has two codes.")
        if texts.setdefault(reason.code, reason.text) != reason.text:
            raise ValueError(f"reasons: the code {reason.code!r} has two wordings.")
    return codes
