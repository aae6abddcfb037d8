"""Puts each row in a sample, by a hash that owes nothing to its outcome or to its position."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from obligor.algorithms.training_rows import SAMPLE_CELLS
from obligor.core.blocks import in_sample
from obligor.core.columns import ColumnBatch
from obligor.core.passes import Fit, Stack, total
from obligor.core.reserved import HASH
from obligor.data.assembly import is_absent
from obligor.data.months import month_literal
from obligor.data.readers.tables import ROW
from obligor.engine.frames import col, key_hash, kinds, readable
from obligor.settings.job import JobConfig
from obligor.settings.split import Split

PART = "_obligor_part"
"""A row's sample, from 0. An excluded row has minus its rule's number."""
SPLIT_DATE = "_obligor_split_date"
DEVELOPMENT, IN_TIME, TEST = range(3)
ONE_SIDE = "set aside so that no key is on both sides of the out-of-time date"

_MOST_COPIES = 16
"""More rows alike than this are a coincidence of coarse columns, not one borrower repeated."""
_FEW_RETURNING = 0.01
"""Without this share of its rows, a sample's bad rate moves by a hundredth of their gap to it."""
_FEATURES_FOR_A_BLANK_KEY = 4
"""Enough for the odd row without a key, and few enough to keep the generated code small."""
_DRAW_STEPS = 1_000_000


def row_hash(frame: DataFrame, config: JobConfig) -> Column:
    """Of the key or, for a row that has none, of its features and date."""
    features = config.features[: _FEATURES_FOR_A_BLANK_KEY if config.key else None]
    of_values = _value_hash(frame, [*features, *filter(None, [config.split.date])])
    if not config.key:
        return of_values
    of_key = key_hash(*map(col, config.key))
    return F.when(_has_no_key(frame, config.key), of_values).otherwise(of_key)


def _value_hash(frame: DataFrame, names: Sequence[str]) -> Column:
    """The same in whatever form a file gave the values."""
    # Spark's hash skips a null, and would not tell (null, 1) from (1, null).
    values = [
        F.coalesce(F.lower(F.trim(col(name))), F.lit(""))
        if kind == "text"
        else F.coalesce(readable(frame, name).cast("double"), F.lit(float("nan")))
        for name, kind in kinds(frame, names).items()
    ]
    return F.xxhash64(F.lit(0), *values)


def _has_no_key(frame: DataFrame, key: Sequence[str]) -> Column:
    return F.least(F.lit(True), F.lit(True), *(is_absent(frame, name) for name in key))


def draw(purpose: str, seed: int = 0) -> Column:
    """A number in [0, 1) for each hash. Draws for different purposes are independent."""
    hashed = F.xxhash64(col(HASH), F.lit(purpose), F.lit(seed))
    return F.pmod(hashed, F.lit(_DRAW_STEPS)) / _DRAW_STEPS


def is_drawn(share: float, rows: ColumnBatch) -> np.ndarray:
    return in_sample(rows.integer(HASH).view(np.uint64), share)


def drawn_share(share: float, rows: ColumnBatch) -> ColumnBatch:
    """About this share of a block's rows, chosen by their hash."""
    return rows.take(is_drawn(share, rows))


def of_sample(part: int, rows: ColumnBatch) -> ColumnBatch:
    return rows.take(rows.integer(PART) == part)


def sample_number(split: Split) -> Column:
    """From `HASH` and, if the test is out of time, `SPLIT_DATE`."""
    drawn = draw("sample", split.seed)
    if split.out_of_time_from is not None:
        is_test = col(SPLIT_DATE) >= month_literal(split.out_of_time_from)
        in_time = split.in_time
    else:
        is_test = drawn >= 1 - split.test
        in_time = split.in_time * (1 - split.test)
    return F.when(is_test, TEST).when(drawn < in_time, IN_TIME).otherwise(DEVELOPMENT)


@dataclass(frozen=True)
class Repeats:
    """How the rows that are not excluded share their hashes."""

    duplicates: int
    """Rows that equal another in every column, not counting the first of each."""
    has_crowds: bool
    """Some rows without a key are too many alike to be one borrower's."""
    returning_share: float
    """Of the test rows, those whose key also has an earlier row."""

    @staticmethod
    def count(frame: DataFrame, key: Sequence[str]) -> "Repeats":
        kept = frame.where(col(PART) >= 0)
        by_hash = kept.groupBy(HASH).agg(
            F.count("*").alias("rows"),
            F.count_if(col(PART) == TEST).alias("tested"),
            F.count_if(_has_no_key(frame, key)).alias("keyless"),
        )
        (counts,) = by_hash.agg(
            F.count_if(F.col("rows") > 1).alias("repeated"),
            F.count_if(F.col("keyless") > _MOST_COPIES).alias("crowds"),
            F.sum("tested").alias("tested"),
            F.sum(F.when(F.col("tested") < F.col("rows"), F.col("tested"))).alias("returning"),
        ).collect()
        duplicates = 0
        if counts["repeated"]:  # Only then is it worth reading every column.
            distinct = F.count_distinct(
                F.xxhash64(HASH, _value_hash(frame, frame.drop(ROW).columns))
            )
            ((duplicates,),) = kept.agg(F.count("*") - distinct).collect()
        returning_share = (counts["returning"] or 0) / (counts["tested"] or 1)
        return Repeats(duplicates, counts["crowds"] > 0, returning_share)


def with_crowds_spread(frame: DataFrame, config: JobConfig) -> DataFrame:
    """Gives each row of a crowd a hash of its own, from its number among the copies.

    The other columns only order the copies, so that any partitioning gives the same samples.
    They have no say in how many copies go to each.
    """
    is_kept = col(PART) >= 0
    alike = Window.partitionBy(HASH, is_kept)
    is_crowded = _has_no_key(frame, config.key) & (F.count("*").over(alike) > _MOST_COPIES)
    copy = F.row_number().over(alike.orderBy(_value_hash(frame, frame.drop(ROW).columns)))
    frame = frame.withColumn(HASH, F.when(is_crowded, F.xxhash64(HASH, copy)).otherwise(col(HASH)))
    return _with_part(frame, is_kept, sample_number(config.split))


def with_keys_on_one_side(
    frame: DataFrame, config: JobConfig, returning_share: float, excluded: int
) -> DataFrame:
    """Gives `excluded` as the part of enough rows that no key is both before and after the date.

    Whether a key comes back depends on its outcome, since bad accounts close. So every key
    draws a side, whether it comes back or not, and each side is a fair sample of its period.
    Where very few come back, that would waste most of the test, and only their later rows go.
    """
    is_test = col(PART) == TEST
    if returning_share <= _FEW_RETURNING:
        has_earlier_row = F.max(col(PART).isin(DEVELOPMENT, IN_TIME)).over(Window.partitionBy(HASH))
        return _with_part(frame, is_test & has_earlier_row, F.lit(excluded))
    is_held_for_test = draw("side", config.split.seed) < config.split.test
    return _with_part(frame, (col(PART) >= 0) & (is_test != is_held_for_test), F.lit(excluded))


def _with_part(frame: DataFrame, condition: Column, part: Column) -> DataFrame:
    return frame.withColumn(PART, F.when(condition, part).otherwise(col(PART)).cast("short"))


def gather(
    numbers: Sequence[str], texts: Sequence[str], rows_in_all: int, most_rows: int
) -> Fit[pd.DataFrame]:
    """A sample for the driver to look at, indexed by hash. Blank text is missing."""
    names = [*numbers, *texts]
    share = min(most_rows, SAMPLE_CELLS // len(names)) / rows_in_all

    def columns(rows: ColumnBatch) -> Stack:
        rows = drawn_share(share, rows)
        spelled = (
            np.array([key or None for key in text.keys], object)[text.codes]
            for text in map(rows.text, texts)
        )
        return Stack(rows.integer(HASH), *map(rows.number, numbers), *spelled)

    stack = yield from total(columns)
    if stack is None:
        return pd.DataFrame(columns=names)
    hashes, *values = stack.arrays()
    sample = pd.DataFrame(dict(zip(names, values, strict=True)), hashes)
    content = pd.util.hash_pandas_object(sample, index=False)
    return sample.iloc[np.lexsort((content, hashes))]
