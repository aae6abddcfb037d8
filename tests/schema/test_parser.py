"""One parser: whatever the spelling, the engine and the batch, a value is itself."""

from datetime import UTC, date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from obligor.core import grammar
from obligor.core.columns import category_key
from obligor.errors import ObligorError
from obligor.schema.census import RawColumn
from obligor.schema.columns import ColumnSchema
from obligor.schema.in_duckdb import DuckDbConversion
from obligor.schema.parser import parsed, parsed_whatever_its_type
from obligor.schema.sql import Sql
from obligor.settings.sources import Source

DATABASE = duckdb.connect()
DATABASE.execute("SET TimeZone = 'Asia/Tokyo'")


def read(*columns, role=None, trained=None, semicolons=False, zone="UTC", csv=True, **settings):
    """The first column's values and schema. `role` and `trained` are that column's."""
    cells = {f"c{index}": pa.array(each, pa.string()) for index, each in enumerate(columns)}
    DATABASE.register("cells", pa.table(cells))
    raw = [RawColumn.of("x", "string", role, trained)]
    raw += [RawColumn(f"x{index}", "string") for index in range(1, len(columns))]
    source = Source.model_construct(table="file", **settings)
    conversion = DuckDbConversion(source, raw, zone, csv, semicolons)
    values = DATABASE.execute(f"SELECT {conversion(DATABASE)[0]} FROM cells").fetchall()
    return [value for (value,) in values], conversion.schemas[0]


def evaluated(engine, expression, texts):
    rows = [(index, text) for index, text in enumerate(texts)]
    if engine is DATABASE:
        DATABASE.register("cells", pa.table({"c0": pa.array(texts, pa.string())}))
        return [row[0] for row in DATABASE.execute(f"SELECT {expression} FROM cells").fetchall()]
    frame = engine.createDataFrame(rows, "position int, c0 string").coalesce(1)
    return [row[0] for row in frame.selectExpr(expression).collect()]


def european(text):
    return text.translate(str.maketrans(".,", ",."))


AMOUNTS = [
    "{:.2f}".format,
    "{:,.2f}".format,
    " ${:,.2f}\u00a0".format,
    "{:.12E}".format,
    lambda x: f"({-x:,.2f})" if x < 0 else f"{x:+.2f} USD",
    lambda x: f"{-x:.2f}-" if x < 0 else f"{x:,.2f}".replace(",", "'"),
    lambda x: f"{round(x * 100)}%",
    lambda x: european(f"{x:,.2f} €"),
    lambda x: f"{x:,.2f}".replace(",", " ").replace(".", ","),
]
DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%d%b%Y", "%d-%b-%Y"]
DAYS += ["%B %d, %Y", "%d %B %Y", "%d-%b-%y", "%m/%d/%y", "%Y-%m-%d 00:00:00", "%d%b%Y:00:00:00"]


@given(
    st.lists(st.none() | st.integers(-(10**10), 10**10), min_size=1, max_size=8),
    st.sampled_from(AMOUNTS),
    st.sampled_from(grammar.MISSING_AMOUNT),
)
def test_an_amount_is_itself_in_any_spelling(cents, write, blank):
    amounts = [None if each is None else each / 100 for each in cents]
    assert (
        read([blank.upper() if x is None else write(x) for x in amounts], role="number")[0]
        == amounts
    )


@given(st.lists(st.dates(date(1969, 1, 1), date(2025, 12, 31)), max_size=6), st.sampled_from(DAYS))
def test_a_date_is_itself_in_any_spelling_alone_or_in_a_batch(days, spelling):
    days = [date(2020, 12, 31), *days]
    texts = [day.strftime(spelling) for day in days]
    values, schema = read(texts)
    assert values == days
    assert read(texts[-1:], trained=schema)[0] == days[-1:]
    assert read([str(days[-1])], trained=schema)[0] == days[-1:]


@given(st.lists(st.text("0129.,-% e()", min_size=1, max_size=7), min_size=1, max_size=6))
def test_no_value_is_lost_without_a_message(texts):
    try:
        values, _ = read(texts, role="number")
    except ObligorError:
        return
    blank = [text.strip() in grammar.MISSING_AMOUNT for text in texts]
    assert [value is None for value in values] == blank


def test_spark_duckdb_and_python_agree_on_random_text(spark):
    random = np.random.default_rng(0)

    def texts(pieces, most):
        return ["".join(random.choice(pieces, random.integers(1, most))) for _ in range(1500)]

    def both(write, values):
        in_spark = evaluated(spark, write(Sql("spark", "America/New_York")), values)
        assert in_spark == evaluated(DATABASE, write(Sql("duckdb", "America/New_York")), values)
        return in_spark

    numerals = texts([*"0123.,-+%$ ()d_\u2212", "000", "123", "e1", "nan"], 6)
    for mark in ".,":
        schema = ColumnSchema("number", "string", decimal=mark)
        numbers = both(lambda sql, schema=schema: parsed(sql, "c0", schema), numerals)
        valid = [grammar.is_number(text.strip(), mark) for text in numerals]
        assert [each is not None for each in numbers] == valid
        assert sum(valid) > 200

    days = [f"{day}{text}" for day in range(27, 33) for text in ("FEB24", "-Sept-99", "xyz24")]
    schema = ColumnSchema("date", "string", date_format="%d%b%y", century_from=1950)
    days = [*days, "1-feb-24", "", "31-dec-49"]
    expected = [grammar.date_form("%d%b%y").read(text.lower(), 1950) for text in days]
    assert both(lambda sql: parsed(sql, "c0", schema), days) == expected
    assert expected[0] == date(2024, 2, 27)

    times = [
        "2024-03-15T01:30:00.25Z",
        "2024-03-15 12:05 AM",
        "2024-07-01 00:00-05:30",
        "2024-03-15",
    ]
    schema = ColumnSchema("date", "string", date_format=grammar.ISO, has_time=True)
    assert both(lambda sql: parsed_whatever_its_type(sql, "c0", schema), times) == [
        datetime(2024, 3, 14, 21, 30, 0, 250_000),
        datetime(2024, 3, 15, 0, 5),
        datetime(2024, 7, 1, 1, 30),
        datetime(2024, 3, 15),
    ]

    levels = texts([*"aAİI\u0131Σ\u03c3ςßẞÉ 03.,-", "0"], 5)
    assert both(lambda sql: sql.numeral(sql.folded("c0")), levels) == list(
        map(category_key, levels)
    )


@given(
    st.datetimes(datetime(1990, 1, 1), datetime(2030, 1, 1), timezones=st.just(UTC)),
    st.integers(-44, 48),
)
def test_an_instant_is_read_on_the_clocks_of_the_time_zone(instant, quarter_hours):
    text = instant.astimezone(timezone(timedelta(minutes=15 * quarter_hours))).isoformat()
    expected = instant.astimezone(ZoneInfo("America/Chicago")).replace(tzinfo=None)
    assert read([text], zone="America/Chicago")[0] == [expected]


@pytest.mark.parametrize(
    ("text", "message", "setting", "value"),
    [
        ("Jun-62", "1962 or 2062.*century_from", {"century_from": 1930}, date(1962, 6, 1)),
        ("23466", "days, seconds or months", {"date_format": "sas"}, date(2024, 3, 31)),
        ("45382", "date_format", {"date_format": "excel"}, date(2024, 3, 31)),
        ("24290", "date_format", {"date_format": "months"}, 24290),
        ("2027494800", "date_format", {"date_format": "sas_datetime"}, datetime(2024, 3, 31, 9)),
        ("31032024", "date_format", {"date_format": "%d%m%Y"}, date(2024, 3, 31)),
        ("03/04/2020", "two ways", {"date_format": "%d/%m/%Y"}, date(2020, 4, 3)),
    ],
)
def test_an_ambiguous_date_is_asked_about_once(text, message, setting, value):
    with pytest.raises(ObligorError, match=message):
        read([text], role="time")
    values, schema = read([text], role="time", **setting)
    assert values == [value]
    assert read([text], role="time", trained=schema)[0] == [value]


def test_grains():
    texts = ["202403", "Mar-2024", "20240331.0", "31MAR2024:00:00:00", "31MAR2024:09:00:00", "-3"]
    grains = [read([text], role="time")[1].grain for text in texts]
    assert grains == ["month", "month", "day", "day", "instant", None]
    assert read(["2024-03-01"], role="time", trained=read(["Mar-2024"])[1])[1].grain == "month"
    assert read(["20240331", "0"], role="time")[0] == [20240331, None]
    stamps = read(["20240331"], role="time")[1]
    assert read(["0"], trained=stamps)[0] == [None]
    with pytest.raises(ObligorError, match="not dates"):
        read(["5"], trained=stamps)


def test_a_batch_never_changes_what_a_value_meant_in_training():
    comma = read(["1,050", "0,5"])[1]
    assert read(["1,050"], trained=comma)[0] == [1.05]
    assert read(["1.050"], trained=comma)[0] == [1.05]
    with pytest.raises(ObligorError, match="two ways"):
        read(["1,050", "0.5"], trained=comma)
    point = read(["0.5"])[1]
    assert read(["1,050", "0,5"], trained=point, semicolons=True)[0] == [1.05, 0.5]
    with pytest.raises(ObligorError, match="two ways"):
        read(["1,050"], trained=point, semicolons=True)
    with pytest.raises(ObligorError, match="two ways"):
        read(["03/04/2020", "03/25/2020"], trained=read(["25/03/2020"])[1])


def test_na_is_a_category_unless_the_file_writes_it_for_no_value():
    values, region = read(["NA", "EU", "\\N"], ["1", "2", "3"])
    assert values == ["NA", "EU", None]
    assert read(["NA"], ["NA"], trained=region)[0] == ["NA"]
    assert read(["NA", "1", "0"], role="text")[0] == [None, "1", "0"]
    values, home = read(["NA", "own"], ["NA", "2"])
    assert values == [None, "own"]
    assert read(["NA", "n/a"], trained=home, csv=False)[0] == [None, None]


def test_a_codes_spelling_makes_no_new_level():
    code = read(["3", "10"], role="text")[1]
    assert read(["3.0", "03", "10,0", "x"], trained=code)[0] == ["3", "3", "10", "x"]
    assert read(["03"], role="text")[0] == ["03"]
    assert len({category_key(each) for each in ("3", "03", "3.0", " +3.00")}) == 1
    assert len({category_key(each) for each in ("3", "30", "3.03", "3,000", "-3")}) == 5


def test_the_faults_of_all_columns_are_listed_together():
    amounts = [str(number) for number in range(30)]
    with pytest.raises(ObligorError, match=r"(?s)2 mistakes.*'x'.*'unknown'.*'x1'.*'2023-02-29'"):
        read([*amounts, *["unknown"] * 30], [*["2023-02-28"] * 59, "2023-02-29"])
