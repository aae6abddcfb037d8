"""Tells row numbers, account numbers and free text from the columns that describe a borrower."""

import re

import numpy as np
import pandas as pd

_IDENTIFIER_NAME = re.compile(
    r"(^| )(id|uuid|guid|ssn|key|phone|iban)$|^(id|ssn) "
    r"|^(index|idx|row|c0|unnamed 0|index level 0)$"
    r"|(acct|account|loan|card|customer|member|application|row|record|serial|security|phone)"
    r" ?(id|no|nbr|num|number)$"
)
_AMOUNT_NAME = re.compile(
    r"(^| )(amount|amnt|amt|balance|bal|income|inc|salary|limit|price|value|payment|debt|assets"
    r"|revenue|cents|usd)( |$)"
)
_FEWEST_VALUES = 20
"""Fewer distinct values than this may be all different by chance."""
_NEARLY_ALL = 0.95
"""Leaves room for a few repeats, and for a placeholder such as 0."""
_MANY_VALUES = 100
_MOST_ROWS_A_VALUE = 100
"""A panel repeats an account each month. A branch's code has fewer values, and more rows each."""
_MOST_CATEGORIES = 5_000
"""In a sample. The whole column would be past what a model takes."""
_CODE_DIGITS = 9
"""A social security number's. Account, card and telephone numbers have as many or more."""
_SAME_WIDTH = 0.85
"""Codes have one width, but for the tenth that lose a leading zero. Amounts spread wider."""
_FEWEST_NEIGHBOURS = 20
"""Random amounts tie once for each two pairs that differ by 1: (2/3)^20 is 0.03%."""


def identifier_reason(name: str, values: pd.Series) -> str | None:
    """Why a column is taken for an identifier, from one row of each sampled key. Else None."""
    present = values.dropna()
    distinct = present.nunique()
    is_unique = distinct >= max(_FEWEST_VALUES, _NEARLY_ALL * len(present))
    if not is_unique and distinct < max(_MANY_VALUES, len(present) / _MOST_ROWS_A_VALUE):
        return None
    is_number = pd.api.types.is_float_dtype(present)
    if is_number and (present % 1).any():
        return None
    words = _words(name)
    if _IDENTIFIER_NAME.search(words):
        return "named like an identifier"
    if not is_number:
        return _text_reason(present, distinct)
    return None if _AMOUNT_NAME.search(words) else _number_reason(present.to_numpy(), is_unique)


def _words(name: str) -> str:
    """`LoanID` and `loan_id` are both `loan id`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return " ".join(re.findall(r"[a-z0-9]+", spaced))


def _text_reason(texts: pd.Series, distinct: int) -> str | None:
    if distinct > min(len(texts) / 2, _MOST_CATEGORIES):
        return "text that seldom repeats"
    if (texts.str.count(r"\d") >= _CODE_DIGITS).mean() >= _SAME_WIDTH:
        return "long codes"
    return None


def _number_reason(numbers: np.ndarray, is_unique: bool) -> str | None:
    gaps = np.diff(np.sort(numbers))
    if (gaps == 1).sum() >= _FEWEST_NEIGHBOURS * (1 + (gaps == 0).sum()):
        return "serial numbers"
    widths = np.bincount(np.log10(np.abs(numbers).clip(1)).astype(int) + 1)
    # A date written as eight digits repeats, so that width must also be unique.
    is_long = widths.argmax() >= _CODE_DIGITS - is_unique
    return "long codes" if is_long and widths.max() >= _SAME_WIDTH * len(numbers) else None
