"""Adverse-action reasons, for any model that can say what each column cost a row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from obligor.algorithms.preprocessing.value_tests import Rule, ValueTest, first_rule, parse_tests
from obligor.core.columns import ColumnBatch
from obligor.core.stored import stored
from obligor.settings.base import matches
from obligor.settings.reasons import AdverseActionSettings, ColumnReason, reason_codes

MOST_REASONS = 4
"""Regulation B's commentary finds more than four unlikely to help an applicant."""


@stored("reasons")
@dataclass(frozen=True)
class Reasons:
    """Every reason that a model can give, and which values of which column give it."""

    texts: tuple[str, ...]
    """In alphabetical order, which settles ties."""
    by_column: dict[str, int]
    by_value: dict[str, tuple[tuple[tuple[ValueTest, ...], int], ...]] = field(default_factory=dict)
    """Tried in order, before the column's own reason."""
    codes: dict[str, str] = field(default_factory=dict)
    """By text. A reason without a code stands for itself."""
    inquiries: tuple[int, ...] = ()
    """The Fair Credit Reporting Act has these given even if they are not among the top four."""

    @staticmethod
    def plain(wording: Mapping[str, str]) -> "Reasons":
        """From one text for each column."""
        texts = tuple(sorted(set(wording.values())))
        return Reasons(texts, {name: texts.index(text) for name, text in wording.items()})

    @staticmethod
    def of(
        stated: Mapping[str, ColumnReason],
        settings: AdverseActionSettings,
        special: Mapping[str, Sequence[float] | None],
    ) -> "Reasons":
        """`special` has every feature: a number with its special codes, and text with None."""
        wording = {}
        by_value = {}
        for name, codes in special.items():
            own = next((stated[pattern] for pattern in stated if matches(name, [pattern])), None)
            wording[name] = own.text if own else name
            if own:
                by_value[name] = _by_value(name, own, codes)
        by_value_texts = (text for pairs in by_value.values() for _, text in pairs)
        texts = tuple(sorted({*wording.values(), *by_value_texts}))
        inquired = [name for name in wording if matches(name, settings.inquiries)]
        inquiries = {wording[name] for name in inquired}
        inquiries |= {text for name in inquired for _, text in by_value.get(name, ())}
        return Reasons(
            texts,
            {name: texts.index(text) for name, text in wording.items()},
            {
                name: tuple((tests, texts.index(text)) for tests, text in pairs)
                for name, pairs in by_value.items()
            },
            reason_codes(stated),
            tuple(sorted(map(texts.index, inquiries))),
        )

    def code(self, reason: int) -> str:
        return self.codes.get(self.texts[reason], self.texts[reason])

    def rules(self, column: str) -> list[Rule]:
        by_value = [Rule(*pair) for pair in self.by_value.get(column, ())]
        return [*by_value, Rule((), self.by_column[column])]

    def of_rows(self, column: str, rows: ColumnBatch) -> np.ndarray:
        """The index of the reason that the column would give each row."""
        rules = self.rules(column)
        return np.array([rule.target for rule in rules])[first_rule(rules, rows)]

    @property
    def ranks(self) -> range:
        return range(1, MOST_REASONS + bool(self.inquiries) + 1)

    @property
    def outputs(self) -> list[str]:
        coded = [f"reason_code_{rank}" for rank in self.ranks if self.codes]
        return [*(f"reason_{rank}" for rank in self.ranks), *coded]

    def ranked(self, rows: ColumnBatch, columns: Sequence[str], lost: np.ndarray) -> np.ndarray:
        """Ranks by rows: the index of each reason, or -1. `lost` is rows by `columns`."""
        every_row = np.arange(len(rows))
        by_reason = np.zeros((len(rows), len(self.texts) + MOST_REASONS))
        for name, own in zip(columns, lost.T, strict=True):
            by_reason[every_row, self.of_rows(name, rows)] += own
        top = np.argsort(-by_reason, axis=1, kind="stable")[:, :MOST_REASONS]
        if self.inquiries:
            inquiries = np.array(self.inquiries)
            fifth = inquiries[by_reason[:, inquiries].argmax(axis=1)]
            is_given = (top == fifth[:, None]).any(axis=1)
            top = np.column_stack([top, np.where(is_given, len(self.texts), fifth)])
        return np.where(np.take_along_axis(by_reason, top, axis=1) > 0, top, -1).T

    def given(
        self, rows: ColumnBatch, columns: Sequence[str], lost: np.ndarray
    ) -> dict[str, np.ndarray]:
        """An array for each of `outputs`. What columns of one reason lost is summed."""
        ranked = self.ranked(rows, columns, lost)
        texts = np.array([*self.texts, None], object)
        codes = np.array([*map(self.code, range(len(self.texts))), None], object)
        given = [*texts[ranked], *(codes[ranked] if self.codes else ())]
        return dict(zip(self.outputs, given, strict=True))


def _by_value(
    name: str, stated: ColumnReason, codes: Sequence[float] | None
) -> list[tuple[tuple[ValueTest, ...], str]]:
    """A blank or a code is no amount, so the column's wording would be untrue of it."""
    is_text = codes is None
    pairs = [
        (parse_tests(name, values, is_text, f"reasons: {name}"), reason.text)
        for values, reason in stated.bins.items()
    ]
    ranges = [pair for pair in pairs if all(test.operator in ("<", ">=") for test in pair[0])]
    exact = dict(pair for pair in pairs if pair not in ranges)
    exact.setdefault((ValueTest(name, "missing", is_text=is_text),), f"No information on {name}")
    for code in codes or ():
        exact.setdefault(
            (ValueTest(name, "in", (code,)),), f"No value of {name} (code {code:.15g})"
        )
    return [*exact.items(), *ranges]
