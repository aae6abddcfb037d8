"""Numbers that a table holds as text, such as `$1,200`, `13.5%` or ` 36 months`."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from obligor.algorithms.preprocessing.profile import looks_numeric
from obligor.engine.compat import collected
from obligor.engine.frames import col, kinds

_SAMPLE_ROWS = 5000
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", ".", "?")
_PLAIN = r"^[+-]?(\d{1,3}(,\d{3})+|\d*)(\.\d*)?(e[+-]?\d+)?$"


def is_filled(name: str) -> Column:
    return ~F.lower(F.trim(col(name))).isin(*_MISSING)


def as_number(name: str) -> Column:
    """Null if it is not one. A comma can only group thousands."""
    bare = F.regexp_replace(F.lower(col(name)), r"[\s$€£%]|months?\s*$", "")
    digits = F.when(bare.rlike(_PLAIN) & bare.rlike(r"\d"), F.regexp_replace(bare, ",", ""))
    return F.when(digits.rlike(r"^[+-]?\.?\d"), digits.cast("double")) / F.when(
        col(name).contains("%"), 100
    ).otherwise(1)


def numeric_texts(frame: DataFrame, names: Sequence[str]) -> list[str]:
    """Those of the text columns whose first rows show them to be amounts."""
    texts = [name for name, kind in kinds(frame, names).items() if kind == "text"]
    if not texts:
        return []
    rows = collected(
        frame.select(*(col(name).alias(f"c{at}") for at, name in enumerate(texts))).limit(
            _SAMPLE_ROWS
        )
    )
    return [
        name
        for name, values in zip(texts, rows.columns, strict=True)
        if looks_numeric(values.drop_null().unique().to_pylist())
    ]
