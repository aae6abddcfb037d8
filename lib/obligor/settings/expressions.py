"""The Spark SQL expressions of a config, understood without Spark."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator

if TYPE_CHECKING:  # sqlglot is slow to load, and many configs have no expression.
    from sqlglot import exp


@cache
def parsed(sql: str) -> "exp.Expr":
    import sqlglot
    from sqlglot import exp

    try:
        statements = sqlglot.parse(sql, read="spark")
    except sqlglot.errors.SqlglotError as failure:
        details = getattr(failure, "errors", None)
        near = f" near {details[0]['highlight']!r}" if details else ""
        raise ValueError(f"{sql!r} is not valid SQL{near}.") from None
    tree = statements[0]
    if (
        len(statements) > 1
        or tree is None
        or tree.find(exp.Query, exp.DDL, exp.DML, exp.Command, exp.Drop)
    ):
        raise ValueError(f"{sql!r} must be one expression on a row's columns, not a statement.")
    return tree


def columns_in(sql: str) -> list[str]:
    from sqlglot import exp

    return [column.parts[0].name for column in parsed(sql).find_all(exp.Column)]


def with_safe_division(tree: "exp.Expr") -> "exp.Expr":
    """A ratio with a zero denominator is missing, whether or not the session is in ANSI mode."""
    from sqlglot import exp

    for division in list(tree.find_all(exp.Mod, exp.IntDiv)):
        divisor = exp.Nullif(this=division.right, expression=exp.Literal.number(0))
        division.set("expression", divisor)
    for division in reversed(list(tree.find_all(exp.Div))):
        division.replace(
            exp.Anonymous(this="try_divide", expressions=[division.left, division.right])
        )
    return tree


def for_spark(sql: str) -> str:
    from sqlglot import exp

    if not parsed(sql).find(exp.Div, exp.Mod, exp.IntDiv):
        return sql
    return with_safe_division(exp.Paren(this=parsed(sql).copy())).sql("spark")


def trace(names: Iterable[str], derive: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """The source columns behind these names, and the derivations on the way, in their order."""
    needed = {name.lower(): name for name in reversed(list(names))}
    used = {}
    for name, sql in reversed(list(derive.items())):
        if needed.pop(name.lower(), None):
            used[name] = sql
            needed = {each.lower(): each for each in columns_in(sql)} | needed
    return list(reversed(needed.values())), dict(reversed(used.items()))


def is_made_from(columns: Iterable[str], name: str, derive: Mapping[str, str]) -> bool:
    """True if the columns use `name`, or all that a derived `name` is made from."""
    raw, derived = trace(columns, derive)
    used, behind = (
        set(map(str.lower, each)) for each in ([*raw, *derived], trace([name], derive)[0])
    )
    return name.lower() in used or (bool(behind) and behind <= used)


_NOT_OF_ONE_ROW = {
    "reads other rows": (
        "mean|std|stddev.*|every|some|try_sum|try_avg|percentile.*|regr_.*|collect_.*|.*_agg"
    ),
    "is random": (
        "rand|randn|randstr|random|uniform|uuid|shuffle|monotonically_increasing_id"
        "|spark_partition_id|input_file_.*"
    ),
    "reads the clock or the session": (
        "now|curdate|getdate|localtime.*|current_.*|session_user|user|reflect|java_method"
    ),
    "makes several rows": "(pos)?explode.*|inline.*|stack",
}
"""Spark's functions by name, besides those that sqlglot knows for aggregates."""
_MOVING_DATES = ("now", "today", "yesterday", "tomorrow")
_DECIMAL = re.compile(
    r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|(?<![\w.])(\d+\.\d*|\.\d+)(?![\w.])"""
)
"""A decimal literal, as the first group, or something in quotes."""


def function_name(call: "exp.Func") -> str:
    from sqlglot import exp

    return (call.name if isinstance(call, exp.Anonymous) else call.sql_name()).lower()


def _fault_of(node: "exp.Expr") -> str | None:
    """Why this part of an expression could give one row different values."""
    from sqlglot import exp

    if isinstance(node, exp.Window):
        return "a window function reads other rows"
    if isinstance(node, exp.Cast) and node.is_type(*exp.DataType.TEMPORAL_TYPES):
        is_moving = node.this.is_string and node.name.strip().lower() in _MOVING_DATES
        return f"the date {node.name!r} reads the clock" if is_moving else None
    if isinstance(node, exp.AggFunc):
        return f"{function_name(node)}() reads other rows"
    if isinstance(node, exp.Func):
        for fault, names in _NOT_OF_ONE_ROW.items():
            if re.fullmatch(names, function_name(node)):
                return f"{function_name(node)}() {fault}"
    return None


def _of_one_row(sql: str) -> str:
    for fault in filter(None, map(_fault_of, parsed(sql).walk())):
        raise ValueError(
            f"in {sql!r}, {fault}. A row must get the same value alone, in any batch and on any "
            "day. Work the column out beforehand, from what was known at each row's date."
        )
    return sql


def _in_doubles(sql: str) -> str:
    """Writes 365.25 as the double 365.25E0, where the expression has arithmetic.

    Spark divides a whole number by a decimal to six places, and a double to sixteen. So a value
    would depend on how its file stored it.
    """
    from sqlglot import exp

    if not parsed(sql).find(exp.Div, exp.Mul, exp.Add, exp.Sub, exp.Mod, exp.SafeDivide):
        return sql
    return _DECIMAL.sub(lambda match: match[0] + ("E0" if match[1] else ""), sql)


Expression = Annotated[str, AfterValidator(_of_one_row)]
RowExpression = Annotated[Expression, AfterValidator(_in_doubles)]
"""One that the saved model keeps, and that DuckDB may have to work out too."""
