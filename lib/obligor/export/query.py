"""A query built as a chain of steps, each of which adds columns to the one before."""

from collections.abc import Iterable, Mapping, Sequence

from sqlglot import exp
from sqlglot.errors import SqlglotError

from obligor.errors import ObligorError

DIALECTS = ("spark", "duckdb")


class Query:
    def __init__(self, dialect: str, table: str, prefix: str = "_v") -> None:
        if dialect not in DIALECTS:
            raise ObligorError(f"{dialect!r} is not a dialect. They are: {', '.join(DIALECTS)}.")
        try:
            self._source = exp.to_table(table, dialect=dialect).sql(dialect, identify=True)
        except (SqlglotError, ValueError):
            raise ObligorError(f"{table!r} is not a table's name.") from None
        self.dialect = dialect
        self._prefix = prefix
        self.steps: list[dict[str, str]] = []

    def quoted(self, name: str) -> str:
        if self.dialect == "spark" and "${" in name:
            raise ObligorError(f"Spark SQL would read {name!r} as a variable. Rename the column.")
        return exp.to_identifier(name, quoted=True).sql(self.dialect)

    def text(self, value: str) -> str:
        literal = exp.Literal.string(value).sql(self.dialect)
        # Spark replaces ${name} before it parses, in literals too.
        return literal.replace("${", r"\u0024{") if self.dialect == "spark" else literal

    def add(self, expressions: Sequence[str]) -> list[str]:
        """Makes a column of each expression, and returns their names."""
        made = enumerate(expressions, sum(map(len, self.steps)))
        step = {f"{self._prefix}{number}": sql for number, sql in made}
        self.steps += [step] if step else []
        return list(step)

    def select(self, kept: Iterable[str], outputs: Mapping[str, str]) -> str:
        columns = [
            *map(self.quoted, kept),
            *(f"{sql} AS {self.quoted(name)}" for name, sql in outputs.items()),
        ]
        steps = []
        source = self._source
        for number, step in enumerate(self.steps, 1):
            added = ",\n    ".join(f"{sql} AS {name}" for name, sql in step.items())
            steps.append(f"_step{number} AS (\n  SELECT *,\n    {added}\n  FROM {source})")
            source = f"_step{number}"
        steps_text = ",\n".join(steps)
        columns_text = ",\n  ".join(columns)
        return f"WITH {steps_text}\nSELECT\n  {columns_text}\nFROM {source}"
