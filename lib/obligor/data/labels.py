"""A job's target, and the rows that cannot be learned from on its account."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from obligor.core.grammar import MISSING
from obligor.core.words import BAD, GAP, GOOD, ZERO_DECIMALS, words_pattern
from obligor.data.assembly import Assembled
from obligor.data.histories import NOW, OUTCOMES, WORST
from obligor.data.joins import SNAPSHOT
from obligor.data.months import ROUNDING, month_literal, month_number
from obligor.engine.frames import col
from obligor.settings.histories import Label
from obligor.settings.split import Split


@dataclass(frozen=True)
class Labelling:
    target: Column
    exclusions: list[tuple[str, Column]]
    """Counted in the waterfall, after the user's own."""
    refusals: dict[str, Column] = field(default_factory=dict)
    """A row that meets one of these stops the run. The key finishes "N rows ..."."""
    carried: dict[str, Column] = field(default_factory=dict)
    """Further columns for the prepared table."""
    shown: dict[str, Column] = field(default_factory=dict)
    """What a refusal quotes of its first row, after the key."""
    frame: DataFrame | None = None
    """The assembled frame with further columns that these refer to, if they do."""
    refuses_repeats: bool = False
    """Whether `refusals` already stop any row that lacks a key or repeats another."""


def _label_text(name: str) -> Column:
    """In lower case, with 1.0 as 1 and null as empty text."""
    text = F.regexp_replace(F.lower(F.trim(col(name).cast("string"))), ZERO_DECIMALS, "")
    return F.coalesce(text, F.lit(""))


def ready_made(name: str) -> Labelling:
    """From 0/1, Y/N, true/false or bad/good."""
    text = _label_text(name)
    target = F.when(text.isin(*BAD), 1.0).when(text.isin(*GOOD), 0.0)
    blank = text.isin(*MISSING)
    refusal = (
        f"have a value of {name!r} that is not 0/1, Y/N or true/false. Make a 0/1 target under "
        "`derive`"
    )
    return Labelling(target, [(f"missing {name}", blank)], {refusal: target.isNull() & ~blank})


def from_history(assembled: Assembled, label: Label) -> Labelling:
    observed = F.lit(assembled.last_statement)
    if label.observed_until is not None:
        observed = month_literal(label.observed_until)
    exclusions = [
        ("already bad at the snapshot", col(NOW) >= label.bad_from),
        # Even if it has gone bad: keeping early bads without their goods would bias the rate.
        ("outcome window not yet ended", F.floor(col(SNAPSHOT) + label.months) > F.floor(observed)),
        ("no statement in the outcome window", col(WORST).isNull()),
    ]
    if label.indeterminate_from is not None:
        is_between = (col(WORST) >= label.indeterminate_from) & (col(WORST) < label.bad_from)
        exclusions.append(("indeterminate", is_between))
    return Labelling(
        (col(WORST) >= label.bad_from).cast("double"),
        exclusions,
        carried={name: col(name) for name in OUTCOMES},
    )


def purge_rule(assembled: Assembled, split: Split, months: int) -> list[tuple[str, Column]]:
    """Training on these would use outcomes that nobody knew when the test sample was scored."""
    if split.date is None or split.out_of_time_from is None:
        return []
    when = month_number(assembled.frame, split.date, "split.date")
    start = month_literal(split.out_of_time_from)
    name = f"label matures after the test sample starts ({months} months)"
    return [(name, (when < start) & (when + months > start + ROUNDING))]


def coded_labels(name: str, labels: Mapping[int, Sequence[str]]) -> tuple[Column, Column]:
    """The first code that lists a row's label, and whether that is a blank that none lists.

    `*` is any text, but not a blank.
    """
    listed = {code: [label.strip().lower() for label in own] for code, own in labels.items()}
    blank = _label_text(name).isin(*set(MISSING).difference(*listed.values()), "")
    text = F.regexp_replace(_label_text(name), GAP, " ")
    codes = [F.when(text.rlike(words_pattern(own)), float(code)) for code, own in listed.items()]
    for code, own in listed.items():
        if "" in own:
            return F.when(blank, float(code)).otherwise(F.coalesce(*codes)), F.lit(False)
    return F.when(~blank, F.coalesce(*codes)), blank
