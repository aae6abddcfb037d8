"""A points model as SQL that reads like its table: a line for each bin, then the reasons."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from obligor.algorithms.learners.final_points import FinalPoints
from obligor.algorithms.learners.points import PointsScale
from obligor.algorithms.preprocessing.value_tests import ValueTest
from obligor.algorithms.reasons import MOST_REASONS, Reasons
from obligor.core.sql import cases, number, probability, summed
from obligor.export.query import Query
from obligor.export.terms import RawColumns

APPROVE = "approve"
DECLINE = "decline"
_LINE = "\n      "


@dataclass(frozen=True)
class Policy:
    """All that an export needs of a points model."""

    scorecard: FinalPoints
    reasons: Reasons
    baselines: np.ndarray
    """For each of the scorecard's parts."""
    cut_off: float | None


def pd_sql(score: str, scale: PointsScale) -> str:
    return probability(f"({number(scale.offset)} - {score}) / {number(scale.factor)}")


def _plain(value: float) -> str:
    return str(int(value)) if value % 1 == 0 and abs(value) < 2**31 else number(value)


class _Writer:
    """Adds columns under names that say what they hold."""

    def __init__(self, columns: RawColumns, card: FinalPoints) -> None:
        self.query = columns.query
        self._columns = columns
        self._taken: set[str] = set()
        read = columns.numbers | columns.texts
        values = {part.column: read[part.column] for part in card.parts}
        values |= {ratio.name: columns.ratio(ratio) for ratio in card.ratios}
        self._values = self.add("value", values)

    def add(self, kind: str, expressions: dict[str, str]) -> dict[str, str]:
        names = {name: self._alias(f"_{kind} {name}".strip()) for name in expressions}
        self.query.steps.append({names[name]: sql for name, sql in expressions.items()})
        return names

    def _alias(self, wanted: str) -> str:
        wanted = wanted.replace("${", "$ {")
        tried = (wanted + "_" * length for length in count())
        alias = next(name for name in tried if name.lower() not in self._taken)
        self._taken.add(alias.lower())
        return self.query.quoted(alias)

    def _test(self, test: ValueTest) -> str:
        value = self._values[test.column]
        if test.is_text:
            return self._columns.among(value, test.categories or [""])
        if test.operator == "missing":
            return f"{value} IS NULL"
        return f"{value} {test.operator.replace('in', '=')} {_plain(test.numbers[0])}"

    def choice(self, branches: Sequence[tuple[Sequence[ValueTest], str]]) -> str:
        """The value of the first branch whose tests hold. The last takes what is left."""
        *first, (_, last) = branches
        lines = [
            f"WHEN {' AND '.join(map(self._test, tests)) or 'TRUE'} THEN {value}"
            for tests, value in first
        ]
        return _LINE.join(["CASE", *lines, f"ELSE {last} END"]) if first else last


def points_sql(columns: RawColumns, policy: Policy) -> dict[str, str]:
    """The SQL of each output."""
    card = policy.scorecard
    writer = _Writer(columns, card)
    lookups = {
        characteristic.name: writer.choice(
            [(rule.tests, _plain(points[rule.target])) for rule in characteristic.rules()]
        )
        for characteristic, points in zip(card.characteristics, card.points, strict=True)
    }
    points = list(writer.add("points", lookups).values())
    score = writer.add("score", {"": f"CAST({summed(points)} AS DOUBLE)"})[""]
    outputs = {"pd": pd_sql(score, card.scale), "score": score}
    if policy.cut_off is not None:
        approved = (f"{score} >= {_plain(policy.cut_off)}", f"'{APPROVE}'")
        outputs["decision"] = cases([approved], f"'{DECLINE}'")
    return outputs | _ranked(writer, policy.reasons, _points_lost(writer, policy, points))


def _points_lost(writer: _Writer, policy: Policy, points: Sequence[str]) -> dict[int, str]:
    """A column for each reason that can be given."""
    reasons = policy.reasons
    terms = defaultdict(list)
    for part, baseline in zip(policy.scorecard.parts, policy.baselines, strict=True):
        share = "" if part.share == 1 else f"{number(part.share)} * "
        lost = f"({number(baseline)} - {share}{points[part.characteristic]})"
        rules = reasons.rules(part.column)
        for reason in {rule.target for rule in rules}:
            last = max(position for position, rule in enumerate(rules) if rule.target == reason)
            branches = [(rule.tests, lost if rule.target == reason else "0") for rule in rules]
            rest = [((), "0")] if last + 1 < len(rules) else []
            terms[reason].append(writer.choice([*branches[: last + 1], *rest]))
    sums = {reasons.texts[reason]: summed(terms[reason]) for reason in sorted(terms)}
    return dict(zip(sorted(terms), writer.add("lost", sums).values(), strict=True))


def _in_order(query: Query, reasons: Reasons, lost: dict[int, str]) -> str:
    """An array of the reasons, from the most points lost to the least."""
    items = []
    for reason, column in lost.items():
        fields = {"gained": f"-{column}", "wording": query.text(reasons.texts[reason])}
        if reasons.codes:
            fields["code"] = query.text(reasons.code(reason))
        if query.dialect == "spark":
            items.append(f"STRUCT({', '.join(f'{sql} AS {name}' for name, sql in fields.items())})")
        else:
            items.append(f"{{{', '.join(f'{name}: {sql}' for name, sql in fields.items())}}}")
    listed = _LINE + f",{_LINE}".join(items)
    if query.dialect == "spark":
        return f"SORT_ARRAY(ARRAY({listed}))"
    return f"LIST_SORT([{listed}], 'ASC')"


def _ranked(writer: _Writer, reasons: Reasons, lost: dict[int, str]) -> dict[str, str]:
    query = writer.query
    inquiries = {reason: lost[reason] for reason in reasons.inquiries if reason in lost}
    lists = {"reasons": lost, "inquiries": inquiries}
    arrays = writer.add(
        "ranked", {name: _in_order(query, reasons, own) for name, own in lists.items() if own}
    )
    first = 0 if query.dialect == "spark" else 1
    top = [f"{arrays['reasons']}[{first + rank}]" for rank in range(min(MOST_REASONS, len(lost)))]
    given = {rank: (f"{item}.gained < 0", item) for rank, item in enumerate(top, 1)}
    if inquiries:
        item = f"{arrays['inquiries']}[{first}]"
        others = ", ".join(f"{other}.wording" for other in top)
        given[MOST_REASONS + 1] = (f"{item}.gained < 0 AND {item}.wording NOT IN ({others})", item)
    outputs = [
        cases([(given[rank][0], f"{given[rank][1]}.{field}")])
        if rank in given
        else "CAST(NULL AS STRING)"
        for field in (["wording", "code"] if reasons.codes else ["wording"])
        for rank in reasons.ranks
    ]
    return dict(zip(reasons.outputs, outputs, strict=True))
