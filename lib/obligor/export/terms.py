"""Raw columns, derived ones and treatments in SQL, with the meaning that they have in NumPy."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from obligor.algorithms.ensemble.segments import Condition
from obligor.algorithms.preprocessing import design
from obligor.algorithms.preprocessing.ratios import Ratio
from obligor.algorithms.preprocessing.unseen import Unseen, UnseenLevel
from obligor.core.columns import category_key
from obligor.core.sql import cases, clipped, finite, number
from obligor.export.query import Query
from obligor.schema.parser import any_as_text
from obligor.schema.sql import Sql

_TRANSFORMS = {
    "log": "LN({0})",
    "root": "SQRT({0})",
    "square": "({0}) * ({0})",
    "reciprocal": "1 / ({0})",
}


@dataclass(frozen=True)
class RawColumns:
    """The query's columns of finite doubles or null, and of categories in their matching form."""

    query: Query
    numbers: dict[str, str]
    texts: dict[str, str]

    @staticmethod
    def read(
        query: Query,
        inputs: design.Inputs,
        kinds: Mapping[str, str],
        offset: str | None = None,
        made: Mapping[str, str] = {},
    ) -> "RawColumns":
        """`made` has the query's column for each name that a step has made, in lower case."""
        sql = Sql(query.dialect)

        def source(name: str) -> str:
            column = made.get(name.lower()) or query.quoted(name)
            if kinds.get(name) != "date":
                return column
            if name.lower() not in made:  # It may be an instant, whose date is that in UTC.
                column = sql.any_wall_clock(column, f"CAST({column} AS {sql.timestamp})")
            return sql.days_since_1970(column)

        def category(name: str) -> str:
            """As `category_key` gives it."""
            text = sql.folded(any_as_text(sql, source(name)))
            if any(character.isdigit() for character in "".join(inputs.levels[name])):
                text = sql.numeral(text)
            return f"COALESCE({text}, '')"

        numeric = [*inputs.numbers, *filter(None, [offset])]
        names = query.add(
            [
                *(finite(f"CAST({source(name)} AS DOUBLE)") for name in numeric),
                *map(category, inputs.levels),
            ]
        )
        return RawColumns(
            query,
            dict(zip(numeric, names, strict=False)),
            dict(zip(inputs.levels, names[len(numeric) :], strict=True)),
        )

    def among(self, value: str, levels: Sequence[str]) -> str:
        listed = ", ".join(self.query.text(category_key(level)) for level in levels)
        return f"{value} IN ({listed})" if levels else "FALSE"

    def _among(self, column: str, levels: Sequence[str]) -> str:
        return self.among(self.texts[column], levels)

    def all_missing(self) -> str:
        tests = [f"{column} IS NULL" for column in self.numbers.values()]
        tests += [f"{column} = ''" for column in self.texts.values()]
        return " AND ".join(tests)

    def _unseen(self, column: str, unseen: Unseen) -> str:
        """A test that is true for such a value, and else false or null."""
        if isinstance(unseen, UnseenLevel):
            if unseen.seen is None:
                return self._among(column, [""])
            return f"NOT {self._among(column, unseen.seen)}"
        value = self.numbers[column]
        tests = [f"{value} = {number(code)}" for code in unseen.codes]
        return " OR ".join([*tests, f"{value} IS NULL"] if unseen.blank else tests)

    def matrix(self, terms: design.Design) -> list[str]:
        """Adds the columns that `terms.matrix` gives, and returns their names."""
        tests = self.query.add([self._unseen(*each) for each in terms.unseen.items()])
        flags = dict(zip(terms.unseen, tests, strict=True))
        values = list(map(self.term, terms.terms))
        for index, neutral in enumerate(terms.neutral):
            own = [flags[name] for name in design.sources(terms.terms[index]) if name in flags]
            values[index] = cases([(flag, number(neutral)) for flag in own], values[index])
        return self.query.add(values)

    def term(self, term: design.Term) -> str:
        match term:
            case design.Number():
                return self._number(term)
            case design.Product():
                left = f"{self._number(term.left)} - {number(term.left_centre)}"
                right = f"{self._number(term.right)} - {number(term.right_centre)}"
                return f"({left}) * ({right})"
            case design.LevelNumber():
                known = [
                    (self._among(term.column, [level]), number(index))
                    for index, level in enumerate(term.known)
                ]
                return cases([*known, (f"{self.texts[term.column]} <> ''", number(len(known)))])
            case design.IsMissing():
                holds = f"{self.numbers[term.column]} IS NULL"
            case design.IsCode():
                holds = f"{self.numbers[term.column]} = {number(term.code)}"
            case design.IsLevel():
                holds = self._among(term.column, [term.level])
            case design.IsOther():
                holds = f"NOT {self._among(term.column, term.known)}"
        return cases([(holds, number(1))], number(0))

    def ratio(self, ratio: Ratio) -> str:
        return finite(ratio.sql([self.numbers[name] for name in ratio.columns]))

    def _number(self, term: design.Number) -> str:
        value = self.ratio(term.ratio) if term.ratio else self.numbers[term.column]
        if term.special:
            codes = ", ".join(map(number, term.special))
            value = cases([(f"{value} NOT IN ({codes})", value)])
        if math.isnan(term.fill):
            return value
        value = clipped(f"COALESCE({value}, {number(term.fill)})", term.floor, term.cap)
        if not term.transform:
            return value
        return _TRANSFORMS[term.transform].format(f"{value} + {number(term.shift)}")

    def condition(self, condition: Condition) -> str:
        comparison = "<" if condition.below else ">="
        test = f"({self.term(condition.term)}) {comparison} {number(condition.cut)}"
        test = f"COALESCE({test}, {str(condition.with_missing).upper()})"
        if condition.unseen is None:
            return test
        unseen = self._unseen(condition.column, condition.unseen)
        return cases([(unseen, str(condition.with_unseen).upper())], test)
