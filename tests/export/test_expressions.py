"""Every translated form gives Spark's value, on random rows of hostile values."""

import datetime
import math

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from pyspark.sql import functions as F

from obligor.errors import ObligorError
from obligor.export.duckdb_forms import FORMS
from obligor.export.expressions import translated
from obligor.export.query import Query
from obligor.settings.expressions import for_spark, parsed
from obligor.workflows.common.config import load_config

DATABASE = duckdb.connect()
RNG = np.random.default_rng(0)
DOUBLES = [0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 1.5, 2.5, -2.5, 1.005, 2.675, 0.1, 0.3, 5e-5, 1.5e-7]
DOUBLES += [0.49999999999999994, 2**31 - 0.5, 2.0**31, 1e17, -1e19, 1e300, 1e-300]
DOUBLES += [math.nan, math.inf, -math.inf]
DOUBLES += RNG.normal(0, 50, 20).round(3).tolist() + RNG.normal(0, 9, 9).tolist()
WHOLES = [0, 1, -1, 2, 3, -7, 128, 365, 1461, 2**30, *RNG.integers(-2000, 2000, 15).tolist()]
TEXTS = ["", " ", "a", "A", "ab ", " 36 months", "10+ years", "é", "É", "z\n", "\ta\u00a0", "a_b"]
TEXTS += ["\U0001f600x", "\uff5e", "3", "+03", " -4\t", "1.5", ".5e1", "2d", "1_000", "NaN", "-Inf"]
DAYS = [(2024, 2, 29), (2024, 1, 31), (2023, 2, 28), (2024, 3, 28), (1969, 12, 31), (2000, 6, 15)]
DATES = [datetime.date(*day) for day in DAYS]
POOLS = {
    "x": ("double", DOUBLES),
    "y": ("double", DOUBLES),
    "i": ("bigint", WHOLES),
    "j": ("bigint", WHOLES),
    "big": ("bigint", [2**53 + 1, -(2**62) - 1, 2**31, 5]),
    "flag": ("boolean", [True, False]),
    "s": ("string", TEXTS),
    "t": ("string", TEXTS),
    "code": ("string", ["3", "03", "-1"]),
    "d": ("date", DATES),
    "e": ("date", DATES),
}
KINDS = {
    name: {"string": "text", "date": "date"}.get(kind, "number")
    for name, (kind, _) in POOLS.items()
}
ROWS = {
    name: [[*pool, None][at] for at in RNG.integers(0, len(pool) + 1, 600)]
    for name, (_, pool) in POOLS.items()
}
EXPRESSIONS = r"""
    x + y; x - i; i * j; -x; - -i; x * 0.1; i * 0.1; i * 1.1 > 3.3; x > 0.1; x = 0.3; i - (j - 1)
    x / y; i / j; i / 365.25; try_divide(i, j); i div j; big div 7; x % y; i % j; big % 10
    mod(i, 3); abs(x); sign(x); floor(x); ceil(x); floor(big); floor(i / 7); ceiling(i / 7)
    round(x); round(x, 2); round(x, 4); round(x, 7); round(i / j, 1); round(i)
    sqrt(x); exp(x); ln(x); log(i); log1p(x); log10(x); log2(x); pow(x, y); power(i, 2); isnan(x)
    cast(i / 365.25 as int); int(i / 7); try_cast(x as int); try_cast(x as bigint)
    try_cast(i as tinyint); try_cast(x as smallint); try_cast(big as int); cast(big as bigint)
    cast(flag as int); cast(x > 0 as int); cast(i as double); cast(x as boolean); 1.5D + 2L
    try_cast(s as double); try_cast(s as int); cast(code as int); cast(floor(i) as string)
    cast(i > 0 as string); cast(s as string); cast(d as date); to_date(d)
    x = y; x <> y; x < y; x <= i; x >= y; x <=> y; x between i and j; x not between 0 and 1
    x in (0, 1.5); i not in (1, null); s in ('a', 'É'); s = t; s < t; code = 3; code + 1
    d < e; d >= '2024-01-31'; d = date'2024-02-29'; flag = true
    flag and x > 0; flag or i > 0; not flag; x is null; x is not null; flag is true
    flag is not false; isnull(s); isnotnull(x)
    coalesce(x, i, 0); nvl(s, 'none'); coalesce(flag, false); nullif(x, y); nullif(i, 0)
    greatest(x, y); least(x, i, 3); greatest(d, e); if(flag, x, null); if(x > 0, 'up', s)
    case when x < 0 then 1 when x < 1 then 0.5 end; case s when 'a' then i else 0 end
    lower(s); upper(s); trim(s); length(s); s || t; concat(s, '-', 1); left(s, 2); right(s, 2)
    substr(s, 2); substring(s, 2, 3); substr(s, 0, 2); replace(s, t, 'x'); contains(s, t)
    startswith(s, t); endswith(s, t); s like '_'; s like 'a%'; s not like '%s'; s ilike 'é%'
    s rlike '^[0-9]+|b'; regexp_extract(s, '(\\d+)', 1); regexp_replace(s, '[^0-9.]', '')
    year(d); quarter(d); month(d); day(d); last_day(d); datediff(d, e); datediff('2024-06-30', d)
    date_add(d, 45); date_sub(d, 45); add_months(d, 1); add_months(d, -12); months_between(d, e)
"""


def in_duckdb(sql, rows=ROWS):
    term = translated(Query("duckdb", "rows"), sql, {}, KINDS)
    database = DATABASE.register("rows", pa.table(rows))
    return [value for (value,) in database.sql(f"SELECT {term.sql} FROM rows").fetchall()]


def are_same(ours, sparks):
    if ours != sparks and isinstance(sparks, float) and ours is not None:
        return ours == pytest.approx(sparks, rel=1e-14, abs=1e-15, nan_ok=True)
    return ours == sparks


def test_duckdb_gives_what_spark_gives(spark):
    written = [sql.strip() for line in EXPRESSIONS.strip().splitlines() for sql in line.split(";")]
    conf = {"job": "income", "data": {"table": "t"}, "target": "a", "features": "b", "output": "c"}
    derive = load_config(conf | {"derive": dict(zip(written, written, strict=True))}).derive
    schema = ", ".join(f"{name} {kind}" for name, (kind, _) in POOLS.items())
    frame = spark.createDataFrame(list(zip(*ROWS.values(), strict=True)), schema)
    sparks = zip(
        *frame.select(*map(F.expr, map(for_spark, derive.values()))).collect(), strict=True
    )
    disagreements = {}
    for sql, expected in zip(derive.values(), sparks, strict=True):
        pairs = zip(in_duckdb(sql), expected, strict=True)
        if wrong := [pair for pair in pairs if not are_same(*pair)]:
            disagreements[sql] = wrong[:3]
    assert disagreements == {}
    nodes = [node for sql in written for node in parsed(sql).walk()]
    assert FORMS.keys() <= {node.key for node in nodes} | {node.name for node in nodes}


@pytest.mark.parametrize(
    ("sql", "named"),
    [
        ("1 + hash(x)", "hash"),
        ("cast(x as string)", "cast"),
        ("cast(x as float)", "cast"),
        ("cast(s as date)", "cast"),
        ("bround(x)", "bround"),
        ("round(x, i)", "round"),
        ("floor(x, 1)", "floor"),
        ("ltrim(s)", "trim"),
        ("substr(s, -3, 2)", "substr"),
        ("s rlike 'a.$'", "rlike"),
        ("to_date(s, 'yyyyMM')", "to_date"),
        ("d - e", "a date value"),
        ("left(x, 2)", "a number value"),
        ("coalesce(x, 'none')", "text and numbers"),
        ("x - avg(x) over ()", "avg"),
    ],
)
def test_anything_else_is_refused_by_name(sql, named):
    with pytest.raises(ObligorError, match=f"agree with it on .*{named}"):
        in_duckdb(sql)


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("cast(x as int)", {"x": [2.0**31]}),
        ("cast(s as int)", {"s": ["1.5"]}),
        ("i * i", {"i": [2**40]}),
        ("upper(s)", {"s": ["Straße"]}),
        ("lower(s)", {"s": ["İzmir"]}),
    ],
)
def test_a_value_on_which_the_engines_could_differ_is_an_error(sql, rows):
    with pytest.raises(duckdb.Error):
        in_duckdb(sql, rows)
