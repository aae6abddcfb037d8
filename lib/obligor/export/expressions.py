"""A config's Spark SQL in the dialect of a query: with Spark's meaning, or not at all."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import cast

from sqlglot import exp

from obligor.errors import ObligorError
from obligor.export.duckdb_forms import CASTS, FORMS, Kind
from obligor.export.query import Query
from obligor.settings.expressions import parsed, with_safe_division

_COMPARISONS = {
    "eq": "{0} = {1}",
    "neq": "{0} <> {1}",
    "lt": "{0} < {1}",
    "lte": "{0} <= {1}",
    "gt": "{0} > {1}",
    "gte": "{0} >= {1}",
    "nullsafeeq": "{0} IS NOT DISTINCT FROM {1}",
    "between": "{0} BETWEEN {1} AND {2}",
}
_CHOICES = ("coalesce", "greatest", "least", "nullif")
"""Each gives one of its arguments, and treats null and NaN alike in both engines."""
_BROADER: dict[Kind, Kind] = {"whole": "number", "boolean": "number", "null": "number"}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class Term:
    """A translated expression."""

    sql: str
    kind: Kind
    literal: str | None = None
    """Its text, if it is a plain number or string."""


def translated(query: Query, sql: str, made: Mapping[str, str], kinds: Mapping[str, str]) -> Term:
    """`made` has the query's own name for some columns, and `kinds` their kinds, in lower case."""
    tree = exp.Paren(this=parsed(sql).copy())
    if query.dialect == "duckdb":
        try:
            return _Translator(query, made, kinds).term(tree)
        except _Untranslatable as fault:
            raise ObligorError(
                f"{sql!r} needs Spark: DuckDB is not known to agree with it on {fault}. Use "
                "`obligor score` or the Spark dialect, or write the expression in another way."
            ) from None
    for column in list(tree.find_all(exp.Column)):
        if not column.table:
            column.replace(exp.column(made.get(column.name.lower(), column.name), quoted=True))
    return Term(with_safe_division(tree).sql("spark"), "number")  # Spark infers its own kinds.


class _Untranslatable(Exception):
    """Holds the name of what cannot be translated."""


@dataclass(frozen=True)
class _Translator:
    query: Query
    made: Mapping[str, str]
    kinds: Mapping[str, str]

    def term(self, node: exp.Expr) -> Term:
        match node:
            case exp.Paren():
                return self.term(node.this)
            case exp.Column() if not node.table:
                name = node.name.lower()
                column = self.made.get(name) or self.query.quoted(node.name)
                return Term(column, cast(Kind, self.kinds.get(name, "number")))
            case exp.Null():
                return Term("NULL", "null")
            case exp.Boolean():
                return Term(node.sql(), "boolean")
            case exp.Literal() if node.is_string:
                return Term(self.query.text(node.name), "text", node.name)
            case exp.Literal():
                # Left as they are, DuckDB would take the narrowest type, and could overflow.
                if node.name.isdigit():
                    return Term(f"CAST({node.name} AS BIGINT)", "whole", node.name)
                return Term(f"CAST('{node.name}' AS DOUBLE)", "number", node.name)
        term = self._call(node)
        if term is None:
            raise _Untranslatable(_quoted(node))
        negation = "NOT " if node.args.get("negate") else ""
        return Term(f"({negation}({term.sql}))" if negation else f"({term.sql})", term.kind)

    def _call(self, node: exp.Expr) -> Term | None:
        name = node.name.lower() if isinstance(node, exp.Anonymous) else node.key
        if isinstance(node, exp.Cast):
            is_strict = not (isinstance(node, exp.TryCast) and node.args.get("safe"))
            return _cast(self.term(node.this), node.to.this.name, is_strict)
        if isinstance(node, exp.Case | exp.If):
            return self._case(node)
        if isinstance(node, exp.Trim) and node.args.get("position"):
            return None
        terms = [self.term(argument) for argument in _arguments(node)]
        if name in ("isnull", "isnotnull"):
            return Term(
                f"{terms[0].sql} IS {'NULL' if name == 'isnull' else 'NOT NULL'}", "boolean"
            )
        if name == "is":
            return Term(f"{terms[0].sql} IS {terms[1].sql}", "boolean")
        if name == "concat" and terms:
            return Term(" || ".join(_as("text", term) for term in terms), "text")
        if name == "in":
            value, *listed = _comparable(terms)
            return Term(f"{value} IN ({', '.join(listed)})", "boolean")
        if name in _COMPARISONS:
            return Term(_COMPARISONS[name].format(*_comparable(terms)), "boolean")
        if name in _CHOICES:
            kind = _common_kind(terms)
            return Term(f"{name.upper()}({', '.join(_as(kind, term) for term in terms)})", kind)
        for form in FORMS.get(name, ()):
            if len(form.takes) == len(terms) and form.accepts([term.literal for term in terms]):
                is_whole = all(term.kind == "whole" for term in terms)
                sql = form.template.format(*map(_as, form.takes, terms))
                return Term(sql, form.gives or ("whole" if is_whole else "number"))
        return None

    def _case(self, node: exp.Case | exp.If) -> Term:
        branches = node.args["ifs"] if isinstance(node, exp.Case) else [node]
        tests = [branch.this for branch in branches]
        if isinstance(node, exp.Case) and node.this:
            tests = [exp.EQ(this=node.this.copy(), expression=test.copy()) for test in tests]
        last = node.args.get("default") or node.args.get("false") or exp.Null()
        values = [*(self.term(branch.args["true"]) for branch in branches), self.term(last)]
        kind = _common_kind(values)
        whens = (
            f"WHEN {_as('boolean', self.term(test))} THEN {_as(kind, value)}"
            for test, value in zip(tests, values, strict=False)
        )
        return Term(f"CASE {' '.join(whens)} ELSE {_as(kind, values[-1])} END", kind)


def _quoted(node: exp.Expr) -> str:
    return f"`{node.sql('spark').lower()}`"


def _arguments(node: exp.Expr) -> list[exp.Expr]:
    """In the order of the call. sqlglot adds the unit of `date_add`, which is always days."""
    arguments: list[object] = []
    for name in node.arg_types:
        value = node.args.get(name)
        if not (node.key == "tsordsadd" and name == "unit" and value and value.name == "DAY"):
            arguments += value if isinstance(value, list) else [value]
    return [argument for argument in arguments if isinstance(argument, exp.Expr)]


def _cast(term: Term, to: str, is_strict: bool) -> Term | None:
    """A strict cast that fails is an error, as in Spark's ANSI mode."""
    if to == "DATE" and term.literal:
        return Term(_as("date", term), "date")
    as_kind = term.kind if (term.kind, to) in CASTS else _BROADER.get(term.kind, term.kind)
    if (as_kind, to) not in CASTS:
        return None
    kind, template = CASTS[as_kind, to]
    sql = template.replace("{0}", term.sql)
    if is_strict and term.kind != kind and (as_kind == "text" or kind == "whole"):
        failure = f"ERROR('A value cannot be cast to {to}. try_cast would make it missing')"
        sql = f"COALESCE({sql}, CASE WHEN {term.sql} IS NOT NULL THEN {failure} END)"
    return Term(sql, kind)


def _as(kind: Kind, term: Term) -> str:
    """The term where Spark expects this kind, with the cast that Spark would imply."""
    if kind == "text" and term.kind in ("text", "whole", "null"):
        return f"CAST({term.sql} AS TEXT)"  # A column of codes may be stored as numbers.
    if term.kind in (kind, "null") or (kind, term.kind) == ("number", "whole"):
        return term.sql
    if (kind, term.kind) == ("boolean", "number"):
        return f"CAST({term.sql} AS BOOLEAN)"
    if (kind, term.kind) == ("number", "text") and (number := _cast(term, "DOUBLE", True)):
        return number.sql
    if (kind, term.kind) == ("date", "text") and _ISO_DATE.fullmatch(term.literal or ""):
        return f"DATE {term.sql}"
    raise _Untranslatable(f"a {term.kind} value that stands for a {kind} one")


def _common_kind(terms: Sequence[Term]) -> Kind:
    kinds = {term.kind for term in terms}
    order: tuple[Kind, ...] = ("date", "boolean", "text", "number", "whole")
    if "text" in kinds and kinds & {"number", "whole"}:  # Spark's answer depends on its ANSI mode.
        raise _Untranslatable("a choice between text and numbers")
    return next((kind for kind in order if kind in kinds), "null")


def _comparable(terms: Sequence[Term]) -> list[str]:
    kinds = {term.kind for term in terms}
    if not kinds & {"number", "whole"}:
        return [_as(_common_kind(terms), term) for term in terms]
    if "boolean" in kinds:
        return [f"CAST({term.sql} AS DOUBLE)" for term in terms]
    return [_as("number", term) for term in terms]
