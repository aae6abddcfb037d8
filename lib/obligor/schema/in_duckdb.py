"""Settles and converts the columns of a DuckDB view: a text file's, or a pandas frame's."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import duckdb

from obligor.schema.census import RawColumn, Spelling, first_sort, second_sort
from obligor.schema.columns import ColumnSchema, Storage
from obligor.schema.dates import stated_formats
from obligor.schema.parser import parsed
from obligor.schema.settling import Settler
from obligor.schema.sql import Sql
from obligor.settings.sources import Source

_STORAGE: dict[str, Storage] = {
    "VARCHAR": "string",
    "DOUBLE": "double",
    "FLOAT": "float",
    "DECIMAL": "decimal",
    "BOOLEAN": "boolean",
    "DATE": "date",
    "TIMESTAMP WITH TIME ZONE": "zoned",
    "TIMESTAMP": "wall",
}


def storage_of(type_name: str) -> Storage:
    named = (storage for name, storage in _STORAGE.items() if type_name.startswith(name))
    return next(named, "integer")


@dataclass
class DuckDbConversion:
    """Gives the SQL that reads each column, c0, c1 and so on, of the view `cells`."""

    source: Source
    columns: Sequence[RawColumn]
    time_zone: str = "UTC"
    is_text_file: bool = False
    has_other_separator: bool = False
    schemas: list[ColumnSchema] = field(default_factory=list)
    """Known once it has been called."""

    def __call__(self, database: duckdb.DuckDBPyConnection) -> list[str]:
        sql = Sql("duckdb", self.time_zone)
        census = self._take_census(database, sql)
        self.schemas = Settler(
            self.source, self.columns, census, self.is_text_file, self.has_other_separator
        ).schemas()
        return [parsed(sql, f"c{index}", schema) for index, schema in enumerate(self.schemas)]

    def _take_census(self, database: duckdb.DuckDBPyConnection, sql: Sql) -> list[list[Spelling]]:
        """Each column is sorted alone, to bound the memory. The dear patterns are compiled once."""
        census: list[list[Spelling]] = [[] for _ in self.columns]
        cells = {
            index: cell
            for index, column in enumerate(self.columns)
            if (cell := column.cell_to_count(sql, f"c{index}"))
        }
        if not cells:
            return census
        database.execute(
            """CREATE OR REPLACE TEMPORARY TABLE groups (
                number INT, may_be_compact BOOLEAN, sorted TEXT, example TEXT, size BIGINT)"""
        )
        for index, cell in cells.items():
            may_be_compact = str(self.columns[index].may_be_compact)
            keys = first_sort(sql, "cell", may_be_compact)
            database.execute(
                f"""INSERT INTO groups
                SELECT {index}, {may_be_compact}, {keys["sorted"]} AS sorted, min(cell), count(*)
                FROM (SELECT coalesce({cell}, '') AS cell FROM cells)
                GROUP BY sorted, {keys["bucket"]}"""
            )
        spelling = second_sort(sql, "may_be_compact", stated_formats(self.source, self.columns))
        spellings = database.execute(
            f"""SELECT number, min(example), sum(size), count(*) FROM groups
            GROUP BY number, {spelling} ORDER BY ALL"""
        )
        for index, example, rows, distinct in spellings.fetchall():
            census[index].append(Spelling(example, rows, distinct))
        return census
