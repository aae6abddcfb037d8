"""The Spark SQL expressions of a config, understood without Spark."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Annotated, Any

from pydantic import AfterValidator


@cache
def parsed(sql: str) -> Any:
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


def with_safe_division(tree: Any) -> Any:
    """A ratio with a zero denominator is missing, whether or not the session is in ANSI mode."""
    from sqlglot import exp

    for division in reversed(list(tree.find_all(exp.Div))):
        division.replace(
            exp.Anonymous(this="try_divide", expressions=[division.left, division.right])
        )
    return tree


def for_spark(sql: str) -> str:
    from sqlglot import exp

    if not parsed(sql).find(exp.Div):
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


def _checked(sql: str) -> str:
    parsed(sql)
    return sql


Expression = Annotated[str, AfterValidator(_checked)]
