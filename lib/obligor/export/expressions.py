"""A config's Spark SQL in the dialect of a query."""

from collections.abc import Mapping

from sqlglot import exp

from obligor.export.query import Query
from obligor.settings.expressions import parsed, with_safe_division


def translated(query: Query, sql: str, made: Mapping[str, str]) -> str:
    """A config's SQL in the query's dialect. `made` has the derived columns, in lower case."""
    tree = exp.Paren(this=parsed(sql).copy())
    for column in list(tree.find_all(exp.Column)):
        if not column.table:
            column.replace(exp.column(made.get(column.name.lower(), column.name), quoted=True))
    if query.dialect == "spark":
        return with_safe_division(tree).sql("spark")
    for division in tree.find_all(exp.Div):
        division.set("safe", True)
    return tree.sql(query.dialect)
