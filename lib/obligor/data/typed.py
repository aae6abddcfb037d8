"""Reads each source's cells as values, and keeps the schema by which it did so."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from obligor.core.paths import StoragePath
from obligor.data.readers.sources import Opened
from obligor.engine.session import translate_spark_errors
from obligor.schema.census import RawColumn, Spelling, first_sort, second_sort
from obligor.schema.columns import ColumnSchema, Schema, Storage
from obligor.schema.dates import stated_formats
from obligor.schema.in_duckdb import DuckDbConversion
from obligor.schema.parser import parsed
from obligor.schema.settling import Settler
from obligor.schema.sql import Sql
from obligor.settings.sources import Source

_STORAGE: dict[Storage, tuple[type[T.DataType], ...]] = {
    "string": (T.StringType, T.VarcharType, T.CharType),
    "integer": (T.IntegralType,),
    "double": (T.DoubleType,),
    "float": (T.FloatType,),
    "decimal": (T.DecimalType,),
    "boolean": (T.BooleanType,),
    "date": (T.DateType,),
    "wall": (T.TimestampNTZType,),
    "zoned": (T.TimestampType,),
    "null": (T.NullType,),
}


@dataclass
class ValueReader:
    """Reads all the sources of one job, or of one batch to score.

    A column's role is the kind that the job needs it to be, or `time` if it dates its row.
    """

    scratch: StoragePath
    time_zone: str = "UTC"
    roles: Mapping[str, str] = field(default_factory=dict)
    """By name in lower case."""
    features: Collection[str] = ()
    """In lower case. In a typed table, only these may turn out to be amounts or dates as text."""
    trained: Schema = field(default_factory=Schema)
    schema: Schema = field(default_factory=Schema)
    """Of what has been read so far."""
    unread_by_sql: Collection[str] = ()
    """Only NumPy reads these, and it knows NaN for missing. Left as they are, tasks can take them
    straight from the files."""

    def read(
        self,
        opened: Opened,
        wanted: Mapping[str, str],
        own: Mapping[str, str | None] = {},
        table: str = "",
    ) -> DataFrame:
        """`wanted` maps the job's names to the source's.

        `own` gives the roles of those that stay within `table`, such as the right side of a key.
        """
        recorded = {name: f"{table}.{wanted[name]}" for name in own}

        def column(name: str, storage: Storage, is_text_file: bool = False) -> RawColumn:
            role = own[name] if name in own else self.roles.get(name.lower())
            is_feature = own.get(name) == "amount" or name.lower() in self.features
            trained = self.trained.get(recorded.get(name, name))
            return RawColumn.of(wanted[name], storage, role, trained, is_feature, is_text_file)

        conversion = DuckDbConversion(
            opened.source,
            [column(name, "string", is_text_file=True) for name in wanted],
            self.time_zone,
            is_text_file=True,
            has_other_separator=any(layout.separator != "," for layout in opened.layouts),
        )
        frame = opened.cells(wanted, self.scratch, conversion)
        if opened.layouts:
            schemas = dict(zip(wanted, conversion.schemas, strict=True))
        else:
            columns = {name: column(name, storage) for name, storage in _storages(frame, wanted)}
            with translate_spark_errors(opened.source.label):
                frame, schemas = self._converted(frame, columns, opened.source)
        for name, schema in schemas.items():
            part = self.schema.others if name in own else self.schema.columns
            part[recorded.get(name, name)] = schema
        return frame

    def read_derived(self, frame: DataFrame, names: Collection[str]) -> DataFrame:
        """Derived columns that have a role are read as a source's are."""
        columns = {}
        for name, storage in _storages(frame, names):
            role = self.roles.get(name.lower())
            trained = self.trained.get(f"derive.{name}")
            if trained or role in ("number", "date", "time"):
                columns[name] = RawColumn.of(name, storage, role, trained)
        frame, schemas = self._converted(frame, columns, Source.model_construct(table="derive"))
        self.schema.others.update({f"derive.{name}": each for name, each in schemas.items()})
        return frame

    def _converted(
        self, frame: DataFrame, columns: Mapping[str, RawColumn], source: Source
    ) -> tuple[DataFrame, dict[str, ColumnSchema]]:
        if not columns:
            return frame, {}
        sql = Sql("spark", self.time_zone)
        # Under plain names, since in SQL text Spark would replace any ${name}.
        cells = {name: f"c{index}" for index, name in enumerate(frame.columns)}
        plain = frame.toDF(*cells.values())
        raw = list(columns.values())
        census = _take_census(plain, sql, {cells[name]: columns[name] for name in columns}, source)
        schemas = dict(zip(columns, Settler(source, raw, census).schemas(), strict=True))
        as_stored = {
            name
            for name, schema in schemas.items()
            if name in self.unread_by_sql
            and (schema.kind, schema.storage) == ("number", "double")
            and not schema.grain
        }
        values = [
            parsed(sql, cell, schemas[name]) if name in schemas and name not in as_stored else cell
            for name, cell in cells.items()
        ]
        return plain.selectExpr(*values).toDF(*cells), schemas


def _storages(frame: DataFrame, names: Collection[str]) -> list[tuple[str, Storage]]:
    """Of those columns that hold single values."""
    return [
        (each.name, storage)
        for each in frame.schema
        if each.name in names
        for storage, types in _STORAGE.items()
        if isinstance(each.dataType, types)
    ]


def _take_census(
    frame: DataFrame, sql: Sql, columns: Mapping[str, RawColumn], source: Source
) -> list[list[Spelling]]:
    """In one pass over the columns that need it, and in none if there are none."""
    census: dict[str, list[Spelling]] = {name: [] for name in columns}
    cells = {
        name: cell for name, column in columns.items() if (cell := column.cell_to_count(sql, name))
    }
    if not cells:
        return list(census.values())
    compact = tuple(name for name in cells if columns[name].may_be_compact)
    may_be_compact = sql.among("name", compact) if compact else "FALSE"
    stacked = ", ".join(f"'{name}', COALESCE({cell}, '')" for name, cell in cells.items())
    keys = (
        F.expr(key).alias(name) for name, key in first_sort(sql, "cell", may_be_compact).items()
    )
    formats = stated_formats(source, list(columns.values()))
    rows = (
        frame.selectExpr(f"stack({len(cells)}, {stacked}) AS (name, cell)")
        .groupBy("name", "cell")  # So that the patterns see a repeated cell only once.
        .count()
        .groupBy("name", *keys)
        .agg(F.min("cell").alias("example"), F.sum("count").alias("rows"))
        .groupBy("name", F.expr(second_sort(sql, may_be_compact, formats)).alias("spelling"))
        .agg(F.min("example"), F.sum("rows"), F.count("*"))
        .collect()
    )
    for name, _, example, size, distinct in sorted(rows):
        census[name].append(Spelling(example, size, distinct))
    return list(census.values())
