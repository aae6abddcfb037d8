"""A points model as a PMML 4.4 Scorecard."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from xml.etree.ElementTree import Element, indent, tostring
from xml.sax.saxutils import unescape

from obligor import __version__
from obligor.algorithms.preprocessing.value_tests import ValueTest
from obligor.algorithms.reasons import MOST_REASONS, Reasons
from obligor.core.columns import category_key
from obligor.errors import ObligorError
from obligor.export.pmml_fields import (
    Fields,
    Untranslatable,
    apply,
    constant,
    element,
    reference,
    typed,
)
from obligor.export.points import APPROVE, DECLINE, Policy
from obligor.settings.expressions import parsed

_OPERATORS = {"in": "equal", "<": "lessThan", ">=": "greaterOrEqual", ">": "greaterThan"}
_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
_UNSCORABLE = "unscorable_reason"


def _plain(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def _predicate(tests: Sequence[ValueTest], fields: Fields) -> Element:
    if len(tests) != 1:
        parts = (_predicate([test], fields) for test in tests)
        return (
            element("CompoundPredicate", *parts, booleanOperator="and")
            if tests
            else Element("True")
        )
    (test,) = tests
    field = fields.feature(test.column)
    if test.operator == "missing":
        return element("SimplePredicate", field=field, operator="isMissing")
    values = [*map(category_key, test.categories), *map(_plain, test.numbers)]
    operator = _OPERATORS[test.operator]
    either = [element("SimplePredicate", field=field, operator=operator, value=v) for v in values]
    return element("CompoundPredicate", *either, booleanOperator="or") if either[1:] else either[0]


def _characteristics(policy: Policy, fields: Fields) -> list[Element]:
    """A pair or a ratio is written once for each column, so that each has its share and reason."""
    card = policy.scorecard
    reasons = policy.reasons
    written = []
    for part, baseline in zip(card.parts, policy.baselines, strict=True):
        attributes = [
            element(
                "Attribute",
                _predicate(attribute.tests, fields),
                partialScore=_plain(part.share * card.points[part.characteristic][attribute.cell]),
                reasonCode=reasons.code(attribute.reason),
            )
            for attribute in card.attributes(part, reasons)
        ]
        name = card.names[part.characteristic]
        written.append(
            element(
                "Characteristic",
                *attributes,
                name=name if part.share == 1 else f"{name}, the share of {part.column}",
                reasonCode=reasons.code(reasons.by_column[part.column]),
                baselineScore=_plain(baseline),
            )
        )
    return written


def _output(name: str, expression: Element, is_text: bool) -> Element:
    role = {"feature": "transformedValue", "isFinalResult": "true"}
    return element("OutputField", expression, name=name, **typed(is_text), **role)


def _is_among(field: str, codes: Sequence[str]) -> Element:
    listed = apply("isIn", reference(field), *map(constant, codes))
    return apply("if", apply("isNotMissing", reference(field)), listed, constant(False))


def _reason_codes(reasons: Reasons, count: int) -> tuple[list[Element], list[Element]]:
    """The engine's own ranking, and from it the code for each of `reasons.ranks`.

    Some engines fill the ranks that are left with the last reason, so a repeat is dropped.
    """
    ranks = range(1, max(count if reasons.inquiries else 0, MOST_REASONS) + 1)
    ranked = [f"ranked code {rank}" for rank in ranks]
    role = {"feature": "reasonCode", "isFinalResult": "false", **typed(is_text=True)}
    fields = [element("OutputField", name=ranked[rank - 1], rank=rank, **role) for rank in ranks]
    codes = [reference(ranked[0])]
    for before, own in pairwise(ranked[:MOST_REASONS]):
        is_new = apply("notEqual", reference(own), reference(before))
        given = apply("if", is_new, reference(own))
        codes.append(apply("if", apply("isNotMissing", reference(own)), given))
    if reasons.inquiries:
        inquiries = list(map(reasons.code, reasons.inquiries))
        first: list[Element] = []
        for name in reversed(ranked[MOST_REASONS:] or ranked[:1]):
            first = [apply("if", _is_among(name, inquiries), reference(name), *first)]
        is_given = apply("or", *(_is_among(name, inquiries) for name in ranked[:MOST_REASONS]))
        codes.append(apply("if", apply("not", is_given), *first))
    return fields, codes


def _wording(reasons: Reasons, field: str) -> Element:
    rows = []
    for reason, text in enumerate(reasons.texts):
        row = element("row", Element("code"), Element("text"))
        row[0].text = reasons.code(reason)
        row[1].text = text
        rows.append(row)
    column = element("FieldColumnPair", field=field, column="code")
    table = element("InlineTable", *rows)
    return element("MapValues", column, table, outputColumn="text", dataType="string")


def _outputs(policy: Policy, unscorable: str | None) -> list[Element]:
    """The columns of `obligor.score`."""
    reasons = policy.reasons
    scale = policy.scorecard.scale

    def if_scorable(value: Element) -> Element:
        return (
            apply("if", apply("isMissing", reference(unscorable)), value) if unscorable else value
        )

    total = "points" if unscorable else "score"
    role = {"feature": "predictedValue", "isFinalResult": str(not unscorable).lower()}
    outputs = [element("OutputField", name=total, **typed(is_text=False), **role)]
    if unscorable:
        outputs.append(_output("score", if_scorable(reference(total)), is_text=False))
    log_odds = apply(
        "/", apply("-", reference(total), constant(scale.offset)), constant(scale.factor)
    )
    pd = apply("/", constant(1), apply("+", constant(1), apply("exp", log_odds)))
    outputs.append(_output("pd", if_scorable(pd), is_text=False))
    if policy.cut_off is not None:
        passes = apply("greaterOrEqual", reference(total), constant(policy.cut_off))
        decision = apply("if", passes, constant(APPROVE), constant(DECLINE))
        outputs.append(_output("decision", if_scorable(decision), is_text=True))

    columns = {part.column for part in policy.scorecard.parts}
    possible = {rule.target for name in columns for rule in reasons.rules(name)}
    ranked, codes = _reason_codes(reasons, min(len(possible), len(policy.scorecard.parts)))
    outputs += ranked
    for rank, code in enumerate(codes, 1):
        name = f"reason_code_{rank}" if reasons.codes else f"reason_{rank}"
        outputs.append(_output(name, if_scorable(code), is_text=True))
        if reasons.codes:
            outputs.append(_output(f"reason_{rank}", _wording(reasons, name), is_text=True))
    if unscorable:
        outputs.append(_output(_UNSCORABLE, reference(unscorable), is_text=True))
    return outputs


def _first_rule(rules: Mapping[str, str], fields: Fields) -> str | None:
    """The field that says why a row gets no score."""
    rest: list[Element] = []
    for name, sql in reversed(list(rules.items())):
        try:
            rest = [apply("if", fields.holds(parsed(sql)), constant(name), *rest)]
        except Untranslatable as part:
            raise ObligorError(
                f"unscorable: {name!r} has no PMML form, because of `{part}`. Make it a "
                "comparison with a derived column, which the PMML file can take as an input."
            ) from None
    return fields.add("first unscorable rule", rest[0], is_text=True) if rest else None


def scorecard_pmml(policy: Policy, fields: Fields, unscorable: Mapping[str, str], name: str) -> str:
    characteristics = _characteristics(policy, fields)
    outputs = _outputs(policy, _first_rule(unscorable, fields))
    for clash in fields.inputs.keys() & {output.attrib["name"] for output in outputs}:
        raise ObligorError(f"In PMML the input {clash!r} would clash with an output. Rename it.")
    read = (
        element("MiningField", name=name, invalidValueTreatment="asMissing")
        for name in fields.inputs
    )
    model = element(
        "Scorecard",
        element("MiningSchema", *read),
        element("Output", *outputs),
        *([element("LocalTransformations", *fields.derived.values())] if fields.derived else []),
        element("Characteristics", *characteristics),
        modelName=name,
        functionName="regression",
        useReasonCodes="true",
        reasonCodeAlgorithm="pointsBelow",
        baselineMethod="other",
    )
    document = element(
        "PMML",
        element("Header", element("Application", name="obligor", version=__version__)),
        element("DataDictionary", *fields.inputs.values()),
        model,
        xmlns="http://www.dmg.org/PMML-4_4",
        version="4.4",
    )
    indent(document)
    text = tostring(document, "unicode")
    return _DECLARATION + re.sub(r">([^<>\n]+)</", _in_one_piece, text)


def _in_one_piece(match: re.Match[str]) -> str:
    """A parser may hand over plain text in pieces, and PMML4S keeps only a constant's last."""
    text = unescape(match[1])
    is_number = re.fullmatch(r"[-+.\de]+|true|false", text)
    return match[0] if is_number or "]]>" in text else f"><![CDATA[{text}]]></"
