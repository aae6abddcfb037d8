"""The words that a label may be written in. Jobs and estimators read them by the same rules."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from obligor.core.grammar import MISSING

Words: TypeAlias = Mapping[int, Sequence[str]]
"""For each code, the words that stand for it."""

BAD = ("1", "y", "yes", "true", "t", "bad")
GOOD = ("0", "n", "no", "false", "f", "good")
OPEN = ("0", "open", "current")
CHARGED_OFF = ("1", "charged off")
PAID_OFF = ("2", "paid off", "fully paid")
SOLD = ("3", "sold")
FLAGS: Words = {1: BAD, 0: GOOD}
EVENTS: Words = {1: (*CHARGED_OFF, *BAD), 2: PAID_OFF, 0: (*OPEN, *SOLD, *GOOD)}
"""A sold loan's outcome is unknown, so it is censored."""

GAP = r"[\s_-]+"
"""`CHARGED_OFF` and `charged-off` are `charged off`."""
ZERO_DECIMALS = r"\.0*$"
"""A column with blanks is often saved as `1.0` and `0.0`."""


def words_pattern(words: Sequence[str]) -> str:
    """A regular expression for any of the words, in which `*` is any text."""
    spelled = (re.escape(re.sub(GAP, " ", word.strip().lower())) for word in words)
    return "^(" + "|".join(spelled).replace(r"\*", ".*") + ")$"


def code_of(label: str, words: Words) -> float | None:
    """The first code that lists the label: NaN for a blank, and None for an unknown word."""
    text = re.sub(ZERO_DECIMALS, "", label.strip().lower())
    if text in MISSING:
        return math.nan
    text = re.sub(GAP, " ", text)
    return next((code for code, own in words.items() if re.match(words_pattern(own), text)), None)
