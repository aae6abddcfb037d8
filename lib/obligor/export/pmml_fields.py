"""A model's inputs as PMML fields, with the derived columns and rules that PMML can work out."""

from collections.abc import Mapping
from functools import reduce
from xml.etree.ElementTree import Element

from sqlglot import exp

from obligor.core.columns import NUMERAL, SAME_LETTERS
from obligor.core.sql import LARGEST
from obligor.settings.expressions import parsed

_ARITHMETIC = {"add": "+", "sub": "-", "mul": "*"}
_EXTREMES = {"least": "min", "greatest": "max"}
_COMPARISONS = {
    "eq": ("equal", "notEqual"),
    "neq": ("notEqual", "equal"),
    "lt": ("lessThan", "greaterOrEqual"),
    "lte": ("lessOrEqual", "greaterThan"),
    "gt": ("greaterThan", "lessOrEqual"),
    "gte": ("greaterOrEqual", "lessThan"),
}
"""Each with its opposite."""


class Untranslatable(Exception):
    """Holds the part of an expression that has no PMML form."""


def element(tag: str, *children: Element, **attributes: object) -> Element:
    made = Element(tag, {name: str(value) for name, value in attributes.items()})
    made.extend(children)
    return made


def apply(function: str, *arguments: Element) -> Element:
    """An `if` with no third argument gives a missing value where its test fails."""
    return element("Apply", *arguments, function=function)


def constant(value: float | str | bool) -> Element:
    kinds = {str: "string", bool: "boolean"}
    made = element("Constant", dataType=kinds.get(type(value), "double"))
    made.text = str(value).lower() if isinstance(value, bool) else str(value)
    return made


def reference(name: str) -> Element:
    return element("FieldRef", field=name)


def typed(is_text: bool) -> dict[str, str]:
    optype, data_type = ("categorical", "string") if is_text else ("continuous", "double")
    return {"optype": optype, "dataType": data_type}


class Fields:
    """Declares each field when it is first asked for."""

    def __init__(self, kinds: Mapping[str, str], derive: Mapping[str, str]) -> None:
        self._kinds = {name.lower(): kind for name, kind in kinds.items()}
        self._spellings = {name.lower(): name for name in kinds}
        self._derive = {name.lower(): sql for name, sql in derive.items()}
        self.inputs: dict[str, Element] = {}
        self.derived: dict[str, Element] = {}
        self.supplied: list[str] = []
        """The derived columns that PMML cannot work out, and so takes as inputs."""

    def is_text(self, name: str) -> bool:
        return self._kinds.get(name.lower()) in ("text", "key")

    def column(self, name: str) -> str:
        """The field that holds a raw or derived column."""
        name = self._spellings.get(name.lower(), name)
        made = f"{name} (derived)"
        if made in self.derived:
            return made
        if name not in self.inputs and (sql := self._derive.pop(name.lower(), None)):
            before = (dict(self.inputs), dict(self.derived), dict(self._derive))
            try:
                return self.add(made, self._number(parsed(sql)), self.is_text(name))
            except Untranslatable:
                self.inputs, self.derived, self._derive = before
                self.supplied.append(name)
        finite = {"closure": "closedClosed", "leftMargin": f"-{LARGEST}", "rightMargin": LARGEST}
        limits = [] if self.is_text(name) else [element("Interval", **finite)]
        self.inputs[name] = element("DataField", *limits, name=name, **typed(self.is_text(name)))
        return name

    def add(self, name: str, expression: Element, is_text: bool) -> str:
        self.derived[name] = element("DerivedField", expression, name=name, **typed(is_text))
        return name

    def feature(self, name: str) -> str:
        """A category is put in the form of `category_key`, and an empty one is missing."""
        field = self.column(name)
        if not self.is_text(name):
            return field
        text = apply("lowercase", apply("trimBlanks", reference(field)))
        numeral = (NUMERAL[0], NUMERAL[1].replace("\\", "$"))
        for pattern, replacement in (*SAME_LETTERS.items(), numeral):
            text = apply("replace", text, constant(pattern), constant(replacement))
        length = apply("stringLength", apply("trimBlanks", reference(field)))
        is_filled = apply("greaterThan", length, constant(0))
        present = apply("if", apply("isNotMissing", reference(field)), apply("if", is_filled, text))
        return self.add(f"{name} (category)", present, is_text=True)

    def _number(self, node: exp.Expr) -> Element:
        """As Spark works it out: what has no value, such as a division by 0, is missing."""
        match node:
            case exp.Paren():
                return self._number(node.this)
            case exp.Column() if self._kinds.get(node.name.lower(), "number") == "number":
                return reference(self.column(node.name))
            case exp.Literal() if not node.is_string:
                return constant(float(node.name))
            case exp.Neg():
                return apply("-", constant(0), self._number(node.this))
            case exp.Abs():
                return apply("abs", self._number(node.this))
            case exp.Div():
                divides = self.holds(exp.NEQ(this=node.right.copy(), expression=exp.convert(0)))
                quotient = apply("/", self._number(node.left), self._number(node.right))
                return apply("if", divides, quotient)
            case exp.Nullif():
                differs = exp.EQ(this=node.this.copy(), expression=node.expression.copy())
                return apply("if", apply("not", self.holds(differs)), self._number(node.this))
            case exp.Binary() if node.key in _ARITHMETIC:
                sides = map(self._number, (node.left, node.right))
                return apply(_ARITHMETIC[node.key], *sides)
            case exp.Coalesce() | exp.Least() | exp.Greatest():
                values = map(self._number, (node.this, *node.expressions))
                return reduce(lambda first, second: _either(node.key, first, second), values)
            case exp.If() | exp.Case() if isinstance(node, exp.If) or not node.this:
                return self._choice(node)
        raise Untranslatable(node.sql("spark"))

    def _choice(self, node: exp.If | exp.Case) -> Element:
        last = node.args.get("default") or node.args.get("false")
        rest = [] if last is None or isinstance(last, exp.Null) else [self._number(last)]
        for branch in reversed(node.args["ifs"] if isinstance(node, exp.Case) else [node]):
            rest = [apply("if", self.holds(branch.this), self._number(branch.args["true"]), *rest)]
        return rest[0]

    def _value(self, node: exp.Expr, is_text: bool) -> Element:
        if not is_text:
            return self._number(node)
        if isinstance(node, exp.Literal) and node.is_string:
            return constant(node.name)
        if isinstance(node, exp.Column) and self.is_text(node.name):
            return apply("trimBlanks", reference(self.column(node.name)))
        raise Untranslatable(node.sql("spark"))

    def holds(self, node: exp.Expr, wanted: bool = True) -> Element:
        """True where SQL's condition is `wanted`, and false elsewhere, as where it is null."""
        match node:
            case exp.Paren():
                return self.holds(node.this, wanted)
            case exp.Not():
                return self.holds(node.this, not wanted)
            case exp.And() | exp.Or():
                function = "and" if isinstance(node, exp.And) == wanted else "or"
                sides = (self.holds(side, wanted) for side in (node.left, node.right))
                return apply(function, *sides)
            case exp.Is(this=exp.Column(), expression=exp.Null()):
                name = node.this.name
                field = self.feature(name) if self.is_text(name) else self.column(name)
                is_missing = wanted != bool(node.args.get("negate"))
                return apply("isMissing" if is_missing else "isNotMissing", reference(field))
            case exp.In() if node.expressions:
                listed = (node.this.copy().eq(value) for value in node.expressions)
                return self.holds(exp.or_(*listed), wanted)
            case exp.Between():
                return self.holds(
                    exp.and_(node.this >= node.args["low"], node.this <= node.args["high"]), wanted
                )
            case exp.Binary() if node.key in _COMPARISONS:
                is_text = node.key in ("eq", "neq") and node.right.is_string
                values = [self._value(side, is_text) for side in (node.left, node.right)]
                known = apply("and", *(apply("isNotMissing", value) for value in values))
                compared = apply(_COMPARISONS[node.key][not wanted], *values)
                return apply("if", known, compared, constant(False))
        raise Untranslatable(node.sql("spark"))


def _either(function: str, first: Element, second: Element) -> Element:
    """`coalesce`, `least` or `greatest`, each of which passes over a missing value."""
    if function in _EXTREMES:
        both = apply(_EXTREMES[function], first, second)
        return apply(
            "if",
            apply("isMissing", first),
            second,
            apply("if", apply("isMissing", second), first, both),
        )
    return apply("if", apply("isMissing", first), second, first)
